"""A table of text cells. Each column holds its distinct texts once, so typing is cheap."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.records import Codebook, LeftOut

MAX_COLUMNS = 5000
MAX_BYTES = 4 * 2**30
HEADER_SEARCH_ROWS = 50
PANDAS_INDEX = "__index_level_0__"
CODEBOOK = b"xaudit.codebook"  # The key for it in the metadata of an Arrow field.
TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Cells:
    texts: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Cells":
        if not pa.types.is_dictionary(column.type):
            column = pc.dictionary_encode(column.fill_null(""))
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        return cls._distinct(pc.utf8_trim_whitespace(column.dictionary), column.indices.to_numpy())

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.texts) for part in parts)])
        codes = np.concatenate([part.codes + start for part, start in zip(parts, starts)])
        return cls._distinct(pa.concat_arrays([part.texts for part in parts]), codes)

    @classmethod
    def _distinct(cls, texts: pa.Array, codes: np.ndarray) -> "Cells":
        encoded = pc.dictionary_encode(texts)
        if len(encoded.dictionary) == len(texts):
            return cls(texts, codes)
        return cls(encoded.dictionary, encoded.indices.to_numpy()[codes])

    def take(self, keep: np.ndarray) -> "Cells":
        """The rows marked in `keep`, without the texts that only other rows had."""
        if keep.all():
            return self
        codes = self.codes[keep]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return Cells(self.texts.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def respelt(self, texts: Sequence[str]) -> "Cells":
        """Return the same rows with `texts` in the place of the distinct texts."""
        return Cells._distinct(pa.array(texts, pa.string()), self.codes)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def blank(self) -> np.ndarray:
        return flags(pc.equal(self.texts, ""))[self.codes]

    def hashes(self) -> np.ndarray:
        from pandas.util import hash_array

        own = hash_array(self.texts.to_numpy(zero_copy_only=False), categorize=False)
        return own.take(self.codes)

    def text(self, row: int) -> str:
        return str(self.texts[int(self.codes[row])].as_py())


@dataclass(frozen=True)
class TextTable:
    columns: dict[str, Cells]
    lines: np.ndarray
    files: list[str]
    file_of_row: np.ndarray
    separator: str = ""  # empty where the file stores typed values
    categorical: frozenset[str] = field(default_factory=frozenset)
    originals: dict[str, pa.Array] = field(default_factory=dict)  # untrimmed, or with their types
    schema: pa.Schema | None = None  # of a file that stores its columns' types
    from_workbook: bool = False
    percent_cells: frozenset[str] = frozenset()  # the columns that store 15% as 0.15
    left_out: tuple[LeftOut, ...] = ()  # the lines that are no cases, such as subtotals

    def take(self, keep: np.ndarray) -> "TextTable":
        if keep.all():
            return self
        return replace(
            self,
            columns={name: cells.take(keep) for name, cells in self.columns.items()},
            lines=self.lines[keep],
            file_of_row=self.file_of_row[keep],
            originals={name: cells.filter(keep) for name, cells in self.originals.items()},
        )

    def without(self, marked: np.ndarray, reason: str) -> "TextTable":
        """Return the table without the marked rows, which it lists as left out."""
        if not marked.any():
            return self
        left_out = (*self.left_out, *self.listed(marked, reason))
        return replace(self.take(~marked), left_out=left_out)

    def listed(self, marked: np.ndarray, reason: str) -> Iterator[LeftOut]:
        """Yield the lines of the marked rows, file by file."""
        for at, file in enumerate(self.files):
            lines = self.lines[marked & (self.file_of_row == at)]
            if len(lines):
                yield LeftOut(file=file, reason=reason, lines=lines.tolist())

    def stored_type(self, name: str) -> pa.DataType:
        """Return the type that the file gives a column's values, which is text in a CSV file."""
        if self.schema is None or name not in self.originals:
            return pa.string()
        kind = self.originals[name].type
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    def holds_text(self, name: str) -> bool:
        return is_text(self.stored_type(name))

    def codebook(self, name: str) -> Codebook:
        """Return the column's value labels and missing values, which most formats do not have."""
        if self.schema is None or name not in self.schema.names:
            return Codebook()
        notes = self.schema.field(name).metadata or {}
        return Codebook.model_validate_json(notes.get(CODEBOOK, "{}"))

    def place(self, row: int) -> str:
        return f"{self.files[self.file_of_row[row]]}, line {self.lines[row]}"

    def where(self, column: str) -> str:
        return f"{self.files[0]}, column {column!r}"


@dataclass(frozen=True)
class ArrowRows:
    """Rows of a file that stores its values with their types."""

    rows: pa.Table
    file: str
    skipped: int = 0  # rows before these

    def __reduce__(self) -> tuple:
        """Arrow would pickle a slice with all the rows that it was cut from."""
        return ArrowRows, (self.rows.take(np.arange(len(self.rows))), self.file, self.skipped)

    @property
    def lines(self) -> np.ndarray:
        return np.arange(len(self.rows)) + self.skipped + 1

    def as_texts(self) -> TextTable:
        rows = self.rows
        categorical = [one.name for one in rows.schema if pa.types.is_dictionary(one.type)]
        columns = [pa.nulls(len(rows)) if is_nested(one.type) else one for one in rows.columns]
        with flat(self.file):
            read = assemble(rows.column_names, columns, self.lines, self.file, "", categorical)
        return replace(read, schema=rows.schema)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return typed values as text. The decimal 1.50 is 1.5."""
    if column.type == pa.float64() and _are_long_whole_numbers(column):
        column = column.cast(pa.int64())  # Arrow would write an id of 11 digits with an exponent.
    texts = column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(texts, r"^(0)E-\d+$|\.0+$|(\.\d*[1-9])0+$", r"\1\2")
    return texts


def _are_long_whole_numbers(column: pa.Array | pa.ChunkedArray) -> bool:
    smallest, largest = (end or 0 for end in pc.min_max(column).as_py().values())
    if not 1e9 <= max(-smallest, largest) < 1e15:
        return False
    return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())


def of_decimals(cells: Sequence[Decimal | None]) -> pa.Array:
    """Return Decimals as floats, unless all are whole: a long id would not survive a float."""
    present = (cell for cell in cells if cell is not None)
    if all(cell.is_finite() and abs(cell) < 10**37 and cell == int(cell) for cell in present):
        wholes = [None if cell is None else int(cell) for cell in cells]
        return pa.array(wholes, pa.decimal128(38))
    return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())


def is_nested(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(getattr(kind, "storage_type", kind)))


@contextmanager
def flat(file: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise DataError(f"Cannot read {file} as a flat table: {error}") from None


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"{path.name} (data.path) unpacks to over the limit of {MAX_BYTES / 2**30:g} GiB."
        )


def flags(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def find_header(rows: Sequence[Sequence[str]], known: str) -> int | None:
    """The first row that names the column `known`."""
    naming = [
        at for at, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if fold(known) in map(fold, row)
    ]
    # A title above the header may hold the same word, but is not as wide.
    widest = max((filled(rows[at]) for at in naming), default=0)
    return next((at for at in naming if filled(rows[at]) == widest), None)


def header_or_widest(rows: Sequence[Sequence[str]], known: str) -> int:
    found = find_header(rows, known)
    if found is not None:
        return found
    return max(range(min(len(rows), HEADER_SEARCH_ROWS)), key=lambda at: filled(rows[at]))


def filled(row: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def check_names(header: Sequence[str], file: str) -> list[str]:
    """The header's names without the blank ones, refusing repeats."""
    names = [name.strip() for name in header if name.strip()]
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{file} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    for name, times in Counter(names).items():
        if times > 1:
            raise DataError(f"{file} has {times} columns named {name!r}; rename or remove one.")
    return names


def assemble(
    header: Sequence[str],
    columns: Sequence[pa.Array],
    lines: np.ndarray,
    file: str,
    separator: str = "",
    categorical: Iterable[str] = (),
) -> TextTable:
    """Name the columns, and leave out empty rows, empty unnamed columns and repeated headers."""
    check_names(header, file)
    named, originals = dict[str, Cells](), {}
    empty, repeat = np.ones(len(lines), bool), np.ones(len(lines), bool)
    last_named = max((at for at, name in enumerate(header) if name.strip()), default=-1)
    for at, (name, column) in enumerate(zip(map(str.strip, header), columns)):
        cells = Cells.of(column if separator else as_text(column))
        if name:
            repeat &= flags(pc.equal(cells.texts, name))[cells.codes] if repeat.any() else False
        elif cells.blank().all():
            continue
        elif at > last_named:
            row = int(np.argmin(cells.blank()))
            raise DataError(
                f"{file}, line {lines[row]}: the field {cells.text(row)!r} has no column name "
                "above it. Name the column, or quote the cell that holds a separator."
            )
        name = name or f"(unnamed column {at + 1})"
        named[name], originals[name] = cells, column
        if empty.any():  # A line of dashes under the header is no row either.
            empty &= flags(pc.match_substring_regex(cells.texts, "^[-–—]*$"))[cells.codes]
    first = np.zeros(len(lines), np.int8)
    table = TextTable(named, lines, [file], first, separator, frozenset(categorical), originals)
    return table.take(~(empty | repeat))


def check_same_columns(tables: Sequence[TextTable]) -> None:
    """Refuse the files of a folder if one has a column that the first lacks."""
    names = set(map(fold, tables[0].columns))
    for table in tables:
        if more := [name for name in table.columns if fold(name) not in names]:
            raise DataError(f"{tables[0].files[0]} has no column {more[0]!r}, as others have.")


def join(tables: Sequence[TextTable]) -> TextTable:
    """Return one table of text from files that all have the first one's columns."""
    if len(tables) == 1:
        return tables[0]
    names = list(tables[0].columns)
    alike = [renamed(table, names) for table in tables]
    return replace(
        stack(tables, names, [set()] * len(tables)),
        originals={name: _original_texts(alike, name) for name in names},
        from_workbook=tables[0].from_workbook,
        percent_cells=tables[0].percent_cells,
    )


def names_in_file(in_file: Sequence[str], names: Iterable[str]) -> dict[str, str]:
    """Return the file's spelling of each of `names` that it has, in any letter case."""
    spelt = {fold(name): name for name in in_file}
    exact = set(in_file)
    return {
        name: name if name in exact else spelt[fold(name)] for name in names if fold(name) in spelt
    }


def renamed(table: TextTable, names: Iterable[str]) -> TextTable:
    """Return those of the columns `names` that the table has, under these very names."""
    in_file = names_in_file(list(table.columns), names)
    return replace(
        table,
        columns={name: table.columns[spelt] for name, spelt in in_file.items()},
        originals={name: table.originals[spelt] for name, spelt in in_file.items()},
        categorical=frozenset(name for name in in_file if in_file[name] in table.categorical),
        percent_cells=frozenset(name for name in in_file if in_file[name] in table.percent_cells),
        schema=None if table.schema is None else renamed_schema(table.schema, in_file),
    )


def with_fractions(table: TextTable) -> TextTable:
    """Return the table with its percent cells as they are stored, which is 0.15 for 15%."""
    stored = {name: Cells.of(table.originals[name]) for name in table.percent_cells}
    return replace(table, columns=table.columns | stored, percent_cells=frozenset())


def renamed_schema(schema: pa.Schema, in_file: dict[str, str]) -> pa.Schema:
    """Return the fields that `in_file` has as values, each named by its key."""
    fields = {field.name.strip(): field for field in schema}
    kept = [
        fields[spelt.strip()].with_name(name)
        for name, spelt in in_file.items()
        if spelt.strip() in fields
    ]
    return pa.schema(kept, schema.metadata)


def _original_texts(tables: Sequence[TextTable], name: str) -> pa.Array:
    parts = [as_text(table.originals[name]) for table in tables]
    return pa.chunked_array(parts).combine_chunks()


def stack(
    tables: Sequence[TextTable], names: Sequence[str], optional: Sequence[set[str]]
) -> TextTable:
    """One table of the columns `names`. Each file may lack its `optional` columns."""
    parts: dict[str, list[Cells]] = {name: [] for name in names}
    for table, may_lack in zip(tables, optional):
        by_folded = {fold(name): cells for name, cells in table.columns.items()}
        for name in names:
            cells = table.columns.get(name) or by_folded.get(fold(name))
            if cells is None and name not in may_lack:
                raise DataError(f"{table.files[0]} has no column {name!r}.")
            parts[name].append(cells or Cells(pa.array([""]), np.zeros(len(table.lines), np.int32)))
    firsts = np.cumsum([0, *(len(table.files) for table in tables)])
    return TextTable(
        {name: Cells.join(cells) for name, cells in parts.items()},
        np.concatenate([table.lines for table in tables]),
        [file for table in tables for file in table.files],
        np.concatenate([table.file_of_row + first for table, first in zip(tables, firsts)]),
        tables[0].separator,
        tables[0].categorical,
        left_out=tuple(lines for table in tables for lines in table.left_out),
    )

"""The table of text cells that a file of any format is read into.

Columns are typed from their text, so that the same data gives the same features in every format.
Where a file stores typed values, as Parquet does, those are kept beside the text.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from xaudit.core.errors import DataError
from xaudit.data.parsing.masks import matches
from xaudit.data.reading import headers
from xaudit.data.reading.arrow_values import (
    as_text,
    is_nested,
    is_text,
    refusing_unreadable_types,
)
from xaudit.data.reading.cells import Cells
from xaudit.data.records import Codebook, LeftOut

CODEBOOK_KEY = b"xaudit.codebook"  # the key of a column's codebook in its Arrow field's metadata
_BLANK_OR_DASHES = "^[-–—]*$"


@dataclass(frozen=True)
class TextTable:
    """The rows of one or more files, as columns of text."""

    columns: dict[str, Cells]
    lines: np.ndarray  # each row's line in its file
    files: list[str]
    file_of_row: np.ndarray  # each row's position in `files`
    separator: str = ""  # empty unless the file is delimited text, such as CSV
    categorical: frozenset[str] = frozenset()  # the columns that the file stores as categories
    # Each column as the file has it: with its type, or with the spaces around its texts.
    originals: dict[str, pa.Array] = field(default_factory=dict)
    schema: pa.Schema | None = None  # set if the file stores its columns' types
    from_workbook: bool = False
    # The columns that a workbook shows as percentages. Their text is 15%, and their original 0.15.
    percent_cells: frozenset[str] = frozenset()
    left_out: tuple[LeftOut, ...] = ()  # the lines that hold no data, such as subtotals

    def take(self, keep: np.ndarray) -> "TextTable":
        """Return the rows in the mask `keep`."""
        if keep.all():
            return self
        return replace(
            self,
            columns={name: cells.take(keep) for name, cells in self.columns.items()},
            lines=self.lines[keep],
            file_of_row=self.file_of_row[keep],
            originals={name: column.filter(keep) for name, column in self.originals.items()},
        )

    def without(self, mask: np.ndarray, reason: str) -> "TextTable":
        """Return the table without the rows in the mask, which it lists as left out."""
        if not mask.any():
            return self
        left_out = (*self.left_out, *self.as_left_out(mask, reason))
        return replace(self.take(~mask), left_out=left_out)

    def as_left_out(self, mask: np.ndarray, reason: str) -> Iterator[LeftOut]:
        """Yield a record of the lines in the mask, for each file that has any."""
        for position, file in enumerate(self.files):
            lines = self.lines[mask & (self.file_of_row == position)]
            if len(lines):
                yield LeftOut(file=file, reason=reason, lines=lines.tolist())

    def select(self, names: Iterable[str]) -> "TextTable":
        """Return those of these columns that the table has in any letter case, spelt as given."""
        name_in_file = headers.names_in_file(list(self.columns), names)

        def renamed(flagged: frozenset[str]) -> frozenset[str]:
            return frozenset(name for name, old_name in name_in_file.items() if old_name in flagged)

        return replace(
            self,
            columns={name: self.columns[old_name] for name, old_name in name_in_file.items()},
            originals={name: self.originals[old_name] for name, old_name in name_in_file.items()},
            categorical=renamed(self.categorical),
            percent_cells=renamed(self.percent_cells),
            schema=None if self.schema is None else _select_fields(self.schema, name_in_file),
        )

    def with_fractions(self) -> "TextTable":
        """Return the table with the text of its percent cells as stored: 0.15 for 15%."""
        fractions = {name: Cells.of(self.originals[name]) for name in self.percent_cells}
        return replace(self, columns=self.columns | fractions, percent_cells=frozenset())

    def stored_type(self, name: str) -> pa.DataType:
        """Return the type that the file gives a column's values, which is text in a CSV file."""
        if self.schema is None or name not in self.originals:
            return pa.string()
        arrow_type = self.originals[name].type
        return arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type

    def holds_text(self, name: str) -> bool:
        """Return whether the file stores a column as text, and not as numbers or dates."""
        return is_text(self.stored_type(name))

    def codebook(self, name: str) -> Codebook:
        """Return a column's value labels and missing values. It is empty for most formats."""
        if self.schema is None or name not in self.schema.names:
            return Codebook()
        metadata = self.schema.field(name).metadata or {}
        return Codebook.model_validate_json(metadata.get(CODEBOOK_KEY, "{}"))

    def place(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        return f"{self.files[self.file_of_row[row]]}, line {self.lines[row]}"

    def place_of_column(self, name: str) -> str:
        """Return the first file's name and a column's name, for a message."""
        return f"{self.files[0]}, column {name!r}"


@dataclass(frozen=True)
class ArrowRows:
    """Rows of a file that stores typed values, before any column has been converted to text."""

    rows: pa.Table
    file: str
    skipped: int = 0  # the number of the file's rows that come before these

    def __reduce__(self) -> tuple:
        """Return a compact copy to pickle. Arrow would pickle a slice with its whole table."""
        copy = self.rows.take(np.arange(len(self.rows)))
        return ArrowRows, (copy, self.file, self.skipped)

    @property
    def lines(self) -> np.ndarray:
        """Return each row's number in its file, from 1."""
        return np.arange(len(self.rows)) + self.skipped + 1

    def as_texts(self) -> TextTable:
        """Return all columns as text. A column of lists or records is left empty."""
        rows = self.rows
        categorical = [field.name for field in rows.schema if pa.types.is_dictionary(field.type)]
        columns = [
            pa.nulls(len(rows)) if is_nested(column.type) else column for column in rows.columns
        ]
        with refusing_unreadable_types(self.file):
            table = assemble(rows.column_names, columns, self.lines, self.file)
        return replace(table, categorical=frozenset(categorical), schema=rows.schema)

    def select_as_texts(self, name_in_file: Mapping[str, str]) -> TextTable:
        """Return a few columns as text, each under its key in `name_in_file`, with every row."""
        originals = {name: self.rows[old_name] for name, old_name in name_in_file.items()}
        with refusing_unreadable_types(self.file):
            columns = {name: Cells.of(as_text(column)) for name, column in originals.items()}
        return TextTable(
            columns=columns,
            lines=self.lines,
            files=[self.file],
            file_of_row=np.zeros(len(self.rows), np.int8),
            originals=originals,
            schema=_select_fields(self.rows.schema, name_in_file),
        )


def assemble(
    header: Sequence[str],
    columns: Sequence[pa.Array],
    lines: np.ndarray,
    file: str,
    separator: str = "",
) -> TextTable:
    """Return one file's columns as a table, under the names in `header`.

    Empty columns without a name are left out, and so are the rows that hold no data. `separator`
    is given for a delimited file, whose columns are text already.
    """
    headers.checked_names(header, file)
    names = [name.strip() for name in header]
    last_named = max((position for position, name in enumerate(names) if name), default=-1)
    cells_by_name = {}
    originals = {}
    for position, (name, column) in enumerate(zip(names, columns)):
        cells = Cells.of(column if separator else as_text(column))
        if not name:
            is_blank = cells.equal_to("")
            if is_blank.all():
                continue
            if position > last_named:  # Cells beyond the header suggest a stray separator.
                row = int(np.argmin(is_blank))
                raise DataError(
                    f"{file}, line {lines[row]}: the field {cells.text(row)!r} has no column name "
                    "above it. Name the column, or quote the cell that holds a separator."
                )
            name = f"(unnamed column {position + 1})"
        cells_by_name[name] = cells
        originals[name] = column
    table = TextTable(
        columns=cells_by_name,
        lines=lines,
        files=[file],
        file_of_row=np.zeros(len(lines), np.int8),
        separator=separator,
        originals=originals,
    )
    return table.take(~(_empty_rows(table) | _repeated_headers(table, names)))


def _empty_rows(table: TextTable) -> np.ndarray:
    """Return a mask of the rows with only blanks or dashes, as in a line under the header."""
    is_empty = np.ones(len(table.lines), bool)
    for cells in table.columns.values():
        if not is_empty.any():
            break
        is_empty &= matches(cells.texts, _BLANK_OR_DASHES)[cells.codes]
    return is_empty


def _repeated_headers(table: TextTable, names: list[str]) -> np.ndarray:
    """Return a mask of the rows in which every named column holds its own name."""
    is_header = np.ones(len(table.lines), bool)
    for name in filter(None, names):
        if not is_header.any():
            break
        is_header &= table.columns[name].equal_to(name)
    return is_header


def _select_fields(schema: pa.Schema, name_in_file: Mapping[str, str]) -> pa.Schema:
    """Return the fields that `name_in_file` has as its values, each renamed to its key."""
    fields = {field.name.strip(): field for field in schema}
    selected = [
        fields[old_name.strip()].with_name(name)
        for name, old_name in name_in_file.items()
        if old_name.strip() in fields
    ]
    return pa.schema(selected, schema.metadata)

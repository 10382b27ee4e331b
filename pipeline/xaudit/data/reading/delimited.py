"""CSV and TSV files, plain or gzipped."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError, NoRows
from xaudit.core.text import USUAL_ENCODINGS, decode
from xaudit.core.wording import count
from xaudit.data.reading import table
from xaudit.data.settings import Data

_SAMPLE_BYTES = 2**20
_SNIFFED_CHARACTERS = 20_000
_MOST_GZIP_RATIO = 1032
_LINE_BREAK = r"\r\n|\r|\n"


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_line: int
    width: int


def read_names(path: Path, options: Data) -> list[str]:
    sample = _read_bytes(path, _SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        # Whole lines and an even length, so that no character is cut in two.
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r")) // 2 * 2 + 2]
        sample = sample[:-1] if sample[-1] > 127 else sample
    layout = _layout(_decode(sample, path, options), path, options)
    return table.check_names(layout.header, path.name)


def read(path: Path, options: Data) -> table.TextTable:
    text = _decode(_read_bytes(path), path, options)
    layout = _layout(text, path, options)
    table.check_names(layout.header, path.name)
    if f'{layout.separator} "' in text[:_SAMPLE_BYTES]:
        # Arrow only honours a quote that opens its cell.
        text = re.sub(rf'("[^"]*")|(?<={re.escape(layout.separator)}) +(?=")', r"\1", text)
    above = itertools.islice(io.StringIO(text[:_SAMPLE_BYTES], newline=""), layout.header_line)
    content = pa.py_buffer(text.encode())[len("".join(above).encode()) :]
    quoted = '"' in text
    del text
    if not content.size:
        raise NoRows(f"{path.name} has a header and no rows.")
    columns, lines = _parse(content, layout, quoted, path)
    header = (layout.header + [""] * layout.width)[: layout.width]
    for at, (name, column) in enumerate(zip(header, columns)):
        if (
            fold(name) not in map(fold, options.verbatim)
            and (rows := _swallowing(column, at, layout)).any()
        ):
            raise DataError(
                f"{path.name}, line {lines[rows.argmax()]}: a quote in the column {name.strip()!r} "
                "closes only on a later line, with whole rows in between. Remove it, or list the "
                "column under data.verbatim."
            )
    return table.assemble(header, columns, lines, path.name, layout.separator)


def _read_bytes(path: Path, most: int = -1) -> bytes:
    packed = path.suffix.lower() == ".gz"
    try:
        with gzip.open(path) if packed else path.open("rb") as file:
            largest = path.stat().st_size * (_MOST_GZIP_RATIO if packed else 1)
            if most < 0 and largest > table.MAX_BYTES:
                file.seek(table.MAX_BYTES)  # unpacks without keeping anything
                table.check_size(table.MAX_BYTES + len(file.read(1)), path)
                file.seek(0)
            return file.read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}.") from None


def _decode(content: bytes, path: Path, options: Data) -> str:
    encodings = [options.encoding] if options.encoding else USUAL_ENCODINGS
    text = decode(content, encodings)
    if text is None:
        raise DataError(
            f"{path.name} is not text in {', '.join(encodings)}. Set data.encoding to its encoding."
        )
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise DataError(
            f"{path.name}, line {line} has a NUL character. Remove it, or set data.encoding."
        )
    return text


def _layout(text: str, path: Path, options: Data) -> _Layout:
    sample = text[:_SAMPLE_BYTES]
    if not sample.strip():
        raise NoRows(f"{path.name} is empty.")
    separator = options.separator or _separator(sample[:_SNIFFED_CHARACTERS])
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        numbered = [(reader.line_num, row) for row in itertools.islice(reader, 200)]
    except csv.Error as error:
        raise DataError(f"{path.name}, line {reader.line_num}: {error}.") from None
    rows = [row for _, row in numbered]
    at = table.header_or_widest(rows, options.target)
    header = rows[at]
    named = max((index + 1 for index, name in enumerate(header) if name.strip()), default=1)
    widths = Counter(len(row) for row in rows[at + 1 :] if table.filled(row) and len(row) >= named)
    width = widths.most_common(1)[0][0] if widths else len(header)
    return _Layout(separator, header, numbered[at][0], width)


@lru_cache(maxsize=1)  # for the names, and then for the rows
def _separator(sample: str) -> str:
    import clevercsv  # slow to import

    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _parse(
    content: pa.Buffer, layout: _Layout, quoted: bool, path: Path
) -> tuple[list[pa.Array], np.ndarray]:
    """The columns, and the line of the file on which each row starts."""
    names, odd = list(map(str, range(layout.width))), list[arrow_csv.InvalidRow]()

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    try:
        body = arrow_csv.read_csv(
            pa.BufferReader(content),
            # Only on one thread does Arrow number the rows of another width.
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise DataError(f"Cannot read {path.name}: {error}") from None
    columns = [column.combine_chunks() for column in body.columns]
    heights = np.ones(len(body) + len(odd), int)
    kept = np.delete(np.arange(len(heights)), [row.number - 1 for row in odd])
    for column in columns:
        if (breaks := pc.count_substring_regex(column.dictionary, _LINE_BREAK).to_numpy()).any():
            heights[kept] += breaks[column.indices.to_numpy()]
    lines = layout.header_line + 1 + heights.cumsum() - heights
    for row in odd:
        if row.text.replace(layout.separator, "").strip('" \t\x1a'):
            raise DataError(
                f"{path.name}, line {lines[row.number - 1]} has "
                f"{count(row.actual_columns, 'field')} where the others have {layout.width}: "
                f"{row.text[:60]!r}. Look for a stray separator or quote, or remove the line."
            )
    return columns, lines[kept]


def _swallowing(column: pa.Array, at: int, layout: _Layout) -> np.ndarray:
    """The cells that hold the end of a row, whole rows, and the start of one: two stray quotes."""

    def swallows(text: str) -> bool:
        first, *whole, last = (line.count(layout.separator) for line in re.split(_LINE_BREAK, text))
        return (
            (first, set(whole), last)
            == (layout.width - 1 - at, {layout.width - 1}, at)
            != (0, {0}, 0)
        )

    broken = table.flags(pc.match_substring_regex(column.dictionary, _LINE_BREAK))
    broken[broken] = list(map(swallows, column.dictionary.filter(broken).to_pylist()))
    return broken[column.indices.to_numpy()]

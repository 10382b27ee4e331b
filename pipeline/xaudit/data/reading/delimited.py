"""Reads CSV and TSV files, plain or gzipped.

The encoding, the separator and the header's line are found from the start of the file. Arrow then
parses the rows below the header, with every cell as text.
"""

import codecs
import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Sequence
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
from xaudit.data.parsing.masks import matches
from xaudit.data.reading import headers, limits
from xaudit.data.reading.table import TextTable, assemble
from xaudit.data.settings import Data

_SAMPLE_SIZE = 2**20  # how many bytes or characters are searched for the header
_SAMPLE_ROWS = 200
_SNIFFED_CHARACTERS = 20_000  # how many are searched for the separator
_BLOCK_BYTES = 2**22  # Arrow cannot parse a row that is longer than a block.
_MOST_GZIP_RATIO = 1032  # No gzip file unpacks to more than this many times its size.
_LINE_BREAK = r"\r\n|\r|\n"
_END_OF_FILE_MARK = "\x1a"  # Old Windows programs end a file with it.


@dataclass(frozen=True)
class _Layout:
    """Where a file's table is, and how its cells are separated."""

    separator: str
    header: list[str]
    header_line: int  # the line on which the header ends, from 1
    width: int  # the number of fields in most rows, which may differ from the header's


def read_names(path: Path, options: Data) -> list[str]:
    """Return the column names, for which only the start of the file is read."""
    sample = _read_bytes(path, _SAMPLE_SIZE)
    if len(sample) == _SAMPLE_SIZE:
        sample = _without_cut_character(sample, _encodings(options))
    layout = _find_layout(_decode(sample, path, options), path, options)
    return headers.checked_names(layout.header, path.name)


def read(path: Path, options: Data) -> TextTable:
    """Return the file's rows."""
    text = _decode(_read_bytes(path), path, options)
    layout = _find_layout(text, path, options)
    headers.checked_names(layout.header, path.name)
    has_quotes = '"' in text
    body = _body_in_utf8(text, layout)
    del text  # A large file should not be in memory twice while it is parsed.
    if not body.size:
        raise NoRows(f"{path.name} has a header and no rows.")
    columns, lines = _parse(body, layout, has_quotes, path)

    # The header is padded with blank names, or cut, to the width of the rows.
    header = (layout.header + [""] * layout.width)[: layout.width]
    verbatim = {fold(name) for name in options.verbatim}
    for position, (name, column) in enumerate(zip(header, columns)):
        if fold(name) in verbatim:
            continue
        has_stray_quote = _cells_that_hold_whole_rows(column, position, layout)
        if has_stray_quote.any():
            raise DataError(
                f"{path.name}, line {lines[has_stray_quote.argmax()]}: a quote in the column "
                f"{name.strip()!r} closes only on a later line, with whole rows in between. Remove "
                "it, or list the column under data.verbatim."
            )
    return assemble(header, columns, lines, path.name, layout.separator)


def _read_bytes(path: Path, most: int = -1) -> bytes:
    """Return up to `most` of the file's unpacked bytes. By default, return all if they fit."""
    is_packed = path.suffix.lower() == ".gz"
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            largest_possible = path.stat().st_size * (_MOST_GZIP_RATIO if is_packed else 1)
            if most < 0 and largest_possible > limits.MAX_BYTES:
                # Seeking unpacks without keeping anything. A byte beyond the limit is too many.
                file.seek(limits.MAX_BYTES)
                limits.check_size(limits.MAX_BYTES + len(file.read(1)), path)
                file.seek(0)
            return file.read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}.") from None


def _encodings(options: Data) -> Sequence[str]:
    return [options.encoding] if options.encoding else USUAL_ENCODINGS


def _without_cut_character(sample: bytes, encodings: Sequence[str]) -> bytes:
    """Return the start of a file without its last bytes, if those are only part of a character."""
    for encoding in encodings:
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            decoder.decode(sample)
        except UnicodeError:
            continue
        undecoded, _ = decoder.getstate()
        return sample[: len(sample) - len(undecoded)]
    return sample


def _decode(content: bytes, path: Path, options: Data) -> str:
    """Return the bytes as text, or raise DataError if no allowed encoding suits them."""
    encodings = _encodings(options)
    text = decode(content, encodings)
    if text is None:
        raise DataError(
            f"{path.name} is not text in {', '.join(encodings)}. Set data.encoding to its encoding."
        )
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DataError(
            f"{path.name}, line {line} has a NUL character. Remove it, or set data.encoding."
        )
    return text


def _find_layout(text: str, path: Path, options: Data) -> _Layout:
    """Return the separator, the header and the rows' width, as the start of the text shows them."""
    sample = text[:_SAMPLE_SIZE]
    if not sample.strip():
        raise NoRows(f"{path.name} is empty.")
    separator = options.separator or _sniff_separator(sample[:_SNIFFED_CHARACTERS])
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    last_lines = []
    try:
        for row in itertools.islice(reader, _SAMPLE_ROWS):
            rows.append(row)
            last_lines.append(reader.line_num)
    except csv.Error as error:
        raise DataError(f"{path.name}, line {reader.line_num}: {error}.") from None
    header_row = headers.find_or_guess(rows, options.target)
    header = rows[header_row]
    width = _usual_width(header, rows[header_row + 1 :])
    return _Layout(separator, header, last_lines[header_row], width)


def _usual_width(header: list[str], rows: list[list[str]]) -> int:
    """Return the commonest number of fields in the rows that reach the header's last name."""
    least_width = max((number for number, name in enumerate(header, 1) if name.strip()), default=1)
    widths = Counter(
        len(row) for row in rows if len(row) >= least_width and headers.filled_cell_count(row)
    )
    if not widths:
        return len(header)
    commonest_width, _ = widths.most_common(1)[0]
    return commonest_width


@lru_cache(maxsize=1)  # The same file is sniffed for its names, and then again for its rows.
def _sniff_separator(sample: str) -> str:
    import clevercsv  # It is slow to load, and a cached run sniffs nothing.

    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _body_in_utf8(text: str, layout: _Layout) -> pa.Buffer:
    """Return the text below the header, as Arrow can parse it."""
    if f'{layout.separator} "' in text[:_SAMPLE_SIZE]:
        # Arrow only honours a quote that opens its cell, so spaces before one are removed. The
        # pattern's first branch steps over quoted cells, whose content must not change.
        text = re.sub(rf'("[^"]*")|(?<={re.escape(layout.separator)}) +(?=")', r"\1", text)
    first_lines = io.StringIO(text[:_SAMPLE_SIZE], newline="")
    title_and_header = "".join(itertools.islice(first_lines, layout.header_line))
    return pa.py_buffer(text.encode())[len(title_and_header.encode()) :]


def _parse(
    body: pa.Buffer, layout: _Layout, has_quotes: bool, path: Path
) -> tuple[list[pa.Array], np.ndarray]:
    """Return the dictionary-encoded columns, and the line on which each row starts.

    A row with another number of fields is skipped if it is blank, and is an error otherwise.
    """
    invalid_rows: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "skip"

    names = [str(position) for position in range(layout.width)]
    try:
        parsed = arrow_csv.read_csv(
            pa.BufferReader(body),
            # Arrow gives an invalid row's number only if it parses on one thread.
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=has_quotes,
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
    columns = [column.combine_chunks() for column in parsed.columns]

    is_parsed = np.ones(len(parsed) + len(invalid_rows), bool)
    is_parsed[[row.number - 1 for row in invalid_rows]] = False
    lines = layout.header_line + 1 + _lines_before_each_row(columns, is_parsed)
    for row in invalid_rows:
        if row.text.replace(layout.separator, "").strip('" \t' + _END_OF_FILE_MARK):
            raise DataError(
                f"{path.name}, line {lines[row.number - 1]} has "
                f"{count(row.actual_columns, 'field')} where the others have {layout.width}: "
                f"{row.text[:60]!r}. Look for a stray separator or quote, or remove the line."
            )
    return columns, lines[is_parsed]


def _lines_before_each_row(columns: list[pa.Array], is_parsed: np.ndarray) -> np.ndarray:
    """Return how many of the body's lines precede each row. A quoted cell may span several.

    `is_parsed` has an entry for every row, and is true for those that are in `columns`.
    """
    line_counts = np.ones(len(is_parsed), int)
    for column in columns:
        breaks_by_text = pc.count_substring_regex(column.dictionary, _LINE_BREAK).to_numpy()
        if breaks_by_text.any():
            line_counts[is_parsed] += breaks_by_text[column.indices.to_numpy()]
    return line_counts.cumsum() - line_counts


def _cells_that_hold_whole_rows(column: pa.Array, position: int, layout: _Layout) -> np.ndarray:
    """Return a mask of the rows in which two stray quotes have made one cell of several rows.

    Such a cell holds the end of one row, then whole rows, and then the start of another. Each of
    its lines therefore has a known number of separators. In the second of four columns, for
    example, the first line has two, each whole row has three, and the last line has one.
    """
    if layout.width == 1:  # Without separators, nothing tells rows from a text of several lines.
        return np.zeros(len(column), bool)
    separators_per_row = layout.width - 1

    def holds_whole_rows(text: str) -> bool:
        first, *middle, last = (
            line.count(layout.separator) for line in re.split(_LINE_BREAK, text)
        )
        return (
            first == separators_per_row - position
            and set(middle) == {separators_per_row}
            and last == position
        )

    spans_lines = matches(column.dictionary, _LINE_BREAK)
    suspects = column.dictionary.filter(spans_lines).to_pylist()
    is_faulty_text = np.zeros(len(spans_lines), bool)
    is_faulty_text[spans_lines] = [holds_whole_rows(text) for text in suspects]
    return is_faulty_text[column.indices.to_numpy()]

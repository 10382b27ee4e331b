"""CSV and TSV files, plain or gzipped."""

import csv
import gzip
import io
import itertools
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import clevercsv
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from xaudit.config.schema import Data
from xaudit.data import table
from xaudit.errors import DataError

_SAMPLE_BYTES = 2**20
_SNIFFED_CHARACTERS = 20_000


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


def read(path: Path, options: Data) -> table.Table:
    text = _decode(_read_bytes(path, table.MAX_BYTES + 1), path, options)
    layout = _layout(text, path, options)
    table.check_names(layout.header, path.name)
    above = itertools.islice(io.StringIO(text[:_SAMPLE_BYTES], newline=""), layout.header_line)
    content = pa.py_buffer(text.encode())[len("".join(above).encode()) :]
    del text
    if not content.size:
        raise DataError(f"{path.name} has a header and no rows.")
    body, skipped = _parse(content, layout, path)
    numbers = np.delete(np.arange(1, len(body) + len(skipped) + 1), [at - 1 for at in skipped])
    header = (layout.header + [""] * layout.width)[: layout.width]
    columns = [table.Cells.of(column) for column in body.columns]
    return table.assemble(
        header, columns, numbers + layout.header_line, path.name, layout.separator
    )


def _read_bytes(path: Path, most: int) -> bytes:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    content = io.BytesIO()
    try:
        with opener(path, "rb") as file:
            if most > table.MAX_BYTES and file.seek(most) and file.read(1):
                raise DataError(
                    f"{path.name} (data.path) unpacks to over {table.MAX_BYTES / 2**30:g} GiB, "
                    "which is the limit."
                )
            file.seek(0)
            while chunk := file.read(min(2**24, most - content.tell())):
                content.write(chunk)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}.") from None
    return content.getvalue()


def _decode(content: bytes, path: Path, options: Data) -> str:
    encodings = [options.encoding] if options.encoding else ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
    if match is None:
        raise DataError(
            f"{path.name} is not text in {', '.join(encodings)}. Set data.encoding to its encoding."
        )
    return str(match).removeprefix("\ufeff")


def _layout(text: str, path: Path, options: Data) -> _Layout:
    sample = text[:_SAMPLE_BYTES]
    if not sample.strip():
        raise DataError(f"{path.name} is empty.")
    separator = options.separator
    if separator is None:
        dialect = clevercsv.Detector().detect(sample[:_SNIFFED_CHARACTERS], delimiters=",;\t|")
        separator = dialect.delimiter if dialect and dialect.delimiter else ","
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


def _parse(content: pa.Buffer, layout: _Layout, path: Path) -> tuple[pa.Table, list[int]]:
    skipped: list[int] = []
    ragged: list[str] = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip('" \t\x1a'):
            skipped.append(row.number)
            return "skip"
        ragged.append(
            f"{path.name}, line {row.number + layout.header_line} has {row.actual_columns} fields "
            f"where the others have {layout.width}: {row.text[:60]!r}. Look for a stray separator "
            "or quote, or remove the line."
        )
        return "error"

    names = [str(index) for index in range(layout.width)]
    try:
        body = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
            ),
        )
    except pa.ArrowInvalid as error:
        raise DataError(ragged[0] if ragged else f"Cannot read {path.name}: {error}") from None
    return body, skipped

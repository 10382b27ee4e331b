"""Opens any supported source as a table of text."""

import json
import zipfile
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine

from xaudit.data import delimited, table
from xaudit.data.settings import Data
from xaudit.errors import DataError, suggest
from xaudit.store import hashing

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq")
OWN_VALUES, OWN_NULLS = b"xaudit.values", b"xaudit.nulls"


def digest(path: Path) -> str:
    """The file's hash. One that is plainly too large is refused first, since hashing it is slow."""
    if path.suffix.lower() not in _PARQUET:
        table.check_size(path.stat().st_size, path)
    return hashing.of_file(path)


def read_names(path: Path, options: Data) -> list[str]:
    """The column names, reading no more of the file than they need."""
    if path.suffix.lower() in _PARQUET:
        return table.check_names(_open_parquet(path).schema_arrow.names, path.name)
    if path.suffix.lower() in _WORKBOOKS:
        return list(read(path, options).columns)
    return delimited.read_names(path, options)


def read(path: Path, options: Data) -> table.Table:
    if path.suffix.lower() in _PARQUET:
        return _read_parquet(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _read_workbook(path, options.target, options.sheet, path.stat().st_mtime_ns)
    return delimited.read(path, options)


def save_frame(frame: Any, path: Path) -> None:
    """A pandas DataFrame as a Parquet file, so that it is hashed and read like any other."""
    from pyarrow import parquet

    names = table.check_names([str(name) for name in frame.columns], "The data frame")
    if len(names) < frame.shape[1]:
        raise DataError("The data frame has a column without a name.")
    series = {name: frame.iloc[:, at] for at, name in enumerate(names)}
    if list(frame.index) != list(range(len(frame))):
        series[table.PANDAS_INDEX] = frame.index.to_flat_index().to_series().astype(object)
    columns = {
        name: pa.array(
            values.map(str, na_action="ignore") if values.dtype == object else values,
            from_pandas=True,
        )
        for name, values in series.items()
    }
    # Levels such as pd.cut's intervals have no text form in Arrow.
    for name, values in series.items():
        if values.dtype == "category":
            texts = values.astype(object).map(_cell_text, na_action="ignore")
            columns[name] = pa.array(texts, pa.string(), from_pandas=True).dictionary_encode()
    # What became text above, for a loaded model, which must get it as it was.
    own = {}
    for name, values in series.items():
        if str(values.dtype) in ("object", "category") and name != table.PANDAS_INDEX:
            distinct, text = _distinct(values), str if values.dtype == object else _cell_text
            plain = all(isinstance(value, bool | int | float | str) for value in distinct)
            if plain and (values.dtype != object or not all(isinstance(v, str) for v in distinct)):
                own[name] = {text(value): value for value in distinct}
    objects = (name for name, values in series.items() if values.dtype == object)
    nulls = [name for name in objects if any(value is None for value in series[name])]
    notes = {OWN_VALUES: json.dumps(own), OWN_NULLS: json.dumps(nulls)}
    parquet.write_table(pa.table(columns, metadata=notes), path)


def _distinct(values: Any) -> list:
    if values.dtype == "category":
        return values.cat.categories.tolist()
    return list({str(value): value for value in values.dropna()}.values())


def _open_parquet(path: Path) -> Any:
    from pyarrow import parquet

    try:
        return parquet.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {path.name} as Parquet: {error}") from None


def _read_parquet(path: Path) -> table.Table:
    file = _open_parquet(path)
    # Counts cells, since a run of equal values takes no room in the file.
    table.check_size(8 * file.metadata.num_rows * file.metadata.num_columns, path)
    try:
        typed = file.read()
        categorical = [field.name for field in typed.schema if pa.types.is_dictionary(field.type)]
        lines = np.arange(1, len(typed) + 1)
        read = table.assemble(typed.column_names, typed.columns, lines, path.name, "", categorical)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {path.name} as a flat table: {error}") from None
    return replace(read, schema=typed.schema)


@lru_cache(maxsize=1)  # the names are read first, and a workbook cannot be read in part
def _read_workbook(path: Path, target: str, sheet: str | None, _changed: int) -> table.Table:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                table.check_size(sum(member.file_size for member in archive.infolist()), path)
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise DataError(
                    f"{path.name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
                )
            sheets = {
                name: _sheet_texts(book.get_sheet_by_name(name), path)
                for name in ([sheet] if sheet else book.sheet_names)
            }
    except (python_calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        raise DataError(f"Cannot read {path.name} as a workbook: {error}.") from None
    rows = _data_sheet(sheets, target, path)
    at = table.header_or_widest(rows, target)
    columns = [
        pa.array([row[n] for row in rows[at + 1 :]], pa.string()) for n in range(len(rows[at]))
    ]
    return table.assemble(rows[at], columns, np.arange(at + 2, len(rows) + 1), path.name)


def _data_sheet(sheets: dict[str, list[list[str]]], target: str, path: Path) -> list[list[str]]:
    widths = {
        name: table.filled(rows[at])
        for name, rows in sheets.items()
        if (at := table.find_header(rows, target)) is not None
    }
    # A sheet of notes may mention the target too, but is narrower than the data.
    widest = [name for name, width in widths.items() if width == max(widths.values())]
    if len(widest) > 1:
        raise DataError(
            f"{path.name}: the sheets {', '.join(map(repr, widest))} all have a column "
            f"{target!r}. Set data.sheet to one of them."
        )
    rows = sheets[widest[0]] if widest else max(sheets.values(), key=len, default=[])
    if not rows:
        raise DataError(f"{path.name} is empty.")
    return rows


def _sheet_texts(sheet: Any, path: Path) -> list[list[str]]:
    table.check_size(8 * (sheet.total_height + 1) * (sheet.total_width + 1), path)
    return [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)

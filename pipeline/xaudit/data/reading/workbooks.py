"""Reads a workbook: finds the table among its sheets, and leaves out the notes around the table.

A cell that shows 15% stores 0.15. In a column of such percent cells, the table's text is "15%", as
an export to CSV would have it, and the stored fraction is kept as the cell's original.
"""

import re
import warnings
import zipfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine

from xaudit.core.errors import DataError, NoRows, suggest
from xaudit.data.reading import headers, limits
from xaudit.data.reading.cells import cell_text
from xaudit.data.reading.table import TextTable, assemble
from xaudit.data.settings import Data

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SUFFIXES_WITH_READABLE_FORMATS = (".xlsx", ".xlsm")
_FORMAT_SAMPLE_ROWS = 200
_FEWEST_DATA_ROWS = 20  # A shorter sheet gives way to one that is long enough.
_SHORT_SHEET_FACTOR = 20  # A sheet that is this many times shorter than another is a summary.
_SPARSE_SHARE = 0.25  # A column that is filled in no more of the rows than this may be a note.
_LITERAL_TEXT = re.compile(r'"[^"]*"|\\.')  # In a cell's format, a quoted % scales nothing.
_TYPED_PERCENTAGE = re.compile(r"\s*(-?\d+(?:\.\d+)?) ?%\s*")

Sheet = list[list[Any]]  # rows of Python values, in which an empty cell is ""


def read(path: Path, options: Data) -> TextTable:
    """Return the table of the configured sheet, or else of the one sheet that holds the target."""
    return _read(path, options.target, options.sheet, path.stat().st_mtime_ns)


# A workbook cannot be read in part, and it is read first for its names and then for its rows.
@lru_cache(maxsize=1)
def _read(path: Path, target: str, configured_sheet: str | None, _time_of_change: int) -> TextTable:
    """Return the workbook's table. The last argument only keeps an edited file out of the cache."""
    sheets = _read_sheets(path, configured_sheet)
    sheet_name = _find_data_sheet(sheets, target, path)
    sheet = sheets[sheet_name]
    header_row = headers.find_or_guess(_top_rows_as_text(sheet), target)
    header = [cell_text(cell) for cell in sheet[header_row]]
    body = sheet[header_row + 1 :]
    lines = np.arange(header_row + 1, len(sheet)) + 1

    is_filled = np.array([[cell != "" for cell in row] for row in body], bool)
    is_filled = is_filled.reshape(len(body), len(header))
    is_side_note = _side_note_columns(header, is_filled)
    percent_columns = _percent_columns(path, sheet_name, header_row)

    columns = []
    fractions = {}
    for position in range(len(header)):
        if is_side_note[position]:  # An empty column without a name is left out of the table.
            header[position] = ""
            cells = [""] * len(body)
        else:
            cells = [row[position] for row in body]
        to_text = _percent_text if position in percent_columns else cell_text
        columns.append(pa.array(map(to_text, cells), pa.string()))
        name = header[position].strip()
        if name and position in percent_columns:
            fractions[name] = pa.array(map(_fraction_text, cells), pa.string())

    table = assemble(header, columns, lines, path.name)
    is_in_table = np.isin(lines, table.lines)
    fractions = {name: column.filter(is_in_table) for name, column in fractions.items()}
    table = replace(
        table,
        originals=table.originals | fractions,
        from_workbook=True,
        percent_cells=frozenset(fractions),
    )
    is_footnote = _footnote_rows(is_filled[:, ~is_side_note])
    return table.without(is_footnote[is_in_table], "being a note under the table")


def _read_sheets(path: Path, only: str | None) -> dict[str, Sheet]:
    """Return the cells of every sheet, or of `only` one, by the sheet's name."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_size(sum(member.file_size for member in archive.infolist()), path)
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if only is not None and only not in book.sheet_names:
                raise DataError(
                    f"{path.name} has no sheet {only!r}. {suggest(only, book.sheet_names)}"
                )
            names = [only] if only else book.sheet_names
            sheets = {}
            for name in names:
                sheet = book.get_sheet_by_name(name)
                limits.check_cell_count((sheet.total_height + 1) * (sheet.total_width + 1), path)
                sheets[name] = sheet.to_python(skip_empty_area=False)
            return sheets
    except (python_calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        raise DataError(f"Cannot read {path.name} as a workbook: {error}.") from None


def _top_rows_as_text(sheet: Sheet) -> list[list[str]]:
    """Return the rows among which the header is looked for."""
    return [[cell_text(cell) for cell in row] for row in sheet[: headers.SEARCHED_ROWS]]


def _find_data_sheet(sheets: dict[str, Sheet], target: str, path: Path) -> str:
    """Return the name of the sheet with the data, or raise DataError if several could be it.

    Notes and summaries may name the target too, but are much narrower or shorter than the data. If
    no sheet names the target, the longest is returned.
    """
    widths = {}
    heights = {}
    for name, sheet in sheets.items():
        top_rows = _top_rows_as_text(sheet)
        header_row = headers.find(top_rows, target)
        if header_row is not None:
            widths[name] = headers.filled_cell_count(top_rows[header_row])
            heights[name] = len(sheet) - header_row - 1
    if not widths:
        if not any(sheets.values()):
            raise NoRows(f"{path.name} is empty.")
        return max(sheets, key=lambda name: len(sheets[name]))

    wide = [name for name, width in widths.items() if width > max(widths.values()) / 2]
    least_height = max(_FEWEST_DATA_ROWS, max(heights.values()) / _SHORT_SHEET_FACTOR)
    wide_and_long = [name for name in wide if heights[name] >= least_height]
    candidates = wide_and_long or wide
    if len(candidates) > 1:
        raise DataError(
            f"{path.name}: the sheets {', '.join(map(repr, candidates))} all have a column "
            f"{target!r}. Set data.sheet to one of them."
        )
    return candidates[0]


def _side_note_columns(header: list[str], is_filled: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that hold notes beside the table. `is_filled` is [row, column].

    Such a column is sparse, which means that few of its cells are filled. It either has no name, or
    lies to the right of the data, with an empty column in between.
    """
    is_named = np.array([bool(name.strip()) for name in header])
    filled_rows = is_filled.sum(axis=0)
    is_sparse = filled_rows <= _SPARSE_SHARE * filled_rows[is_named].max(initial=0)
    is_side_note = ~is_named & (is_sparse | (filled_rows == 1))
    last_data_column = max(np.flatnonzero(is_named & ~is_sparse), default=len(header))
    for empty_column in np.flatnonzero(~is_named & (filled_rows == 0)):
        if empty_column > last_data_column:
            is_side_note[empty_column:] |= is_sparse[empty_column:]
    return is_side_note


def _footnote_rows(is_filled: np.ndarray) -> np.ndarray:
    """Return a mask of the notes under the table. `is_filled` is [row, column].

    These are the last rows, if an empty row parts them from the table and each has a single cell.
    A table of one or two columns gets no notes, since an ordinary row could look like one.
    """
    row_count, column_count = is_filled.shape
    is_footnote = np.zeros(row_count, bool)
    filled_cells = is_filled.sum(axis=1)
    rows_of_table = np.flatnonzero(filled_cells > 1)
    if column_count < 3 or not len(rows_of_table):
        return is_footnote
    empty_rows = np.flatnonzero(filled_cells == 0)
    empty_rows_below = empty_rows[empty_rows > rows_of_table[-1]]
    if len(empty_rows_below):
        is_footnote[empty_rows_below[0] :] = True
    return is_footnote


def _percent_columns(path: Path, sheet_name: str, header_row: int) -> set[int]:
    """Return the positions of the columns in which most numbers are shown as percentages."""
    if path.suffix.lower() not in _SUFFIXES_WITH_READABLE_FORMATS:
        return set()
    import openpyxl  # It is slow to load, and is needed only since calamine gives no cell's format.

    number_counts: Counter[int] = Counter()
    percentage_counts: Counter[int] = Counter()
    first_line = header_row + 2  # openpyxl numbers the rows from 1.
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            sheet = book[sheet_name]
            sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the rows.
            for row in sheet.iter_rows(first_line, header_row + _FORMAT_SAMPLE_ROWS):
                for position, cell in enumerate(row):
                    if isinstance(cell.value, int | float):
                        number_counts[position] += 1
                        if "%" in _LITERAL_TEXT.sub("", cell.number_format or ""):
                            percentage_counts[position] += 1
    except (OSError, KeyError, IndexError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read the cell formats of {path.name}: {error}.") from None
    return {
        position
        for position, count in percentage_counts.items()
        if count > number_counts[position] / 2
    }


def _percent_text(cell: object) -> str:
    """Return a cell of a percent column as it is shown, such as "15%"."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{100 * cell:.15g}%"
    return cell_text(cell)


def _fraction_text(cell: object) -> str:
    """Return a cell of a percent column as a fraction, even if it was typed in as the text 15%."""
    match = _TYPED_PERCENTAGE.fullmatch(cell) if isinstance(cell, str) else None
    if match:
        return f"{float(match[1]) / 100:.15g}"
    return cell_text(cell)

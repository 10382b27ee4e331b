"""Workbooks: finds the table among the sheets, and leaves out what is jotted around it."""

import re
import warnings
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine

from xaudit.core.errors import DataError, NoRows, suggest
from xaudit.data.reading import table
from xaudit.data.settings import Data

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_WITH_READABLE_FORMATS = (".xlsx", ".xlsm")
_FORMAT_SAMPLE_ROWS = 200
_FEWEST_DATA_ROWS = 20
_MOST_JOTTED = 0.25  # A column that is filled in more of the rows than this is data.
_LITERAL_TEXT = re.compile(r'"[^"]*"|\\.')  # In a cell's format, a quoted % scales nothing.

Sheet = list[list[Any]]


def read(path: Path, options: Data) -> table.TextTable:
    """Return the table of the configured sheet, or of the one sheet that holds the target."""
    return _read(path, options.target, options.sheet, path.stat().st_mtime_ns)


def cell_text(cell: object) -> str:
    """Return a cell's value as text, with a whole number written without a decimal point."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


@lru_cache(maxsize=1)  # The names are read first, and a workbook cannot be read in part.
def _read(path: Path, target: str, sheet: str | None, _changed: int) -> table.TextTable:
    sheets = _sheets(path, sheet)
    sheet = _data_sheet(sheets, target, path)
    header_row = table.header_or_widest(_top_texts(sheets[sheet]), target)
    header = [cell_text(cell) for cell in sheets[sheet][header_row]]
    body = sheets[sheet][header_row + 1 :]
    lines = np.arange(len(body)) + header_row + 2

    is_filled = np.array([[cell != "" for cell in row] for row in body], bool)
    is_filled = is_filled.reshape(len(body), len(header))
    is_jotting = _jotted_columns(header, is_filled)
    in_percent = _percent_columns(path, sheet, header_row)
    stored = []
    shown = []
    for at in range(len(header)):
        cells = ["" if is_jotting[at] else row[at] for row in body]
        stored_text = _fraction_text if at in in_percent else cell_text
        stored.append(pa.array(map(stored_text, cells), pa.string()))
        shown.append(pa.array(map(_percent_text, cells)) if at in in_percent else stored[at])
    header = ["" if jotting else name for name, jotting in zip(header, is_jotting)]

    is_footnote = _footnotes(is_filled[:, ~is_jotting])
    whole = table.assemble(header, shown, lines, path.name)
    # The cells show a percent sign, and the originals hold the fraction that the file stores.
    fractions = {
        header[at].strip(): stored[at].filter(np.isin(lines, whole.lines))
        for at in in_percent
        if header[at].strip()
    }
    whole = replace(
        whole,
        originals=whole.originals | fractions,
        from_workbook=True,
        percent_cells=frozenset(fractions),
    )
    return whole.without(np.isin(whole.lines, lines[is_footnote]), "being a note under the table")


def _sheets(path: Path, sheet: str | None) -> dict[str, Sheet]:
    """Return the cells of the given sheet, or of every sheet, by the sheet's name."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                table.check_size(sum(member.file_size for member in archive.infolist()), path)
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise DataError(
                    f"{path.name} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}"
                )
            sheets = {}
            for name in [sheet] if sheet else book.sheet_names:
                cells = book.get_sheet_by_name(name)
                table.check_size(8 * (cells.total_height + 1) * (cells.total_width + 1), path)
                sheets[name] = cells.to_python(skip_empty_area=False)
            return sheets
    except (python_calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        raise DataError(f"Cannot read {path.name} as a workbook: {error}.") from None


def _top_texts(rows: Sheet) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows[: table.HEADER_SEARCH_ROWS]]


def _data_sheet(sheets: dict[str, Sheet], target: str, path: Path) -> str:
    """Return the name of the sheet with the data, or refuse if several could be it.

    Notes and summaries may name the target too, but are much narrower or shorter than the data.
    """
    widths = {}
    heights = {}
    for name, rows in sheets.items():
        top = _top_texts(rows)
        if (header_row := table.find_header(top, target)) is not None:
            widths[name] = table.filled(top[header_row])
            heights[name] = len(rows) - header_row - 1
    wide = [name for name in widths if 2 * widths[name] > max(widths.values())]
    tallest = max(heights.values(), default=0)
    long = [name for name in widths if heights[name] >= max(_FEWEST_DATA_ROWS, tallest / 20)]
    candidates = [name for name in wide if name in long] or wide
    if len(candidates) > 1:
        raise DataError(
            f"{path.name}: the sheets {', '.join(map(repr, candidates))} all have a column "
            f"{target!r}. Set data.sheet to one of them."
        )
    if candidates:
        return candidates[0]
    if not any(sheets.values()):
        raise NoRows(f"{path.name} is empty.")
    return max(sheets, key=lambda name: len(sheets[name]))


def _jotted_columns(header: list[str], is_filled: np.ndarray) -> np.ndarray:
    """Mark the columns beside the table: sparse ones with no name, or beyond an empty column."""
    is_named = np.array([bool(name.strip()) for name in header])
    rows_filled = is_filled.sum(axis=0)
    most_filled = rows_filled[is_named].max(initial=0)
    is_sparse = rows_filled <= _MOST_JOTTED * most_filled
    is_jotting = ~is_named & (is_sparse | (rows_filled == 1))
    last_full = max(np.flatnonzero(is_named & ~is_sparse), default=len(header))
    for gap in np.flatnonzero(~is_named & (rows_filled == 0)):
        if gap > last_full:
            is_jotting[gap:] |= is_sparse[gap:]
    return is_jotting


def _footnotes(is_filled: np.ndarray) -> np.ndarray:
    """Mark the last rows, if an empty row parts them from the table and each has a single cell."""
    cells_in_row = is_filled.sum(axis=1)
    is_footnote = np.zeros(len(is_filled), bool)
    if is_filled.shape[1] < 3 or not (cells_in_row > 1).any():
        return is_footnote
    last_of_table = np.flatnonzero(cells_in_row > 1)[-1]
    empty_rows = np.flatnonzero(cells_in_row[last_of_table:] == 0) + last_of_table
    if len(empty_rows):
        is_footnote[empty_rows[0] :] = True
    return is_footnote


def _percent_columns(path: Path, sheet: str, header_row: int) -> set[int]:
    """Return the positions of the columns in which most numbers are shown as percentages."""
    if path.suffix.lower() not in _WITH_READABLE_FORMATS:
        return set()
    import openpyxl  # calamine does not give a cell's format.

    votes: dict[int, int] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            book[sheet].reset_dimensions()
            for row in book[sheet].iter_rows(header_row + 2, header_row + _FORMAT_SAMPLE_ROWS):
                for at, cell in enumerate(row):
                    if isinstance(cell.value, int | float):
                        is_percent = "%" in _LITERAL_TEXT.sub("", cell.number_format or "")
                        votes[at] = votes.get(at, 0) + (1 if is_percent else -1)
    except (OSError, KeyError, IndexError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read the cell formats of {path.name}: {error}.") from None
    return {at for at, balance in votes.items() if balance > 0}


def _percent_text(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{100 * cell:.15g}%"
    return cell_text(cell)


def _fraction_text(cell: object) -> str:
    """Return the fraction in a cell of a percent column, even if it was typed in as text."""
    if isinstance(cell, str) and (typed := re.fullmatch(r"\s*(-?\d+(?:\.\d+)?) ?%\s*", cell)):
        return f"{float(typed[1]) / 100:.15g}"
    return cell_text(cell)

"""Finds rows of totals in a table, which would pass for very odd cases."""

import re

import numpy as np
import pyarrow.compute as pc

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.parsing import numbers
from xaudit.data.reading.table import Cells, TextTable, flags, names_in_file

_LABEL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|gesamtsumme|average|mean):?")
_WORDS = r"((sub-?)?totals?|sum|(zwischen|gesamt)?summe|(gesamt)?ergebnis|gesamt|average|count)"
_SUBTOTAL_LABEL = rf"(?i)^{_WORDS}\b|\b{_WORDS}:?$"  # such as "east Total" or "Total for east"
_FEWEST_ROWS = 20
_REASON = "holding totals"


def leave_out(table: TextTable, target: str) -> TextTable:
    """Return the table without its subtotals, and refuse a last row that only looks like one.

    A subtotal has a label such as "east Total", and numbers that sum up the rows beside it.
    """
    if labels := _labels(table):
        table = table.without(_subtotals(table, labels), _REASON)
        _refuse_totals_of_groups(table)
    target = names_in_file(list(table.columns), [target]).get(target, target)
    is_total = np.zeros(len(table.lines), bool)
    for last in np.flatnonzero(np.diff(table.file_of_row, append=-1)).tolist():
        in_file = table.file_of_row == table.file_of_row[last]
        if in_file.sum() < _FEWEST_ROWS:
            continue
        labelled = any(_is_label(cells, last) for cells in table.columns.values())
        if target not in table.columns or not table.columns[target].text(last):
            is_total[last] = labelled
        elif labelled or _is_sum(table.columns[target], last, in_file):
            raise DataError(f"{table.place(last)} looks like a row of totals. Remove it.")
    return table.without(is_total, _REASON)


def _labels(table: TextTable) -> list[tuple[Cells, np.ndarray]]:
    """Return each column in which some texts speak of a total, with those texts marked."""
    labels = []
    for name, cells in table.columns.items():
        if table.holds_text(name):
            is_label = flags(pc.match_substring_regex(cells.texts, _SUBTOTAL_LABEL))
            if is_label.any():
                labels.append((cells, is_label))
    return labels


def _refuse_totals_of_groups(table: TextTable) -> None:
    """Refuse single rows such as "east Total" among those of east, though they do not add up."""
    for cells, is_label in _labels(table):
        levels = set(cells.texts.filter(cells.counts() > 1).to_pylist()) - {""}
        of_groups = [
            code
            for code in np.flatnonzero(is_label & (cells.counts() == 1))
            if re.sub(_SUBTOTAL_LABEL, "", cells.texts[code].as_py()).strip() in levels
        ]
        if len(of_groups) > 1:
            place = table.place(int(np.argmax(np.isin(cells.codes, of_groups))))
            raise DataError(f"{place} looks like a row of subtotals. Remove such rows.")


def _subtotals(table: TextTable, labelled_columns: list[tuple[Cells, np.ndarray]]) -> np.ndarray:
    """Mark the rows whose label speaks of a total, if every row with that label bears it out."""
    is_candidate = np.any([is_label[cells.codes] for cells, is_label in labelled_columns], axis=0)
    is_subtotal = np.zeros(len(table.lines), bool)
    if not is_candidate[:-1].any():
        return is_subtotal
    columns = [_numbers(cells) for cells in table.columns.values()]
    # A level such as "Total loss" is data. Its rows count in the sums of the second round.
    for _ in range(2):
        adds_up = _add_up(columns, is_candidate)
        is_subtotal[:] = False
        for cells, is_label in labelled_columns:
            borne_out = np.bincount(cells.codes, adds_up, len(is_label)) == cells.counts()
            is_subtotal |= (is_label & borne_out)[cells.codes]
        is_candidate = is_subtotal | (is_candidate & _has_rare_label(labelled_columns))
    # Where every block is one row, equal neighbours would pass for subtotals.
    return is_subtotal if 3 * is_subtotal.sum() <= len(is_subtotal) else np.zeros_like(is_subtotal)


def _has_rare_label(labelled_columns: list[tuple[Cells, np.ndarray]]) -> np.ndarray:
    marked = [
        (is_label & (cells.counts() == 1))[cells.codes] for cells, is_label in labelled_columns
    ]
    return np.any(marked, axis=0)


def _add_up(columns: list[np.ndarray], is_candidate: np.ndarray) -> np.ndarray:
    """Mark the candidate rows in which most numbers sum up the ordinary rows beside them."""
    rows = np.flatnonzero(is_candidate)
    filled, agreeing, telling, blank = np.zeros((4, len(rows)), int)
    for values in columns:
        stated = values[rows]
        is_counted = ~is_candidate & ~np.isnan(values)
        if not is_counted.any() or np.ptp(values[is_counted]) == 0:
            continue  # Any row has the mean of a constant.
        edges = np.r_[0, rows, len(values) - 1]
        sums = np.r_[0, np.cumsum(np.where(is_counted, values, 0))[edges[1:]]]
        counts = np.r_[0, np.cumsum(is_counted)[edges[1:]]]
        agrees = _agrees_with_a_block(stated, sums, counts)
        filled += ~np.isnan(stated)
        blank += np.isnan(stated)
        agreeing += agrees
        telling += agrees & (stated != 0)
    adds_up = np.zeros(len(is_candidate), bool)
    # A workbook that was never opened has formulas, but no results for them.
    has_no_results = (filled == 0) & (blank > 1)
    adds_up[rows] = has_no_results | ((telling > 0) & (2 * agreeing >= filled))
    return adds_up


def _agrees_with_a_block(stated: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Mark the numbers that are the sum or the mean of a block of rows beside their own row.

    `sums` and `counts` are running ones: at the start, at each stated number, and at the end.
    """
    here = np.arange(len(stated)) + 1
    # A total right under another one closes an outer group, which began under the last such total.
    is_outer = counts[here] == counts[here - 1]
    last_outer = np.maximum.accumulate(np.r_[0, np.where(is_outer, here, 0)])[:-1]
    agrees = np.zeros(len(stated), bool)
    for start, end in ((here - 1, here), (here, here + 1), (last_outer, here), (0, here), (0, -1)):
        total = sums[end] - sums[start]
        size = counts[end] - counts[start]
        for summary in (total, total / np.maximum(size, 1)):
            agrees |= (size > 0) & np.isclose(stated, summary, rtol=1e-4, atol=0.0051)
    return agrees


def _numbers(cells: Cells) -> np.ndarray:
    return numbers.scan(cells.texts).likeliest_values()[cells.codes]


def _is_label(cells: Cells, row: int) -> bool:
    if not _LABEL.fullmatch(fold(cells.text(row))):
        return False
    return bool(cells.counts()[cells.codes[row]] == 1)


def _is_sum(cells: Cells, row: int, in_file: np.ndarray) -> bool:
    values = _numbers(cells)
    total = values[row]
    rest = values[in_file][:-1]
    rest = rest[~np.isnan(rest)]
    return bool(len(rest) and np.isclose(total, rest.sum()) and abs(total) > 2 * np.abs(rest).max())

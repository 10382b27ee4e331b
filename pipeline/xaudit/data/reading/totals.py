"""Finds the rows of totals in an exported table, which would otherwise be read as outliers.

A label is a text that speaks of a total, such as "east Total". That alone proves nothing, since
"Total loss" may be an ordinary level. So a labelled row is only a candidate, and counts as a
subtotal if its numbers are the sums or the means of the rows beside it. A file's last row is judged
apart, by simpler rules.
"""

import re
from typing import NamedTuple

import numpy as np

from xaudit.core.config.fields import fold
from xaudit.core.errors import DataError
from xaudit.data.parsing import numbers
from xaudit.data.parsing.masks import matches
from xaudit.data.reading import headers
from xaudit.data.reading.cells import Cells
from xaudit.data.reading.table import TextTable

_LAST_ROW_LABEL = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|gesamtsumme|average|mean):?"
)
_TOTAL_WORD = (
    r"((sub-?)?totals?|sum|(zwischen|gesamt)?summe|(gesamt)?ergebnis|gesamt|average|count)"
)
_SUBTOTAL_LABEL = rf"(?i)^{_TOTAL_WORD}\b|\b{_TOTAL_WORD}:?$"  # "Total for east" or "east Total"
_FEWEST_ROWS = 20  # In a shorter file, the last row is not judged.
_ROUNDING = 0.0051  # A total may be rounded to cents.
_REASON = "holding totals"


class _LabelledColumn(NamedTuple):
    """A column in which some texts speak of a total."""

    cells: Cells
    is_label: np.ndarray  # for each of its distinct texts

    def is_label_of_one_row(self) -> np.ndarray:
        """Return a mask of the distinct texts that are a label, and occur only once."""
        return self.is_label & (self.cells.counts() == 1)


def leave_out(table: TextTable, target: str) -> TextTable:
    """Return the table without its rows of totals, which it then lists as left out.

    Raises DataError for a row that looks like a total but cannot be shown to be one. `target` is
    the name of the target's column, which the table may lack.
    """
    if labelled_columns := _labelled_columns(table):
        table = table.without(_subtotals(table, labelled_columns), _REASON)
        _refuse_remaining_subtotals(table)
    return table.without(_totals_in_last_rows(table, target), _REASON)


def _totals_in_last_rows(table: TextTable, target: str) -> np.ndarray:
    """Return a mask of the files' last rows that are labelled as a total and have no target.

    A last row that looks like a total, but has a target, might be real data. It raises DataError.
    """
    target_in_file = headers.names_in_file(list(table.columns), [target]).get(target)
    target_cells = table.columns[target_in_file] if target_in_file else None
    is_total = np.zeros(len(table.lines), bool)
    # A file's last row is one after which the file changes. The -1 ends the last file.
    last_rows = np.flatnonzero(np.diff(table.file_of_row, append=-1))
    for row in last_rows.tolist():
        in_same_file = table.file_of_row == table.file_of_row[row]
        if in_same_file.sum() < _FEWEST_ROWS:
            continue
        is_labelled = any(_has_unique_label(cells, row) for cells in table.columns.values())
        if target_cells is None or not target_cells.text(row):
            is_total[row] = is_labelled
        elif is_labelled or _ends_with_its_sum(_as_numbers(target_cells)[in_same_file]):
            raise DataError(f"{table.place(row)} looks like a row of totals. Remove it.")
    return is_total


def _has_unique_label(cells: Cells, row: int) -> bool:
    """Return whether the row's text is a word such as "Total", which no other row has."""
    if not _LAST_ROW_LABEL.fullmatch(fold(cells.text(row))):
        return False
    return bool(cells.counts()[cells.codes[row]] == 1)


def _ends_with_its_sum(values: np.ndarray) -> bool:
    """Return whether the last value is the sum of the others, and far larger than any of them."""
    last = values[-1]
    others = values[:-1]
    others = others[~np.isnan(others)]
    if not len(others):
        return False
    return bool(np.isclose(last, others.sum()) and abs(last) > 2 * np.abs(others).max())


def _labelled_columns(table: TextTable) -> list[_LabelledColumn]:
    columns = []
    for name, cells in table.columns.items():
        if table.holds_text(name):
            is_label = matches(cells.texts, _SUBTOTAL_LABEL)
            if is_label.any():
                columns.append(_LabelledColumn(cells, is_label))
    return columns


def _refuse_remaining_subtotals(table: TextTable) -> None:
    """Raise DataError for single rows such as "east Total" among rows of east, and "west Total".

    Their numbers do not add up, but they are too regular to be real data.
    """
    for column in _labelled_columns(table):
        cells = column.cells
        groups = set(cells.texts.filter(cells.counts() > 1).to_pylist()) - {""}
        codes_of_subtotals = []
        for code in np.flatnonzero(column.is_label_of_one_row()):
            rest_of_label = re.sub(_SUBTOTAL_LABEL, "", cells.texts[code].as_py()).strip()
            if rest_of_label in groups:
                codes_of_subtotals.append(code)
        if len(codes_of_subtotals) > 1:
            first_row = int(np.argmax(np.isin(cells.codes, codes_of_subtotals)))
            raise DataError(
                f"{table.place(first_row)} looks like a row of subtotals. Remove such rows."
            )


def _subtotals(table: TextTable, labelled_columns: list[_LabelledColumn]) -> np.ndarray:
    """Return a mask of the labelled rows whose numbers show them to be subtotals."""
    row_count = len(table.lines)
    has_label = np.zeros(row_count, bool)
    has_unique_label = np.zeros(row_count, bool)
    for column in labelled_columns:
        has_label |= column.is_label[column.cells.codes]
        has_unique_label |= column.is_label_of_one_row()[column.cells.codes]
    if not has_label[:-1].any():  # A label in the last row alone is left to the simpler rules.
        return np.zeros(row_count, bool)

    columns = [_as_numbers(cells) for cells in table.columns.values()]
    is_subtotal = _confirmed(labelled_columns, _candidates_that_add_up(columns, has_label))
    # A repeated label that failed, such as "Total loss", is an ordinary level. Its rows were left
    # out of the sums, so the other labels are tried again with those rows counted.
    is_candidate = is_subtotal | has_unique_label
    is_subtotal = _confirmed(labelled_columns, _candidates_that_add_up(columns, is_candidate))
    # If over a third of the rows pass, most would be the total of a single row. They are then more
    # likely ordinary rows that equal their neighbours.
    if 3 * is_subtotal.sum() > row_count:
        return np.zeros(row_count, bool)
    return is_subtotal


def _confirmed(labelled_columns: list[_LabelledColumn], adds_up: np.ndarray) -> np.ndarray:
    """Return a mask of the labelled rows, where every row with the same label `adds_up`."""
    is_confirmed = np.zeros(len(adds_up), bool)
    for cells, is_label in labelled_columns:
        always_adds_up = np.bincount(cells.codes, adds_up, len(is_label)) == cells.counts()
        is_confirmed |= (is_label & always_adds_up)[cells.codes]
    return is_confirmed


def _candidates_that_add_up(columns: list[np.ndarray], is_candidate: np.ndarray) -> np.ndarray:
    """Return a mask of the candidates that pass as totals of the ordinary rows.

    A candidate passes if at least half of its numbers equal the sum or the mean of a block of
    ordinary rows, or if all of its numeric cells are blank. An ordinary row is one that is no
    candidate. `columns` holds each column's numbers, or NaN.
    """
    candidates = np.flatnonzero(is_candidate)
    boundaries = np.append(candidates, len(is_candidate) - 1)
    # For each candidate, these count its cells that are filled, that are blank, and that agree with
    # the sum or the mean of some ordinary rows.
    filled = np.zeros(len(candidates), int)
    blank = np.zeros(len(candidates), int)
    agreeing = np.zeros(len(candidates), int)
    agreeing_and_nonzero = np.zeros(len(candidates), int)
    for values in columns:
        is_ordinary = ~is_candidate & ~np.isnan(values)
        if not is_ordinary.any() or np.ptp(values[is_ordinary]) == 0:
            continue  # In a constant column, every row would be the mean of its neighbours.
        stated = values[candidates]
        running_sums = np.append(0, np.cumsum(np.where(is_ordinary, values, 0))[boundaries])
        running_counts = np.append(0, np.cumsum(is_ordinary)[boundaries])
        agrees = _agrees_with_a_block(stated, running_sums, running_counts)
        filled += ~np.isnan(stated)
        blank += np.isnan(stated)
        agreeing += agrees
        agreeing_and_nonzero += agrees & (stated != 0)
    mostly_agrees = (agreeing_and_nonzero > 0) & (2 * agreeing >= filled)
    # A workbook that was never opened has formulas for its totals, but no results for them.
    has_no_results = (filled == 0) & (blank > 1)
    adds_up = np.zeros(len(is_candidate), bool)
    adds_up[candidates] = mostly_agrees | has_no_results
    return adds_up


def _agrees_with_a_block(
    stated: np.ndarray, running_sums: np.ndarray, running_counts: np.ndarray
) -> np.ndarray:
    """Return a mask of the `stated` numbers that are the sum or the mean of a block of rows.

    The running sums and counts are those of the ordinary rows: at the table's start, at each stated
    number, and at the table's end. A block is given by two positions in them. For example:

        row             value   position   running sum
        (start)                 0          0
        north A         1
        north A         2
        A total         3       1          3    (the block from 0 to 1)
        north B         4
        B total         4       2          7    (the block from 1 to 2, which is 7 - 3)
        north total     7       3          7    (the outer group, from 0 to 3)
        (end)                   4          7
    """
    here = np.arange(len(stated)) + 1
    # A total right under another one closes an outer group, which began under the last such total.
    closes_outer_group = running_counts[here] == running_counts[here - 1]
    outer_totals = np.where(closes_outer_group, here, 0)
    # For each total, this is the position of the latest outer total above it, or 0 for the start.
    previous_outer_total = np.maximum.accumulate(np.append(0, outer_totals))[:-1]
    blocks: list[tuple[np.ndarray | int, np.ndarray | int]] = [
        (here - 1, here),  # the rows between the previous total and this one
        (here, here + 1),  # the rows between this total and the next one
        (previous_outer_total, here),  # the outer group
        (0, here),  # all the rows above
        (0, -1),  # the whole table
    ]
    agrees = np.zeros(len(stated), bool)
    for start, end in blocks:
        total = running_sums[end] - running_sums[start]
        size = running_counts[end] - running_counts[start]
        mean = total / np.maximum(size, 1)
        for summary in (total, mean):
            agrees |= (size > 0) & np.isclose(stated, summary, rtol=1e-4, atol=_ROUNDING)
    return agrees


def _as_numbers(cells: Cells) -> np.ndarray:
    """Return each row's number, or NaN where its cell holds none."""
    return numbers.scan(cells.texts).likeliest_values()[cells.codes]

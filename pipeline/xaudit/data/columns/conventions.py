"""Settles a column's two conventions: its decimal mark, and its order of day and month.

A text such as 1,234 or 01/02/2024 can be read under either convention, whereas 1,5 or 31/01/2024
requires one. The evidence is weighed in this order:

1. A setting in the config.
2. The convention that the column's own texts require.
3. For a later file, such as a month to monitor, the convention of the audit's file. It gives way if
   other columns show that the later file was written otherwise.
4. The convention that the file's other columns require.

If nothing decides, the column is refused as `Ambiguous`. An order of day and month is True for
day-first, and False for month-first.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow.compute as pc

from xaudit.data.columns import magnitudes
from xaudit.data.columns.column_texts import Ambiguous, ColumnTexts, TableTexts
from xaudit.data.parsing.dates import DateScan
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Notation
from xaudit.data.settings import Data

Convention = TypeVar("Convention", str, bool)  # a decimal mark, or an order of day and month
# To overturn the audit's convention takes at least three texts that contradict it, and at least one
# for every ten ambiguous texts whose reading would change.
_FEWEST_TEXTS_AGAINST_THE_AUDIT = 3
_AMBIGUOUS_TEXTS_PER_CONTRADICTION = 10


@dataclass(frozen=True)
class AuditConventions:
    """How the audit's file was written. It is empty while that file itself is being read."""

    notations: Mapping[str, Notation] = field(default_factory=dict)  # by column
    decimal: str | None = None  # the audit's `data.decimal`
    day_first: bool | None = None  # the audit's `data.day_first`

    def decimal_of(self, name: str) -> str | None:
        """Return a column's decimal mark, or else the whole file's, or None if neither is known."""
        marks = {column: notation.decimal for column, notation in self.notations.items()}
        return _of_column_or_file(name, marks, self.decimal)

    def day_first_of(self, name: str) -> bool | None:
        """Return a column's order of day and month, or else the whole file's, or else None."""
        orders = {column: notation.day_first for column, notation in self.notations.items()}
        return _of_column_or_file(name, orders, self.day_first)


class Conventions:
    """The conventions of one table's columns."""

    def __init__(
        self, table: TextTable, options: Data, audited: AuditConventions, texts: TableTexts
    ) -> None:
        self._table = table
        self._options = options
        self._audited = audited
        self._texts = texts

    def decimal_mark(self, column: ColumnTexts) -> str:
        """Return the decimal mark of a column of numbers, or raise Ambiguous."""
        if not self._table.holds_text(column.name):
            return "."
        if self._options.decimal and self._table.separator:
            return self._options.decimal
        if column.number_scan.required_marks():
            return self._mark_by_the_column(column)
        if not column.number_scan.has_mark().any():  # Whole numbers read alike with either mark.
            return "."
        return self._mark_by_the_audit(column) or self._mark_by_the_file(column)

    def day_first(self, column: ColumnTexts, scan: DateScan) -> bool | None:
        """Return whether days come first, or None if no date depends on it. May raise Ambiguous."""
        if not scan.order_matters.any():
            return None
        if self._options.day_first is not None:
            return self._options.day_first
        audited_order = self._audited.day_first_of(column.name)
        if required := sorted(scan.required_orders()):
            is_ambiguous = scan.order_matters & scan.fits(True) & scan.fits(False)
            if audited_order is not None and _are_typos(~scan.fits(audited_order), is_ambiguous):
                return audited_order
            return max(required, key=lambda order: column.share_of_rows(scan.fits(order)))

        if audited_order is None:
            candidates = _union(self._required_orders)
        else:
            changed = _changed_since_the_audit(self._required_orders, self._audited.day_first_of)
            candidates = changed or {audited_order}
        if len(candidates) != 1:
            complaint = "could be day-first or month-first. Set data.day_first to true or false."
            column.refuse(scan.order_matters, complaint, Ambiguous)
        return candidates.pop()

    def _mark_by_the_column(self, column: ColumnTexts) -> str:
        """Return the mark that suits most rows, for a column in which some text requires a mark."""
        scan = column.number_scan
        audited_mark = self._audited_mark(column.name)
        if audited_mark is not None:
            is_ambiguous = scan.fits["."] & scan.fits[","] & scan.has_mark()
            if _are_typos(~scan.fits[audited_mark], is_ambiguous):
                return audited_mark
        required = sorted(scan.required_marks())
        return max(required, key=lambda mark: column.share_of_rows(scan.fits[mark]))

    def _audited_mark(self, name: str) -> str | None:
        """Return a column's mark in the audit's file, or None if that says nothing of this file.

        Another separator shows that another program wrote this file. And a workbook's cells may be
        true numbers, which always come with a point.
        """
        notation = self._audited.notations.get(name)
        if notation is None or self._table.from_workbook:
            return None
        if notation.separator not in (None, self._table.separator):
            return None
        return self._audited.decimal_of(name)

    def _mark_by_the_audit(self, column: ColumnTexts) -> str | None:
        """Return the mark of a later file's numbers that all look like 1,234 or 1.234.

        Returns None to leave the choice to the file's other columns.
        """
        notation = self._audited.notations.get(column.name)
        if notation is None:
            return None
        if audited_mark := self._audited_mark(column.name):
            changed = _changed_since_the_audit(self._required_marks, self._audited.decimal_of)
            return changed.pop() if len(changed) == 1 else audited_mark
        # The audit's mark says nothing of this file, so a text file's own columns come first.
        if self._table.separator and len(_union(self._required_marks)) == 1:
            return None
        # A workbook's true numbers have a point, which is in doubt only if the audit had a comma.
        if self._table.from_workbook and notation.decimal != ",":
            return None
        # The two readings differ a thousandfold, so the size of the audit's numbers can decide.
        scan = column.number_scan
        marks = [mark for mark in ".," if magnitudes.are_typical(scan.values(mark), notation)]
        return marks[0] if len(marks) == 1 else None

    def _mark_by_the_file(self, column: ColumnTexts) -> str:
        """Return the mark of numbers that all look like 1,234 or 1.234, by the rest of the file."""
        separator = self._table.separator
        has_mark = column.number_scan.has_mark()
        has_points = pc.any(pc.match_substring(column.number_scan.digits, ".")).as_py()
        if has_points and not separator:  # Outside a text file, a point is a decimal point.
            return "."
        if self._options.decimal:
            return self._options.decimal
        marks_in_file = _union(self._required_marks)
        if len(marks_in_file) == 1:
            return marks_in_file.pop()
        # Where the decimal mark is a comma, files are separated by semicolons.
        if has_points and separator != ";":
            return "."
        # In a file that is separated by commas, 1,234 beside 950 has a thousands mark.
        if separator == "," and not has_mark.all():
            return "."
        complaint = "could have a decimal or a thousands mark. Set data.decimal to '.' or ','."
        return column.refuse(has_mark, complaint, Ambiguous)

    @cached_property
    def _required_marks(self) -> dict[str, set[str]]:
        """Return the marks that each of the table's columns of numbers requires, by name."""
        scans = {name: self._texts.column(name).number_scan for name in self._table.columns}
        return {name: scan.required_marks() for name, scan in scans.items() if scan.is_number.all()}

    @cached_property
    def _required_orders(self) -> dict[str, set[bool]]:
        """Return the orders that each of the table's columns of dates requires, by name."""
        orders = {}
        for name in self._table.columns:
            scan = self._texts.column(name).date_scan
            if scan and scan.is_date.all():
                orders[name] = scan.required_orders()
        return orders


def _of_column_or_file(
    name: str, by_column: Mapping[str, Convention | None], configured: Convention | None
) -> Convention | None:
    """Return a column's convention, or else the configured one, or else that of all the others."""
    if by_column.get(name) is not None:
        return by_column[name]
    if configured is not None:
        return configured
    in_file = set(by_column.values()) - {None}
    return in_file.pop() if len(in_file) == 1 else None


def _union(by_column: Mapping[str, set[Convention]]) -> set[Convention]:
    return {convention for conventions in by_column.values() for convention in conventions}


def _changed_since_the_audit(
    required_by_column: Mapping[str, set[Convention]], audited: Callable[[str], Convention | None]
) -> set[Convention]:
    """Return each convention that some column requires, though it had another in the audit."""
    changed: set[Convention] = set()
    for name, required in required_by_column.items():
        changed |= {convention for convention in required if convention != audited(name)}
    return changed


def _are_typos(contradicts_the_audit: np.ndarray, is_ambiguous: np.ndarray) -> bool:
    """Return whether the texts that contradict the audit's convention are too few to overturn it.

    They are then refused as errors, and do not silently change how the ambiguous texts are read.
    """
    needed = max(
        _FEWEST_TEXTS_AGAINST_THE_AUDIT, is_ambiguous.sum() / _AMBIGUOUS_TEXTS_PER_CONTRADICTION
    )
    return bool(is_ambiguous.any() and contradicts_the_audit.sum() < needed)

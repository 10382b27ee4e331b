"""Settles a column's decimal mark and its order of day and month."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow.compute as pc

from xaudit.data.columns import magnitudes
from xaudit.data.columns.column_texts import Ambiguous, ColumnTexts
from xaudit.data.parsing import dates
from xaudit.data.reading.table import TextTable
from xaudit.data.records import Notation
from xaudit.data.settings import Data

Choice = TypeVar("Choice", str, bool)
_FEWEST_AGAINST_THE_AUDIT = 3


@dataclass(frozen=True)
class AuditConventions:
    """How the audit read its file, and what its config said. It is empty for that file itself."""

    notations: Mapping[str, Notation] = field(default_factory=dict)
    decimal: str | None = None
    day_first: bool | None = None

    def decimal_of(self, name: str) -> str | None:
        """Return the column's decimal mark, or else that of the audit's file."""
        marks = {column: notation.decimal for column, notation in self.notations.items()}
        return _of_column_or_file(name, marks, self.decimal)

    def day_first_of(self, name: str) -> bool | None:
        """Return the column's order of day and month, or else that of the audit's file."""
        orders = {column: notation.day_first for column, notation in self.notations.items()}
        return _of_column_or_file(name, orders, self.day_first)


class Conventions:
    """A setting decides first, then the column's own cells, the rest of its file, and the audit."""

    def __init__(
        self,
        table: TextTable,
        options: Data,
        audited: AuditConventions,
        column: Callable[[str], ColumnTexts],
    ) -> None:
        self._table = table
        self._options = options
        self._audited = audited
        self._column = column

    def decimal_mark(self, column: ColumnTexts) -> str:
        """Return the decimal mark of a column of numbers, or refuse if it cannot be known."""
        if not self._table.holds_text(column.name):
            return "."
        if self._options.decimal and self._table.separator:
            return self._options.decimal
        scan = column.numbers
        if marks := scan.marks():
            mark = max(sorted(marks), key=lambda mark: column.share(scan.fits[mark]))
            audited = self._audited_mark(column.name)
            if audited is None or audited == mark:
                return mark
            either = scan.fits["."] & scan.fits[","] & scan.has_mark()
            return audited if _are_slips(~scan.fits[audited], either) else mark
        if not scan.has_mark().any():
            return "."
        return self._mark_by_the_audit(column) or self._mark_by_the_file(column)

    def day_first(self, column: ColumnTexts, scan: dates.DateScan) -> bool | None:
        """Return whether days come first, or None if no date depends on it."""
        if not scan.order_matters.any():
            return None
        if self._options.day_first is not None:
            return self._options.day_first
        audited = self._audited.day_first_of(column.name)
        if orders := scan.orders():
            order = max(sorted(orders), key=lambda order: column.share(scan.fits(order)))
            either = scan.order_matters & scan.fits(True) & scan.fits(False)
            if audited is not None and _are_slips(~scan.fits(audited), either):
                return audited
            return order
        orders = _all_of(self._orders_shown.values())
        if audited is not None:
            orders = _changes(self._orders_shown, self._audited.day_first_of) or {audited}
        if len(orders) != 1:
            complaint = "could be day-first or month-first. Set data.day_first to true or false."
            column.refuse(scan.order_matters, complaint, Ambiguous)
        return orders.pop()

    def _audited_mark(self, name: str) -> str | None:
        """Return the audit's mark, unless another separator shows that another program wrote this.

        A workbook's cells may be true numbers, for which no mark of the audit holds.
        """
        notation = self._audited.notations.get(name)
        if notation is None or self._table.from_workbook:
            return None
        if notation.separator not in (None, self._table.separator):
            return None
        return self._audited.decimal_of(name)

    def _mark_by_the_audit(self, column: ColumnTexts) -> str | None:
        """Return the mark of a later file's numbers that all look like 1,234 or 1.234."""
        notation = self._audited.notations.get(column.name)
        if notation is None:
            return None
        if mark := self._audited_mark(column.name):
            changed = _changes(self._marks_shown, self._audited.decimal_of)
            return changed.pop() if len(changed) == 1 else mark
        if self._table.separator and len(_all_of(self._marks_shown.values())) == 1:
            return None
        if self._table.from_workbook and notation.decimal != ",":
            return None
        values = {mark: column.numbers.values(mark) for mark in ".,"}
        fitting = [mark for mark in values if magnitudes.are_typical(values[mark], notation)]
        return fitting[0] if len(fitting) == 1 else None

    def _mark_by_the_file(self, column: ColumnTexts) -> str:
        separator = self._table.separator
        marked = column.numbers.has_mark()
        has_points = pc.any(pc.match_substring(column.numbers.digits, ".")).as_py()
        if has_points and not separator:
            return "."
        if self._options.decimal:
            return self._options.decimal
        if len(marks := _all_of(self._marks_shown.values())) == 1:
            return marks.pop()
        if (has_points and separator != ";") or (separator == "," and not marked.all()):
            return "."
        complaint = "could have a decimal or a thousands mark. Set data.decimal to '.' or ','."
        return column.refuse(marked, complaint, Ambiguous)

    @cached_property
    def _marks_shown(self) -> dict[str, set[str]]:
        scans = {name: self._column(name).numbers for name in self._table.columns}
        return {name: scan.marks() for name, scan in scans.items() if scan.numeric.all()}

    @cached_property
    def _orders_shown(self) -> dict[str, set[bool]]:
        scans = {name: self._column(name).dates for name in self._table.columns}
        return {name: scan.orders() for name, scan in scans.items() if scan and scan.dated.all()}


def _of_column_or_file(
    name: str, by_column: Mapping[str, Choice | None], configured: Choice | None
) -> Choice | None:
    if by_column.get(name) is not None:
        return by_column[name]
    choices = set(by_column.values()) - {None}
    return choices.pop() if configured is None and len(choices) == 1 else configured


def _all_of(choices: Iterable[set[Choice]]) -> set[Choice]:
    return {choice for of_column in choices for choice in of_column}


def _changes(
    shown: Mapping[str, set[Choice]], audited: Callable[[str], Choice | None]
) -> set[Choice]:
    """Return the choices that some column shows, where the audit had read it otherwise."""
    return {choice for name in shown for choice in shown[name] if choice != audited(name)}


def _are_slips(against_the_audit: np.ndarray, either_way: np.ndarray) -> bool:
    """Say whether too few texts contradict the audit to overturn its reading of the others."""
    needed = max(_FEWEST_AGAINST_THE_AUDIT, either_way.sum() / 10)
    return bool(either_way.any() and against_the_audit.sum() < needed)

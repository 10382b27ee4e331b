"""What a run must not say about single rows, and the base of the records about one row.

The config's `report.mask` lists columns to hide, and `report.ids: false` hides the rows' ids. A
`Mask` holds the outcome of both, and `xaudit.analysis.display.masks` applies it to the results.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from xaudit.core.records import Record, Value

HIDDEN = "(hidden)"  # This is stored and shown in the place of a hidden value.


@dataclass(frozen=True)
class Mask:
    """The values that no file may tie to a row.

    A record that holds such values has a method `masked(mask)`, which returns it without them.
    """

    columns: frozenset[str]
    hides_ids: bool
    hides_target: bool

    def __bool__(self) -> bool:
        """Return whether anything is hidden."""
        return bool(self.columns) or self.hides_ids

    def value(self, column: str, value: Value) -> Value:
        """Return one cell, or the word that stands in for it."""
        return HIDDEN if column in self.columns else value

    def row(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Return a row's cells by column, without the hidden ones' values."""
        return {column: self.value(column, value) for column, value in values.items()}

    def outcome(self, actual: Value) -> Value:
        """Return a row's actual outcome, unless the target is hidden."""
        return HIDDEN if self.hides_target and actual is not None else actual


class RowRecord(Record):
    """A record about one row of the data."""

    id: str  # Its value of `data.id`, or without that key its line, as in "line 12".
    line: int | None = None  # Its line number in the data file, or None if that is not known.

    @property
    def place(self) -> str:
        """Return where the row stands in its file, which names nobody."""
        return HIDDEN if self.line is None else f"line {self.line}"

    def masked(self, mask: Mask) -> Self:
        """Return the record with the row's line in the place of a hidden id."""
        return self.model_copy(update={"id": self.place}) if mask.hides_ids else self

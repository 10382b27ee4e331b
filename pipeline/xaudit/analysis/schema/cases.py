"""The rows that local explainers speak about."""

from typing import Self

from xaudit.analysis.schema.masking import Mask, RowRecord
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Array, Value


class Case(RowRecord):
    """A row that the local methods explain. `row` counts external-test rows from 0."""

    row: int
    reasons: list[str]
    values: dict[str, Value]
    prediction: Array
    decision: str | None
    actual: Value
    output: int  # the class that the row's figures show

    def masked(self, mask: Mask) -> Self:
        """Return the case without its hidden id, values and outcome."""
        update = {"values": mask.row(self.values), "actual": mask.outcome(self.actual)}
        return super().masked(mask).model_copy(update=update)


class Cases(Explanation):
    cases: list[Case]

"""The single rows that a report explains, as they are stored.

Each local explainer, such as LIME, stores its own results for the same rows, and refers to them by
their `row`.
"""

from typing import Self

from xaudit.analysis.schema.masking import Mask, RowRecord
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Array, Value


class Case(RowRecord):
    """One explained row, with what the model made of it."""

    row: int  # Its position in the test set, counted from 0.
    reasons: list[str]  # Why it was picked, such as "a typical row".
    values: dict[str, Value]  # By feature.
    prediction: Array  # [output]
    decision: str | None  # The class that was decided, or None in a regression.
    actual: Value  # Its target, or None if that is not known.
    output: int  # The position in `prediction` of the output that the row's figures show.

    def masked(self, mask: Mask) -> Self:
        """Return the case without its hidden id, values and outcome."""
        update = {"values": mask.row(self.values), "actual": mask.outcome(self.actual)}
        return super().masked(mask).model_copy(update=update)


class Cases(Explanation):
    """All the rows that are explained singly for one model."""

    cases: list[Case]

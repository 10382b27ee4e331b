"""Settings and stored form of reason codes."""

from typing import Annotated, Literal, Self

from pydantic import Field

from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import Mask, RowRecord
from xaudit.analysis.schema.results import Explanation
from xaudit.core.config.fields import AnyCase
from xaudit.core.records import Record, Value

MOST_REASONS = 4


class ReasonSettings(Method):
    reference: Annotated[Literal["all", "near_threshold"], AnyCase] = Field(
        "all", description="All training rows, or the tenth of them just past the threshold."
    )
    background: int = Field(
        64,
        ge=2,
        le=10_000,
        description="Reference rows for an opaque model; the fewest for heavy trees.",
    )
    csv: bool = Field(
        False, description="Write the reasons of every adverse external-test row; needs `adverse`."
    )


class Reason(Record):
    feature: str
    value: Value
    contribution: float
    standard_error: float | None

    def masked(self, mask: Mask) -> Self:
        """Return the reason without a hidden value."""
        return self.model_copy(update={"value": mask.value(self.feature, self.value)})


class ReasonCase(RowRecord):
    row: int
    prediction: float
    reasons: list[Reason]


class Reasons(Explanation):
    adverse: str | None  # if the config names none, the reasons are those for the positive class
    reference: str
    unit: str
    cases: list[ReasonCase]
    every_row: list[ReasonCase] | None

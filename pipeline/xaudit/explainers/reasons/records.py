"""The settings and the stored results of reason codes.

A reason is a feature whose value counts towards a row's adverse, or unfavourable, decision. Its
size is its SHAP value against a reference group of training rows.
"""

from typing import Annotated, Literal, Self

from pydantic import Field

from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import Mask, RowRecord
from xaudit.analysis.schema.results import Explanation
from xaudit.core.config.fields import AnyCase
from xaudit.core.records import Record, Value

MAX_REASONS = 4
LEAST_WEIGHT = 0.05  # A letter gives a reason only if it has this share of the first one's weight.


class ReasonSettings(Method):
    """The features that count most towards each picked row's adverse decision."""

    reference: Annotated[Literal["all", "near_threshold"], AnyCase] = Field(
        "all",
        description="What a row is compared with: all training rows, or the tenth of them that "
        "only just get the other decision.",
    )
    background: int = Field(
        64,
        ge=2,
        le=10_000,
        description="How many reference rows are sampled for a model without a fast path. For "
        "trees too large to use all reference rows, it is the smallest size of the sample.",
    )
    csv: bool = Field(
        False,
        description="Write a file with the reasons of every test row that gets the "
        "adverse decision. This needs `adverse`.",
    )


class Reason(Record):
    """One feature of one row that counts towards the decision."""

    feature: str
    value: Value
    contribution: float  # its SHAP value towards the decision, which is always positive
    standard_error: float | None  # None if the contribution is exact

    def masked(self, mask: Mask) -> Self:
        """Return the reason without its value, if the feature is hidden."""
        return self.model_copy(update={"value": mask.value(self.feature, self.value)})


class ReasonCase(RowRecord):
    """One row's reasons."""

    row: int  # its position in the test set
    prediction: float  # the probability, or else the score, of the class that was decided
    reasons: list[Reason]  # with the largest first

    @property
    def weighty(self) -> list[Reason]:
        """Return the reasons without those that weigh next to nothing beside the first."""
        least = LEAST_WEIGHT * max((abs(reason.contribution) for reason in self.reasons), default=0)
        return [reason for reason in self.reasons if abs(reason.contribution) >= least]


class Reasons(Explanation):
    """The reasons of the rows that get the adverse decision."""

    # The adverse class, or None if the config names none. The positive class is then explained.
    adverse: str | None
    reference: str  # the rows that each row was compared with, in words
    unit: str  # of the contributions, such as "log-odds"; empty if no row gets the decision
    cases: list[ReasonCase]  # for the picked rows
    every_row: list[ReasonCase] | None  # for the whole test set, or None without `csv`

    def of_row(self, row: int) -> ReasonCase | None:
        """Return a picked row's reasons, or None if it does not get the adverse decision."""
        return next((case for case in self.cases if case.row == row), None)

"""Settings and stored form of counterfactuals."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.config.fields import AnyCase, Column, Label, Many
from xaudit.core.records import Array, Record, Value


class CounterfactualSettings(Method):
    immutable: Many[Column] = Field([], description="Features that may not change.")
    change_protected: bool = Field(False, description="Let `checks.protected` columns change.")
    bounds: dict[Column, tuple[Label, Label]] = Field(
        {}, description="`[lowest, highest]` new value; by default the training range."
    )
    direction: dict[Column, Annotated[Literal["increase", "decrease"], AnyCase]] = Field(
        {}, description="The only way in which a feature may move."
    )
    margin: float = Field(
        0.02, ge=0, lt=0.5, description="Probability by which a change must clear the threshold."
    )
    to_class: Label | None = Field(
        None, description="Multiclass goal; by default each row's second most likely class."
    )
    change: float | None = Field(None, description="Regression goal: move by this amount.")
    percent: float | None = Field(
        None, description="Regression goal: move by this percentage. The default goal is 10."
    )
    range: tuple[float, float] | None = Field(None, description="Regression goal: land in here.")
    change_cost: float = Field(0.1, ge=0, description="Charge per changed feature.")
    alternatives: int = Field(3, ge=1, le=10, description="Most counterfactuals per row.")
    budget: Budget = Field(50_000, description="Most predictions in one heuristic search.")
    steps: int = Field(
        100_000, ge=0, description="Most search nodes in one proof, for trees and linear models."
    )

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if sum(goal is not None for goal in (self.change, self.percent, self.range)) > 1:
            raise ValueError("set only one of change, percent and range.")
        if 0 in (self.change, self.percent):
            raise ValueError("a goal of no change needs no counterfactual.")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest].")
        return self


Status = Literal["proven_minimal", "proven_impossible", "best_found", "none_found"]


class Counterfactual(Record):
    row: int
    goal: str
    status: Status
    original: dict[str, Value]
    original_prediction: float
    changes: dict[str, Value]
    recomputed: dict[str, Value]
    prediction: float | None
    output: int
    cost: float | None
    lower_bound: float | None
    without: list[str]  # features held fixed so that this alternative differs from earlier ones
    distance_to_data: float | None
    rounded: dict[str, Value] | None = None  # the same change in rounder values, also re-scored
    rounded_prediction: float | None = None

    def masked(self, mask: Mask) -> Self:
        """Return the counterfactual without the old and new values of hidden features."""
        update = {
            "original": mask.row(self.original),
            "changes": mask.row(self.changes),
            "recomputed": mask.row(self.recomputed),
            "rounded": self.rounded and mask.row(self.rounded),
        }
        return self.model_copy(update=update)


class WhatIf(Record):
    row: int
    feature: str
    output: int
    values: list[Value]
    predictions: Array
    goal: list[float]


class Counterfactuals(Explanation):
    items: list[Counterfactual]
    what_ifs: list[WhatIf]
    usual_distance: float
    immutable: list[str]
    change_cost: float

    def masked(self, mask: Mask) -> Self:
        """Return the record without hidden features' curves, which pass through the row's value."""
        curves = [curve for curve in self.what_ifs if curve.feature not in mask.columns]
        return self.model_copy(update={"what_ifs": curves})

"""The settings and the stored results of counterfactuals.

A counterfactual is a change to a row with which its prediction reaches a goal, such as the other
decision. Its cost is the distance that it moves the row, in standard deviations or 1 for another
level, plus a charge for each changed feature.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.config.fields import AnyCase, Column, Label, Many
from xaudit.core.records import Array, Record, Value

_LEAST_SHARE_NEARBY = 0.8
_HALF = 0.5


class CounterfactualSettings(Method):
    """The cheapest change to each picked row that reaches a goal."""

    immutable: Many[Column] = Field([], description="Features that may not change.")
    change_protected: bool = Field(False, description="Let `checks.protected` columns change.")
    bounds: dict[Column, tuple[Label, Label]] = Field(
        {},
        description="The `[lowest, highest]` new value, by feature; by default the training range.",
    )
    direction: dict[Column, Annotated[Literal["increase", "decrease"], AnyCase]] = Field(
        {}, description="The only direction in which a feature may move, by feature."
    )
    margin: float = Field(
        0.02,
        ge=0,
        lt=0.5,
        description="The probability by which a change must clear the threshold, or lead the "
        "other classes.",
    )
    to_class: Label | None = Field(
        None,
        description="The class to reach in a multiclass task. By default it is each row's "
        "second most likely one.",
    )
    change: float | None = Field(
        None, description="A regression's goal: to move the prediction by this amount."
    )
    percent: float | None = Field(
        None,
        description="A regression's goal: to move the prediction by this percentage. If no goal "
        "is set, it is to move towards the average by half the target's standard deviation.",
    )
    range: tuple[float, float] | None = Field(
        None, description="A regression's goal: a prediction within `[lowest, highest]`."
    )
    change_cost: float = Field(
        0.1,
        ge=0,
        description="What each changed feature costs, besides the distance that it moves.",
    )
    min_step: float = Field(
        0.1, ge=0, description="The least change of a number, as a share of its spread."
    )
    keep_relations: bool = Field(
        True, description="Keep to the relations between columns that hold in the training rows."
    )
    curves: Many[Column] = Field(
        [], max_length=10, description="Features that get a what-if curve for every picked row."
    )
    alternatives: int = Field(
        3, ge=1, le=10, description="The most counterfactuals for one row, the best one included."
    )
    budget: Budget = Field(50_000, description="The most predictions in one search without proof.")
    steps: int = Field(
        100_000,
        ge=0,
        description="The most search steps in one proof. A step over many leaves counts as more.",
    )

    @model_validator(mode="after")
    def _check_regression_goal(self) -> Self:
        """Return the settings if they have at most one goal for a regression, and it is sound."""
        goals = [goal for goal in (self.change, self.percent, self.range) if goal is not None]
        if len(goals) > 1:
            raise ValueError("set only one of change, percent and range.")
        if self.change == 0 or self.percent == 0:
            raise ValueError("a goal of no change needs no counterfactual.")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest].")
        return self


class SearchSettings(CounterfactualSettings):
    """The settings, with what other sections of the config add to them."""

    # By feature: 1 if `checks.monotone` says that the prediction rises with it, and -1 if it falls.
    declared: dict[str, int] = {}


# The first two are proven for the allowed changes. The other two come from a search without proof.
Status = Literal["proven_minimal", "proven_impossible", "best_found", "none_found"]


class Counterfactual(Record):
    """One change to one row, or the finding that there is none. Values go by feature name."""

    row: int  # the row's position in the test set
    goal: str  # in words
    status: Status
    original: dict[str, Value]  # the whole row before the change
    original_prediction: float
    changes: dict[str, Value]  # the new values; empty if none are needed, or none were found
    recomputed: dict[str, Value]  # the new values of the derived features that depend on `changes`
    # The prediction after the change. Like `cost` and `distance_to_data`, None if none was found.
    prediction: float | None
    output: int  # the output that the predictions are of; in a multiclass task, the goal's class
    cost: float | None
    lower_bound: float | None  # No change that meets the goal costs less, if this is known.
    without: list[str]  # features held fixed so that this alternative differs from earlier ones
    distance_to_data: float | None  # from the changed row to the nearest training row
    rounded: dict[str, Value] | None = None  # the changes in rounder values, if those work too
    rounded_prediction: float | None = None
    # The shares of nearby rows and of refits for which the change holds, where they were measured.
    holds_nearby: float | None = None
    holds_in_refits: float | None = None

    @property
    def is_fragile(self) -> bool:
        """Return whether the change is known to fail often nearby, or in half of the refits."""
        if self.holds_in_refits is not None and self.holds_in_refits <= _HALF:
            return True
        return self.holds_nearby is not None and self.holds_nearby < _LEAST_SHARE_NEARBY

    def masked(self, mask: Mask) -> Self:
        """Return the counterfactual without the old and new values of hidden features."""
        update = {
            "original": mask.row(self.original),
            "changes": mask.row(self.changes),
            "recomputed": mask.row(self.recomputed),
            "rounded": None if self.rounded is None else mask.row(self.rounded),
        }
        return self.model_copy(update=update)


class WhatIf(Record):
    """One row's prediction as one feature takes several values, and all others stay."""

    row: int  # the row's position in the test set
    feature: str
    output: int  # the output that the predictions are of
    values: list[Value]
    predictions: Array  # one for each value
    goal: list[float]  # the predictions at which the goal begins or ends; empty for multiclass


class Counterfactuals(Explanation):
    """The counterfactuals of all picked rows."""

    items: list[Counterfactual]  # for each row its best one, and then its alternatives
    what_ifs: list[WhatIf]
    # The median distance from a real test row to the nearest training row; None if it is unknown.
    usual_distance: float | None
    immutable: list[str]  # the features that could not change, protected columns included
    change_cost: float  # the charge for each changed feature
    min_step: float = 0  # the least change of a number, as a share of its spread
    keeps_relations: bool = False
    declared: list[str] = []  # the features that moved only as `checks.monotone` says would help

    def masked(self, mask: Mask) -> Self:
        """Return the record without hidden features' curves, which pass through the row's value."""
        curves = [curve for curve in self.what_ifs if curve.feature not in mask.columns]
        return self.model_copy(update={"what_ifs": curves})

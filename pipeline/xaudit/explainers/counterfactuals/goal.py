"""The goal that a counterfactual has to reach. Each row has its own, given its prediction.

For a classifier the goal is another decision, cleared by the configured margin. For a regression it
is a change in the prediction, or a range for it.

A prediction has one output for a regression or a binary task, and one for each class otherwise. A
class is given by its position in the schema's list. The adverse class is the decision that the
config calls unfavourable, such as a refused loan.
"""

from dataclasses import dataclass, replace

import numpy as np

from xaudit.core import wording
from xaudit.data.columns.target import find_class
from xaudit.data.records import Schema
from xaudit.explainers.counterfactuals.records import CounterfactualSettings

_MIN_MARGIN = 1e-7  # Even with a margin of 0, a tie must not count as another decision.
# Any percentage of 0 is no change, so this number stands in for a prediction of 0.
_SIZE_OF_ZERO = 1e-7


@dataclass(frozen=True)
class Goal:
    """An interval [low, high] in which one output of the prediction must lie."""

    text: str  # the goal in words, for the report
    output: int
    low: float = -np.inf
    high: float = np.inf
    is_lead: bool = False  # If true, the interval is for the output's lead over every other class.

    def shortfall(self, predictions: np.ndarray) -> np.ndarray:
        """Return how far each prediction [..., output] misses the goal: 0 or less if it is met."""
        value = predictions[..., self.output]
        if self.is_lead:
            rivals = np.delete(predictions, self.output, axis=-1)
            value = value - rivals.max(axis=-1)
        return np.maximum(self.low - value, value - self.high)

    def met(self, predictions: np.ndarray) -> np.ndarray:
        """Return whether each prediction [..., output] meets the goal."""
        return self.shortfall(predictions) <= 0

    def harder_by(self, margin: float) -> "Goal":
        """Return the goal with each of its ends moved inwards."""
        return replace(self, low=self.low + margin, high=self.high - margin)

    @property
    def finite_ends(self) -> list[float]:
        """Return those of `low` and `high` that are finite."""
        return [end for end in (self.low, self.high) if np.isfinite(end)]


def goal_for(
    schema: Schema,
    settings: CounterfactualSettings,
    prediction: np.ndarray,
    threshold: float | None,
    adverse: int | None,
    usual_change: float,
) -> Goal:
    """Return the goal for a row with this prediction [output].

    A classifier's goal leads away from the `adverse` class, so a row may meet it already. If that
    class is None, the goal is to change the row's decision. Only a binary task has a threshold.
    A regression's goal is to move by `usual_change`, unless the settings state another.
    """
    if schema.task == "binary":
        assert threshold is not None
        return _binary_goal(schema, settings.margin, prediction[0], threshold, adverse)
    if schema.task == "multiclass":
        return _multiclass_goal(schema, settings, prediction, adverse)
    return _regression_goal(schema, settings, prediction[0], usual_change)


def _binary_goal(
    schema: Schema, margin: float, score: float, threshold: float, adverse: int | None
) -> Goal:
    """Return the goal that the positive class's score lies below the threshold, or above it."""
    negative, positive = map(schema.class_name, schema.classes)
    clearance = max(margin, _MIN_MARGIN)
    is_decided_positive = score >= threshold
    must_fall = is_decided_positive if adverse is None else adverse == 1
    if schema.is_negated:
        if must_fall:
            text = f"decide “{negative}”, with a score of {margin - threshold:.6g} or more"
            return Goal(text, output=0, high=threshold - clearance)
        text = f"decide “{positive}”, with a score under {-margin - threshold:.6g}"
        return Goal(text, output=0, low=threshold + clearance)
    if must_fall:
        condition = f"the {schema.score_name} of {positive} at {threshold - margin:.4g} or less"
        return Goal(f"decide “{negative}”, with {condition}", output=0, high=threshold - clearance)
    condition = f"its {schema.score_name} at {threshold + margin:.4g} or more"
    return Goal(f"decide “{positive}”, with {condition}", output=0, low=threshold + clearance)


def _multiclass_goal(
    schema: Schema, settings: CounterfactualSettings, prediction: np.ndarray, adverse: int | None
) -> Goal:
    """Return the goal that one class leads all others.

    That class is `to_class`, or else the row's second most likely one. A row whose decision is not
    the adverse class keeps its decision, unless `to_class` is set or `adverse` is None.
    """
    likeliest, runner_up = np.argsort(-prediction, kind="stable")[:2].tolist()
    if settings.to_class is not None:
        wanted = find_class(settings.to_class, schema.classes, "explain.counterfactuals.to_class")
    elif adverse is None or adverse == likeliest:
        wanted = runner_up
    else:  # The row's decision is favourable already.
        wanted = likeliest
    name = schema.class_name(schema.classes[wanted])
    text = f"decide “{name}”, ahead of every other class by {settings.margin:g}"
    return Goal(text, output=wanted, low=max(settings.margin, _MIN_MARGIN), is_lead=True)


def _regression_goal(
    schema: Schema, settings: CounterfactualSettings, predicted: float, usual_change: float
) -> Goal:
    """Return the goal that the prediction lands in a range, or moves by at least some amount."""
    name = schema.as_predicted()
    if settings.range:
        low, high = settings.range
        text = f"{name} between {wording.exact(low)} and {wording.exact(high)}"
        return Goal(text, output=0, low=low, high=high)

    change = settings.change or usual_change or _SIZE_OF_ZERO
    if settings.percent:
        change = (abs(predicted) or _SIZE_OF_ZERO) * settings.percent / 100
    limit = float(predicted + change)
    if change > 0:
        return Goal(f"{name} of at least {wording.number(limit, 4)}", output=0, low=limit)
    return Goal(f"{name} of at most {wording.number(limit, 4)}", output=0, high=limit)

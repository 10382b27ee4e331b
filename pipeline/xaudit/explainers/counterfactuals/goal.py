"""What a counterfactual has to reach. It is resolved for each row on its own."""

from dataclasses import dataclass

import numpy as np

from xaudit.core import wording
from xaudit.data.columns.target import find_class
from xaudit.data.records import Schema
from xaudit.explainers.counterfactuals.records import CounterfactualSettings

_LEAST_MARGIN = 1e-7  # with no margin at all, a tie must still not count as a flip
_DEFAULT_PERCENT = 10


@dataclass(frozen=True)
class Goal:
    """The output must lie in [low, high]; with `lead`, its lead over every other class must."""

    text: str
    output: int
    low: float = -np.inf
    high: float = np.inf
    lead: bool = False

    def shortfall(self, predictions: np.ndarray) -> np.ndarray:
        value = predictions[..., self.output]
        if self.lead:
            value = value - np.delete(predictions, self.output, axis=-1).max(axis=-1)
        return np.maximum(self.low - value, value - self.high)

    def met(self, predictions: np.ndarray) -> np.ndarray:
        return self.shortfall(predictions) <= 0


def resolve(
    schema: Schema,
    settings: CounterfactualSettings,
    prediction: np.ndarray,
    threshold: float | None,
    adverse: int | None = None,
) -> Goal:
    """For classes: away from the `adverse` one, or without that, to the other decision."""
    margin = max(settings.margin, _LEAST_MARGIN)
    if schema.task == "binary":
        assert threshold is not None
        other, explained = map(schema.class_name, schema.classes)
        if prediction[0] >= threshold if adverse is None else adverse == 1:
            limit = threshold - settings.margin
            text = f"the {schema.score_name} of {explained} at {limit:.4g} or less"
            return Goal(f"decide “{other}”, with {text}", 0, high=threshold - margin)
        text = f"its {schema.score_name} at {threshold + settings.margin:.4g} or more"
        return Goal(f"decide “{explained}”, with {text}", 0, low=threshold + margin)
    if schema.task == "multiclass":
        likeliest, second = np.argsort(-prediction, kind="stable")[:2].tolist()
        wanted = second if adverse in (None, likeliest) else likeliest
        if settings.to_class is not None:
            wanted = find_class(
                settings.to_class, schema.classes, "explain.counterfactuals.to_class"
            )
        name = schema.class_name(schema.classes[wanted])
        text = f"decide “{name}”, ahead of every other class by {settings.margin:g}"
        return Goal(text, wanted, low=margin, lead=True)
    name = schema.as_predicted()
    if settings.range:
        low, high = settings.range
        return Goal(f"{name} between {wording.exact(low)} and {wording.exact(high)}", 0, low, high)
    percent = settings.percent or _DEFAULT_PERCENT
    change = settings.change or (abs(prediction[0]) or _LEAST_MARGIN) * percent / 100
    limit = float(prediction[0] + change)
    if change > 0:
        return Goal(f"{name} of at least {wording.number(limit, 4)}", 0, low=limit)
    return Goal(f"{name} of at most {wording.number(limit, 4)}", 0, high=limit)

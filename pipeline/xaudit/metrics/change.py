"""The change between two estimates that come from different rows, such as a month and the audit.

The rows are independent, so the distances from each value to its interval's ends add as squares.
"""

import math
from collections.abc import Sequence

import numpy as np

from xaudit.core.records import Estimate
from xaudit.data.records import Schema


def difference(now: Estimate, then: Estimate) -> Estimate:
    """Return `now` minus `then`, with an interval that combines the two."""
    value = now.value - then.value
    down = math.hypot(now.value - now.low, then.high - then.value)
    up = math.hypot(now.high - now.value, then.value - then.low)
    return Estimate(value=value, low=value - down, high=value + up)


def chance_level(schema: Schema) -> float:
    """Return the headline metric of a model that knows nothing: 0.5 for ROC AUC, and else 0."""
    return 0.5 if schema.classes else 0.0


def precision_weights(estimates: Sequence[Estimate]) -> np.ndarray:
    """Return weights that sum to 1, each inverse to the square of its estimate's interval."""
    precisions = np.array([max(item.high - item.low, 1e-12) ** -2 for item in estimates])
    return precisions / precisions.sum()


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent estimates, in which the surer ones weigh more."""
    values, lows, highs = np.array([(item.value, item.low, item.high) for item in estimates]).T
    weights = precision_weights(estimates)
    value = weights @ values
    down = np.linalg.norm(weights * (values - lows))
    up = np.linalg.norm(weights * (highs - values))
    return Estimate(value=value, low=value - down, high=value + up)

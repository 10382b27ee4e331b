"""The change between two estimates that come from different rows, such as a month and the audit.

The rows are independent, so the distances from each value to its interval's ends add as squares.
"""

import math

from xaudit.core.records import Estimate
from xaudit.data.records import Schema


def difference(now: Estimate, then: Estimate) -> Estimate:
    """Return `now` minus `then`, with an interval that combines the two."""
    value = now.value - then.value
    down = math.hypot(now.value - now.low, then.high - then.value)
    up = math.hypot(now.high - now.value, then.value - then.low)
    return Estimate(value=value, low=value - down, high=value + up)


def ratio(now: Estimate, then: Estimate) -> Estimate:
    """Return `now` over `then`, which must be above zero, with an interval by the delta method."""
    value = now.value / then.value
    low, high = sorted([then.low * value, then.high * value])
    # The ratio's error is (now - value * then) / then. The numerator's estimate is 0, and its
    # interval is that of a difference between `now` and `then` scaled by `value`.
    scaled_then = Estimate(value=now.value, low=low, high=high)
    return difference(now, scaled_then).transformed(lambda error: value + error / then.value)


def lost_skill(schema: Schema, now: Estimate, then: Estimate) -> Estimate | None:
    """Return the share of the headline metric's lead over chance that is gone.

    That metric is the ROC AUC for a classifier, and R² or the Gini for a regression. An AUC that
    falls from 0.9 to 0.8 has lost 0.1 of a lead of 0.4, or 25%. Return None if there was no clear
    lead to lose.
    """
    chance = 0.5 if schema.classes else 0.0
    lead_now = now.transformed(lambda score: score - chance)
    lead_then = then.transformed(lambda score: score - chance)
    if not (lead_then.low > 0 and math.isfinite(lead_now.low)):
        return None
    kept = ratio(lead_now, lead_then)
    return Estimate(value=1 - kept.value, low=1 - kept.high, high=1 - kept.low)

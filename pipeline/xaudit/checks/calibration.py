"""Calibration: whether the probabilities are too extreme or too timid."""

import math
from collections.abc import Iterator

from pydantic import Field

from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, above, found
from xaudit.config.fields import Positive
from xaudit.schema.config import Limits
from xaudit.wording import interval


class SlopeLimits(Limits):
    calibration: Positive = Field(0.2, description="Distance of the calibration slope from 1.")


def judge(c: Context, limits: SlopeLimits) -> Iterator[Draft]:
    if not c.data.classes:
        yield found("not_applicable", "A regression has no probabilities to calibrate.")
    elif not c.data.probabilities:
        yield found("not_applicable", "Its scores are no probabilities.")
    elif c.model.performance is None:
        yield NOT_MEASURED
    else:
        limit = limits.calibration
        slopes = {
            one.name: one.calibration.slope
            for one in c.model.performance.classes
            if one.calibration
        }
        slopes = {name: slope for name, slope in slopes.items() if not math.isnan(slope.value)}
        if not slopes:
            yield found(
                "too_little_data",
                "The predictions separate the classes or do not vary, so there is no slope.",
                "small",
            )
            return
        name, slope = max(slopes.items(), key=lambda item: max(item[1].low - 1, 1 - item[1].high))
        status = above(abs(slope.value - 1), max(slope.low - 1, 1 - slope.high), limit)
        summary = (
            f"The calibration slope for {c.data.class_name(name)} is {interval(slope)}; it should "
            f"lie between {1 - limit:g} and {1 + limit:g}."
        )
        if status == "warn":
            summary += f" The probabilities look too {'extreme' if slope.value < 1 else 'timid'}."
        yield found(status, summary, "", (), slope.value, 1 + math.copysign(limit, slope.value - 1))


_WHY = "Prices and limits built on the probabilities will be off."
CALIBRATION = Check("calibration", "Calibration", _WHY, judge, SlopeLimits, (), "performance")

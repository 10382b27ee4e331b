"""Chooses where an axis has its ticks, and what they say.

matplotlib's locators find the round numbers and dates. The labels are written here, so that all
those of one axis have the same form, and none needs a shared offset or exponent beside the axis.
"""

from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

import numpy as np
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import MaxNLocator

from xaudit.analysis.display.chart import Axis

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CALENDAR_DAYS = (-719_000, 2_932_000)  # Python's dates run from the year 1 to 9999.
_SHORTEST_DATE_AXIS = timedelta(minutes=5)  # Labels go down to minutes.

_MAGNITUDES = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
# How an axis's numbers are written depends on the largest of them.
_SEPARATED_FROM = 10_000  # Smaller ones may be years, and get no thousands separator.
_ABBREVIATED_FROM = 1e5
_SCIENTIFIC_FROM = 1e13
_MAX_DECIMALS = 6


class Tick(NamedTuple):
    """A value on an axis, with its label."""

    value: float
    text: str


def along(axis: Axis, limits: tuple[float, float], most: int) -> list[Tick]:
    """Return an axis's ticks: one for each level, or else up to about `most` within the limits."""
    if axis.kind in ("levels", "hidden"):  # A hidden axis without levels gets no ticks.
        return [Tick(position, level) for position, level in enumerate(axis.levels)]
    if axis.labels:
        return [Tick(*label) for label in axis.labels]
    low, high = sorted(limits)
    if axis.ticks_until is not None:
        high = axis.ticks_until
    missing = [] if axis.missing_at is None else [Tick(axis.missing_at, "missing")]
    if axis.kind == "date":
        ticks = _date_ticks(low, high)
    else:
        ticks = _number_ticks(low, high, max(most - len(missing), 2), axis.kind == "whole")
    return [tick for tick in ticks if low <= tick.value <= high] + missing


def _date_ticks(low: float, high: float) -> list[Tick]:
    """Return ticks at round dates or times, for an axis in days since 1970."""
    days = np.clip([low, high], *_CALENDAR_DAYS).tolist()
    first, last = (_EPOCH + timedelta(days=day) for day in days)
    # With these bounds on the count, the locator has a step for every length of axis.
    locator = AutoDateLocator(tz=UTC, minticks=3, maxticks=8)
    moments = num2date(locator.tick_values(first, max(last, first + _SHORTEST_DATE_AXIS)), UTC)
    if any(moment.time() != time() for moment in moments):
        pattern = "%d %b %H:%M"
    elif any(moment.day != 1 for moment in moments):
        pattern = "%Y-%m-%d"
    elif any(moment.month != 1 for moment in moments):
        pattern = "%Y-%m"
    else:
        pattern = "%Y"
    day = timedelta(days=1)
    return [Tick((moment - _EPOCH) / day, moment.strftime(pattern)) for moment in moments]


def _number_ticks(low: float, high: float, most: int, whole: bool) -> list[Tick]:
    """Return ticks at round numbers. The first and the last may lie beyond the limits."""
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2)
    values = locator.tick_values(low, high)
    step = values[1] - values[0]
    largest = max(abs(low), abs(high))
    return [Tick(value, _number_label(value, step, largest)) for value in values]


def _number_label(value: float, step: float, largest: float) -> str:
    """Return a tick's label, in a form that all ticks with this step and largest value share."""
    # A step of 0.05 needs 2 decimals. The small addition absorbs the rounding error of the step.
    decimals = max(-int(np.floor(np.log10(step) + 1e-9)), 0)
    if largest >= _SCIENTIFIC_FROM or decimals > _MAX_DECIMALS:
        return f"{value:z.6g}"
    # A unit is used only if the labels then need at most one decimal. So 2,500,000 is "2.5M" with a
    # step of 500,000, but "2,500k" with a step of 50,000.
    for unit, suffix in _MAGNITUDES:
        if largest >= max(unit, _ABBREVIATED_FROM) and step >= unit / 10:
            return f"{value / unit:z,g}{suffix}" if value else "0"
    separator = "," if largest >= _SEPARATED_FROM else ""
    return f"{value:z{separator}.{decimals}f}"

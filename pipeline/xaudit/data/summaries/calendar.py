"""Finds the features that only tell the time, such as a date, a month's name or a running counter.

Such a feature differs between earlier and later rows by its nature, so that is no sign of drift.
"""

import numpy as np
import pandas as pd

from xaudit.core import arrays
from xaudit.data.records import SECONDS_A_DAY, Feature

_FEWEST_ROWS_PER_PERIOD = 3  # With fewer, almost any feature would be constant in each period.
_COUNTER_CORRELATION = 0.95  # A number whose rank correlation with the time is higher is a counter.


def features(X: np.ndarray, columns: list[Feature], time: Feature, times: np.ndarray) -> list[str]:
    """Return the names of those of X's `columns` that only tell the time.

    `times` holds each row's value of the feature `time`. A feature tells the time if it is a date,
    if it rises or falls with the time, or if some period, such as the weekday, fixes its value.
    """
    with np.errstate(all="ignore"):
        correlations = pd.DataFrame(X).rank().corrwith(pd.Series(times).rank()).abs()
    first_rows_by_period = _first_rows_of_periods(time, times)
    names = []
    for feature, values, correlation in zip(columns, X.T, correlations):
        is_counter = correlation > _COUNTER_CORRELATION and not feature.has_levels
        if feature.kind == "date" or is_counter or _follows_a_period(values, first_rows_by_period):
            names.append(feature.name)
    return names


def _first_rows_of_periods(time: Feature, times: np.ndarray) -> list[np.ndarray]:
    """Return an array for each useful way to cut time into periods, such as by month or weekday.

    The array holds, for each row, the position of the first row that is in the same period.
    """
    groupings = [times]
    if time.kind == "date":
        moments = pd.DatetimeIndex(np.round(times * SECONDS_A_DAY).astype("datetime64[s]"))
        groupings += [
            np.floor(times),
            moments.year * 12 + moments.month,
            moments.isocalendar().week,
            moments.day,
            moments.day_of_week,
            moments.hour,
        ]
    first_rows_by_period = []
    for grouping in groupings:
        _, first_rows, period_of_row = np.unique(
            np.asarray(grouping), return_index=True, return_inverse=True
        )
        if 1 < len(first_rows) <= len(times) / _FEWEST_ROWS_PER_PERIOD:
            first_rows_by_period.append(first_rows[period_of_row])
    return first_rows_by_period


def _follows_a_period(values: np.ndarray, first_rows_by_period: list[np.ndarray]) -> bool:
    """Return whether the values vary, but are constant within each period of some kind."""
    if arrays.same(values, values[0]).all():
        return False
    return any(arrays.same(values, values[first]).all() for first in first_rows_by_period)

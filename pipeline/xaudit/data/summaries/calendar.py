"""Finds the features that only tell the time, such as a month or a counter."""

import numpy as np
import pandas as pd

from xaudit.core import arrays
from xaudit.data.records import Feature

_ROWS_PER_PERIOD = 3  # with fewer, any feature would be a function of the period
_CLOCK = 0.95  # rank correlation with the time


def features(X: np.ndarray, columns: list[Feature], time: Feature, when: np.ndarray) -> list[str]:
    periods = [when]
    if time.kind == "date":
        days = pd.DatetimeIndex(np.round(when * 86_400).astype("datetime64[s]"))
        periods += [np.floor(when), days.year * 12 + days.month, days.isocalendar().week]
        periods += [days.day, days.day_of_week, days.hour]
    fellows = []  # by kind of period: for each row, one row of the same period
    for period in periods:
        _, first, inverse = np.unique(np.asarray(period), return_index=True, return_inverse=True)
        if 1 < len(first) <= len(when) / _ROWS_PER_PERIOD:
            fellows.append(first[inverse])
    with np.errstate(all="ignore"):
        in_step = pd.DataFrame(X).rank().corrwith(pd.Series(when).rank()).abs() > _CLOCK
    return [
        feature.name
        for feature, column, clock in zip(columns, X.T, in_step)
        if feature.kind == "date"
        or (clock and not feature.has_levels)
        or (
            not arrays.same(column, column[0]).all()
            and any(arrays.same(column, column[fellow]).all() for fellow in fellows)
        )
    ]

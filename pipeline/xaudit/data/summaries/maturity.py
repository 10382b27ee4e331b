"""Tells which labels are final. A time is days since 1970.

A loan that is two months old has had little time to default, so its label "good" is no result yet.
`data.outcome_window` says how old a row must be, on the day when the labels were taken.
"""

from datetime import date

import numpy as np

_EPOCH = date(1970, 1, 1)
_YEARS_AHEAD = 5  # No real row is dated further ahead. Systems write 9999-12-31 for "unknown".
_EARLIEST_REAL_DAY = (date(1900, 1, 2) - _EPOCH).days  # They also write 1900-01-01 or 0001-01-01.


def is_placeholder(times: np.ndarray, today: date) -> np.ndarray:
    """Return for each time whether it stands for "unknown", as 9999-12-31 does."""
    latest_real_day = (today - _EPOCH).days + _YEARS_AHEAD * 366
    return (times < _EARLIEST_REAL_DAY) | (times > latest_real_day)


def day_of_labels(as_of: date | None, times: np.ndarray) -> date:
    """Return `data.as_of`, or by default the last real date among these times."""
    if as_of:
        return as_of
    real_times = times[~np.isnan(times) & ~is_placeholder(times, date.today())]
    last_day = np.datetime64(int(np.floor(real_times.max(initial=_EARLIEST_REAL_DAY))), "D")
    return date.fromisoformat(str(last_day))


def is_immature(times: np.ndarray, window: str, as_of: date) -> np.ndarray:
    """Return for each time whether it is less than `window`, such as "12 months", before `as_of`.

    A row without a time has an unknown age, and so counts as immature.
    """
    import pandas as pd  # Reading a run does not otherwise need pandas.

    amount, unit = window.split()
    last_mature_day = pd.Timestamp(as_of) - pd.DateOffset(**{unit.rstrip("s") + "s": int(amount)})
    return ~(np.floor(times) <= (last_mature_day.date() - _EPOCH).days)

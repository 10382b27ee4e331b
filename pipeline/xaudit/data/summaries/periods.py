"""Cuts time into days, weeks, months, quarters or years. A time is days since 1970."""

import numpy as np

from xaudit.core import arrays
from xaudit.data.settings import Every

# The average length of each kind of period, from the shortest.
DAYS: dict[Every, float] = {"day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.2}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_WEEKDAY_OF_DAY_ZERO = 3  # 1 January 1970 was a Thursday, three days after a Monday.
_MOST_PERIODS = 15
_ALWAYS_ALLOWED_PERIODS = 3  # however few rows there are
_FEWEST_ROWS_PER_PERIOD = 100
_RANGE_COUNT = 6


def starts(times: np.ndarray, every: Every) -> np.ndarray:
    """Return the first day of each time's period. A week starts on Monday."""
    days = np.floor(times)
    if every == "day":
        return days
    if every == "week":
        return days - (days + _WEEKDAY_OF_DAY_ZERO) % 7
    months = days.astype(int).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    months -= months % _MONTHS[every]
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(float)


def suitable(times: np.ndarray) -> Every:
    """Return the shortest kind of period that cuts these times into few periods of enough rows."""
    days = np.unique(np.floor(times))
    most_periods = np.clip(
        len(times) // _FEWEST_ROWS_PER_PERIOD, _ALWAYS_ALLOWED_PERIODS, _MOST_PERIODS
    )
    for every in DAYS:
        if len(np.unique(starts(days, every))) <= most_periods:
            return every
    return "year"


def ranges(numbers: np.ndarray) -> np.ndarray:
    """Return the start of each row's period, where time is a plain number and not a date.

    If there are few distinct numbers, each is a period. Otherwise they are cut into ranges of about
    equally many rows.
    """
    if len(np.unique(numbers)) <= _MOST_PERIODS:
        return numbers
    edges = arrays.quantiles(numbers, np.ones(len(numbers)), np.arange(_RANGE_COUNT) / _RANGE_COUNT)
    return edges[np.searchsorted(edges, numbers, "right") - 1]


def name(start: float | str | None, every: Every | None) -> str:
    """Return a period's name, such as "2025 Q3". `start` is an ISO date, or a plain number."""
    if not isinstance(start, str):
        return f"from {start:g}"
    year = start[:4]
    month = start[5:7]
    if every == "year":
        return year
    if every == "quarter":
        return f"{year} Q{(int(month) + 2) // 3}"
    if every == "month":
        return f"{year}-{month}"
    if every == "week":
        return f"week of {start}"
    return start.replace("T", " ")[: len("2025-07-31 12:00")]

"""Cuts time into days, weeks, months, quarters or years. A time is days since 1970."""

import numpy as np

from xaudit.core import arrays
from xaudit.data.settings import Every

DAYS: dict[Every, float] = {"day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.2}
_MOST, _FEWEST_ROWS, _RANGES = 15, 100, 6


def starts(times: np.ndarray, every: Every) -> np.ndarray:
    """Of each time's period. A week starts on Monday."""
    days = np.floor(times)
    if every in ("day", "week"):
        return days - (days + 3) % DAYS[every]
    months = days.astype(int).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    months -= months % {"month": 1, "quarter": 3, "year": 12}[every]
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(float)


def suitable(times: np.ndarray) -> Every:
    """The shortest that gives few periods, of enough rows."""
    distinct, most = np.unique(np.floor(times)), np.clip(len(times) // _FEWEST_ROWS, 3, _MOST)
    fitting = (every for every in DAYS if len(np.unique(starts(distinct, every))) <= most)
    return next(fitting, "year")


def ranges(numbers: np.ndarray) -> np.ndarray:
    """For a time that is only a number: the start of each row's range."""
    if len(np.unique(numbers)) <= _MOST:
        return numbers
    edges = arrays.quantiles(numbers, np.ones(len(numbers)), np.arange(_RANGES) / _RANGES)
    return edges[np.searchsorted(edges, numbers, "right") - 1]


def name(start: float | str | None, every: Every | None) -> str:
    if not isinstance(start, str):
        return f"from {start:g}"
    quarter = f"{start[:4]} Q{(int(start[5:7]) + 2) // 3}"
    names = {"week": f"week of {start}", "month": start[:7], "quarter": quarter, "year": start[:4]}
    return names.get(every or "", start.replace("T", " ")[:16])

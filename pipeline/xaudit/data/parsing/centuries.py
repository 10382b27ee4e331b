"""Gives two-digit years their century. A window is 100 years, and is known by its first year."""

import re
from datetime import date

import numpy as np

USUAL_FIRST_YEAR = 1969
_BIRTH = re.compile(r"(?i)birth|born|geburt|naissance|(^|[\W_])dob($|[\W_])")
_YEARS_AHEAD = 5  # A column's earliest date is at most this far in the future.
_FARTHEST_AHEAD = 50
_CLEAR_GAP = 5


def first_year_for(short_years: np.ndarray, column: str) -> int:
    """Return the window that keeps a column's two-digit years together, and not far ahead.

    So 40 to 85 are 1940 to 1985, and 98 to 45 are 1998 to 2045. No birth lies in the future.
    """
    this_year = date.today().year
    years = np.unique(short_years).astype(int)
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() < _CLEAR_GAP:
        return this_year - 99
    earliest = int(years[(gaps.argmax() + 1) % len(years)])
    span = 100 - int(gaps.max())
    last_allowed = this_year if _BIRTH.search(column) else this_year + _FARTHEST_AHEAD
    latest_start = min(this_year + _YEARS_AHEAD, last_allowed - span)
    return in_window(earliest, latest_start - 99)


def in_window(short_year: int, first_year: int) -> int:
    """Return the year of the window that ends in these two digits."""
    return first_year + (short_year - first_year) % 100


def window_around(days: np.ndarray) -> int | None:
    """Return the window for later files: that centred on these dates, without stand-ins."""
    years = 1970 + days[~np.isnan(days)] / 365.2425
    if not len(years):
        return None
    years = years[np.abs(years - np.quantile(years, 0.5, method="lower")) < 100]
    return round((years.min() + years.max()) / 2) - 50

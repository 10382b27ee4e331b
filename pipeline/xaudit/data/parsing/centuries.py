"""Gives two-digit years their century.

A window is a span of 100 years, in which each pair of digits stands for exactly one year. It is
known by its first year: in the window from 1969, the digits 68 are 2068 and 69 are 1969.
"""

import re
from datetime import date
from typing import TypeVar

import numpy as np

USUAL_FIRST_YEAR = 1969  # as in POSIX and Python's strptime
_NAME_OF_BIRTH_DATE = re.compile(r"(?i)birth|born|geburt|naissance|(^|[\W_])dob($|[\W_])")
_EARLIEST_DATE_YEARS_AHEAD = 5  # A column's earliest date is at most this far in the future.
_LATEST_DATE_YEARS_AHEAD = 50  # Its latest date is at most this far, unless it is a birth date.
_CLEAR_GAP_YEARS = 5  # A narrower gap between two years does not show where the data starts.
_DAYS_A_YEAR = 365.2425

Years = TypeVar("Years", int, np.ndarray)


def first_year_for(short_years: np.ndarray, column: str) -> int:
    """Return the first year of the window for a column's two-digit years.

    The years are kept together, and put as late as is plausible. If the name `column` speaks of a
    birth, no year lies in the future.

    For example, in 2026 the digits 98, 99, 00 and so on to 45 start at 98 and span 47 years. They
    must end by 2076, and so start by 2029. The last year up to 2029 that ends in 98 is 1998, which
    makes them 1998 to 2045. As birth dates they must end by 2026, and are 1898 to 1945.
    """
    this_year = date.today().year
    # The digits form a circle, on which 99 is followed by 00. The widest gap between the years
    # that occur is the one from the data's latest year round to its earliest.
    years = np.unique(short_years).astype(int)
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() < _CLEAR_GAP_YEARS:
        return this_year - 99  # The years fill a century, which is taken to end now.
    earliest_digits = int(years[(gaps.argmax() + 1) % len(years)])
    span = 100 - int(gaps.max())

    # These are bounds on the data's own years, and not on the window: the data's last year is at
    # most `latest_end`, and its first year is at most `latest_start`.
    latest_end = this_year
    if not _NAME_OF_BIRTH_DATE.search(column):
        latest_end += _LATEST_DATE_YEARS_AHEAD
    latest_start = min(this_year + _EARLIEST_DATE_YEARS_AHEAD, latest_end - span)
    # The result is the latest year with these digits that is not after `latest_start`.
    return in_window(earliest_digits, latest_start - 99)


def in_window(short_year: Years, first_year: int) -> Years:
    """Return the year with these last two digits, among the 100 years from `first_year`."""
    return first_year + (short_year - first_year) % 100


def window_around(days: np.ndarray) -> int | None:
    """Return the window that is centred on these days since 1970, or None if all are NaN.

    Placeholders such as 9999-12-31, which lie a century or more from the median, are ignored.
    """
    years = 1970 + days[~np.isnan(days)] / _DAYS_A_YEAR
    if not len(years):
        return None
    median = np.quantile(years, 0.5, method="lower")
    years = years[np.abs(years - median) < 100]
    return round((years.min() + years.max()) / 2) - 50

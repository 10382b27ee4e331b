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
_LATEST_DATE_YEARS_AHEAD = 50
_CLEAR_BREAK_YEARS = 5
_DAYS_A_YEAR = 365.2425

Years = TypeVar("Years", int, np.ndarray)


def first_year_for(short_years: np.ndarray, column: str) -> int:
    """Return the window that keeps a column's two-digit years together, and not far ahead.

    For example, 40 to 85 are 1940 to 1985, and 98 to 45 are 1998 to 2045. If the name `column`
    speaks of a birth, no year lies in the future.
    """
    this_year = date.today().year
    # The digits form a circle, on which 99 is followed by 00. The widest break between the years
    # that occur lies between the latest year and the earliest.
    years = np.unique(short_years).astype(int)
    breaks = np.diff(years, append=years[0] + 100)
    if breaks.max() < _CLEAR_BREAK_YEARS:
        return this_year - 99
    earliest_digits = int(years[(breaks.argmax() + 1) % len(years)])
    span = 100 - int(breaks.max())

    latest_end = this_year
    if not _NAME_OF_BIRTH_DATE.search(column):
        latest_end += _LATEST_DATE_YEARS_AHEAD
    latest_start = min(this_year + _EARLIEST_DATE_YEARS_AHEAD, latest_end - span)
    return in_window(earliest_digits, latest_start - 99)


def in_window(short_year: Years, first_year: int) -> Years:
    """Return the year of the window that ends in these two digits."""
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

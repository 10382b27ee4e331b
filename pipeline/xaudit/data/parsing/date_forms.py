"""The ways in which a date can be written, and the reading of a single text as a date.

A date becomes days since 1970, with its time of day as the fraction. A text such as 01/02/2024 has
two readings, so both are returned, and the caller chooses by the rest of the column.

The forms are spelt out here because `dateutil.parser.parse` does not serve. It is many times slower
on a large column, cannot read quarters or 2025M07, and makes a date of texts such as "3" or "1.5".
Only ISO 8601's rarer forms are left to dateutil's strict `isoparse`.
"""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from dateutil.parser import isoparse

from xaudit.data.parsing import centuries
from xaudit.data.parsing.zones import MINUTES_A_DAY
from xaudit.data.records import EPOCH


def _numbers_by_spelling(names: str) -> dict[str, int]:
    """Return each name's number from 1, also under its first three and its first four letters."""
    numbers = {}
    for number, name in enumerate(names.split(), 1):
        for spelling in (name, name[:3], name[:4]):
            numbers[spelling] = number
    return numbers


MONTHS = _numbers_by_spelling(
    "january february march april may june july august september october november december"
)
WEEKDAYS = _numbers_by_spelling("monday tuesday wednesday thursday friday saturday sunday")

# The forms are matched against lower-case text.
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OPTIONAL_WEEKDAY = r"(?:[a-z]{3,9},? )??"
_OPTIONAL_TIME = (
    r"(?:(?:,? +|t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?"
    r"(?P<am_pm>[ap]m)? ?"
    r"(?:(?P<utc>z|utc)|(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
# `first` and `middle` are the day and the month in either order. `\2` repeats the separator.
_FORMS_OF_DAYS = [
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",  # 2025-07-31
    r"(?P<first>\d\d?)([-/]|\. ?)(?P<middle>\d\d?)\2(?P<year>\d{4})",  # 31/7/2025
    # 31/7/25 or 31.07.25, but not 1.2.25, which could be a version number.
    r"(?P<first>\d\d?)([-/]|(?<=\d\d)\.(?=\d\d))(?P<middle>\d\d?)\2(?P<year>\d\d)",
    rf"{_OPTIONAL_WEEKDAY}{_DAY}[- /]?{_MONTH_NAME},?[- /]?{_YEAR}",  # Thu, 31 Jul 2025
    rf"{_OPTIONAL_WEEKDAY}{_MONTH_NAME} {_DAY},? {_YEAR}",  # July 31st, 2025
    rf"{_FULL_YEAR}-(?P<month>\d\d)",  # 2025-07
]
_FORMS_OF_MONTHS_AND_QUARTERS = [
    rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",  # 07/2025
    rf"{_FULL_YEAR}(?:/|-?m|-(?=\d$))(?P<month>\d\d?)",  # 2025/07, 2025M07 or 2025-7
    rf"{_MONTH_NAME}[-/ ,']{{0,2}}{_FULL_YEAR}",  # July 2025
    rf"{_FULL_YEAR}[-/ ]?{_MONTH_NAME}",  # 2025 July
    r"(?P<month>[a-z]{3,9})(?:[-/]| ?'| )?(?P<year>\d\d)",  # Jul-25
    rf"{_FULL_YEAR}[- ]?q(?P<quarter>[1-4])",  # 2025-Q3
    rf"q(?P<quarter>[1-4])[-/ ]{_FULL_YEAR}",  # Q3 2025
]
_FORMS = [
    *(re.compile(form + _OPTIONAL_TIME, re.ASCII) for form in _FORMS_OF_DAYS),
    *(re.compile(form, re.ASCII) for form in _FORMS_OF_MONTHS_AND_QUARTERS),
]
# Weeks (2025-W31-4), days of the year (2025-212), and times without separators (20250731T1200).
_OTHER_ISO_FORMS = (
    r"^(19|20)\d\d(-?w\d\d(-?[1-7])?|-\d{3}|(-\d\d-\d\d|\d{3,4})t\d\d)(t?[-+:.,z\d]*)$"
)

_ANY_MONTH = "(" + "|".join(MONTHS) + ")"
# A loose pattern that every date matches. Arrow can apply it to a whole column at once, so that
# only a column of likely dates is read text by text.
LOOKS_LIKE_A_DATE = "(?i)" + "|".join(
    [
        r"^\d{1,4}[-/.] ?\d{1,2}[-/.]",  # three numbers
        r"\d.*[a-z]{3}.*\d\d",  # a month's name between numbers
        r"[a-z]{3}.* \d.*\d\d",  # a month's name before two numbers
        rf"^\d{{4}}[-/ ]?([-/mq]\d\d?|{_ANY_MONTH})$",  # a year, and a month or quarter
        r"^(\d\d?[-/]|q\d[-/ ])\d{4}$",  # a month or quarter, and a year
        rf"^{_ANY_MONTH}[-/ ,.']{{0,3}}\d\d(\d\d)?$",  # a month's name, and a year
        _OTHER_ISO_FORMS,
    ]
)


class DateReading(NamedTuple):
    """One text as a date. A field is NaN where it does not apply."""

    day_first: float  # the local time in days since 1970, if the day comes before the month
    month_first: float  # the same, if the month comes first; the two are equal in most forms
    offset: float  # how many days the text's zone is ahead of UTC
    short_year: float  # the year as it is written, if it has only two digits


_NO_DATE = DateReading(np.nan, np.nan, np.nan, np.nan)


def read(text: str, first_year: int) -> DateReading:
    """Return a text as a date. A two-digit year is among the hundred years from `first_year`.

    A month or a quarter stands for its first day.
    """
    text = " ".join(text.lower().split())
    parts = _parts_of(text)
    if parts is None or parts.get("hour") == "24":  # Only ISO 8601 writes midnight as 24:00.
        return _read_other_iso_form(text)
    year = int(parts["year"])
    short_year = np.nan
    if len(parts["year"]) == 2:
        short_year = year
        year = centuries.in_window(year, first_year)
    if "first" in parts:
        first = int(parts["first"])
        middle = int(parts["middle"])
        day_first = _days_since_1970(parts, year, month=middle, day=first)
        month_first = _days_since_1970(parts, year, month=first, day=middle)
        return DateReading(day_first, month_first, _offset(parts), short_year)
    days = _days_since_1970(parts, year, _month_number(parts), int(parts.get("day", 1)))
    return DateReading(days, days, _offset(parts), short_year)


def _parts_of(text: str) -> dict[str, str] | None:
    """Return the named groups of the first form that the text has, or None if it has none."""
    for form in _FORMS:
        if match := form.fullmatch(text):
            return match.groupdict()
    return None


def _read_other_iso_form(text: str) -> DateReading:
    if not re.match(_OTHER_ISO_FORMS, text.replace(" ", "t")):
        return _NO_DATE
    try:
        moment = isoparse(text.upper())
        offset = moment.utcoffset()
    except (ValueError, OverflowError):
        return _NO_DATE
    days = (moment.replace(tzinfo=None) - EPOCH) / timedelta(days=1)
    offset_in_days = np.nan if offset is None else offset / timedelta(days=1)
    return DateReading(days, days, offset_in_days, short_year=np.nan)


def _month_number(parts: dict[str, str]) -> int:
    """Return the month from 1 to 12, or 0 for a word that names no month."""
    if "quarter" in parts:
        return 3 * int(parts["quarter"]) - 2
    if parts["month"].isdigit():
        return int(parts["month"])
    return MONTHS.get(parts["month"], 0)


def _days_since_1970(parts: dict[str, str], year: int, month: int, day: int) -> float:
    """Return this day at the time of day in `parts`, or NaN if there is no such day or time."""
    hour = int(parts.get("hour") or 0)
    minute = int(parts.get("minute") or 0)
    second = int(parts.get("second") or 0)
    if parts.get("am_pm"):
        hour %= 12
        if parts["am_pm"] == "pm":
            hour += 12
    try:
        moment = datetime(year, month, day, hour, minute, second)
    except (ValueError, OverflowError):
        return np.nan
    return (moment - EPOCH) / timedelta(days=1)


def _offset(parts: dict[str, str]) -> float:
    """Return how many days the zone in `parts` is ahead of UTC, or NaN if there is no zone."""
    if parts.get("utc"):
        return 0
    if not parts.get("zone_hours"):
        return np.nan
    sign = parts["zone_hours"][0]
    minutes = 60 * int(parts["zone_hours"]) + int(sign + (parts["zone_minutes"] or "0"))
    return minutes / MINUTES_A_DAY

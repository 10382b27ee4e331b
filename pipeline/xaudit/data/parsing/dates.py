"""Reads a column's texts as dates, which become days since 1970.

`date_forms` reads each text alone. This module adds what only the whole column can show: whether
the day or the month comes first, and whether texts that look like months are something else.
"""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from xaudit.data.parsing import centuries, date_forms
from xaudit.data.parsing.date_forms import DateReading
from xaudit.data.records import EPOCH, SECONDS_A_DAY

_MONTH_AND_TWO_DIGITS = re.compile(r"(?i)[a-z]{3,9}[-/ ]?(\d\d)")  # Jul-25 could also be 25 July.
_TWO_YEARS = re.compile(r"\d\d(\d\d)[-/](\d\d)")  # 2010/11 could also be November 2010.
# Numbers that are dates only in a column that is known to hold dates, each with its ISO form.
_DATES_AS_NUMBERS = [
    (re.compile(r"(\d{4})(\d\d)(\d\d)(?:\.0+)?"), r"\1-\2-\3"),  # 20250731
    (re.compile(r"((?:19|20)\d\d)(\d\d)(?:\.0+)?"), r"\1-\2"),  # 202507
    (re.compile(r"(\d\d)\.((?:19|20)\d\d)"), r"\2-\1"),  # 07.2025
]
# A serial date is a spreadsheet's count of days, such as 45839 for 1 July 2025.
_SERIAL_DATE = re.compile(r"\d{5}(?:[.,]\d+)?")
_SERIAL_EPOCH = datetime(1899, 12, 30)
# SAS and Stata count days from 1960, and so a count this large would be a date in 2042 or later.
# That is unlikely, so such a count is taken to be a spreadsheet's.
_SURELY_A_SERIAL_DATE = 30_000
_YEARS_FROM_THE_EXPECTED = 30  # half of the 60 years by which the two ways of counting differ
# A column of months such as Jul-25, some of them in the future, is believed within these limits.
_MOST_PLAUSIBLE_YEARS = 12
_EARLIEST_PLAUSIBLE_YEAR = 2015


@dataclass(frozen=True)
class DateScan:
    """Some texts as dates, under both orders of day and month.

    An order is True for day-first and False for month-first.
    """

    local_days: dict[bool, np.ndarray]  # by order: each text's local time, or NaN if it has none
    offsets: np.ndarray  # how many days each text's zone is ahead of UTC, or NaN without a zone
    short_years: np.ndarray  # the distinct years that are written with two digits

    @property
    def utc_days(self) -> dict[bool, np.ndarray]:
        """Return each text's time in UTC, by order. A time without a zone stays as it is."""
        offsets = np.nan_to_num(self.offsets)
        return {order: days - offsets for order, days in self.local_days.items()}

    @property
    def is_date(self) -> np.ndarray:
        """Return a mask of the texts that are a date in one order or the other."""
        return self.fits(day_first=True) | self.fits(day_first=False)

    @property
    def order_matters(self) -> np.ndarray:
        """Return a mask of the dates that do not read the same in both orders."""
        return self.is_date & (self.local_days[True] != self.local_days[False])

    def fits(self, day_first: bool) -> np.ndarray:
        """Return a mask of the texts that are a date in this order."""
        return ~np.isnan(self.local_days[day_first])

    def required_orders(self) -> set[bool]:
        """Return each order for which some text has no other reading, as with 31/01/2024."""
        return {
            order for order in (True, False) if (self.fits(order) & ~self.fits(not order)).any()
        }

    def has_usual_centuries(self, first_year: int) -> bool:
        """Return whether `first_year` gives each two-digit year the century that is the default."""
        with_first_year = centuries.in_window(self.short_years, first_year)
        by_default = centuries.in_window(self.short_years, centuries.USUAL_FIRST_YEAR)
        return bool((with_first_year == by_default).all())


def scan(
    texts: list[str], first_year: int = centuries.USUAL_FIRST_YEAR, known_to_be_dates: bool = False
) -> DateScan:
    """Return a column's distinct texts as dates.

    Two-digit years are among the hundred years from `first_year`. In a column that is
    `known_to_be_dates`, texts such as Jul-25 get the benefit of the doubt.
    """
    readings = np.array([date_forms.read(text, first_year) for text in texts])
    readings = readings.reshape(-1, len(DateReading._fields))
    if _are_days_without_a_year(texts, known_to_be_dates) or _are_fiscal_years(texts):
        readings[:] = np.nan
    day_first, month_first, offsets, short_years = readings.T
    return DateScan(
        local_days={True: day_first, False: month_first},
        offsets=offsets,
        short_years=np.unique(short_years[~np.isnan(short_years)]),
    )


def numbers_as_iso_dates(
    texts: list[str], from_workbook: bool, first_year: int | None
) -> list[str]:
    """Return the texts with 20250731, 202507 and serial dates in ISO form, and others unchanged.

    `first_year` starts the hundred years that the dates are expected in, if that is known.
    """
    serials = {
        text: float(text.replace(",", ".")) for text in texts if _SERIAL_DATE.fullmatch(text)
    }
    if serials and not from_workbook and not _are_surely_serial_dates(serials, first_year):
        serials = {}

    def in_iso_form(text: str) -> str:
        if text in serials:
            return str(_SERIAL_EPOCH + timedelta(seconds=round(serials[text] * SECONDS_A_DAY)))
        for form, iso_form in _DATES_AS_NUMBERS:
            if match := form.fullmatch(text):
                return match.expand(iso_form)
        return text

    return [in_iso_form(text) for text in texts]


def from_parts(year: float, month: float, day: float) -> float:
    """Return a date as days since 1970, or NaN if a part is NaN or there is no such date."""
    try:
        return float((datetime(int(year), int(month), int(day)) - EPOCH).days)
    except (ValueError, OverflowError):
        return np.nan


def _are_surely_serial_dates(day_counts: dict[str, float], first_year: int | None) -> bool:
    """Return whether counts of days are a spreadsheet's, and not those of SAS or Stata.

    They are if they are large, or if they land near the middle of the expected hundred years.
    """
    median = float(np.median(list(day_counts.values())))
    if median >= _SURELY_A_SERIAL_DATE:
        return True
    if first_year is None:
        return False
    median_year = 1900 + median / 365.25
    return abs(median_year - (first_year + 50)) < _YEARS_FROM_THE_EXPECTED


def _are_fiscal_years(texts: list[str]) -> bool:
    """Return whether the texts are all years such as 2010/11 and 2011/12, and so are no months."""
    for text in texts:
        match = _TWO_YEARS.fullmatch(text)
        if not match or int(match[2]) != (int(match[1]) + 1) % 100:
            return False
    return len(texts) > 1


def _are_days_without_a_year(texts: list[str], known_to_be_dates: bool) -> bool:
    """Return whether the numbers in texts such as Jul-25 are days of the month, and not years."""
    numbers = set()
    for text in texts:
        match = _MONTH_AND_TWO_DIGITS.fullmatch(text)
        if not match:
            return False
        numbers.add(int(match[1]))
    if not numbers or min(numbers) < 1 or max(numbers) > 31:
        return False
    next_year = date.today().year % 100 + 1
    if max(numbers) <= next_year:  # They are all plausible as years.
        return False
    # As years, some would lie in the future. That alone is common, as in the dates when loans end.
    # So the numbers are taken for days only if, as years, they would also be implausibly many or
    # begin implausibly long ago.
    are_many = len(numbers) > _MOST_PLAUSIBLE_YEARS
    begin_long_ago = 2000 + min(numbers) < _EARLIEST_PLAUSIBLE_YEAR
    return are_many or (begin_long_ago and not known_to_be_dates)

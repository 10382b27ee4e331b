"""Dates as people write them, to days since 1970."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
from dateutil.parser import isoparse

from xaudit.data.parsing import centuries
from xaudit.data.records import EPOCH


def _numbered(names: str) -> dict[str, int]:
    return {
        spelling: number
        for number, name in enumerate(names.split(), 1)
        for spelling in (name, name[:3], name[:4])
    }


MONTHS = _numbered(
    "january february march april may june july august september october november december"
)
WEEKDAYS = _numbered("monday tuesday wednesday thursday friday saturday sunday")
_TIME = (
    r"(?:(?:,? +|t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?"
    r"(?P<half>[ap]m)? ?(?:(?P<utc>z|utc)|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_MONTH, _WEEKDAY = r"(?P<month>[a-z]{3,9})\.?", r"(?:[a-z]{3,9},? )??"
_SPELLINGS = [
    re.compile(pattern + _TIME, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)([-/]|\. ?)(?P<next>\d\d?)\2(?P<year>\d{4})",
        r"(?P<first>\d\d?)([-/]|(?<=\d\d)\.(?=\d\d))(?P<next>\d\d?)\2(?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? {_YEAR}",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    )
]
_FULL_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTHS_AND_QUARTERS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",
        rf"{_FULL_YEAR}(?:/|-?m|-(?=\d$))(?P<month>\d\d?)",
        rf"{_MONTH}[-/ ,']{{0,2}}{_FULL_YEAR}",
        rf"{_FULL_YEAR}[-/ ]?{_MONTH}",
        r"(?P<month>[a-z]{3,9})(?:[-/]| ?'| )?(?P<year>\d\d)",
        rf"{_FULL_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]{_FULL_YEAR}",
    )
]
_MONTH_OR_DAY = re.compile(r"(?i)[a-z]{3,9}[-/ ]?(\d\d)")  # Jul-25 could also be 25 July.
# Forms that are dates only in a column that is known to hold dates, and how to spell them out.
_AS_NUMBERS = [
    (re.compile(r"(\d{4})(\d\d)(\d\d)(?:\.0+)?"), r"\1-\2-\3"),
    (re.compile(r"((?:19|20)\d\d)(\d\d)(?:\.0+)?"), r"\1-\2"),
    (re.compile(r"(\d\d)\.((?:19|20)\d\d)"), r"\2-\1"),
]
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_SERIAL_EPOCH = datetime(1899, 12, 30)
# Counted from 1960, as SAS and Stata do, this many days would end in 2042.
_SURELY_A_SPREADSHEET = 30_000
# ISO 8601's other forms: weeks, days of the year, and those without separators.
_ISO = r"^(19|20)\d\d(-?w\d\d(-?[1-7])?|-\d{3}|(-\d\d-\d\d|\d{3,4})t\d\d)(t?[-+:.,z\d]*)$"
_ANY_MONTH = "(" + "|".join(MONTHS) + ")"
LOOKS_LIKE = "(?i)" + "|".join(
    [
        r"^\d{1,4}[-/.] ?\d{1,2}[-/.]",
        r"\d.*[a-z]{3}.*\d\d",
        r"[a-z]{3}.* \d.*\d\d",
        rf"^\d{{4}}[-/ ]?([-/mq]\d\d?|{_ANY_MONTH})$",
        r"^(\d\d?[-/]|q\d[-/ ])\d{4}$",
        rf"^{_ANY_MONTH}[-/ ,.']{{0,3}}\d\d(\d\d)?$",
        _ISO,
    ]
)
_NO_DATE = (np.nan,) * 4


@dataclass(frozen=True)
class DateScan:
    """Each text read day-first (True) and month-first (False); NaN where that fails."""

    written: dict[bool, np.ndarray]  # the time on the clock, whatever its zone
    offsets: np.ndarray  # in days ahead of UTC, and NaN without a zone
    short_years: np.ndarray  # the distinct years that have two digits

    @property
    def days(self) -> dict[bool, np.ndarray]:
        """Return the readings in UTC."""
        return {order: times - np.nan_to_num(self.offsets) for order, times in self.written.items()}

    @property
    def dated(self) -> np.ndarray:
        return self.fits(True) | self.fits(False)

    @property
    def order_matters(self) -> np.ndarray:
        return self.dated & (self.written[True] != self.written[False])

    def fits(self, day_first: bool) -> np.ndarray:
        return ~np.isnan(self.written[day_first])

    def orders(self) -> set[bool]:
        """Return the orders that some text can only be read in."""
        return {
            order for order in (True, False) if (self.fits(order) & ~self.fits(not order)).any()
        }

    def suits(self, first_year: int) -> bool:
        """Say whether the usual century gives the two-digit years what `first_year` does."""
        return all(
            centuries.in_window(year, first_year)
            == centuries.in_window(year, centuries.USUAL_FIRST_YEAR)
            for year in self.short_years
        )


def scan(
    texts: list[str], first_year: int = centuries.USUAL_FIRST_YEAR, known_to_be_dates: bool = False
) -> DateScan:
    """Return the readings of the texts, with two-digit years from `first_year` on."""
    readings = np.array([_read(text, first_year) for text in texts]).reshape(-1, 4)
    if _are_days_of_the_year(texts, known_to_be_dates) or _are_fiscal_years(texts):
        readings[:] = np.nan
    day_first, month_first, offsets, short_years = readings.T
    short_years = np.unique(short_years[~np.isnan(short_years)])
    return DateScan({True: day_first, False: month_first}, offsets, short_years)


def spelt_out(texts: list[str], from_workbook: bool, first_year: int | None) -> list[str]:
    """Return the texts with 20250731, 202507 and a spreadsheet's serial dates in ISO's form.

    SAS and Stata count days from another year, so a small serial number is only taken if it comes
    from a workbook, or if it falls in the middle of the hundred years from `first_year`.
    """
    serials = {text: float(text.replace(",", ".")) for text in texts if _SERIAL.fullmatch(text)}
    if serials and not from_workbook:
        middle = float(np.median(list(serials.values())))
        as_audited = first_year is not None and abs(1900 + middle / 365.25 - first_year - 50) < 30
        if middle < _SURELY_A_SPREADSHEET and not as_audited:
            serials = {}

    def spell_out(text: str) -> str:
        if text in serials:
            return str(_SERIAL_EPOCH + timedelta(seconds=round(serials[text] * 86_400)))
        for form, iso in _AS_NUMBERS:
            if match := form.fullmatch(text):
                return match.expand(iso)
        return text

    return list(map(spell_out, texts))


def _are_fiscal_years(texts: list[str]) -> bool:
    """Say whether the texts are years such as 2010/11 and 2011/12, and so are no months."""
    matches = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", text) for text in texts)
    return len(texts) > 1 and all(match and int(match[2]) == int(match[1]) + 1 for match in matches)


def _are_days_of_the_year(texts: list[str], known_to_be_dates: bool) -> bool:
    """Say whether texts such as Jul-25 run through the days of a month, and so are no months."""
    numbers = set()
    for text in texts:
        if not (match := _MONTH_OR_DAY.fullmatch(text)):
            return False
        numbers.add(int(match[1]))
    if not numbers or min(numbers) < 1 or max(numbers) > 31:
        return False
    reaches_ahead = max(numbers) > date.today().year % 100 + 1
    return reaches_ahead and (len(numbers) > 12 or not known_to_be_dates and min(numbers) < 15)


def from_parts(year: float, month: float, day: float) -> float:
    if np.isnan([year, month, day]).any() or not (1 <= year <= 9999 and 1 <= month <= 12):
        return np.nan
    if not 1 <= day <= calendar.monthrange(int(year), int(month))[1]:
        return np.nan
    return float((datetime(int(year), int(month), int(day)) - EPOCH).days)


def _read(text: str, first_year: int) -> tuple[float, ...]:
    """Return the time day-first and month-first, its offset, and its year if that is short."""
    text = " ".join(text.lower().split())
    matches = (spelling.fullmatch(text) for spelling in (*_SPELLINGS, *_MONTHS_AND_QUARTERS))
    match = next(filter(None, matches), None)
    part = match.groupdict() if match else {}
    if not part or part.get("hour") == "24":
        return _iso(text)
    year = int(part["year"])
    short_year = np.nan
    if len(part["year"]) == 2:
        short_year = year
        year = centuries.in_window(year, first_year)
    if "first" in part:
        first = int(part["first"])
        following = int(part["next"])
        day_first = _days(part, year, following, first)
        return day_first, _days(part, year, first, following), _offset(part), short_year
    if "quarter" in part:
        month = 3 * int(part["quarter"]) - 2
    else:
        month = int(part["month"]) if part["month"].isdigit() else MONTHS.get(part["month"], 0)
    days = _days(part, year, month, int(part.get("day", 1)))
    return days, days, _offset(part), short_year


def _iso(text: str) -> tuple[float, ...]:
    if not re.match(_ISO, text.replace(" ", "t")):
        return _NO_DATE
    try:
        moment = isoparse(text.upper())
        offset = moment.utcoffset()
    except (ValueError, OverflowError):
        return _NO_DATE
    days = (moment.replace(tzinfo=None) - EPOCH) / timedelta(days=1)
    return days, days, np.nan if offset is None else offset / timedelta(days=1), np.nan


def _days(part: dict[str, str], year: int, month: int, day: int) -> float:
    hour = int(part.get("hour") or 0)
    if part.get("half"):
        hour = hour % 12 + 12 * (part["half"] == "pm")
    minute = int(part.get("minute") or 0)
    try:
        moment = datetime(year, month, day, hour, minute, int(part.get("second") or 0))
    except (ValueError, OverflowError):
        return np.nan
    return (moment - EPOCH) / timedelta(days=1)


def _offset(part: dict[str, str]) -> float:
    if not part.get("zone"):
        return 0 if part.get("utc") else np.nan
    minutes = int(part["zone"][0] + (part["zone_minutes"] or "0"))
    return (60 * int(part["zone"]) + minutes) / 1440

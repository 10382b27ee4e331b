"""Stored form of the search for weak segments."""

from xaudit.checks.screening.records import Shift
from xaudit.records import Estimate, Record


class Segment(Record):
    feature: str
    text: str
    rows: int
    error: float
    ratio: Estimate  # to the whole; the interval allows for the number of segments searched


class Segments(Record):
    metric: str
    error: float
    searched: int
    worst: list[Segment]
    score_drift: Shift

"""A model's results in one period of time."""

from xaudit.core.records import Estimate, Number, Record, Value
from xaudit.data.records import if_set
from xaudit.data.settings import Every


class Period(Record):
    start: Value
    every: Every | None = None  # none for a range of numbers, or for rows without dates
    rows: int
    labelled: int
    metrics: dict[str, Estimate]  # empty where too few rows have a label
    predicted: Number  # the mean, of the class or amount that the report is about
    levels: dict[str, Estimate] = {}  # observed over predicted: by class, of two for the rarer
    bias: Estimate | None = if_set()  # of a regression: actual minus predicted
    flagged: Estimate | None = None  # the share of rows that are decided for that class
    score_drift: Estimate | None = None
    input_drift: dict[str, Number] = {}  # stability indices

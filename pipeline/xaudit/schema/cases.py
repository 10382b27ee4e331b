"""The rows that local explainers speak about."""

from xaudit.records import Array, Record, Value
from xaudit.schema.results import Explanation


class Case(Record):
    """A row that the local methods explain. `row` counts external-test rows from 0."""

    row: int
    id: str
    reasons: list[str]
    values: dict[str, Value]
    prediction: Array
    decision: str | None
    actual: Value
    output: int  # the class that the row's figures show


class Cases(Explanation):
    cases: list[Case]

"""What changed between two runs."""

from typing import Literal

from xaudit.analysis.schema.findings import Finding
from xaudit.core.records import Estimate, Record


class MetricChange(Record):
    before: Estimate
    after: Estimate
    # This is paired on the shared rows, and is there only if they are most of the test.
    difference: Estimate | None = None


State = Literal["new", "worse", "unchanged", "better", "resolved", "no longer testable"]


class FindingChange(Record):
    id: str
    state: State
    before: Finding | None
    after: Finding | None


class Migration(Record):
    """How many of the rows that both external tests share went from each grade to each other."""

    edges: tuple[list[float], list[float]]
    rows: list[list[int]]  # [grade before, grade after]


class ModelChange(Record):
    against: str  # The name of the earlier model.
    verdicts: tuple[str, str]
    metrics: dict[str, MetricChange]
    importance_method: str | None
    importance: dict[str, tuple[float, float]]  # Shares of the total, before and after.
    shapes: dict[str, tuple[str, str]]
    curve_shifts: dict[str, float]
    shared_rows: int
    flipped_rows: int | None
    mean_shift: float | None
    findings: list[FindingChange]  # Every finding that either run raised.
    migration: Migration | None = None


class Comparison(Record):
    baseline: str  # The earlier run's fingerprint.
    champions: tuple[str | None, str | None]
    data: list[str]
    models: dict[str, ModelChange]

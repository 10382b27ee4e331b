"""The stored record of what changed from an earlier run, the *baseline*, to a later one.

Wherever a field holds a pair, the earlier run's value comes first. *Shared rows* are those that
are in the test sets of both runs.
"""

from typing import Literal

from xaudit.analysis.schema.findings import Finding
from xaudit.core.records import Estimate, Record

# What became of a finding, in the order in which changes are listed.
State = Literal["new", "worse", "unchanged", "better", "resolved", "no longer testable"]


class MetricChange(Record):
    """One metric in both runs."""

    before: Estimate
    after: Estimate
    # After minus before, from a paired bootstrap on the shared rows. It is None unless those rows
    # make up most of the test set.
    difference: Estimate | None = None


class FindingChange(Record):
    """What became of a finding that either run raised."""

    id: str
    state: State
    before: Finding | None  # None if the earlier run did not raise it
    after: Finding | None  # None if the later run has no finding on the same test


class Migration(Record):
    """How the shared rows moved between grades, which are bands of the predicted probability."""

    edges: tuple[list[float], list[float]]  # the probabilities that separate each run's grades
    rows: list[list[int]]  # the number of rows, by [grade before, grade after]


class Decided(Record):
    """How one model's decisions for the adverse class turned out on its test. Rows are weighted."""

    name: str  # the class, which is the positive one if the config names no adverse class
    events: float  # the rows of that class
    caught: float  # those of them that were decided for it
    false_alarms: float  # the other rows that were decided for it


class ModelChange(Record):
    """What changed from a model of the earlier run to one of the later."""

    against: str  # the name of the earlier model
    verdicts: tuple[str, str]
    metrics: dict[str, MetricChange]
    importance_method: str | None  # the explainer behind `importance`; None if they share none
    importance: dict[str, tuple[float, float]]  # by feature: its share of the total importance
    # For each feature whose partial dependence has visibly moved, these have the curve's two shapes
    # in words, and how far it has moved.
    shapes: dict[str, tuple[str, str]]
    curve_shifts: dict[str, float]
    shared_rows: int
    flipped_rows: int | None  # the shared rows whose decision changed; None without decisions
    mean_shift: float | None  # the mean size of the change in the shared rows' predictions
    findings: list[FindingChange]
    migration: Migration | None = None
    decided: tuple[Decided, Decided] | None = None
    dropped_inputs: list[str] = []  # the features that only the earlier model takes
    added_inputs: list[str] = []


class Comparison(Record):
    """All that changed between two runs."""

    baseline: str  # the earlier run's fingerprint
    champions: tuple[str | None, str | None]  # the name of the model that each run selected
    data: list[str]  # each change in the data, in words
    models: dict[str, ModelChange]  # by the later model's name

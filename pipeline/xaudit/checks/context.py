"""What a check's judge is handed: a sample of scored rows, and what that is held against.

In an audit, the sample is the test set: the rows that had no part in fitting or selecting the
model. In monitoring, it is one period of new rows, and the audit's test set is its reference.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from xaudit.analysis.planning_context import Settings_co
from xaudit.analysis.schema.results import AllRows, ModelResults, Results
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.policy import AUDIT_POLICY, Policy
from xaudit.core import wording
from xaudit.core.records import Estimate, Record
from xaudit.data.records import DataSummary
from xaudit.data.rows import MIN_CLUSTERS
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.clusters import critical_value
from xaudit.metrics.records import Performance
from xaudit.metrics.scorer import Metric

AnyRecord = TypeVar("AnyRecord", bound=Record)

# Intervals are widened for this many tests. It is the same for every period, so that a month's
# findings do not depend on how many months are monitored at once.
_TESTS_OF_A_SAMPLE = 20
_MOST_LISTED_COLUMNS = 5  # A longer listing ends in a count, such as "and 3 others".


@dataclass(frozen=True)
class Sample:
    """What was measured on some rows: an audit's test set, or a monitored period.

    It holds records and no rows, so that a verdict can be traced to what is stored.
    """

    rows: int
    # The number of independent observations behind the intervals. These are groups or dates where
    # the split has enough of them, and otherwise rows.
    clusters: int
    metrics: Mapping[str, Estimate]  # by the metric's name
    records: Sequence[Record]
    # This is false if every row of an audit is in the test, so that none is left to compare with.
    has_earlier_rows: bool = True
    labelled_rows: int = 0  # how many of a period's rows have a label
    is_all_rows: bool = False  # Whether an audit's small test has had further rows added to it.

    @classmethod
    def of_external_test(cls, results: Results, model: ModelResults) -> "Sample":
        """Return an audit's sample, with every record of the model and of the data."""
        records: list[Record] = []
        for holder in (model, model.explanations, results):
            records += [value for _, value in holder.fields() if isinstance(value, Record)]
        test = results.data.parts["test"]
        return cls(
            rows=test.rows,
            clusters=test.units if test.units >= MIN_CLUSTERS else test.rows,
            metrics=model.metrics,
            records=records,
            has_earlier_rows="train" in results.data.parts,
        )

    def on_all_rows(self, all_rows: AllRows) -> "Sample":
        """Return an audit's sample with the records on all rows in the place of the test's own."""
        rows = self.rows + all_rows.rows
        sample = replace(
            self.with_records(*all_rows.records()),
            rows=rows,
            clusters=round(self.clusters * rows / self.rows),
            is_all_rows=True,
        )
        performance = sample.find(Performance)
        return sample.with_metrics(performance.metrics) if performance else sample

    def with_records(self, *records: Record) -> "Sample":
        """Return a copy with these further records, which `find` prefers to the existing ones."""
        return replace(self, records=[*records, *self.records])

    def with_metrics(self, metrics: Mapping[str, Estimate]) -> "Sample":
        """Return a copy whose metrics are replaced by these."""
        return replace(self, metrics=metrics)

    def find(self, kind: type[AnyRecord]) -> AnyRecord | None:
        """Return the record of this type, or None if it was not measured."""
        return next((record for record in self.records if isinstance(record, kind)), None)


@dataclass(frozen=True)
class CheckContext(Generic[Settings_co]):
    """All that a check's judge is handed, besides its limits."""

    data: DataSummary
    model: ModelResults  # In a period, it has the model's fit and threshold, and no figures.
    sample: Sample
    setup: ModelSetup
    settings: Settings_co  # the check's own keys under `checks`
    policy: Policy = AUDIT_POLICY
    reference: Sample | None = None  # for a period, its audit's test set; None in an audit
    earlier: Sequence[Sample] = ()  # for a period, up to two just before it, from the latest
    failed_models: Collection[str] = ()  # the run's simpler models whose verdict is "fail"
    # The definition of each known metric, which includes those of plug-ins.
    metrics: Mapping[str, Metric] = field(default_factory=METRICS.copy)

    def find(self, kind: type[AnyRecord]) -> AnyRecord | None:
        """Return the sample's record of this type, or None if it was not measured."""
        return self.sample.find(kind)

    def multiplicity_factor(self, repeats: int = 1, already_allowed_for: int = 1) -> float:
        """Return the factor that widens a 95% interval to allow for all the tests of a sample.

        This is Bonferroni's correction, as a ratio of critical values. `repeats` is how often the
        check makes this test, such as once for each class. `already_allowed_for` is the number of
        simultaneous tests for which the interval was widened when it was measured.

        With many rows, 20 tests raise the critical value from 1.96 to 3.02, a factor of 1.54.
        """
        tests = _TESTS_OF_A_SAMPLE * repeats * already_allowed_for
        clusters = self.sample.clusters
        return critical_value(clusters, tests) / critical_value(clusters, already_allowed_for)

    @property
    def is_period(self) -> bool:
        """Return whether the sample is a monitored period, and not an audit's test set."""
        return self.reference is not None

    @property
    def inputs(self) -> set[str]:
        """Return the names of the features that the model takes.

        A loaded model may take only some of the data's, and a column of scores takes none.
        """
        return set(self.model.input_features)

    def label_of(self, column: str) -> str:
        """Return what the report calls a column."""
        return self.setup.labels.get(column, column)

    def listing_of(self, columns: Iterable[str]) -> str:
        """Return the labels of these columns as "a, b and c"."""
        return wording.listing(map(self.label_of, columns), most=_MOST_LISTED_COLUMNS)

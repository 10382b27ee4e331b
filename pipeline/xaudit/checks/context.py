"""What a check judges: a sample of scored rows, and what it is held against."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from xaudit.analysis.planning_context import Settings_co
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.policy import AUDIT_POLICY, Policy
from xaudit.core import wording
from xaudit.core.records import Estimate, Record
from xaudit.data.records import DataSummary
from xaudit.data.rows import MIN_CLUSTERS
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.clusters import critical_value
from xaudit.metrics.scorer import Metric

AnyRecord = TypeVar("AnyRecord", bound=Record)


@dataclass(frozen=True)
class Sample:
    """What was measured on some rows: an audit's external test, or a monitored period.

    It holds records and no rows, so that a verdict can be traced to what is stored.
    """

    rows: int
    clusters: int  # the independent groups, dates or rows behind the intervals of its outcomes
    metrics: Mapping[str, Estimate]
    records: Sequence[Record]
    has_earlier_rows: bool = True  # with which its inputs can be compared

    @classmethod
    def of_external_test(cls, results: Results, model: ModelResults) -> "Sample":
        """Return an audit's sample, with every record of the model and of the data."""
        test = results.data.parts["test"]
        values = [value for holder in (model, model.explanations, results) for _, value in holder]
        return cls(
            rows=test.rows,
            clusters=test.units if test.units >= MIN_CLUSTERS else test.rows,
            metrics=model.metrics,
            records=[value for value in values if isinstance(value, Record)],
            has_earlier_rows="train" in results.data.parts,
        )

    def with_records(self, *records: Record) -> "Sample":
        """Return the sample with these further records, which are found before its own."""
        return replace(self, records=[*records, *self.records])

    def with_metrics(self, metrics: Mapping[str, Estimate]) -> "Sample":
        """Return the sample with these metrics in the place of its own."""
        return replace(self, metrics=metrics)

    def find(self, kind: type[AnyRecord]) -> AnyRecord | None:
        """Return the record of this type, or None if it was not measured."""
        return next((record for record in self.records if isinstance(record, kind)), None)


@dataclass(frozen=True)
class CheckContext(Generic[Settings_co]):
    """All that a check is handed, besides its limits."""

    data: DataSummary
    model: ModelResults  # In a period, it has the model's fit and threshold, and no figures.
    sample: Sample
    setup: ModelSetup
    settings: Settings_co  # the check's own keys under `checks`
    policy: Policy = AUDIT_POLICY
    reference: Sample | None = None  # for a period, the external test of its audit
    metrics: Mapping[str, Metric] = field(default_factory=METRICS.copy)  # plug-ins' included

    def find(self, kind: type[AnyRecord]) -> AnyRecord | None:
        """Return the sample's record of this type, or None if it was not measured."""
        return self.sample.find(kind)

    def multiplicity_factor(self, repeats: int = 1, already_allowed_for: int = 1) -> float:
        """Return what widens a 95% interval so that it allows for all the tests of a run.

        `repeats` is how often the check makes this test, such as once for each class. The
        interval may be wide enough for `already_allowed_for` tests as it is.
        """
        tests = self.policy.tests_in_a_run * repeats * already_allowed_for
        clusters = self.sample.clusters
        return critical_value(clusters, tests) / critical_value(clusters, already_allowed_for)

    @property
    def knows_training(self) -> bool:
        """Return whether it is known which rows the model was fitted on."""
        return bool(self.model.fit and self.model.fit.parts)

    @property
    def inputs(self) -> set[str]:
        """Return the features that the model takes. A loaded one may not take them all."""
        if self.model.fit is None:
            return set()
        return {spec.feature for spec in self.model.fit.card.inputs}

    def named(self, features: Iterable[str]) -> str:
        """Return these features as a list in words, by the labels that the report gives them."""
        labels = self.setup.labels
        return wording.listing((labels.get(name, name) for name in features), most=5)

"""results.json: every number of a run."""

import builtins
from typing import ClassVar, Self, TypeVar

from pydantic import computed_field

from xaudit.analysis.schema.comparison import Comparison
from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.analysis.schema.masking import Mask
from xaudit.analysis.schema.monitoring import ModelMonitoring, Monitoring
from xaudit.core.records import FORMAT, Array, Estimate, Format, Number, Record, Value
from xaudit.data.records import DataSummary, if_set
from xaudit.metrics.records import Performance
from xaudit.metrics.thresholds import ThresholdSource
from xaudit.models.records import FastPath, Fit, Retraining, Selection

Found = TypeVar("Found", bound=Record)


class Explanation(Record):
    path: str = "general"  # which code made the numbers: general, tree kernels or closed form


class Ranked(Explanation):
    """Of a method that ranks the features."""

    title: ClassVar[str]  # within a sentence

    def importances(self) -> dict[str, float]:
        raise NotImplementedError


class Explanations(Record):
    """By explainer. One that did not run is null."""

    def rankings(self) -> dict[str, Ranked]:
        return {name: record for name, record in self if isinstance(record, Ranked)}


class MethodPair(Record):
    methods: tuple[str, str]
    rank_correlation: Number
    top_overlap: float


class Dispute(Record):
    feature: str
    ranks: dict[str, float]
    cause: str


class Agreement(Record):
    top: int
    ranks: dict[str, dict[str, float]]
    pairs: list[MethodPair]
    disputes: list[Dispute]
    curve_gaps: dict[str, float]  # features whose ALE and partial dependence disagree


class ModelResults(Record):
    type: str
    file: str  # the stem of its report and of its files under models/
    selection: Selection | None = None
    retraining: Retraining | None = None
    fit: Fit | None = None
    threshold: float | None = None
    threshold_source: ThresholdSource | None = None
    fast_path: FastPath | None = None
    performance: Performance | None = None
    explanations: Explanations = Explanations()
    agreement: Agreement | None = None
    failures: dict[str, str] = {}  # by stage
    left_out: list[str] = []  # methods that were switched off
    impossible: dict[str, str] = if_set({})  # by stage: why the model's form does not allow it
    findings: list[Finding] = []
    unsettled: list[Finding] = []  # further tests that did not pass clearly; for comparisons
    verdict: Verdict = "incomplete"
    watch: ModelMonitoring | None = if_set()  # in a monitoring run

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metrics(self) -> dict[str, Estimate]:
        return found.metrics if (found := self.performance or self.watch) else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def importance(self) -> dict[str, dict[str, float]]:
        return {name: one.importances() for name, one in self.explanations.rankings().items()}

    def find(self, kind: builtins.type[Found], *also: Record) -> Found | None:
        """The record of this type, if an explainer or a check has made one."""
        records = (one for holder in (self, self.explanations, *also) for _, one in holder)
        return next((one for one in records if type(one) is kind), None)


class WhatIfPrediction(Record):
    """A row's prediction with the features that the user asked to set."""

    row: int
    changes: dict[str, Value]
    prediction: Array
    decision: str | None

    def masked(self, mask: Mask) -> Self:
        """Return the record without the values that hidden features were set to."""
        return self.model_copy(update={"changes": mask.row(self.changes)})


class NewRows(Record):
    """explanation.json, written by `xaudit explain`."""

    format: Format = FORMAT
    run: str  # its fingerprint
    model: str
    notes: list[str]
    explanations: Explanations
    what_ifs: list[WhatIfPrediction]


class Results(Record):
    format: Format = FORMAT
    name: str
    verdict: Verdict  # the worst of the champion's and the loaded models'
    champion: str | None
    data: DataSummary
    models: dict[str, ModelResults]
    deployment: Fit | None = None
    comparison: Comparison | None = None
    monitoring: Monitoring | None = if_set()  # only in a monitoring run

    def data_for(self, model: ModelResults) -> DataSummary:
        return self.data.scored(not model.fit or model.fit.card.probabilities)

    @property
    def failed(self) -> bool:
        return any(model.failures for model in self.models.values())

    @property
    def decisive(self) -> list[str]:
        """The models that the run's verdict is about: those in production, then the champion."""
        loaded = [name for name, model in self.models.items() if model.type == "loaded"]
        return list(dict.fromkeys([*loaded, self.champion or next(iter(self.models))]))

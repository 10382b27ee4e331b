"""results.json, which holds every number of a run, and explanation.json of `xaudit explain`.

The classes here have the fields that do not depend on which explainers and checks exist.
`xaudit.runs.formats` subclasses them, and adds a field for the record of each explainer and check.
Code that needs such a record asks for it by its class, with `ModelResults.find`.
"""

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
from xaudit.models.records import FastPath, Fit, FurtherRows, Retraining, Selection

RecordT = TypeVar("RecordT", bound=Record)


class Explanation(Record):
    """The base of every explainer's record."""

    # Which code made the numbers: "general" asks the model itself for predictions, "tree kernels"
    # are xaudit's compiled routines for trees, and "closed form" is a formula.
    path: str = "general"


class Ranked(Explanation):
    """The base of the records of explainers that rank the features."""

    title: ClassVar[str]  # The method's name, as it is written within a sentence.

    def importances(self) -> dict[str, float]:
        """Return each feature's importance by its name. A larger one matters more."""
        raise NotImplementedError


class Explanations(Record):
    """A model's explanations, with a field for each explainer. One that did not run is None."""

    def rankings(self) -> dict[str, Ranked]:
        """Return the records that rank the features, by the explainer's name."""
        return {name: record for name, record in self if isinstance(record, Ranked)}


class MethodPair(Record):
    """How well two explainers agree on the order of the features."""

    methods: tuple[str, str]
    rank_correlation: Number
    top_overlap: float  # The share of the leading features that the two have in common.


class Dispute(Record):
    """A feature that the explainers rank very differently."""

    feature: str
    ranks: dict[str, float]  # By explainer. The most important feature has the rank 1.
    cause: str  # The reason in words, or empty if none was shown.


class Agreement(Record):
    """How far a model's explainers agree with each other."""

    top: int  # How many features count as the leading ones.
    ranks: dict[str, dict[str, float]]  # By explainer, and then by feature.
    pairs: list[MethodPair]
    disputes: list[Dispute]
    # For each feature whose ALE and partial dependence disagree, the gap between the two curves.
    curve_gaps: dict[str, float]
    agreeing_curves: list[str] = []  # The features whose two curves are shown to agree.


class AllRows(FurtherRows):
    """The measurements that were made again on the test set together with further rows.

    It has a field for each such measurement, which is None if that was not made.
    """

    def records(self) -> list[Record]:
        """Return the measurements that were made."""
        return [record for _, record in self.fields() if isinstance(record, Record)]


class ModelResults(Record):
    """All that a run found for one model. A record is None if its stage did not run or failed."""

    type: str  # The config's `type`, or "loaded" for a model that the user supplied.
    file: str  # The stem of the name of its report, and of its files under models/.
    selection: Selection | None = None
    retraining: Retraining | None = None
    fit: Fit | None = None
    threshold: float | None = None  # None unless the task is binary.
    threshold_source: ThresholdSource | None = None
    fast_path: FastPath | None = None
    performance: Performance | None = None
    all_rows: AllRows | None = if_set()  # None unless the test set is small.
    explanations: Explanations = Explanations()
    agreement: Agreement | None = None
    failures: dict[str, str] = {}  # The error of each stage that failed.
    left_out: list[str] = []  # The explainers that were switched off.
    impossible: dict[str, str] = if_set({})  # By stage: why the model's form does not allow it.
    findings: list[Finding] = []
    # Tests that get no line in the report, but did not pass clearly. Later comparisons read them.
    unsettled: list[Finding] = []
    verdict: Verdict = "incomplete"
    # The model's monitored periods and open findings. Only a monitoring run has this.
    watch: ModelMonitoring | None = if_set()

    @property
    def is_loaded(self) -> bool:
        """Return whether the user supplied this model. Otherwise xaudit trained it."""
        return self.type == "loaded"

    @property
    def input_features(self) -> list[str]:
        """Return the features that the model takes, each once. Without a fit there are none."""
        inputs = self.fit.card.inputs if self.fit else []
        return list(dict.fromkeys(model_input.feature for model_input in inputs))

    @property
    def knows_training(self) -> bool:
        """Return whether it is known which rows the model was fitted on."""
        return bool(self.fit and self.fit.parts)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metrics(self) -> dict[str, Estimate]:
        """Return the metrics by name: on the test set, or on a monitoring run's rows."""
        measured = self.performance or self.watch
        return measured.metrics if measured else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def importance(self) -> dict[str, dict[str, float]]:
        """Return the features' importances, by explainer and then by feature."""
        rankings = self.explanations.rankings()
        return {explainer: ranking.importances() for explainer, ranking in rankings.items()}

    # Within this class, `type` is the field above, so the built-in needs its full name.
    def find(self, kind: builtins.type[RecordT], *also: Record) -> RecordT | None:
        """Return the record of exactly this class, or None if no stage has made one.

        The fields of this record are searched, then the explanations, and then the fields of the
        records in `also`.
        """
        for holder in (self, self.explanations, *also):
            for _, record in holder:
                if type(record) is kind:
                    return record
        return None


class WhatIfPrediction(Record):
    """A row's prediction after the user has set some of its features to other values."""

    row: int  # The row's position among the explained rows.
    changes: dict[str, Value]  # The new values, by feature.
    prediction: Array  # [output]
    decision: str | None  # The class that would be decided, or None in a regression.

    def masked(self, mask: Mask) -> Self:
        """Return the record without the values that hidden features were set to."""
        return self.model_copy(update={"changes": mask.row(self.changes)})


class NewRows(Record):
    """explanation.json: what `xaudit explain` found for rows that were not in the audit."""

    format: Format = FORMAT
    run: str  # The audit's fingerprint.
    model: str
    notes: list[str]  # Cautions for the reader.
    explanations: Explanations
    what_ifs: list[WhatIfPrediction]


class Results(Record):
    """results.json: the data's description, and each model's results."""

    format: Format = FORMAT
    name: str
    verdict: Verdict  # The worst among those of the loaded models, or else the champion's.
    champion: str | None  # The trained model that was selected, or None if there is none.
    data: DataSummary
    models: dict[str, ModelResults]
    deployment: Fit | None = None  # The champion fitted on all rows, if the config asks for that.
    comparison: Comparison | None = None  # The changes since the config's `baseline` run.
    monitoring: Monitoring | None = if_set()  # Only a monitoring run has this.

    def data_for(self, model: ModelResults) -> DataSummary:
        """Return the data's description, set to say whether this model gives probabilities."""
        if model.fit is None:
            return self.data.scored(probabilities=True)
        return self.data.scored(model.fit.card.probabilities, model.fit.card.is_negated)

    @property
    def failed(self) -> bool:
        """Return whether any stage of any model failed."""
        return any(model.failures for model in self.models.values())

    @property
    def decisive(self) -> list[str]:
        """Return the models that the run's verdict is about: the loaded ones, or else the champion.

        Beside a loaded model, which is in production, the trained ones are only challengers.
        """
        loaded = [name for name, model in self.models.items() if model.is_loaded]
        # There is no champion if none could be selected.
        return loaded or [self.champion or next(iter(self.models))]

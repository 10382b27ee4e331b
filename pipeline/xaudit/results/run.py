"""results.json: every number of a run."""

from typing import Literal

from pydantic import computed_field

from xaudit.results import explanations as methods
from xaudit.results.base import Array, Estimate, Record, Value
from xaudit.results.comparison import Comparison
from xaudit.results.data import DataSummary
from xaudit.results.evidence import Challenge, Fairness, Monotone, Screening, Segments
from xaudit.results.findings import Finding, Verdict
from xaudit.results.models import FastPath, Fit, Performance, Retraining, Selection

RANKING_METHODS = {
    "shap": "SHAP",
    "permutation": "permutation",
    "pdp": "partial dependence",
    "ale": "ALE",
}


class Explanations(Record):
    """By stage name. A method that did not run is null."""

    cases: methods.Cases | None = None
    pdp: methods.PartialDependence | None = None
    ale: methods.Effects | None = None
    permutation: methods.Permutation | None = None
    surrogate: methods.Surrogates | None = None
    shap: methods.Shap | None = None
    ice: methods.Ice | None = None
    lime: methods.Lime | None = None
    counterfactuals: methods.Counterfactuals | None = None
    coefficients: methods.Coefficients | None = None
    tree: methods.OwnTree | None = None
    tree_cases: methods.TreeCases | None = None
    exemplars: methods.Exemplars | None = None
    reasons: methods.Reasons | None = None

    def importance(self) -> dict[str, dict[str, float]]:
        found = {name: getattr(self, name) for name in RANKING_METHODS}
        return {name: record.importances() for name, record in found.items() if record}


class ModelResults(Record):
    type: str
    file: str  # the stem of its report and of its files under models/
    selection: Selection | None = None
    retraining: Retraining | None = None
    fit: Fit | None = None
    threshold: float | None = None
    fast_path: FastPath | None = None
    performance: Performance | None = None
    challenge: Challenge | None = None
    segments: Segments | None = None
    fairness: Fairness | None = None
    monotone: Monotone | None = None
    explanations: Explanations = Explanations()
    agreement: methods.Agreement | None = None
    failures: dict[str, str] = {}  # by stage
    left_out: list[str] = []  # methods that were switched off
    findings: list[Finding] = []
    verdict: Verdict = "incomplete"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metrics(self) -> dict[str, Estimate]:
        return self.performance.metrics if self.performance else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def importance(self) -> dict[str, dict[str, float]]:
        return self.explanations.importance()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counterfactuals(self) -> list[methods.Counterfactual]:
        return self.explanations.counterfactuals.items if self.explanations.counterfactuals else []


class Supposed(Record):
    """A row's prediction with the features that the user asked to set."""

    row: int
    changes: dict[str, Value]
    prediction: Array
    decision: str | None


class NewRows(Record):
    """explanation.json, written by `xaudit explain`."""

    format: Literal[1] = 1
    run: str  # its fingerprint
    model: str
    notes: list[str]
    explanations: Explanations
    what_ifs: list[Supposed]


class Results(Record):
    format: Literal[1] = 1
    name: str
    verdict: Verdict  # the worst of the champion's and the loaded models'
    champion: str | None
    data: DataSummary
    screening: Screening | None
    models: dict[str, ModelResults]
    deployment: Fit | None = None
    comparison: Comparison | None = None

    @property
    def failed(self) -> bool:
        return any(model.failures for model in self.models.values())

    @property
    def decisive(self) -> list[str]:
        """The models that the run's verdict is about: those in production, then the champion."""
        loaded = [name for name, model in self.models.items() if model.type == "loaded"]
        return list(dict.fromkeys([*loaded, self.champion or next(iter(self.models))]))

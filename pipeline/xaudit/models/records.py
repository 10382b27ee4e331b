"""A model's selection, fit and inputs, as they are stored."""

from typing import Any, Literal, Self, get_args

from xaudit.core.records import Estimate, Number, Record
from xaudit.data.records import if_set
from xaudit.metrics.records import ByMetric
from xaudit.metrics.thresholds import Threshold, ThresholdSource

Form = Literal["linear", "tree", "other"]
TargetLink = Literal["identity", "log", "log1p"]


class Input(Record):
    """One column as the estimator receives it."""

    feature: str
    role: Literal["value", "code", "level", "missing"]
    levels: list[str | None] = []  # "code": in code order; "level": the one that gives 1
    given_as: list[bool | int | float | str] | None = None  # "code": in place of 0, 1, ...
    name: str | None = None  # set where the estimator takes a data frame
    dtype: Literal["plain", "category", "date", "date text"] = "plain"
    fill: float | None = None
    center: float = 0.0
    scale: float = 1.0
    raw: dict[str, Any] | None = if_set()  # for a served model: how it departs from the feature's


class Served(Record):
    """How to open a model that is asked for its predictions on the file's own values."""

    kind: str  # also the suffix of its copy in the run
    path: str | None = None  # for the forms that read files around them
    function: str | None = None
    python: str | None = None
    missing: float | None = None
    scores: list[str] = []  # the columns that stand in for a model
    coded: bool = False  # it decides the numbers 0, 1, ... and the config says what they mean
    labels: list[str] = if_set([])  # the labels that it decides, in its order, if it says them
    output: str | None = if_set()  # which of its outputs is the score
    rounds: Literal["best", "all"] = if_set("best")  # of an XGBoost booster that stopped early


class Calibrator(Record):
    """For one class, from the estimator's probability to the model's."""

    floor: float  # a probability is kept this far from 0 and 1
    slope: float = 1  # sigmoid: on the log-odds
    intercept: float = 0
    knots: tuple[list[float], list[float]] | None = None  # isotonic: joined by straight lines
    # Of a loaded model, whose decisions must stay as they are: its threshold before calibration.
    threshold: float | None = if_set()
    keeps_top_class: bool = if_set(False)  # the same, for more than two classes


class ModelCard(Record):
    """What it takes, beside the estimator's own file, to predict again."""

    library: str
    estimator: str
    inputs: list[Input]
    class_order: list[int] | None = None  # for each of our classes, the estimator's own position
    served: Served | None = if_set()
    # Only a loaded model and the stamp in a saved file have a threshold on their card.
    threshold: float | None = if_set()
    threshold_source: ThresholdSource | None = if_set()
    probabilities: bool = if_set(True)  # or else scores on a scale of its own
    form: Form = "other"  # as its library reports it
    calibrator: list[Calibrator] | None = if_set()  # by output, in the estimator's order
    recalibrator: list[Calibrator] | None = if_set()  # of a loaded model; by our own outputs
    link: TargetLink = if_set("identity")  # what the estimator's output is of the target

    @property
    def can_predict(self) -> bool:
        return not (self.served and self.served.scores)

    @property
    def complexity(self) -> int:
        """Return 0 for a linear model, 1 for a single tree, and 2 for anything else."""
        return get_args(Form).index(self.form)

    @property
    def resolved_threshold(self) -> Threshold | None:
        """Return the threshold together with its source, if the card has one."""
        return _threshold(self.threshold, self.threshold_source)

    def with_threshold(self, threshold: Threshold | None) -> Self:
        """Return a copy of the card with this threshold."""
        value, source = threshold or (None, None)
        return self.model_copy(update={"threshold": value, "threshold_source": source})


def _threshold(value: float | None, source: ThresholdSource | None) -> Threshold | None:
    return None if value is None or source is None else Threshold(value, source)


class Candidate(Record):
    params: dict[str, Any]
    score: Number
    fold_scores: list[Number]
    rounds: int | None
    threshold: float | None
    threshold_source: ThresholdSource | None = if_set()
    behind: Estimate | None = None  # the best candidate of all models, on the same rows

    @property
    def resolved_threshold(self) -> Threshold | None:
        """Return the threshold together with its source, if the target has two classes."""
        return _threshold(self.threshold, self.threshold_source)

    @property
    def within_noise(self) -> bool:
        return self.behind is not None and self.behind.low <= 0


class Selection(ByMetric):
    method: str
    candidates: list[Candidate]
    best: int

    @property
    def winner(self) -> Candidate:
        return self.candidates[self.best]


class Retraining(Record):
    """Both fits on the external test; `difference` is retrained minus train-only."""

    train_only: Number
    retrained: Number
    difference: Estimate
    reverted: bool


class Fit(Record):
    card: ModelCard
    parts: list[str]  # empty for a loaded model whose training rows are unknown
    rows: int
    warnings: list[str]


class FastPath(Record):
    path: str
    note: str
    single_tree: bool

"""Selection, retraining and performance."""

from typing import Any, Literal

from xaudit.results.base import Array, Estimate, Number, Record

METRIC_NAMES = {
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "r2": "R²",
    "rmse": "Root mean squared error",
    "mse": "Mean squared error",
    "mae": "Mean absolute error",
}
HEADLINE = {
    "regression": ("r2", "rmse", "mae"),
    "binary": ("roc_auc", "log_loss", "accuracy"),
    "multiclass": ("roc_auc", "log_loss", "accuracy"),
}
LOSSES = frozenset({"log_loss", "brier", "rmse", "mse", "mae"})


def metric_phrase(metric: str) -> str:
    """Its name within a sentence."""
    name = METRIC_NAMES[metric]
    return name if metric in ("roc_auc", "r2", "f1", "brier") else name.lower()


def gain(metric: str) -> int:
    """The sign that makes larger better."""
    return -1 if metric in LOSSES else 1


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


class ModelCard(Record):
    """What it takes, beside the estimator's own file, to predict again."""

    library: Literal["lightgbm", "sklearn", "xgboost"]
    estimator: str
    inputs: list[Input]
    class_order: list[int] | None = None  # for each of our classes, the estimator's own position

    @property
    def complexity(self) -> int:
        """0 for a linear model, 1 for a single tree, 2 for anything else."""
        if self.estimator.startswith(("Linear", "Logistic", "Ridge", "Lasso", "ElasticNet")):
            return 0
        return 1 if self.estimator.startswith("DecisionTree") else 2


class Candidate(Record):
    params: dict[str, Any]
    score: Number
    fold_scores: list[Number]
    rounds: int | None
    threshold: float | None


class Selection(Record):
    metric: str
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


class Curve(Record):
    x: Array
    y: Array


class Calibration(Record):
    predicted: Array
    observed: Array
    rows: list[int]
    slope: Estimate


class ClassPerformance(Record):
    name: str
    prevalence: float
    roc_auc: Number
    average_precision: Number
    roc: Curve
    precision_recall: Curve
    calibration: Calibration


class Residuals(Record):
    """Residual is actual minus predicted. `points` samples (predicted, actual)."""

    points: Curve
    edges: Array
    shares: Array
    mean: Estimate
    low: float
    high: float


class Performance(Record):
    metrics: dict[str, Estimate]
    baseline: dict[str, Estimate]
    skill: Estimate  # relative gain over the baseline, in the task's default metric
    training: dict[str, Number]
    resamples: int
    classes: list[ClassPerformance] = []
    confusion: Array | None = None  # weight by [actual, predicted]
    residuals: Residuals | None = None

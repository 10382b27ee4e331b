"""A model's measured performance, as it is stored."""

from typing import Any, Literal, Self

from pydantic import Field

from xaudit.core.records import Array, Estimate, Number, Record
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.scorer import Metric


class Curve(Record):
    """The points of a curve or a scatter plot."""

    x: Array
    y: Array


class Calibration(Record):
    """Observed against predicted values, in up to ten bands of equal weight by prediction."""

    predicted: Array  # each band's mean prediction
    observed: Array  # each band's mean outcome
    rows: list[int]  # each band's number of rows
    slope: Estimate  # the slope of the outcome on the prediction, which is 1 if calibrated
    # The mean outcome over the mean prediction. If most rows have the class, both means are those
    # of not having the class, and `rarer` is false.
    level: Estimate | None = None
    rarer: bool = True
    # Each band's observed minus predicted. The intervals hold for all bands together.
    gaps: list[Estimate] = []


class ClassPerformance(Record):
    """How well one class is told from the rest."""

    name: str
    prevalence: float
    roc_auc: Number
    average_precision: Number
    roc: Curve
    precision_recall: Curve
    calibration: Calibration | None  # Only probabilities have one.


class Residuals(Record):
    """A regression's residuals, which are actual minus predicted values."""

    points: Curve  # a sample of rows, with the prediction as x and the actual value as y
    edges: Array  # the edges of the histogram's bins
    shares: Array  # each bin's share of the weight
    mean: Estimate
    low: float  # the 5th percentile
    high: float  # the 95th percentile
    spread: float | None = None  # the target's standard deviation
    calibration: Calibration | None = None


class Scores(Record):
    """The values of some metrics, by the metrics' names."""

    metrics: dict[str, Estimate]  # the model's, on the test set
    baseline: dict[str, Estimate]  # those of always predicting the training average, on the test
    training: dict[str, Number]  # the model's, on the rows that it was trained on


class Performance(Scores):
    """A model's scores, with the curves or residuals behind them."""

    skill: Estimate  # the relative gain over the naive model; for counts and amounts, the Gini
    resamples: int
    classes: list[ClassPerformance] = []
    confusion: Array | None = None  # weight by [actual, predicted]
    residuals: Residuals | None = None

    def including(self, more: Scores) -> Self:
        """Return a copy that also has the scores of further metrics."""
        merged = {
            "metrics": self.metrics | more.metrics,
            "baseline": self.baseline | more.baseline,
            "training": self.training | more.training,
        }
        return self.model_copy(update=merged)


class ByMetric(Record):
    """A base for records that compare models by one metric.

    The direction of a plug-in's metric is stored, so that the record reads without the plug-in.
    """

    metric: str
    better: Literal["higher", "lower"] | None = Field(None, exclude_if=lambda value: value is None)

    @classmethod
    def by(cls, metric: Metric, **fields: Any) -> Self:
        """Return a record with these fields that compares by this metric."""
        direction_to_store = metric.better if metric.runs_user_code else None
        return cls(metric=metric.name, better=direction_to_store, **fields)

    @property
    def gain(self) -> int:
        """Return 1 if higher values of the metric are better, and -1 if lower ones are."""
        better = self.better or METRICS[self.metric].better
        return 1 if better == "higher" else -1

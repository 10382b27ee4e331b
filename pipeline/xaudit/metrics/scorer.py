"""Scores fixed predictions under many weightings of the rows at once, which makes intervals cheap.

A weighting gives each row a weight. A bootstrap resample is one, and so are the rows as they are.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from xaudit.data.tasks import TaskRules, Trait
from xaudit.metrics.by_row import decide, indicators, row_losses
from xaudit.metrics.ranking import GroupSums, Lorenz, Ranking, StepWeights


@dataclass(frozen=True)
class Metric:
    """A measure of performance: its names, the targets that it suits, and its computation."""

    name: str
    phrase: str  # its name within a sentence
    better: Literal["higher", "lower"]
    targets: Trait | Literal["any", "none"]  # the kind of target for which it is reported
    # This takes the `settings` and then a Weighted, and returns a value for each weighting.
    compute: Callable[..., np.ndarray]
    selects: bool = True  # whether models may be chosen by it
    code: str = ""  # the hash of a plug-in's source code; empty for a built-in metric
    of_probabilities: bool = False  # whether it needs scores that are probabilities
    range: tuple[float, float] = (-np.inf, np.inf)
    settings: tuple[float, ...] = ()  # the costs of errors, or the power of a deviance

    @property
    def gain(self) -> int:
        """Return 1 if higher values are better, and -1 if lower ones are."""
        return 1 if self.better == "higher" else -1

    @property
    def runs_user_code(self) -> bool:
        """Return whether this is a plug-in's metric, whose results are never cached."""
        return bool(self.code)

    @property
    def cache_key(self) -> tuple:
        """Return what stands for this metric in a stage's key."""
        return self.name, self.code, self.settings

    def suits(self, rules: TaskRules) -> bool:
        """Return whether the metric is reported for this kind of target."""
        return self.targets in ("any", *rules.traits)

    def given(self, *settings: float) -> "Metric":
        """Return the same metric with these settings."""
        return replace(self, settings=settings)


class Scorer:
    """A target [row] and its predictions [row, output], with the work that no weighting changes."""

    def __init__(
        self, y: np.ndarray, predictions: np.ndarray, threshold: float | None = None
    ) -> None:
        self.y = y
        self.predictions = predictions
        self.threshold = threshold
        # This is the number of classes. A binary model has two, but only a single output.
        self.classes = max(predictions.shape[1], 2)
        # Given the name of a loss, this returns each row's loss, which is computed only once.
        self.losses = cache(partial(row_losses, y=y, predictions=predictions))

    def value(self, metric: Metric, weights: np.ndarray) -> float:
        """Return the metric's value for rows with these weights."""
        return float(self.values([metric], weights[None], weights)[metric.name][0])

    def values(
        self, metrics: Iterable[Metric], weights: np.ndarray, row_weights: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return each metric's value in each weighting, by name. It is NaN where undefined.

        `weights` is [weighting, row]. `row_weights` are the weights before any resampling.
        """
        weighted = Weighted(self, weights, row_weights)
        with np.errstate(all="ignore"):
            return {metric.name: metric.compute(*metric.settings, weighted) for metric in metrics}

    @cached_property
    def rankings(self) -> list[Ranking]:
        """Return for each output the ranking of its class against the rest."""
        truth = indicators(self.y, self.predictions.shape[1])
        return [Ranking(is_class, score) for is_class, score in zip(truth.T, self.predictions.T)]

    @cached_property
    def lorenz(self) -> Lorenz:
        """Return the Lorenz curve of a regression."""
        return Lorenz(self.y, self.predictions[:, 0])

    def confusion(self, weights: np.ndarray) -> np.ndarray:
        """Return the confusion matrices [weighting, actual class, decided class]."""
        return self._sum_by_cell(weights).reshape(-1, self.classes, self.classes)

    @cached_property
    def _sum_by_cell(self) -> GroupSums:
        decided = decide(self.predictions, self.threshold)
        return GroupSums(self.y.astype(int) * self.classes + decided, self.classes**2)


class ClassWeights(NamedTuple):
    """The diagonal and the margins of confusion matrices, each as [weighting, class]."""

    correct: np.ndarray
    actual: np.ndarray
    decided: np.ndarray


class Weighted:
    """The sums that metrics share, for one batch of weightings, which is always axis 0."""

    def __init__(self, scorer: Scorer, weights: np.ndarray, row_weights: np.ndarray) -> None:
        self.scorer = scorer
        self.weights = weights
        self.row_weights = row_weights  # before any resampling
        self._ranking_scores: dict[Callable, np.ndarray] = {}

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values` [row] in each weighting."""
        return self.weights @ values / self.weights.sum(axis=1)

    def loss(self, name: str, power: float = 0) -> np.ndarray:
        """Return the mean of the `row_losses` of this name in each weighting."""
        return self.mean(self.scorer.losses(name, power=power))

    def ranking_score(self, metric: Callable[[StepWeights], np.ndarray]) -> np.ndarray:
        """Return a ranking metric of each class against the rest, averaged over the classes."""
        if metric not in self._ranking_scores:
            self._ranking_scores[metric] = np.mean([metric(steps) for steps in self._steps], axis=0)
        return self._ranking_scores[metric]

    def macro_average(self, by_class: np.ndarray) -> np.ndarray:
        """Return the mean of rates [weighting, class], or for two classes the positive one's."""
        outputs = self.scorer.predictions.shape[1]
        return by_class[:, -outputs:].mean(axis=1)

    @cached_property
    def by_class(self) -> ClassWeights:
        """Return each class's weight of correct decisions, of actual rows and of decisions."""
        confusion = self.scorer.confusion(self.weights)
        return ClassWeights(
            correct=np.diagonal(confusion, axis1=1, axis2=2),
            actual=confusion.sum(axis=2),
            decided=confusion.sum(axis=1),
        )

    @cached_property
    def _steps(self) -> list[StepWeights]:
        return [ranking.steps(self.weights) for ranking in self.scorer.rankings]

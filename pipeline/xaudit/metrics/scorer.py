"""Scores fixed predictions under many row weightings at once, which makes intervals cheap."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np

from xaudit.metrics.by_row import decide, indicators, row_losses
from xaudit.metrics.ranking import Lorenz, Ranking, Tally
from xaudit.tasks import TaskRules, Trait


@dataclass(frozen=True)
class Metric:
    name: str
    phrase: str  # within a sentence
    better: Literal["higher", "lower"]
    targets: Trait | Literal["any", "none"]  # for which it is reported
    compute: Callable[..., np.ndarray]  # from its settings and a Weighted: a value per weighting
    selects: bool = True
    code: str = ""  # for a plug-in's: the hash of its source
    of_probabilities: bool = False
    range: tuple[float, float] = (-np.inf, np.inf)
    settings: tuple[float, ...] = ()  # the costs of errors, or the power of a deviance

    @property
    def gain(self) -> int:
        """The sign that makes larger better."""
        return 1 if self.better == "higher" else -1

    @property
    def runs_user_code(self) -> bool:
        return bool(self.code)

    @property
    def cache_key(self) -> tuple:
        return self.name, self.code, self.settings

    def suits(self, rules: TaskRules) -> bool:
        return self.targets in ("any", *rules.traits)

    def given(self, *settings: float) -> "Metric":
        return replace(self, settings=settings)


class Scorer:
    """Of `y` [row] and `predictions` [row, output]. It holds what no weighting changes."""

    def __init__(
        self, y: np.ndarray, predictions: np.ndarray, threshold: float | None = None
    ) -> None:
        self.y, self.predictions, self.threshold = y, predictions, threshold
        self.classes = max(predictions.shape[1], 2)
        self.losses = cache(partial(row_losses, y=y, predictions=predictions))

    def value(self, metric: Metric, weights: np.ndarray) -> float:
        return float(self.values([metric], weights[None], weights)[metric.name][0])

    def values(
        self, metrics: Iterable[Metric], weights: np.ndarray, own: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each metric per resample [weighting, row] of the rows' `own` weights, or else NaN."""
        weighted = Weighted(self, weights, own)
        with np.errstate(all="ignore"):
            return {metric.name: metric.compute(*metric.settings, weighted) for metric in metrics}

    @cached_property
    def rankings(self) -> list[Ranking]:
        truth = indicators(self.y, self.predictions.shape[1])
        return [Ranking(*pair) for pair in zip(truth.T, self.predictions.T)]

    @cached_property
    def lorenz(self) -> Lorenz:
        return Lorenz(self.y, self.predictions[:, 0])

    def confusion(self, weights: np.ndarray) -> np.ndarray:
        """[weighting, actual, decided]"""
        return self._by_outcome(weights).reshape(-1, self.classes, self.classes)

    @cached_property
    def _by_outcome(self) -> Tally:
        decided = decide(self.predictions, self.threshold)
        return Tally(self.y.astype(int) * self.classes + decided, self.classes**2)


class Weighted:
    """The sums that metrics share, for one batch of weightings. That axis always comes first."""

    def __init__(self, scorer: Scorer, weights: np.ndarray, own: np.ndarray) -> None:
        self.scorer, self.weights, self.own = scorer, weights, own
        self._areas: dict[Callable, np.ndarray] = {}

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.weights @ values / self.weights.sum(axis=1)

    def loss(self, name: str, power: float = 0) -> np.ndarray:
        return self.mean(self.scorer.losses(name, power=power))

    def area(self, under: Callable[..., np.ndarray]) -> np.ndarray:
        """The unweighted mean over the classes, each against the rest."""
        if under not in self._areas:
            self._areas[under] = np.mean([under(*sums) for sums in self._ranked], axis=0)
        return self._areas[under]

    def rate(self, of: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """The mean over the explained classes of `of(right, actual, decided)`."""
        return of(*self.by_class)[:, -self.scorer.predictions.shape[1] :].mean(axis=1)

    @cached_property
    def by_class(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        table = self.scorer.confusion(self.weights)
        return np.einsum("wcc->wc", table), table.sum(axis=2), table.sum(axis=1)

    @cached_property
    def _ranked(self) -> list[tuple[np.ndarray, ...]]:
        return [ranking.by_mark(self.weights) for ranking in self.scorer.rankings]

"""Tabular LIME (Ribeiro et al. 2016): a sparse linear fit on neighbours of one row."""

import itertools
from typing import Self

import numpy as np
from pydantic import Field

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import HIDDEN, Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays
from xaudit.core.config.fields import Share
from xaudit.core.records import Number, Record
from xaudit.data.records import Feature, show


class LimeSettings(Method):
    samples: int = Field(
        5000, ge=100, le=1_000_000, description="Neighbours per row; fewer if dear."
    )
    features: int = Field(8, ge=1, le=50, description="Conditions in an explanation.")
    seeds: int = Field(3, ge=2, le=50, description="Repeats that measure stability.")
    min_r2: Share = Field(0.7, description="Local R² below which a fit is unreliable.")


class LimeCondition(Record):
    feature: str
    text: str
    weight: float

    def masked(self, mask: Mask) -> Self:
        """Return the condition without the range or level of a hidden feature."""
        if self.feature not in mask.columns:
            return self
        return self.model_copy(update={"text": f"{self.feature} {HIDDEN}"})


class LimeCase(Record):
    row: int
    output: int
    conditions: list[LimeCondition]
    intercept: float
    local_prediction: float
    r2: Number
    stability: Number
    reliable: bool


class Lime(Explanation):
    samples: int
    seeds: int
    min_r2: float
    cases: list[LimeCase]


_COMPARED = 3  # leading conditions whose recurrence is the stability
_STABLE = 0.6
_DEAR, _FEWEST_SAMPLES = 20, 500


def explain(subject: ModelUnderAudit, settings: LimeSettings) -> Lime:
    data = subject.data
    quartiles = [_quartiles(subject, at) for at in data.free]
    # Its budget is small, so only the very dearest predictions cut it.
    samples = subject.predictor.scaled(_DEAR * settings.samples)
    samples, cases = min(settings.samples, max(samples, _FEWEST_SAMPLES)), []
    for row in subject.cases:
        x = subject.test.X[row]
        draws = [
            _neighbours(subject, x, quartiles, samples, repeat) for repeat in range(settings.seeds)
        ]
        for output in range(len(data.outputs)):
            fits = [_fit(same, scores[:, output], settings.features) for same, scores in draws]
            chosen, weights, intercept, r2 = fits[0]
            stability = _stability([dict(zip(fit[0][:_COMPARED], abs(fit[1]))) for fit in fits])
            conditions = [
                LimeCondition(
                    feature=data.names[data.free[at]],
                    text=_condition(data.columns[data.free[at]], quartiles[at], x[data.free[at]]),
                    weight=weight,
                )
                for at, weight in zip(chosen, weights)
            ]
            cases.append(
                LimeCase(
                    row=row,
                    output=output,
                    conditions=conditions,
                    intercept=intercept,
                    local_prediction=intercept + weights.sum(),
                    r2=r2,
                    stability=stability,
                    reliable=bool(r2 >= settings.min_r2 and stability >= _STABLE),
                )
            )
    return Lime(
        path=subject.predictor.path,
        samples=samples,
        seeds=settings.seeds,
        min_r2=settings.min_r2,
        cases=cases,
    )


def _stability(leaders: list[dict[int, float]]) -> float:
    """By weight, since the order of conditions that hardly matter is noise."""
    pairs = list(itertools.permutations(leaders, 2))
    recurring = sum(weight for own, other in pairs for at, weight in own.items() if at in other)
    total = sum(weight for own, _ in pairs for weight in own.values())
    return recurring / total if total else 1.0


def _quartiles(subject: ModelUnderAudit, at: int) -> np.ndarray | None:
    seen = subject.fitted.distribution(at)
    if subject.data.columns[at].has_levels or not len(seen.values):
        return None
    return np.unique(seen.quantiles(np.array([0.25, 0.5, 0.75])))


def _bounds(edges: np.ndarray, value: float) -> tuple[float, float]:
    at = int(np.searchsorted(edges, value))
    return np.r_[-np.inf, edges][at], np.r_[edges, np.inf][at]


def _neighbours(
    subject: ModelUnderAudit,
    x: np.ndarray,
    quartiles: list[np.ndarray | None],
    count: int,
    repeat: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each neighbour shares the row's bin in each feature, and its predictions.

    Each feature is drawn from its own training values, so whole numbers and gaps stay real.
    """
    fitted, free = subject.fitted, subject.data.free
    generator = subject.generator("lime", x, repeat)
    if np.ptp(fitted.weights) == 0:
        donors = generator.integers(len(fitted), size=(count, len(x)))
    else:
        donors = generator.choice(
            len(fitted), (count, len(x)), p=fitted.weights / fitted.weights.sum()
        )
    X = np.array([column.take(rows) for column, rows in zip(fitted.X.T, donors.T)]).T
    X[0] = x
    same = np.empty((count, len(free)), order="F")
    for index, (at, edges) in enumerate(zip(free, quartiles)):
        if edges is None or np.isnan(x[at]):
            same[:, index] = arrays.same(X[:, at], x[at])
        else:
            low, high = _bounds(edges, x[at])
            same[:, index] = (low < X[:, at]) & (X[:, at] <= high)
    return same, subject.predictor.predict_made_up(X)


def _fit(
    same: np.ndarray, scores: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """(features by falling weight, their weights, intercept, weighted R²)"""
    width = 0.75 * np.sqrt(same.shape[1])
    kernel = np.exp(-(same.shape[1] - same.sum(axis=1)) / (2 * width**2))
    means, mean_score = kernel @ same / kernel.sum(), kernel @ scores / kernel.sum()
    centred, target = same - means, scores - mean_score
    gram, moment = (centred.T * kernel) @ centred, centred.T @ (kernel * target)
    screened = np.linalg.solve(gram + 0.01 * np.eye(len(gram)), moment)
    chosen = np.argsort(-np.abs(screened), kind="stable")[:most]
    weights = np.linalg.solve(gram[np.ix_(chosen, chosen)] + np.eye(len(chosen)), moment[chosen])
    unexplained = kernel @ (target - centred[:, chosen] @ weights) ** 2
    r2 = 1 - unexplained / (kernel @ target**2) if np.ptp(scores) > 0 else np.nan
    order = np.argsort(-np.abs(weights), kind="stable")
    return chosen[order], weights[order], mean_score - means[chosen] @ weights, r2


def _condition(feature: Feature, edges: np.ndarray | None, value: float) -> str:
    if edges is None or np.isnan(value):
        return f"{feature.name} = {show(feature.value(value))}"
    low, high = _bounds(edges, value)
    if high == np.inf:
        return f"{feature.name} > {show(feature.value(low))}"
    start = "" if low == -np.inf else f"{show(feature.value(low))} < "
    return f"{start}{feature.name} ≤ {show(feature.value(high))}"

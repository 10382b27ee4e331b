"""Learns the tight relations between numbers that the training rows keep to.

A *band* says that a weighted sum of some numbers, or of their logarithms, stays within limits. That
covers a total and its parts, a product such as price times months, two readings of nearly the same
thing, and an order, such as that a loan never exceeds the price.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from xaudit.core import seeds
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.explainers.counterfactuals.domains import Domain, Domains

_MOST_ROWS = 5000  # Relations are sought in a sample, and an order is confirmed on all rows.
_MOST_NUMBERS = 300
# The share of a number's variance that may be left by one other number, or by several.
_MOST_LEFT_BY_ONE = 0.1
_MOST_LEFT_BY_SEVERAL = 0.01
_MOST_PREDICTORS = 6
_LEAST_CUT = 2  # A further predictor must divide what is left by this.
_TAILS = np.array([0.002, 0.998])  # A band leaves out the few rows that are themselves far off.
_ORDER_SCREENING_ROWS = 64
_LEAST_EXPECTED_DISORDER = 10  # the rows that would break an order if the two were independent
_ROUNDING_ERROR = 1e-9
_TINY = 1e-12
# A search that has left a band tries first to have the unchanged numbers follow. They take this
# share of the way back, and the changed ones the rest.
_SHARE_OF_FOLLOWERS = 0.9


@dataclass(frozen=True)
class Band:
    """The rule that the weighted sum of some columns, or of their logarithms, lies in limits."""

    columns: tuple[int, ...]
    weights: tuple[float, ...]
    is_logarithmic: bool
    low: float
    high: float

    def terms(self, X: np.ndarray) -> np.ndarray:
        """Return the weighted terms [..., term] of rows [..., column]."""
        values = X[..., self.columns]
        if self.is_logarithmic:
            values = np.log(np.maximum(values, _TINY))
        return values * np.array(self.weights)

    def around(self, x: np.ndarray) -> "Band":
        """Return the band, widened so that it holds the row `x`, and allows for rounding."""
        terms = self.terms(x)
        slack = _ROUNDING_ERROR * np.nansum(np.abs(terms))
        low = np.fmin(self.low, terms.sum()) - slack
        return replace(self, low=low, high=np.fmax(self.high, terms.sum()) + slack)

    def excess(self, X: np.ndarray) -> np.ndarray:
        """Return how far each row's sum lies above the band or below it, or 0 if it is missing."""
        totals = self.terms(X).sum(axis=-1)
        return np.fmax(totals - self.high, 0) + np.fmin(totals - self.low, 0)

    def value_for(self, x: np.ndarray, column: int, reduction: float) -> float:
        """Return the value of one column that takes `reduction` off the row's sum."""
        position = self.columns.index(column)
        value = (self.terms(x)[position] - reduction) / self.weights[position]
        return float(np.exp(min(value, -math.log(_TINY))) if self.is_logarithmic else value)

    def ways_out(
        self, original: np.ndarray, x: np.ndarray, mutable: Collection[int]
    ) -> Iterator[Domains]:
        """Yield restrictions that rule out `x`, and between them hold all rows within the band.

        The excess is divided among the columns that may change. Any row in the band must have taken
        back at least its part in one of them.
        """
        excess = float(self.excess(x))
        movable = [column for column in self.columns if column in mutable]
        changed = [column for column in movable if x[column] != original[column]]
        followers = [column for column in movable if column not in changed]
        share_of_followers = _SHARE_OF_FOLLOWERS if followers else 0
        parts = {column: share_of_followers / len(followers) for column in followers}
        parts |= {column: (1 - share_of_followers) / len(changed) for column in changed}
        has_not: Domains = {}
        for column, part in parts.items():
            limit = self.value_for(x, column, part * excess)
            if excess * self.weights[self.columns.index(column)] > 0:
                limit = min(limit, math.nextafter(x[column], -math.inf))
                yield has_not | {column: Domain(high=limit)}
                has_not[column] = Domain(low=math.nextafter(limit, math.inf), has_missing=False)
            else:
                limit = max(limit, math.nextafter(x[column], math.inf))
                yield has_not | {column: Domain(low=limit)}
                has_not[column] = Domain(high=math.nextafter(limit, -math.inf), has_missing=False)


def learn(rows: Rows, numbers: list[int], seed: int) -> list[Band]:
    """Return the bands that the rows show among the columns `numbers`."""
    X = rows.X[seeds.sample(len(rows), _MOST_ROWS, seed, "bands")]
    varied = [column for column in numbers if len(rows.distribution(column).values) > 1]
    varied = varied[:_MOST_NUMBERS]
    columns, complete = _with_complete_rows(X, varied)
    positive = [column for column in columns if complete[:, column].min() > 0]
    # Of the two scales, the one on which the same columns keep closer together is taken.
    by_columns: dict[frozenset[int], tuple[float, Band]] = {}
    for left, band in [*_fitted(complete, columns, False), *_fitted(complete, positive, True)]:
        key = frozenset(band.columns)
        if key not in by_columns or left < by_columns[key][0]:
            by_columns[key] = (left, band)
    return [*_orders(rows.X, X, varied), *(band for _, band in by_columns.values())]


def _with_complete_rows(X: np.ndarray, columns: list[int]) -> tuple[list[int], np.ndarray]:
    """Return as many of the columns as leave half of the rows complete, and those rows."""
    is_complete = np.ones(len(X), bool)
    kept = []
    for column in sorted(columns, key=lambda column: np.isnan(X[:, column]).sum()):
        with_column = is_complete & ~np.isnan(X[:, column])
        if with_column.sum() >= max(len(X) / 2, MIN_ROWS):
            kept.append(column)
            is_complete = with_column
    return sorted(kept), X[is_complete]


def _fitted(
    X: np.ndarray, columns: list[int], is_logarithmic: bool
) -> Iterator[tuple[float, Band]]:
    """Yield each column's tight bands, with the share of its variance that each leaves."""
    values = np.log(X[:, columns]) if is_logarithmic else X[:, columns]
    varies = np.ptp(values, axis=0) > 0 if len(columns) else np.zeros(0, bool)
    columns = np.array(columns)[varies].tolist()
    if len(columns) < 2:
        return
    values = values[:, varies]
    deviations = values.std(axis=0)
    correlations = np.corrcoef(values, rowvar=False)

    def band_of(target: int, predictors: list[int]) -> tuple[float, Band]:
        slopes = _slopes(correlations, target, predictors)
        members = [target, *predictors]
        weights = np.append(1, -slopes) / deviations[members]
        low, high = np.quantile(values[:, members] @ weights, _TAILS)
        chosen = tuple(columns[member] for member in members)
        left = _left_by(correlations, target, predictors)
        return left, Band(chosen, tuple(weights), is_logarithmic, low, high)

    most_predictors = min(_MOST_PREDICTORS, len(values) // MIN_ROWS)
    for target in range(len(columns)):
        predictors = _forward_selection(correlations, target, most_predictors)
        if predictors and _left_by(correlations, target, predictors[:1]) <= _MOST_LEFT_BY_ONE:
            yield band_of(target, predictors[:1])
        predictors = _without_needless(correlations, target, predictors)
        if (
            len(predictors) > 1
            and _left_by(correlations, target, predictors) <= _MOST_LEFT_BY_SEVERAL
        ):
            yield band_of(target, predictors)


def _slopes(correlations: np.ndarray, target: int, predictors: list[int]) -> np.ndarray:
    among = correlations[np.ix_(predictors, predictors)]
    return np.linalg.lstsq(among, correlations[predictors, target])[0]


def _left_by(correlations: np.ndarray, target: int, predictors: list[int]) -> float:
    """Return the share of a column's variance that a regression on some others leaves."""
    explained = correlations[predictors, target] @ _slopes(correlations, target, predictors)
    return max(1 - float(explained), _TINY)


def _forward_selection(correlations: np.ndarray, target: int, most: int) -> list[int]:
    """Return up to `most` predictors, of which each explains most of what those before left."""
    left = correlations.copy()  # the covariances once the chosen predictors are taken out
    predictors: list[int] = []
    while len(predictors) < most and left[target, target] > _ROUNDING_ERROR:
        variances = left.diagonal()
        gains = left[target] ** 2 / np.maximum(variances, _TINY) * (variances > _ROUNDING_ERROR)
        gains[target] = 0
        if not gains.max() > 0:
            break
        best = int(gains.argmax())
        predictors.append(best)
        left -= np.outer(left[best], left[best]) / left[best, best]
    return predictors


def _without_needless(correlations: np.ndarray, target: int, predictors: list[int]) -> list[int]:
    """Return the predictors without those that the relation holds nearly as well without."""
    if not predictors or _left_by(correlations, target, predictors) > _MOST_LEFT_BY_SEVERAL:
        return []
    for candidate in reversed(predictors):
        others = [other for other in predictors if other != candidate]
        left = _left_by(correlations, target, predictors)
        if others and _left_by(correlations, target, others) < _LEAST_CUT * left:
            predictors = others
    return predictors


def _orders(all_rows: np.ndarray, sample: np.ndarray, columns: list[int]) -> Iterator[Band]:
    """Yield a band for each two columns of which one never exceeds the other, though it might."""
    first_rows = sample[:_ORDER_SCREENING_ROWS, columns]
    ever_exceeds = (first_rows[:, :, None] > first_rows[:, None, :]).any(axis=0)
    lowest = np.nanmin(all_rows[:, columns], axis=0, initial=np.inf)
    highest = np.nanmax(all_rows[:, columns], axis=0, initial=-np.inf)
    could_exceed = highest[:, None] > lowest[None, :]
    for first, second in np.argwhere(~ever_exceeds & could_exceed):
        lower, upper = all_rows[:, columns[first]], all_rows[:, columns[second]]
        if first == second or (lower > upper).any():
            continue
        is_complete = ~np.isnan(lower + upper)
        # This is how many rows would break the order if the upper values were dealt out anew.
        exceeded = np.searchsorted(np.sort(upper[is_complete]), lower[is_complete])
        if exceeded.sum() >= _LEAST_EXPECTED_DISORDER * max(is_complete.sum(), 1):
            yield Band((columns[first], columns[second]), (1.0, -1.0), False, -math.inf, 0.0)

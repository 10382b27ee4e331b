"""How far the features give the target away. No monotone transform of either changes that."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from xaudit.checks.screening.records import Giveaway
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.records import Feature, Schema, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.metrics.by_row import indicators
from xaudit.metrics.clusters import Clusters

_EXACT_FIT = 1e-6  # unexplained share of the variance
_EXACT_ORDER = 1e-5  # shortfall of the rank correlation
_FORMULA_ROWS, _KNOTS = 5000, 30
_LEAST_ROWS, _LEAST_SHARE, _KEPT_ODDS = 20, 0.05, 20  # of a giveaway; the share is of its class


class Power:
    """The share of the naive model's squared error that one feature's bin means remove.

    Amounts count by their rank, and classes as if they were equally common.
    """

    def __init__(self, schema: Schema, fitted: Rows, test: Rows) -> None:
        self._fitted, self._test, self._clusters = fitted, test, Clusters(test)
        targets, self._balance = [fitted.y, test.y], [np.ones(len(fitted)), np.ones(len(test))]
        if schema.classes:
            coded = [(rows.y.astype(int), rows.weights) for rows in (fitted, test)]
            self._balance = [1 / np.bincount(y, weights)[y] for y, weights in coded]
        else:
            ranks = pd.Series(np.concatenate(targets)).rank(pct=True).to_numpy()
            targets = np.split(ranks, [len(fitted)])
        self._truth = [indicators(y, len(schema.outputs)) for y in targets]
        self._weights = fitted.weights * self._balance[0]
        self._average = np.average(self._truth[0], 0, self._weights)
        self._naive = self._clusters.mean(self._errors(self._average))

    def __call__(self, feature: Feature, at: int) -> Estimate:
        most = len(feature.levels) or int(np.clip(len(self._fitted) // 10, 4, 64))
        bins = Bins.learn(feature, self._fitted.distribution(at), most)
        old, new = (bins.of(rows.X[:, at]) for rows in (self._fitted, self._test))
        mass = np.bincount(old, self._weights, bins.size)[:, None]
        sums = [np.bincount(old, self._weights * y, bins.size) for y in self._truth[0].T]
        means = np.where(mass > 0, np.column_stack(sums) / np.maximum(mass, 1e-300), self._average)
        left = (self._clusters.mean(self._errors(means[new])) / self._naive).estimate()
        return Estimate(value=1 - left.value, low=1 - left.high, high=min(1 - left.low, 1))

    def _errors(self, guess: np.ndarray) -> np.ndarray:
        return ((self._truth[1] - guess) ** 2).sum(axis=1) * self._balance[1]


def giveaway(schema: Schema, at: int, parts: tuple[Rows, Rows]) -> Giveaway | None:
    """A field that is filled in only after the event settles few rows, but those for certain."""
    column = np.concatenate([rows.X[:, at] for rows in parts])
    y, classes = np.concatenate([rows.y for rows in parts]).astype(int), len(schema.classes)
    total, best = np.bincount(y, minlength=classes), None
    for texts, member in _partitions(schema.columns[at], column, parts[0], at):
        own = np.bincount(member * classes + y, minlength=len(texts) * classes).reshape(-1, classes)
        others = own.sum(axis=1, keepdims=True) - own
        odds = own / (others + 1) * (len(y) - total) / total
        odds *= (own >= np.maximum(_LEAST_ROWS, _LEAST_SHARE * total)) & (own > 9 * others)
        part, code = np.unravel_index(odds.argmax(), odds.shape)
        if odds[part, code] > (best.odds if best else _KEPT_ODDS):
            best = Giveaway(
                text=texts[part], label=schema.classes[code], rows=own[part].sum(),
                others=others[part, code], odds=odds[part, code],
            )  # fmt: skip
    return best


def _partitions(
    feature: Feature, column: np.ndarray, fitted: Rows, at: int
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Not ranges of a number: in its far tail, any strong feature is nearly certain."""
    missing, seen = np.isnan(column), fitted.distribution(at)
    if missing.any():
        yield ["not missing", "missing"], missing.astype(int)
    if feature.has_levels:
        yield (
            [*feature.levels, "missing"],
            np.where(missing, len(feature.levels), column).astype(int),
        )
    if len(seen.values) and seen.weights.max() > seen.weights.sum() / 2:
        usual = seen.commonest(1)[0]
        word = show(feature.value(usual))
        yield [f"not {word}", word], (column == usual).astype(int)


def formula(schema: Schema, fitted: Rows, test: Rows, seed: int) -> list[str]:
    """The features of a linear formula that gives a regression's target, or its order, anew."""
    gaps = np.isnan(fitted.X).any(axis=0) | np.isnan(test.X).any(axis=0)
    usable = [
        at
        for at, feature in enumerate(schema.columns)
        if feature.kind != "categorical" and not gaps[at] and np.ptp(fitted.X[:, at]) > 0
    ]
    if schema.classes or not 0 < len(usable) < len(fitted) / 2:
        return []
    rows = fitted.take(seeds.sample(len(fitted), _FORMULA_ROWS, seed, "formula"))
    centre, scale = rows.X[:, usable].mean(axis=0), fitted.X[:, usable].std(axis=0)
    old, new = ((part.X[:, usable] - centre) / scale for part in (rows, test))
    slopes = np.linalg.lstsq(old, rows.y - rows.y.mean())[0]
    if np.mean((test.y - rows.y.mean() - new @ slopes) ** 2) > _EXACT_FIT * np.var(test.y):
        if len(np.unique(rows.y)) < 4 * (_KNOTS + len(usable)) or len(test) < _KNOTS:
            return []
        slopes = _slopes_under_any_link(old, rows.y)
        ranks = pd.DataFrame(np.c_[new @ slopes, test.y]).rank()
        if not 1 - abs(ranks[0].corr(ranks[1])) < _EXACT_ORDER:
            return []
    return [
        schema.names[at] for at, s in zip(usable, slopes) if abs(s) > 0.005 * np.std(old @ slopes)
    ]


def _slopes_under_any_link(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of the formula that best fits some piecewise linear function of `y`, without its tails."""
    knots = np.unique(np.quantile(y, np.linspace(0.05, 0.95, _KNOTS)))
    inside = (knots[0] <= y) & (y <= knots[-1])
    ramps = np.clip((y[inside, None] - knots[:-1]) / np.diff(knots), 0, 1)
    links, X = np.linalg.qr(ramps - ramps.mean(axis=0))[0], X[inside] - X[inside].mean(axis=0)
    if not links.size:
        return np.zeros(X.shape[1])
    fits = np.linalg.lstsq(X, links)[0]
    return fits @ np.linalg.svd(X @ fits, full_matrices=False)[2][0]

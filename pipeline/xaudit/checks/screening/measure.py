"""What the data alone gives away: leaking features, repeated rows, drift and unseen levels."""

import numpy as np
import pandas as pd

from xaudit import arrays, seeds
from xaudit.checks.bins import Z95, Bins, Clusters, share_of
from xaudit.checks.screening.records import Screening
from xaudit.checks.screening.stability import Drift
from xaudit.data.distribution import Distribution
from xaudit.data.records import DataSummary, Feature, Schema
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.records import Estimate

_EXACT_FIT = 1e-6  # unexplained share of the variance
_FORMULA_ROWS = 5000


def screen(schema: DataSummary, fitted: Rows, test: Rows, seed: int) -> Screening:
    clusters, drift = Clusters(test), Drift(fitted, test)
    truth = [indicators(rows.y, len(schema.outputs)) for rows in (fitted, test)]
    power, shifts, constant, unseen = {}, {}, [], {}
    old_rows, new_rows = np.zeros(len(fitted), np.uint64), np.zeros(len(test), np.uint64)
    for at, feature in enumerate(schema.columns):
        old, new, seen = fitted.X[:, at], test.X[:, at], fitted.distribution(at)
        old_rows, new_rows = _hashed_with(old_rows, old), _hashed_with(new_rows, new)
        power[feature.name] = _power(feature, seen, (old, new), truth, fitted.weights, clusters)
        shifts[feature.name] = drift(feature, old, new, seen)
        if arrays.same(old, old[0]).all():
            constant.append(feature.name)
        if feature.has_levels and (novel := ~np.isin(new, seen.values) & ~np.isnan(new)).any():
            unseen[feature.name] = np.average(novel, weights=test.weights)
    repeated = pd.Index(new_rows).isin(old_rows)
    shared_ids = set(np.intersect1d(test.ids, fitted.ids).tolist()) - {""}
    return Screening(
        power=power,
        formula=_formula(schema, fitted, test, seed),
        repeated=share_of(repeated, clusters),
        repeated_rows=repeated.sum(),
        shared_ids=len(shared_ids) * bool(schema.id_column),
        drift=shifts,
        constant=constant,
        unseen=unseen,
    )


def _power(
    feature: Feature,
    seen: Distribution,
    columns: tuple[np.ndarray, np.ndarray],
    truth: list[np.ndarray],
    weights: np.ndarray,
    clusters: Clusters,
) -> Estimate:
    """The share of the naive model's squared error that the feature's bin means remove."""
    most = len(feature.levels) or int(np.clip(len(weights) // 10, 4, 64))
    bins = Bins.learn(feature, seen, most)
    old, new = map(bins.of, columns)
    mass, average = np.bincount(old, weights, bins.size), np.average(truth[0], 0, weights)
    sums = np.column_stack([np.bincount(old, weights * y, bins.size) for y in truth[0].T])
    means = np.where(mass[:, None] > 0, sums / np.maximum(mass, 1e-300)[:, None], average)
    own, naive = (((truth[1] - guess) ** 2).sum(axis=1) for guess in (means[new], average))
    left, influence = clusters.ratio(clusters.sums(own), clusters.sums(naive))
    reach = Z95 * clusters.error(influence)[0]
    return Estimate(value=1 - left[0], low=1 - left[0] - reach, high=min(1 - left[0] + reach, 1))


def _formula(schema: Schema, fitted: Rows, test: Rows, seed: int) -> list[str]:
    """The features of a linear formula that gives a regression's target on unseen rows."""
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
    slopes = np.linalg.lstsq((rows.X[:, usable] - centre) / scale, rows.y - rows.y.mean())[0]
    residuals = test.y - rows.y.mean() - (test.X[:, usable] - centre) / scale @ slopes
    if np.mean(residuals**2) > _EXACT_FIT * np.var(test.y):
        return []
    return [schema.names[at] for at, s in zip(usable, slopes) if abs(s) > 0.005 * rows.y.std()]


def _hashed_with(hashes: np.ndarray, column: np.ndarray) -> np.ndarray:
    """The rows' hashes, with one more of their columns in them."""
    cells = np.where(np.isnan(column), np.inf, column + 0.0)  # -0.0 is 0.0
    return pd.util.hash_array(hashes + cells.view(np.uint64))

"""Exact interventional SHAP values of a tree ensemble, against a whole set of background rows.

Interventional SHAP scores hybrids, which take some features from the explained row and the rest
from a background row. For one such pair of rows, each leaf is a simple game: it is reached if some
features come from the explained row and some others do not. That game's Shapley values depend only
on those two counts, so they are tabulated, and the SHAP values are their sum over the leaves.

Two kernels compute that sum, and the one that is estimated to be faster is used. The time of
`pairwise_shap` grows with the rows times the background, and that of `grouped_shap` with their sum.
"""

import numpy as np
from scipy.special import gammaln

from xaudit.core import arrays
from xaudit.models.trees import grouped_shap, pairwise_shap, work
from xaudit.models.trees.binned import Forest


def values(
    forest: Forest, X: np.ndarray, background: np.ndarray, weights: np.ndarray, threads: int
) -> np.ndarray:
    """Return the SHAP values [row, feature, output] of the margin, which is the raw score.

    `X` and `background` are [row, feature], and `weights` goes by background row.
    """
    distinct, position_in_distinct = arrays.distinct_rows(background)
    shares = np.bincount(position_in_distinct, weights) / weights.sum()
    shapley_weights = _shapley_weights(int(forest.most_path_features.max()))
    if _pairwise_time(forest, len(X), len(distinct)) < _grouped_time(forest, len(X), len(distinct)):
        leaf_shap = pairwise_shap.values(forest, X, distinct, shares, shapley_weights, threads)
    else:
        leaf_shap = grouped_shap.values(forest, X, distinct, shares, shapley_weights, threads)
    return leaf_shap / forest.ensemble.divisor


def estimated_time(forest: Forest, row_count: int, background_count: int) -> float:
    """Return about how many nanoseconds `values` takes for these numbers of rows."""
    return min(
        _pairwise_time(forest, row_count, background_count),
        _grouped_time(forest, row_count, background_count),
    )


def _pairwise_time(forest: Forest, row_count: int, background_count: int) -> float:
    """Return about how many nanoseconds `pairwise_shap` would take."""
    return work.pairwise_shap_time(forest) * row_count * background_count


def _grouped_time(forest: Forest, row_count: int, background_count: int) -> float:
    """Return about how many nanoseconds `grouped_shap` would take."""
    return work.grouped_shap_time(forest) * (row_count + background_count)


def _shapley_weights(max_features: int) -> np.ndarray:
    """Return the table [u, w] of (u - 1)! w! / (u + w)!, whose line for u = 0 has no meaning.

    That is the Shapley value of each of u features, in a game that is won when all of them are
    present and w others are absent. Each of those w has minus the entry [w, u]. For u = 2 and
    w = 1, the two features get 1/6 each, and the third gets -1/3.
    """
    u, w = np.ogrid[: max_features + 1, : max_features + 1]
    return np.exp(gammaln(np.maximum(u, 1)) + gammaln(w + 1) - gammaln(u + w + 1))

"""Measures how strongly each pair of features goes together, from 0 to 1.

The statistic depends on the pair's kinds. Two numeric features get the absolute value of Spearman's
rank correlation. A numeric and a categorical one get the correlation ratio of the numeric one's
ranks, and two categorical ones get Cramér's V.
"""

import numpy as np
from scipy.special import ndtri

from xaudit.core.records import Estimate
from xaudit.data.records import Association, Feature

_MOST_LEVELS = 30  # Any rarer levels are pooled.
_WEAKEST_REPORTED = 0.5
_MOST_REPORTED = 5000
_FEWEST_ROWS = 10  # Two features need this many rows in common for a rank correlation.
_NO_VARIATION = 1e-9  # A sum of squares below this is only rounding.


def strongest(X: np.ndarray, features: list[Feature]) -> list[Association]:
    """Return the pairs of features that go together strongly, from the strongest."""
    strengths = matrix(X, features)
    firsts, seconds = np.nonzero(np.triu(strengths, 1) >= _WEAKEST_REPORTED)
    order = np.argsort(-strengths[firsts, seconds], kind="stable")[:_MOST_REPORTED]
    return [
        Association(
            features=(features[first].name, features[second].name),
            strength=min(strengths[first, second], 1.0),
            measure=_name_of_measure(features[first], features[second]),
        )
        for first, second in zip(firsts[order], seconds[order])
    ]


def matrix(X: np.ndarray, features: list[Feature]) -> np.ndarray:
    """Return the strength of every pair of X's columns, as a symmetric [feature, feature]."""
    import pandas as pd  # It is slow to load, and a stored run is rendered without it.

    numeric = [column for column, feature in enumerate(features) if not feature.has_levels]
    categorical = [column for column, feature in enumerate(features) if feature.has_levels]
    ranks = pd.DataFrame(X[:, numeric]).rank(pct=True).to_numpy()
    is_present = (~np.isnan(ranks)).astype(float)
    # The ranks are centred, and a missing one becomes 0, so that it adds nothing to a sum.
    ranks = np.nan_to_num(ranks - 0.5)
    codes = {column: common_codes(X[:, column], _MOST_LEVELS) for column in categorical}

    strengths = np.zeros((len(features), len(features)))
    with np.errstate(all="ignore"):
        strengths[np.ix_(numeric, numeric)] = _rank_correlations(ranks, is_present)
        for index, column in enumerate(categorical):
            ratios = _correlation_ratios(codes[column], ranks, is_present)
            strengths[column, numeric] = ratios
            strengths[numeric, column] = ratios
            for other in categorical[:index]:
                cramers_v = _cramers_v(codes[column], codes[other])
                strengths[column, other] = cramers_v
                strengths[other, column] = cramers_v
    return np.nan_to_num(strengths, posinf=0)


def common_codes(column: np.ndarray, most: int) -> np.ndarray:
    """Return each row's level, numbered from 0 for the commonest. Missing counts as a level.

    All levels beyond the `most` commonest share the number `most`.
    """
    _, level_of_row, counts = np.unique(column, return_inverse=True, return_counts=True)
    commonest_first = np.argsort(-counts, kind="stable")
    rank_of_level = np.argsort(commonest_first)
    return np.minimum(rank_of_level, most)[level_of_row]


def _name_of_measure(first: Feature, second: Feature) -> str:
    if first.has_levels and second.has_levels:
        return "Cramér's V"
    if first.has_levels or second.has_levels:
        return "correlation ratio"
    return "rank correlation"


def _rank_correlations(ranks: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """Return the absolute correlations [feature, feature] of `ranks` [row, feature].

    Each pair uses the rows in which both are present. So in each matrix below, the entry [i, j] is
    a figure of feature i over the rows that also have feature j.
    """
    row_counts = is_present.T @ is_present
    sums = ranks.T @ is_present
    squares = (ranks**2).T @ is_present - sums**2 / row_counts
    cross_products = ranks.T @ ranks - sums * sums.T / row_counts
    correlations = np.abs(cross_products) / np.sqrt(squares * squares.T)
    both_vary = np.minimum(squares, squares.T) > _NO_VARIATION
    return np.where((row_counts >= _FEWEST_ROWS) & both_vary, correlations, 0)


def _correlation_ratios(codes: np.ndarray, ranks: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """Return for each column of `ranks` the root of the share of variance that the levels explain.

    The share is adjusted as R² is, so that many small levels do not make a strong association.
    """
    membership = np.eye(codes.max() + 1)[:, codes]  # [level, row]
    level_sums = membership @ ranks
    level_sizes = membership @ is_present
    row_counts = level_sizes.sum(axis=0)
    level_counts = (level_sizes > 0).sum(axis=0)
    raw_squares = (ranks**2).sum(axis=0)
    total_squares = raw_squares - level_sums.sum(axis=0) ** 2 / row_counts
    within_squares = raw_squares - (level_sums**2 / np.maximum(level_sizes, 1)).sum(axis=0)
    explained = 1 - within_squares / total_squares * (row_counts - 1) / (row_counts - level_counts)
    return np.where(total_squares > _NO_VARIATION, np.sqrt(np.clip(explained, 0, 1)), 0)


def _cramers_v(first: np.ndarray, second: np.ndarray) -> float:
    """Return Cramér's V of two columns of level numbers, with Bergsma's correction for bias."""
    row_count = len(first)
    height = first.max() + 1
    width = second.max() + 1
    if min(height, width) < 2:
        return 0.0
    counts = np.bincount(first * width + second, minlength=height * width).reshape(height, width)
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    phi_squared -= (height - 1) * (width - 1) / (row_count - 1)
    corrected_sizes = [size - (size - 1) ** 2 / (row_count - 1) for size in (height, width)]
    return float(np.sqrt(max(phi_squared, 0) / (min(corrected_sizes) - 1)))


def with_interval(strength: float, rows: int) -> Estimate:
    """Return an association with a 95% interval, by Fisher's transformation of a correlation."""
    half_width = ndtri(0.975) / np.sqrt(max(rows - 3, 1))
    with np.errstate(divide="ignore"):  # A perfect association is infinite on Fisher's scale.
        centre = np.arctanh(strength)
    return Estimate(
        value=strength, low=np.tanh(centre - half_width), high=np.tanh(centre + half_width)
    )

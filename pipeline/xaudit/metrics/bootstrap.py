"""Confidence intervals by the cluster bootstrap.

A cluster is a row, or a whole group or date where the split uses them. A resample draws as many
clusters as there are, with replacement. No rows are copied for it: each row's weight is multiplied
by how often its cluster was drawn. A statistic's values on the resamples are its draws.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from xaudit.core import arrays
from xaudit.core.records import Estimate
from xaudit.data.rows import MIN_CLUSTERS, Rows
from xaudit.metrics.clusters import critical_value, effective_count, half_widths

_CELLS_PER_BATCH = 500_000
_UNBOUNDED = (-np.inf, np.inf)


def weights(rows: Rows, resamples: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield batches [resample, row] of each row's weight times how often its cluster was drawn."""
    cluster_count = rows.cluster_codes.max() + 1
    # Where each row is its own cluster, a slice spares a copy for each resample.
    rows_are_clusters = np.array_equal(rows.cluster_codes, np.arange(len(rows)))
    cluster_of_row = slice(None) if rows_are_clusters else rows.cluster_codes
    for batch in arrays.blocks(resamples, _CELLS_PER_BATCH // len(rows)):
        batch_size = batch.stop - batch.start
        draws = generator.integers(0, cluster_count, (batch_size, cluster_count), np.int32)
        batch_weights = np.empty((batch_size, len(rows)))
        for draw, resample_weights in zip(draws, batch_weights):
            times_drawn = np.bincount(draw, minlength=cluster_count)
            np.multiply(times_drawn[cluster_of_row], rows.weights, out=resample_weights)
        yield batch_weights


def means(
    values: np.ndarray, rows: Rows, resamples: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the weighted means [resample, column] of `values` [row, column]."""
    batches = weights(rows, resamples, generator)
    return np.concatenate([batch @ values / batch.sum(axis=1, keepdims=True) for batch in batches])


def effective_clusters(rows: Rows, classifies: bool = False) -> float:
    """Return the effective number of clusters behind an interval.

    A classifier's metrics are only as certain as its rarest class, so for a classifier this is
    the smallest effective number among the classes.
    """
    if classifies:
        weightings = [rows.weights * (rows.y == code) for code in np.unique(rows.y)]
    else:
        weightings = [rows.weights]
    cluster_weights = [np.bincount(rows.cluster_codes, weighting) for weighting in weightings]
    fewest = min(map(effective_count, cluster_weights))
    return max(fewest, MIN_CLUSTERS)


def interval(value: np.ndarray | float, draws: np.ndarray, clusters: float) -> np.ndarray:
    """Return the low and high ends of a 95% interval around `value`.

    `draws` holds the statistic's resampled values along its first axis. Those that are not finite
    are ignored. The interval comes from their standard deviation and skewness, since an interval
    from their percentiles is too narrow for skewed losses and for few clusters.
    """
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        deviations = np.where(np.isfinite(draws), draws, np.nan) - value
        standard_error = np.nanstd(deviations, axis=0)
        standardised = (deviations - np.nanmean(deviations, axis=0)) / standard_error
        skewness = np.nanmean(standardised**3, axis=0)
    below, above = standard_error * half_widths(critical_value(clusters), skewness)
    return np.array([value - below, value + above])


def estimate(
    value: float, draws: np.ndarray, clusters: float, within: tuple[float, float] = _UNBOUNDED
) -> Estimate:
    """Return the value with its `interval`, cut to the range `within`. Infinity becomes NaN."""
    if not np.isfinite(value):
        value = np.nan
    low, high = np.clip(interval(value, draws, clusters), *within)
    return Estimate(value=value, low=low, high=high)

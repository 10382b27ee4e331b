"""The bootstrap over units: rows, or whole groups or dates where the split uses them."""

import warnings
from collections.abc import Iterator

import numpy as np

from xaudit import arrays
from xaudit.data.rows import Rows
from xaudit.records import Estimate

_CELLS_PER_BATCH = 500_000


def weights(rows: Rows, resamples: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
    """Batches [resample, row] of each row's weight times how often its unit was drawn."""
    units, unit_of = np.unique(rows.units, return_inverse=True)
    spread = slice(None) if np.array_equal(unit_of, np.arange(len(rows))) else unit_of
    for batch in arrays.blocks(resamples, _CELLS_PER_BATCH // len(rows)):
        drawn = generator.integers(0, len(units), (batch.stop - batch.start, len(units)), np.int32)
        weighted = np.empty((len(drawn), len(rows)))
        for draw, line in zip(drawn, weighted):
            np.multiply(np.bincount(draw, minlength=len(units))[spread], rows.weights, out=line)
        yield weighted


def means(
    values: np.ndarray, rows: Rows, resamples: int, generator: np.random.Generator
) -> np.ndarray:
    """Weighted means of the columns of `values` [row, column] in each resample."""
    return np.concatenate(
        [w @ values / w.sum(axis=1, keepdims=True) for w in weights(rows, resamples, generator)]
    )


def interval(draws: np.ndarray) -> np.ndarray:
    """The central 95% along the first axis, of the draws in which the statistic exists."""
    if np.isfinite(draws).all():
        return np.percentile(draws, [2.5, 97.5], axis=0)
    with warnings.catch_warnings(action="ignore"):
        return np.nanpercentile(np.where(np.isfinite(draws), draws, np.nan), [2.5, 97.5], axis=0)


def estimate(value: float, draws: np.ndarray) -> Estimate:
    low, high = interval(draws)
    return Estimate(value=value if np.isfinite(value) else np.nan, low=low, high=high)

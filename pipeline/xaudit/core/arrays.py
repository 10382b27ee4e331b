"""Small helpers on NumPy arrays: for batches, rows, weighted quantiles and missing values."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from scipy.special import expit

Item = TypeVar("Item")
Result = TypeVar("Result")

_CACHE_LINE_BYTES = 64
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def blocks(count: int, size: int) -> list[slice]:
    """Return consecutive slices of up to `size` items that cover `count` items."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, computed by up to `threads` threads.

    How work is divided into items must not depend on `threads`, or sums would not repeat exactly.
    """
    items = list(items)
    if threads == 1 or len(items) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return zeros that start at a cache line, since a vector across two lines is much slower."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + size].view(dtype).reshape(shape)


def take_rows(array: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a copy of these rows, laid out by column, as nearly every method reads them."""
    return array.T.take(positions, axis=-1).T


def hash_rows(columns: Iterable[np.ndarray], start: np.ndarray | None = None) -> np.ndarray:
    """Return a 64-bit hash of each row of these float64 columns.

    `start` is an earlier result for other columns of the same rows, which these are mixed into.
    Cells are compared by their bits, so -0.0 differs from 0.0, but every NaN counts as infinity.
    The digests of monitored periods are stored sums of these hashes, so the method cannot change
    without a migration.
    """
    from pandas.util import hash_array  # A cached run never loads pandas.

    hashes = np.zeros(1, np.uint64) if start is None else start
    for column in columns:
        bits = np.where(np.isnan(column), np.inf, column).view(np.uint64)
        hashes = (hashes ^ bits ^ (hashes >> np.uint64(29))) * _HASH_MULTIPLIER
    return hash_array(hashes)


def distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of X without their repeats, and each row's position among those."""
    cells = np.asarray(X, np.float64)
    positions = np.arange(len(X))
    _, first_rows, groups = np.unique(hash_rows(cells.T), return_index=True, return_inverse=True)
    first_with_hash = first_rows[groups]
    # A row is dropped only if it truly equals the first row that has its hash.
    suspects = np.flatnonzero(first_with_hash != positions)
    bits = cells.view(np.uint64)
    differs = take_rows(bits, suspects) != take_rows(bits, first_with_hash[suspects])
    is_kept = np.ones(len(X), bool)
    is_kept[suspects] = differs.any(axis=1)
    representatives = np.where(is_kept, positions, first_with_hash)
    return take_rows(X, np.flatnonzero(is_kept)), (is_kept.cumsum() - 1)[representatives]


def weighted_sd(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted population standard deviation along the first axis."""
    mean = np.average(values, axis=0, weights=weights)
    return np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))


def quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return for each share the least value with at least that share of the weight up to it.

    `np.quantile(method="inverted_cdf")` has the same definition. But where a share falls exactly
    between two rows, as deciles often do, rounding makes it pick either of them.
    """
    if weights.min() == weights.max():
        return quantiles_of_sorted(np.sort(values), weights, shares)
    order = np.argsort(values, kind="stable")
    return quantiles_of_sorted(values[order], weights[order], shares)


def quantiles_of_sorted(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the `quantiles` of values that are in rising order."""
    cumulative = np.cumsum(weights / weights.max())  # Equal weights then add up exactly.
    # The slack keeps a product such as 0.07 * 100, which rounds up, from landing a row too far.
    positions = np.searchsorted(cumulative, shares * cumulative[-1] * (1 - 1e-12))
    return values[np.minimum(positions, len(values) - 1)]


def quantile_bands(
    scores: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Cut scores into bands of about equal weight, and return the edges and each row's band.

    Bands are numbered from 0, and a score on an edge is in the lower band. Tied scores stay
    together, so there may be fewer than `count` bands, but none is empty.
    """
    edges = np.unique(quantiles(scores, weights, np.arange(1, count) / count))
    edges = edges[edges < scores.max()]
    return edges, np.searchsorted(edges, scores)


def same(left: np.ndarray, right: np.ndarray | float) -> np.ndarray:
    """Return elementwise equality, in which a missing value equals a missing value."""
    return (left == right) | (np.isnan(left) & np.isnan(right))


def first_tick(values: np.ndarray, ticks: float) -> np.ndarray:
    """Return for each value the number of the first grid point that is not below it.

    Grid point k lies at `k / ticks`, so `ticks` is 100 for a grid of cents. Unlike
    `ceil(values * ticks)`, the result is right even where that product is rounded.
    """
    nearest = np.round(values * ticks)
    is_too_low = nearest / ticks < values
    return nearest + is_too_low.astype(float)


def sigmoid(margin: np.ndarray) -> np.ndarray:
    """Return the logistic function of the margins."""
    return expit(margin)


def recode(codes: np.ndarray, new_codes: Sequence[float]) -> np.ndarray:
    """Return `new_codes[code]` for each of the codes, which are floats. NaN stays NaN."""
    lookup = np.array([*new_codes, np.nan])  # A NaN code becomes -1, which picks this last entry.
    return lookup[np.nan_to_num(codes, nan=-1).astype(int)]

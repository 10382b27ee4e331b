"""Orders a feature's levels so that neighbours have similar rows, as ALE needs."""

import numpy as np

from xaudit.data.records import Schema
from xaudit.data.summaries.association import common_codes

_BINS = 32
_MOST_FEATURES = 100


class LevelOrder:
    def __init__(self, schema: Schema, X: np.ndarray) -> None:
        self._compared = np.array(schema.free[:_MOST_FEATURES])
        self._has_levels = np.array([schema.columns[at].has_levels for at in self._compared])
        self._X = X
        self._bins = np.column_stack(
            [
                common_codes(X[:, at], _BINS - 1) if levelled else _quantile_bins(X[:, at])
                for at, levelled in zip(self._compared, self._has_levels)
            ]
        ) + _BINS * np.arange(len(self._compared))

    def __call__(self, at: int, levels: np.ndarray) -> np.ndarray:
        """Positions into `levels`, along the first axis of a classical scaling.

        Two levels are as far apart as their rows' distributions, summed over the other features:
        the Kolmogorov-Smirnov distance for numbers, and total variation for levels.
        """
        if len(levels) < 3:
            return np.arange(len(levels))
        member = positions(levels, self._X[:, at])
        cells = _BINS * len(self._compared)
        slots = (self._bins + (member[:, None] + 1) * cells).ravel()
        counts = np.bincount(slots, minlength=(len(levels) + 1) * cells)[cells:]
        shares = counts.reshape(len(levels), -1, _BINS)[:, self._compared != at].astype(float)
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1)
        levelled = self._has_levels[self._compared != at]
        plain, running = shares[:, levelled], shares[:, ~levelled].cumsum(axis=2)
        apart = np.array(
            [
                np.abs(plain - one).sum(axis=(1, 2)) / 2 + np.abs(running - two).max(axis=2).sum(1)
                for one, two in zip(plain, running)
            ]
        )
        centring = np.eye(len(levels)) - 1 / len(levels)
        axis = np.linalg.eigh(-centring @ apart**2 @ centring)[1][:, -1]
        # The sign of an eigenvector is arbitrary.
        return np.argsort(axis.round(9) * (1 if axis[0] <= axis[-1] else -1), kind="stable")


def positions(levels: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Where each row's level stands in `levels`, or -1. Missing is a level like the others."""
    wanted, codes = (np.where(np.isnan(a), 0, a + 1).astype(int) for a in (levels, column))
    lookup = np.full(max(wanted.max(), codes.max()) + 1, -1)
    lookup[wanted] = np.arange(len(levels))
    return lookup[codes]


def _quantile_bins(column: np.ndarray) -> np.ndarray:
    ordered = np.sort(column)  # missing sorts last
    return np.searchsorted(ordered[np.arange(1, _BINS) * len(column) // _BINS], column)

"""Puts a feature's levels in an order in which neighbouring levels have similar rows.

Accumulated local effects move each row only to neighbouring values, so they need such an order.
Following Apley and Zhu, the distance between two levels is how much their rows differ in all the
other features. Classical multidimensional scaling then places the levels on a line.
"""

import numpy as np

from xaudit.data.records import Schema
from xaudit.data.summaries.association import common_codes

_BINS = 32  # The other features are compared by histograms with this many bins.
_MAX_COMPARED_FEATURES = 100


class LevelOrder:
    """Orders the levels of any feature, judging by the rows X [row, feature]."""

    def __init__(self, schema: Schema, X: np.ndarray) -> None:
        self._X = X
        self._columns = np.array(schema.free[:_MAX_COMPARED_FEATURES])
        self._has_levels = np.array([schema.columns[column].has_levels for column in self._columns])
        binned_columns = []
        for column, has_levels in zip(self._columns, self._has_levels):
            if has_levels:
                binned_columns.append(common_codes(X[:, column], _BINS - 1))
            else:
                binned_columns.append(_quantile_bins(X[:, column]))
        # Bins are numbered on from one feature to the next, so that one `bincount` counts them all.
        first_bins = _BINS * np.arange(len(self._columns))
        self._bins = np.column_stack(binned_columns) + first_bins

    def argsort(self, column: int, levels: np.ndarray) -> np.ndarray:
        """Return the indices that put `levels`, which are codes of this column, in order."""
        if len(levels) < 3:  # Two levels are neighbours in either order.
            return np.arange(len(levels))
        coordinates = _scale_to_line(self._distances(column, levels))
        # Rounding keeps levels that tie in their given order, on any machine.
        return np.argsort(coordinates.round(9), kind="stable")

    def _distances(self, column: int, levels: np.ndarray) -> np.ndarray:
        """Return the distances [level, level], summed over the other features.

        A feature with levels adds the total variation distance between the two levels' histograms.
        A numeric feature adds the Kolmogorov-Smirnov distance.
        """
        is_other = self._columns != column
        counts = self._histograms(column, levels)[:, is_other]
        shares = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
        has_levels = self._has_levels[is_other]
        level_shares = shares[:, has_levels]
        cumulative_shares = shares[:, ~has_levels].cumsum(axis=2)

        distances = np.empty((len(levels), len(levels)))
        for level in range(len(levels)):
            total_variation = np.abs(level_shares - level_shares[level]).sum(axis=(1, 2)) / 2
            kolmogorov_smirnov = np.abs(cumulative_shares - cumulative_shares[level]).max(axis=2)
            distances[level] = total_variation + kolmogorov_smirnov.sum(axis=1)
        return distances

    def _histograms(self, column: int, levels: np.ndarray) -> np.ndarray:
        """Return the counts of rows, as [level, compared feature, bin]."""
        # Group 0 collects the rows whose level is not among `levels`, and is dropped at the end.
        group_of_row = level_positions(levels, self._X[:, column]) + 1
        group_count = len(levels) + 1
        bins_per_group = _BINS * len(self._columns)
        cells = self._bins + group_of_row[:, None] * bins_per_group
        counts = np.bincount(cells.ravel(), minlength=group_count * bins_per_group)
        return counts.reshape(group_count, len(self._columns), _BINS)[1:]


def level_positions(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the position of each value in `levels`, or -1 if it is not there.

    Both arrays hold level codes. NaN, for a missing value, counts as a level like any other.
    """
    level_keys = _lookup_keys(levels)
    value_keys = _lookup_keys(values)
    position_by_key = np.full(max(level_keys.max(), value_keys.max()) + 1, -1)
    position_by_key[level_keys] = np.arange(len(levels))
    return position_by_key[value_keys]


def _lookup_keys(codes: np.ndarray) -> np.ndarray:
    """Return level codes as array indices: 0 for NaN, and otherwise the code plus 1."""
    return np.where(np.isnan(codes), 0, codes + 1).astype(int)


def _quantile_bins(values: np.ndarray) -> np.ndarray:
    """Return each value's bin, of `_BINS` with about equal counts. Missing values sort last."""
    edge_ranks = np.arange(1, _BINS) * len(values) // _BINS
    return np.searchsorted(np.sort(values)[edge_ranks], values)


def _scale_to_line(distances: np.ndarray) -> np.ndarray:
    """Return each item's first coordinate in a classical scaling of `distances` [item, item]."""
    item_count = len(distances)
    centring = np.eye(item_count) - 1 / item_count
    _, eigenvectors = np.linalg.eigh(-centring @ distances**2 @ centring)
    coordinates = eigenvectors[:, -1]
    # The sign of an eigenvector is arbitrary, so it is fixed by the first and the last item.
    if coordinates[0] <= coordinates[-1]:
        return coordinates
    return -coordinates

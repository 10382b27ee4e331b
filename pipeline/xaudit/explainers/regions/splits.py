"""Finds the split of some rows that makes their vectors most alike within each side.

This is one step of a regression tree with many outputs. All features are tried on coarse bins at
once, and the threshold of the best number is then sought among all its values.
"""

import numpy as np

from xaudit.data.records import DataSummary, Feature, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.explainers.tree.records import Clause

FEWEST_ROWS = 10  # on each side of a split, among the rows that choose it
_LEAST_SHARE = 0.04  # of those rows
_BINS = 24
_MOST_NAMED_LEVELS = 4


class SplitFinder:
    """Finds splits among subsets of the same rows."""

    def __init__(self, data: DataSummary, rows: Rows) -> None:
        from scipy import sparse  # Reading a run does not need it.

        self._data = data
        self._rows = rows
        self._bins = [
            Bins.learn(feature, rows.distribution(column), _BINS)
            for column, feature in enumerate(data.columns)
        ]
        # Every feature has the same number of slots, so that all are handled in one array.
        self._slots = max(bins.size for bins in self._bins)
        slot_of_cell = np.column_stack(
            [
                column * self._slots + bins.of(rows.X[:, column])
                for column, bins in enumerate(self._bins)
            ]
        )
        row_starts = np.arange(len(rows) + 1) * len(self._bins)
        self._membership = sparse.csr_array(
            (np.ones(slot_of_cell.size), slot_of_cell.ravel(), row_starts),
            shape=(len(rows), self._slots * len(self._bins)),
        )
        self._has_levels = np.array([feature.has_levels for feature in data.columns])

    def best(self, vectors: np.ndarray, is_used: np.ndarray, not_on: int) -> list[Clause]:
        """Return the two sides of the best split of the rows `is_used`, or none if there is none.

        `vectors` is [row, coordinate]. The column `not_on`, and those made of it, are not split.
        """
        weights = self._rows.weights[is_used]
        fewest = max(FEWEST_ROWS, _LEAST_SHARE * len(weights))
        if len(weights) < 2 * fewest or not weights.any():
            return []
        deviations = vectors[is_used] - np.average(vectors[is_used], axis=0, weights=weights)
        # A row's count, its weight and its weighted deviation are summed together.
        terms = np.column_stack([np.ones(len(weights)), weights, weights[:, None] * deviations])
        sums = (self._membership[is_used].T @ terms).reshape(len(self._bins), self._slots, -1)

        # A number's bins are taken in order, with the missing values first or last. Levels are put
        # in the order of their means, in the direction in which those differ most.
        missing_first = np.tile(np.arange(self._slots), (len(self._bins), 1))
        missing_first[self._has_levels] = _order_of_levels(sums[self._has_levels])
        orders = np.array([missing_first, np.roll(missing_first, -1, axis=1)])
        gains = _gains(np.take_along_axis(sums[None], orders[..., None], axis=2), fewest)
        excluded = self._data.with_derived([self._data.names[not_on]])
        gains[:, [name in excluded for name in self._data.names]] = 0
        if not gains.max() > 0:
            return []
        variant, column, last = np.unravel_index(gains.argmax(), gains.shape)
        left_bins = orders[variant, column, : last + 1]
        feature = self._data.columns[column]
        if feature.has_levels:
            return _sides_of_levels(self._bins[column], left_bins, sums[column, :, 0] > 0)
        values = self._rows.X[is_used, column]
        return _sides_of_a_number(feature, values, terms, 0 in left_bins, fewest)


def _gains(sums: np.ndarray, fewest: float) -> np.ndarray:
    """Return what a split after each of some ordered groups takes from the sum of squares.

    `sums` is [..., group, term]. The terms are the rows, their weight, and their deviations' sums.
    """
    left = sums.cumsum(axis=-2)
    right = left[..., -1:, :2] - left[..., :2]
    is_allowed = (left[..., 0] >= fewest) & (right[..., 0] >= fewest)
    # All deviations sum to zero, so those on the right are the negative of those on the left.
    squares = np.einsum("...c,...c->...", left[..., 2:], left[..., 2:])
    inverse_weights = 1 / np.maximum(left[..., 1], 1e-12) + 1 / np.maximum(right[..., 1], 1e-12)
    return np.where(is_allowed, squares * inverse_weights, 0)


def _order_of_levels(sums: np.ndarray) -> np.ndarray:
    """Return each feature's bins in the order of their means' first principal component."""
    root_weights = np.sqrt(np.maximum(sums[..., 1:2], 1e-12))
    scaled = sums[..., 2:] / root_weights
    _, components = np.linalg.eigh(scaled @ scaled.swapaxes(-1, -2))
    return np.argsort(components[..., -1] / root_weights[..., 0], axis=-1, kind="stable")


def _sides_of_levels(bins: Bins, left_bins: np.ndarray, has_rows: np.ndarray) -> list[Clause]:
    """Return the two sides of a split of levels. The first lists its levels, and is the shorter."""
    feature = bins.feature
    rare_bin = bins.size - 1
    left = [at for at in left_bins.tolist() if has_rows[at]]
    right = [at for at in np.flatnonzero(has_rows).tolist() if at not in left]
    listed, others = sorted([left, right], key=lambda side: (rare_bin in side, len(side), side))
    levels = [str(feature.value(bins.cuts[at - 1])) for at in sorted(listed) if at > 0]
    is_missing_listed = 0 in listed
    texts = [*levels, "missing"] if is_missing_listed else levels
    named = " or ".join(texts[:_MOST_NAMED_LEVELS])
    if len(texts) > _MOST_NAMED_LEVELS:
        named += f" or {len(texts) - _MOST_NAMED_LEVELS} more"
    other_text = f"{feature.name} is not {named}"
    if len(others) == 1 and others[0] != rare_bin:
        other_text = f"{feature.name} is {bins.text(others[0])}"
    clause = Clause(
        feature=feature.name,
        text=f"{feature.name} is {named}",
        levels=levels,
        missing=is_missing_listed,
    )
    opposite = {"text": other_text, "negated": True, "missing": not is_missing_listed}
    return [clause, clause.model_copy(update=opposite)]


def _sides_of_a_number(
    feature: Feature, values: np.ndarray, terms: np.ndarray, missing_left: bool, fewest: float
) -> list[Clause]:
    """Return the two sides of the best split of a number, at the roundest threshold that does."""
    name = feature.name
    is_missing = np.isnan(values)
    keys = np.where(is_missing, -np.inf if missing_left else np.inf, values)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    gains = _gains(terms[order], fewest)[:-1] * (keys[:-1] < keys[1:])
    below, above = keys[gains.argmax() :][:2]
    if np.isinf(below) or np.isinf(above):
        return [
            Clause(feature=name, text=f"{name} is missing", present=False, missing=True),
            Clause(feature=name, text=f"{name} is not missing", missing=False),
        ]
    threshold = _roundest(below, above)
    has_missing = bool(is_missing.any())
    return [
        _range_of(feature, None, threshold, has_missing and missing_left),
        _range_of(feature, threshold, None, has_missing and not missing_left),
    ]


def _range_of(feature: Feature, above: float | None, up_to: float | None, missing: bool) -> Clause:
    """Return the clause that a number lies in a range, which has at least one end."""
    low, high = (None if end is None else show(feature.value(end)) for end in (above, up_to))
    if low and high:
        text = f"{low} < {feature.name} ≤ {high}"
    else:
        text = f"{feature.name} > {low}" if low else f"{feature.name} ≤ {high}"
    if missing:
        text += " or missing"
    return Clause(feature=feature.name, text=text, above=above, up_to=up_to, missing=missing)


def without_repeats(path: list[Clause], data: DataSummary) -> list[Clause]:
    """Return a path's one or two clauses, as a single one if that can say the same."""
    first, last = path[0], path[-1]
    if len(path) == 1 or first.feature != last.feature:
        return path
    if (last.levels is not None and not last.negated) or not last.present:
        return [last]  # It lists only what the first has let through.
    above = max((clause.above for clause in path if clause.above is not None), default=None)
    up_to = min((clause.up_to for clause in path if clause.up_to is not None), default=None)
    if above is None and up_to is None:
        return path
    return [_range_of(data.features[first.feature], above, up_to, first.missing and last.missing)]


def _roundest(below: float, above: float) -> float:
    """Return the number with the fewest digits that is at least `below`, and under `above`."""
    most_digits = int(np.log10(max(abs(below), abs(above)))) + 1
    for decimals in range(-most_digits, 12):
        candidate = round(float(np.ceil(below * 10.0**decimals)) / 10.0**decimals, decimals) + 0.0
        if below <= candidate < above:
            return candidate
    return below

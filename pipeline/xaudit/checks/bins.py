"""Coarse bins of one column, and means whose standard errors respect groups and dates."""

from dataclasses import dataclass

import numpy as np

from xaudit.data.distribution import Distribution
from xaudit.data.records import Feature, show
from xaudit.data.rows import Rows
from xaudit.records import Estimate

Z95 = 1.959964

MIN_ROWS = 30


@dataclass(frozen=True)
class Bins:
    """Bin 0 is missing. Numbers fall in (edge, next edge]; rare levels share the last bin."""

    feature: Feature
    cuts: np.ndarray

    @classmethod
    def learn(cls, feature: Feature, seen: Distribution, most: int) -> "Bins":
        values = seen.values
        if feature.has_levels or not len(values):
            return cls(feature, seen.commonest(most))
        edges = np.unique(seen.quantiles(np.arange(1, most) / most))
        if edges[-1] == values.max() > values.min():  # keep what lies below a crowded maximum
            edges = np.union1d(edges[:-1], values[values < edges[-1]].max())
        return cls(feature, edges)

    @property
    def size(self) -> int:
        return len(self.cuts) + 2

    def of(self, column: np.ndarray) -> np.ndarray:
        if not self.feature.has_levels:
            return np.where(np.isnan(column), 0, np.searchsorted(self.cuts, column) + 1)
        lookup = np.full(len(self.feature.levels) + 1, self.size - 1)
        lookup[self.cuts.astype(int)], lookup[-1] = np.arange(1, len(self.cuts) + 1), 0
        return lookup[np.where(np.isnan(column), -1, column).astype(int)]

    def text(self, at: int) -> str:
        words = [show(self.feature.value(cut)) for cut in self.cuts]
        if at == 0:
            return "missing"
        if self.feature.has_levels:
            return words[at - 1] if at <= len(words) else "a rarer level"
        if not words:
            return "not missing"
        if at == 1:
            return f"up to {words[0]}"
        return f"over {words[at - 2]}" + (f", up to {words[at - 1]}" if at <= len(words) else "")


class Clusters:
    """Sums by unit, from which a ratio of weighted sums gets a cluster-robust standard error."""

    def __init__(self, rows: Rows) -> None:
        units, self._unit_of = np.unique(rows.units, return_inverse=True)
        self.count, self.weights = len(units), rows.weights

    def sums(
        self, values: np.ndarray | float, bins: np.ndarray | int = 0, size: int = 1
    ) -> np.ndarray:
        """[bin, unit]"""
        slots = bins * self.count + self._unit_of
        return np.bincount(slots, self.weights * values, size * self.count).reshape(size, -1)

    def ratio(self, top: np.ndarray, bottom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ratio by bin, and each unit's influence on it; NaN where there is nothing below."""
        with np.errstate(divide="ignore", invalid="ignore"):
            total = bottom.sum(axis=1, keepdims=True)
            ratio = top.sum(axis=1, keepdims=True) / total
            return ratio[:, 0], (top - ratio * bottom) / total

    def error(self, influence: np.ndarray) -> np.ndarray:
        return np.sqrt((influence**2).sum(axis=-1) * self.count / max(self.count - 1, 1))


def share_of(marked: np.ndarray, clusters: Clusters) -> Estimate:
    share, influence = clusters.ratio(clusters.sums(marked), clusters.sums(1.0))
    reach = Z95 * clusters.error(influence)[0]
    return Estimate(value=share[0], low=max(share[0] - reach, 0), high=min(share[0] + reach, 1))

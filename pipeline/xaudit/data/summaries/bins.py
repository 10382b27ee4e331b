"""Coarse bins of one column."""

from dataclasses import dataclass

import numpy as np

from xaudit.data.records import Feature, show
from xaudit.data.summaries.distribution import Distribution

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

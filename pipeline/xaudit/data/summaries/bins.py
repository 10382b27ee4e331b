"""Coarse bins of one feature: ranges of about equal weight, or its commonest levels."""

from dataclasses import dataclass

import numpy as np

from xaudit.data.records import Feature, show
from xaudit.data.summaries.distribution import Distribution

MIN_ROWS = 30  # A bin or any other group with fewer rows is too small to be judged.
_FLOAT32_PRECISION = 1e-7


@dataclass(frozen=True)
class Bins:
    """The bins of one feature. Bin 0 holds the missing values.

    For numbers and dates, `cuts` are the rising edges between the bins, and a value on an edge is
    in the lower bin. For a feature with levels, `cuts` are the codes of the levels that have a bin
    of their own, and all other levels share the last bin.
    """

    feature: Feature
    cuts: np.ndarray

    @classmethod
    def learn(cls, feature: Feature, distribution: Distribution, most: int) -> "Bins":
        """Return up to `most` ranges of about equal weight, or the `most` commonest levels."""
        values = distribution.values
        if feature.has_levels or not len(values):
            return cls(feature, distribution.commonest(most))
        edges = np.unique(distribution.quantiles(np.arange(1, most) / most))
        if edges[-1] == values.max() > values.min():
            # An edge at the maximum would leave the last bin empty. It moves to the next lower
            # value, so that a maximum which many rows share gets a bin of its own.
            below_maximum = values[values < edges[-1]].max()
            edges = np.union1d(edges[:-1], below_maximum)
        return cls(feature, edges)

    @property
    def size(self) -> int:
        """Return the number of bins, including that of the missing values."""
        return len(self.cuts) + 2  # one for each cut, the last bin, and bin 0

    def of(self, column: np.ndarray) -> np.ndarray:
        """Return the bin of each of the feature's values."""
        is_missing = np.isnan(column)
        if not self.feature.has_levels:
            return np.where(is_missing, 0, np.searchsorted(self.cuts, column) + 1)
        # The lookup has an entry for each level, and a last one for a missing value.
        bin_of_level = np.full(len(self.feature.levels) + 1, self.size - 1)
        bin_of_level[self.cuts.astype(int)] = np.arange(1, len(self.cuts) + 1)
        bin_of_level[-1] = 0
        return bin_of_level[np.where(is_missing, -1, column).astype(int)]

    def of_stored(self, column: np.ndarray) -> np.ndarray:
        """Return the bin of each value of a column that a file may have stored as float32.

        A common value often is a bin's upper edge. As float32 it may come back slightly larger, and
        must not fall into the next bin for that.
        """
        if self.feature.has_levels:
            return self.of(column)
        return self.of(column - _FLOAT32_PRECISION * np.abs(column))

    def text(self, bin_number: int) -> str:
        """Return a bin in words, such as "over 10, up to 20"."""
        if bin_number == 0:
            return "missing"
        cuts = [show(self.feature.value(cut)) for cut in self.cuts]
        is_last = bin_number > len(cuts)
        if self.feature.has_levels:
            return "a rarer level" if is_last else cuts[bin_number - 1]
        if not cuts:
            return "not missing"
        if bin_number == 1:
            return f"up to {cuts[0]}"
        if is_last:
            return f"over {cuts[-1]}"
        return f"over {cuts[bin_number - 2]}, up to {cuts[bin_number - 1]}"

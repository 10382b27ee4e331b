"""The typed data, and the one selector that keeps features, target and weights together."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from xaudit.core.arrays import take_rows
from xaudit.data.records import DataSummary
from xaudit.data.summaries.distribution import Distribution

TRAIN, VALIDATION, TEST, UNLABELLED = range(4)
PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST, "unlabelled": UNLABELLED}
MIN_CLUSTERS = 3  # with fewer groups or dates, intervals have to take the rows as independent


@dataclass(frozen=True)
class Rows:
    X: np.ndarray  # float64, with our own level codes and NaN for missing; stored by column
    y: np.ndarray  # the target, or the class's position
    weights: np.ndarray
    clusters: np.ndarray  # rows of one group or date share a unit, and are resampled together
    part: np.ndarray
    lines: np.ndarray
    ids: np.ndarray  # empty texts without `data.id`
    keys: np.ndarray  # a hash of the row's id, or else of its cells, to find it in another run
    extras: np.ndarray  # like X, for the summary's `extras`

    @classmethod
    def plain(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None = None
    ) -> "Rows":
        """Test rows of which nothing more is known. What is left out takes no memory."""
        own, nothing = np.arange(len(y)), np.broadcast_to(np.int8(0), len(y))
        ids = np.broadcast_to("", len(y))
        rows = cls(
            X,
            y,
            weights,
            own if clusters is None else clusters,
            nothing + TEST,
            nothing,
            ids,
            nothing,
            X[:, :0],
        )
        if clusters is None:
            vars(rows)["cluster_codes"] = own
        return rows

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: np.ndarray) -> "Rows":
        at = np.flatnonzero(which) if which.dtype == bool else which
        return Rows.from_arrays(
            {name: take_rows(array, at) for name, array in self.arrays().items()}
        )

    def of(self, *parts: str) -> "Rows":
        return self.take(np.isin(self.part, [PARTS[part] for part in parts]))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"units" if name == "clusters" else name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Rows":
        return cls(**{"clusters" if key == "units" else key: arrays[key] for key in arrays})

    def distribution(self, at: int) -> Distribution:
        if at not in self._distributions:
            self._distributions[at] = Distribution.of(self.X[:, at], self.weights)
        return self._distributions[at]

    @cached_property
    def cluster_codes(self) -> np.ndarray:
        """For intervals: each row's unit, numbered from 0 in the clusters' order."""
        clusters, cluster_codes = np.unique(self.clusters, return_inverse=True)
        return cluster_codes if len(clusters) >= MIN_CLUSTERS else np.arange(len(self))

    @cached_property
    def _distributions(self) -> dict[int, Distribution]:
        return {}

    def extra(self, data: DataSummary, names: list[str]) -> np.ndarray:
        """[row, name] of columns that are not features."""
        return self.extras[:, [list(data.extras).index(name) for name in names]]

    def exposure(self, data: DataSummary) -> np.ndarray:
        return self.extra(data, [data.exposure])[:, 0] if data.exposure else np.ones(len(self))

    def label(self, row: int) -> str:
        return str(self.ids[row]) or f"line {self.lines[row]}"

"""The typed rows, as parallel arrays that are always selected together.

A cluster is a set of rows that are not independent of each other: those of one group in a split by
group, or of one date in a split by time. Otherwise each row is a cluster of its own. Intervals and
folds treat a cluster as a whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from xaudit.core.arrays import take_rows
from xaudit.data.records import DataSummary
from xaudit.data.summaries.distribution import Distribution

TRAIN, VALIDATION, TEST, UNLABELLED = range(4)
PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST, "unlabelled": UNLABELLED}
MIN_CLUSTERS = 3  # With fewer groups or dates, intervals have to take the rows as independent.
_STORED_KEY_OF_CLUSTERS = "units"


@dataclass(frozen=True)
class Rows:
    """Some rows of the data. The first axis of every array is the row."""

    X: np.ndarray  # [row, feature] as float64, with NaN for missing; stored column by column
    y: np.ndarray  # the target, or the position of its class
    weights: np.ndarray
    clusters: np.ndarray  # a number that the rows of one cluster share
    part: np.ndarray  # one of the values of PARTS
    lines: np.ndarray  # the row's line in its file
    ids: np.ndarray  # the text in the column `data.id`, or empty if there is no such column
    keys: np.ndarray  # a hash of the row's id, or else of its cells, to find it in another run
    extras: np.ndarray  # like X, for the columns in `DataSummary.extras`
    # A number that the rows with one value of `DataSummary.event_column` share. It is not stored in
    # a run, and is 0 where there is no such column.
    events: np.ndarray

    @classmethod
    def plain(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None = None
    ) -> "Rows":
        """Return test rows without lines, ids or extras. By default each is its own cluster."""
        positions = np.arange(len(y))
        zeros = np.broadcast_to(np.int8(0), len(y))  # A broadcast array takes no memory.
        rows = cls(
            X=X,
            y=y,
            weights=weights,
            clusters=positions if clusters is None else clusters,
            part=zeros + TEST,
            lines=zeros,
            ids=np.broadcast_to("", len(y)),
            keys=zeros,
            extras=X[:, :0],
            events=zeros,
        )
        if clusters is None:
            # Filling in the cached property spares a sort of what may be millions of rows.
            vars(rows)["cluster_codes"] = positions
        return rows

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Rows":
        """Return the rows that were stored as these `arrays`."""
        by_field = dict(arrays)
        by_field["clusters"] = by_field.pop(_STORED_KEY_OF_CLUSTERS)
        by_field.setdefault("events", np.zeros(len(by_field["y"]), np.int8))
        return cls(**by_field)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return every array, by the key that it has in a stored file."""
        arrays = {}
        for field in fields(self):
            key = _STORED_KEY_OF_CLUSTERS if field.name == "clusters" else field.name
            arrays[key] = getattr(self, field.name)
        return arrays

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: np.ndarray) -> "Rows":
        """Return a copy of the rows that `which` selects, as a mask or by their positions."""
        positions = np.flatnonzero(which) if which.dtype == bool else which
        taken = {key: take_rows(array, positions) for key, array in self.arrays().items()}
        return Rows.from_arrays(taken)

    def followed_by(self, other: "Rows") -> "Rows":
        """Return a copy of these rows, with the `other` rows appended."""
        tails = other.arrays()
        joined = {key: np.concatenate([head, tails[key]]) for key, head in self.arrays().items()}
        return Rows.from_arrays(joined)

    def of(self, *parts: str) -> "Rows":
        """Return the rows of the named parts, such as "train" and "validation"."""
        return self.take(np.isin(self.part, [PARTS[part] for part in parts]))

    def distribution(self, column: int) -> Distribution:
        """Return the weighted distribution of a column of X, which is computed only once."""
        if column not in self._distributions:
            self._distributions[column] = Distribution.of(self.X[:, column], self.weights)
        return self._distributions[column]

    @cached_property
    def cluster_codes(self) -> np.ndarray:
        """Return each row's cluster, numbered from 0, for the purpose of an interval.

        If there are too few clusters for an interval, each row counts as a cluster.
        """
        distinct, codes = np.unique(self.clusters, return_inverse=True)
        return codes if len(distinct) >= MIN_CLUSTERS else np.arange(len(self))

    @cached_property
    def _distributions(self) -> dict[int, Distribution]:
        return {}

    def extra(self, data: DataSummary, names: list[str]) -> np.ndarray:
        """Return the named columns of `extras`, as [row, name]."""
        extra_names = list(data.extras)
        return self.extras[:, [extra_names.index(name) for name in names]]

    def exposure(self, data: DataSummary) -> np.ndarray:
        """Return each row's exposure, which is 1 if the target has none."""
        if not data.exposure:
            return np.ones(len(self))
        return self.extra(data, [data.exposure])[:, 0]

    def without_exposure(self, data: DataSummary) -> "Rows":
        """Return the rows weighted by the column of weights alone, as drift is measured.

        `weights` has been multiplied by the exposure, as metrics of the target need. But monitored
        rows may have no exposure yet, and an audit and monitoring must measure drift alike.
        """
        if not data.exposure:
            return self
        return replace(self, weights=self.weights / self.exposure(data))

    def label(self, row: int) -> str:
        """Return what the report calls a row: its id, or else its line."""
        return str(self.ids[row]) or f"line {self.lines[row]}"

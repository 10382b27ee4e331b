"""The few values that monitoring keeps of every row, such as its key, its label and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from xaudit.data.rows import Rows
from xaudit.metrics.performance import Scored


@dataclass(frozen=True)
class RowValues:
    """The values that are kept of every row. Each array has the rows on its first axis.

    An array is None if none of the rows has such a value.
    """

    keys: np.ndarray  # what tells a row from all others of its period; see `identity.py`
    contents: np.ndarray  # a hash of the row's inputs
    has_id: np.ndarray  # whether the key comes from an id, and not from the inputs
    days: np.ndarray  # since 1970; 0 for rows without dates
    origins: np.ndarray  # the position of the row's file among `PeriodRows.origins`
    labels: np.ndarray  # the class's position, or the target per unit of exposure; NaN if unknown
    predictions: np.ndarray | None = None  # [row, output]; None if the model could not score them
    # A hash of the row's id, or 0 for none. It is kept only where several rows may share an id, so
    # that the key does not come from the id alone.
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    clusters: np.ndarray | None = None  # a hash of the group or day, if the split went by those
    logged: np.ndarray | None = None  # the scores that production logged, [row, column]
    lines: np.ndarray | None = None  # the line in the file; kept only together with `logged`
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # the job's `kept_columns`

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.labels)

    @classmethod
    def concatenate(cls, parts: Sequence["RowValues"]) -> "RowValues":
        """Return the rows of all these parts in turn. If one has no predictions, none have."""
        if len(parts) == 1:
            return parts[0]
        by_part = [part.arrays() for part in parts]
        names = {name for arrays in by_part for name in arrays}
        if any(part.predictions is None for part in parts):
            names.discard("predictions")
        arrays = {
            name: _concatenate_filled(name, [own.get(name) for own in by_part], parts)
            for name in names
        }
        columns = {
            name: _concatenate_filled("", [part.columns.get(name) for part in parts], parts)
            for name in dict.fromkeys(name for part in parts for name in part.columns)
        }
        return cls(**arrays, columns=columns)

    def take(self, which: np.ndarray) -> "RowValues":
        """Return the rows that a mask or an array of positions selects."""
        return RowValues(
            **{name: array[which] for name, array in self.arrays().items()},
            columns={name: column[which] for name, column in self.columns.items()},
        )

    @property
    def weights_or_ones(self) -> np.ndarray:
        """Return each row's weight, without its exposure. Rows without weights count equally."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def id_hashes(self) -> np.ndarray:
        """Return a hash of each row's id, or 0 for a row without one."""
        return self.keys * self.has_id if self.ids is None else self.ids

    @property
    def is_labelled(self) -> np.ndarray:
        """Return for each row whether its outcome is known."""
        return ~np.isnan(self.labels)

    def scored(self) -> Scored | None:
        """Return all the rows without their inputs, or None if they could not be scored."""
        if self.predictions is None:
            return None
        no_inputs = np.empty((len(self), 0))
        rows = Rows.plain(no_inputs, self.labels, self.weights_or_ones, self.clusters)
        return Scored(rows, self.predictions)

    def labelled(self) -> Scored | None:
        """Return the scored rows that have a label, without their inputs, or None if none has.

        As in an audit, their weights are multiplied by their exposure.
        """
        is_labelled = self.is_labelled
        if not is_labelled.any():
            return None
        values = self.outcomes_only()
        if not is_labelled.all():
            values = values.take(is_labelled)
        if values.exposure is not None:
            values = replace(values, weights=values.weights_or_ones * values.exposure)
        return values.scored()

    def outcomes_only(self) -> "RowValues":
        """Return the same rows with only the arrays that the metrics need."""
        return replace(self, logged=None, lines=None, columns={})

    def matrix_of(self, names: Sequence[str]) -> np.ndarray:
        """Return these kept columns as [row, name]. A column that a file lacks is all NaN."""
        matrix = np.full((len(self), len(names)), np.nan, order="F")
        for position, name in enumerate(names):
            if name in self.columns:
                matrix[:, position] = self.columns[name]
        return matrix

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the fields that hold an array, by name."""
        by_name = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {name: value for name, value in by_name.items() if isinstance(value, np.ndarray)}


def _concatenate_filled(
    name: str, arrays: list[np.ndarray | None], parts: Sequence[RowValues]
) -> np.ndarray:
    """Return one array of several parts, with a neutral value for the parts that lack it."""
    present = [array for array in arrays if array is not None]
    filled = []
    for array, part in zip(arrays, parts):
        if array is not None:
            filled.append(array)
        elif name == "clusters":  # Each of these rows is a cluster of its own.
            filled.append(part.keys)
        elif name == "ids":
            filled.append(np.zeros(len(part), np.uint64))
        elif name in ("weights", "exposure"):
            filled.append(np.full(len(part), np.concatenate(present).mean()))
        else:
            neutral = 0 if name == "lines" else np.nan
            filled.append(np.full((len(part), *present[0].shape[1:]), neutral))
    return np.concatenate(filled)

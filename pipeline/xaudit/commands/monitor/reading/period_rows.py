"""What monitoring keeps of the rows of one period.

The rows' inputs may be too large to keep. So a period has only each input's distribution, a random
sample of whole rows, and the few values of every row that the metrics need, such as its label and
its predictions. Each batch makes such a record for each of its periods, and they are then joined.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from xaudit.checks.reference import SAMPLED_ROWS
from xaudit.core.arrays import recode
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.performance import Scored

DIGEST_MODULUS = 2**64  # A digest is a sum of 64-bit hashes, which wraps around.


@dataclass(frozen=True)
class RowValues:
    """The values that are kept of every row. Each array has the rows on its first axis.

    An array is None if any of the rows came from a file without its column.
    """

    labels: np.ndarray  # the class's position, or the target per unit of exposure; NaN if unknown
    predictions: np.ndarray | None = None  # [row, output]; None if the model could not score them
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    clusters: np.ndarray | None = None  # the group or the day, if the audit was split by those
    logged: np.ndarray | None = None  # the scores that production logged, [row, column]
    lines: np.ndarray | None = None  # the line in the file; kept only together with `logged`
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # the job's `kept_columns`

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.labels)

    @classmethod
    def concatenate(cls, parts: Sequence["RowValues"]) -> "RowValues":
        """Return the rows of all these parts in turn, with the arrays that every part has."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            **_concatenate_common([part._arrays() for part in parts]),
            columns=_concatenate_common([part.columns for part in parts]),
        )

    def take(self, which: np.ndarray) -> "RowValues":
        """Return the rows that a mask or an array of positions selects."""
        return RowValues(
            **{name: array[which] for name, array in self._arrays().items()},
            columns={name: column[which] for name, column in self.columns.items()},
        )

    @property
    def weights_or_ones(self) -> np.ndarray:
        """Return each row's weight, without its exposure. Rows without weights count equally."""
        return np.ones(len(self)) if self.weights is None else self.weights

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

    def _arrays(self) -> dict[str, np.ndarray]:
        """Return the fields that hold an array, by name."""
        by_name = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {name: value for name, value in by_name.items() if isinstance(value, np.ndarray)}


def _concatenate_common(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return the parts' arrays joined by name, for the names that every part has."""
    common_names = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in common_names}


@dataclass(frozen=True)
class RowSample:
    """A random sample of a period's rows, with all their features.

    Every row is given a random rank, and the sample holds the rows with the lowest ranks, in rising
    order. So it is the same however the rows were divided into batches.
    """

    X: np.ndarray  # [row, feature]
    weights: np.ndarray
    ranks: np.ndarray
    positions: np.ndarray  # of the sampled rows among all the period's rows

    @classmethod
    def draw(cls, X: np.ndarray, weights: np.ndarray, ranks: np.ndarray) -> "RowSample":
        """Return the sample of these rows."""
        positions = np.argsort(ranks)[:SAMPLED_ROWS]
        return cls(X[positions], weights[positions], ranks[positions], positions)

    def joined_with(self, later: "RowSample", rows_before: int) -> "RowSample":
        """Return the sample of two sets of rows, of which the first has `rows_before` rows."""
        joined = RowSample.draw(
            np.concatenate([self.X, later.X]),
            np.concatenate([self.weights, later.weights]),
            np.concatenate([self.ranks, later.ranks]),
        )
        positions_in_period = np.concatenate([self.positions, later.positions + rows_before])
        return replace(joined, positions=positions_in_period[joined.positions])

    def as_rows(self) -> Rows:
        """Return the sampled rows without their labels."""
        return Rows.plain(self.X, np.zeros(len(self.X)), self.weights)


@dataclass
class PeriodRows:
    """The rows of one period, from one batch or from several."""

    # These three are days since 1970, and are 0 for rows without dates.
    start: float  # of the period
    earliest: float  # of its rows' times
    latest: float
    digest: int  # the sum of the rows' hashes, which does not depend on their order
    distributions: dict[str, Distribution]  # by input of the model
    sample: RowSample
    parts: list[RowValues]  # They are kept batch by batch, and joined when `values` is first read.
    rows_by_file: list[tuple[str, int]]  # each batch's file and number of rows, in turn

    def __len__(self) -> int:
        """Return the number of rows."""
        return sum(len(part) for part in self.parts)

    @property
    def values(self) -> RowValues:
        """Return the values that are kept of every row."""
        if len(self.parts) > 1:
            self.parts = [RowValues.concatenate(self.parts)]
        return self.parts[0]

    def file_of(self, row: int) -> str:
        """Return the name of the file that the row at this position came from."""
        ends = np.cumsum([rows for _, rows in self.rows_by_file])
        file, _ = self.rows_by_file[np.searchsorted(ends, row, side="right")]
        return file

    def extend(self, later: "PeriodRows", data: DataSummary) -> None:
        """Add the same period's rows from a later batch."""
        self.earliest = min(self.earliest, later.earliest)
        self.latest = max(self.latest, later.latest)
        self.digest = (self.digest + later.digest) % DIGEST_MODULUS
        for name, distribution in later.distributions.items():
            joined = self.distributions[name] + distribution
            # Thinning keeps a number's distribution small, however many batches there are.
            self.distributions[name] = (
                joined if data.features[name].has_levels else joined.thinned()
            )
        self.sample = self.sample.joined_with(later.sample, rows_before=len(self))
        self.parts += later.parts
        self.rows_by_file += later.rows_by_file

    def renumber_levels(self, name: str, new_codes: list[int], data: DataSummary) -> None:
        """Replace each level code `k` of a column by `new_codes[k]`, wherever it is kept."""
        for part in self.parts:
            if name in part.columns:
                part.columns[name] = recode(part.columns[name], new_codes)
        if name in data.features:
            position = data.names.index(name)
            self.sample.X[:, position] = recode(self.sample.X[:, position], new_codes)
        if name in self.distributions:
            distribution = self.distributions[name]
            codes = recode(distribution.values, new_codes)
            order = np.argsort(codes)
            self.distributions[name] = Distribution(
                codes[order], distribution.weights[order], distribution.missing
            )

"""What monitoring keeps of the rows of one period.

The rows' inputs may be too large to keep. So a period has a few values of every row, and the inputs
of a sample of its rows, which is all of them unless they are very many. Each batch makes such a
record for each of its periods, and so does each earlier run's history. They are then joined.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xaudit.checks.reference import SAMPLED_ROWS
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.core import arrays
from xaudit.core.records import Record
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution

# With this many rows, sampling adds only 0.0002 to a stability index.
MOST_ROWS_WITH_INPUTS = 50_000
DIGEST_MODULUS = 2**64  # A digest is a sum of 64-bit hashes, which wraps around.


class Origin(Record):
    """The file that some rows came from, and what it lacked."""

    file: str
    absent: list[str] = []  # the columns that the file did not have
    new_units: dict[str, str] = {}  # the unit that it wrote, by column whose unit has changed
    # The columns whose values the history has not tied to their rows, for the sake of privacy.
    withheld: list[str] = []
    is_of_earlier_run: bool = False


@dataclass(frozen=True)
class RowSample:
    """The inputs of a random sample of a period's rows.

    Each row has a rank, which is a hash of what identifies it. The sample holds the rows with the
    lowest ranks, so it is the same however the rows were ordered and divided into files.
    """

    X: np.ndarray  # [row, feature]
    ranks: np.ndarray
    positions: np.ndarray  # of the sampled rows among all the period's rows

    @classmethod
    def concatenate(cls, samples: Sequence["RowSample"], sizes: Sequence[int]) -> "RowSample":
        """Return the samples of several sets of rows, of these sizes, as one."""
        offsets = np.cumsum([0, *sizes[:-1]])
        return cls(
            np.concatenate([sample.X for sample in samples]),
            np.concatenate([sample.ranks for sample in samples]),
            np.concatenate([sample.positions + offset for sample, offset in zip(samples, offsets)]),
        )

    def take(self, which: np.ndarray) -> "RowSample":
        """Return the sampled rows at these positions within the sample."""
        return RowSample(arrays.take_rows(self.X, which), self.ranks[which], self.positions[which])

    def cut_to_size(self) -> "RowSample":
        """Return the sample without the rows that it has no room for."""
        if len(self.ranks) <= MOST_ROWS_WITH_INPUTS:
            return self
        lowest = np.argpartition(self.ranks, MOST_ROWS_WITH_INPUTS)[:MOST_ROWS_WITH_INPUTS]
        return self.take(np.sort(lowest))


@dataclass(frozen=True)
class PeriodRows:
    """The rows of one period."""

    start: float  # days since 1970; 0 for rows without dates
    digest: (
        int  # the sum of hashes of the rows' inputs, by which rows without dates are known again
    )
    values: RowValues
    sample: RowSample
    origins: list[Origin]

    @classmethod
    def concatenate(cls, parts: Sequence["PeriodRows"]) -> "PeriodRows":
        """Return the rows of these parts of one period in turn."""
        if len(parts) == 1:
            return parts[0]
        origins: list[Origin] = []
        values = []
        for part in parts:
            origins += [origin for origin in part.origins if origin not in origins]
            new_positions = np.array([origins.index(origin) for origin in part.origins], np.int32)
            values.append(replace(part.values, origins=new_positions[part.values.origins]))
        return cls(
            start=parts[0].start,
            digest=sum(part.digest for part in parts) % DIGEST_MODULUS,
            values=RowValues.concatenate(values),
            sample=RowSample.concatenate([part.sample for part in parts], list(map(len, parts))),
            origins=origins,
        )

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.values)

    def take(self, positions: np.ndarray) -> "PeriodRows":
        """Return the rows at these distinct positions, with the sample in their order too."""
        new_position = np.full(len(self), -1)
        new_position[positions] = np.arange(len(positions))
        sample = replace(self.sample, positions=new_position[self.sample.positions])
        in_order = np.argsort(sample.positions)
        sample = sample.take(in_order[sample.positions[in_order] >= 0])
        return replace(self, values=self.values.take(positions), sample=sample)

    @property
    def span(self) -> tuple[float, float]:
        """Return the days of the earliest and the latest row."""
        return float(self.values.days.min()), float(self.values.days.max())

    @cached_property
    def present_origins(self) -> list[Origin]:
        """Return the origins of which a row is left, that no later row has replaced."""
        positions = np.flatnonzero(np.bincount(self.values.origins))
        return [self.origins[position] for position in positions]

    def with_true_values(self, columns: Iterable[str]) -> "PeriodRows":
        """Return the rows that are known to have their own values of these columns."""
        names = set(columns)
        is_true = [names.isdisjoint(origin.withheld) for origin in self.origins]
        if all(is_true):
            return self
        return self.take(np.flatnonzero(np.array(is_true)[self.values.origins]))

    def sampled_rows(self, most: int | None = None) -> Rows:
        """Return the sample without labels, or its first `most` rows, which are a sample too."""
        positions = self.sample.positions[:most]
        weights = self.values.weights_or_ones[positions]
        clusters = None if self.values.clusters is None else self.values.clusters[positions]
        return Rows.plain(self.sample.X[:most], np.zeros(len(positions)), weights, clusters)

    @property
    def explained_rows(self) -> Rows:
        """Return the rows for which the model is asked what has moved the score."""
        return self.sampled_rows(SAMPLED_ROWS)

    def distributions(self, data: DataSummary, names: Iterable[str]) -> dict[str, Distribution]:
        """Return the distribution of each of these inputs in the sample, by name."""
        rows = self._all_sampled_rows
        return {name: rows.distribution(data.names.index(name)) for name in names}

    @cached_property
    def _all_sampled_rows(self) -> Rows:
        return self.sampled_rows()  # It keeps each distribution once that is computed.

    def renumber_levels(self, name: str, new_codes: list[int], data: DataSummary) -> None:
        """Replace each level code `k` of a column by `new_codes[k]`, wherever it is kept."""
        if name in self.values.columns:
            self.values.columns[name] = arrays.recode(self.values.columns[name], new_codes)
        if name in data.features:
            position = data.names.index(name)
            self.sample.X[:, position] = arrays.recode(self.sample.X[:, position], new_codes)

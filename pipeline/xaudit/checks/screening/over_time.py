"""A summary of development's columns over time, against which later rows are held.

*Development* is the rows that were audited, or in an audit those before the test. They are cut into
*slices*: runs of whole days with enough rows to name nobody. Each column has a few sums for each
slice, so that slices can be added up to days, weeks or months. Rows without dates are one slice.
"""

from collections.abc import Iterable

import numpy as np

from xaudit.core import arrays
from xaudit.core.records import Array, Record
from xaudit.data.records import Feature
from xaudit.data.summaries.bins import MIN_ROWS, Bins
from xaudit.data.summaries.distribution import Distribution

MOST_SUMMED_ROWS = 100_000  # Of a larger development, a sample is summed.
_MOST_SLICES = 400
_BINS = 10
_MOST_LEVEL_BINS = 40
_STORED_DECIMALS = 4


class Slices(Record):
    """The slices of development, in order of time. A day is counted from 1970."""

    first: Array  # each slice's first day; NaN for rows without dates
    last: Array

    @classmethod
    def of(cls, times: np.ndarray | None) -> "Slices":
        """Return the slices of rows with these times, or a single one if there are no times."""
        if times is None or np.isnan(times).all():
            return cls(first=np.array([np.nan]), last=np.array([np.nan]))
        days, rows_by_day = np.unique(np.floor(times[~np.isnan(times)]), return_counts=True)
        # Slices are equally long if they can be, since a quiet season needs its own too.
        least_days = (days[-1] - days[0]) // _MOST_SLICES
        starts = [0]
        rows = 0
        for position, day_rows in enumerate(rows_by_day[:-1]):
            rows += day_rows
            if rows >= MIN_ROWS and days[position + 1] - days[starts[-1]] > least_days:
                starts.append(position + 1)
                rows = 0
        if len(starts) > 1 and rows + rows_by_day[-1] < MIN_ROWS:
            starts.pop()  # The last few rows join the slice before them.
        ends = [start - 1 for start in starts[1:]] + [len(days) - 1]
        return cls(first=days[starts], last=days[ends])

    def __len__(self) -> int:
        return len(self.first)

    @property
    def have_dates(self) -> bool:
        """Return whether the rows had dates."""
        return not np.isnan(self.first[0])

    def of_rows(self, times: np.ndarray | None, row_count: int) -> np.ndarray:
        """Return each row's slice. A row without a time, among rows with one, joins the last."""
        if times is None or not self.have_dates:
            return np.zeros(row_count, int)
        return np.maximum(np.searchsorted(self.first, times, side="right") - 1, 0)

    def sums(self, slice_of_row: np.ndarray, values: Iterable[np.ndarray]) -> np.ndarray:
        """Return the sums [slice, quantity] of some quantities that have a value for each row."""
        return np.column_stack([np.bincount(slice_of_row, value, len(self)) for value in values])


class ColumnOverTime(Record):
    """One column's sums for each slice. An average row has a weight of 1."""

    cuts: Array  # those of its `Bins`: the deciles, or the commonest levels
    weights: Array  # [slice, bin]; bin 0 holds the missing values
    # For a number, [slice, 3]: the weight of the values other than 0, and the weighted sums of the
    # logarithms of their magnitudes and of those logarithms' squares. They show a change of unit.
    log_sums: Array | None = None
    commonest: Array | None = None  # for a number, [slice, 2]: its commonest value, and the weight
    # For a number, [slice, 3]: the weight of the values, and the weighted sums of those and of
    # their squares. The values are first standardised, by development's mean and standard
    # deviation.
    moments: Array | None = None
    mean: float = 0
    deviation: float = 1

    @classmethod
    def of(
        cls,
        feature: Feature,
        column: np.ndarray,
        weights: np.ndarray,
        slices: Slices,
        slice_of_row: np.ndarray,
    ) -> "ColumnOverTime":
        """Return the sums of a column, whose rows have these weights and lie in these slices."""
        distribution = Distribution.of(column, weights)
        bins = Bins.learn(feature, distribution, _MOST_LEVEL_BINS if feature.has_levels else _BINS)
        cell_of_row = slice_of_row * bins.size + bins.of_stored(column)
        by_bin = np.bincount(cell_of_row, weights, len(slices) * bins.size).reshape(-1, bins.size)
        if feature.has_levels:
            return cls(cuts=bins.cuts, weights=by_bin.round(_STORED_DECIMALS))
        log_sums = slices.sums(slice_of_row, log_terms(column, weights))
        mean, deviation = _mean_and_deviation(distribution)
        moments = slices.sums(slice_of_row, _moment_terms((column - mean) / deviation, weights))
        return cls(
            cuts=bins.cuts,
            weights=by_bin.round(_STORED_DECIMALS),
            log_sums=log_sums.round(_STORED_DECIMALS),
            commonest=_commonest_by_slice(column, weights, distribution, slice_of_row, len(slices)),
            moments=moments.round(_STORED_DECIMALS),
            mean=mean,
            deviation=deviation,
        )

    def weights_of(self, feature: Feature, distribution: Distribution) -> np.ndarray:
        """Return the weight that another sample of this column has in each of the bins."""
        bins = Bins(feature, self.cuts)
        by_bin = np.bincount(bins.of_stored(distribution.values), distribution.weights, bins.size)
        return np.concatenate([[distribution.missing], by_bin[1:]])

    def moments_of(self, distribution: Distribution) -> np.ndarray:
        """Return the three `moments` of another sample of this column."""
        standardised = (distribution.values - self.mean) / self.deviation
        return np.sum(_moment_terms(standardised, distribution.weights), axis=1)


class InputsOverTime(Record):
    """The sums of every input."""

    slices: Slices
    columns: dict[str, ColumnOverTime]

    @classmethod
    def of(
        cls, features: list[Feature], X: np.ndarray, weights: np.ndarray, times: np.ndarray | None
    ) -> "InputsOverTime":
        """Return the sums of the rows X [row, feature]. `times` is None if they have no dates."""
        slices = Slices.of(times)
        slice_of_row = slices.of_rows(times, len(X))
        weights = weights / weights.mean()
        columns = {
            feature.name: ColumnOverTime.of(feature, column, weights, slices, slice_of_row)
            for feature, column in zip(features, X.T)
        }
        return cls(slices=slices, columns=columns)


def log_terms(values: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Return what each value adds to the three `log_sums`. Zeros and missing values add nothing."""
    counts = np.abs(values) > 0
    logs = np.log(np.abs(np.where(counts, values, 1)))
    return [weights * counts, weights * logs, weights * logs**2]


def _moment_terms(values: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Return what each value adds to the three `moments`. A missing value adds nothing."""
    is_present = np.isfinite(values)
    values = np.where(is_present, values, 0)
    return [weights * is_present, weights * values, weights * values**2]


def _mean_and_deviation(distribution: Distribution) -> tuple[float, float]:
    """Return a number's mean and its standard deviation, which is taken as 1 if it would be 0."""
    if not len(distribution.values):
        return 0, 1
    mean = np.average(distribution.values, weights=distribution.weights)
    return mean, float(arrays.weighted_sd(distribution.values, distribution.weights)) or 1


def _commonest_by_slice(
    column: np.ndarray,
    weights: np.ndarray,
    distribution: Distribution,
    slice_of_row: np.ndarray,
    slice_count: int,
) -> np.ndarray:
    """Return each slice's commonest value and its weight, as [slice, 2].

    A value that occurs only once in its slice is one person's, and is left out as NaN.
    """
    is_present = ~np.isnan(column)
    value_count = max(len(distribution.values), 1)
    value_of_row = np.searchsorted(distribution.values, column[is_present])
    cells, cell_of_row, rows = np.unique(
        slice_of_row[is_present] * value_count + value_of_row,
        return_inverse=True,
        return_counts=True,
    )
    cell_weights = np.bincount(cell_of_row, weights[is_present], len(cells))
    repeated = np.flatnonzero(rows > 1)
    # Where a slice is assigned several times, the last assignment stands, which is the heaviest.
    lightest_first = repeated[np.argsort(cell_weights[repeated], kind="stable")]
    slice_of_cell, value_of_cell = np.divmod(cells[lightest_first], value_count)
    commonest = np.tile([np.nan, 0.0], (slice_count, 1))
    commonest[slice_of_cell, 0] = distribution.values[value_of_cell]
    commonest[slice_of_cell, 1] = cell_weights[lightest_first].round(_STORED_DECIMALS)
    return commonest

"""Searches for the segments of the rows in which the mean of some signal is furthest from zero.

A *signal* is a value for each row, such as a residual, that averages zero where all is well. A
*condition* selects one level of a feature, a quarter or a half of a numeric feature's rows, or its
missing values. A *segment* is the rows that meet one condition, or two on different features.

Each segment gets a z-score for each signal: the sum of its rows' values over the root of the sum of
their variances. Matrix products give those sums for all segments at once.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xaudit.checks.weak_segment.signals import Signals
from xaudit.data.records import Schema, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins

FEWEST_SEGMENT_ROWS = 15
_LEAST_SEGMENT_SHARE = 0.02
_MOST_LEVELS = 50
_QUARTERS = 4
_HALVES = [(1, 2), (3, 4)]  # Each is a first and a last bin. Bin 0 holds the missing values.
# Pairs grow with the square of the conditions, so a condition is paired only if it has a large
# share of the rows, and is among those with the most extreme z-scores.
_MOST_PAIRED_CONDITIONS = 160
_LEAST_PAIRED_SHARE = 0.1
_PICKS = 2  # A search picks this many single conditions, and as many pairs.
# These keep a signal that is zero everywhere, or a segment without rows, from dividing by zero.
_TINY_FLOAT64 = 1e-300
_TINY_FLOAT32 = 1e-9


@dataclass(frozen=True, eq=False)
class BinRange:
    """The condition that one feature's value lies in the bins from `first` to `last`."""

    column: int  # the feature's position
    bins: Bins
    first: int
    last: int

    def includes(self, bin_of_row: np.ndarray) -> np.ndarray:
        """Return for each row whether its bin is in the range."""
        return (self.first <= bin_of_row) & (bin_of_row <= self.last)

    @property
    def text(self) -> str:
        """Return the range in words, such as "north" or "over 40"."""
        if self.first == self.last:
            return self.bins.text(self.first)
        # A longer range is the lower or the upper half. Bin b ends at `cuts[b - 1]`.
        feature = self.bins.feature
        if self.first == 1:  # Bin 0 holds the missing values, so the lower half starts at 1.
            return f"up to {show(feature.value(self.bins.cuts[self.last - 1]))}"
        return f"over {show(feature.value(self.bins.cuts[self.first - 2]))}"


@dataclass(frozen=True)
class SegmentPick:
    """A segment that the search has picked, with the signal that stood out in it."""

    conditions: tuple[BinRange, ...]
    signal: int  # the signal's position
    sign: int  # 1 if the signal's mean was above zero, and -1 if it was below

    def contains(self, rows: Rows) -> np.ndarray:
        """Return for each row whether it meets all the conditions."""
        inside = np.ones(len(rows), bool)
        for condition in self.conditions:
            inside &= condition.includes(condition.bins.of(rows.X[:, condition.column]))
        return inside


class SegmentSearch:
    """The segments of a test set, among which any rows can then pick."""

    def __init__(self, schema: Schema, test: Rows, left_out: Collection[str] = ()) -> None:
        """Find the conditions on every feature but those that are `left_out`."""
        fewest_rows = max(FEWEST_SEGMENT_ROWS, _LEAST_SEGMENT_SHARE * len(test))
        self._least_share = fewest_rows / len(test)
        self._conditions: list[BinRange] = []
        shares = []
        for condition, row_count in _all_conditions(schema, test):
            if (
                fewest_rows <= row_count < len(test)
                and schema.names[condition.column] not in left_out
            ):
                self._conditions.append(condition)
                shares.append(row_count / len(test))
        # These are the positions of the conditions that have enough rows to be paired.
        self._pairable = np.flatnonzero(np.array(shares) >= _LEAST_PAIRED_SHARE)

    @property
    def size(self) -> int:
        """Return the number of segments that a search covers: the conditions, and their pairs."""
        paired = min(len(self._pairable), _MOST_PAIRED_CONDITIONS)
        return len(self._conditions) + paired * (paired - 1) // 2

    @property
    def single_conditions(self) -> int:
        """Return the number of segments that have a single condition."""
        return len(self._conditions)

    def picks(self, rows: Rows, signals: Signals, two_sided: int) -> Iterator[SegmentPick]:
        """Yield the single conditions, and then the pairs, that stand out most in these rows.

        `two_sided` is the number of leading signals that can stand out in either direction. The
        others stand out only if their mean is above zero.
        """
        if not self._conditions:
            return
        membership = self._membership(rows)
        terms = _weighted_terms(signals, rows.weights)
        z_scores = _z_scores(membership @ terms.values, membership @ terms.variances)
        singles = [(condition,) for condition in self._conditions]
        yield from _strongest(singles, z_scores, two_sided)

        strengths = np.abs(z_scores[self._pairable]).max(axis=1)
        strongest_first = self._pairable[np.argsort(-strengths, kind="stable")]
        paired = np.sort(strongest_first[:_MOST_PAIRED_CONDITIONS])
        conditions = [self._conditions[position] for position in paired]
        pairs, pairs_z_scores = self._score_pairs(conditions, membership[paired], terms)
        yield from _strongest(pairs, pairs_z_scores, two_sided)

    def _membership(self, rows: Rows) -> np.ndarray:
        """Return [condition, row], with 1 where the row meets the condition, and otherwise 0."""
        bins_by_column = {condition.column: condition.bins for condition in self._conditions}
        binned = {column: bins.of(rows.X[:, column]) for column, bins in bins_by_column.items()}
        meets = [condition.includes(binned[condition.column]) for condition in self._conditions]
        return np.array(meets, np.float32)

    def _score_pairs(
        self, conditions: list[BinRange], membership: np.ndarray, terms: Signals
    ) -> tuple[list[tuple[BinRange, BinRange]], np.ndarray]:
        """Return the pairs of these conditions that have enough rows, and their z-scores.

        `membership` is [condition, row], and the z-scores are [pair, signal].
        """
        row_count = membership.shape[1]
        has_enough_rows = membership @ membership.T >= self._least_share * row_count
        # This leaves out the pairs on a single feature, and takes every other pair only once.
        columns = np.array([condition.column for condition in conditions])
        is_ordered = columns[:, None] < columns
        firsts, seconds = np.nonzero(has_enough_rows & is_ordered)

        def sums_by_pair(values: np.ndarray) -> np.ndarray:
            """Return the sums of [row, signal] over each pair's rows, as [pair, signal]."""
            sums = [((membership * signal) @ membership.T)[firsts, seconds] for signal in values.T]
            return np.transpose(sums)

        pairs = [(conditions[first], conditions[second]) for first, second in zip(firsts, seconds)]
        return pairs, _z_scores(sums_by_pair(terms.values), sums_by_pair(terms.variances))


def _all_conditions(schema: Schema, test: Rows) -> Iterator[tuple[BinRange, int]]:
    """Yield every condition on every feature, with the number of test rows that meet it."""
    for column, feature in enumerate(schema.columns):
        most_bins = _MOST_LEVELS if feature.has_levels else _QUARTERS
        bins = Bins.learn(feature, test.distribution(column), most_bins)
        rows_by_bin = np.bincount(bins.of(test.X[:, column]), minlength=bins.size)
        ranges = [(position, position) for position in range(bins.size)]
        # A number has halves only if it has all four quarters, besides the bin for missing values.
        # Tied values can leave it with fewer.
        if not feature.has_levels and bins.size == _QUARTERS + 1:
            ranges += _HALVES
        for first, last in ranges:
            yield BinRange(column, bins, first, last), rows_by_bin[first : last + 1].sum()


def _weighted_terms(signals: Signals, weights: np.ndarray) -> Signals:
    """Return each row's terms in the sums of a z-score: its weighted value and its variance.

    They are float32, for the speed of the matrix products, and scaled to about 1 to fit its range.
    """
    weights = (weights / weights.mean())[:, None]
    scale = np.sqrt(signals.variances.mean(axis=0) + _TINY_FLOAT64)
    values = weights * signals.values / scale
    variances = weights**2 * signals.variances / scale**2
    return Signals(values.astype(np.float32), variances.astype(np.float32))


def _z_scores(sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return each sum over its standard deviation."""
    return sums / np.sqrt(variances + _TINY_FLOAT32)


def _strongest(
    segments: Sequence[tuple[BinRange, ...]], z_scores: np.ndarray, two_sided: int
) -> Iterator[SegmentPick]:
    """Yield the segments with the most extreme z-scores, which are [segment, signal]."""
    strengths = np.concatenate([np.abs(z_scores[:, :two_sided]), z_scores[:, two_sided:]], axis=1)
    for position in np.argsort(-strengths.max(axis=1), kind="stable")[:_PICKS]:
        signal = int(strengths[position].argmax())
        if strengths[position, signal] > 0:
            sign = int(np.sign(z_scores[position, signal]))
            yield SegmentPick(segments[position], signal, sign)

"""Finds what later rows should be held against in development, and how far its own periods strayed.

Real months differ from each other, so a difference from development as a whole says little. A
sample is held against its *likes*: development's periods of the same season, singly and together,
and development as a whole. The most similar of these counts. How large that distance usually is
comes from development itself: each of its periods in turn is left out, and held against its own
likes in the same way.

Development is cut into days, weeks or months, whichever suits the sample's length. So the first
nights of a month are held against days, which differ far more than months do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaudit.analysis.schema.periods import Precedent
from xaudit.checks.screening.over_time import ColumnOverTime, Slices
from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.data.settings import Every
from xaudit.data.summaries import periods
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import Z95

_DAYS_A_YEAR = 365.25
_SEASON_MARGIN = 32  # A period is of the same season if it lies within so many days of the sample.
# Development knows a season if it has rows within a week of three in four of the sample's days.
_NEAR_DAYS = 7
_LEAST_KNOWN_SHARE = 0.75
# A sample is held against months if it spans this many days, and else likewise against weeks.
_LEAST_DAYS: dict[Every, int] = {"month": 25, "week": 6, "day": 0}
_FEWEST_PERIODS = 3  # With fewer, development says nothing about how its periods differ.
_MOST_LEFT_OUT = 60
# A left-out day or week is not held against its neighbours within so many days. They share its
# weather and its campaigns, which no later sample will.
_NEIGHBOURING_DAYS = 14
_FEWEST_ROWS = 10  # A period or a like with less weight in a column is passed over.
# This share is added to every bin, so that the index stays moderate where a season leaves bins
# empty, and does not then depend on the number of rows.
_SMOOTHING = 0.005
_MOMENTS = 3  # the number of sums in `ColumnOverTime.moments`
_LEAST_VARIANCE = 0.05  # A period's variance counts as at least this share of development's.

# It takes the sums [quantity] of a sample and [like, quantity] of its likes, and returns the
# distance to each like.
Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class DevelopmentPeriods:
    """Development, cut into periods of one length."""

    every: Every | None  # None if it has no dates or too few periods, and so is a single period
    members: np.ndarray  # [period, slice]: 1 where the slice belongs to the period
    first: np.ndarray  # each period's first day with rows
    last: np.ndarray

    @classmethod
    def of(cls, slices: Slices, every: Every | None) -> "DevelopmentPeriods":
        """Return the slices grouped by the period in which their middle lies."""
        starts = np.zeros(len(slices))
        if every:
            starts = periods.starts((slices.first + slices.last) / 2, every)
        _, firsts, period_of_slice = np.unique(starts, return_index=True, return_inverse=True)
        members = period_of_slice == np.arange(len(firsts))[:, None]
        lasts = np.append(firsts[1:], len(slices)) - 1
        return cls(every, members.astype(float), slices.first[firsts], slices.last[lasts])

    def __len__(self) -> int:
        return len(self.members)

    def likes_of(self, first: float, last: float, is_allowed: np.ndarray) -> np.ndarray:
        """Return the likes of a sample with these first and last days, as 0 or 1 by [like, period].

        Only the periods in the mask `is_allowed` are used. If none is of the sample's season, each
        of them is a like.
        """
        half_span = (last - first) / 2
        days_apart = _days_apart_in_the_year((self.first + self.last) / 2, first + half_span)
        is_within = is_allowed & (days_apart <= half_span)
        is_near = is_allowed & (days_apart <= half_span + _SEASON_MARGIN)
        singles = np.eye(len(self))[is_near if is_near.any() else is_allowed]
        return np.vstack([singles, is_within, is_near, is_allowed])

    @cached_property
    def left_out(self) -> list[tuple[int, np.ndarray]]:
        """Return some periods' positions, each with its likes among the other periods."""
        if self.every is None:
            return []
        middles = (self.first + self.last) / 2
        positions = np.unique(np.linspace(0, len(self) - 1, _MOST_LEFT_OUT).round().astype(int))
        pairs = []
        for position in positions.tolist():
            is_allowed = np.abs(middles - middles[position]) > _NEIGHBOURING_DAYS
            if not is_allowed.any():
                is_allowed = np.arange(len(self)) != position
            likes = self.likes_of(self.first[position], self.last[position], is_allowed)
            pairs.append((position, likes))
        return pairs

    def usual(self, sums: np.ndarray, rows: np.ndarray, distance: Distance) -> float:
        """Return the largest distance of a left-out period from its most similar like.

        `sums` is [period, quantity], and `rows` is each period's weight behind its sums.
        """
        largest = 0.0
        for position, likes in self.left_out:
            likes = likes[likes @ rows >= _FEWEST_ROWS]
            if rows[position] >= _FEWEST_ROWS and len(likes):
                largest = max(largest, distance(sums[position], likes @ sums).min())
        return largest


class Seasons:
    """Finds the season of any later sample in one development."""

    def __init__(self, slices: Slices) -> None:
        self._slices = slices
        self._periods: dict[Every | None, DevelopmentPeriods] = {}
        self._usual: dict[tuple, float] = {}

    def of(self, span: tuple[float, float] | None) -> "Season":
        """Return the season of a sample with these earliest and latest times, or without dates."""
        slices = self._slices
        if span is None or not slices.have_dates:
            return Season(self._cut_into(None), np.ones((1, 1)), None, self._usual)
        first, last = np.floor(span)
        days = np.arange(first, min(last, first + _DAYS_A_YEAR) + 1)
        days_apart = _days_apart_in_the_year((slices.first + slices.last) / 2, days[:, None])
        # Rows that are dated only at the end of each month still stand for all its days.
        usual_gap = np.median(slices.first[1:] - slices.last[:-1]) if len(slices) > 1 else 0
        is_near = days_apart <= (slices.last - slices.first + usual_gap) / 2 + _NEAR_DAYS
        is_known = bool(is_near.any(axis=1).mean() >= _LEAST_KNOWN_SHARE)
        development = self._periods_for(last - first + 1)
        everything = np.ones(len(development), bool)
        if is_known:
            likes = development.likes_of(first, last, everything)
        else:
            likes = np.vstack([np.eye(len(development)), everything])
        return Season(development, likes, is_known, self._usual)

    def _periods_for(self, days: float) -> DevelopmentPeriods:
        """Return development in the longest periods that suit a sample of so many days."""
        for every, least_days in _LEAST_DAYS.items():
            if days >= least_days and len(self._cut_into(every)) >= _FEWEST_PERIODS:
                return self._cut_into(every)
        return self._cut_into(None)

    def _cut_into(self, every: Every | None) -> DevelopmentPeriods:
        if every not in self._periods:
            self._periods[every] = DevelopmentPeriods.of(self._slices, every)
        return self._periods[every]


@dataclass(frozen=True)
class Season:
    """What one sample is held against in development."""

    periods: DevelopmentPeriods
    likes: np.ndarray  # [like, period]: 1 where the period belongs to the like
    is_known: bool | None  # whether development has the sample's season; None without dates
    _usual: dict[tuple, float]  # the usual distances that were worked out, shared by all samples

    def by_period(self, sums: np.ndarray) -> np.ndarray:
        """Return sums [slice, quantity] added up to [period, quantity]."""
        return self.periods.members @ sums

    def by_like(self, sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return sums [period, quantity] added up for each like that has enough of these `rows`."""
        return self.likes[self.likes @ rows >= _FEWEST_ROWS] @ sums

    def usual(self, name: str, sums: np.ndarray, rows: np.ndarray, distance: Distance) -> float:
        """Return `DevelopmentPeriods.usual` for the column `name`, which is computed only once."""
        key = (self.periods.every, name, distance)
        if key not in self._usual:
            self._usual[key] = self.periods.usual(sums, rows, distance)
        return self._usual[key]

    def precedent(
        self, feature: Feature, over_time: ColumnOverTime, later: Distribution, size: float
    ) -> Precedent | None:
        """Return how a sample's column compares with its likes, or None if periods are unknown.

        `size` is the effective number of the sample's rows.
        """
        by_period = self.by_period(over_time.weights)
        rows = by_period.sum(axis=1)
        sums = weights = over_time.weights_of(feature, later)
        distance: Distance = _index_less_noise
        if over_time.moments is not None:
            by_period = np.hstack([by_period, self.by_period(over_time.moments)])
            sums = np.append(weights, over_time.moments_of(later))
            distance = _index_of_a_number
        likes = self.by_like(by_period, rows)
        if self.periods.every is None or not len(likes):
            return None
        indices = distance(sums * size / weights.sum(), likes)
        nearest = int(indices.argmin())
        index = indices[nearest]
        # The index is about a scaled noncentral chi-squared variable.
        scale = 1 / size + 1 / likes[nearest, : len(weights)].sum()
        half_width = Z95 * np.sqrt(2 * scale**2 * np.count_nonzero(weights) + 4 * scale * index)
        return Precedent(
            index=Estimate(value=index, low=max(index - half_width, 0), high=index + half_width),
            usual=self.usual(feature.name, by_period, rows, distance),
            every=self.periods.every,
            is_season_known=bool(self.is_known),
        )


def _index_less_noise(weights: np.ndarray, likes: np.ndarray) -> np.ndarray:
    """Return the stability index from each like to a sample, less what sampling alone would give.

    Both are given as weights by bin, in which a row weighs 1 on average.
    """
    like_rows = likes.sum(axis=1, keepdims=True)
    later = weights / weights.sum()
    earlier = likes / like_rows
    index = (later - earlier) * np.log((later + _SMOOTHING) / (earlier + _SMOOTHING))
    pooled = (later + earlier) / 2
    noise = (1 / weights.sum() + 1 / like_rows) * pooled * (1 - pooled) / (pooled + _SMOOTHING)
    return np.maximum((index - noise).sum(axis=1), 0)


def _index_of_a_number(sums: np.ndarray, likes: np.ndarray) -> np.ndarray:
    """Return the stability index from each like to a sample, given as weights by bin and moments.

    Once two samples share no bin, the bins cannot show how far apart they are, and a July of 47
    degrees would look no stranger than May does beside April. So the index is at least what it is
    for two normal distributions: the squared distance of the means, over the variance.
    """
    by_bins = _index_less_noise(sums[:-_MOMENTS], likes[:, :-_MOMENTS])
    weight, total, squares = np.vstack([sums, likes])[:, -_MOMENTS:].T
    weight = np.maximum(weight, 1e-12)
    means = total / weight
    variances = np.maximum(squares / weight - means**2, _LEAST_VARIANCE)
    by_means = (means[0] - means[1:]) ** 2 / ((variances[0] + variances[1:]) / 2)
    return np.maximum(by_bins, by_means - 1 / weight[0] - 1 / weight[1:])


def _days_apart_in_the_year(days: np.ndarray, other_days: np.ndarray | float) -> np.ndarray:
    """Return how far days lie from each other if their years are ignored, from 0 to 183."""
    return np.abs((days - other_days + _DAYS_A_YEAR / 2) % _DAYS_A_YEAR - _DAYS_A_YEAR / 2)

"""The population stability index (PSI) of a column, between earlier rows and later ones.

The column is cut into bins: the deciles of the earlier rows, or its levels, and a bin for missing
values. With p and q a bin's share of the earlier and of the later rows, the index is the sum over
the bins of (q - p) * ln(q / p). It is 0 for equal shares, and 0.1 is a common limit.

Sampling alone gives an index above 0, and the more so the fewer rows there are. This noise is
simulated, by drawing both samples from one and the same distribution many times.

`RowShifts` computes the index from rows. `shift_between` computes it from summaries of the two
columns, for which the rows need not be in memory.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from xaudit.checks.screening.records import Shift
from xaudit.core import seeds
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import Z95, Clusters, effective_count

SCORE = Feature(name="score", kind="numeric")  # It describes a model's scores as a column.

_BINS = 10
_MOST_LEVEL_BINS = 500
_FEWEST_ROWS_PER_LEVEL = 3  # A level must be expected so often in the smaller sample to get a bin.

_DRAWS = 300  # of the simulation of noise
_FALSE_ALARM_RATE = 0.005  # the chance that noise exceeds its ceiling in any test of a sample
# The noise between clusters (whole groups or dates) is simulated if their number lies in this
# range. Fewer say nothing about how clusters vary. With more, each counts as one independent row.
_FEWEST_SHUFFLED_CLUSTERS = 6
_TOO_MANY_TO_SHUFFLE = 2000

_LEAST_CHARTED_INDEX = 0.05  # The bins' shares are stored only for a larger shift.
_MOST_CHARTED_BINS = 12

_ROUNDING_STEPS = 10.0 ** np.arange(6, -7, -1)  # from a million down to a millionth
_VALUES_TRIED_FOR_ROUNDING = 200


@dataclass(frozen=True)
class ColumnSummary:
    """A column's distribution, which stands in for its rows."""

    distribution: Distribution
    size: float  # the effective number of independent rows

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> "ColumnSummary":
        """Return the summary of a column whose rows are independent."""
        return cls(Distribution.of(column, weights), effective_count(weights))


def shift_between(
    feature: Feature, earlier: ColumnSummary, later: ColumnSummary, seed: int, tests: int = 1
) -> Shift:
    """Return the shift from one summary of a column to another.

    `tests` is the number of shifts that the sample is tested for. The noise ceiling rises with it.
    """
    earlier_distribution = earlier.distribution
    later_distribution = later.distribution
    if not feature.has_levels:
        earlier_distribution = earlier_distribution.thinned()
        later_distribution = later_distribution.thinned()
    earlier_values, earlier_weighting = _as_entries(earlier_distribution, earlier.size)
    later_values, later_weighting = _as_entries(later_distribution, later.size)
    index = _StabilityIndex(earlier_weighting, later_weighting, seed, tests)
    return index.of_input(feature, earlier_values, later_values, earlier_distribution)


class _Weighting(NamedTuple):
    """How the entries of one sample count. An entry is a row, or a distinct value of a summary."""

    weights: np.ndarray  # of each entry
    rows: np.ndarray  # how many rows each entry stands for
    size: float  # the effective number of independent rows in the whole sample


class _SimulatedShares(NamedTuple):
    """The bins' shares [draw, bin] in pairs of samples that differ by chance alone."""

    earlier: np.ndarray
    later: np.ndarray


def _as_entries(distribution: Distribution, size: float) -> tuple[np.ndarray, _Weighting]:
    """Return a distribution's values, with NaN for missing, and how much each of them counts."""
    values = np.append(distribution.values, np.nan)
    weights = np.append(distribution.weights, distribution.missing)
    occurs = weights > 0
    rows = weights[occurs] / weights.sum() * size
    return values[occurs], _Weighting(weights=rows, rows=rows, size=size)


class _StabilityIndex:
    """Computes the index of any column of two samples, whose entries are taken as independent."""

    def __init__(self, earlier: _Weighting, later: _Weighting, seed: int, tests: int) -> None:
        self._earlier = earlier
        self._later = later
        self._seed = seed
        self._tests = tests
        self._rows_of_smaller_sample = round(min(earlier.rows.sum(), later.rows.sum()))

    def of_input(
        self,
        feature: Feature,
        earlier: np.ndarray,
        later: np.ndarray,
        earlier_distribution: Distribution,
    ) -> Shift:
        """Return an input's shift. `earlier` and `later` hold its value for each entry."""
        step = None
        if not feature.has_levels:
            later_distribution = Distribution.of(later, self._later.weights)
            step = _coarser_rounding_step(earlier_distribution, later_distribution)
        if step:
            return self._shift_at_precision(step, feature, earlier, later)
        return self._shift(feature, earlier, later, earlier_distribution)

    @property
    def later_size(self) -> float:
        """Return the effective number of independent rows in the later sample."""
        return self._later.size

    def of_scores(self, earlier: np.ndarray, later: np.ndarray) -> Shift:
        """Return the shift of one output of a model, given its scores for the two samples."""
        return self._shift(SCORE, earlier, later)

    def _shift_at_precision(
        self, step: float, feature: Feature, earlier: np.ndarray, later: np.ndarray
    ) -> Shift:
        """Return the shift once both columns are in whole multiples of `step`.

        A change of precision is no drift. It is not known whether the coarser values were rounded
        or cut off, so both are tried, and the smaller shift counts.
        """

        def rounded(column: np.ndarray) -> np.ndarray:
            return np.round(column / step) * step

        def cut_off(column: np.ndarray) -> np.ndarray:
            # The small addition keeps 0.3 / 0.1, which is just under 3, from falling to 2.
            return np.floor(column / step + 1e-6) * step

        if_rounded = self._shift(feature, rounded(earlier), rounded(later))
        if_cut_off = self._shift(feature, cut_off(earlier), cut_off(later))
        return min(if_rounded, if_cut_off, key=lambda shift: shift.psi)

    def _shift(
        self,
        feature: Feature,
        earlier: np.ndarray,
        later: np.ndarray,
        earlier_distribution: Distribution | None = None,
    ) -> Shift:
        """Return the index of two columns with its noise. A given distribution saves a sort."""
        if feature.has_levels:
            bins = self._bins_of_levels(feature, earlier, later)
        else:
            distribution = earlier_distribution or Distribution.of(earlier, self._earlier.weights)
            bins = Bins.learn(feature, distribution, _BINS)
        earlier_bins = bins.of_stored(earlier)
        earlier_totals = np.bincount(earlier_bins, self._earlier.weights, bins.size)
        later_totals = np.bincount(bins.of_stored(later), self._later.weights, bins.size)
        earlier_shares = earlier_totals / earlier_totals.sum()
        later_shares = later_totals / later_totals.sum()
        terms = self._terms(earlier_shares, later_shares)
        psi = terms.sum()

        pooled_shares = (earlier_totals + later_totals) / np.sum([earlier_totals, later_totals])
        simulations = self._simulate_noise(pooled_shares, earlier_bins)
        simulated_indices = [self._terms(*shares).sum(axis=1) for shares in simulations]
        noisiest = max(simulated_indices, key=np.mean)
        # The draws are too few to show the far tail, so the ceiling is read from a gamma
        # distribution with their mean and variance.
        noise = max(noisiest.mean(), 1e-12)
        gamma_scale = max(noisiest.var() / noise, 1e-12)
        gamma_shape = noise / gamma_scale
        noise_ceiling = gamma_scale * gammainccinv(gamma_shape, _FALSE_ALARM_RATE / self._tests)
        # With a true shift, the index is about a scaled noncentral chi-squared variable.
        variance = gamma_scale * (noise + 2 * max(psi - noise, 0))

        charted_shares = {}
        if psi > _LEAST_CHARTED_INDEX:
            charted_shares = _shares_that_moved_most(bins, terms, earlier_shares, later_shares)
        return Shift(
            psi=psi,
            noise=noise,
            noise_ceiling=noise_ceiling,
            half_width=Z95 * np.sqrt(variance),
            shares=charted_shares,
        )

    def _bins_of_levels(self, feature: Feature, earlier: np.ndarray, later: np.ndarray) -> Bins:
        """Return a bin for each level that is common enough in both samples taken together."""
        rows = np.concatenate([self._earlier.rows, self._later.rows])
        pooled = Distribution.of(np.concatenate([earlier, later]), rows)
        expected_rows = pooled.weights / rows.sum() * self._rows_of_smaller_sample
        common_levels = np.count_nonzero(expected_rows >= _FEWEST_ROWS_PER_LEVEL)
        return Bins.learn(feature, pooled, int(np.clip(common_levels, _BINS, _MOST_LEVEL_BINS)))

    def _terms(self, earlier_shares: np.ndarray, later_shares: np.ndarray) -> np.ndarray:
        """Return each bin's term of the index, in the shape of the shares."""
        earlier = _without_empty_bins(earlier_shares, later_shares, self._earlier.size)
        later = _without_empty_bins(later_shares, earlier_shares, self._later.size)
        return (later - earlier) * np.log(later / earlier)

    def _simulate_noise(
        self, pooled_shares: np.ndarray, earlier_bins: np.ndarray
    ) -> list[_SimulatedShares]:
        """Return the simulations of noise, of which the noisiest counts.

        Here there is one, in which both samples are drawn row by row with the `pooled_shares`.
        `earlier_bins` has the bin of each earlier entry, for subclasses that simulate more.
        """
        generator = seeds.generator(self._seed, "drift")

        def draw_shares(size: float) -> np.ndarray:
            rows = max(round(size), 1)
            return generator.multinomial(rows, pooled_shares, _DRAWS) / rows

        return [_SimulatedShares(draw_shares(self._earlier.size), draw_shares(self._later.size))]


class RowShifts(_StabilityIndex):
    """Computes the index of any column of two sets of rows, which may come in clusters.

    A cluster is a group or a date, if the split uses them. Clusters differ from each other by more
    than random rows do. So the noise is also simulated by dividing the earlier rows' clusters at
    random into two samples. `tests` is the number of shifts that the run tests.
    """

    def __init__(self, earlier: Rows, later: Rows, seed: int, tests: int = 1) -> None:
        self._earlier_clusters = Clusters(earlier)
        later_clusters = Clusters(later)
        super().__init__(
            _weighting_of_rows(self._earlier_clusters),
            _weighting_of_rows(later_clusters),
            seed,
            tests,
        )
        earlier_count = self._earlier_clusters.count
        has_clusters = earlier_count < len(earlier)
        self._divisions = None
        if has_clusters and _FEWEST_SHUFFLED_CLUSTERS <= earlier_count < _TOO_MANY_TO_SHUFFLE:
            later_count = len(np.unique(later.clusters))
            self._divisions = _random_divisions(earlier_count, later_count, seed)

    def _simulate_noise(
        self, pooled_shares: np.ndarray, earlier_bins: np.ndarray
    ) -> list[_SimulatedShares]:
        """Return the simulation by rows, and the one by clusters if the rows have any."""
        by_rows = super()._simulate_noise(pooled_shares, earlier_bins)
        if self._divisions is None:
            return by_rows
        clusters = self._earlier_clusters
        bin_count = len(pooled_shares)
        cell_of_row = clusters.cluster_codes * bin_count + earlier_bins
        cell_weights = np.bincount(cell_of_row, clusters.weights, clusters.count * bin_count)
        weights_by_cluster_and_bin = cell_weights.reshape(clusters.count, bin_count)

        def shares_of(is_member: np.ndarray) -> np.ndarray:
            totals = is_member @ weights_by_cluster_and_bin
            return totals / totals.sum(axis=1, keepdims=True)

        by_clusters = _SimulatedShares(shares_of(1 - self._divisions), shares_of(self._divisions))
        return [*by_rows, by_clusters]


def _weighting_of_rows(clusters: Clusters) -> _Weighting:
    """Return how a sample's rows count.

    If there are too many clusters to simulate their noise, the effective size counts clusters and
    not rows.
    """
    if clusters.count >= _TOO_MANY_TO_SHUFFLE:
        size = effective_count(clusters.sums(clusters.weights))
    else:
        size = effective_count(clusters.weights)
    return _Weighting(clusters.weights, rows=np.ones(len(clusters.weights)), size=size)


def _random_divisions(earlier_count: int, later_count: int, seed: int) -> np.ndarray:
    """Return [draw, earlier cluster], with 1 where a cluster plays a later one and otherwise 0.

    The two sides have the same proportion as the real numbers of earlier and later clusters. With
    30 earlier and 15 later clusters, 10 of the 30 play later ones.
    """
    playing_later = round(earlier_count * later_count / (earlier_count + later_count))
    plays_later = np.arange(earlier_count) < max(playing_later, 1)
    generator = seeds.generator(seed, "drift")
    return generator.permuted(np.tile(plays_later, (_DRAWS, 1)), axis=1).astype(float)


def _without_empty_bins(shares: np.ndarray, other_shares: np.ndarray, size: float) -> np.ndarray:
    """Return a sample's shares with no zeros, since the index takes their logarithm.

    An empty bin counts as half a row, but never as more than its share in the other sample.
    """
    stand_in = np.minimum(0.5 / size, np.maximum(other_shares, 1e-300))
    return np.where(shares > 0, shares, stand_in)


def _shares_that_moved_most(
    bins: Bins, terms: np.ndarray, earlier_shares: np.ndarray, later_shares: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Return the (earlier, later) shares of the bins with the largest terms, by the bins' names."""
    largest = np.argsort(-terms, kind="stable")[:_MOST_CHARTED_BINS]
    return {
        bins.text(position): (earlier_shares[position], later_shares[position])
        for position in np.sort(largest)
        if earlier_shares[position] or later_shares[position]
    }


def _coarser_rounding_step(earlier: Distribution, later: Distribution) -> float | None:
    """Return the power of ten to which only one of two samples is rounded, or None.

    It is None too if that step is over half the earlier values' range from the 10th to the 90th
    percentile, since rounding so coarsely would hide a real shift.
    """
    if min(len(earlier.values), len(later.values)) < 3:
        return None
    finer, coarser = sorted([_rounding_step(earlier), _rounding_step(later)])
    low, high = earlier.quantiles(np.array([0.1, 0.9]))
    return coarser if finer < coarser <= (high - low) / 2 else None


def _rounding_step(distribution: Distribution) -> float:
    """Return the largest power of ten of which the values are whole multiples, or 0 if none is."""
    stride = len(distribution.values) // _VALUES_TRIED_FOR_ROUNDING + 1
    multiples = distribution.values[::stride] / _ROUNDING_STEPS[:, None]
    is_whole = np.abs(multiples - multiples.round()) <= 1e-6 * np.abs(multiples)
    return _ROUNDING_STEPS[is_whole.all(axis=1)].max(initial=0)

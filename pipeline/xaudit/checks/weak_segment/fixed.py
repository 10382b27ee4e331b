"""Measures segments that are fixed beforehand, so that no search has to be allowed for.

These are the segments that the user names. Monitoring adds the commonest levels or the quarters of
each input, and holds each of them against the same segment in development.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks.decay.development import measure_lead
from xaudit.checks.decay.lead import ScoreBands
from xaudit.checks.weak_segment.named import clauses_of
from xaudit.checks.weak_segment.signals import largest_outputs, residual_signals, yardstick_of_bias
from xaudit.core.records import Estimate
from xaudit.data.records import DataSummary, Feature
from xaudit.data.summaries.bins import MIN_ROWS, Bins
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.by_row import indicators
from xaudit.metrics.clusters import critical_value
from xaudit.metrics.performance import Scored

_QUARTERS = 4
_LEAST_SHARE = 0.05  # of the rows, for a segment that nobody named
_MOST_LEVELS = 10
_MOST_NAMED_LEVELS = 50
Columns = Mapping[str, tuple[Feature, np.ndarray]]  # each column's description and values, by name


class Division(NamedTuple):
    """Some segments that share no row."""

    features: list[str]
    # Each segment's level or range, or its whole condition. An empty text marks rows of no segment.
    texts: list[str]
    segment_of_row: np.ndarray  # each row's position in `texts`
    entry: str = ""  # the entry of `checks.segments` that names them, if one does


def learn_cuts(feature: Feature, column: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the cuts of the `Bins` that divide a column into quarters or its commonest levels."""
    most = _MOST_LEVELS if feature.has_levels else _QUARTERS
    return Bins.learn(feature, Distribution.of(column, weights), most).cuts


def by_cuts(feature: Feature, column: np.ndarray, cuts: np.ndarray, entry: str = "") -> Division:
    """Return the segments of one column, which are its `Bins` with these cuts."""
    bins = Bins(feature, cuts)
    texts = [bins.text(position) for position in range(bins.size)]
    return Division([feature.name], texts, bins.of_stored(column), entry)


def named_divisions(
    entries: list[str], columns: Columns, cuts: Mapping[str, np.ndarray]
) -> Iterator[Division]:
    """Yield the segments of each entry whose columns are at hand.

    `cuts` has development's quarters of the numbers, so that every sample has the same segments.
    """
    for entry in entries:
        if entry in columns:
            feature, column = columns[entry]
            distribution = Distribution.of(column, np.ones(len(column)))
            if feature.has_levels:
                edges = distribution.commonest(_MOST_NAMED_LEVELS)
            else:
                edges = cuts.get(entry, Bins.learn(feature, distribution, _QUARTERS).cuts)
            yield by_cuts(feature, column, edges, entry)
            continue
        clauses = clauses_of(entry)
        names = list(dict.fromkeys(clause.column for clause in clauses))
        if clauses and all(name in columns for name in names):
            is_inside = np.all(
                [clause.holds(*columns[clause.column]) for clause in clauses], axis=0
            )
            yield Division(names, ["", entry], is_inside.astype(int), entry)


class FixedSegmentMeasurer:
    """Measures segments of one sample of labelled rows."""

    def __init__(
        self, data: DataSummary, scored: Scored, bands: ScoreBands | None, seed: int
    ) -> None:
        self._data = data
        self._scored = scored
        self._bands = bands
        self._seed = seed
        rows = scored.rows
        self._weights = rows.weights / rows.weights.mean()
        self._outcomes = indicators(rows.y, len(data.outputs))
        self._outputs = largest_outputs(data, rows)
        self._signals = residual_signals(data, scored, self._outputs)
        self._yardsticks = [
            yardstick_of_bias(residuals, self._outcomes[:, output], rows.weights)
            for residuals, output in zip(self._signals.values.T, self._outputs)
        ]
        self._cluster_count = int(rows.cluster_codes.max()) + 1

    def measure(self, division: Division) -> Iterator[FixedSegment]:
        """Yield each segment once for each output that is followed.

        A segment that nobody named needs enough rows. A named one is yielded however few it has,
        but an empty level or range of a named column is not.
        """
        rows = np.bincount(division.segment_of_row, minlength=len(division.texts))
        is_condition = "" in division.texts
        fewest_rows = int(not is_condition)
        if not division.entry:
            fewest_rows = max(MIN_ROWS, round(_LEAST_SHARE * rows.sum()))
        shown = [
            position
            for position, text in enumerate(division.texts)
            if text and rows[position] >= fewest_rows
        ]
        leads = {}
        for position in shown if division.entry else ():
            inside = self._scored.take(division.segment_of_row == position)
            leads[position] = measure_lead(self._data, inside, self._bands, self._seed)
        for signal, output in enumerate(self._outputs):
            sums = self._sums(division, signal, output)
            for position in shown:
                segment = FixedSegment(
                    features=division.features,
                    text=division.texts[position],
                    entry=division.entry,
                    rows=rows[position],
                    output=output,
                    lead=leads.get(position),
                )
                if rows[position] >= MIN_ROWS:
                    segment = self._with_figures(segment, sums[:, position], signal)
                yield segment

    def _sums(self, division: Division, signal: int, output: int) -> np.ndarray:
        """Return by segment: weight, sums of predictions, outcomes and residuals, and variance."""
        segment_of_row = division.segment_of_row
        count = len(division.texts)
        weights = self._weights
        residuals = self._signals.values[:, signal]
        predictions = self._scored.predictions[:, output]
        if not self._data.probabilities:
            predictions = self._outcomes[:, output] - residuals  # the share that the score implies
        quantities = [np.ones(len(weights)), predictions, self._outcomes[:, output], residuals]
        sums = [np.bincount(segment_of_row, weights * values, count) for values in quantities]
        variance = np.bincount(
            segment_of_row, weights**2 * self._signals.variances[:, signal], count
        )
        if self._cluster_count < len(weights):
            # The rows of one group or day may err together, which leaves less evidence.
            means = sums[3] / np.maximum(sums[0], 1e-12)
            cell_of_row = self._scored.rows.cluster_codes * count + segment_of_row
            deviations = weights * (residuals - means[segment_of_row])
            by_cluster = np.bincount(cell_of_row, deviations, self._cluster_count * count)
            variance = np.maximum(variance, (by_cluster.reshape(-1, count) ** 2).sum(axis=0))
        return np.array([*sums, variance])

    def _with_figures(self, segment: FixedSegment, sums: np.ndarray, signal: int) -> FixedSegment:
        """Return a segment with its means, its bias, and its observed over predicted."""
        weight, predicted_total, observed_total, residual_total, variance = sums
        half_width = critical_value(min(segment.rows, self._cluster_count)) * np.sqrt(variance)

        def over(total: float, denominator: float) -> Estimate:
            ends = np.array([total, total - half_width, total + half_width]) / (
                denominator or np.nan
            )
            return Estimate(value=ends[0], low=ends[1], high=ends[2])

        data = self._data
        yardstick = predicted_total if data.amounts else weight * self._yardsticks[signal]
        level = None
        if data.amounts or (data.classes and data.probabilities):
            level = over(observed_total, predicted_total)
            # Where the class has most of the rows, the ratio of the other rows shows more.
            if data.classes and observed_total + predicted_total > weight:
                level = over(weight - observed_total, weight - predicted_total)
        return segment.model_copy(
            update={
                "predicted": predicted_total / weight,
                "observed": observed_total / weight,
                "recalibrated": (observed_total - residual_total) / weight,
                "bias": over(residual_total, yardstick),
                "error": over(observed_total - predicted_total, yardstick),
                "level": level,
            }
        )

"""Finds the segments of the rows in which the model does worse than it could.

Among thousands of segments, some look weak by chance. So the search runs in rounds, in each of
which some rows *pick* a few segments and other rows must *confirm* them. Each half of the test
set picks for the other half, and the training rows pick for the whole test. Half of a small test
confirms little, so in a last round the whole test picks among the segments of one feature, and
confirms them itself, with an allowance for every such segment that it could have picked.

The search goes by *signals*, which are values by row that average zero where all is well: the
residual of each output, and then how much smaller each rival model's squared error is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.decay.lead import ScoreBands
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.weak_segment import fixed
from xaudit.checks.weak_segment.named import columns_of
from xaudit.checks.weak_segment.records import FixedSegments, Segment, Segments, Weakness
from xaudit.checks.weak_segment.search import (
    FEWEST_SEGMENT_ROWS,
    BinRange,
    SegmentPick,
    SegmentSearch,
)
from xaudit.checks.weak_segment.signals import (
    Signals,
    largest_outputs,
    residual_signals,
    variances_of_amounts,
    with_rivals_leads,
    yardstick_of_bias,
)
from xaudit.core import seeds
from xaudit.core.records import Estimate
from xaudit.data.preparing.split import halves
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_row import indicators, row_losses
from xaudit.metrics.clusters import Clusters, Measured
from xaudit.metrics.performance import Scored
from xaudit.models.fits import Fitted

_MOST_PICKING_ROWS = 6000
_FEWEST_CONFIRMING_ROWS = MIN_ROWS / 3
_MOST_STORED_SEGMENTS = 5
# A confirmation's interval is widened as if for this many tests. Three rounds of four picks make 12
# tests, and a further factor of 5 lowers their joint rate of false alarms from 5% to 1%.
_STRICTNESS = 5
_PICKS_PER_ROUND = 4
_CONFIRMATION_TESTS = 3 * _PICKS_PER_ROUND * _STRICTNESS


class _Round(NamedTuple):
    """The rows that pick segments in one round of the search, and those that confirm them."""

    picking_rows: Rows
    signals: Signals  # of the picking rows
    is_confirming: np.ndarray  # for each row of the test set
    # If true, the same rows pick and confirm, and only a segment of one feature may be picked.
    confirms_itself: bool = False


def measure(
    subject: ModelUnderAudit, rivals: list[tuple[str, Fitted]], left_out: Sequence[str] = ()
) -> Segments:
    """Return the weakest segments of all features but those that are `left_out`.

    `rivals` are the names and fits of the models to compare.
    """
    # A refit on earlier rows errs in the months that it has not seen. The model has seen them.
    is_refitted_by_time = subject.includes_further_rows and subject.data.split_method == "time"
    calendar = subject.data.calendar if is_refitted_by_time else []
    search = SegmentSearch(subject.data, subject.test, [*left_out, *calendar])
    measurer = _SegmentMeasurer(subject, dict(rivals))
    segments = []
    if measurer.overall_error.value > 0:
        segments = _picked_segments(subject, search, measurer)
    segments.sort(key=_strength_of_evidence, reverse=True)
    return Segments(
        metric=measurer.metric,
        error=measurer.overall_error.value,
        searched=search.size,
        worst=segments[:_MOST_STORED_SEGMENTS],
    )


def measure_named(subject: ModelUnderAudit, entries: list[str]) -> FixedSegments:
    """Return the segments that the entries of `checks.segments` name."""
    data = subject.data
    scored = Scored(subject.test, subject.predictions)
    columns = columns_for_segments(data, subject.test, entries)
    divisions = fixed.named_divisions(entries, columns, cuts_of_numbers(subject, entries))
    measurer = fixed.FixedSegmentMeasurer(data, scored, ScoreBands.of(scored), subject.seed)
    return FixedSegments(segments=[part for each in divisions for part in measurer.measure(each)])


def columns_for_segments(data: DataSummary, rows: Rows, entries: list[str]) -> fixed.Columns:
    """Return the columns of these rows that some entries of `checks.segments` are about."""
    known = data.features | data.extras
    return {name: column_of(data, rows, name) for name in columns_of(entries) if name in known}


def cuts_of_numbers(subject: ModelUnderAudit, entries: list[str]) -> dict[str, np.ndarray]:
    """Return the quarters of the training rows, for each entry that is a column of numbers."""
    rows = subject.fitted
    return {
        name: fixed.learn_cuts(feature, column, rows.weights)
        for name, (feature, column) in columns_for_segments(subject.data, rows, entries).items()
        if name in entries and not feature.has_levels
    }


def _picked_segments(
    subject: ModelUnderAudit, search: SegmentSearch, measurer: "_SegmentMeasurer"
) -> list[Segment]:
    """Return the segments that any round picks, each once and with its strongest evidence."""
    segments: dict[tuple[BinRange, ...], Segment] = {}
    for rows, signals, is_confirming, confirms_itself in _rounds(subject, measurer):
        sampled = seeds.sample(len(rows), _MOST_PICKING_ROWS, subject.seed, "segments")
        for pick in search.picks(rows.take(sampled), signals.take(sampled), len(measurer.outputs)):
            if confirms_itself and len(pick.conditions) > 1:
                continue
            picks = search.single_conditions * signals.values.shape[1] if confirms_itself else 1
            segment = measurer.measure(pick, is_confirming, picks)
            if segment is None:
                continue
            earlier = segments.get(pick.conditions)
            if earlier is None or _strength_of_evidence(segment) > _strength_of_evidence(earlier):
                segments[pick.conditions] = segment
    return list(segments.values())


def _rounds(subject: ModelUnderAudit, measurer: "_SegmentMeasurer") -> list[_Round]:
    """Return a round for each half of the test, for any training rows, and for the whole test."""
    test = subject.test
    in_first_half = halves(test, subject.seed)
    rounds = [
        _Round(test.take(is_picking), measurer.signals.take(is_picking), ~is_picking)
        for is_picking in (in_first_half, ~in_first_half)
    ]
    _, training = subject.scored
    if training.rows is not test and not subject.includes_further_rows:
        # The rivals' predictions are known for the test only, so these rows pick biases alone.
        signals = residual_signals(subject.data, training, measurer.outputs)
        rounds.append(_Round(training.rows, signals, np.ones(len(test), bool)))
    return [*rounds, _Round(test, measurer.signals, np.ones(len(test), bool), confirms_itself=True)]


def _strength_of_evidence(segment: Segment) -> tuple[bool, bool, float]:
    """Return a key that is highest for a confirmed weakness, and then for a surely large one."""
    weakness = segment.weakness
    assert weakness is not None
    return weakness.confirmed, weakness.likely, weakness.size.low


class _SegmentMeasurer:
    """Measures picked segments on the test set."""

    def __init__(self, subject: ModelUnderAudit, rivals: dict[str, Fitted]) -> None:
        data = subject.data
        test = subject.test
        self._subject = subject
        self._clusters = Clusters(test)
        self._rival_names = list(rivals)
        self._outcomes = indicators(test.y, len(data.outputs))  # [row, output]
        self._squared_errors = row_losses("mse", test.y, subject.predictions)

        # These are the errors that the report shows. The search itself goes by the signals.
        if data.probabilities:
            self.metric = data.rules.segment_error
            self._errors = row_losses(self.metric, test.y, subject.predictions, data.power)
        else:
            self.metric = "error_rate"
            self._errors = (subject.decisions != test.y).astype(float)
        self.overall_error = self._clusters.mean(self._errors)

        # The first signals are the residuals of these columns of the predictions.
        self.outputs = largest_outputs(data, test)
        scored = Scored(test, subject.predictions)
        residuals = residual_signals(data, scored, self.outputs)
        rivals_predictions = [rival.predictions for rival in rivals.values()]
        self.signals = with_rivals_leads(residuals, scored, rivals_predictions)

    def measure(self, pick: SegmentPick, is_confirming: np.ndarray, picks: int) -> Segment | None:
        """Return a picked segment's error and weakness, or None if they cannot be measured.

        `is_confirming` marks the rows of the test set that are to confirm it. `picks` is 1 if
        they had no part in picking it, and otherwise the number of segments that they chose from.
        """
        inside = pick.contains(self._subject.test)
        confirming = inside & is_confirming
        if inside.sum() < FEWEST_SEGMENT_ROWS or confirming.sum() < _FEWEST_CONFIRMING_ROWS:
            return None
        weakness = self._weakness(pick, inside, confirming, picks)
        if weakness is None:
            return None
        names = self._subject.data.names
        conditions = [(names[condition.column], condition.text) for condition in pick.conditions]
        feature, text = conditions[0]
        error = self._clusters.mean(self._errors, inside)
        ratio = (error / self.overall_error).estimate()
        return Segment(
            feature=feature,
            text=text,
            also=conditions[1] if len(conditions) > 1 else None,
            rows=inside.sum(),
            error=error.value,
            ratio=Estimate(value=ratio.value, low=max(ratio.low, 0), high=ratio.high),
            weakness=weakness,
        )

    def _weakness(
        self, pick: SegmentPick, inside: np.ndarray, confirming: np.ndarray, picks: int
    ) -> Weakness | None:
        """Return the weakness for which a segment was picked, or None if its size is undefined.

        `inside` marks the segment's rows, and `confirming` those that are to confirm it.
        """
        signal = self.signals.values[:, pick.signal]
        # The sign is the one that the picking rows showed, so a weakness has a positive mean.
        weakness_by_row = pick.sign * signal
        is_bias = pick.signal < len(self.outputs)
        output = self.outputs[pick.signal] if is_bias else self.outputs[0]
        outcome = self._outcomes[:, output]
        if self._subject.data.probabilities:
            predicted = self._subject.predictions[:, output]
        else:
            predicted = outcome - signal  # the probability that the residual was taken from

        if is_bias:
            rival = None
            confirmation = self._mean_residual(weakness_by_row, confirming)
            size = self._size_of_bias(weakness_by_row, inside, predicted, outcome)
        else:
            rival = self._rival_names[pick.signal - len(self.outputs)]
            confirmation = self._clusters.mean(weakness_by_row, confirming)
            saved_error = self._clusters.mean(weakness_by_row, inside)
            size = saved_error / self._clusters.mean(self._squared_errors, inside)
        if not np.isfinite(size.value):
            return None
        return Weakness(
            size=size.estimate(),
            confirmed=confirmation.estimate(max(_CONFIRMATION_TESTS, _STRICTNESS * picks)).low > 0,
            likely=confirmation.estimate(max(_PICKS_PER_ROUND, picks)).low > 0,
            output=output,
            predicted=self._clusters.mean(predicted, inside).value,
            observed=self._clusters.mean(outcome, inside).value,
            recalibrated=self._clusters.mean(outcome - signal, inside).value if is_bias else np.nan,
            rival=rival,
        )

    def _size_of_bias(
        self, residuals: np.ndarray, inside: np.ndarray, predicted: np.ndarray, outcome: np.ndarray
    ) -> Measured:
        """Return the mean residual of the rows `inside`, in standard deviations of all residuals.

        For counts and amounts, it is a share of those rows' mean prediction instead.
        """
        bias = self._mean_residual(residuals, inside)
        if self._subject.data.amounts:
            return bias / self._clusters.mean(predicted, inside)
        # The yardstick is treated as a constant, on which no cluster has any influence.
        yardstick = yardstick_of_bias(residuals, outcome, self._subject.test.weights)
        return bias / Measured(yardstick, np.zeros(self._clusters.count), bias.clusters)

    def _mean_residual(self, residuals: np.ndarray, within: np.ndarray) -> Measured:
        """Return the mean residual of the rows that `within` marks.

        Rows without any event have nearly equal residuals, which makes their mean look certain. So
        its standard error is raised to the one that the predictions imply, if that is larger. It is
        then lowered, since all residuals were centred, which took a part of these rows' error out.
        """
        mean = self._clusters.mean(residuals, within)
        weights = self._clusters.weights[within]
        factor = np.sqrt(1 - weights.sum() / self._clusters.weights.sum())
        variances = self._implied_variances()
        if variances is not None and mean.error:
            implied_error = np.sqrt(weights**2 @ variances[within]) / weights.sum()
            factor *= max(implied_error / mean.error, 1)
        return Measured(mean.value, mean.influence * factor, mean.clusters)

    def _implied_variances(self) -> np.ndarray | None:
        """Return the variance that each row's prediction implies, or None if it implies none."""
        data = self._subject.data
        predictions = self._subject.predictions
        if data.amounts:
            return variances_of_amounts(data, self._subject.test, predictions[:, 0])
        if data.classes and data.probabilities:
            return (predictions * (1 - predictions)).mean(axis=1)
        return None

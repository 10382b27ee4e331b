"""Measures a model period by period.

`measure_period` gives the figures of one period, both in an audit and in monitoring.
`measure_timeline` cuts an audit's test set into periods, and measures each of them.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.periods import Lead, Period
from xaudit.checks.backtest.measure import Backtest, Snapshot, auc_of
from xaudit.checks.decay.development import measure_lead
from xaudit.checks.decay.lead import ScoreBands, allowed_metric, loss_of
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.stability import SCORE, ColumnSummary, shift_between
from xaudit.core import arrays
from xaudit.core.errors import DataError
from xaudit.core.records import Estimate, Record, Value
from xaudit.data.settings import Every
from xaudit.data.summaries import periods
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_period import PeriodScorer
from xaudit.metrics.clusters import Z95
from xaudit.metrics.performance import Scored
from xaudit.metrics.thresholds import Costs

MOST_PERIODS = 1000  # More would take long to measure, and could not be read in a chart.
_MOST_FOLLOWED_INPUTS = 3


class Timeline(Record):
    """An audit's test set, period by period."""

    periods: list[Period]
    output: int  # the column of the predictions that the periods' means and rates are about
    # The headline metric on the test's earliest and latest third; None with too few labels.
    early: Estimate | None
    late: Estimate | None
    lost: Estimate | None = None  # the share of the early lead over chance that is lost, if any
    allowed: float | None = None  # the metric that the late rows allow, if it is notably lower


def measure_period(
    scorer: PeriodScorer,
    start: Value,
    every: Every | None,
    scored: Scored,
    labelled: Scored | None,
    score_shift: Shift | None,
    input_shifts: Mapping[str, Shift],
) -> Period:
    """Return the figures of the period that begins at `start` and has the length `every`.

    `scored` has all of the period's rows. `labelled` has those with a label, and is None if there
    are none. The weights of `labelled` include any exposure, and those of `scored` do not. The
    caller measures the shifts, since it knows what the period is compared with.
    """
    rows = scored.rows
    return Period(
        start=start,
        every=every,
        rows=len(rows),
        labelled=len(labelled.rows) if labelled else 0,
        metrics=scorer.metrics(labelled.rows, labelled.predictions) if labelled else {},
        levels=scorer.levels(labelled.rows, labelled.predictions) if labelled else {},
        bias=scorer.bias(labelled.rows, labelled.predictions) if labelled else None,
        predicted=np.average(scored.predictions[:, scorer.output], weights=rows.weights),
        flagged=scorer.flagged(rows, scored.predictions),
        score_drift=score_shift.estimate if score_shift else None,
        input_drift={name: shift.psi for name, shift in input_shifts.items()},
    )


def measure_timeline(
    subject: ModelUnderAudit,
    every: Every | None,
    costs: Costs | None,
    output: int,
    inputs: list[str],
    backtest: Backtest | None = None,
    is_loaded: bool = False,
) -> Timeline:
    """Return the periods of the test set. Rows without a time belong to none of them.

    `every` is the periods' length, or None to choose a suitable one. `output` is the column of the
    predictions to follow. `inputs` are ordered by interest, and only the first few are followed.
    """
    time_feature, all_times = column_of(subject.data, subject.test, str(subject.data.date_column))
    dated_rows = np.flatnonzero(~np.isnan(all_times))
    times = all_times[dated_rows]
    if time_feature.kind == "date":
        every = every or periods.suitable(times)
        start_of_row = periods.starts(times, every)
    else:
        every = None
        start_of_row = periods.ranges(times)
    starts = np.unique(start_of_row)
    if len(starts) > MOST_PERIODS:
        raise DataError(f"periods.every: that gives over {MOST_PERIODS:,} periods.")

    scorer = PeriodScorer(subject.data, subject.threshold, costs, output, subject.seed)
    test = _ExternalTest(subject, scorer, inputs[:_MOST_FOLLOWED_INPUTS])
    by_period = [
        test.period(dated_rows[start_of_row == start], time_feature.value(start), every)
        for start in starts
    ]
    if backtest:
        if is_loaded and backtest.development_auc is None and "train" in subject.data.parts:
            # The rows outside the test are all that is known of such a model's development.
            auc, error = auc_of(subject.scored[1])
            then = Estimate(value=auc, low=auc - Z95 * error, high=auc + Z95 * error)
            backtest = replace(backtest, development_auc=then if error >= 0 else None)
        in_order = np.argsort(times, kind="stable")
        members = [dated_rows[in_order[start_of_row[in_order] == start]] for start in starts]
        by_period = test.with_backtest(backtest, by_period, members)
    early = None
    late = None
    if len(dated_rows):
        first_cut, last_cut = arrays.quantiles(times, np.ones(len(times)), np.array([1, 2]) / 3)
        early = test.lead(dated_rows[times <= first_cut])
        # With few distinct times the cuts can coincide, and no row may be in both thirds.
        late = test.lead(dated_rows[(times >= last_cut) & (times > first_cut)])
    loss = loss_of(late, early) if early and late else None
    return Timeline(
        periods=by_period,
        output=output,
        early=early.metric if early else None,
        late=late.metric if late else None,
        lost=loss.share if loss else None,
        allowed=allowed_metric(subject.data, early, loss) if early and loss else None,
    )


class _ExternalTest:
    """Measures parts of an audit's test set, each given by the positions of its rows."""

    def __init__(self, subject: ModelUnderAudit, scorer: PeriodScorer, inputs: list[str]) -> None:
        self._subject = subject
        self._scorer = scorer
        self._scored = Scored(subject.test, subject.predictions)
        self._bands = ScoreBands.of(self._scored)
        test_weights = subject.test.without_exposure(subject.data).weights
        self._all_scores = ColumnSummary.of(subject.predictions[:, scorer.output], test_weights)
        training = subject.fitted.without_exposure(subject.data)
        self._training_inputs = {}
        for name in inputs:
            _, column = column_of(subject.data, training, name)
            self._training_inputs[name] = ColumnSummary.of(column, training.weights)

    def period(self, positions: np.ndarray, start: Value, every: Every | None) -> Period:
        """Return the figures of the period that has these rows."""
        labelled = self._scored.take(positions)
        scored = Scored(labelled.rows.without_exposure(self._subject.data), labelled.predictions)
        has_enough_rows = len(positions) >= MIN_ROWS
        return measure_period(
            self._scorer,
            start,
            every,
            scored=scored,
            labelled=labelled,
            score_shift=self._score_shift(scored) if has_enough_rows else None,
            input_shifts=self._input_shifts(scored) if has_enough_rows else {},
        )

    def with_backtest(
        self, backtest: Backtest, by_period: list[Period], members: list[np.ndarray]
    ) -> list[Period]:
        """Return the periods with their backtests. `members` has each one's rows, in time order."""
        completed = []
        previous = None
        for period, positions in zip(by_period, members):
            scored = self._scored.take(positions)
            has_id = scored.rows.ids != ""
            now = Snapshot(period.start, scored.rows.ids[has_id], scored.predictions[has_id, 0])
            update = {"migration": backtest.migration(previous, now) if previous else None}
            completed.append(backtest.added_to(period, scored, scored).model_copy(update=update))
            previous = now
        return completed

    def lead(self, positions: np.ndarray) -> Lead | None:
        """Return the model's lead over chance on these rows, or None if they are too few."""
        subject = self._subject
        return measure_lead(subject.data, self._scored.take(positions), self._bands, subject.seed)

    def _score_shift(self, period: Scored) -> Shift:
        """Return the shift from the whole test's scores to a period's."""
        scores = ColumnSummary.of(period.predictions[:, self._scorer.output], period.rows.weights)
        return shift_between(SCORE, self._all_scores, scores, self._subject.seed)

    def _input_shifts(self, period: Scored) -> dict[str, Shift]:
        """Return each followed input's shift from the training rows to a period."""
        shifts = {}
        for name, in_training in self._training_inputs.items():
            feature, column = column_of(self._subject.data, period.rows, name)
            in_period = ColumnSummary.of(column, period.rows.weights)
            shifts[name] = shift_between(feature, in_training, in_period, self._subject.seed)
        return shifts

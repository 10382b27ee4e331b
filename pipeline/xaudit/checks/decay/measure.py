"""Measures a period, whether of the external test or of monitored rows."""

from collections.abc import Mapping

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.periods import Period
from xaudit.checks.fairness.groups import column_of
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.stability import SCORE, ColumnSummary, between
from xaudit.core import arrays
from xaudit.core.errors import DataError
from xaudit.core.records import Estimate, Record, Value
from xaudit.data.settings import Every
from xaudit.data.summaries import periods
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.by_period import PeriodScorer
from xaudit.metrics.performance import Scored
from xaudit.metrics.thresholds import Costs

MOST_PERIODS = 1000
_MOST_INPUTS = 3


class Timeline(Record):
    """The external test, period by period."""

    periods: list[Period]
    output: int
    early: Estimate | None  # the headline metric on the test's earliest third
    late: Estimate | None  # the same on its latest third


def measure_period(
    scorer: PeriodScorer,
    start: Value,
    every: Every | None,
    scored: Scored,
    labelled: Scored | None,
    score_shift: Shift | None,
    input_shifts: Mapping[str, Shift],
) -> Period:
    """Return a period's figures. `scored` has all of its rows, and `labelled` those with labels."""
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
) -> Timeline:
    """Return the external test's periods.

    The score's drift is against the whole test, and that of the first `inputs` against training.
    """
    data = subject.data
    test = subject.test
    scorer = PeriodScorer(data, subject.threshold, costs, output, subject.seed)
    clock, times = column_of(data, test, str(data.date_column))
    dated = np.flatnonzero(~np.isnan(times))
    times = times[dated]
    every = (every or periods.suitable(times)) if clock.kind == "date" else None
    start_of_row = periods.starts(times, every) if every else periods.ranges(times)
    starts = np.unique(start_of_row)
    if len(starts) > MOST_PERIODS:
        raise DataError(f"periods.every: that gives over {MOST_PERIODS:,} periods.")

    all_scores = ColumnSummary.of(subject.predictions[:, output], test.weights)
    training = {
        name: ColumnSummary.of(column_of(data, subject.fitted, name)[1], subject.fitted.weights)
        for name in inputs[:_MOST_INPUTS]
    }

    def period_from(start: float) -> Period:
        members = dated[start_of_row == start]
        rows = test.take(members)
        scored = Scored(rows, subject.predictions[members])
        score_shift = None
        input_shifts = {}
        if len(rows) >= MIN_ROWS:
            scores = ColumnSummary.of(scored.predictions[:, output], rows.weights)
            score_shift = between(SCORE, all_scores, scores, subject.seed)
            for name, then in training.items():
                feature, column = column_of(data, rows, name)
                now = ColumnSummary.of(column, rows.weights)
                input_shifts[name] = between(feature, then, now, subject.seed)
        return measure_period(
            scorer, clock.value(start), every, scored, scored, score_shift, input_shifts
        )

    def headline_of(members: np.ndarray) -> Estimate | None:
        metrics = scorer.metrics(test.take(members), subject.predictions[members])
        return metrics.get(data.rules.headline[0])

    early = None
    late = None
    if len(dated):
        first_cut, last_cut = arrays.quantiles(times, np.ones(len(times)), np.array([1, 2]) / 3)
        early = headline_of(dated[times <= first_cut])
        late = headline_of(dated[(times >= last_cut) & (times > first_cut)])
    by_period = [period_from(start) for start in starts]
    return Timeline(periods=by_period, output=output, early=early, late=late)

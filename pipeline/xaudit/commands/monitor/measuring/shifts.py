"""Measures how far a period's inputs and scores have shifted since the audit.

A shift is a population stability index, together with its noise ceiling: an index that sampling
alone rarely exceeds. The inputs are compared with the audit's training rows, and the scores with
its external test.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from xaudit.analysis.display.anonymity import identifying
from xaudit.analysis.display.masks import hidden
from xaudit.checks import reference
from xaudit.checks.drift import score
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift, UnseenLevels
from xaudit.checks.screening.stability import SCORE, ColumnSummary, RowShifts, shift_between
from xaudit.checks.screening.unseen import unseen_levels
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import Measured
from xaudit.metrics.performance import Scored
from xaudit.models.model import Model

_NEARLY_CONSTANT_SHARE = 0.8  # In a nearly constant column, one value has over this share.
_MOST_EXAMPLES = 3  # of new levels, for a finding to name


class ScoreShifts(NamedTuple):
    """The shifts of a period's scores. The two differ only for a model with several outputs."""

    leading: Shift  # of the output that the period's figures are about
    largest: Shift  # of the output that has moved most, which the drift check judges


class ShiftMeasurer:
    """Measures the shifts in each period of one monitoring run."""

    def __init__(self, audit: AuditedModel, gathered: GatheredRows) -> None:
        self._audit = audit
        self._gathered = gathered
        self._job = gathered.job
        # The noise ceilings allow for this number of tests in the run.
        self._tests = max(len(self._job.inputs), 1) * len(gathered.periods)
        self._test_scores = [
            ColumnSummary.of(scores, audit.test_weights)
            for scores in audit.test_arrays["predictions"].T
        ]
        # A finding may not quote the values of these features.
        self._confidential = hidden(audit.config, audit.data) | identifying(
            audit.config, audit.data
        )

    @cached_property
    def feed_faults(self) -> FeedFaults:
        """Return what the files themselves show to be wrong with the inputs."""
        inputs = self._job.inputs
        new_units = {}
        for name in inputs:
            unit = self._gathered.columns[name].unit
            if unit != self._audit.columns[name].unit:
                new_units[name] = unit
        return FeedFaults(
            lost=[name for name in inputs if name in self._gathered.absent_columns],
            new_units=new_units,
            nearly_constant=[name for name in inputs if self._was_nearly_constant(name)],
        )

    @cached_property
    def rows_to_rescore(self) -> Rows | None:
        """Return audited rows that the model has not memorised, or None if too few are stored.

        These are the training rows, unless they are memorised or not stored. Otherwise they are the
        external-test rows among the control rows, which a run keeps to verify its saved model.
        """
        if self._audit.training_rows is not None and not self._audit.has_memorised_its_rows:
            return self._audit.training_rows
        control = self._job.control
        X = control.X[control.is_real]
        if len(X) < MIN_ROWS:
            return None
        return Rows.plain(X, np.zeros(len(X)), np.ones(len(X)))

    def of_inputs(self, period: PeriodRows) -> InputComparison:
        """Return each input's shift and new levels. A period with too few rows has none."""
        if len(period) < MIN_ROWS:
            return InputComparison(drift={}, unseen={})
        size = self._effective_size(period)
        shifts = {}
        unseen = {}
        for name, distribution in period.distributions.items():
            feature = self._gathered.columns[name]
            in_training = self._audit.reference.summary(name)
            in_period = ColumnSummary(distribution, size)
            shifts[name] = shift_between(
                feature, in_training, in_period, self._job.seed, self._tests
            )
            if new_levels := self._new_levels(name, in_period):
                unseen[name] = new_levels
        return InputComparison(drift=shifts, unseen=unseen)

    def of_scores(
        self, period: PeriodRows, scored: Scored, model: Model | None
    ) -> ScoreShifts | None:
        """Return the shifts of a period's scores, or None if they cannot be known.

        If the model takes the time as an input, its scores in one month are unlike those of the
        whole external test. Audited rows are then scored again at the period's times, which needs
        `model`. That argument is None for a model that cannot score further rows.
        """
        if len(period) < MIN_ROWS:
            return None
        if not self._audit.time_inputs:
            by_output = self._against_external_test(period, scored)
        elif model and self.rows_to_rescore is not None:
            by_output = self._against_rescored_rows(period, scored, model, self.rows_to_rescore)
        else:
            return None
        largest = max(by_output, key=lambda shift: shift.psi)
        return ScoreShifts(leading=by_output[self._audit.scorer.output], largest=largest)

    def _against_external_test(self, period: PeriodRows, scored: Scored) -> list[Shift]:
        """Return each output's shift from the external test's scores to a period's."""
        # Both sides must be weighted alike, so the period is unweighted if the test is.
        weights = scored.rows.weights if self._audit.has_test_weights else np.ones(len(period))
        size = self._effective_size(period)
        shifts = []
        for in_test, scores in zip(self._test_scores, scored.predictions.T):
            in_period = ColumnSummary(Distribution.of(scores, weights), size)
            shifts.append(shift_between(SCORE, in_test, in_period, self._job.seed, self._tests))
        return shifts

    def _against_rescored_rows(
        self, period: PeriodRows, scored: Scored, model: Model, audited_rows: Rows
    ) -> list[Shift]:
        """Return each output's shift from audited rows that are given the period's times.

        An audit's drift check compares its external test with earlier rows in the same way.
        """
        seed = self._job.seed
        time_inputs = self._audit.time_inputs
        positions = [self._audit.data.names.index(name) for name in time_inputs]
        times = period.values.matrix_of(time_inputs)
        earlier = score.scored_at_times(audited_rows, model.predict, positions, times, seed)
        outputs = scored.predictions.shape[1]
        shifts = RowShifts(earlier.rows, scored.rows, seed, self._tests * outputs)
        return [
            shifts.of_scores(earlier.predictions[:, output], scored.predictions[:, output])
            for output in range(outputs)
        ]

    def _new_levels(self, name: str, in_period: ColumnSummary) -> UnseenLevels | None:
        """Return an input's levels that training lacks, or None. Calendar features have none."""
        feature = self._gathered.columns[name]
        if not feature.has_levels or name in self._audit.calendar:
            return None
        training = self._audit.reference
        return unseen_levels(
            feature,
            earlier=training.summary(name).distribution,
            later=in_period.distribution,
            expected=lambda: training.columns[name].one_off_share,
            share_of=partial(_share_of_levels, in_period),
            most_examples=0 if name in self._confidential else _MOST_EXAMPLES,
        )

    def _was_nearly_constant(self, name: str) -> bool:
        """Return whether a single value of an input nearly filled the training rows."""
        weights = self._audit.reference.columns[name].weights
        return bool(weights.max(initial=0) > _NEARLY_CONSTANT_SHARE * weights.sum())

    def _effective_size(self, period: PeriodRows) -> float:
        """Return how many independent rows of equal weight a period is worth."""
        values = period.values
        return reference.effective_size(self._audit.data, values.weights_or_ones, values.clusters)


def _share_of_levels(column: ColumnSummary, codes: np.ndarray) -> Estimate:
    """Return the share of a column's rows that have one of these level codes."""
    distribution = column.distribution
    weight = distribution.weights[np.isin(distribution.values, codes)].sum()
    share = min(weight / (distribution.weights.sum() + distribution.missing), 1)
    standard_error = np.sqrt(share * (1 - share) / column.size)
    return Measured(share, np.array([standard_error]), column.size).share()

"""Measures how far a period's inputs and scores have shifted since the audit.

A shift is a population stability index, together with its noise ceiling: an index that sampling
alone rarely exceeds. The inputs are compared with the audit's training rows, and the scores with
its test set. Each is then held against the same season of development as well.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from xaudit.analysis.display.anonymity import identifying
from xaudit.analysis.display.masks import hidden
from xaudit.checks import reference
from xaudit.checks.development import Development
from xaudit.checks.drift import score
from xaudit.checks.screening.inputs import in_season
from xaudit.checks.screening.markers import find_new_marker
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift, UnseenLevels
from xaudit.checks.screening.seasons import Season, Seasons
from xaudit.checks.screening.stability import SCORE, ColumnSummary, RowShifts, shift_between
from xaudit.checks.screening.unseen import unseen_levels
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import share_of_rows
from xaudit.metrics.performance import Scored
from xaudit.models.model import Model

_MOST_EXAMPLES = 3  # of new levels, for a finding to name


class ScoreShifts(NamedTuple):
    """The shifts of a period's scores. The two differ only for a model with several outputs."""

    leading: Shift  # of the output that the period's figures are about
    largest: Shift  # of the output that has moved most, which the drift check judges


class ShiftMeasurer:
    """Measures the shifts in each period of one monitoring run."""

    def __init__(
        self, audit: AuditedModel, gathered: GatheredRows, development: Development
    ) -> None:
        self._audit = audit
        self._gathered = gathered
        self._job = gathered.job
        self._development = development
        self._seasons = Seasons(development.inputs.slices)
        self._tests = max(len(self._job.inputs), 1)  # The noise ceilings allow for so many tests.
        self._test_scores = [
            ColumnSummary.of(scores, audit.test_weights)
            for scores in audit.test_arrays["predictions"].T
        ]
        # A finding may not quote the values of these features.
        self._confidential = hidden(audit.config, audit.data) | identifying(
            audit.config, audit.data
        )

    def season_of(self, period: PeriodRows) -> Season:
        """Return what a period is held against in development."""
        return self._seasons.of(period.span if self._gathered.has_dates else None)

    def feed_faults(self, period: PeriodRows) -> FeedFaults:
        """Return what the files of a period's rows show to be wrong with the inputs."""
        absent = set()
        new_units: dict[str, str] = {}
        for origin in period.present_origins:
            absent.update(origin.absent)
            new_units |= origin.new_units
        lost = [name for name in self._job.inputs if name in absent]
        return FeedFaults(lost=lost, new_units=new_units)

    @cached_property
    def rows_to_rescore(self) -> Rows | None:
        """Return audited rows that the model has not memorised, or None if too few are stored.

        These are the training rows, unless they are memorised or not stored. Otherwise they are the
        test rows among the control rows, which a run keeps to verify its saved model.
        """
        if self._audit.training_rows is not None and not self._audit.has_memorised_its_rows:
            return self._audit.training_rows
        control = self._job.control
        X = control.X[control.is_real]
        if len(X) < MIN_ROWS:
            return None
        return Rows.plain(X, np.zeros(len(X)), np.ones(len(X)))

    def of_inputs(self, period: PeriodRows) -> InputComparison:
        """Return each input's shift, new levels and marker. A period with too few rows has none."""
        sample = period.sampled_rows()
        if len(sample) < MIN_ROWS:
            return InputComparison(drift={}, unseen={})
        data = self._audit.data
        size = reference.effective_size(data, sample.weights, sample.clusters)
        season = self.season_of(period)
        shifts = {}
        unseen = {}
        markers = {}
        for name, distribution in period.distributions(data, self._job.inputs).items():
            feature = self._gathered.columns[name]
            in_training = self._audit.reference.summary(name)
            in_period = ColumnSummary(distribution, size)
            shift = shift_between(feature, in_training, in_period, self._job.seed, self._tests)
            over_time = self._development.inputs.columns[name]
            shifts[name] = in_season(shift, feature, in_period, over_time, season)
            if new_levels := self._new_levels(name, in_period):
                unseen[name] = new_levels
            if feature.kind == "numeric" and not feature.formula:
                column = sample.X[:, data.names.index(name)]
                if marker := find_new_marker(column, in_training.distribution):
                    markers[name] = marker
        return InputComparison(drift=shifts, unseen=unseen, markers=markers)

    def of_scores(
        self, period: PeriodRows, scored: Scored, model: Model | None
    ) -> ScoreShifts | None:
        """Return the shifts of a period's scores, or None if they cannot be known.

        If the model takes the time as an input, its scores in one month are unlike those of the
        whole test set. Audited rows are then scored again at the period's times, which needs
        `model`. That argument is None for a model that cannot score further rows.
        """
        if len(period) < MIN_ROWS:
            return None
        # Both sides must be weighted alike, so the period is unweighted if the test is.
        weights = scored.rows.weights if self._audit.has_test_weights else np.ones(len(period))
        size = reference.effective_size(self._audit.data, weights, period.values.clusters)
        in_period = [
            ColumnSummary(Distribution.of(scores, weights), size) for scores in scored.predictions.T
        ]
        if not self._audit.time_inputs:
            by_output = [
                shift_between(SCORE, in_test, later, self._job.seed, self._tests)
                for in_test, later in zip(self._test_scores, in_period)
            ]
        elif model and self.rows_to_rescore is not None and len(period.sample.X):
            by_output = self._against_rescored_rows(period, scored, model, self.rows_to_rescore)
        else:
            return None
        largest = max(by_output, key=lambda shift: shift.psi)
        season = self.season_of(period)
        largest = score.with_precedent(largest, in_period, self._development.scores, season)
        return ScoreShifts(leading=by_output[self._audit.scorer.output], largest=largest)

    def _against_rescored_rows(
        self, period: PeriodRows, scored: Scored, model: Model, audited_rows: Rows
    ) -> list[Shift]:
        """Return each output's shift from audited rows that are given the period's times.

        An audit's drift check compares its test set with earlier rows in the same way.
        """
        seed = self._job.seed
        positions = [self._audit.data.names.index(name) for name in self._audit.time_inputs]
        times = period.sample.X[:, positions]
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


def _share_of_levels(column: ColumnSummary, codes: np.ndarray) -> Estimate:
    """Return the share of a column's rows that have one of these level codes."""
    distribution = column.distribution
    weight = distribution.weights[np.isin(distribution.values, codes)].sum()
    return share_of_rows(weight / (distribution.weights.sum() + distribution.missing), column.size)

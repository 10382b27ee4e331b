"""Compares a period's inputs and scores with the audit's reference."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from xaudit.analysis.display.anonymity import identifying
from xaudit.analysis.display.masks import hidden
from xaudit.checks import reference
from xaudit.checks.drift import score
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift
from xaudit.checks.screening.stability import SCORE, ColumnSummary, between
from xaudit.checks.screening.unseen import unseen_levels
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.gathering import Gathered, Gathering
from xaudit.commands.monitor.period_rows import kept_column
from xaudit.commands.monitor.scoring import Job
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import Measured
from xaudit.metrics.performance import Scored
from xaudit.models.model import Model

_NEARLY_CONSTANT = 0.8  # the share of a column's commonest value
_MOST_EXAMPLES = 3


@dataclass(frozen=True)
class InputComparer:
    """Compares each period of one run."""

    audit: AuditedModel
    job: Job
    rows: Gathering

    @cached_property
    def feed_faults(self) -> FeedFaults:
        """Return what the files themselves show to be wrong with the inputs."""
        features = self.audit.data.features
        units = {name: self.rows.known[name].unit for name in self.job.inputs}
        weights = {name: self.audit.reference.columns[name].mass for name in self.job.inputs}
        return FeedFaults(
            lost=[name for name in self.job.inputs if name in self.rows.absent],
            new_units={name: unit for name, unit in units.items() if unit != features[name].unit},
            nearly_constant=[
                name
                for name, by_value in weights.items()
                if by_value.max(initial=0) > _NEARLY_CONSTANT * by_value.sum()
            ],
        )

    @cached_property
    def rows_to_rescore(self) -> Rows | None:
        """Return earlier rows that the model has not memorised, or None if the run has too few.

        These are the rows that the audit itself compared with, or else the external-test rows
        among the control rows.
        """
        if self.audit.rows is not None and not self.audit.has_memorised_its_rows:
            return self.audit.rows
        X = self.job.control.X[self.job.control.is_real]
        return Rows.plain(X, np.zeros(len(X)), np.ones(len(X))) if len(X) >= MIN_ROWS else None

    def compare(self, period: Gathered) -> InputComparison:
        """Return each input's shift and new levels. A period with too few rows has none."""
        if period.rows < MIN_ROWS:
            return InputComparison(drift={}, unseen={})
        audit = self.audit
        size = self._size_of(period)
        shifts = {}
        unseen = {}
        for position, distribution in period.seen.items():
            name = audit.data.names[position]
            feature = self.rows.known[name]
            then = audit.reference.summary(name)
            now = ColumnSummary(distribution, size)
            shifts[name] = between(feature, then, now, self.job.seed, self._tests(period))
            if feature.has_levels and name not in audit.calendar:
                unseen[name] = unseen_levels(
                    feature,
                    then.distribution,
                    distribution,
                    expected=partial(float, audit.reference.columns[name].one_off_share),
                    share_of=partial(_share_of_levels, now),
                    most_examples=0 if name in self._never_shown else _MOST_EXAMPLES,
                )
        return InputComparison(
            drift=shifts, unseen={name: levels for name, levels in unseen.items() if levels}
        )

    def score_shift(self, period: Gathered, scored: Scored, model: Model | None) -> Shift | None:
        """Return the shift of the output that has moved most, or None if it cannot be known.

        The scores are held against the external test's. Those of a model that takes the calendar
        move with the season, so as in an audit they are held against earlier rows at their times.
        """
        if period.rows < MIN_ROWS:
            return None
        if self.audit.takes_the_calendar:
            return self._shift_at_the_same_times(period, scored, model) if model else None
        weights = scored.rows.weights if self.audit.has_test_weights else np.ones(period.rows)
        size = self._size_of(period)
        shifts = []
        for then, scores in zip(self.audit.scores, scored.predictions.T):
            now = ColumnSummary(Distribution.of(scores, weights), size)
            shifts.append(between(SCORE, then, now, self.job.seed, self._tests(period)))
        return max(shifts, key=lambda shift: shift.psi)

    def _shift_at_the_same_times(
        self, period: Gathered, scored: Scored, model: Model
    ) -> Shift | None:
        """Return the scores' shift from earlier rows that are given the period's times."""
        if self.rows_to_rescore is None:
            return None
        calendar = [name for name in self.audit.calendar if name in self.job.inputs]
        times = np.full((period.rows, len(calendar)), np.nan)
        for position, name in enumerate(calendar):
            if (column := kept_column(period, name)) is not None:
                times[:, position] = column
        columns = [self.audit.data.names.index(name) for name in calendar]
        seed = self.job.seed
        earlier = score.scored_at_times(self.rows_to_rescore, model.predict, columns, times, seed)
        return score.largest_shift(earlier, scored, seed, self._tests(period))

    @cached_property
    def _never_shown(self) -> set[str]:
        """Return the features whose values no finding may quote."""
        audit = self.audit
        return hidden(audit.config, audit.data) | identifying(audit.config, audit.data)

    def _size_of(self, period: Gathered) -> float:
        """Return how many equal, independent rows a period is worth."""
        return reference.size_of(self.audit.data, period.weights, period.column("units"))

    def _tests(self, period: Gathered) -> int:
        """Return how many shifts the run tests."""
        return max(len(period.seen), 1) * len(self.rows.periods)


def _share_of_levels(column: ColumnSummary, codes: np.ndarray) -> Estimate:
    """Return the share of a column's rows that have one of these levels."""
    distribution = column.distribution
    weight = distribution.weights[np.isin(distribution.values, codes)].sum()
    share = min(weight / (distribution.weights.sum() + distribution.missing), 1)
    standard_error = np.sqrt(share * (1 - share) / column.size)
    return Measured(share, np.array([standard_error]), column.size).share()

"""A period's figures, from what was gathered of its batches."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from xaudit.analysis.schema.monitoring import GroupRate, MonitoredPeriod
from xaudit.analysis.schema.periods import Period
from xaudit.checks.context import Sample
from xaudit.checks.decay.measure import measure_period
from xaudit.checks.drift.records import DriftLimits, ScoreDrift
from xaudit.checks.fairness.groups import groups_of
from xaudit.checks.fairness.rates import GroupRates
from xaudit.checks.fairness.records import Bands, Fairness
from xaudit.checks.screening.records import InputComparison, Shift
from xaudit.commands.monitor import parity, period_rows
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.gathering import Gathered, Gathering
from xaudit.commands.monitor.inputs import InputComparer
from xaudit.commands.monitor.moves import MoveExplainer, as_effects
from xaudit.commands.monitor.scoring import Job
from xaudit.core import arrays
from xaudit.core.errors import in_one_line
from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.metrics.performance import Scored
from xaudit.metrics.scorer import Metric
from xaudit.models.model import Model
from xaudit.runs.plugins.metrics import stage_of

_TIME = Feature(name="", kind="date")
_MOST_CHARTED_SHIFTS = 2
_MOST_JUDGED_GROUPS = 50


@dataclass(frozen=True)
class MeasuredPeriod:
    """A period that is ready to be judged."""

    gathered: Gathered
    figures: MonitoredPeriod  # what is stored of it
    sample: Sample  # what the checks read


@dataclass
class PeriodMeasurer:
    """Measures the periods of one monitoring run."""

    audit: AuditedModel
    job: Job
    rows: Gathering
    started: str  # when the run started
    threads: int
    plugin_metrics: Mapping[str, Metric] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # by stage, of the plug-ins' metrics

    def periods(self) -> list[MeasuredPeriod]:
        """Return every period, the earliest first."""
        _ = self._explainer, self.audit.scores  # These are made once, before the threads start.
        starts = sorted(self.rows.periods)
        measured = list(arrays.in_threads(self._measure, starts, self.threads))
        # The user's code may not be safe in threads.
        return [self._with_plugin_metrics(period) for period in measured]

    def metrics_of_all_rows(self) -> dict[str, Estimate]:
        """Return the metrics over all the periods. To save memory, it uses up their rows."""
        whole = Gathered(sum(period.rows for period in self.rows.periods.values()))
        for period in self.rows.periods.values():
            for name in ("y", "predictions", "weights", "exposure", "units"):
                whole.parts.setdefault(name, []).extend(period.parts.pop(name, []))
        labelled = period_rows.labelled_rows(whole)
        if labelled is None:
            return {}
        metrics = self.audit.scorer.metrics(labelled.rows, labelled.predictions)
        return metrics | self._plugins_estimates(labelled)

    @cached_property
    def model(self) -> Model:
        """Return the audited model, which knows every level that the rows have."""
        return self.job.model(self.rows.data)

    @cached_property
    def comparer(self) -> InputComparer:
        """Return what compares a period's inputs and scores with the reference."""
        return InputComparer(self.audit, self.job, self.rows)

    @property
    def _can_ask_the_model(self) -> bool:
        """Return whether further rows can be scored."""
        return self.job.card.can_predict and not self.rows.failure

    @cached_property
    def _explainer(self) -> MoveExplainer | None:
        """Return what explains the score's moves, if the model can be asked."""
        if not self._can_ask_the_model:
            return None
        return MoveExplainer(self.audit, self.model, list(self.rows.periods.values()))

    def _measure(self, start: float) -> MeasuredPeriod:
        """Return the period that begins at `start`."""
        gathered = self.rows.periods[start]
        scored = period_rows.scored_rows(gathered)
        labelled = period_rows.labelled_rows(gathered)
        comparison = self.comparer.compare(gathered)
        score_shift = None
        fairness = None
        if scored:
            model = self.model if self._can_ask_the_model else None
            score_shift = self.comparer.score_shift(gathered, scored, model)
            fairness = self._fairness(gathered, scored)
        period = self._period(start, scored, labelled, score_shift, comparison)
        figures = self._monitored(period, gathered, scored, comparison, fairness)
        records = [
            comparison,
            self.comparer.feed_faults,
            as_effects(figures.moves),
            self.audit.levels(period.levels, period.bias),
            ScoreDrift(shift=score_shift) if score_shift else None,
            fairness,
            figures.parity,
        ]
        sample = Sample(
            rows=gathered.rows,
            clusters=labelled.rows.cluster_codes.max() + 1 if labelled else gathered.rows,
            metrics=period.metrics,
            records=[record for record in records if record is not None],
        )
        return MeasuredPeriod(gathered, figures, sample)

    def _period(
        self,
        start: float,
        scored: Scored | None,
        labelled: Scored | None,
        score_shift: Shift | None,
        comparison: InputComparison,
    ) -> Period:
        """Return the figures that an audit has for its own periods too."""
        first_day = _TIME.value(start) if self.rows.dated else self.started
        every = self.job.every if self.rows.dated else None
        shifts = {
            name: shift
            for name, shift in comparison.drift.items()
            if name not in self.audit.calendar
        }
        if scored:
            scorer = self.audit.scorer
            return measure_period(scorer, first_day, every, scored, labelled, score_shift, shifts)
        gathered = self.rows.periods[start]
        return Period(
            start=first_day,
            every=every,
            rows=gathered.rows,
            labelled=np.isfinite(period_rows.labels_of(gathered)).sum(),
            metrics={},
            predicted=np.nan,
            input_drift={name: shift.psi for name, shift in shifts.items()},
        )

    def _monitored(
        self,
        period: Period,
        gathered: Gathered,
        scored: Scored | None,
        comparison: InputComparison,
        fairness: Fairness | None,
    ) -> MonitoredPeriod:
        """Return the period with what the history and the monitoring page need besides."""
        shifts = comparison.drift
        shifted = self._shifted_inputs(comparison)
        charted = [name for name in shifted[:_MOST_CHARTED_SHIFTS] if shifts[name].shares]
        explainer = self._explainer
        fair_labels = True
        if scored:
            scores = scored.predictions[:, self.audit.scorer.output]
            fair_labels = period_rows.labels_are_fair(scores, ~np.isnan(scored.rows.y))
        first, last = gathered.span
        return MonitoredPeriod(
            **dict(period.fields()),
            seen=self.started,
            first=_TIME.value(first) if self.rows.dated else self.started,
            last=_TIME.value(last) if self.rows.dated else self.started,
            digest=f"{gathered.digest:016x}",
            fair_labels=fair_labels,
            moves=explainer.moves(gathered, self.job.inputs, shifted) if explainer else {},
            unit=explainer.unit if explainer else "",
            shares={name: shifts[name].shares for name in charted},
            groups=_rates_to_store(fairness) if fairness else {},
            parity=parity.measure(self.audit, self.rows, gathered),
        )

    def _shifted_inputs(self, comparison: InputComparison) -> list[str]:
        """Return the inputs that have drifted or have new levels, with the largest shift first."""
        limits = self.audit.config.checks.limits.narrowed_to(DriftLimits)
        names = [
            name
            for name, shift in comparison.drift.items()
            if (limits.exceeded_by(shift) or name in comparison.unseen)
            and name not in self.audit.calendar
        ]
        return sorted(names, key=lambda name: (-comparison.drift[name].psi, name))

    def _fairness(self, gathered: Gathered, scored: Scored) -> Fairness | None:
        """Return the groups' rates of decisions, for the protected columns that the rows have."""
        setup = self.audit.setup
        if not setup.protected or setup.adverse_or_positive is None:
            return None
        comparisons = len(setup.protected) * len(self.rows.periods)
        rates = GroupRates(setup.data, scored, self.job.threshold, setup.adverse, comparisons)
        bands = self.audit.config.checks.narrowed_to(Bands).bands
        columns = {}
        for name in setup.protected:
            if (values := period_rows.kept_column(gathered, name)) is not None:
                feature = self.rows.known[name]
                groups = groups_of(feature, values, scored.rows.weights, bands.get(name))
                columns[name] = rates.of_column(*groups, most_judged=_MOST_JUDGED_GROUPS)
        return rates.record(columns) if columns else None

    def _with_plugin_metrics(self, period: MeasuredPeriod) -> MeasuredPeriod:
        """Return the period with the plug-ins' metrics beside ours."""
        labelled = period_rows.labelled_rows(period.gathered) if self.plugin_metrics else None
        if labelled is None:
            return period
        metrics = period.figures.metrics | self._plugins_estimates(labelled)
        figures = period.figures.model_copy(update={"metrics": metrics})
        return MeasuredPeriod(period.gathered, figures, period.sample.with_metrics(metrics))

    def _plugins_estimates(self, labelled: Scored) -> dict[str, Estimate]:
        """Return the plug-ins' metrics. One that raises is noted, and costs no other."""
        estimates: dict[str, Estimate] = {}
        for metric in self.plugin_metrics.values():
            try:
                estimates |= self.audit.scorer.metrics(
                    labelled.rows, labelled.predictions, only=[metric]
                )
            except (Exception, SystemExit) as error:  # The user's code may raise anything.
                self.failures[stage_of(metric)] = in_one_line(error)
        return estimates


def _rates_to_store(fairness: Fairness) -> dict[str, list[GroupRate]]:
    """Return the rates of each protected column's judged groups."""
    return {
        name: [
            GroupRate(
                name=group.name,
                rows=group.rows,
                favourable=group.outcome,
                ratio=None if group.name == column.reference else group.ratio,
            )
            for group in column.groups
            if group.judged
        ]
        for name, column in fairness.columns.items()
    }

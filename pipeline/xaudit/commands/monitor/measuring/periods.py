"""Measures each period of a monitoring run, with the same functions that an audit uses.

The result has two forms: the figures that are stored and shown, and the records that the checks
judge.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xaudit.analysis.schema.monitoring import GroupRate, MonitoredPeriod
from xaudit.analysis.schema.periods import Period
from xaudit.checks.context import Sample
from xaudit.checks.decay.lead import lead_of
from xaudit.checks.decay.measure import measure_period
from xaudit.checks.drift import broken
from xaudit.checks.drift.records import DriftLimits, ScoreDrift
from xaudit.checks.fairness import FAIRNESS
from xaudit.checks.fairness.groups import groups_of
from xaudit.checks.fairness.rates import GroupRates
from xaudit.checks.fairness.records import Bands, Fairness, Protected
from xaudit.checks.levels import Levels
from xaudit.checks.screening.records import InputComparison, Shift
from xaudit.checks.screening.seasons import Season
from xaudit.checks.weak_segment import WEAK_SEGMENT
from xaudit.checks.weak_segment.records import FixedSegments
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.history.ledger import JoinedPeriod
from xaudit.commands.monitor.history.migration import snapshot_of
from xaudit.commands.monitor.measuring import standard
from xaudit.commands.monitor.measuring.moves import MoveExplainer, as_shift_effects
from xaudit.commands.monitor.measuring.parity import measure_parity
from xaudit.commands.monitor.measuring.segments import SegmentMeasurer
from xaudit.commands.monitor.measuring.shifts import ShiftMeasurer
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.core import arrays
from xaudit.core.errors import in_one_line
from xaudit.core.records import Estimate
from xaudit.data.records import Feature
from xaudit.metrics.performance import Scored
from xaudit.metrics.scorer import Metric
from xaudit.models.model import Model
from xaudit.runs.plugins.metrics import stage_of

_DATE = Feature(name="", kind="date")  # Its `value` turns days since 1970 into an ISO date.
_MOST_CHARTED_INPUTS = 2
_MOST_JUDGED_GROUPS = 50  # of one protected column; the largest are judged

_NEARLY_ALL_LABELLED = 0.95  # From this share of a period's rows, the labels stand for all of them.
# With fewer labels, the labelled rows are unlike the rest if the two mean scores differ by more
# than both of these amounts. For 200 rows on each side, a standard error is sqrt(1/200 + 1/200) =
# 0.1 standard deviations, so a difference of up to 0.25 standard deviations is tolerated.
_HARMLESS_DIFFERENCE = 0.1  # in standard deviations of the score
_DIFFERENCE_BY_CHANCE = 2.5  # in standard errors


@dataclass(frozen=True)
class MeasuredPeriod:
    """A period that is ready to be judged."""

    rows: PeriodRows
    figures: MonitoredPeriod  # what is stored of it, as yet without findings
    sample: Sample  # the records that the checks read


class PeriodMeasurer:
    """Measures the periods of one monitoring run, which started at the time `run_started`."""

    def __init__(
        self,
        audit: AuditedModel,
        gathered: GatheredRows,
        periods: list[JoinedPeriod],
        run_started: str,
        threads: int,
        plugin_metrics: Mapping[str, Metric],
    ) -> None:
        self.audit = audit
        self.gathered = gathered
        self.periods = periods  # each with the earlier runs' rows of it
        self.run_started = run_started
        self.plugin_metrics = plugin_metrics
        self.metric_failures: dict[str, str] = {}  # the errors of plug-ins' metrics, by stage
        self._threads = threads
        self._can_score_more_rows = audit.card.can_predict and not gathered.failure
        model = self.model if self._can_score_more_rows else None
        self._development = standard.development_of(audit, model)
        self.reference = standard.as_reference(audit, self._development)
        self.shifts = ShiftMeasurer(audit, gathered, self._development)
        self._segments = SegmentMeasurer(audit, gathered, self._development)
        self._explainer = None
        if model:
            rows = [period.rows for period in periods]
            self._explainer = MoveExplainer(audit, model, rows, gathered.job.inputs)

    @cached_property
    def model(self) -> Model:
        """Return the audited model, opened so that it knows every level of the new rows."""
        return self.gathered.job.open_model(self.gathered.data)

    def measure_periods(self) -> list[MeasuredPeriod]:
        """Return every period, the earliest first."""
        measured = list(arrays.in_threads(self._measure, self.periods, self._threads))
        # Plug-ins are run afterwards, since the user's code may not be safe in threads.
        return [self._with_plugin_metrics(period) for period in measured]

    def metrics_of_all_rows(self) -> dict[str, Estimate]:
        """Return the metrics on the labelled rows of all the periods together."""
        by_period = [period.rows.values.outcomes_only() for period in self.periods]
        labelled = RowValues.concatenate(by_period).labelled()
        if labelled is None:
            return {}
        metrics = self.audit.scorer.metrics(labelled.rows, labelled.predictions)
        return metrics | self._plugin_estimates(labelled)

    def _measure(self, joined: JoinedPeriod) -> MeasuredPeriod:
        """Return one period's figures and records."""
        rows = joined.rows
        scored = rows.values.scored()
        labelled = rows.values.labelled()
        inputs = self.shifts.of_inputs(rows)
        score_shifts = None
        fairness = None
        if scored:
            model = self.model if self._can_score_more_rows else None
            score_shifts = self.shifts.of_scores(rows, scored, model)
            fairness = self._fairness(rows)
        score_shift = score_shifts.leading if score_shifts else None
        common_figures = self._common_figures(rows, scored, labelled, score_shift, inputs)
        if scored and (backtest := self.audit.backtest):
            common_figures = backtest.added_to(common_figures, scored, labelled)
            if joined.previous and (now := snapshot_of(rows, common_figures.start)):
                update = {"migration": backtest.migration(joined.previous, now)}
                common_figures = common_figures.model_copy(update=update)
        figures = self._with_monitoring_figures(common_figures, rows, inputs, fairness)
        season = self.shifts.season_of(rows)
        headline = figures.metrics.get(self.audit.data.rules.headline[0])
        bands = self._development.bands
        figures = figures.model_copy(
            update={
                "joined_runs": joined.runs,
                "is_season_known": season.is_known,
                "lead": lead_of(self.audit.data, labelled, headline, bands) if labelled else None,
                "segments": list(self._segments.named(rows)),
                "tested_in_part": self._checks_without_earlier_rows(rows),
            }
        )
        segments = [*figures.segments, *self._segments.of_inputs(rows)]
        records = [
            inputs,
            self.shifts.feed_faults(rows),
            figures.lead,
            FixedSegments(segments=segments) if segments else None,
            as_shift_effects(figures.moves),
            self._levels(figures, season),
            ScoreDrift(shift=score_shifts.largest) if score_shifts else None,
            fairness,
            figures.parity,
        ]
        sample = Sample(
            rows=len(rows),
            clusters=labelled.rows.cluster_codes.max() + 1 if labelled else len(rows),
            labelled_rows=figures.labelled,
            metrics=figures.metrics,
            records=[record for record in records if record is not None],
        )
        return MeasuredPeriod(rows, figures, sample)

    def _levels(self, period: MonitoredPeriod, season: Season) -> Levels:
        """Return a period's levels, each with how far it strayed among development's periods."""
        levels = []
        for level in self.audit.as_levels(period.levels, period.bias).levels:
            half_width = self._development.level_half_width(level.outcome, season)
            share = None
            if period.portfolio:  # It counts the second of two classes.
                is_event = level.outcome == self.audit.data.classes[1]
                share = period.portfolio.observed if is_event else 1 - period.portfolio.observed
            update = {"usual_half_width": half_width, "observed_share": share}
            levels.append(level.model_copy(update=update))
        return Levels(levels=levels)

    def _checks_without_earlier_rows(self, rows: PeriodRows) -> list[str]:
        """Return the checks that need a column whose values some earlier run kept private."""
        withheld = {
            name
            for origin in rows.present_origins
            for name in origin.withheld
            if name not in origin.absent
        }
        columns_by_check = {
            FAIRNESS.name: self.audit.setup.protected,
            WEAK_SEGMENT.name: self._segments.columns,
        }
        return [
            check for check, names in columns_by_check.items() if not withheld.isdisjoint(names)
        ]

    def _common_figures(
        self,
        rows: PeriodRows,
        scored: Scored | None,
        labelled: Scored | None,
        score_shift: Shift | None,
        inputs: InputComparison,
    ) -> Period:
        """Return the figures that an audit has for its own periods too."""
        start = self.as_date(rows.start)
        every = self.gathered.job.every if self.gathered.has_dates else None
        shifts = {
            name: shift for name, shift in inputs.drift.items() if name not in self.audit.calendar
        }
        if scored:
            scorer = self.audit.scorer
            return measure_period(scorer, start, every, scored, labelled, score_shift, shifts)
        return Period(
            start=start,
            every=every,
            rows=len(rows),
            labelled=rows.values.is_labelled.sum(),
            metrics={},
            predicted=np.nan,
            input_drift={name: shift.psi for name, shift in shifts.items()},
        )

    def _with_monitoring_figures(
        self, period: Period, rows: PeriodRows, inputs: InputComparison, fairness: Fairness | None
    ) -> MonitoredPeriod:
        """Return the period with what the history and the monitoring page need besides."""
        drifted = self._drifted_inputs(inputs)
        shares = {name: inputs.drift[name].shares for name in drifted[:_MOST_CHARTED_INPUTS]}
        first_day, last_day = rows.span
        digest = int(rows.values.contents.sum()) if self.gathered.has_dates else rows.digest
        protected_columns = fairness.columns if fairness else {}
        return MonitoredPeriod(
            **dict(period.fields()),
            run_started=self.run_started,
            first=self.as_date(first_day),
            last=self.as_date(last_day),
            digest=f"{digest:016x}",
            precedents={
                name: shift.precedent
                for name, shift in inputs.drift.items()
                if shift.precedent and name in period.input_drift
            },
            fair_labels=_are_labels_representative(rows.values, self.audit.scorer.output),
            moves=self._explainer.explain(rows, drifted) if self._explainer else {},
            unit=self._explainer.unit if self._explainer else "",
            shares={name: by_bin for name, by_bin in shares.items() if by_bin},
            groups={name: _rates_to_store(column) for name, column in protected_columns.items()},
            parity=measure_parity(self.audit, self.gathered, rows),
        )

    def as_date(self, days: float) -> str:
        """Return days since 1970 as an ISO date. Rows without dates get the start of the run."""
        return str(_DATE.value(days)) if self.gathered.has_dates else self.run_started

    def _drifted_inputs(self, inputs: InputComparison) -> list[str]:
        """Return the inputs that have drifted or look broken, with the largest shift first."""
        limits = self.audit.config.checks.limits.narrowed_to(DriftLimits)
        data = self.audit.data.model_copy(update={"calendar": self.audit.calendar})
        drifted = []
        for name, shift in inputs.drift.items():
            has_moved = limits.exceeded_by(shift) or name in inputs.unseen
            is_broken = name in inputs.markers or broken.is_broken(data, name, shift)
            if is_broken or (has_moved and name not in data.calendar):
                drifted.append(name)
        return sorted(drifted, key=lambda name: (-inputs.drift[name].psi, name))

    def _fairness(self, period: PeriodRows) -> Fairness | None:
        """Return the groups' rates of decisions, or None if there are none to compare."""
        setup = self.audit.setup
        if setup.adverse_or_positive is None:
            return None
        threshold = self.audit.model.threshold
        bands = self.audit.config.checks.narrowed_to(Bands).bands
        rates = None
        columns = {}
        for name in setup.protected:
            values = period.with_true_values([name]).values
            scored = values.scored()
            if scored is None or not len(values):
                continue
            rates = GroupRates(setup.data, scored, threshold, setup.adverse, len(setup.protected))
            feature = self.gathered.columns[name]
            groups = groups_of(feature, values.columns[name], scored.rows.weights, bands.get(name))
            columns[name] = rates.of_column(*groups, most_judged=_MOST_JUDGED_GROUPS)
        return rates.record(columns) if rates else None

    def _with_plugin_metrics(self, period: MeasuredPeriod) -> MeasuredPeriod:
        """Return the period with the plug-ins' metrics beside the built-in ones."""
        labelled = period.rows.values.labelled() if self.plugin_metrics else None
        if labelled is None:
            return period
        metrics = period.figures.metrics | self._plugin_estimates(labelled)
        figures = period.figures.model_copy(update={"metrics": metrics})
        return replace(period, figures=figures, sample=period.sample.with_metrics(metrics))

    def _plugin_estimates(self, labelled: Scored) -> dict[str, Estimate]:
        """Return the plug-ins' metrics. One that raises is noted as failed, and the rest go on."""
        estimates: dict[str, Estimate] = {}
        for metric in self.plugin_metrics.values():
            try:
                estimates |= self.audit.scorer.metrics(
                    labelled.rows, labelled.predictions, only=[metric]
                )
            except (Exception, SystemExit) as error:  # The user's code may raise anything.
                self.metric_failures[stage_of(metric)] = in_one_line(error)
        return estimates


def _are_labels_representative(values: RowValues, output: int) -> bool:
    """Return whether the labelled rows have scores like the rest, in the column `output`.

    Bad outcomes tend to be known first. The labelled rows then have the higher scores, and the
    model's performance on them says little about the whole period.
    """
    is_labelled = values.is_labelled
    if values.predictions is None or not 0 < is_labelled.mean() < _NEARLY_ALL_LABELLED:
        return True
    scores = values.predictions[:, output]
    difference = abs(scores[is_labelled].mean() - scores[~is_labelled].mean())
    difference_in_sds = difference / (scores.std() or 1)
    standard_error = np.sqrt(1 / is_labelled.sum() + 1 / (~is_labelled).sum())
    tolerated = max(_HARMLESS_DIFFERENCE, _DIFFERENCE_BY_CHANCE * standard_error)
    return bool(difference_in_sds <= tolerated)


def _rates_to_store(column: Protected) -> list[GroupRate]:
    """Return the rates of those groups of a protected column that are large enough to judge."""
    return [
        GroupRate(
            name=group.name,
            rows=group.rows,
            favourable=group.outcome,
            ratio=None if group.name == column.reference else group.ratio,
        )
        for group in column.groups
        if group.judged
    ]

"""Runs the checks on each period. What the audit showed, and a reviewer saw, is no news."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import MonitoredPeriod
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks import finalising
from xaudit.checks.base import NOT_MEASURED, Check, not_applicable
from xaudit.checks.catalog import CHECKS
from xaudit.checks.context import CheckContext, Sample
from xaudit.checks.decay.section import name_of
from xaudit.checks.decisions import Decisions
from xaudit.checks.finalising import Judgement
from xaudit.checks.history import FindingHistory
from xaudit.checks.policy import period_policy
from xaudit.commands.monitor import whole_rows
from xaudit.commands.monitor.measuring import MeasuredPeriod, PeriodMeasurer
from xaudit.commands.monitor.whole_rows import NEEDS_LABELS, Measurements, NotTestable
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.wording import percent
from xaudit.metrics.catalog import METRICS
from xaudit.runs import formats
from xaudit.runs.plugins.loading import Plugins


class JudgedPeriod(NamedTuple):
    period: MonitoredPeriod  # with the findings that the history needs
    listed: list[Finding]  # every line that a report would give it, the passes too
    failures: dict[str, str]  # by stage


def checks_for_periods(plugins: Plugins) -> list[Check]:
    """Return every check that has a meaning for a period, with the causes that apply there."""
    checks = [*CHECKS.values(), *(rule.as_check() for rule in plugins.checks.values())]
    return [replace(check, causes=check.in_periods.causes) for check in checks if check.in_periods]


@dataclass(frozen=True)
class PeriodJudge:
    """Judges the periods of one monitoring run."""

    measurer: PeriodMeasurer
    checks: list[Check]
    decisions: Decisions

    @property
    def bare_model(self) -> ModelResults:
        """Return the audited model without its figures, so that none is taken for a period's."""
        audited = self.measurer.audit.model
        kept = ("type", "file", "fit", "threshold", "threshold_source")
        model: ModelResults = formats.ModelResults(**{key: getattr(audited, key) for key in kept})
        return model

    def context_for(self, sample: Sample) -> CheckContext:
        """Return what a check is handed to judge this sample against the audit."""
        audit = self.measurer.audit
        return CheckContext(
            data=audit.data.model_copy(update={"calendar": audit.calendar}),
            model=self.bare_model.model_copy(update={"failures": self.measurer.failures}),
            sample=sample,
            setup=audit.setup,
            settings=NO_SETTINGS,
            policy=period_policy(len(self.measurer.rows.periods)),
            reference=audit.external_test,
            metrics={**METRICS, **self.measurer.plugin_metrics},
        )

    def judge(self, measured: MeasuredPeriod) -> JudgedPeriod:
        """Return a period with the findings of every check."""
        period = measured.figures
        judgements = []
        tested = []
        tested_on_labels = []
        failures: dict[str, str] = {}
        for check in self.checks:
            findings, measurements = self._run(check, measured)
            failures |= measurements.failures
            if any(finding.status != "not_applicable" for finding in findings):
                tested.append(check.name)
                if measurements.on_labels:
                    tested_on_labels.append(check.name)
                findings = [
                    _dated(self._excused(finding, check, period, measurements.on_labels), period)
                    for finding in findings
                ]
            judgements.append(Judgement(check, findings))

        context = self.context_for(measured.sample)
        listed, unsettled = finalising.finalise(judgements, context, self.decisions)
        stored = [
            finding
            for finding in listed + unsettled
            if finding.check in tested and not finding.passed_clearly
        ]
        update = {"tested": tested, "tested_on_labels": tested_on_labels, "findings": stored}
        return JudgedPeriod(period.model_copy(update=update), listed, failures)

    def _run(self, check: Check, measured: MeasuredPeriod) -> tuple[list[Finding], Measurements]:
        """Return what one check states about a period, and what it measured for that."""
        try:
            measurements = self._measure(check, measured)
        except NotTestable as reason:
            untested = finalising.stated_by(check, [not_applicable(str(reason))])
            return untested.findings, Measurements(on_labels=False)
        if measurements.failures:
            return finalising.stated_by(check, [NOT_MEASURED]).findings, measurements
        context = self.context_for(measured.sample.with_records(*measurements.records.values()))
        return finalising.judge(check, context, self.measurer.audit.config).findings, measurements

    def _measure(self, check: Check, measured: MeasuredPeriod) -> Measurements:
        """Return what a check measures besides the period's summaries, or raise NotTestable."""
        assert check.in_periods is not None
        if whole_rows.needs_whole_rows(check):
            return whole_rows.measure(check, self.measurer, measured.gathered, self.bare_model)
        period = measured.figures
        has_outcomes = period.metrics or period.levels or period.bias
        if check.in_periods.needs_labels and not has_outcomes:
            raise NotTestable(NEEDS_LABELS)
        return Measurements(on_labels=check.in_periods.needs_labels)

    def _excused(
        self, finding: Finding, check: Check, period: MonitoredPeriod, on_labels: bool
    ) -> Finding:
        """Return a raised finding as advisory if it rests on skewed labels, or is no news."""
        assert check.in_periods is not None
        if not finding.raised:
            return finding
        if on_labels and not period.fair_labels:
            share = percent(period.labelled / period.rows)
            excuse = f"Only {share} of the rows have a label, and those are unlike the rest."
            return finding.with_sentence(excuse).as_advisory()
        if check.in_periods.known_failure_is_advisory and self._audit_showed(finding):
            return finding.with_sentence("The audit showed that too.").as_advisory()
        return finding

    def _audit_showed(self, finding: Finding) -> bool:
        """Return whether the audit failed the same test, and the finding is no worse."""
        return any(
            FindingHistory(audited).state_of(finding) != "worse"
            for audited in self.measurer.audit.model.findings
            if audited.id == finding.id and audited.status == "fail"
        )


def _dated(finding: Finding, period: MonitoredPeriod) -> Finding:
    """Return the finding with its period's name, if the rows have dates."""
    if period.every is None:
        return finding
    name = name_of(period)
    article = "the " if period.every == "week" else ""
    return finding.in_period(name, opening=f"In {article}{name}")

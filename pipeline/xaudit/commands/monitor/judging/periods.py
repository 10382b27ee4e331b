"""Runs the checks on each measured period.

The checks are those of an audit, under the policy for periods. Monitoring adds two cases in which a
raised finding, which is a warning or a failure, is only advisory and so leaves the verdict alone:
if it rests on labelled rows that are unlike the rest, and if the audit raised the same test about
as badly. The audit's own finding then stays open. A warning in a season that development has not
seen says so.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import MonitoredPeriod
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks import finalising
from xaudit.checks.base import NEW_SEASON, NOT_MEASURED, Check, not_applicable
from xaudit.checks.catalog import CHECKS
from xaudit.checks.context import CheckContext, Sample
from xaudit.checks.decay.section import name_of
from xaudit.checks.decisions import Decisions
from xaudit.checks.finalising import Judgement
from xaudit.checks.history import FindingHistory
from xaudit.checks.policy import PERIOD_POLICY
from xaudit.checks.pooling import MOST_EARLIER_PERIODS
from xaudit.commands.monitor.judging import whole_rows
from xaudit.commands.monitor.judging.whole_rows import NEEDS_LABELS, Measurements, NotTestable
from xaudit.commands.monitor.measuring.periods import MeasuredPeriod, PeriodMeasurer
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.wording import percent
from xaudit.metrics.catalog import METRICS
from xaudit.runs import formats
from xaudit.runs.plugins.loading import Plugins


class JudgedPeriod(NamedTuple):
    """A period with the results of the checks."""

    period: MonitoredPeriod  # as it is stored, with the findings that later runs need
    listed: list[Finding]  # every finding that would have a line in a report, including the passes
    failures: dict[str, str]  # the error of each measurement that failed, by stage


def checks_for_periods(plugins: Plugins) -> list[Check]:
    """Return every check that has a meaning for a period, with the causes that apply there.

    A check's causes are the other checks whose findings may explain its own.
    """
    checks = [*CHECKS.values(), *(plugin.as_check() for plugin in plugins.checks.values())]
    return [replace(check, causes=check.in_periods.causes) for check in checks if check.in_periods]


@dataclass(frozen=True)
class PeriodJudge:
    """Judges the periods of one monitoring run."""

    measurer: PeriodMeasurer
    checks: list[Check]  # from `checks_for_periods`
    decisions: Decisions  # the config's waivers and responses, as they stand today

    @property
    def model_without_figures(self) -> ModelResults:
        """Return the audited model without its figures, so that none is taken for a period's."""
        audited = self.measurer.audit.model
        model: ModelResults = formats.ModelResults(
            type=audited.type,
            file=audited.file,
            fit=audited.fit,
            threshold=audited.threshold,
            threshold_source=audited.threshold_source,
        )
        return model

    def context_for(self, sample: Sample, earlier: Sequence[Sample] = ()) -> CheckContext:
        """Return what a check is handed to judge this sample against the audit."""
        audit = self.measurer.audit
        failures = self.measurer.metric_failures
        return CheckContext(
            data=audit.data.model_copy(update={"calendar": audit.calendar}),
            model=self.model_without_figures.model_copy(update={"failures": failures}),
            sample=sample,
            setup=audit.setup,
            settings=NO_SETTINGS,  # `finalising.judge` puts each check's own in their place.
            policy=PERIOD_POLICY,
            reference=self.measurer.reference,
            earlier=earlier,
            metrics={**METRICS, **self.measurer.plugin_metrics},
        )

    def judge(self, measured: MeasuredPeriod, before: list[MonitoredPeriod]) -> JudgedPeriod:
        """Return a period with the findings of every check.

        `before` has the periods before it, from the latest.
        """
        period = measured.figures
        earlier = [self._outcomes_of(other) for other in before[:MOST_EARLIER_PERIODS]]
        judgements = []
        tested = []
        tested_on_labels = []
        failures: dict[str, str] = {}
        for check in self.checks:
            findings, measurements = self._run_check(check, measured, earlier)
            failures |= measurements.failures
            was_tested = any(finding.status != "not_applicable" for finding in findings)
            if was_tested:
                tested.append(check.name)
                if measurements.on_labels:
                    tested_on_labels.append(check.name)
                findings = [
                    self._advisory_if_excused(finding, check, period, measurements.on_labels)
                    for finding in findings
                ]
                findings = [_with_season(finding, check, period) for finding in findings]
                findings = [_with_period_name(finding, period) for finding in findings]
            judgements.append(Judgement(check, findings))

        context = self.context_for(measured.sample)
        listed, unlisted = finalising.finalise(judgements, context, self.decisions)
        # A later run takes a tested check without a stored finding to have passed clearly.
        stored = [
            finding
            for finding in listed + unlisted
            if finding.check in tested and not finding.passed_clearly
        ]
        update = {"tested": tested, "tested_on_labels": tested_on_labels, "findings": stored}
        return JudgedPeriod(period.model_copy(update=update), listed, failures)

    def _outcomes_of(self, period: MonitoredPeriod) -> Sample:
        """Return an earlier period's records on its outcomes, or none if its labels may mislead."""
        records = [self.measurer.audit.as_levels(period.levels, period.bias), period.lead]
        usable = list(filter(None, records)) if period.fair_labels else []
        return Sample(period.labelled, period.labelled, period.metrics, usable)

    def _run_check(
        self, check: Check, measured: MeasuredPeriod, earlier: list[Sample]
    ) -> tuple[list[Finding], Measurements]:
        """Return what one check states about a period, and what it measured for that."""
        try:
            measurements = self._measure_for(check, measured)
        except NotTestable as reason:
            judgement = finalising.stated_by(check, [not_applicable(str(reason))])
            return judgement.findings, Measurements(on_labels=False)
        if measurements.failures:
            judgement = finalising.stated_by(check, [NOT_MEASURED])
        else:
            sample = measured.sample.with_records(*measurements.records.values())
            config = self.measurer.audit.config
            judgement = finalising.judge(check, self.context_for(sample, earlier), config)
        return judgement.findings, measurements

    def _measure_for(self, check: Check, measured: MeasuredPeriod) -> Measurements:
        """Return what a check measures besides the period's records, or raise NotTestable."""
        assert check.in_periods is not None
        if whole_rows.needs_whole_rows(check):
            model = self.model_without_figures
            return whole_rows.measure(check, self.measurer, measured.rows, model)
        period = measured.figures
        has_outcomes = period.metrics or period.levels or period.bias
        if check.in_periods.needs_labels and not has_outcomes:
            raise NotTestable(NEEDS_LABELS)
        return Measurements(on_labels=check.in_periods.needs_labels)

    def _advisory_if_excused(
        self, finding: Finding, check: Check, period: MonitoredPeriod, on_labels: bool
    ) -> Finding:
        """Return a raised finding as advisory, with the reason, if the verdict should ignore it.

        `on_labels` says whether the check judged only the labelled rows.
        """
        assert check.in_periods is not None
        if not finding.raised:
            return finding
        if on_labels and not period.fair_labels:
            share = percent(period.labelled / period.rows)
            reason = f"Only {share} of the rows have a label, and those are unlike the rest."
            return finding.with_sentence(reason).as_advisory()
        waiver = self.decisions.applied_to(finding).waiver
        if waiver and waiver.passed_ceiling is not None:  # Its owner has asked to hear of this.
            return finding
        if check.in_periods.known_failure_is_advisory and self._audit_showed(finding):
            return finding.with_sentence("The audit showed that too.").as_advisory()
        return finding

    def _audit_showed(self, finding: Finding) -> bool:
        """Return whether the audit raised the same test, and the finding is not clearly worse.

        With many rows, even a trivial change is beyond noise. So to be worse, the value must also
        have moved by as much as the limit lies from the ideal.
        """
        audited = self.measurer.audit.model
        for in_audit in [*audited.findings, *audited.unsettled]:
            if in_audit.id != finding.id or not in_audit.raised or in_audit.advisory:
                continue
            if FindingHistory(in_audit).trend_of(finding) <= 0:
                return True
            if finding.ideal is not None and finding.limit is not None:
                move = abs((finding.value or 0) - (in_audit.value or 0))
                return move <= abs(finding.limit - finding.ideal)
        return False


def _with_season(finding: Finding, check: Check, period: MonitoredPeriod) -> Finding:
    """Return a warning with a sentence that its season is new, if that may explain it."""
    assert check.in_periods is not None
    may_be_season = check.in_periods.may_be_seasonal and period.is_season_known is False
    return (
        finding.with_sentence(NEW_SEASON) if may_be_season and finding.status == "warn" else finding
    )


def _with_period_name(finding: Finding, period: MonitoredPeriod) -> Finding:
    """Return the finding with a summary that opens with its period, if the rows have dates."""
    if period.every is None:
        return finding
    name = name_of(period)
    opening = f"In the {name}" if period.every == "week" else f"In {name}"
    return finding.in_period(name, opening=opening)

"""Makes the results of a monitoring run from its gathered rows and from the earlier runs.

The periods are measured and judged, and joined to the earlier runs' periods. The run's findings are
then those that still stand in that timeline, and those on the run as a whole.

A finding is "raised" if it warns or fails. It "counts" if it also bears on the verdict, which an
advisory or a waived one does not. It "stands" until later periods with enough rows clear it.
"""

from datetime import date
from typing import NamedTuple

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import (
    JoinedLabels,
    ModelMonitoring,
    MonitoredPeriod,
    Monitoring,
)
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.checks import data_quality, finalising, verdict
from xaudit.checks.approval import APPROVAL
from xaudit.checks.base import Check
from xaudit.checks.context import Sample
from xaudit.checks.decisions import Decisions
from xaudit.checks.history import FindingHistory, seriousness
from xaudit.checks.validator import VALIDATOR
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.history import ledger, migration, relabelling
from xaudit.commands.monitor.history.earlier_runs import EarlierRuns, History
from xaudit.commands.monitor.history.findings import (
    history_of,
    standing_findings,
    update_open_findings,
)
from xaudit.commands.monitor.history.timeline import (
    earlier_periods,
    last_arrival,
    periods_before,
    to_store,
    with_period,
)
from xaudit.commands.monitor.judging import alias, run_findings, untested
from xaudit.commands.monitor.judging.periods import JudgedPeriod, PeriodJudge, checks_for_periods
from xaudit.commands.monitor.measuring.periods import PeriodMeasurer
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.labels import LateLabels
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.records import Record
from xaudit.data.records import DataSummary, Part
from xaudit.explainers.tables.grades import GRADING
from xaudit.runs import formats
from xaudit.runs.migrate import monitoring as old_monitoring
from xaudit.runs.plugins.reloading import Reloaded
from xaudit.runs.signing import approval


class Concluded(NamedTuple):
    """What a monitoring run stores."""

    results: Results
    history_files: dict[str, bytes]  # its periods' ledgers, by file name


def conclude(
    audit: AuditedModel,
    gathered: GatheredRows,
    plugins: Reloaded,
    history: History,
    run_started: str,
    threads: int,
    labels: LateLabels | None = None,
) -> Concluded:
    """Return what a monitoring run stores. `labels` are for its own rows and for earlier ones."""
    earlier_runs = EarlierRuns(history, audit.run.manifest_hash, audit.name, audit.model.file)
    joined_labels = None
    if labels and not gathered.failure:
        may_log_ids = not masks.mask_of(audit.config, audit.data).hides_ids
        joined_labels = relabelling.relabel(gathered, labels, earlier_runs, may_log_ids)
    joined = []
    names = [ledger.name_of(period, gathered) for period in gathered.periods]
    for name, period in zip(names, gathered.periods):
        parts = earlier_runs.parts_of(name, gathered.job)
        joined.append(ledger.join(period, parts, audit, gathered, run_started))
    if gathered.has_dates and audit.config.data.id and GRADING.settings_in(audit.config).grades:
        joined = migration.with_previous(dict(zip(names, joined)), earlier_runs, gathered.job)
    metrics = plugins.plugins.metrics
    measurer = PeriodMeasurer(audit, gathered, joined, run_started, threads, metrics)
    results = _results(measurer, plugins, earlier_runs, earlier_runs.records(names), joined_labels)
    files = {name: content for period in joined for name, content in period.files.items()}
    return Concluded(results, files)


def _results(
    measurer: PeriodMeasurer,
    plugins: Reloaded,
    earlier: EarlierRuns,
    earlier_runs: list[ModelMonitoring],
    labels: JoinedLabels | None,
) -> Results:
    """Return the results of a monitoring run. `earlier_runs` has what the `earlier` runs stored."""
    audit = measurer.audit
    run_started = measurer.run_started
    today = date.fromisoformat(run_started[:10])
    decisions = Decisions.about(audit.name, audit.config.checks, today)
    judge = PeriodJudge(measurer, checks_for_periods(plugins.plugins), decisions)
    timeline = earlier_periods(earlier_runs)
    judged = []
    for measured in measurer.measure_periods():
        judged.append(judge.judge(measured, periods_before(timeline, measured.figures)))
        timeline = with_period(timeline, judged[-1].period)
    periods = [entry.period for entry in judged]
    data = _describe_new_rows(measurer)
    as_of = measurer.gathered.as_of
    monitoring = Monitoring(
        run=audit.run.manifest_hash,
        fingerprint=audit.run.manifest.fingerprint,
        audited=audit.day,
        verdict=audit.model.verdict,
        approval=approval.assess(audit.run, audit.name, today, earlier.history.runs),
        notes=[*([labels.in_words()] if labels else []), *untested.caveats(measurer, periods)],
        not_tested=[
            *untested.what_was_not_tested(judge, judged, plugins, earlier.history),
            *untested.ambiguous_labels(labels, audit),
        ],
        open_in_audit=_open_in_audit(audit, decisions),
        as_of=as_of.isoformat() if as_of else None,
        earlier_runs=earlier.count,
        labels=labels,
        audited_rate=audit.rate_of_decisions,
        alias=alias.look_up(audit),
    )

    arrival = last_arrival(earlier_runs, timeline, run_started)
    expects_plugins = old_monitoring.expects_plugins_in_monitoring(audit.run.manifest)
    left_out_limit = data_quality.DATA_QUALITY.limits_in(audit.config).left_out
    faults_of_the_run = [
        *run_findings.stale_rows(arrival, run_started, measurer.gathered.job.every),
        *run_findings.damaged_history(earlier.damaged),
        *run_findings.altered_plugins(plugins, is_advisory=not expects_plugins),
        *data_quality.rows_left_out(data, left_out_limit),
    ]
    findings = _findings_on_periods(timeline, run_started, decisions)
    findings += _findings_on_the_run(judge, faults_of_the_run, monitoring)
    findings += _findings_of_quiet_checks(judge.checks, judged, findings)
    findings = finalising.worst_first(findings)

    previous_run = earlier_runs[-1] if earlier_runs else None
    open_now, changes = update_open_findings(previous_run, findings, timeline, today.isoformat())
    model_monitoring = ModelMonitoring(
        run_started=run_started,
        periods=to_store(timeline, run_started, findings),
        output=audit.scorer.output,
        metrics=periods[0].metrics if len(periods) == 1 else measurer.metrics_of_all_rows(),
        audited=audit.model.metrics,
        newest=arrival,
        open=open_now,
        changes=changes,
    )
    model = _model_results(judge, judged, findings, model_monitoring)
    results: Results = formats.Results(
        name=audit.run.results.name,
        verdict=model.verdict,
        champion=audit.name if audit.name == audit.run.results.champion else None,
        data=data,
        models={audit.name: model},
        monitoring=monitoring,
    )
    return results


def _open_in_audit(audit: AuditedModel, decisions: Decisions) -> list[Finding]:
    """Return the audit's findings that are not advisory, under today's waivers."""
    return [
        decisions.applied_to(finding).model_copy(update={"since": finding.since or audit.day})
        for finding in audit.model.findings
        # The validator's own are among every monitoring run's findings.
        if finding.raised and not finding.advisory and finding.check != VALIDATOR.name
    ]


def _findings_on_periods(
    timeline: list[MonitoredPeriod], run_started: str, decisions: Decisions
) -> list[Finding]:
    """Return the timeline's raised findings that still stand, under today's waivers."""
    standing = standing_findings(timeline, run_started)
    findings = [decisions.applied_to(finding) for finding in standing]
    # `follows` is the id of the finding that is the likely cause. That link is removed if the cause
    # has since been waived, or has become milder than its effect.
    counting = {finding.id: finding for finding in findings if finding.counts}

    def keeps_its_cause(finding: Finding) -> bool:
        cause = counting.get(finding.follows or "")
        return cause is not None and seriousness(cause) >= seriousness(finding)

    return [
        finding if keeps_its_cause(finding) else finding.with_cause(None) for finding in findings
    ]


def _findings_on_the_run(
    judge: PeriodJudge, faults: list[Finding], monitoring: Monitoring
) -> list[Finding]:
    """Return the run's own faults, and the findings on its approval and by the validator."""
    records: list[Record] = [monitoring.approval, *([monitoring.alias] if monitoring.alias else [])]
    context = judge.context_for(Sample(rows=0, clusters=0, metrics={}, records=records))
    judgements = [
        finalising.stated_by(data_quality.DATA_QUALITY, faults),
        finalising.judge(APPROVAL, context, judge.measurer.audit.config),
        finalising.judge(VALIDATOR, context, judge.measurer.audit.config),
    ]
    return finalising.finalise(judgements, context, judge.decisions).listed


def _findings_of_quiet_checks(
    checks: list[Check], judged: list[JudgedPeriod], reported: list[Finding]
) -> list[Finding]:
    """Return the passes and undecided tests of each check that has no `reported` finding yet.

    They come from the latest period that the check could test. If it could test none, they come
    from the last period and say why. An optional check that could test none is left out.
    """
    reported_checks = {finding.check for finding in reported}
    findings = []
    for check in checks:
        assert check.in_periods is not None
        tested = [entry for entry in judged if check.name in entry.period.tested]
        if check.name in reported_checks or (check.in_periods.is_optional and not tested):
            continue
        latest = tested[-1] if tested else judged[-1]
        for finding in latest.listed:
            if finding.check == check.name and not finding.raised:
                findings.append(finding)
    return findings


def _model_results(
    judge: PeriodJudge,
    judged: list[JudgedPeriod],
    findings: list[Finding],
    monitoring: ModelMonitoring,
) -> ModelResults:
    """Return the model's entry in the results, with its verdict and each finding's history."""
    audit = judge.measurer.audit
    findings = [_with_history(finding, audit, monitoring) for finding in findings]
    failures = _failures(judge.measurer, judged)
    # These are the last period's tests that did not pass clearly, and have no line in the report.
    unsettled = [
        finding
        for finding in judged[-1].period.findings
        if not finding.raised and finding not in findings
    ]
    return judge.model_without_figures.model_copy(
        update={
            "failures": failures,
            "findings": findings,
            "unsettled": unsettled,
            "verdict": verdict.verdict(findings, failures),
            "watch": monitoring,  # This is the name of a model's monitoring record in results.json.
        }
    )


def _with_history(finding: Finding, audit: AuditedModel, monitoring: ModelMonitoring) -> Finding:
    """Return a finding with its earlier appearances, in the audit and in the periods."""
    raised_in_audit = {other.id: other for other in audit.model.findings if other.raised}
    in_audit = FindingHistory.from_run(raised_in_audit.get(finding.id), audit.day)
    history = history_of(finding, in_audit, monitoring.periods, monitoring.open.get(finding.id))
    return history.attached_to(finding)


def _failures(measurer: PeriodMeasurer, judged: list[JudgedPeriod]) -> dict[str, str]:
    """Return the error of each stage that failed in any period."""
    failures = {}
    if measurer.gathered.failure:
        failures["scoring"] = measurer.gathered.failure
    for entry in judged:
        failures |= entry.failures
    return failures | measurer.metric_failures


def _describe_new_rows(measurer: PeriodMeasurer) -> DataSummary:
    """Return the audit's description of the data, with the new rows as its only part."""
    gathered = measurer.gathered
    data = gathered.data
    row_count = sum(map(len, gathered.periods))
    labels = np.concatenate([period.values.labels for period in gathered.periods])
    part = Part(
        rows=row_count,
        units=row_count,
        class_rows=[np.count_nonzero(labels == code) for code in range(len(data.classes))],
        first=measurer.as_date(gathered.periods[0].span[0]) if gathered.has_dates else None,
        last=measurer.as_date(gathered.periods[-1].span[1]) if gathered.has_dates else None,
    )
    inputs = {}
    for name in gathered.job.inputs:
        missing = _count_missing(data.names.index(name), gathered.periods)
        inputs[name] = data.features[name].model_copy(update={"missing": missing})
    return data.with_features(inputs).model_copy(
        update={
            "rows": row_count,
            "files": gathered.files,
            "parts": {"test": part},
            "left_out": gathered.left_out,
            "associations": [],
            "calendar": measurer.audit.calendar,
        }
    )


def _count_missing(position: int, periods: list[PeriodRows]) -> int:
    """Return how many rows lack the feature at this position, going by each period's sample."""
    sampled = [period for period in periods if len(period.sample.X)]
    return round(
        sum(len(period) * np.isnan(period.sample.X[:, position]).mean() for period in sampled)
    )

"""From measured periods and the earlier runs to results."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import Approval, ModelMonitoring, MonitoredPeriod, Monitoring
from xaudit.analysis.schema.results import Results
from xaudit.checks import data_quality, finalising, verdict
from xaudit.checks.approval import APPROVAL
from xaudit.checks.base import Check
from xaudit.checks.context import Sample
from xaudit.checks.decisions import Decisions
from xaudit.checks.history import FindingHistory
from xaudit.commands.monitor import history, run_findings, timeline, untested
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.judging import JudgedPeriod, PeriodJudge, checks_for_periods
from xaudit.commands.monitor.measuring import PeriodMeasurer
from xaudit.commands.monitor.period_rows import labels_of
from xaudit.data.records import DataSummary, Part
from xaudit.runs import formats
from xaudit.runs.migrate import monitoring as old_monitoring
from xaudit.runs.plugins.reloading import Reloaded
from xaudit.runs.signing import approval


def conclude(measurer: PeriodMeasurer, plugins: Reloaded, parent: Path, audit_hash: str) -> Results:
    """Return the results of a monitoring run whose earlier runs lie in `parent`."""
    audit = measurer.audit
    started = measurer.started
    today = date.fromisoformat(started[:10])
    decisions = Decisions.about(audit.name, audit.config.checks, today)
    judge = PeriodJudge(measurer, checks_for_periods(plugins.plugins), decisions)
    judged = [judge.judge(measured) for measured in measurer.periods()]
    periods = [entry.period for entry in judged]
    data = _data_of_the_run(measurer, periods)
    monitoring = Monitoring(
        run=audit_hash,
        fingerprint=audit.run.manifest.fingerprint,
        audited=audit.run.manifest.started[:10],
        verdict=audit.model.verdict,
        approval=approval.assess(audit.run, audit.name, today, parent),
        notes=list(untested.notes(measurer, periods)),
        not_tested=list(untested.gaps(measurer, judge.checks, judged, plugins, parent)),
    )

    watches, damaged = timeline.earlier(parent, audit_hash, audit.name)
    all_periods = timeline.merged(watches, periods)
    newest = timeline.newest(watches, all_periods, started)
    expects_plugins = old_monitoring.expects_plugins_in_monitoring(audit.run.manifest)
    left_out_limit = data_quality.DATA_QUALITY.limits_in(audit.config).left_out
    faults_of_the_run = [
        *run_findings.stale(newest, started, measurer.job.every),
        *run_findings.damaged_history(damaged),
        *run_findings.altered_plugins(plugins, is_advisory=not expects_plugins),
        *data_quality.rows_left_out(data, left_out_limit),
    ]
    findings = _standing_findings(all_periods, started, decisions)
    findings += _findings_of_the_run(judge, faults_of_the_run, monitoring.approval)
    findings += _lines_of_quiet_checks(judge.checks, judged, findings)
    findings = finalising.worst_first(findings)

    open_before = watches[-1].open if watches else {}
    open_now, changes = history.updated_register(
        open_before, findings, all_periods, today.isoformat()
    )
    findings = [
        history.history_of(
            finding, _history_in_audit(audit, finding), all_periods, open_now.get(finding.id)
        ).attached_to(finding)
        for finding in findings
    ]
    watch = ModelMonitoring(
        run_started=started,
        periods=all_periods,
        output=audit.scorer.output,
        metrics=periods[0].metrics if len(periods) == 1 else measurer.metrics_of_all_rows(),
        audited=audit.model.metrics,
        newest=newest,
        open=open_now,
        changes=changes,
    )
    failures = _failures(measurer, judged)
    unsettled = [
        finding
        for finding in periods[-1].findings
        if not finding.raised and finding not in findings
    ]
    model = judge.bare_model.model_copy(
        update={
            "failures": failures,
            "findings": findings,
            "unsettled": unsettled,
            "verdict": verdict.verdict(findings, failures),
            "watch": watch,
        }
    )
    results: Results = formats.Results(
        name=audit.run.results.name,
        verdict=model.verdict,
        champion=audit.name if audit.name == audit.run.results.champion else None,
        data=data,
        models={audit.name: model},
        monitoring=monitoring,
    )
    return results


def _standing_findings(
    periods: list[MonitoredPeriod], started: str, decisions: Decisions
) -> list[Finding]:
    """Return the raised findings of all the periods that still stand, under today's waivers."""
    findings = [decisions.applied_to(finding) for finding in history.standing(periods, started)]
    # A cause may have been waived since, or have passed in a later period.
    counting = {finding.id for finding in findings if finding.counts}
    return [
        finding if finding.follows in counting else finding.with_cause(None) for finding in findings
    ]


def _findings_of_the_run(
    judge: PeriodJudge, faults: list[Finding], audits_approval: Approval
) -> list[Finding]:
    """Return the findings that are about no single period: these faults, and the approval."""
    context = judge.context_for(Sample(rows=0, clusters=0, metrics={}, records=[audits_approval]))
    judgements = [
        finalising.stated_by(data_quality.DATA_QUALITY, faults),
        finalising.judge(APPROVAL, context, judge.measurer.audit.config),
    ]
    return finalising.finalise(judgements, context, judge.decisions).listed


def _lines_of_quiet_checks(
    checks: list[Check], judged: list[JudgedPeriod], findings: list[Finding]
) -> list[Finding]:
    """Return the lines of each check without `findings`, from the latest period it could test."""
    lines = []
    for check in checks:
        assert check.in_periods is not None
        if any(finding.check == check.name for finding in findings):
            continue
        tested = [entry for entry in judged if check.name in entry.period.tested]
        if tested or not check.in_periods.is_optional:
            latest = (tested or judged)[-1]
            lines += [
                finding
                for finding in latest.listed
                if finding.check == check.name and not finding.raised
            ]
    return lines


def _history_in_audit(audit: AuditedModel, finding: Finding) -> FindingHistory:
    """Return what the audit knew of a finding, which is nothing if it did not raise it."""
    same = (other for other in audit.model.findings if other.id == finding.id and other.raised)
    return FindingHistory.from_run(next(same, None), audit.run.manifest.started[:10])


def _failures(measurer: PeriodMeasurer, judged: list[JudgedPeriod]) -> dict[str, str]:
    """Return the error of each stage that failed in any period."""
    failures = {"scoring": measurer.rows.failure} if measurer.rows.failure else {}
    for entry in judged:
        failures |= entry.failures
    return failures | measurer.failures


def _data_of_the_run(measurer: PeriodMeasurer, periods: list[MonitoredPeriod]) -> DataSummary:
    """Return the audit's description of the data, with the new rows as its one part."""
    gathering = measurer.rows
    data = gathering.data
    rows = sum(period.rows for period in periods)
    labels = np.concatenate([labels_of(period) for period in gathering.periods.values()])
    part = Part(
        rows=rows,
        units=rows,
        class_rows=[int((labels == code).sum()) for code in range(len(data.classes))],
        first=periods[0].first if gathering.dated else None,
        last=periods[-1].last if gathering.dated else None,
    )
    features = {
        data.names[position]: data.columns[position].model_copy(update={"missing": missing})
        for position, missing in _missing_by_column(measurer)
    }
    return data.with_features(features).model_copy(
        update={
            "rows": rows,
            "files": list(gathering.files),
            "parts": {"test": part},
            "left_out": gathering.left_out,
            "associations": [],
            "calendar": measurer.audit.calendar,
        }
    )


def _missing_by_column(measurer: PeriodMeasurer) -> Iterator[tuple[int, int]]:
    """Yield each input's position, with the number of the run's rows that have no value in it."""
    periods = list(measurer.rows.periods.values())
    for position in periods[0].seen:
        missing = 0.0
        for period in periods:
            column = period.seen[position]
            missing += period.rows * column.missing / (column.missing + column.weights.sum())
        yield position, round(missing)

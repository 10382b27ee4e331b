"""From measured periods and the earlier runs to results."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

from xaudit.checks import register, verdict, waivers
from xaudit.checks.approval import APPROVAL
from xaudit.checks.base import Context, found
from xaudit.checks.catalog import CHECKS
from xaudit.checks.decay.section import name_of
from xaudit.config.fields import NO_SETTINGS
from xaudit.data.records import DataSummary, Part
from xaudit.delivery import approval
from xaudit.metrics.catalog import METRICS
from xaudit.monitoring import history, judging
from xaudit.monitoring.measuring import Measuring
from xaudit.runs import formats
from xaudit.runs.folder import closed_folders
from xaudit.schema.findings import Finding
from xaudit.schema.monitoring import Monitoring, Registered, Watch, Watched
from xaudit.schema.results import Results
from xaudit.wording import count, listing, percent

_PASSED = {
    "parity": "The model gives every score that production logged.",
    "data_quality": "No input is lost, and none has new levels or a new unit past the limit.",
    "drift": "No input has clearly drifted past the limit, nor has the score.",
    "fairness": "No group's rate of favourable decisions is clearly under the limit.",
    "floors": "No metric clearly misses its floor.",
    "decay": "Performance has not clearly fallen since the audit.",
    "calibration": "The outcomes' level has not clearly left the predictions since the audit.",
}


def conclude(m: Measuring, parent: Path, audit_hash: str) -> Results:
    audit, rows, today = m.audit, m.rows, date.fromisoformat(m.seen[:10])
    own = list(map(judging.judged, m.periods()))
    data = _data(m, own)
    watches, damaged = history.earlier(parent, audit_hash, audit.name)
    timeline = history.merged(watches, own)
    newest = history.newest(watches, timeline, m.seen)
    results: Results = formats.Results(
        name=audit.run.results.name,
        verdict="incomplete",
        champion=audit.name if audit.name == audit.run.results.champion else None,
        data=data,
        models={},
        monitoring=Monitoring(
            run=audit_hash,
            fingerprint=audit.run.manifest.fingerprint,
            audited=audit.run.manifest.started[:10],
            verdict=audit.model.verdict,
            approval=approval.of(audit.run, audit.name, today, parent),
            notes=list(_notes(m, own)),
            not_tested=list(_not_tested(m, own, parent)),
        ),
    )
    context = Context(results, audit.model, audit.setup, NO_SETTINGS)
    raised = [
        *history.standing(timeline, m.seen),
        *history.stale(newest, m.seen, m.job.every),
        *history.damaged_history(damaged),
        *_left_out(m, data),
    ]
    mine = [one for one in audit.config.checks.waivers if one.model in (None, audit.name)]
    findings = [waivers.apply(finding, mine, today) for finding in raised]
    leaders = {one.id for one in findings if one.counts}  # a cause may be waived, or have passed
    findings = [
        f if f.follows in leaders else f.model_copy(update={"follows": None}) for f in findings
    ]
    findings += [
        *verdict.findings(context, audit.config, [APPROVAL], audit.name, today)[0],
        *_rest(own, findings),
    ]
    findings = verdict.in_order(findings)
    opened, changes = history.registered(
        watches[-1].open if watches else {}, findings, timeline, today.isoformat()
    )
    findings = [_with_past(m, finding, opened, timeline, today) for finding in findings]
    watch = Watch(
        seen=m.seen,
        periods=timeline,
        output=audit.judge.output,
        metrics=own[0].metrics if len(own) == 1 else m.metrics(),
        audited=audit.model.metrics,
        newest=newest,
        open=opened,
        changes=changes,
    )
    failures = {"scoring": rows.failure} if rows.failure else {}
    results.models[audit.name] = formats.ModelResults(
        **{key: getattr(audit.model, key) for key in ("type", "file", "fit", "threshold")},
        failures=failures,
        findings=findings,
        unsettled=[one for one in own[-1].findings if not one.raised and one not in findings],
        verdict=verdict.verdict(findings, failures),
        watch=watch,
    )
    return results.model_copy(update={"verdict": results.models[audit.name].verdict})


def _with_past(
    m: Measuring,
    finding: Finding,
    opened: dict[str, Registered],
    timeline: list[Watched],
    today: date,
) -> Finding:
    if not finding.raised:
        return finding
    audit, day = m.audit, m.audit.run.manifest.started[:10]
    known = [f for f in audit.model.findings if f.id == finding.id and f.raised]
    past = [s for f in known for s in (*f.history, register.sighting(f, day))]
    past += [
        register.sighting(f, str(period.start)[:10])
        for period in timeline
        for f in period.findings
        if f.id == finding.id and f.raised
    ][:-1]
    days = [f.since or day for f in known]
    days += [one.since for key, one in opened.items() if key == finding.id]
    update = {"since": min(days, default=None), "history": past[-register.MOST_SIGHTINGS :]}
    responses = audit.config.checks.responses
    return register.assigned(finding.model_copy(update=update), responses, audit.name, today)


def _data(m: Measuring, own: list[Watched]) -> DataSummary:
    """The audit's, with the new rows as its one part."""
    data, periods, facts = m.rows.data, list(m.rows.periods.values()), {}
    rows = sum(one.rows for one in periods)
    y = np.concatenate([part[~np.isnan(part)] for one in periods for part in one.parts["y"]])
    if data.classes:
        facts["class_rows"] = [int((y == code).sum()) for code in range(len(data.classes))]
    if m.rows.dated:
        facts |= {"first": own[0].first, "last": own[-1].last}  # type: ignore[dict-item]
    features = {}
    for at in periods[0].seen:
        gaps = sum(
            p.rows * p.seen[at].missing / (p.seen[at].missing + p.seen[at].mass.sum())
            for p in periods
        )
        features[data.names[at]] = data.columns[at].model_copy(update={"missing": round(gaps)})
    update = {
        "rows": rows,
        "files": list(m.rows.files),
        "parts": {"test": Part(rows=rows, units=rows, **facts)},
        "left_out": m.rows.left_out,
        "associations": [],
        "calendar": [name for name in data.names if name in m.calendar],
    }
    return data.having(features).model_copy(update=update)


def _left_out(m: Measuring, data: DataSummary) -> Iterator[Finding]:
    lost, limit = (
        sum(len(one.lines) for one in data.left_out),
        dict(m.audit.config.checks.limits)["left_out"],
    )
    if (share := lost / (lost + data.rows)) > limit:
        summary = (
            f"Monitoring left out {count(lost, 'row')} ({percent(share)}) for "
            f"{listing(dict.fromkeys(one.reason for one in data.left_out))}."
        )
        advice = CHECKS["data_quality"].advice["left_out"]
        yield Finding(
            check="data_quality",
            **found("warn", summary, "left_out", (), share, limit, advice=advice),
        )


def _rest(own: list[Watched], raised: list[Finding]) -> Iterator[Finding]:
    """A line for each check that has raised nothing, from the latest period that it could test."""
    for check, passed in _PASSED.items():
        tested = [one for one in own if check in one.tested]
        if any(one.check == check for one in raised):
            continue
        if tested:
            doubts = [f for f in tested[-1].findings if f.check == check and f.status != "pass"]
            yield from doubts[:3] or [Finding(check=check, **found("pass", passed))]
        elif check not in ("parity", "fairness", "floors"):
            why = "Too few rows." if check == "drift" else "It needs scores and enough labels."
            yield Finding(check=check, **found("not_applicable", why))


def _not_tested(m: Measuring, periods: list[Watched], parent: Path) -> Iterator[str]:
    """Yield a sentence for each gap without which a pass would be taken for more than it is."""
    data, absent = m.audit.data, m.rows.absent
    untested = [period for period in periods if set(period.tested).isdisjoint(judging.BY_LABELS)]
    if untested and not m.rows.failure:
        when = ""
        if len(untested) < len(periods):
            when = f" in {listing(map(name_of, untested), most=3)}"
        if data.target in absent and not when:
            reason = f"the rows have no column {data.target}"
        elif data.exposure in absent:
            reason = f"the rows have no column {data.exposure}"
        elif any(period.labelled for period in untested):
            reason = "too few rows have a label, or one of each class"
        else:
            reason = "no row has a label"
        yield f"Outcomes were not tested{when}: {reason}."
    if lacking := [name for name in m.job.logged if name in absent]:
        yield f"Production's scores were not checked: the rows have no column {lacking[0]}."
    if lacking := [name for name in m.job.protected if name in absent]:
        yield f"Fairness was not tested by {listing(lacking)}, which the rows lack."
    if (weight := m.audit.config.data.weight) in absent:
        yield f"The rows have no column {weight}, so they are not weighted as in the audit."
    plugins = [finding.check for finding in m.audit.model.findings if finding.check not in CHECKS]
    plugins += [name for name in dict(m.audit.config.checks)["floors"] if name not in METRICS]
    if plugins:
        names = listing(dict.fromkeys(plugins), most=5)
        yield f"Plug-ins run in audits only, so these were not tested: {names}."
    if closed := [path.name for path in closed_folders(parent)]:
        names = listing(closed, most=3)
        yield f"The history may lack runs, since these folders are closed to this user: {names}."


def _notes(m: Measuring, own: list[Watched]) -> Iterator[str]:
    if not m.rows.dated:
        lacking = f"The column {m.job.date} is absent" if m.job.date else "`data.date` is not set"
        yield f"{lacking}, so the rows count as one period."
    if early := [name_of(one) for one in own if not one.fair_labels]:
        yield f"The labelled rows of {listing(early)} are unlike the rest, and may mislead."

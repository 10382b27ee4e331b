"""Writes the overview: one page with a row for each model that has runs in a folder.

`grouping.py` decides which runs share a row. A damaged run is listed apart, and it makes the row of
any model that it may belong to "incomplete", since it may hide a finding.
"""

import os
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from xaudit.analysis.display import anonymity
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.commands.overview import grouping
from xaudit.commands.overview.grouping import ModelHistory
from xaudit.core.errors import ConfigError
from xaudit.core.records import Estimate
from xaudit.core.store import run_folder
from xaudit.core.wording import count
from xaudit.report import status
from xaudit.report.pages import overview
from xaudit.report.pages.overview import Damaged, Entry, Overview, Seen
from xaudit.runs.folder import MANIFEST, REMEDY, RunFolder, closed_folders, looks_like_a_run
from xaudit.runs.signing import approval, signoff, verify

_OPENING_BYTES = 1000  # An earlier overview is known by this much of its beginning.


def write_overview(folder: Path, out: Path, max_audit_age: int) -> list[str]:
    """Write the overview of the runs in a folder to the file `out`, and return lines to print."""
    if not folder.is_dir():
        raise ConfigError(f"There is no folder {folder}.")
    state = describe(_runs_in(folder), folder, max_audit_age)
    write(state, out)
    models = count(len(state.entries), "model")
    overdue = sum(1 for entry in state.entries if entry.all_overdue)
    return [f"{models}, {overdue} overdue; {count(len(state.damaged), 'damaged run')}", str(out)]


def describe(runs: list[RunFolder], folder: Path, max_audit_age: int) -> Overview:
    """Return the state of the models that these runs are about. Places are named from `folder`.

    A model is overdue if its last audit is more than `max_audit_age` days old.
    """
    intact_runs = []
    damaged_runs = {}
    for run in runs:
        if problem := _first_damage(run):
            damaged_runs[run] = Damaged(os.path.relpath(run.path, folder), problem)
        else:
            intact_runs.append(run)

    today = datetime.now(UTC).date()
    histories = grouping.histories(_without_mere_proposals(intact_runs))
    entries = [_entry(history, list(damaged_runs), today, max_audit_age) for history in histories]
    entries = _with_distinct_names(entries, histories, folder)
    return Overview(entries, list(damaged_runs.values()), today)


def _without_mere_proposals(runs: list[RunFolder]) -> list[RunFolder]:
    """Return the runs without those of `xaudit remedy` that nobody has signed or monitored."""
    monitored = {run.results.monitoring.run for run in runs if run.results.monitoring}
    return [
        run
        for run in runs
        if REMEDY not in run.manifest.hashes
        or run.manifest_hash in monitored
        or signoff.latest_decision(run) is not None
    ]


def write(state: Overview, out: Path) -> None:
    """Write an overview in the format that the file's suffix names, by default as a page."""
    _check_replaceable(out)
    match out.suffix.lower():
        case ".json":
            content = status.as_json(state)
        case ".prom":
            content = status.as_metrics(state)
        case _:
            content = overview.page(state, out)
    run_folder.replace_file(out, content)


def _check_replaceable(out: Path) -> None:
    """Raise a ConfigError unless `out` lies outside any run, and is new or an earlier overview."""
    if any(looks_like_a_run(parent) for parent in out.resolve().parents):
        raise ConfigError(f"{out} is inside a run, which must stay as it is. Choose another --out.")
    if os.path.lexists(out) and not _is_earlier_overview(out):
        raise ConfigError(f"{out} exists, and is not an earlier overview. Choose another --out.")


def _is_earlier_overview(path: Path) -> bool:
    """Return whether a file is an overview that xaudit wrote, or holds nothing at all."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    return not opening or overview.is_page(opening) or opening.startswith(status.OPENINGS)


def _runs_in(folder: Path) -> list[RunFolder]:
    """Return the runs at any depth, and the folders that we may not read, which may be runs."""
    runs = set(RunFolder.find(folder, at_any_depth=True))
    runs.update(RunFolder(path) for path in closed_folders(folder, at_any_depth=True))
    return sorted(runs, key=lambda run: run.path)


def _first_damage(run: RunFolder) -> str | None:
    """Return the first thing that is wrong with a run, or None if it is intact and can be read."""
    try:
        problem = next(verify.file_problems(run), None)
        if problem is None:
            # Reading these raises an error if this version of xaudit cannot understand them.
            _ = run.results
            _ = run.config
    except ConfigError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename}: {error.strerror}"
    return problem


def _entry(
    history: ModelHistory, damaged_runs: list[RunFolder], today: date, max_audit_age: int
) -> Entry:
    """Return a model's row of the overview."""
    model = history.model
    latest = history.runs[-1]
    if history.audit:
        audit_day = history.audit.day
        audit_verdict = history.audit.results.models[model].verdict
        standing = approval.assess(history.audit, model, today, history.monitoring)
        approval_text = standing.text
    else:  # The audit lies elsewhere, so all that is known of it comes from its monitoring runs.
        monitoring = latest.results.monitoring
        assert monitoring is not None
        audit_day = monitoring.audited
        audit_verdict = monitoring.verdict
        standing = monitoring.approval
        approval_text = f"{standing.text} As its last monitoring run saw it."

    audit_age = (today - date.fromisoformat(audit_day)).days
    why_overdue = ""
    if audit_age > max_audit_age:
        why_overdue = f"The last audit is {audit_age:,} days old."
    elif standing.state == "expired":
        why_overdue = "Its approval has ended."

    findings = anonymity.for_reports(latest.results, latest.config).models[model].findings
    # A finding counts if it warns or fails, and is neither advisory nor waived.
    counting = [finding for finding in findings if finding.counts]
    open_findings = [(finding, _raised_since(finding.id, history)) for finding in counting]
    of_audit = [
        _as_of(finding.with_sentence("That is a finding of the audit."), today)
        for finding in _open_in_audit(history)
    ]
    open_findings += [(finding, finding.since or audit_day) for finding in of_audit]
    return Entry(
        title=latest.results.name,
        model=model,
        runs=[_trend_point(run, model) for run in history.runs],
        findings=[(_as_of(finding, today), since) for finding, since in open_findings],
        findings_of_audit=of_audit,
        waived=_waived(findings, latest.results),
        tier=latest.config.about.tier,
        approval=approval_text,
        approval_state=standing.state,
        metrics=_latest_metrics(latest.results.models[model]),
        audited=audit_day,
        audit_verdict=audit_verdict,
        overdue=why_overdue,
        has_damaged_run=any(_may_belong_to(run, history) for run in damaged_runs),
    )


def _latest_metrics(model: ModelResults) -> dict[str, Estimate]:
    """Return the metrics of the latest period that has any, or those of an audit."""
    if model.watch is None:  # Only a monitoring run has this record.
        return model.metrics
    return next((period.metrics for period in reversed(model.watch.periods) if period.metrics), {})


def _as_of(finding: Finding, today: date) -> Finding:
    """Return a finding that says whether it is overdue today, and not on the day of its run."""
    assigned = finding.assigned.on(today) if finding.assigned else None
    return finding.model_copy(update={"assigned": assigned})


def _open_in_audit(history: ModelHistory) -> list[Finding]:
    """Return the audit's findings that still count, if the model has been monitored since."""
    latest = history.runs[-1]
    monitoring = anonymity.for_reports(latest.results, latest.config).monitoring
    if monitoring is None:
        return []
    findings = monitoring.open_in_audit
    if findings is None and history.audit:  # The monitoring run did not record them.
        audit = anonymity.for_reports(history.audit.results, history.audit.config)
        findings = audit.models[history.model].findings
    return [finding for finding in findings or [] if finding.counts]


def _with_distinct_names(
    entries: list[Entry], histories: list[ModelHistory], folder: Path
) -> list[Entry]:
    """Return the entries, with the folder of its audit added to each title that is not unique."""
    uses_of_name = Counter(entry.name for entry in entries)
    distinct = []
    for entry, history in zip(entries, histories):
        if uses_of_name[entry.name] > 1:
            location = os.path.relpath(history.first.path, folder)
            entry = replace(entry, title=f"{entry.title} ({location})")
        distinct.append(entry)
    return distinct


def _may_belong_to(damaged: RunFolder, history: ModelHistory) -> bool:
    """Return whether a damaged run may be this model's audit, or one of its monitoring runs."""
    if history.audit:
        audit_hash = history.audit.manifest_hash
    else:
        audit_hash = history.monitoring[0].manifest.inputs["run"]
    if os.access(damaged.path / MANIFEST, os.R_OK) and damaged.manifest_hash == audit_hash:
        return True
    # A run of which nothing can be read is taken to belong to the models whose runs lie beside it.
    is_beside = any(run.path.parent == damaged.path.parent for run in history.runs)
    return damaged.may_monitor(audit_hash, if_unknown=is_beside)


def _trend_point(run: RunFolder, model: str) -> Seen:
    """Return a run's start and verdict, with the path of its report."""
    model_results = run.results.models[model]
    report = run.path / f"{model_results.file}.html"
    is_monitoring = run.results.monitoring is not None
    return Seen(run.manifest.started, model_results.verdict, is_monitoring, report)


def _waived(findings: list[Finding], results: Results) -> list[Finding]:
    """Return a run's waived findings, and those of its audit that it does not repeat."""
    of_audit = results.monitoring.open_in_audit if results.monitoring else None
    by_id = {finding.id: finding for finding in [*(of_audit or []), *findings] if finding.waived}
    return list(by_id.values())


def _raised_since(finding_id: str, history: ModelHistory) -> str:
    """Return the day since which a finding of the latest run has warned or failed in every run."""
    first_day = history.runs[-1].day
    for run in reversed(history.runs):
        findings = run.results.models[history.model].findings
        raised = [finding for finding in findings if finding.id == finding_id and finding.raised]
        if not raised:
            break
        # A finding may carry an earlier day, from a baseline that lies outside this folder.
        first_day = min(run.day, raised[0].since or run.day)
    return first_day

"""Writes the overview: one page with a row for each model that has runs in a folder.

`grouping.py` decides which runs share a row. A damaged run is listed apart, and it makes the row of
any model that it may belong to "incomplete", since it may hide a finding.
"""

import os
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import quote

from xaudit.analysis.display import anonymity
from xaudit.analysis.schema.findings import Finding
from xaudit.commands.overview import grouping
from xaudit.commands.overview.grouping import ModelHistory
from xaudit.core.errors import ConfigError
from xaudit.core.store import run_folder
from xaudit.core.wording import count
from xaudit.report.pages import overview
from xaudit.report.pages.overview import Damaged, Entry, Seen
from xaudit.runs.folder import MANIFEST, REMEDY, RunFolder, closed_folders, looks_like_a_run
from xaudit.runs.signing import approval, verify


def write_overview(folder: Path, out: Path, max_audit_age: int) -> list[str]:
    """Write the overview of the runs in a folder to the file `out`, and return lines to print.

    A model is overdue if its last audit is more than `max_audit_age` days old.
    """
    if not folder.is_dir():
        raise ConfigError(f"There is no folder {folder}.")
    _check_replaceable(out)
    intact_runs = []
    damaged_runs = {}
    for run in _runs_in(folder):
        if problem := _first_damage(run):
            damaged_runs[run] = Damaged(run.path.relative_to(folder).as_posix(), problem)
        elif REMEDY not in run.manifest.hashes:  # What `xaudit remedy` proposes is not yet in use.
            intact_runs.append(run)

    today = datetime.now(UTC).date()
    histories = grouping.histories(intact_runs)
    entries = [
        _entry(history, list(damaged_runs), out, today, max_audit_age) for history in histories
    ]
    entries = _with_distinct_names(entries, histories, folder)
    run_folder.replace_file(out, overview.page(entries, list(damaged_runs.values()), today))

    models = count(len(entries), "model")
    overdue = sum(1 for entry in entries if entry.all_overdue)
    return [f"{models}, {overdue} overdue; {count(len(damaged_runs), 'damaged run')}", str(out)]


def _check_replaceable(out: Path) -> None:
    """Raise a ConfigError unless `out` lies outside any run, and is new or an earlier overview."""
    if any(looks_like_a_run(parent) for parent in out.resolve().parents):
        raise ConfigError(f"{out} is inside a run, which must stay as it is. Choose another --out.")
    if os.path.lexists(out) and not overview.is_replaceable(out):
        raise ConfigError(f"{out} exists, and is not an earlier overview. Choose another --out.")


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
    history: ModelHistory, damaged_runs: list[RunFolder], out: Path, today: date, max_audit_age: int
) -> Entry:
    """Return a model's row of the overview, whose links are relative to the page at `out`."""
    model = history.model
    latest = history.runs[-1]
    if history.audit:
        audit_day = history.audit.day
        standing = approval.assess(history.audit, model, today, latest.path.absolute().parent)
        approval_text = standing.text
    else:  # The audit lies elsewhere, so all that is known of it comes from its monitoring runs.
        monitoring = latest.results.monitoring
        assert monitoring is not None
        audit_day = monitoring.audited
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
    for finding in _open_in_audit(history):
        of_audit = finding.with_sentence("That is a finding of the audit.")
        open_findings.append((of_audit, finding.since or audit_day))
    return Entry(
        title=latest.results.name,
        model=model,
        runs=[_trend_point(run, model, out) for run in history.runs],
        findings=[(_as_of(finding, today), since) for finding, since in open_findings],
        tier=latest.config.about.tier,
        approval=approval_text,
        audited=audit_day,
        overdue=why_overdue,
        has_damaged_run=any(_may_belong_to(run, history) for run in damaged_runs),
    )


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
            location = history.first.path.relative_to(folder).as_posix()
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


def _trend_point(run: RunFolder, model: str, out: Path) -> Seen:
    """Return a run's day and verdict, with a link to its report from the page at `out`."""
    model_results = run.results.models[model]
    report = run.path / f"{model_results.file}.html"
    link = quote(os.path.relpath(report, out.absolute().parent))
    is_monitoring = run.results.monitoring is not None
    return Seen(run.day, model_results.verdict, is_monitoring, link)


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

"""`xaudit overview`: where every model in a folder of runs stands."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import quote

from xaudit.analysis.display import anonymity
from xaudit.commands.overview import grouping
from xaudit.commands.overview.grouping import ModelHistory
from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing, run_folder
from xaudit.core.wording import count
from xaudit.report.pages import overview
from xaudit.report.pages.overview import Damaged, Entry, Seen
from xaudit.runs.folder import MANIFEST, REMEDY, RunFolder, closed_folders, looks_like_a_run
from xaudit.runs.signing import approval, verify


def write(folder: Path, out: Path, days: int) -> Iterator[str]:
    """Write the overview of the runs in a folder, and yield lines for the terminal."""
    if not folder.is_dir():
        raise ConfigError(f"There is no folder {folder}.")
    _check_writable(out)
    sound, damaged = [], {}
    for run in _runs_in(folder):
        if problem := _damage(run):
            damaged[run] = Damaged(run.path.relative_to(folder).as_posix(), problem)
        elif REMEDY not in run.manifest.hashes:  # A proposal is no model in use.
            sound.append(run)
    today = datetime.now(UTC).date()
    histories = grouping.histories(sound)
    entries = [_entry(history, list(damaged), out, today, days) for history in histories]
    namesakes = Counter(entry.name for entry in entries)
    for position, (entry, history) in enumerate(zip(entries, histories)):
        if namesakes[entry.name] > 1:
            where = history.first.path.relative_to(folder).as_posix()
            entries[position] = replace(entry, title=f"{entry.title} ({where})")
    run_folder.replace_file(out, overview.page(entries, list(damaged.values()), today))
    overdue = sum(bool(entry.overdue) for entry in entries)
    yield f"{count(len(entries), 'model')}, {overdue} overdue; {count(len(damaged), 'damaged run')}"
    yield str(out)


def _check_writable(out: Path) -> None:
    """Raise a ConfigError unless `out` is free, or holds an earlier overview."""
    if any(map(looks_like_a_run, out.resolve().parents)):
        raise ConfigError(f"{out} is inside a run, which must stay as it is. Choose another --out.")
    if os.path.lexists(out) and not overview.is_replaceable(out):
        raise ConfigError(f"{out} exists, and is not an earlier overview. Choose another --out.")


def _runs_in(folder: Path) -> list[RunFolder]:
    """Return the runs at any depth, and the closed folders that may be runs."""
    closed = map(RunFolder, closed_folders(folder, at_any_depth=True))
    runs = {*RunFolder.find(folder, at_any_depth=True), *closed}
    return sorted(runs, key=lambda run: run.path)


def _damage(run: RunFolder) -> str | None:
    """Return the first thing that is wrong with a run, or None if it is whole."""
    try:
        problem = next(verify.file_problems(run), None)
        if problem is None:
            _ = run.results, run.config
    except ConfigError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename}: {error.strerror}"
    return problem


def _entry(
    history: ModelHistory, damaged: list[RunFolder], out: Path, today: date, days: int
) -> Entry:
    model, runs = history.model, history.runs
    latest = runs[-1]
    monitoring = latest.results.monitoring
    if history.audit:
        audited = history.audit.manifest.started[:10]
        standing = approval.assess(history.audit, model, today, latest.path.absolute().parent)
        approval_text = standing.text
    else:
        assert monitoring is not None
        audited = monitoring.audited
        standing = monitoring.approval
        approval_text = f"{standing.text} As its last monitoring run saw it."
    age = (today - date.fromisoformat(audited)).days
    overdue = ""
    if age > days:
        overdue = f"The last audit is {age:,} days old."
    elif standing.state == "expired":
        overdue = "Its approval has ended."
    findings = anonymity.for_reports(latest.results, latest.config).models[model].findings
    open_findings = [finding for finding in findings if finding.counts]
    return Entry(
        title=latest.results.name,
        model=model,
        runs=[_seen(run, model, out) for run in runs],
        findings=[(finding, _since(finding.id, runs, model)) for finding in open_findings],
        approval=approval_text,
        audited=audited,
        overdue=overdue,
        has_damaged_run=any(_may_belong(run, history) for run in damaged),
    )


def _may_belong(damaged: RunFolder, history: ModelHistory) -> bool:
    """Return whether a damaged run may be this model's audit, or one of its monitoring runs."""
    if history.audit:
        audit_hash = hashing.of_file(history.audit.path / MANIFEST)
    else:
        audit_hash = history.monitoring[0].manifest.inputs["run"]
    manifest = damaged.path / MANIFEST
    if os.access(manifest, os.R_OK) and hashing.of_file(manifest) == audit_hash:
        return True
    is_beside = any(run.path.parent == damaged.path.parent for run in history.runs)
    return damaged.may_monitor(audit_hash, if_unknown=is_beside)


def _seen(run: RunFolder, model: str, out: Path) -> Seen:
    results = run.results.models[model]
    link = quote(os.path.relpath(run.path / f"{results.file}.html", out.absolute().parent))
    return Seen(run.manifest.started[:10], results.verdict, bool(run.results.monitoring), link)


def _since(finding_id: str, runs: list[RunFolder], model: str) -> str:
    """Return the day from which every run has raised a finding that the last one raises."""
    days = []
    for run in reversed(runs):
        findings = run.results.models[model].findings
        raised = [finding for finding in findings if finding.id == finding_id and finding.raised]
        if not raised:
            break
        day = run.manifest.started[:10]
        days.append(min(day, raised[0].since or day))
    return days[-1]

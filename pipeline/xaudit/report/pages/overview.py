"""The page of `xaudit overview`: the state of every model that has runs in a folder.

The command reads the runs, and sums up each model as an `Entry`. This module lays those out.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from urllib.parse import quote

from xaudit.analysis.display.blocks import Badge, Badges, Block, Cell, Link, Section, Table, Text
from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.checks import verdict as verdicts
from xaudit.core.records import Estimate
from xaudit.core.wording import count, listing
from xaudit.report.pages import findings, templating

_TITLE = "Model overview"
# An overview's file is known by its title, which has a date and stands within its first bytes.
_OPENING = re.compile(rb"<!doctype html>.*<title>%s: [-\d]+</title>" % _TITLE.encode(), re.DOTALL)
RUNS_IN_TREND = 12
_MOST_NAMED = 4
_MOST_URGENT_FIRST: tuple[Verdict, ...] = ("fail", "incomplete", "warn", "pass")
# What is said of one model with each verdict, and of several.
_PREDICATES = {
    "fail": ("fails", "fail"),
    "incomplete": ("is incomplete", "are incomplete"),
    "warn": ("has warnings", "have warnings"),
    "pass": ("passes", "pass"),
}


@dataclass(frozen=True)
class Seen:
    """One audit or monitoring run of a model."""

    started: str  # An ISO date and time.
    verdict: Verdict
    monitoring: bool  # It is false for an audit.
    report: Path

    @property
    def day(self) -> str:
        """Return the ISO date on which it started."""
        return self.started.partition("T")[0]

    def link_from(self, page: Path) -> str:
        """Return the address of its report, as seen from the page at this path."""
        return quote(os.path.relpath(self.report, page.absolute().parent))


@dataclass(frozen=True)
class Entry:
    """One model, with its audits and monitoring runs."""

    title: str  # The title of its audit.
    model: str
    runs: list[Seen]  # The oldest comes first.
    findings: list[tuple[Finding, str]]  # Each open finding, with the day it was first raised.
    findings_of_audit: list[Finding]  # Those of them that are still open from its audit.
    approval: str  # A sentence on its sign-offs.
    audited: str  # The day of its latest audit.
    audit_verdict: Verdict
    overdue: str  # Why a new audit is overdue. It is empty if none is.
    has_damaged_run: bool  # Whether a run that cannot be read may be this model's.
    tier: int | None
    approval_state: str  # Such as "approved" or "unsigned".
    metrics: dict[str, Estimate]  # Those of the latest period with labels, or else the audit's.
    waived: list[Finding]  # The findings that would count but for a waiver.
    stopped: str = ""  # In a portfolio: why its latest job made no run, if so.

    @property
    def verdict(self) -> Verdict:
        """Return the gravest of the latest run's verdict and the open findings, with the audit's.

        It is "incomplete" if a damaged run or a job that stopped may hide a failure.
        """
        of_findings = verdicts.verdict([finding for finding, _ in self.findings], {})
        latest = verdicts.worst([self.runs[-1].verdict, of_findings])
        may_hide_failure = self.has_damaged_run or self.stopped
        return "incomplete" if may_hide_failure and latest != "fail" else latest

    @property
    def all_overdue(self) -> list[str]:
        """Return a sentence on an audit that is overdue, and on each finding that is."""
        sentences = [self.overdue] if self.overdue else []
        for finding, _ in self.findings:
            if (assigned := finding.assigned) and assigned.overdue:
                sentences.append(f"{finding.id}, with {assigned.owner}, was due by {assigned.due}.")
        return sentences

    @property
    def name(self) -> str:
        """Return the name that tells this model from those of other audits."""
        return f"{self.title}: {self.model}"

    def link_from(self, page: Path) -> Link:
        """Return the model's name, linked to its latest report from the page at this path."""
        return Link(self.name, self.runs[-1].link_from(page))


@dataclass(frozen=True)
class Damaged:
    """A run that could not be read, and why."""

    folder: str
    problem: str


@dataclass(frozen=True)
class Overview:
    """The state of several models on one day."""

    entries: list[Entry]
    damaged: list[Damaged]
    today: date


def most_urgent(verdicts_of_models: Iterable[str]) -> Verdict:
    """Return the verdict that most needs attention, of one or more."""
    present = set(verdicts_of_models)
    return next(verdict for verdict in _MOST_URGENT_FIRST if verdict in present)


def in_order(entries: list[Entry]) -> list[Entry]:
    """Return the models by tier, and within one by their need of attention. No tier comes last."""

    def place(entry: Entry) -> tuple[float, int, str]:
        return entry.tier or math.inf, _MOST_URGENT_FIRST.index(entry.verdict), entry.name

    return sorted(entries, key=place)


def page(overview: Overview, path: Path) -> bytes:
    """Return the overview as an HTML file that is to lie at `path`."""
    entries, damaged, today = in_order(overview.entries), overview.damaged, overview.today
    sections = [Section("models", "Models", _models(entries, len(damaged), path))]
    overdue_rows = [(entry.name, why) for entry in entries for why in entry.all_overdue]
    if overdue_rows:
        table = Table(("Model", "Why"), overdue_rows)
        sections.append(Section("overdue", "What is overdue", [table]))
    if finding_rows := _open_findings(entries, today, path):
        table = Table(("Result", "Model", "Open since", "Finding"), finding_rows)
        sections.append(Section("findings", "Open findings", [table]))
    waived_rows: list[list[Cell]] = [
        [entry.link_from(path), f"{_describe(finding)} {findings.waiver_note(finding)}"]
        for entry in entries
        for finding in entry.waived
    ]
    if waived_rows:
        table = Table(("Model", "Finding"), waived_rows)
        sections.append(Section("waived", "Waived findings", [table]))
    if damaged:
        table = Table(("Folder", "Problem"), [(run.folder, run.problem) for run in damaged])
        sections.append(Section("damaged", "Damaged runs", [table]))
    return templating.render_without_run(_TITLE, today.isoformat(), sections)


def is_page(opening: bytes) -> bool:
    """Return whether a file that begins with these bytes is an overview's page."""
    return bool(_OPENING.match(opening))


def _models(entries: list[Entry], damaged_count: int, path: Path) -> list[Block]:
    """Return a paragraph that counts the models, and their table."""
    tally = Text(_tally(entries, damaged_count))
    if not entries:
        return [tally]
    head = ("Model", "Result", "Latest runs", "Trend, oldest first", "Approval")
    table = Table(head, [_model_row(entry, path) for entry in entries])
    if any(entry.tier for entry in entries):
        rows = [[str(entry.tier or ""), *row] for entry, row in zip(entries, table.rows)]
        table = Table(("Tier", *head), rows)
    note = (
        "For each audit, this page shows the production model or else the champion, and any model "
        "that is monitored. The challengers are in that audit's own index. The trend has a letter "
        "for each run: P for pass, W for warn, F for fail and I for incomplete."
    )
    if any(entry.approval_state != "unsigned" for entry in entries):
        note += (
            " An approval names a role. Its signature was checked here, but not whose key made it, "
            "which `xaudit verify RUN --allowed-signers FILE` does."
        )
    return [tally, Text(_next_step(entries)), table, Text(note, "note")]


def _next_step(entries: list[Entry]) -> str:
    """Return a sentence on which models to look at first."""
    urgent = [entry.name for entry in entries if entry.verdict in ("fail", "incomplete")]
    others = [entry.name for entry in entries if entry.verdict == "warn" or entry.all_overdue]
    if names := list(dict.fromkeys([*urgent, *others])):
        models = listing((f"“{name}”" for name in names), most=_MOST_NAMED)
        return (
            f"These need attention, the most urgent first: {models}. Each report's first page "
            "gives the next step."
        )
    return "No model needs attention."


def _tally(entries: list[Entry], damaged_count: int) -> str:
    """Return a text such as "Of 3 models, 1 fails and 2 pass."."""
    by_verdict = Counter(entry.verdict for entry in entries)
    clauses = [
        f"{amount} {_PREDICATES[verdict][amount != 1]}"
        for verdict in _MOST_URGENT_FIRST
        if (amount := by_verdict[verdict])
    ]
    text = (
        f"Of {count(len(entries), 'model')}, {listing(clauses)}."
        if clauses
        else "No model was found."
    )
    if overdue_count := sum(bool(entry.all_overdue) for entry in entries):
        text += f" Something is overdue for {count(overdue_count, 'model')}."
    if damaged_count:
        text += f" {count(damaged_count, 'run')} could not be read."
    return text


def _model_row(entry: Entry, path: Path) -> list[Cell]:
    latest = entry.runs[-1]
    latest_text = f"Audited {entry.audited}: {entry.audit_verdict}"
    if latest.monitoring:
        latest_text += f". Monitored {latest.day}: {latest.verdict}"
    if entry.has_damaged_run:
        latest_text += ". A run that may be this model's is damaged."
    if entry.stopped:
        latest_text = f"{latest_text.removesuffix('.')}. {entry.stopped}"
    trend = [
        (run.day, Badge(run.verdict, run.link_from(path))) for run in entry.runs[-RUNS_IN_TREND:]
    ]
    return [
        entry.link_from(path),
        Badge(entry.verdict, latest.link_from(path)),
        latest_text,
        Badges(trend),
        entry.approval,
    ]


def _open_findings(entries: list[Entry], today: date, path: Path) -> list[list[Cell]]:
    """Return a row for each open finding, except those that follow from another."""
    rows: list[list[Cell]] = []
    for entry in entries:
        for finding, since in entry.findings:
            if finding.follows:
                continue
            days_open = (today - date.fromisoformat(since)).days
            age = f"{since} ({count(days_open, 'day')})" if days_open else since
            audits = [run for run in entry.runs if not run.monitoring]
            run = audits[-1] if audits and finding in entry.findings_of_audit else entry.runs[-1]
            link = Link(entry.name, run.link_from(path))
            rows.append([Badge(finding.status), link, age, _describe(finding)])
    return rows


def _describe(finding: Finding) -> str:
    """Return a finding's check and summary, and who deals with it."""
    text = f"{findings.title_of(finding)}. {finding.summary}"
    if finding.assigned:
        text += f" With {finding.assigned.owner}."
        if finding.assigned.overdue:
            text += " OVERDUE."
    return text

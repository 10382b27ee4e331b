"""The page of `xaudit overview`: the state of every model that has runs in a folder.

The command reads the runs, and sums up each model as an `Entry`. This module lays those out.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from xaudit.analysis.display.blocks import Badge, Badges, Block, Cell, Link, Section, Table, Text
from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.checks import verdict as verdicts
from xaudit.core.wording import count, listing
from xaudit.report.pages import findings, templating

_TITLE = "Model overview"
# An overview's file is known by its title, which has a date and stands within its first bytes.
_OPENING = re.compile(rb"<!doctype html>.*<title>%s: [-\d]+</title>" % _TITLE.encode(), re.DOTALL)
_OPENING_BYTES = 1000
_RUNS_IN_TREND = 12
_MOST_URGENT_FIRST: tuple[Verdict, ...] = ("fail", "incomplete", "warn", "pass")


@dataclass(frozen=True)
class Seen:
    """One audit or monitoring run of a model."""

    day: str  # The ISO date on which it started.
    verdict: Verdict
    monitoring: bool  # It is false for an audit.
    link: str  # The path from the overview to its report.


@dataclass(frozen=True)
class Entry:
    """One model, with its audits and monitoring runs."""

    title: str  # The title of its audit.
    model: str
    runs: list[Seen]  # The oldest comes first.
    findings: list[tuple[Finding, str]]  # Each open finding, with the day it was first raised.
    approval: str  # A sentence on its sign-offs.
    audited: str  # The day of its latest audit.
    overdue: str  # Why a new audit is overdue. It is empty if none is.
    has_damaged_run: bool  # Whether a run that cannot be read may be this model's.
    tier: int | None = None

    @property
    def verdict(self) -> Verdict:
        """Return the gravest of the latest run's verdict and the open findings, with the audit's.

        It is "incomplete" if a damaged run may hide a failure.
        """
        of_findings = verdicts.verdict([finding for finding, _ in self.findings], {})
        latest = verdicts.worst([self.runs[-1].verdict, of_findings])
        return "incomplete" if self.has_damaged_run and latest != "fail" else latest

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

    @property
    def link(self) -> Link:
        """Return the model's name, linked to its latest report."""
        return Link(self.name, self.runs[-1].link)


@dataclass(frozen=True)
class Damaged:
    """A run that could not be read, and why."""

    folder: str
    problem: str


def in_order(entries: list[Entry]) -> list[Entry]:
    """Return the models by tier, and within one by their need of attention. No tier comes last."""

    def place(entry: Entry) -> tuple[float, int, str]:
        return entry.tier or math.inf, _MOST_URGENT_FIRST.index(entry.verdict), entry.name

    return sorted(entries, key=place)


def page(entries: list[Entry], damaged: list[Damaged], today: date) -> bytes:
    """Return the overview as an HTML file."""
    entries = in_order(entries)
    sections = [Section("models", "Models", _models(entries, len(damaged)))]
    overdue_rows = [(entry.name, why) for entry in entries for why in entry.all_overdue]
    if overdue_rows:
        table = Table(("Model", "Why"), overdue_rows)
        sections.append(Section("overdue", "What is overdue", [table]))
    if finding_rows := _open_findings(entries, today):
        table = Table(("Result", "Model", "Finding", "Open"), finding_rows)
        sections.append(Section("findings", "Open findings", [table]))
    if damaged:
        table = Table(("Folder", "Problem"), [(run.folder, run.problem) for run in damaged])
        sections.append(Section("damaged", "Damaged runs", [table]))
    return templating.render_without_run(_TITLE, today.isoformat(), sections)


def is_replaceable(path: Path) -> bool:
    """Return whether a file is an overview that xaudit wrote, or holds nothing at all."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    return not opening or bool(_OPENING.match(opening))


def _models(entries: list[Entry], damaged_count: int) -> list[Block]:
    """Return a paragraph that counts the models, and their table."""
    tally = Text(_tally(entries, damaged_count))
    if not entries:
        return [tally]
    head = ("Model", "Result", "Latest run", "Trend, oldest first", "Approval")
    table = Table(head, [_model_row(entry) for entry in entries])
    if any(entry.tier for entry in entries):
        rows = [[str(entry.tier or ""), *row] for entry, row in zip(entries, table.rows)]
        table = Table(("Tier", *head), rows)
    note = Text("The sign-offs' signatures were checked, but not whose keys they are.", "note")
    return [tally, table, note]


def _tally(entries: list[Entry], damaged_count: int) -> str:
    """Return a text such as "3 models: 1 at fail, 2 at pass and 1 overdue."."""
    by_verdict = Counter(entry.verdict for entry in entries)
    amounts = [
        f"{by_verdict[verdict]} at {verdict}"
        for verdict in _MOST_URGENT_FIRST
        if by_verdict[verdict]
    ]
    if overdue_count := sum(bool(entry.all_overdue) for entry in entries):
        amounts.append(f"{overdue_count} overdue")
    models = count(len(entries), "model")
    text = f"{models}: {listing(amounts)}." if amounts else f"{models}."
    if damaged_count:
        text += f" {count(damaged_count, 'run')} could not be read."
    return text


def _model_row(entry: Entry) -> list[Cell]:
    latest = entry.runs[-1]
    latest_text = f"Monitored {latest.day}" if latest.monitoring else f"Audited {latest.day}"
    if entry.has_damaged_run:
        latest_text += ". A run that may be this model's is damaged."
    trend = [(run.day, Badge(run.verdict, run.link)) for run in entry.runs[-_RUNS_IN_TREND:]]
    return [
        entry.link,
        Badge(entry.verdict, latest.link),
        latest_text,
        Badges(trend),
        f"{entry.approval} Audited {entry.audited}.",
    ]


def _open_findings(entries: list[Entry], today: date) -> list[list[Cell]]:
    """Return a row for each open finding, except those that follow from another."""
    rows: list[list[Cell]] = []
    for entry in entries:
        for finding, since in entry.findings:
            if finding.follows:
                continue
            days_open = (today - date.fromisoformat(since)).days
            age = f"{count(days_open, 'day')}, since {since}"
            rows.append([Badge(finding.status), entry.link, _describe(finding), age])
    return rows


def _describe(finding: Finding) -> str:
    """Return a finding's check and summary, and who deals with it."""
    text = f"{findings.title(finding.check)}. {finding.summary}"
    if finding.assigned:
        text += f" With {finding.assigned.owner}."
        if finding.assigned.overdue:
            text += " OVERDUE."
    return text

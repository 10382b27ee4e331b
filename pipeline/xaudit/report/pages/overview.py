"""The one page for all models."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from xaudit.analysis.display.blocks import Badge, Badges, Block, Cell, Link, Section, Table, Text
from xaudit.analysis.schema.findings import Finding, Verdict
from xaudit.core.wording import count, listing
from xaudit.report.pages import findings, templating

_TITLE = "Model overview"
_OPENING = re.compile(rb"<!doctype html>.*<title>%s: [-\d]+</title>" % _TITLE.encode(), re.DOTALL)
_OPENING_BYTES = 1000
_TREND = 12
_URGENCY = ("fail", "incomplete", "warn", "pass")


@dataclass(frozen=True)
class Seen:
    day: str
    verdict: Verdict
    monitoring: bool
    link: str


@dataclass(frozen=True)
class Entry:
    title: str
    model: str
    runs: list[Seen]  # oldest first
    findings: list[tuple[Finding, str]]  # each with the day on which it was first seen
    approval: str
    audited: str
    overdue: str  # why, if it is
    has_damaged_run: bool

    @property
    def verdict(self) -> Verdict:
        """The latest run's, unless a damaged run may hide a worse one."""
        latest = self.runs[-1].verdict
        return "incomplete" if self.has_damaged_run and latest != "fail" else latest

    @property
    def name(self) -> str:
        return f"{self.title}: {self.model}"


@dataclass(frozen=True)
class Damaged:
    folder: str
    problem: str


def page(entries: list[Entry], damaged: list[Damaged], today: date) -> bytes:
    entries = sorted(entries, key=lambda e: (_URGENCY.index(e.verdict), e.name))
    open_: list[list[Cell]] = [
        [
            Badge(f.status),
            Link(one.name, one.runs[-1].link),
            f"{findings.title(f.check)}. {f.summary}"
            + (
                f" With {f.assigned.owner}." + " OVERDUE." * f.assigned.overdue
                if f.assigned
                else ""
            ),
            f"{count((today - date.fromisoformat(since)).days, 'day')}, since {since}",
        ]
        for one in entries
        for f, since in one.findings
        if not f.follows
    ]
    overdue = [(one.name, one.overdue) for one in entries if one.overdue]
    tables = {
        ("overdue", "Audits that are overdue"): Table(("Model", "Why"), overdue),
        ("findings", "Open findings"): Table(("Result", "Model", "Finding", "Open"), open_),
        ("damaged", "Damaged runs"): Table(
            ("Folder", "Problem"), [(d.folder, d.problem) for d in damaged]
        ),
    }
    sections = [Section("models", "Models", _models(entries, len(damaged)))]
    sections += [Section(*names, [table]) for names, table in tables.items() if table.rows]
    return templating.plain(_TITLE, today.isoformat(), sections)


def is_replaceable(path: Path) -> bool:
    """Return whether a file is an overview that xaudit wrote, or holds nothing at all."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    return not opening or bool(_OPENING.match(opening))


def _latest_run(entry: Entry) -> str:
    latest = entry.runs[-1]
    text = f"{'Monitored' if latest.monitoring else 'Audited'} {latest.day}"
    if entry.has_damaged_run:
        text += ". A run that may be this model's is damaged."
    return text


def _models(entries: list[Entry], damaged: int) -> list[Block]:
    tally = [
        f"{amount} {what}"
        for what, amount in (
            *((f"at {v}", sum(one.verdict == v for one in entries)) for v in _URGENCY),
            ("overdue", sum(bool(one.overdue) for one in entries)),
        )
        if amount
    ]
    lead = f"{count(len(entries), 'model')}{': ' * bool(tally)}{listing(tally)}."
    rows: list[list[Cell]] = [
        [
            Link(one.name, one.runs[-1].link),
            Badge(one.verdict, one.runs[-1].link),
            _latest_run(one),
            Badges([(run.day, Badge(run.verdict, run.link)) for run in one.runs[-_TREND:]]),
            f"{one.approval} Audited {one.audited}.",
        ]
        for one in entries
    ]
    head = ("Model", "Result", "Latest run", "Trend, oldest first", "Approval")
    note = "The sign-offs' signatures were checked, but not whose keys they are."
    lead += f" {count(damaged, 'run')} could not be read." * bool(damaged)
    return [Text(lead), Table(head, rows), Text(note, "note")] if rows else [Text(lead)]

"""Every check's result, with why it matters and where its evidence is."""

from dataclasses import replace

from xaudit.analysis.display.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Fold,
    Key,
    Link,
    Section,
    Table,
    Text,
)
from xaudit.analysis.display.colours import GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import Check, stand_in
from xaudit.checks.catalog import CHECKS
from xaudit.core.wording import count, number


def _check(name: str) -> Check:
    return CHECKS.get(name) or stand_in(name)


def title(check: str) -> str:
    return _check(check).title


def checks_in(findings: list[Finding]) -> list[str]:
    """Ours in their order, then the plug-ins'."""
    names = {finding.check for finding in findings}
    return [name for name in CHECKS if name in names] + sorted(names - CHECKS.keys())


def why(finding: Finding) -> str:
    return _check(finding.check).why


def evidence(finding: Finding) -> str:
    check = _check(finding.check)
    return f"#{check.evidence_by_kind.get(finding.kind, check.evidence)}"


def waiver_note(finding: Finding) -> str:
    waiver = finding.waiver
    if waiver is None:
        return ""
    if waiver.active:
        return f"Waived by {waiver.owner} until {waiver.expires}: {waiver.reason}"
    if waiver.passed_ceiling is not None:
        return f"The waiver by {waiver.owner} has lapsed: its ceiling is {waiver.passed_ceiling:g}."
    return f"The waiver by {waiver.owner} expired on {waiver.expires}."


def register_note(finding: Finding) -> str:
    parts = [f"First seen on {finding.since}."] * bool(finding.since)
    past = [
        f"{one.status}{f' at {number(one.value)}' * (one.value is not None)} ({one.day})"
        for one in finding.history[-3:]
    ]
    parts += [f"Before: {', '.join(past)}."] * bool(past)
    if owned := finding.assigned:
        due = f", {'OVERDUE since' if owned.overdue else 'due by'} {owned.due}" * bool(owned.due)
        parts += [f"With {owned.owner}{due}{': ' if owned.response else '.'}{owned.response}"]
    return " ".join(parts)


def overdue(page: Page) -> str:
    late = [(f.id, f.assigned) for f in page.model.findings if f.assigned and f.assigned.overdue]
    return "; ".join(f"{name}, with {one.owner}, was due by {one.due}" for name, one in late)


def section(page: Page) -> Section:
    rows: list[list[Cell]] = []
    for f in page.model.findings:
        linked, name = page.model.fit and f.status != "not_applicable", title(f.check)
        cause = f"It probably follows from {f.follows}." * bool(f.follows)
        parts = [
            f.summary,
            why(f) * f.raised,
            cause,
            f.advice,
            waiver_note(f),
            register_note(f),
            f"[{f.id}]" * f.raised,
        ]
        link = Link(name, evidence(f)) if linked else name
        rows.append(
            [Badge("advisory" if f.advisory else f.status), link, " ".join(filter(None, parts))]
        )
    note = (
        "Limits are conventions, set under checks.limits. A finding is raised if its whole "
        "interval is past the limit. Advisory ones leave the result alone. In brackets: its id."
    )
    head, listed = ("Result", "Check", "Finding"), list(zip(page.model.findings, rows))
    grave = [row for f, row in listed if f.raised and not f.advisory]
    others = [row for f, row in listed if f.status != "pass" and row not in grave]
    passed = [row for f, row in listed if f.status == "pass"]
    blocks: list[Block] = [Table(head, grave)] * bool(grave)
    title_ = f"{count(len(others), 'note')}: advisory, too close to call, or not tested"
    blocks += [Fold(title_, [Table(head, others)])] * bool(others)
    blocks += [Fold(f"{count(len(passed), 'test')} passed", [Table(head, passed)])] * bool(passed)
    return Section("findings", "All findings", [*blocks, Text(note, "note")])


def illustrated(page: Page, section: Section) -> Section:
    """Opens a section with a gauge for each finding that links to it and has no chart there."""
    blocks = [illustrated(page, one) if isinstance(one, Section) else one for one in section.blocks]
    alike: dict[tuple, list[Finding]] = {}
    for f in page.model.findings:
        here = evidence(f) == f"#{section.id}" and f.kind not in _check(f.check).charted
        if here and f.raised and f.value is not None and f.limit is not None:
            alike.setdefault((f.advisory, f.check, f.kind, f.limit), []).append(f)
    gauges: list[Block] = [_gauge(page, own) for own in alike.values() if not own[0].advisory]
    if advisory := [_gauge(page, own) for own in alike.values() if own[0].advisory]:
        gauges.append(Fold("Advisory findings against their limits", advisory))
    return replace(section, blocks=[*gauges, *blocks])


def _gauge(page: Page, own: list[Finding]) -> Figure:
    """Of findings that share a test and its limit."""
    first = own[0]
    ends = [(f.low, f.high) for f in own if f.low is not None and f.high is not None]
    names = [page.labels(f.features, 2) or title(f.check) for f in own]
    values = [f.value or 0 for f in own]
    chart = bars(
        first.summary, names, values, "", ends * (len(ends) == len(own)), limit=first.limit
    )
    caption = " ".join(f.summary for f in own[:2])
    return Figure([replace(chart, height=80)], caption, [Key("limit", GREY, "dashes")])


def evidence_section(page: Page) -> Section:
    checks = map(_check, checks_in(page.model.findings))  # an older run lacks the newer ones
    shown = [check.section for check in checks if check.section and check.section.title]
    parts = [Section(section.id, section.title, list(section.blocks(page))) for section in shown]
    return Section("evidence", "Evidence for the checks", parts)

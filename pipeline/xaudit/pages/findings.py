"""Every check's result, with why it matters and where its evidence is."""

from xaudit.checks.base import Check, stand_in
from xaudit.checks.catalog import CHECKS
from xaudit.report.blocks import Badge, Cell, Link, Section, Table, Text
from xaudit.report.page import Page
from xaudit.schema.findings import Finding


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
    return f"The waiver by {waiver.owner} expired on {waiver.expires}."


def section(page: Page) -> Section:
    rows: list[list[Cell]] = []
    for f in page.model.findings:
        linked, name = page.model.fit and f.status != "not_applicable", title(f.check)
        text = " ".join(filter(None, [f.summary, why(f) * f.raised, waiver_note(f)]))
        rows.append([Badge(f.status), Link(name, evidence(f)) if linked else name, text])
    note = (
        "Limits are conventions, set under checks.limits. Where a measure has an interval, a "
        "finding is raised only if the whole interval is past the limit; if only the value is, "
        "the result is “too little data”."
    )
    table = Table(("Result", "Check", "Finding"), rows)
    return Section("findings", "All findings", [table, Text(note, "note")])


def evidence_section(page: Page) -> Section:
    checks = map(_check, checks_in(page.model.findings))  # an older run lacks the newer ones
    shown = [(check.evidence, *check.shown) for check in checks if check.shown]
    parts = [Section(key, heading, list(blocks(page))) for key, heading, blocks in shown]
    return Section("evidence", "Evidence for the checks", parts)

"""Gives a chart to each raised finding (a warning or a failure) whose section has none for it.

The chart is a gauge: a bar for the finding's value, with its interval, against a dashed line at
its limit. So whoever follows a finding's link always sees how far past the limit it is.
"""

from dataclasses import replace
from typing import NamedTuple

from xaudit.analysis.display.blocks import Block, Fold, Section
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding
from xaudit.checks import limit_chart
from xaudit.report.pages import findings


class _Test(NamedTuple):
    """What findings must have in common to share a gauge."""

    check: str
    kind: str
    quantity: str
    limit: float
    is_advisory: bool


def add_to(page: Page, section: Section) -> Section:
    """Return a section that opens with the gauges of its findings, and likewise its subsections."""
    gauges: list[Block] = []
    advisory_gauges = []
    for test, group in _uncharted_findings(page, section).items():
        if test.is_advisory:
            advisory_gauges.append(limit_chart.figure(page, group))
        else:
            gauges.append(limit_chart.figure(page, group))
    if advisory_gauges:
        gauges.append(Fold("Advisory findings against their limits", advisory_gauges))
    blocks = [
        add_to(page, block) if isinstance(block, Section) else block for block in section.blocks
    ]
    return replace(section, blocks=[*gauges, *blocks])


def _uncharted_findings(page: Page, section: Section) -> dict[_Test, list[Finding]]:
    """Return the section's raised findings that have a value and a limit, but no chart."""
    groups: dict[_Test, list[Finding]] = {}
    for finding in findings.linked_to(page, section.id):
        if not finding.raised or finding.value is None or finding.limit is None:
            continue
        check = findings.check_named(finding.check)
        # A monitoring page has none of the checks' own charts.
        if page.model.watch or finding.kind not in check.charted:
            test = _Test(
                finding.check, finding.kind, finding.quantity, finding.limit, finding.advisory
            )
            groups.setdefault(test, []).append(finding)
    return groups

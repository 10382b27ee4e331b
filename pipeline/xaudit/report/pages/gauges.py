"""Gives a chart to each raised finding (a warning or a failure) whose section has none for it.

The chart is a gauge: a bar for the finding's value, with its interval, against a dashed line at
its limit. So whoever follows a finding's link always sees how far past the limit it is.
"""

from dataclasses import replace
from typing import NamedTuple

from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section
from xaudit.analysis.display.colours import GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.findings import Finding
from xaudit.report.pages import findings

_HEIGHT = 96
_MAX_FEATURES_IN_LABEL = 2
_MAX_SUMMARIES_IN_CAPTION = 2


class _Test(NamedTuple):
    """What findings must have in common to share a gauge."""

    check: str
    kind: str
    limit: float
    is_advisory: bool


def add_to(page: Page, section: Section) -> Section:
    """Return a section that opens with the gauges of its findings, and likewise its subsections."""
    gauges: list[Block] = []
    advisory_gauges = []
    for test, group in _uncharted_findings(page, section).items():
        if test.is_advisory:
            advisory_gauges.append(_gauge(page, group))
        else:
            gauges.append(_gauge(page, group))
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
        # A check without a section of its own links to a chart of the test set alone.
        has_other_rows = finding.on_all_rows and check.section is None
        if finding.kind not in check.charted or has_other_rows:
            test = _Test(finding.check, finding.kind, finding.limit, finding.advisory)
            groups.setdefault(test, []).append(finding)
    return groups


def _gauge(page: Page, group: list[Finding]) -> Figure:
    """Return a figure with a bar for each finding in `group`, all of which are of one test."""
    names = [
        page.labels(finding.features, _MAX_FEATURES_IN_LABEL) or findings.title(finding.check)
        for finding in group
    ]
    values = [finding.value or 0 for finding in group]
    intervals = [
        (finding.low, finding.high)
        for finding in group
        if finding.low is not None and finding.high is not None
    ]
    if len(intervals) < len(group):  # The chart takes an interval for every bar, or for none.
        intervals = []
    axis_label = "The test's value, with its 95% interval" if intervals else "The test's value"
    chart = bars(group[0].summary, names, values, axis_label, intervals, limit=group[0].limit)
    caption = " ".join(finding.summary for finding in group[:_MAX_SUMMARIES_IN_CAPTION])
    return Figure([replace(chart, height=_HEIGHT)], caption, [Key("limit", GREY, "dashes")])

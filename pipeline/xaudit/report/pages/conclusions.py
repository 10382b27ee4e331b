"""Opens each section of a report with its conclusion, and folds what needs no attention.

A section's lead is the sentence under its heading, which shows even when the rest is folded. A
finding is linked to the section that holds its evidence, and it counts if it bears on the verdict.
A gauge is a small chart of a finding's value against its limit.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Fold, Link, Section, Text, walk
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding
from xaudit.checks import limit_chart
from xaudit.core.wording import count, listing
from xaudit.report.pages import findings, gauges
from xaudit.runs.declarations import REPORT_SECTIONS

_SPACE_AFTER_FULL_STOP = re.compile(r"(?<=\.) ")


def finish(page: Page, sections: Iterable[Section]) -> list[Section]:
    """Return the sections that are not empty, with their gauges and leads, and folded or open."""
    not_empty = [section for section in sections if section.blocks]
    return [_conclude(page, gauges.add_to(page, section)) for section in not_empty]


def _conclude(page: Page, section: Section) -> Section:
    """Return a section with its lead and its folding settled, and those of its subsections."""
    blocks = [
        _conclude(page, block) if isinstance(block, Section) else block for block in section.blocks
    ]
    section = replace(section, blocks=[*_findings_on_feature(page, section), *blocks])
    lead = _lead(page, section)
    blocks = [_without_repeat(block, lead) for block in section.blocks]
    section = replace(section, blocks=blocks, lead=lead)
    # The folding is decided before a paragraph is taken out of the blocks to become the lead, since
    # that paragraph may be the one that needs attention.
    is_open = _is_open(page, section)
    if not section.lead:
        section = _with_first_sentence_as_lead(section)
    return replace(section, folded=not is_open)


def _findings_on_feature(page: Page, section: Section) -> list[Block]:
    """Return a caution that links a feature's section to the findings that count against it."""
    if not section.id.startswith("feature-"):
        return []
    name = page.ranked_features[int(section.id.removeprefix("feature-"))]
    links = [
        Link(
            f"{'a failure' if finding.status == 'fail' else 'a warning'} on "
            f"{findings.title(finding.check).lower()}",
            f"#{findings.anchor(page.model, finding)}",
        )
        for finding in page.model.findings
        if finding.counts and name in finding.features
    ]
    text = f"The checks have findings on {page.label(name)}:"
    return [Text(text, "caution", needs_attention=True, links=links)] if links else []


def _lead(page: Page, section: Section) -> str:
    """Return the lead that the section, its explainers or its findings give it, or else ""."""
    lead = section.lead
    for declared in _declarations_of(section):
        lead = lead or declared.lead(page)

    linked = findings.linked_to(page, section.id)
    counting = [finding for finding in linked if finding.counts]
    # The list of all findings has a lead that already sums them up.
    if counting and section.id != findings.SECTION_ID:
        if lead:
            return f"{lead} {_tally(counting, names_checks=True)}"
        return f"{_tally(counting)} {counting[0].summary}"
    # A section of only text is never folded, so it does not borrow a passing finding as its lead.
    passed = [finding for finding in linked if finding.status == "pass"]
    if not lead and passed and _has_detail(section):
        return passed[0].summary
    return lead


def _is_open(page: Page, section: Section) -> bool:
    """Return whether a section is shown in full when the report is opened."""
    if section.stays_open or not _has_detail(section):
        return True
    if any(isinstance(block, Section) for block in section.blocks):
        return True  # Its subsections are folded one by one.
    if any(isinstance(block, Text) and block.needs_attention for block in walk(section.blocks)):
        return True
    if any(finding.counts for finding in findings.linked_to(page, section.id)):
        return True
    return any(declared.stays_open(page) for declared in _declarations_of(section))


def _declarations_of(section: Section) -> list[ReportSection]:
    """Return the declarations of the explainers and checks that contribute to a section."""
    return [declared for declared in REPORT_SECTIONS if declared.id == section.id]


def _has_detail(section: Section) -> bool:
    """Return whether a section has anything worth folding: more than paragraphs and folds."""
    return any(not isinstance(block, Text | Fold) for block in section.blocks)


def _with_first_sentence_as_lead(section: Section) -> Section:
    """Return a section whose first plain paragraph, or first caption's opening, is its lead."""
    blocks: list[Block] = list(section.blocks)
    for position, block in enumerate(blocks):
        if isinstance(block, Text) and block.tone == "plain":
            del blocks[position]
            return replace(section, blocks=blocks, lead=block.text)
        if isinstance(block, Figure):
            first_sentence, *rest = _SPACE_AFTER_FULL_STOP.split(block.caption, maxsplit=1)
            blocks[position] = replace(block, caption="".join(rest))
            return replace(section, blocks=blocks, lead=first_sentence)
    return section


def _tally(counting: list[Finding], names_checks: bool = False) -> str:
    """Return a sentence that counts these failures and warnings."""
    amounts = {
        "failure": sum(finding.status == "fail" for finding in counting),
        "warning": sum(finding.status == "warn" for finding in counting),
    }
    tally = listing(count(amount, noun) for noun, amount in amounts.items() if amount)
    checks = f", on {listing(findings.check_titles(counting))}" if names_checks else ""
    return f"This section has the evidence for {tally}{checks}."


def _without_repeat(block: Block, lead: str) -> Block:
    """Return a block that does not repeat the lead above it, as the caption of a gauge may."""
    if not isinstance(block, Figure) or limit_chart.LIMIT_KEY not in block.keys:
        return block
    if block.caption and block.caption in lead:
        return replace(block, caption=limit_chart.HOW_TO_READ)
    return block

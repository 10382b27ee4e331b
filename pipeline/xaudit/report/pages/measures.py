"""Adds the blocks that have no section of their own to the ends of the sections that they name."""

from dataclasses import replace

from xaudit.analysis.display.blocks import Block, Section
from xaudit.analysis.display.page import Page
from xaudit.runs.declarations import REPORT_SECTIONS


def added(page: Page, section: Section) -> Section:
    """Return a section with the additions to it and to its subsections, less the empty ones."""
    blocks: list[Block] = []
    for block in section.blocks:
        blocks.append(added(page, block) if isinstance(block, Section) else block)
    for addition in REPORT_SECTIONS:
        if addition.id == section.id and not addition.title:
            blocks.extend(addition.blocks(page))
    kept = [block for block in blocks if not isinstance(block, Section) or block.blocks]
    return replace(section, blocks=kept)

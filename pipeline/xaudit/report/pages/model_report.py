"""Puts the sections of one model's audit report in order. They follow page one."""

from collections.abc import Iterator
from dataclasses import replace

from xaudit.analysis.display.blocks import Block, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.explainers.tables.catalog import VALIDATION_TABLES
from xaudit.report.pages import (
    changes,
    conclusions,
    data,
    explanations,
    findings,
    page_one,
    performance,
    reproduction,
    selection,
    single_rows,
)
from xaudit.runs.declarations import REPORT_SECTIONS


def sections(page: Page) -> list[Section]:
    """Return the user's own texts as they are, and then the sections on the results."""
    on_results = [_with_additions(page, section) for section in _sections_on_results(page)]
    return [*_users_sections(page), *conclusions.finish(page, on_results)]


def _users_sections(page: Page) -> Iterator[Section]:
    """Yield the config's `about`, if page one had to cut it short, and its `report.sections`."""
    about = page.config.about.facts()
    if any(page_one.is_too_long(text) for _, text in about):
        yield Section("about", "About the model, in full", [Table((), about)])
    for position, (title, text) in enumerate(page.config.report.sections.items()):
        paragraphs = [Text(paragraph.strip()) for paragraph in text.split("\n\n")]
        yield Section(f"text-{position}", title, paragraphs)


def _sections_on_results(page: Page) -> Iterator[Section]:
    """Yield the sections in the report's order. A model that was never fitted has only some."""
    is_fitted = page.model.fit is not None
    yield findings.section(page)
    if is_fitted and page.results.comparison:
        yield changes.section(page, page.results.comparison)
    yield data.section(page)
    yield selection.section(page)
    if is_fitted:
        yield from _validation_tables(page)
        yield performance.section(page)
        yield findings.evidence_section(page)
        yield from explanations.sections(page)
        yield single_rows.section(page)
    yield reproduction.section(page)


def _validation_tables(page: Page) -> Iterator[Section]:
    """Yield the validation tables that have a section to themselves."""
    for table in VALIDATION_TABLES.values():
        declared = table.section
        if declared and declared.title:
            yield Section(declared.id, declared.title, list(declared.blocks(page)))


def _with_additions(page: Page, section: Section) -> Section:
    """Return a section with the blocks that explainers add to its end, and to its subsections'.

    An explainer adds to an existing section by declaring a `ReportSection` with its id and no
    title. Subsections that are still empty afterwards are dropped.
    """
    blocks: list[Block] = []
    for block in section.blocks:
        blocks.append(_with_additions(page, block) if isinstance(block, Section) else block)
    for declared in REPORT_SECTIONS:
        if declared.id == section.id and not declared.title:
            blocks.extend(declared.blocks(page))
    not_empty = [block for block in blocks if not isinstance(block, Section) or block.blocks]
    return replace(section, blocks=not_empty)

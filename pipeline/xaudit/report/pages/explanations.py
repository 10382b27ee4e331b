"""The report's sections on the model as a whole, which the explainers declare and fill.

Several explainers may share a section. "Which features matter" comes first, and the others follow
in the order of the catalogue of explainers.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Section, Text
from xaudit.analysis.display.page import Page
from xaudit.explainers.agreement import section as agreement
from xaudit.explainers.base import IMPORTANCE
from xaudit.explainers.catalog import EXPLAINERS

_FEATURES_IN_LEAD = 3


def sections(page: Page) -> Iterator[Section]:
    """Yield each section that an explainer declares. One whose explainers did not run is empty."""
    blocks_by_heading: dict[tuple[str, str], list[Block]] = {}
    for explainer in EXPLAINERS.values():
        declared = explainer.section
        if declared and declared.title:
            blocks = blocks_by_heading.setdefault((declared.id, declared.title), [])
            blocks.extend(declared.blocks(page))

    yield _importance_section(page, blocks_by_heading.pop(IMPORTANCE, []))
    for (section_id, title), blocks in blocks_by_heading.items():
        yield Section(section_id, title, blocks)


def _importance_section(page: Page, explainers_blocks: list[Block]) -> Section:
    """Return the section of the explainers that rank features, closed by how far they agree."""
    model = page.model
    blocks: list[Block] = []
    if model.fast_path and model.fit and model.fit.card.can_predict:
        caveat = "Explanations describe the model, not what causes the outcome."
        blocks.append(Text(f"{caveat} {model.fast_path.note}", "note"))
    blocks += explainers_blocks
    blocks.append(agreement.section(page))
    section_id, title = IMPORTANCE
    return Section(section_id, title, blocks, _importance_lead(page))


def _importance_lead(page: Page) -> str:
    """Return a sentence that names the leading features, or "" if no explainer ranked them."""
    names = page.features_that_matter[:_FEATURES_IN_LEAD]
    if not names:
        return ""
    verb = "matters" if len(names) == 1 else "matter"
    return f"{page.labels(names)} {verb} most."

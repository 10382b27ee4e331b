"""The explainers' sections: chapters in the order of their list, and then single rows."""

from collections.abc import Iterator

from xaudit.analysis.display import masks
from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section, Table, Text
from xaudit.analysis.display.colours import BLUE, ORANGE
from xaudit.analysis.display.fact_sheet import fact_sheets
from xaudit.analysis.display.page import Page, path_name
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.analysis.schema.results import Explanation
from xaudit.core.wording import listing
from xaudit.explainers.agreement import section as agreement
from xaudit.explainers.base import IMPORTANCE, CaseContribution
from xaudit.explainers.catalog import EXPLAINERS

_LISTED_VALUES = 100


def sections(page: Page) -> Iterator[Section]:
    chapters: dict[tuple[str, str], list[Block]] = {IMPORTANCE: []}
    if page.model.fast_path and page.model.fit and page.model.fit.card.can_predict:
        note = "Explanations describe the model, not what causes the outcome."
        chapters[IMPORTANCE].append(Text(f"{note} {page.model.fast_path.note}", "note"))
    for explainer in EXPLAINERS.values():
        section = explainer.section
        if section and section.title:
            chapters.setdefault((section.id, section.title), []).extend(section.blocks(page))
    chapters[IMPORTANCE].append(agreement.section(page))
    yield from (Section(*chapter, blocks) for chapter, blocks in chapters.items())
    blocks = [b for name, one in EXPLAINERS.items() if one.in_cases for b in page.why_absent(name)]
    if page.data.id_column and page.find(Cases):
        text = "Rows go by their line in the data file, so that this report names nobody."
        if not masks.mask_of(page.config, page.data).hides_ids:
            text += " The run's results.json has their ids."
        blocks.append(Text(text, "note"))
    for case in found.cases if (found := page.find(Cases)) else []:
        title = f"Row {case.row} ({page.row_name(case)}): {listing(case.reasons)}"
        blocks.append(Section(f"row-{case.row}", title, list(of_case(page, case))))
    yield Section("cases", "Single cases", [*blocks, *closing_notes(page)])


def of_case(page: Page, case: Case) -> Iterator[Block]:
    parts, target = [part for part, _ in _local(page)], page.data.target
    text = f"The {page.quantity(case.output)} is {page.prediction(case.prediction[case.output])}"
    text += f", so the decision is {page.quoted(case.decision)}." if case.decision else "."
    if case.actual is not None:
        text += f" The actual {page.label(target)} is {page.cell(target, case.actual)}."
    yield Text(text)
    yield from (block for part in parts for block in part.opening(page, case))
    others = [at for at in page.plotted_outputs if at != case.output] * (
        case.output in page.plotted_outputs
    )
    for output in (case.output, *others):
        if panels := [part.panel(page, case, output) for part in parts if part.panel]:
            keys = [
                Key(f"raises the {page.quantity(output)}", ORANGE, "box"),
                Key("lowers it", BLUE, "box"),
            ]
            figure = Figure(
                [chart for chart, _ in panels], " ".join(text for _, text in panels), keys
            )
            title = f"The same for {page.data.outputs[output]}"
            yield figure if output == case.output else Fold(title, [figure])
    yield from (block for part in parts for block in part.details(page, case))
    names = page.ranked_features[:_LISTED_VALUES]
    values = [(page.with_unit(name), page.cell(name, case.values[name])) for name in names]
    yield Fold("The row's values", [Table((), values)])


def closing_notes(page: Page) -> list[Block]:
    local = _local(page)
    paths = listing(
        f"{part.title} by {path_name(found.path)}" for part, found in local if part.title
    )
    notes = [f"Computed: {paths}.", *filter(None, (part.note(page) for part, _ in local))]
    sheets = [part.sheet for part, _ in local if part.sheet]
    return [Text(" ".join(notes), "note"), fact_sheets(*sheets)] if sheets else []


def _local(page: Page) -> list[tuple[CaseContribution, Explanation]]:
    parts = ((EXPLAINERS[name].in_cases, found) for name, found in page.explanations if found)
    return [(part, found) for part, found in parts if part]

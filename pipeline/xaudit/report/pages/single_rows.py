"""The explanations of single rows: in an audit's report, and on the page of `xaudit explain`.

An explained row is called a case. Each local explainer, such as SHAP or LIME, declares a
`CaseContribution`: blocks for a case's opening, a chart for its figure, and details for its end.
This module puts those together.
"""

from collections.abc import Iterator

from xaudit.analysis.display import masks
from xaudit.analysis.display.blocks import Block, Figure, Fold, Key, Section, Table, Text
from xaudit.analysis.display.colours import BLUE, ORANGE
from xaudit.analysis.display.fact_sheet import fact_sheets
from xaudit.analysis.display.page import Page, path_name
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.analysis.schema.results import Explanation, NewRows, WhatIfPrediction
from xaudit.core.wording import count, listing, number, percent
from xaudit.explainers.base import CaseContribution
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.explainers.reasons.section import main_reasons
from xaudit.explainers.tables.intervals import PredictionIntervals
from xaudit.report.pages.notice import BEFORE_SENDING

_MAX_LISTED_VALUES = 100  # If a row has more features, only the most important ones are listed.
_HOLD_THE_LETTERS = (
    "Do not send the letters yet. Either replace the model and write new letters, or have the "
    "person who answers for the decisions accept the risk named above."
)
_WHY_PICKED = {"by position": "an example", "among the worst errors": "one of the worst errors"}


def section(page: Page) -> Section:
    """Return the section "Single cases" of an audit's report, with a subsection for each case."""
    blocks: list[Block] = []
    for name, explainer in EXPLAINERS.items():
        if explainer.in_cases:
            blocks += page.why_absent(name)
    lead = ""
    if explained := page.find(Cases):
        lead = _lead(page, explained.cases)
        if page.data.id_column:
            blocks.append(_note_on_ids(page))
        for case in explained.cases:
            why_picked = listing(_WHY_PICKED.get(reason, reason) for reason in case.reasons)
            title = f"Test row {case.row}, from {page.row_name(case)} of the data: {why_picked}"
            prediction = _describe_prediction(page, case, page.find(PredictionIntervals))
            case_blocks = [prediction, *_explain(page, case)]
            blocks.append(Section(f"row-{case.row}", title, case_blocks))
    blocks += _closing_notes(page)
    return Section("cases", "Single cases", blocks, lead)


def sections_for_new_rows(page: Page, new_rows: NewRows, approval: str) -> list[Section]:
    """Return the sections of the page of `xaudit explain`: the cautions, each case, and notes."""
    opening = (
        "This page is for staff. Do not send it to the people that it is about, since it shows "
        f"other people's data. The audit of the model “{page.name}” has the result "
        f"“{page.model.verdict}”. {approval}"
    )
    cautions = [Text(opening), *(Text(note, "caution") for note in new_rows.notes)]
    if any(note.startswith(BEFORE_SENDING) for note in new_rows.notes):
        cautions.append(Text(_HOLD_THE_LETTERS))
    sections = [Section("cautions", "Read this first", cautions)]
    for case in page.record(Cases).cases:
        blocks: list[Block] = [_describe_prediction(page, case)]
        for what_if in new_rows.what_ifs:
            if what_if.row == case.row:
                blocks.append(_describe_what_if(page, case, what_if))
        blocks += _explain(page, case)
        title = f"Case {case.row + 1} ({page.row_name(case)})"
        if case.decision:
            title += f": {page.class_name(case.decision)}"
        sections.append(Section(f"row-{case.row}", title, blocks))
    source = Table((), [("Model", new_rows.model), ("Run", new_rows.run)])
    sections.append(Section("notes", "Notes", [source, *_closing_notes(page)]))
    return sections


def _lead(page: Page, cases: list[Case]) -> str:
    """Return a sentence on how many rows are explained, and how many are decided wrongly."""
    text = f"The report explains {count(len(cases), 'row')} of the test set"
    if page.data.classes and not page.is_masked(page.data.target):
        wrong = sum(case.decision not in (None, case.actual) for case in cases)
        text += f"; the model decides {wrong or 'none'} of them wrongly"
    return f"{text}."


def _note_on_ids(page: Page) -> Text:
    text = "Rows are named by their line in the data file, so that this report names nobody."
    if not masks.mask_of(page.config, page.data).hides_ids:
        text += " The run's results.json has their ids."
    return Text(text, "note")


def _describe_prediction(
    page: Page, case: Case, intervals: PredictionIntervals | None = None
) -> Text:
    """Return a paragraph with a case's prediction, its decision, and its actual outcome."""
    prediction = page.prediction(case.prediction[case.output])
    text = f"The {page.quantity(case.output)} is {prediction}"
    if page.model.fit and (points := page.model.fit.card.points_at(case.prediction[case.output])):
        text += f", at {points:g} points"
    if case.decision:
        text += f", so the decision is {page.quoted(case.decision)}"
    if intervals and case.row in intervals.by_case:
        low, high = map(number, intervals.by_case[case.row])
        text += f", with a {percent(intervals.level)} interval from {low} to {high}"
    text += "."
    if case.actual is not None:
        target = page.data.target
        text += f" The actual {page.label(target)} is {page.cell(target, case.actual)}."
    if reasons := main_reasons(page, case):
        text += f" The model decides so mainly because {reasons}."
    return Text(text)


def _describe_what_if(page: Page, case: Case, what_if: WhatIfPrediction) -> Text:
    """Return a paragraph on the prediction with the values that the user asked to try."""
    changes = listing(
        f"{page.label(name)} set to {page.cell(name, value)}"
        for name, value in what_if.changes.items()
    )
    prediction = number(what_if.prediction[case.output])
    text = f"With {changes}, the {page.quantity(case.output)} would be {prediction}"
    if what_if.decision:
        text += f", and the decision {page.quoted(what_if.decision)}"
    return Text(f"{text}.", "caution")


def _explain(page: Page, case: Case) -> Iterator[Block]:
    """Yield what the local explainers say about a case, and a fold with the row's values."""
    contributions = [contribution for contribution, _ in _local_explanations(page)]
    for contribution in contributions:
        yield from contribution.opening(page, case)
    if any(contribution.panel for contribution in contributions):
        yield _figure(page, case, case.output, contributions)
        for output in _other_outputs(page, case):
            title = f"The same for {page.data.outputs[output]}"
            yield Fold(title, [_figure(page, case, output, contributions)])
    for contribution in contributions:
        yield from contribution.details(page, case)
    names = page.ranked_features[:_MAX_LISTED_VALUES]
    values = [(page.with_unit(name), page.cell(name, case.values[name])) for name in names]
    yield Fold("The row's values", [Table((), values)])


def _other_outputs(page: Page, case: Case) -> list[int]:
    """Return the other outputs, which are classes, for which a case also gets a figure.

    Among very many classes only the largest are plotted. A case whose own class is not one of those
    gets no further figures.
    """
    if case.output not in page.plotted_outputs:
        return []
    return [output for output in page.plotted_outputs if output != case.output]


def _figure(page: Page, case: Case, output: int, contributions: list[CaseContribution]) -> Block:
    """Return the explainers' charts for one output of a case, side by side."""
    charts = []
    captions = []
    for contribution in contributions:
        if contribution.panel:
            chart, caption = contribution.panel(page, case, output)
            captions.append(caption)
            if chart:
                charts.append(chart)
    if not charts:
        return Text(" ".join(captions), "note")
    legend = [
        Key(f"raises the {page.quantity(output)}", ORANGE, "box"),
        Key("lowers it", BLUE, "box"),
    ]
    return Figure(charts, " ".join(captions), legend)


def _closing_notes(page: Page) -> list[Block]:
    """Return a note on how the local explanations were computed, and their fact sheets."""
    titles_by_method: dict[str, list[str]] = {}
    notes = []
    sheets = []
    for contribution, record in _local_explanations(page):
        if contribution.title:
            titles_by_method.setdefault(path_name(record.path), []).append(contribution.title)
        if note := contribution.note(page):
            notes.append(note)
        if contribution.sheet:
            sheets.append(contribution.sheet)
    if not sheets:
        return []
    methods = [
        f"These were computed by {method}: {listing(titles)}."
        for method, titles in titles_by_method.items()
    ]
    text = " ".join([*methods, *notes])
    return [Text(text, "note"), fact_sheets(*sheets)]


def _local_explanations(page: Page) -> list[tuple[CaseContribution, Explanation]]:
    """Return the contribution and the record of each local explainer that ran."""
    explanations = []
    for name, record in page.explanations:
        if record and (contribution := EXPLAINERS[name].in_cases):
            explanations.append((contribution, record))
    return explanations

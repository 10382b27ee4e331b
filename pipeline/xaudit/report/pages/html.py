"""The self-contained HTML files, and the email's body."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from xaudit.analysis.display import anonymity
from xaudit.analysis.display.blocks import Block, Figure, Section, Table, Text, walk
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.analysis.schema.comparison import Comparison
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Provenance
from xaudit.analysis.schema.results import NewRows, Results, WhatIfPrediction
from xaudit.core.wording import listing, number
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.pages import (
    changes,
    conclusions,
    data,
    explanations,
    findings,
    index,
    measures,
    monitoring,
    page_one,
    performance,
    reproduction,
    selection,
    templating,
)
from xaudit.report.pages.templating import Branding


@dataclass(frozen=True)
class Site:
    """What all the pages of one run share."""

    results: Results
    origin: Provenance
    config: Config
    branding: Branding = field(default_factory=dict)
    images: ImageMaker = ImageMaker()
    signoffs: tuple[str, ...] = ()  # for a copy of the reports

    def page(self, model: str) -> Page:
        """Return the model's page for whatever may be mailed, which names nobody."""
        return Page(self._anonymous_results, self.origin, self.config, model, self.signoffs)

    def private_page(self, model: str) -> Page:
        """Return the model's page for files that are not mailed, which may name people."""
        return Page(self.results, self.origin, self.config, model, self.signoffs, is_private=True)

    @cached_property
    def _anonymous_results(self) -> Results:
        return anonymity.for_reports(self.results, self.config)

    def reports(self) -> dict[str, bytes]:
        """By file name: the index, and one report per model."""
        pages = list(map(self.page, self.results.models))
        if self.results.monitoring:
            (page,) = pages
            sections = _concluded(page, monitoring.sections(page))
            (whole_page,) = self._html((page, page.name, monitoring.summarise(page), sections))
            return dict.fromkeys(("index.html", f"{page.model.file}.html"), whole_page)
        contents: list[_Content] = [(pages[0], "All models", None, index.sections(pages))]
        for page in pages:
            whole = (measures.added(page, section) for section in _sections(page))
            contents.append((page, page.name, page_one.summarise(page), _concluded(page, whole)))
        names = ["index.html", *(f"{page.model.file}.html" for page in pages)]
        return dict(zip(names, self._html(*contents)))

    def of_new_rows(self, answer: NewRows) -> Page:
        audited = self.private_page(answer.model)
        own = {"explanations": answer.explanations, "failures": {}, "left_out": []}
        models = {answer.model: audited.model.model_copy(update=own)}
        results = self.results.model_copy(update={"models": models})
        return replace(audited, results=results, feature_order=tuple(audited.ranked_features))

    def new_rows(self, answer: NewRows) -> bytes:
        page, sections = self.of_new_rows(answer), []
        for case in page.record(Cases).cases:
            first, *rest = explanations.of_case(page, case)
            asked = [_supposed(page, case, one) for one in answer.what_ifs if one.row == case.row]
            title = f"Case {case.row + 1} ({page.row_name(case)})"
            sections.append(Section(f"row-{case.row}", title, [first, *asked, *rest]))
        if answer.notes:
            cautions = [Text(note, "caution") for note in answer.notes]
            sections.insert(0, Section("cautions", "Read this first", list(cautions)))
        origin = Table((), [("Model", answer.model), ("Run", answer.run)])
        sections.append(Section("notes", "Notes", [origin, *explanations.closing_notes(page)]))
        return self._html((page, "Why this case?", None, sections))[0]

    def comparison(self, comparison: Comparison) -> bytes:
        sections = []
        comparison = anonymity.in_comparison(comparison, self.results, self.config)
        for at, (name, change) in enumerate(comparison.models.items()):
            lines = changes.model_lines(name, change, self.config.report.labels)
            blocks: list[Block] = [
                changes.metrics(change),
                *map(Text, lines),
                *changes.migration(change),
            ]
            sections.append(Section(f"model-{at}", name, blocks, changes.conclusion(change)))
        sections.append(Section("data", "Data", list(map(Text, changes.data_lines(comparison)))))
        title = f"Changes since the run {comparison.baseline[:16]}"
        return self.plain(self.results.decisive[0], title, sections)

    def plain(self, model: str, subtitle: str, sections: list[Section]) -> bytes:
        return self._html((self.page(model), subtitle, None, sections))[0]

    def email(self, attached: list[str], too_large: list[str]) -> tuple[str, str]:
        """Plain text and HTML."""
        pages = list(map(self.page, self.results.decisive[:5]))
        values = {
            "page": pages[0],
            "summaries": list(
                map((monitoring if self.results.monitoring else page_one).summarise, pages)
            ),
            "attached": attached,
            "too_large": too_large,
            "failed": [name for name, model in self.results.models.items() if model.failures],
        }
        environment = templating.environment_for({})
        text = environment.overlay(autoescape=False).get_template("email.txt.j2").render(values)
        return text, environment.get_template("email.html.j2").render(values)

    def _html(self, *contents: "_Content") -> list[bytes]:
        charts = [first.chart for _, _, first, _ in contents if first and first.chart]
        for block in walk([section for *_, sections in contents for section in sections]):
            charts += block.charts if isinstance(block, Figure) else []
        images, environment = self.images(charts), templating.environment_for(self.branding)
        return [templating.html(environment, self.branding, images, *one) for one in contents]


_Content = tuple[Page, str, page_one.Summary | None, list[Section]]  # the text is its subtitle


def _concluded(page: Page, sections: Iterator[Section]) -> list[Section]:
    shown = (findings.illustrated(page, one) for one in sections if one.blocks)
    return [conclusions.drawn(page, one) for one in shown]


def _sections(page: Page) -> Iterator[Section]:
    about = [(name.capitalize(), text) for name, text in page.config.about if text]
    if any(page_one.shorten(text).endswith("…") for _, text in about):
        yield Section("about", "About the model, in full", [Table((), about)])
    for at, (title, text) in enumerate(page.config.report.sections.items()):
        yield Section(f"text-{at}", title, [Text(part.strip()) for part in text.split("\n\n")])
    yield findings.section(page)
    if page.model.fit and (changed := changes.section(page)):
        yield changed
    yield from (data.section(page), selection.section(page))
    if page.model.fit:
        yield from (performance.section(page), findings.evidence_section(page))
        yield from explanations.sections(page)
    yield reproduction.section(page)


def _supposed(page: Page, case: Case, what_if: WhatIfPrediction) -> Text:
    given = listing(
        f"{page.label(name)} set to {page.cell(name, new)}" for name, new in what_if.changes.items()
    )
    decision = f", and the decision {page.quoted(what_if.decision)}" if what_if.decision else ""
    quantity, value = page.quantity(case.output), number(what_if.prediction[case.output])
    return Text(f"With {given}, the {quantity} would be {value}{decision}.", "caution")

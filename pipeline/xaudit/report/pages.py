"""Puts sections together into self-contained HTML files, and writes the email's body."""

from collections.abc import Iterable, Iterator

from xaudit.config.schema import Config
from xaudit.report import templating
from xaudit.report.document import Block, Figure, Section, Table, Text, walk
from xaudit.report.gallery import Gallery
from xaudit.report.page import Page
from xaudit.report.sections import (
    cases,
    changes,
    data,
    effects,
    evidence,
    findings,
    importance,
    overview,
    performance,
    reproduction,
    selection,
    structure,
    summary,
)
from xaudit.report.templating import Branding
from xaudit.results.comparison import Comparison
from xaudit.results.data import show
from xaudit.results.manifest import Provenance
from xaudit.results.run import NewRows, Results
from xaudit.wording import listing, number

SECTIONS = (
    findings.section,
    changes.section,
    data.section,
    selection.section,
    performance.section,
    evidence.section,
    importance.section,
    effects.section,
    structure.own_section,
    structure.surrogate_section,
    cases.section,
    reproduction.section,
)
_WITHOUT_A_MODEL = (findings.section, data.section, selection.section, reproduction.section)


def render(
    results: Results, origin: Provenance, config: Config, branding: Branding, gallery: Gallery
) -> dict[str, bytes]:
    pages = [Page(results, origin, config, name) for name in results.models]
    contents: dict[str, tuple[Page, str, summary.Summary | None, list[Section]]] = {
        "index.html": (pages[0], "All models", None, _shown(overview.sections(pages), gallery))
    }
    for page in pages:
        first = summary.summarise(page)
        gallery.add([first.chart] if first.chart else [])
        sections = _shown(_sections(page), gallery)
        contents[f"{page.model.file}.html"] = page, page.name, first, sections
    images, environment = gallery.images(), templating.environment_for(branding)
    return {
        name: templating.html(environment, branding, images, *content)
        for name, content in contents.items()
    }


def render_new_rows(
    results: Results,
    answer: NewRows,
    origin: Provenance,
    config: Config,
    branding: Branding,
    gallery: Gallery,
) -> bytes:
    audited = Page(results, origin, config, answer.model)
    model = audited.model.model_copy(
        update={"explanations": answer.explanations, "failures": {}, "left_out": []}
    )
    page = Page(
        results.model_copy(update={"models": {answer.model: model}}), origin, config, answer.model
    )
    vars(page)["order"] = audited.order  # the run's order, not that of these few rows
    assert answer.explanations.cases is not None
    sections = []
    for case in answer.explanations.cases.cases:
        blocks: list[Block] = list(cases.explained(page, case))
        for supposed in (entry for entry in answer.what_ifs if entry.row == case.row):
            given = listing(
                f"{page.label(name)} set to {show(value)}"
                for name, value in supposed.changes.items()
            )
            decision = (
                f", and the decision {page.quoted(supposed.decision)}" if supposed.decision else ""
            )
            blocks.insert(
                1,
                Text(
                    f"With {given}, the {page.quantity(case.output)} would be "
                    f"{number(supposed.prediction[case.output])}{decision}.",
                    "caution",
                ),
            )
        sections.append(
            Section(f"row-{case.row}", f"Case {case.row + 1} ({page.row_id(case.id)})", blocks)
        )
    notes = [Text(note, "caution") for note in answer.notes]
    sections.append(
        Section(
            "notes",
            "Notes",
            [
                *notes,
                Table((), [("Model", answer.model), ("Run", answer.run)]),
                *cases.closing_notes(page),
            ],
        )
    )
    sections = _shown(sections, gallery)
    return templating.html(
        templating.environment_for(branding),
        branding,
        gallery.images(),
        page,
        "Why this case?",
        None,
        sections,
    )


def render_comparison(
    results: Results, comparison: Comparison, origin: Provenance, config: Config, branding: Branding
) -> bytes:
    sections = [Section("data", "Data", [Text(line) for line in changes.data_lines(comparison)])]
    for at, (name, change) in enumerate(comparison.models.items()):
        sections.append(
            Section(
                f"model-{at}",
                name,
                [Text(line) for line in changes.model_lines(name, change, config.report.labels)],
            )
        )
    page = Page(results, origin, config, results.decisive[0])
    return templating.html(
        templating.environment_for(branding),
        branding,
        {},
        page,
        f"Changes since the run {comparison.baseline[:16]}",
        None,
        sections,
    )


def render_email(
    results: Results, origin: Provenance, config: Config, attached: list[str], too_large: list[str]
) -> tuple[str, str]:
    """Plain text and HTML."""
    pages = [Page(results, origin, config, name) for name in results.decisive[:5]]
    values = {
        "page": pages[0],
        "summaries": [summary.summarise(page) for page in pages],
        "attached": attached,
        "too_large": too_large,
        "failed": [name for name, model in results.models.items() if model.failures],
    }
    environment = templating.environment_for({})
    text = environment.overlay(autoescape=False).get_template("email.txt.j2").render(values)
    return text, environment.get_template("email.html.j2").render(values)


def _sections(page: Page) -> Iterator[Section]:
    own = [
        Section(f"text-{at}", title, [Text(part.strip()) for part in text.split("\n\n")])
        for at, (title, text) in enumerate(page.config.report.sections.items())
    ]
    about = [(name.capitalize(), text) for name, text in page.config.about if text]
    if any(summary.shorten(text).endswith("…") for _, text in about):
        own.insert(0, Section("about", "About the model, in full", [Table((), about)]))
    yield from own
    for make in SECTIONS if page.model.fit else _WITHOUT_A_MODEL:
        if found := make(page):
            yield found


def _shown(sections: Iterable[Section], gallery: Gallery) -> list[Section]:
    """The gallery can draw one section's charts while the next is made."""
    made = []
    for section in sections:
        figures = [block for block in walk([section]) if isinstance(block, Figure)]
        gallery.add(chart for figure in figures for chart in figure.charts)
        made.append(section)
    return made

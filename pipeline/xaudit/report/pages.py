"""Puts sections together into self-contained HTML files, and writes the email's body."""

from collections.abc import Sequence

from xaudit.config.schema import Config
from xaudit.report import templating
from xaudit.report.chart import Chart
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
        "index.html": (pages[0], "All models", None, overview.sections(pages))
    }
    contents |= {
        f"{p.model.file}.html": (p, p.name, summary.summarise(p), _sections(p)) for p in pages
    }
    charts = [chart for _, _, _, sections in contents.values() for chart in _charts(sections)]
    charts += [first.chart for _, _, first, _ in contents.values() if first and first.chart]
    images, environment = gallery.images(charts), templating.environment_for(branding)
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
    return templating.html(
        templating.environment_for(branding),
        branding,
        gallery.images(_charts(sections)),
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


def _sections(page: Page) -> list[Section]:
    own = [
        Section(f"text-{at}", title, [Text(part.strip()) for part in text.split("\n\n")])
        for at, (title, text) in enumerate(page.config.report.sections.items())
    ]
    about = [(name.capitalize(), text) for name, text in page.config.about if text]
    if any(summary.shorten(text).endswith("…") for _, text in about):
        own.insert(0, Section("about", "About the model, in full", [Table((), about)]))
    return own + [
        found
        for make in (SECTIONS if page.model.fit else _WITHOUT_A_MODEL)
        if (found := make(page))
    ]


def _charts(sections: Sequence[Section]) -> list[Chart]:
    return [
        chart for block in walk(sections) if isinstance(block, Figure) for chart in block.charts
    ]

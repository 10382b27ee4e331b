"""Puts sections together into self-contained HTML files, and writes the email's body."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import PurePosixPath

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from xaudit.config.publishing import LOGO_TYPES
from xaudit.config.schema import Config
from xaudit.errors import ConfigError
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
from xaudit.results.comparison import Comparison
from xaudit.results.data import show
from xaudit.results.manifest import Provenance
from xaudit.results.run import NewRows, Results
from xaudit.wording import listing, number

Branding = Mapping[str, bytes]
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
    images, environment = gallery.images(charts), _environment(branding)
    return {
        name: _html(environment, branding, images, *content) for name, content in contents.items()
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
    return _html(
        _environment(branding),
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
    return _html(
        _environment(branding),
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
    environment = _environment({})
    text = environment.overlay(autoescape=False).get_template("email.txt.j2").render(values)
    return text, environment.get_template("email.html.j2").render(values)


def check_templates(branding: Branding) -> None:
    """So that a slip in a user's template stops the run before its work, not after."""
    for name in branding:
        if name.endswith(".j2"):
            with _blaming_templates(branding):
                _environment(branding).get_template(PurePosixPath(name).name)
    if any(name.endswith(".j2") for name in branding) and "branding/page.html.j2" not in branding:
        raise ConfigError(
            "report.templates: the folder needs a page.html.j2 that extends base.html.j2."
        )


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


def _environment(branding: Branding) -> jinja2.Environment:
    """Sandboxed, since a run folder, with its templates, may come from someone else."""
    files = {
        entry.name: entry.read_bytes()
        for entry in resources.files("xaudit.templates").iterdir()
        if entry.is_file()
    }
    files |= {
        PurePosixPath(name).name: content
        for name, content in branding.items()
        if name != "branding/base.html.j2"
    }
    environment = SandboxedEnvironment(
        loader=jinja2.FunctionLoader(lambda name: files[name].decode() if name in files else None),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.globals |= {
        "check_title": findings.TITLES.get,
        "why": findings.why,
        "evidence": findings.evidence,
        "waiver_note": findings.waiver_note,
    }
    return environment


@contextmanager
def _blaming_templates(branding: Branding) -> Iterator[None]:
    try:
        yield
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        if not any(name.endswith((".j2", ".css")) for name in branding):
            raise
        line = (
            f"{error.name}, line {error.lineno}: "
            if isinstance(error, jinja2.TemplateSyntaxError)
            else ""
        )
        raise ConfigError(f"report.templates: {line}{error}") from None


def _html(
    environment: jinja2.Environment,
    branding: Branding,
    images: Mapping[int, str],
    page: Page,
    subtitle: str,
    first: summary.Summary | None,
    sections: Sequence[Section],
) -> bytes:
    logo = next(
        (
            f"data:image/{kind};base64,{base64.b64encode(branding[name]).decode()}"
            for suffix, kind in LOGO_TYPES.items()
            if (name := f"branding/logo{suffix}") in branding
        ),
        None,
    )
    with _blaming_templates(branding):
        html = environment.get_template("page.html.j2").render(
            page=page,
            subtitle=subtitle,
            summary=first,
            sections=sections,
            logo=logo,
            image=lambda chart: images[id(chart)],
        )
    return html.encode(errors="replace")

"""Fills the Jinja templates: xaudit's own, or those of an organisation.

An organisation's branding is its logo and its templates, by their paths within a run's folder,
such as "branding/page.html.j2". Its templates take the place of ours that have the same name.
"""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import PurePosixPath

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from xaudit.analysis.display.blocks import INLINE_CODE, Figure, Link, Section, walk
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.publishing import LOGO_TYPES
from xaudit.core.errors import ConfigError
from xaudit.report.pages import findings, glossary
from xaudit.report.pages.page_one import Summary

Branding = Mapping[str, bytes]
NOTICE = "notice.html.j2"
_PAGE = "page.html.j2"
# Neither matches within a tag, since the glossary's links hold no date and no interval.
_DATE_OR_INTERVAL = re.compile(
    r"(?<![\w./-])\d{4}-\d\d(-\d\d)?(?![\w-])|\([-+]?[\d.,]{1,9}%? to [-+]?[\d.,]{1,9}%?\)"
)


@dataclass(frozen=True)
class Document:
    """The content of one HTML file."""

    page: Page
    subtitle: str
    sections: Sequence[Section]
    summary: Summary | None = None  # The content of its summary page, if it has one.
    related: Sequence[Link] = ()  # Links to the pages that belong with it.

    @property
    def charts(self) -> list[Chart]:
        """Return every chart that the document shows."""
        charts = []
        if self.summary and self.summary.chart:
            charts.append(self.summary.chart)
        for block in walk(self.sections):
            if isinstance(block, Figure):
                charts.extend(block.charts)
        return charts


def check(branding: Branding) -> None:
    """Raise a ConfigError if the user's templates do not compile, or none of them would be used.

    This lets a slip in a template stop a run before its work is done, and not after.
    """
    names = [PurePosixPath(path).name for path in branding if path.endswith(".j2")]
    if not names:
        return
    with _as_config_errors(branding):
        environment = _environment(branding)
        for name in names:
            environment.get_template(name)
    if _PAGE not in names and NOTICE not in names:
        raise ConfigError(
            "report.templates: the folder needs a page.html.j2 that extends base.html.j2."
        )


def render_documents(
    documents: Sequence[Document], images: Mapping[int, str], branding: Branding
) -> list[bytes]:
    """Return each document as an HTML file. `images` has each chart's data URI by its `id()`."""
    environment = _environment(branding)
    files = []
    for document in documents:
        variables = {
            "page": document.page,
            "subtitle": document.subtitle,
            "summary": document.summary,
            "related": document.related,
            "sections": [*document.sections, glossary.section()],
            "image": lambda chart: images[id(chart)],
        }
        files.append(_render(environment, _PAGE, branding, variables))
    return files


def render_without_run(title: str, subtitle: str, sections: Sequence[Section]) -> bytes:
    """Return an HTML file that belongs to no run, and so has no branding and no figures."""
    variables = {
        "page": {"title": title},
        "subtitle": subtitle,
        "summary": None,
        "related": (),
        "sections": [*sections, glossary.section()],
    }
    return _render(_environment({}), "plain.html.j2", {}, variables)


def render_notices(
    all_variables: Iterable[Mapping[str, object]], branding: Branding
) -> list[bytes]:
    """Return the HTML file of each notice to a person. The template is compiled only once."""
    environment = _environment(branding)
    return [_render(environment, NOTICE, branding, variables) for variables in all_variables]


def render_email(variables: Mapping[str, object]) -> tuple[str, str]:
    """Return an email's body as plain text and as HTML. The branding does not apply to it."""
    environment = _environment({})
    text_template = environment.overlay(autoescape=False).get_template("email.txt.j2")
    html_template = environment.get_template("email.html.j2")
    return text_template.render(variables), html_template.render(variables)


def _render(
    environment: jinja2.Environment, name: str, branding: Branding, variables: Mapping[str, object]
) -> bytes:
    """Return the template `name`, filled with the variables and the logo, in UTF-8."""
    with _as_config_errors(branding):
        text = environment.get_template(name).render(variables, logo=_logo(branding))
    return text.encode(errors="replace")


def _environment(branding: Branding) -> jinja2.Environment:
    """Return an environment with our templates and the user's.

    It is sandboxed, since a run's folder, with its templates, may come from someone else.
    """
    built_in = resources.files("xaudit.templates").iterdir()
    sources = {file.name: file.read_bytes() for file in built_in if file.is_file()}
    for path, content in branding.items():
        name = PurePosixPath(path).name
        if name != "base.html.j2":  # The user's page extends our base, which therefore stays.
            sources[name] = content

    def load(name: str) -> str | None:
        return sources[name].decode() if name in sources else None

    environment = SandboxedEnvironment(
        loader=jinja2.FunctionLoader(load),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["terms"] = lambda text: _with_code(text, glossary.linked)
    environment.filters["code"] = _with_code
    environment.filters["in_contents"] = _in_contents
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.globals |= {
        "title_of": findings.title_of,
        "why": findings.why,
        "evidence": findings.evidence,
        "waiver_note": findings.waiver_note,
    }
    return environment


def _with_code(text: str, as_html: Callable[[str], Markup] = escape) -> Markup:
    """Return a text as HTML in which backticks mark code. `as_html` converts the other parts."""
    parts = INLINE_CODE.split(text)  # Every second part was in backticks.
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if position % 2 else _kept_whole(as_html(part))
        for position, part in enumerate(parts)
    )


def _kept_whole(html: Markup) -> Markup:
    """Return HTML in which no line can break within a date or an interval."""
    return Markup(_DATE_OR_INTERVAL.sub(r'<span class="whole">\g<0></span>', str(html)))


def _in_contents(section: Section) -> list[Section]:
    """Return a section's subsections for the contents, without those of single features or rows."""
    subsections = [block for block in section.blocks if isinstance(block, Section)]
    return [inner for inner in subsections if not inner.id.startswith(("feature-", "row-"))]


@contextmanager
def _as_config_errors(branding: Branding) -> Iterator[None]:
    """Turn a template's error into a ConfigError, unless all templates are xaudit's own."""
    try:
        yield
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        if not any(path.endswith((".j2", ".css")) for path in branding):
            raise
        place = ""
        if isinstance(error, jinja2.TemplateSyntaxError):
            place = f"{error.name}, line {error.lineno}: "
        raise ConfigError(f"report.templates: {place}{error}") from None


def _logo(branding: Branding) -> str | None:
    """Return the logo as a data URI, or None if there is none."""
    for suffix, image_type in LOGO_TYPES.items():
        if content := branding.get(f"branding/logo{suffix}"):
            return f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"
    return None

"""Fills our templates, or an organisation's own."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import PurePosixPath

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from xaudit.analysis.display.blocks import Section
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.publishing import LOGO_TYPES
from xaudit.core.errors import ConfigError
from xaudit.report.pages import findings, glossary, page_one

Branding = Mapping[str, bytes]
NOTICE = "notice.html.j2"


def check(branding: Branding) -> None:
    """So that a slip in a user's template stops the run before its work, not after."""
    for name in branding:
        if name.endswith(".j2"):
            with _blaming_templates(branding):
                environment_for(branding).get_template(PurePosixPath(name).name)
    templates = {PurePosixPath(name).name for name in branding if name.endswith(".j2")}
    if templates and templates.isdisjoint({"page.html.j2", NOTICE}):
        raise ConfigError(
            "report.templates: the folder needs a page.html.j2 that extends base.html.j2."
        )


def environment_for(branding: Branding) -> jinja2.Environment:
    """Sandboxed, since a run folder, with its templates, may come from someone else."""
    ours = resources.files("xaudit.templates").iterdir()
    files = {entry.name: entry.read_bytes() for entry in ours if entry.is_file()}
    files |= {
        PurePosixPath(n).name: text for n, text in branding.items() if n != "branding/base.html.j2"
    }
    environment = SandboxedEnvironment(
        loader=jinja2.FunctionLoader(lambda name: files[name].decode() if name in files else None),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["terms"] = glossary.linked
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.globals |= {"check_title": findings.title, "why": findings.why}
    environment.globals |= {"evidence": findings.evidence, "waiver_note": findings.waiver_note}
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


def plain(title: str, subtitle: str, sections: Sequence[Section]) -> bytes:
    """A page that belongs to no run, and has no figures."""
    values = {"page": {"title": title}, "subtitle": subtitle, "summary": None}
    return filled("plain.html.j2", {}, values | {"sections": [*sections, glossary.section()]})


def filled(name: str, branding: Branding, values: Mapping[str, object]) -> bytes:
    with _blaming_templates(branding):
        text = environment_for(branding).get_template(name).render(values, logo=_logo(branding))
    return text.encode(errors="replace")


def _logo(branding: Branding) -> str | None:
    for suffix, kind in LOGO_TYPES.items():
        if content := branding.get(f"branding/logo{suffix}"):
            return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return None


def html(
    environment: jinja2.Environment,
    branding: Branding,
    images: Mapping[int, str],
    page: Page,
    subtitle: str,
    first: page_one.Summary | None,
    sections: Sequence[Section],
) -> bytes:
    with _blaming_templates(branding):
        text = environment.get_template("page.html.j2").render(
            page=page,
            subtitle=subtitle,
            summary=first,
            sections=[*sections, glossary.section()],
            logo=_logo(branding),
            image=lambda chart: images[id(chart)],
        )
    return text.encode(errors="replace")

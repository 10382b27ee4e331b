"""The pages of stored runs, which can be tested without fitting a model or drawing a chart."""

import html
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache

from tests.helpers import ROOT
from xaudit.analysis.display.blocks import Section, walk
from xaudit.report.pages import model_report
from xaudit.report.pages.html import Site
from xaudit.runs.folder import RunFolder

RELEASED = ROOT / "tests/released"
AUDIT = "format-1/run"  # The champion "tree" has warnings, and "boosted" fails on monotonicity.
MONITORED_MONTH = "format-1-two-months/february"  # It has a new warning on calibration.


@cache
def stored_site(name=AUDIT):
    """Return the site of a run under tests/released. Its images are left empty."""
    run = RunFolder(RELEASED / name)
    return Site(run.results, run.manifest, run.config, images=lambda charts: defaultdict(str))


def with_model(site, name, **fields):
    """Return a copy of a site in which one model's results have other fields."""
    models = site.results.models | {name: site.results.models[name].model_copy(update=fields)}
    return replace(site, results=site.results.model_copy(update={"models": models}))


def sections_of(site, model):
    """Return all sections and subsections of a model's report, by id."""
    blocks = walk(model_report.sections(site.page(model)))
    return {block.id: block for block in blocks if isinstance(block, Section)}


def text_of(page):
    """Return the text of an HTML file's content, without its tags and styles."""
    body = page.decode().partition("</style>")[2]
    return html.unescape(re.sub("<[^>]*>", "", body))

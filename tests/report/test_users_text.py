"""Users' text stays text wherever it is shown, and an organisation can make the report its own."""

import base64
import csv
import html
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import xaudit
from tests.helpers import config_file, mixed, saved
from tests.report.mail.servers import parsed
from tests.report.stored import stored_site
from xaudit.report.pages import templating

# Texts that mean something to HTML, matplotlib, Excel, a file system or Jinja.
LEVELS = ["<script>", "$5 - $10", "=1+1", "_x", "../x", "東京", "two\nlines", "{{ 7 * 7 }}"]
FEATURE = "<b>$a$</b>"
ADVERSE_CLASS = "@<i>bad"
MODEL = "../<m>"
OWN_FOOTER = (
    '{% extends "base.html.j2" %}{% block footer %}Internal: {{ page.title }}{% endblock %}'
)


def figure_texts(page):
    """Return every text in the images of an HTML page."""
    texts = set()
    for image in re.findall(r'"data:image/svg\+xml;base64,([^"]+)"', page):
        root = ElementTree.fromstring(base64.b64decode(image))
        texts.update(node.text for node in root.iter("{http://www.w3.org/2000/svg}text"))
    return texts


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    """Return an audit in which every name that a user can choose has special characters."""
    folder = tmp_path_factory.mktemp("odd")
    row = np.arange(800)
    level = row % len(LEVELS)
    frame = mixed(rows=800)[["age"]].assign(**{FEATURE: np.take(LEVELS, level)})
    frame["y"] = np.where((level == 2) | (frame.age > 70) | (row % 13 == 0), ADVERSE_CLASS, "good")
    config = config_file(
        folder,
        frame,
        name="<script>",
        models={MODEL: {"type": "tree", "params": {"max_leaf_nodes": 4}}},
        adverse=ADVERSE_CLASS,
        explain={"reasons": {"csv": True}},
        checks={"protected": FEATURE},
        about={"owner": "<script>"},
    )
    return xaudit.run(config, out=folder / "run")


@pytest.mark.slow
def test_it_stays_text_in_html_and_figures(odd_run):
    page = odd_run.reports[MODEL].read_text()
    index = (odd_run.folder / "index.html").read_text()
    assert not re.search("<script|<b>|<i>|<m>", page + index)
    assert all(text in html.unescape(page) for text in [*LEVELS, FEATURE])
    levels_on_one_line = {level.replace("\n", " ") for level in LEVELS}
    assert levels_on_one_line | {FEATURE} <= figure_texts(page)


@pytest.mark.slow
def test_it_stays_text_in_file_names_the_email_and_the_csv(odd_run):
    assert odd_run.reports[MODEL] == odd_run.folder / "m.html"

    message = parsed((odd_run.folder / "report.eml").read_bytes())
    body = message.get_body(["html"]).get_content()
    assert message["Subject"].endswith("<script>")
    assert "<script" not in body
    assert "&lt;script" in body

    with (odd_run.folder / "m.reasons.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)


@pytest.mark.slow
def test_an_organisation_gives_the_report_its_own_look_and_words(tmp_path):
    (tmp_path / "look").mkdir()
    saved(OWN_FOOTER, tmp_path, "look/page.html.j2")
    saved('<svg xmlns="http://www.w3.org/2000/svg"/>', tmp_path, "logo.svg")
    report = {
        "title": "Q3 review",
        "logo": "logo.svg",
        "templates": "look",
        "sections": {"Scope": "One.\n\nTwo."},
        "labels": {"income": "Net pay"},
        "units": {"income": "kEUR"},
        "mask": ["income"],
    }
    frame = mixed()[["income", "age", "y"]].copy()
    frame["income"] += 0.0123  # These digits give away any income that is shown.
    run = xaudit.run(config_file(tmp_path, frame, report=report), out=tmp_path / "run")

    page = run.reports["m"].read_text()
    for expected in ("Internal: Q3 review", 'class="logo"', "<h2>Scope</h2>", 'id="signoff"'):
        assert expected in page
    assert "Net pay (kEUR)" in figure_texts(page)
    assert not any("income" in text for text in figure_texts(page))
    cases = page.partition('id="cases"')[2]
    shown = cases + " ".join(figure_texts(cases))
    assert "(hidden)" in shown
    assert not re.search(r"\.\d123\b", shown)

    saved("{% block %}", tmp_path, "look/page.html.j2")
    with pytest.raises(xaudit.ConfigError, match="page.html.j2, line 1"):
        xaudit.run(tmp_path / "config.yaml", out=tmp_path / "other")


def test_a_template_overrides_one_block_and_keeps_the_rest():
    site = replace(stored_site(), branding={"branding/page.html.j2": OWN_FOOTER.encode()})
    page = site.reports()["tree.html"].decode()
    assert "Internal: Format 1" in page
    assert 'id="signoff"' in page


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("page.html.j2", b"\n{% block %}", "page.html.j2, line 2"),
        ("page.html.j2", b"\xff", "can't decode"),
        ("report.html.j2", b"", "needs a page.html.j2"),
    ],
)
def test_a_slip_in_a_template_is_a_config_error(name, content, message):
    with pytest.raises(xaudit.ConfigError, match=message):
        templating.check({f"branding/{name}": content})


def test_an_error_while_a_template_runs_is_a_config_error():
    site = replace(stored_site(), branding={"branding/page.html.j2": b"{{ 1 / 0 }}"})
    with pytest.raises(xaudit.ConfigError, match="report.templates: division by zero"):
        site.reports()

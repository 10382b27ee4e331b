"""Users' text stays text, an organisation can make the report its own, and sentences are true."""

import base64
import csv
import email.policy
import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import xaudit
from tests.helpers import config_file, mixed, saved
from xaudit.core import wording

LEVELS = ["<script>", "$5 - $10", "=1+1", "_x", "../x", "東京", "two\nlines", "{{ 7 * 7 }}"]
NAME = "<b>$a$</b>"


def figure_texts(page):
    images = re.findall(r'"data:image/svg\+xml;base64,([^"]+)"', page)
    roots = (ElementTree.fromstring(base64.b64decode(image)) for image in images)
    return {node.text for root in roots for node in root.iter("{http://www.w3.org/2000/svg}text")}


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder, level = tmp_path_factory.mktemp("hostile"), np.arange(800) % 8
    frame = mixed(rows=800)[["age"]].assign(**{NAME: np.take(LEVELS, level)})
    frame["y"] = np.where(
        (level == 2) | (frame.age > 70) | (np.arange(800) % 13 == 0), "@<i>bad", "good"
    )
    models = {"../<m>": {"type": "tree", "params": {"max_leaf_nodes": 4}}}
    settings = {
        "adverse": "@<i>bad",
        "explain": {"reasons": {"csv": True}},
        "checks": {"protected": NAME},
        "about": {"owner": "<script>"},
    }
    return xaudit.run(
        config_file(folder, frame, name="<script>", models=models, **settings), out=folder / "run"
    )


def test_in_html_and_figures(hostile):
    page = hostile.reports["../<m>"].read_text()
    for content in (page, (hostile.folder / "index.html").read_text()):
        assert not re.search("<script|<b>|<i>|<m>", content)
    assert all(text in html.unescape(page) for text in [*LEVELS, NAME])
    assert {level.replace("\n", " ") for level in LEVELS} | {NAME} <= figure_texts(page)


def test_in_file_names_the_email_and_the_csv(hostile):
    assert hostile.reports["../<m>"] == hostile.folder / "m.html"
    message = email.message_from_bytes(
        (hostile.folder / "report.eml").read_bytes(), policy=email.policy.default
    )
    body = message.get_body(["html"]).get_content()
    assert (
        message["Subject"].endswith("<script>") and "<script" not in body and "&lt;script" in body
    )
    with (hostile.folder / "m.reasons.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells and not any(cell.startswith(("=", "+", "@")) for cell in cells)


def test_an_organisations_own_report(tmp_path):
    (tmp_path / "look").mkdir()
    saved(
        '{% extends "base.html.j2" %}{% block footer %}Internal: {{ page.title }}{% endblock %}',
        tmp_path,
        "look/page.html.j2",
    )
    saved('<svg xmlns="http://www.w3.org/2000/svg"/>', tmp_path, "logo.svg")
    report = {
        "title": "Q3 review", "logo": "logo.svg", "templates": "look",
        "sections": {"Scope": "One.\n\nTwo."},
        "labels": {"income": "Net pay"}, "units": {"income": "kEUR"}, "mask": ["income"],
    }  # fmt: skip
    frame = mixed()[["income", "age", "y"]].assign(income=lambda f: f.income + 0.0123)
    run = xaudit.run(config_file(tmp_path, frame, report=report), out=tmp_path / "run")
    page = run.reports["m"].read_text()
    assert all(
        part in page
        for part in ("Internal: Q3 review", 'class="logo"', "<h2>Scope</h2>", 'id="signoff"')
    )
    assert "Net pay (kEUR)" in figure_texts(page) and not any(
        "income" in text for text in figure_texts(page)
    )
    cases = page.split('id="cases"')[1]
    shown = cases + " ".join(figure_texts(cases))
    assert "(hidden)" in shown and not re.search(r"\.\d123\b", shown)
    saved("{% block %}", tmp_path, "look/page.html.j2")
    with pytest.raises(xaudit.ConfigError, match="page.html.j2, line 1"):
        xaudit.run(tmp_path / "config.yaml", out=tmp_path / "other")


def test_sentences_quote_the_results(credit):
    page, model = credit.reports["boosted"].read_text(), credit.results["models"]["boosted"]
    auc, importance = model["metrics"]["roc_auc"], model["importance"]["shap"]
    assert f"{auc['value']:.3f} ({auc['low']:.3f} to {auc['high']:.3f})" in page
    top = max(importance, key=importance.get)
    assert f"{top} contributes most: {importance[top]:.3f} on average" in page
    curve = model["explanations"]["pdp"]["effects"]["Job"]
    highest, lowest = (curve["values"][pick(curve["mean"])] for pick in (np.argmax, np.argmin))
    assert re.search(
        rf"highest \S+ where Job is {highest}, and lowest \S+ where it is {lowest}", page
    )
    assert "compliant" not in page and not re.search(
        r"\b(nan|inf|None)\b", re.sub('base64,[^"]+|<pre .*?</pre>', "", page, flags=re.S)
    )


@pytest.mark.parametrize(
    ("function", "value", "text"),
    [
        (wording.number, 0.99996, "1.00"),
        (wording.number, 123456.7, "123,457"),
        (wording.number, -0.000123456, "-0.000123"),
        (wording.exact, 0.1 + 0.2, "0.3"),
        (wording.exact, 0.1234567890123, "0.1234567890123"),
        (wording.percent, 0.9999, "over 99.9%"),
        (wording.percent, 0.0001, "under 0.1%"),
    ],
)
def test_numbers_in_words(function, value, text):
    assert function(value) == text

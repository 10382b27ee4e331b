"""The reports of whole audits quote their results, and lead with what matters."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import xaudit
from tests.helpers import NO_EXPLAINER, ROOT, cli, config_file, mixed, read_json, text_in
from tests.report.stored import text_of
from xaudit.analysis.display.blocks import Figure, walk
from xaudit.analysis.display.chart import Line
from xaudit.analysis.display.colours import BLUE
from xaudit.report.pages import model_report
from xaudit.report.pages.findings import evidence
from xaudit.report.pages.html import Site
from xaudit.runs.folder import RunFolder

pytestmark = pytest.mark.slow


def page_one_of(report):
    """Return the HTML of a report up to its list of contents."""
    return report.read_text().partition("<nav")[0]


def test_sentences_quote_the_results(credit):
    page = credit.reports["boosted"].read_text()
    model = credit.results["models"]["boosted"]
    auc = model["metrics"]["roc_auc"]
    assert f"{auc['value']:.3f} ({auc['low']:.3f} to {auc['high']:.3f})" in text_in(page)

    importance = model["importance"]["shap"]
    top = max(importance, key=importance.get)
    assert f"{top} contributes most: {importance[top]:.3f} on average" in page

    curve = model["explanations"]["pdp"]["effects"]["Job"]
    highest = curve["values"][np.argmax(curve["mean"])]
    lowest = curve["values"][np.argmin(curve["mean"])]
    assert re.search(
        rf"highest \S+ where Job is {highest}, and lowest \S+ where it is {lowest}", page
    )


def test_no_sentence_claims_compliance_or_shows_an_undefined_number(credit):
    page = credit.reports["boosted"].read_text()
    assert "compliant" not in page
    without_images_and_code = re.sub('base64,[^"]+|<pre .*?</pre>', "", page, flags=re.DOTALL)
    assert not re.search(r"\b(nan|inf|None)\b", without_images_and_code)


def test_the_index_says_which_model_to_take(credit):
    index = (credit.folder / "index.html").read_bytes()
    recommendation = "The pick is “tree”, which has warnings on .*“logistic”, fails on fairness"
    assert re.search(recommendation, text_of(index))
    assert b'href="boosted.html#findings"><span class="badge fail"' in index


def test_every_raised_finding_links_to_a_chart(credit):
    page = credit.reports["boosted"].read_text()
    findings = RunFolder(credit.folder).results.models["boosted"].findings
    raised = [finding for finding in findings if finding.raised]
    assert raised
    for finding in raised:
        section_id = evidence(finding).removeprefix("#")
        section = page.partition(f'<section id="{section_id}">')[2].partition("</section>")[0]
        assert "<img" in section
        assert f"[{finding.id}]" in page


def test_page_one_names_each_cause_once_and_the_adverse_class(credit):
    page_one = page_one_of(credit.reports["boosted"])
    findings = RunFolder(credit.folder).results.models["boosted"].findings
    causes = [finding for finding in findings if finding.counts and not finding.follows]
    assert page_one.count('class="badge') == 5 < len(causes)
    assert "The 5 worst are below" in page_one
    assert "<dt>Adverse class</dt><dd>“bad”, which the model decides for 24.7% of" in page_one


def test_a_declined_case_gives_every_constraint(credit):
    text = text_of(credit.reports["boosted"].read_bytes())
    assert "Records, Marital and Age may not change; Seniority may only increase" in text
    assert "0.02 beyond the threshold of 0.5" in text
    assert "Principal reasons for the decision “bad”" in text


def test_a_single_trees_curve_jumps_at_its_own_cuts(credit):
    run = RunFolder(credit.folder)
    page = Site(run.results, run.manifest, run.config).page("tree")
    figures = [block for block in walk(model_report.sections(page)) if isinstance(block, Figure)]
    charts = {chart.alt: chart for figure in figures for chart in figure.charts}
    marks = charts["Partial dependence and ALE for Seniority"].marks
    blue_lines = [mark for mark in marks if isinstance(mark, Line) and mark.colour == BLUE]
    line = max(blue_lines, key=lambda line: len(line.x))  # The others are error bars.
    x = line.x[:-1]  # A line ends on NaN.
    jumps = np.abs(np.diff(line.y[:-1])) > 1e-12
    assert jumps.any()
    assert not np.diff(x)[jumps].any()
    assert set(x[1:][jumps]) <= set(page.explanations.tree.tree.cuts["Seniority"])


def test_the_input_of_a_derived_feature_gets_its_credit(tmp_path):
    X = np.random.default_rng(0).normal(size=(1500, 4)).round(3)
    frame = pd.DataFrame(X, columns=list("abcd")).eval("y = 5 * (a - b) + c + d / 2").round(3)
    models = {"m": {"type": "lightgbm", "params": {"n_estimators": 60}}}
    config = config_file(tmp_path, frame, data={"derived": {"net": "a - b"}}, models=models)
    run = xaudit.run(config, out=tmp_path / "run", only=["shap", "pdp"])

    model = run.results["models"]["m"]
    importance = model["importance"]["shap"]
    assert importance["net"] > importance["c"] > importance["a"]
    ranks = model["agreement"]["ranks"]["shap"]
    assert {ranks["a"], ranks["b"]} == {1, 2}
    assert not model["agreement"]["disputes"]
    for name in "ab":
        assert re.search(f"(As|where) {name} (goes|is) ", page_one_of(run.reports["m"]))


def test_a_feature_is_shown_for_the_class_that_it_moves(tmp_path):
    run = xaudit.run(ROOT / "configs/iris.yaml", out=tmp_path / "run", only=["pdp", "ale"])
    page_one = page_one_of(run.reports["tree"])
    assert re.search(r"average probability of v\w+ is [^<]* where petal width \(cm\) is", page_one)
    assert "to -0." not in page_one  # ALE itself ends below 0 for setosa.
    assert "Whatever" not in page_one


def bootstrapped_auc_changes(before, after):
    """Return the change in ROC AUC between two runs, on each of 300 resamples of their test."""
    old = dict(np.load(before / "models/m.test.npz"))
    new = dict(np.load(after / "models/m.test.npz"))
    row_count = len(new["y"])
    changes = []
    for rows in np.random.default_rng(0).integers(row_count, size=(300, row_count)):
        old_auc = roc_auc_score(old["y"][rows], old["predictions"][rows, 0])
        new_auc = roc_auc_score(new["y"][rows], new["predictions"][rows, 0])
        changes.append(new_auc - old_auc)
    return changes


@pytest.mark.parametrize(
    ("new_model", "judgement"),
    [
        ({"type": "tree"}, "is clearly worse"),
        ({"type": "linear", "params": {"C": 0.3}}, "may be chance"),
    ],
)
def test_a_comparison_opens_with_its_paired_verdict(tmp_path, new_model, judgement):
    def audit(name, model):
        config = config_file(tmp_path, mixed(rows=2000), models={"m": model})
        return xaudit.run(config, out=tmp_path / name, only=NO_EXPLAINER).folder

    before = audit("before", {"type": "linear"})
    after = audit("after", new_model)
    result = cli("compare", before, after, "--out", tmp_path / "changes")
    assert re.search(rf"ROC AUC went from \S+ to \S+, which {judgement}\.", result.stdout)

    auc = read_json(tmp_path / "changes/comparison.json")["models"]["m"]["metrics"]["roc_auc"]
    change = auc["difference"]
    assert change["value"] == pytest.approx(auc["after"]["value"] - auc["before"]["value"])
    expected_width = 2 * 1.96 * np.std(bootstrapped_auc_changes(before, after))
    assert change["high"] - change["low"] == pytest.approx(expected_width, rel=0.25)

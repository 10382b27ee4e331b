"""A report leads with what matters."""

import numpy as np
import pandas as pd

import xaudit
from tests.helpers import ROOT, config_file
from xaudit.report.pages.findings import evidence
from xaudit.runs.folder import RunFolder


def test_the_input_of_a_derived_feature_gets_its_credit(tmp_path):
    X = np.random.default_rng(0).normal(size=(1500, 4)).round(3)
    frame = pd.DataFrame(X, columns=list("abcd")).eval("y = 5 * (a - b) + c + d / 2").round(3)
    config = config_file(
        tmp_path,
        frame,
        data={"derived": {"net": "a - b"}},
        models={"m": {"type": "lightgbm", "params": {"n_estimators": 60}}},
    )
    run = xaudit.run(config, out=tmp_path / "run", only=["shap", "pdp"])
    model = run.results["models"]["m"]
    own, ranks = model["importance"]["shap"], model["agreement"]["ranks"]["shap"]
    assert own["net"] > own["c"] > own["a"]
    assert {ranks["a"], ranks["b"]} == {1, 2} and not model["agreement"]["disputes"]
    page_one = run.reports["m"].read_text().split("<nav")[0]
    assert "As a goes from" in page_one and "As b goes from" in page_one


def test_a_feature_is_shown_for_the_class_that_it_moves(tmp_path):
    run = xaudit.run(ROOT / "configs/iris.yaml", out=tmp_path / "run", only=["pdp"])
    page_one = run.reports["tree"].read_text().split("<nav")[0]
    assert "As petal width (cm) goes from 0.1 to 2.5, the average probability of v" in page_one
    assert "Whatever" not in page_one


def test_every_raised_finding_links_to_a_chart_and_page_one_names_each_cause_once(credit):
    page = credit.reports["boosted"].read_text()
    raised = [f for f in RunFolder(credit.folder).results.models["boosted"].findings if f.raised]
    for finding in raised:
        section = page.split(f'<section id="{evidence(finding)[1:]}">')[1].split("</section>")[0]
        assert "<img" in section and f"[{finding.id}]" in page
    page_one = page.split("<nav")[0]
    assert page_one.count('class="badge') == sum(f.counts and not f.follows for f in raised) == 5
    assert "<dt>Adverse class</dt><dd>bad; decided for 24.7% of" in page_one

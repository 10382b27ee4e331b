"""A report leads with what matters."""

import numpy as np
import pandas as pd

import xaudit
from tests.helpers import ROOT, config_file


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
    segments = run.results["models"]["tree"]["segments"]["worst"]
    assert segments and all(segment["ratio"]["value"] > 1 for segment in segments)

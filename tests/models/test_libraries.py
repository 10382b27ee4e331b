import json
import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import fitted, mixed, rows_of, schema_of, trained
from tests.models.trees.oracles import random_subject
from xaudit.explainers.shap import attribution
from xaudit.explainers.shap import compute as shap
from xaudit.explainers.shap.records import ShapSettings
from xaudit.models import fast_path
from xaudit.models.libraries.lightgbm import trees as lightgbm
from xaudit.models.libraries.xgboost import trees as xgboost
from xaudit.models.trees import path_shap


@pytest.mark.parametrize(
    ("name", "task", "params"),
    [
        *(
            ("lightgbm", "regression", {"objective": objective})
            for objective in (
                "l1",
                "huber",
                "fair",
                "quantile",
                "mape",
                "poisson",
                "gamma",
                "tweedie",
            )
        ),
        ("lightgbm", "regression", {"reg_sqrt": True}),
        ("lightgbm", "binary", {"sigmoid": 0.3}),
        ("lightgbm", "binary", {"objective": "cross_entropy"}),
        ("lightgbm", "binary", {"data_sample_strategy": "goss"}),
        ("gradient boosting", "binary", {"loss": "exponential"}),
        ("gradient boosting", "regression", {"loss": "absolute_error"}),
        ("gradient boosting", "multiclass", {"init": "zero"}),
        ("histogram", "regression", {"loss": "poisson"}),
        ("xgboost", "regression", {"objective": "reg:gamma"}),
        ("xgboost", "regression", {"objective": "count:poisson"}),
        ("xgboost", "multiclass", {"num_parallel_tree": 2, "subsample": 0.7}),
    ],
)
def test_every_link_reproduces_the_models_predictions(name, task, params):
    subject = random_subject(name, task, 1, params, tested=200)
    assert subject.predictor.path == "tree kernels"
    tolerance = 1e-5 if name == "xgboost" else 1e-9
    assert_allclose(subject.predictor.predict(subject.test.X), subject.predictions, tolerance)


def test_rf_contributions_add_up_to_the_prediction_not_to_the_raw_score():
    subject = random_subject("lightgbm rf", "regression", 0)
    found = attribution.by_fast_path(subject, subject.test.X, None)
    theirs = subject.model.estimator.predict(subject.model.encoder(subject.test.X))
    assert_allclose((found.base + found.values.sum(axis=1))[:, 0], theirs)


def test_xgboosts_intercept_is_read_with_and_without_brackets():
    booster = random_subject("xgboost", "binary", 0).model.estimator
    model = json.loads(booster.save_raw("json"))

    class Older:
        def save_raw(self, _):
            settings = model["learner"]["learner_model_param"]
            settings["base_score"] = settings["base_score"].strip("[]")
            return json.dumps(model)

    assert xgboost.convert(Older()).offset == xgboost.convert(booster).offset


@pytest.mark.parametrize("inside", [False, True])
def test_xgboosts_dart_weights_are_read_beside_and_inside_the_model(inside):
    booster = random_subject("xgboost", "regression", 0).model.estimator
    saved, weights = json.loads(booster.save_raw("json")), [1, 0.5, 0.25, 0.125]
    plain = saved["learner"]["gradient_booster"]
    if inside:
        plain["model"]["weight_drop"] = weights
    else:
        dart = {"name": "dart", "gbtree": plain, "weight_drop": weights}
        saved["learner"]["gradient_booster"] = dart

    weighted = xgboost.convert(SimpleNamespace(save_raw=lambda _: json.dumps(saved)))
    for tree, whole, weight in zip(weighted.trees, xgboost.convert(booster).trees, weights):
        assert whole.value.any()
        assert_allclose(tree.value, weight * whole.value)


def test_float32_rounding_passes_the_additivity_check():
    frame = mixed("regression")
    subject = trained(frame.assign(y=frame.y * 1e5), "xgboost", {"n_estimators": 60})
    found = shap.explain(subject, ShapSettings())
    assert found.path == "tree kernels" and found.additivity_error > 1e-3


def test_a_tree_without_a_split_goes_to_the_base_value():
    rows = rows_of(np.arange(8.0)[:, None], np.arange(8))
    found = shap.explain(fitted(schema_of(1), rows, rows, "lightgbm"), ShapSettings())
    assert found.base == [3.5] and not found.mean_absolute.any()


@pytest.mark.parametrize(
    ("kind", "params", "why"),
    [
        ("lightgbm", {"n_estimators": 3, "linear_tree": True}, "linear models"),
        ("xgboost", {"n_estimators": 3, "multi_strategy": "multi_output_tree"}, "vectors"),
        ("sklearn.neighbors.KNeighborsClassifier", {}, "neither a tree ensemble nor linear"),
    ],
)
def test_an_unsupported_model_takes_the_general_path_and_says_why(kind, params, why):
    subject = trained(mixed("multiclass").drop(columns="region"), kind, params)
    predictor, note = fast_path.choose(subject.model, subject.test.X, subject.predictions)
    assert predictor.path == "general" and why in note


def test_an_importer_that_drifts_from_its_library_is_caught(monkeypatch):
    subject, convert = trained(mixed(), "lightgbm", {"n_estimators": 5}), lightgbm.convert

    def flipped(booster):
        ensemble = convert(booster)
        trees = [replace(tree, missing_left=~tree.missing_left) for tree in ensemble.trees]
        return replace(ensemble, trees=trees)

    monkeypatch.setattr("xaudit.models.libraries.lightgbm.convert", flipped)
    predictor, note = fast_path.choose(subject.model, subject.test.X, subject.predictions)
    assert predictor.path == "general" and "differed from its predictions" in note


def test_values_that_do_not_add_up_are_replaced_by_the_general_ones(monkeypatch):
    subject, values = trained(mixed(rows=100), "lightgbm", {"n_estimators": 5}), path_shap.values
    monkeypatch.setattr(path_shap, "values", lambda *arguments: 1.001 * values(*arguments))
    found = shap.explain(subject, ShapSettings(background=8))
    assert found.path == "general" and found.additivity_error < 1e-12


def test_kernels_run_where_no_cache_folder_is_writable(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the way stops even root
    (tmp_path / "uses.py").write_text(
        "from xaudit.models.trees.jit import kernel\n"
        "@kernel\ndef twice(x): return 2 * x\nprint(twice(4))"
    )
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), f"{tmp_path}/uses.py/x")
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "uses.py"], env=os.environ | blocked
    )
    assert printed.strip() == b"8"


def test_one_against_all_scores_are_scaled_to_sum_to_one():
    subject = trained(
        mixed("multiclass"), "lightgbm", {"objective": "multiclassova", "n_estimators": 5}
    )
    own = subject.model.estimator.predict(subject.model.encoder(subject.test.X))
    assert_allclose(subject.predictor.predict(subject.test.X), own / own.sum(axis=1, keepdims=True))

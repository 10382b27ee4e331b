"""Exact explanations of explainable boosting machines, and of CatBoost with categories."""

import catboost
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier

import xaudit
from tests.helpers import mixed, trained

glassbox = pytest.importorskip("interpret.glassbox")

pytestmark = pytest.mark.filterwarnings("ignore:Missing values detected")
QUICK = {"outer_bags": 1, "max_rounds": 30, "max_bins": 32, "max_interaction_bins": 8, "n_jobs": 1}


def table(task):
    frame = mixed(task, 400).drop(columns="joined")
    frame["children"] = np.arange(len(frame)) % 2 * 3  # An EBM takes two numbers as levels.
    return frame.drop(columns="y"), frame["y"]


def ebm(task, interactions):
    X, y = table(task)
    is_regression = task == "regression"
    name = "ExplainableBoostingRegressor" if is_regression else "ExplainableBoostingClassifier"
    return getattr(glassbox, name)(interactions=interactions, **QUICK).fit(X, y), X


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_without_pairs_shap_values_are_an_ebms_own_terms(task):
    model, X = ebm(task, interactions=0)
    explainer = xaudit.Explainer(model, X)
    assert "tree kernels" in repr(explainer)
    rows = X[:20].assign(region=["mars", *X.region[1:20]], children=[1, 7, *X.children[2:20]])
    terms = model.eval_terms(rows).reshape(20, X.shape[1], -1)
    assert_allclose(explainer.shap(rows), np.hstack(list(np.moveaxis(terms, 2, 0))), atol=1e-9)


def test_an_ebms_pairs_are_exact_and_no_others_are_found():
    model, X = ebm("binary", interactions=[(0, 1), (1, 2)])
    explainer = xaudit.Explainer(model, X)
    assert "tree kernels" in repr(explainer) and is_classifier(model)
    shap = explainer.shap()
    assert_allclose(shap.sum(axis=1) + shap.attrs["base_value"], model.decision_function(X))
    sizes = explainer.interactions().abs().mean()
    pairs = {frozenset(pair) for pair in sizes.index[sizes > 1e-12] if len(set(pair)) == 2}
    assert pairs == {frozenset(X.columns[[0, 1]]), frozenset(X.columns[[1, 2]])}


def test_an_ebm_is_trained_with_its_levels_as_levels():
    subject = trained(mixed(), "ebm", QUICK | {"interactions": 2})
    assert subject.predictor.path == "tree kernels"
    assert (
        subject.model.estimator.feature_types_in_[subject.data.names.index("region")] == "nominal"
    )


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_an_audit_of_catboost_with_levels_has_its_exact_shap_values(task, tmp_path):
    X, y = table(task)
    X = X.fillna({"region": "unknown"})
    kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    levels = ["region", "owner"]
    model = kind(15, cat_features=levels, verbose=0, allow_writing_files=False).fit(X, y)
    config = {"data": {"target": "y"}, "split": {"test": 1}, "models": {"m": model}}
    run = xaudit.run(config, data=X.assign(y=y), out=tmp_path / "run", only=["shap"])
    shap = run.results["models"]["m"]["explanations"]["shap"]
    assert (shap["path"], shap["exact"], shap["rows"]) == ("model's own library", True, len(X))

    theirs = model.get_feature_importance(catboost.Pool(X, cat_features=levels), type="ShapValues")
    sizes = np.abs(theirs).mean(axis=0).reshape(-1, X.shape[1] + 1)[:, :-1]
    if task == "multiclass":
        sizes = pd.DataFrame(sizes, model.classes_.astype(str)).loc[run.results["data"]["classes"]]
    assert_allclose(np.transpose(shap["mean_absolute"]), sizes)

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
@pytest.mark.parametrize(("combined", "path"), [(1, "tree kernels"), (4, "model's own library")])
def test_an_audit_of_catboost_with_levels_has_its_exact_shap_values(task, combined, path, tmp_path):
    X, y = table(task)
    X = X.fillna({"region": "unknown"})
    kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    levels = ["region", "owner"]
    quiet = {"verbose": 0, "allow_writing_files": False}
    model = kind(15, cat_features=levels, max_ctr_complexity=combined, **quiet).fit(X, y)
    config = {"data": {"target": "y"}, "split": {"test": 1}, "models": {"m": model}}
    run = xaudit.run(config, data=X.assign(y=y), out=tmp_path / "run", only=["shap"])
    shap = run.results["models"]["m"]["explanations"]["shap"]
    assert (shap["path"], shap["exact"], shap["rows"]) == (path, True, len(X))

    theirs = model.get_feature_importance(catboost.Pool(X, cat_features=levels), type="ShapValues")
    sizes = np.abs(theirs).mean(axis=0).reshape(-1, X.shape[1] + 1)[:, :-1]
    if task == "multiclass":
        sizes = pd.DataFrame(sizes, model.classes_.astype(str)).loc[run.results["data"]["classes"]]
    assert_allclose(np.transpose(shap["mean_absolute"]), sizes)


def test_catboosts_splits_on_one_column_are_sets_of_levels_even_for_a_new_one():
    X, y = table("binary")
    X = X.fillna({"region": "unknown"}).astype({"children": int})
    levels = ["region", "owner", "children"]
    quiet = {"verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(40, cat_features=levels, **quiet).fit(X, y)
    explainer = xaudit.Explainer(model, X)
    assert "tree kernels" in repr(explainer)
    rows = X[:30].assign(region=["mars", *X.region[1:30]])
    pool = catboost.Pool(rows, cat_features=levels)
    theirs = model.get_feature_importance(pool, type="ShapValues")
    assert_allclose(explainer.shap(rows), theirs[:, :-1], atol=1e-10)


@pytest.mark.parametrize("positive", [0, 1])
def test_an_audit_shows_an_ebms_own_terms_and_pairs(positive, tmp_path):
    model, X = ebm("binary", interactions=[(0, 1)])
    _, y = table("binary")
    data = {"target": "y", "positive": model.classes_[positive]}
    config = {"data": data, "split": {"test": 1}, "models": {"m": model}}
    run = xaudit.run(config, data=X.assign(y=y), out=tmp_path / "run", only=["terms"])
    terms = run.results["models"]["m"]["explanations"]["terms"]["terms"]
    by_features = {tuple(term["features"]): term for term in terms}
    sign = 1 if positive else -1

    region = by_features["region",]
    bin_of_level = model.bins_[X.columns.get_loc("region")][0] | {None: 0}
    own = model.term_scores_[X.columns.get_loc("region")]
    expected = [sign * own[bin_of_level[level]] for level in region["values"][0]]
    assert_allclose(np.ravel(region["scores"]), expected)
    pair = by_features[tuple(X.columns[:2])]
    assert_allclose(pair["mean_absolute"], np.abs(model.eval_terms(X)[:, -1]).mean())
    assert "The term of income and age ranges from" in run.reports["m"].read_text()

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeRegressor

import xaudit
from tests.helpers import (
    NO_EXPLAINER,
    compute,
    fitted,
    load,
    mixed,
    rows_of,
    saved,
    schema_of,
    trained,
)
from xaudit.data.preparing import split
from xaudit.data.rows import TEST
from xaudit.models import training
from xaudit.models.fits import KeptFit

MODELS = {
    "boosted": {"type": "lightgbm", "grid": {"num_leaves": [3, 9]}, "early_stopping": 5},
    "xgb": {"type": "xgboost", "early_stopping": 3},
    "linear": {"type": "linear", "grid": {"C": [0.01, 1]}},
}


@pytest.mark.parametrize("selection", ["validation", "cross_validation"])
@pytest.mark.parametrize(
    "how",
    [
        {"method": "random"},
        {"method": "group", "column": "age"},
        {"method": "time", "column": "joined"},
    ],
)
def test_the_external_tests_labels_decide_no_score_champion_threshold_or_encoder(how, selection):
    frame = mixed().assign(key=lambda f: f.index * 7)
    tested = load(frame, how, id="key")[1].part == TEST
    flipped = frame.assign(y=frame.y.mask(tested, frame.y.map({"bad": "good", "good": "bad"})))
    settings = {"split": how, "selection": {"method": selection, "folds": 3}, "threshold": "f1"}
    first, second = (
        compute(f, NO_EXPLAINER, data={"id": "key"}, models=MODELS, resamples=20, **settings)
        for f in (frame, flipped)
    )
    assert first.champion == second.champion and first.data.classes == second.data.classes
    for name, model in first.models.items():
        other = second.models[name]
        assert model.metrics["roc_auc"].value > 0.6 > 0.4 > other.metrics["roc_auc"].value
        assert (model.selection, model.threshold) == (other.selection, other.threshold)
        if model.retraining.reverted == other.retraining.reverted:  # the one choice that it makes
            assert model.fit.card == other.fit.card


def test_the_external_tests_features_reach_no_encoder(tmp_path):
    frame = mixed()
    tests = frame[400:], frame[400:].assign(income=1e6, region="aaa")
    first, second = (
        compute(frame[:400], NO_EXPLAINER, data={"test": saved(test, tmp_path)}, models=MODELS)
        for test in tests
    )
    for name, model in first.models.items():
        assert model.selection == second.models[name].selection
    assert first.models["linear"].fit.card == second.models["linear"].fit.card


def test_scores_and_retraining_equal_scikit_learns():
    frame = mixed("regression").dropna()[["income", "age", "y"]]
    models = {
        "m": {"type": "tree", "grid": {"max_depth": [1, 3, 12]}},
        "stump": {"type": "tree", "params": {"max_depth": 1}},
    }
    results = compute(
        frame,
        NO_EXPLAINER,
        models=models,
        selection={"method": "cross_validation"},
        deployment_model=True,
    )
    rows, model = load(frame)[1], results.models["m"]
    seen, test = rows.of("train", "validation"), rows.of("test")
    folds = [tuple(map(np.flatnonzero, fold)) for fold in split.folds(seen, 5, False, False, 0)]
    trees = [DecisionTreeRegressor(max_depth=depth, random_state=0) for depth in (1, 3, 12)]
    for tree, candidate in zip(trees, model.selection.candidates):
        theirs = cross_val_score(
            tree, seen.X, seen.y, cv=folds, scoring="neg_root_mean_squared_error"
        )
        assert_allclose(candidate.fold_scores, -theirs)
    assert (results.champion, model.selection.best, results.deployment.rows) == ("m", 1, len(frame))
    scores = [
        root_mean_squared_error(test.y, trees[1].fit(r.X, r.y).predict(test.X))
        for r in (rows.of("train"), seen)
    ]
    assert_allclose([model.retraining.train_only, model.retraining.retrained], scores)
    assert model.metrics["rmse"].value == pytest.approx(scores[1])


@pytest.mark.parametrize(("shift", "reverted"), [(30, True), (0, False)])
def test_a_clearly_worse_retraining_is_reverted(tmp_path, shift, reverted):
    frame = mixed("regression")
    parts = {
        "validation": saved(frame[200:400].assign(y=frame.y + shift), tmp_path, "v.csv"),
        "test": saved(frame[400:], tmp_path, "t.csv"),
    }
    model = compute(frame[:200], NO_EXPLAINER, data=parts, models={"m": {"type": "linear"}}).models[
        "m"
    ]
    assert (model.retraining.reverted, model.fit.rows) == (reverted, 200 if reverted else 400)
    kept = model.retraining.train_only if reverted else model.retraining.retrained
    assert model.metrics["rmse"].value == kept


def test_weights_enter_the_fit():
    rows = rows_of([[0], [0], [1], [1]], [0, 10, 0, 10], [1, 3, 3, 1])
    for kind in ("linear", "tree"):
        assert_allclose(
            fitted(schema_of(1), rows, rows, kind).predictions[:, 0], [7.5, 7.5, 2.5, 2.5]
        )


@pytest.mark.parametrize(
    "kind",
    [
        "lightgbm",
        "xgboost",
        "linear",
        "random_forest",
        "hist_gradient_boosting",
        "sklearn.svm.LinearSVC",
    ],
)
def test_a_rows_score_does_not_depend_on_its_batch(kind):
    subject = trained(mixed(), kind)
    alone = [subject.model.predict(x[None])[0] for x in subject.test.X[:15]]
    assert_allclose(alone, subject.predictions[:15], rtol=1e-12)


def test_a_constant_model_says_so():
    frame = pd.DataFrame({"x": np.arange(30) * 1.5, "y": np.arange(30) * 0.7})
    model = compute(frame, models={"m": {"type": "lightgbm"}}).models["m"]
    assert "constant" in model.fit.warnings[0] and not model.failures and model.verdict != "pass"


@pytest.mark.parametrize("early_stopping", [None, 3])
def test_the_winner_is_not_fitted_twice_on_the_same_rows(early_stopping, tmp_path, monkeypatch):
    fits = []
    fit = training._Trainer.fit

    def counted_fit(trainer, rows, stopping, rounds):
        fits.append((str(trainer.params), rows.X.tobytes()))
        return fit(trainer, rows, stopping, rounds)

    def audit(folder):
        model = {"type": "lightgbm", "grid": {"num_leaves": [2, 8]}}
        config = {
            "data": {"target": "y"},
            "selection": {"method": "validation"},
            "models": {"m": model | {"early_stopping": early_stopping}},
        }
        options = {"out": tmp_path / folder, "cache": tmp_path / f"{folder}-cache"}
        return xaudit.run(config, data=mixed(), only=["shap"], **options).results["models"]["m"]

    monkeypatch.setattr(training._Trainer, "fit", counted_fit)
    reused = audit("reused")
    assert len(fits) == len(set(fits)) > 2
    monkeypatch.setattr(KeptFit, "of", lambda *_: None)
    assert audit("refitted")["retraining"] == reused["retraining"]

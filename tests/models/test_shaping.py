"""A model entry's `monotone`, `calibrate` and `drop`."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

import xaudit
from tests.checks.worlds import audit, clean, counted
from tests.helpers import config_file, load, mixed, rows_of
from xaudit.models import calibrating, fast_path, training
from xaudit.models.predictor import Edit, Predictor
from xaudit.models.settings import Shaping

TREES = ["lightgbm", "xgboost", "catboost", "hist_gradient_boosting", "random_forest", "tree"]


def fit(kind, task="binary", params=None, **shaping):
    schema, rows = load(mixed(task), derived={"ratio": "age / 2 + 1"} if "drop" in shaping else {})
    few = {"n_estimators": 25} if kind in TREES[:3] or kind == "random_forest" else {}
    given = kind, params or few, schema, rows.of("train"), 0
    return training.train(*given, shaping=Shaping(**shaping)).model, rows.of("test").X


def curves(model, X, at):
    """[value, row]"""
    grid = np.linspace(np.nanmin(X[:, at]), np.nanmax(X[:, at]), 40)
    moved = (np.where(np.arange(X.shape[1]) == at, value, X) for value in grid)
    return np.array([model.predict(one)[:, 0] for one in moved])


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("kind", TREES)
def test_monotone_holds_by_name_and_binds_nothing_else(kind, task):
    model, X = fit(kind, task, monotone={"income": "decreasing", "joined": "increasing"})
    income, age, joined = (np.diff(curves(model, X, at), axis=0) for at in (0, 1, 4))
    assert income.max() < 1e-9 and income.min() < 0 and joined.min() > -1e-9
    assert age.max() > 0
    assert np.diff(curves(fit(kind, task)[0], X, 4), axis=0).min() < -1e-9


@pytest.mark.parametrize("kind", [*TREES, "linear"])
def test_a_dropped_feature_and_what_is_made_of_it_have_no_effect(kind):
    model, X = fit(kind, drop=["age"])
    spreads = [np.ptp(curves(model, X, at), axis=0).max() for at in (0, 1, 5)]
    assert spreads[0] > 0 and spreads[1:] == [0, 0]


def test_the_calibrators_equal_their_references():
    generator = np.random.default_rng(0)
    truth = expit(generator.normal(size=40_000))
    said = expit(2 * logit(truth) + 1)[:, None]
    rows = rows_of(said, generator.random(len(truth)) < truth, generator.integers(1, 4, len(truth)))
    (line,) = calibrating.fit("sigmoid", rows, said)
    assert (line.slope, line.intercept) == pytest.approx((0.5, -0.5), abs=0.03)
    steps = IsotonicRegression().fit(said[:, 0], rows.y, sample_weight=rows.weights)
    found = calibrating.apply(calibrating.fit("isotonic", rows, said), said)
    assert found[:, 0] == pytest.approx(steps.predict(said[:, 0]), abs=1e-4)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibrating_cures_a_wrong_level(method):
    skewed = {"type": "linear", "params": {"class_weight": {"0": 1, "1": 4}}}
    frame = clean(0, 10_000)
    assert "calibration.level" in counted(audit(frame, models={"m": skewed}))
    assert counted(audit(frame, models={"m": skewed | {"calibrate": method}})) == {}


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("kind", ["lightgbm", "linear", "random_forest"])
def test_a_calibrated_model_keeps_the_kernels(kind, method, task):
    model, X = fit(kind, task, calibrate=method)
    fast, slow = (
        fast_path.choose(model, X, model.predict(X))[0],
        Predictor(model.schema, model.predict),
    )
    edit = Edit([0], np.array([[30.0], [70.0]]), np.repeat([[0], [1]], len(X), axis=1))
    assert fast.path != slow.path
    assert next(fast.what_if(X, [edit])) == pytest.approx(next(slow.what_if(X, [edit])), abs=1e-6)


def test_a_saved_model_keeps_its_shaping(tmp_path):
    shaped = {"type": "lightgbm", "calibrate": "sigmoid", "drop": ["owner"]}
    first = xaudit.run(config_file(tmp_path, mixed(), models={"m": shaped}), out=tmp_path / "a")
    again = config_file(tmp_path, mixed(), models={"m": {"path": "a/models/m.txt"}})
    second = xaudit.run(again, out=tmp_path / "b")
    assert first.verdict != "incomplete" != second.verdict
    stored = (np.load(run.folder / "models/m.test.npz")["predictions"] for run in (first, second))
    assert next(stored) == pytest.approx(next(stored))

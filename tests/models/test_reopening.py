"""Every trained model predicts as its library does, and the same once it is saved and opened."""

import catboost
import joblib
import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import load, saved, supplied
from tests.models.production.tables import TARGETS, X, data_options
from xaudit.data.workspace import Workspace
from xaudit.metrics.thresholds import UNSTATED
from xaudit.models import fast_path, fits
from xaudit.models.control import ControlRows
from xaudit.models.libraries.catalog import MODEL_TYPES
from xaudit.models.production.served import open_stored, suffix_of
from xaudit.models.production.stamps import Stamp
from xaudit.models.settings import Shaping

SMALL = {
    "lightgbm": {"n_estimators": 5},
    "xgboost": {"n_estimators": 5},
    "catboost": {"iterations": 5, "depth": 3, "learning_rate": 0.5},
    "random_forest": {"n_estimators": 3, "max_depth": 3},
    "hist_gradient_boosting": {"max_iter": 5},
    "tree": {"max_depth": 3},
}
EVERY_TYPE = [
    (kind, target, {})
    for kind in MODEL_TYPES
    for target in TARGETS
    if kind != "logistic" or target in ("binary", "multiclass")
]
OTHER_OBJECTIVES = [
    ("catboost", "regression", {"loss_function": "Poisson"}),
    ("catboost", "regression", {"objective": "Tweedie:variance_power=1.3"}),
    ("catboost", "regression", {"loss_function": "RMSEWithUncertainty"}),
    (
        "catboost",
        "regression",
        {"loss_function": "LogLinQuantile", "iterations": 200, "learning_rate": 0.02},
    ),
    ("catboost", "binary", {"loss_function": "CrossEntropy"}),
    ("xgboost", "binary", {"objective": "binary:logitraw"}),
    ("xgboost", "multiclass", {"objective": "multi:softmax"}),
    *(("xgboost", target, {"booster": "gblinear"}) for target in ("binary", "multiclass", "gamma")),
    ("xgboost", "binary", {"booster": "dart", "rate_drop": 0.5}),
    ("lightgbm", "regression", {"reg_sqrt": True}),
]


def in_its_library(file, design, classifies):
    """The saved file's predictions, as someone without xaudit gets them."""
    if file.suffix == ".txt":
        return lightgbm.Booster(model_file=file).predict(design)
    if file.suffix == ".json":
        return xgboost.Booster(model_file=file).predict(xgboost.DMatrix(design))
    if file.suffix == ".cbm":
        kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
        model = kind().load_model(file)
    else:
        model = joblib.load(file)
    return model.predict_proba(design) if classifies else model.predict(design)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "target", "params"), EVERY_TYPE + OTHER_OBJECTIVES, ids=str)
def test_a_trained_model_predicts_the_same_by_every_route(tmp_path, kind, target, params):
    file = saved(X.assign(y=TARGETS[target]), tmp_path)
    data, rows = load(file, **data_options(target))
    space = Workspace("", data, rows, 0, 1)
    test = space.part("test")
    fit, arrays = fits.fit(space, kind, SMALL.get(kind, {}) | params, None, ("train",), Shaping())
    predictions = arrays["predictions"]
    if not data.classes:
        assert predictions.mean() == pytest.approx(test.y.mean(), rel=0.35)

    # Explainers open the stage's bytes, and `monitor` and `explain` open the run's file.
    content = arrays["model"].tobytes()
    stamped = Stamp.of(fit.card, data, UNSTATED if target == "binary" else None).put_in(content)
    for stored in (content, stamped):
        model = open_stored(data, fit.card, stored, ControlRows.from_arrays(arrays))
        assert_array_equal(model.predict(test.X), predictions)

    model_file = saved(stamped, tmp_path, f"model.{suffix_of(fit.card)}")
    theirs = in_its_library(model_file, model.encoder(test.X), bool(data.classes))
    theirs = theirs.reshape(len(test), -1)
    if "RMSEWithUncertainty" in params.values():
        theirs = theirs[:, :1]
    if "LogLinQuantile" in params.values():
        theirs = np.exp(theirs)
    assert_allclose(predictions, theirs[:, -len(data.outputs) :], rtol=1e-6)

    as_loaded, _ = supplied(file, {"path": model_file}, **data_options(target))
    assert_allclose(as_loaded.predict(test.X), predictions, rtol=1e-12)

    predictor, note = fast_path.choose(model, test.X, predictions)
    assert predictor.path != "general" or "gblinear" in params.values(), note
    assert_allclose(predictor.predict(test.X), predictions, rtol=1e-5, atol=1e-9)

"""A loaded model must predict here what it predicts for its owner."""

import joblib
import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from tests.helpers import NO_EXPLAINER, compute, mixed, saved, supplied
from xaudit import ConfigError
from xaudit.models import fast_path

ORDER = ["owner", "region", "age", "income"]  # not the file's


def pipeline():
    steps = (SimpleImputer(), ["age", "income"]), (OneHotEncoder(), ["owner", "region"])
    return make_pipeline(
        make_column_transformer(*steps), LogisticRegression(solver="newton-cholesky")
    )


def as_categories(frame):
    X = frame[ORDER].astype({"owner": "category", "region": "category"})
    return X.assign(region=X.region.cat.reorder_categories(["west", "north", "south", "east"]))


def build(kind, frame, path):
    """Saves the model; returns its probabilities by sorted class, and the settings it needs."""
    classes, codes = np.unique(frame.y, return_inverse=True)
    X, numbers = as_categories(frame), frame[["age", "income"]].fillna(50)
    if kind == "lightgbm text":
        model = lightgbm.LGBMClassifier(n_estimators=8, min_data_per_group=5, verbose=-1).fit(
            X, codes
        )
        model.booster_.save_model(path)
        return model.predict_proba(X), {"classes": list(classes)}
    if kind == "xgboost json":
        model = xgboost.XGBClassifier(n_estimators=8, enable_categorical=True).fit(X, codes)
        path.write_bytes(model.get_booster().save_raw("json"))
        return model.predict_proba(X), {"classes": list(classes)}
    model, X = {
        "pipeline": (pipeline(), frame[ORDER]),
        "lightgbm pickle": (lightgbm.LGBMClassifier(n_estimators=8, verbose=-1), X),
        "histogram": (HistGradientBoostingClassifier(max_iter=8), X),
        "forest": (RandomForestClassifier(5), frame[["age", "income"]]),
        "tree": (DecisionTreeClassifier(max_depth=3), frame[["age", "income"]]),
        "unnamed logistic": (LogisticRegression(), numbers[["age"]].to_numpy()),
    }[kind]
    joblib.dump(model.fit(X, frame.y), path)
    return model.predict_proba(X), {"columns": ["age"]} if "unnamed" in kind else {}


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("pipeline", "closed form"),
        ("lightgbm text", "tree kernels"),
        ("lightgbm pickle", "tree kernels"),
        ("xgboost json", "tree kernels"),
        ("histogram", "tree kernels"),
        ("forest", "tree kernels"),
        ("tree", "tree kernels"),
        ("unnamed logistic", "closed form"),
    ],
)
def test_predictions_equal_the_owners(tmp_path, kind, path, task):
    frame, file = mixed(task), tmp_path / "model"
    expected, settings = build(kind, frame, file)
    options = {"positive": "bad"} if task == "binary" else {}
    model, rows = supplied(saved(frame, tmp_path), {"path": file, **settings}, **options)
    data = model.schema
    predictions = model.predict(rows.X)
    assert_allclose(predictions, expected[:, : len(data.outputs)], atol=1e-6)
    assert fast_path.choose(model, rows.X, predictions)[0].path == path


@pytest.mark.parametrize("kind", ["pipeline", "tree", "lightgbm text", "unnamed logistic"])
def test_it_is_audited_as_it_is_beside_a_challenger(tmp_path, kind):
    frame = mixed(rows=400)
    expected, settings = build(kind, frame, tmp_path / "model")
    models = {"live": {"path": tmp_path / "model", **settings}, "new": {"type": "linear"}}
    data = {"test": saved(frame[300:], tmp_path), "positive": "bad"}
    results = compute(frame[:300], models=models, data=data, explain={"shap": {"budget": 20_000}})
    live = results.models["live"]
    assert not results.failed and results.champion == "new" and live.selection is None
    assert live.metrics["log_loss"].value == pytest.approx(log_loss(frame.y[300:], expected[300:]))
    assert list(live.importance["shap"]) == list(frame.columns[:5])
    assert live.importance["shap"]["joined"] < 1e-12
    statuses = {f.status for f in live.findings if f.check in ("overfit", "overlap")}
    assert statuses == {"not_applicable"}


def test_a_mismatch_is_an_error_and_never_a_guess(tmp_path):
    frame, path = mixed(), tmp_path / "model"

    def refused(data, message):
        with pytest.raises(ConfigError, match=f"models.live: .*{message}"):
            compute(data, NO_EXPLAINER, models={"live": {"path": path}})

    build("lightgbm text", frame, path)
    refused(frame, "Say what they mean")
    refused(frame.assign(region=frame.region + "ern"), "none of the levels")
    build("pipeline", frame, path)
    refused(frame.drop(columns="age"), "needs the column 'age'")
    refused(frame.assign(region=frame.region + "ern"), "unknown categories")
    refused(mixed("regression"), "does not suit")
    joblib.dump(DecisionTreeClassifier().fit(frame[["age"]].assign(region=1), frame.y), path)
    refused(frame, "under `levels`")
    path.write_bytes(b"not a model")
    refused(frame, "not a joblib file")

"""Each form of a model is audited with its owner's predictions, and gets what it allows."""

import importlib
import shutil
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xaudit
from tests.helpers import ROOT, SHARED, cli, load, mixed, needs_shared, read_json, saved
from xaudit import ConfigError

FRAME = (
    mixed()
    .dropna()
    .drop(columns="joined")
    .assign(y=lambda f: 1 * (f.y == "bad"))
    .reset_index(drop=True)
)
X, Y, NUMBERS = FRAME.drop(columns="y"), FRAME.y, ["age", "income"]
QUICK = {
    "shap": {"budget": 5000, "interaction_rows": 0},
    "lime": {"samples": 200},
    "pdp": {"pairs": 0},
}
FUNCTION = """
import numpy as np
from scoring_slope import SLOPE
def predict(rows):
    return 1 / (1 + np.exp(SLOPE * (rows.income - 45) - (rows.region == "south")))
"""
CARD = """variable,bin,points
basepoints,,500
income,"[-inf,40)",-30
income,"[40,60)",0
income,"[60,inf)%,%missing",45
region,south,-20
region,other,5
"""


def pipeline():
    encoder = make_column_transformer(
        (OneHotEncoder(), ["region", "owner"]), ("passthrough", NUMBERS)
    )
    return make_pipeline(encoder, LogisticRegression(max_iter=1000)).fit(X, Y)


def audit(folder, spec, frame=FRAME, only=(), **config):
    config = {
        "split": {"test": 1},
        "resamples": 50,
        "explain": QUICK,
        "models": {"m": spec},
    } | config
    config["data"] = {"path": saved(frame, folder), "target": "y"} | config.get("data", {})
    run = xaudit.run(config, out=Path(tempfile.mkdtemp(dir=folder)), only=only)
    assert run.exit_code == 0, run.results["models"]["m"]["failures"]
    return run, np.load(run.folder / "models/m.test.npz")


def make(form, folder):
    """The model's settings, and its own probabilities."""
    path, model = folder / "model", pipeline()
    own = model.predict_proba(X)[:, 1]
    if form == "object":
        return model, own
    if form == "skops":
        pytest.importorskip("skops.io").dump(model, path)
    elif form == "mlflow":
        pytest.importorskip("mlflow.sklearn").save_model(
            model, path, pip_requirements=[], serialization_format="pickle"
        )
    elif form == "onnx":
        rows = X.astype(dict.fromkeys(NUMBERS, "float32"))
        path.write_bytes(
            pytest.importorskip("skl2onnx").to_onnx(model, rows[:1]).SerializeToString()
        )
    elif form == "onnx tensor":
        model, rows = LogisticRegression(), X[NUMBERS].to_numpy("float32")
        path.write_bytes(
            pytest.importorskip("skl2onnx")
            .to_onnx(model.fit(rows, Y), rows[:1])
            .SerializeToString()
        )
        return {"path": path, "columns": NUMBERS}, model.predict_proba(rows)[:, 1]
    elif form == "catboost":
        options = {"verbose": 0, "allow_writing_files": False, "cat_features": ["region", "owner"]}
        model = pytest.importorskip("catboost").CatBoostClassifier(10, **options).fit(X, Y)
        model.save_model(path)
        own = model.predict_proba(X)[:, 1]
    elif form.startswith("statsmodels"):
        sm = pytest.importorskip("statsmodels.api")
        plain = sm.Logit(Y, sm.add_constant(X[NUMBERS]))
        model = (
            sm.Logit.from_formula("y ~ income + C(region)", FRAME) if "formula" in form else plain
        )
        (results := model.fit(disp=0)).save(path)
        own = results.predict()
    else:
        saved("SLOPE = 0.1", folder, "scoring_slope.py")
        own = 1 / (1 + np.exp(0.1 * (X.income - 45) - (X.region == "south")))
        return {"function": f"{saved(FUNCTION, folder, 'scoring.py')}:predict"}, own
    return {"path": path}, own


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        "object",
        "skops",
        "mlflow",
        "onnx",
        "onnx tensor",
        "catboost",
        "statsmodels",
        "statsmodels formula",
        "function",
    ],
)
def test_a_form_predicts_explains_and_reproduces_as_its_own(tmp_path, form):
    spec, own = make(form, tmp_path)
    run, scores = audit(tmp_path, spec, only=["permutation", "counterfactuals"])
    assert_allclose(scores["predictions"][:, 0], own, atol=1e-6)
    assert_array_equal(scores["decisions"], own >= 0.5)
    assert run.results["models"]["m"]["importance"]["permutation"]["income"] > 0.05
    rows = saved(X[5:7], tmp_path, "new.csv")
    assert cli("explain", run.folder, "--rows", rows, "--out", tmp_path / "why").exit_code == 0
    cases = read_json(tmp_path / "why/explanation.json")["explanations"]["cases"]["cases"]
    assert_allclose([case["prediction"][0] for case in cases], own[5:7], atol=1e-6)
    assert cli("reproduce", run.folder).exit_code == 0


def test_what_a_function_reads_is_not_served_from_the_cache(tmp_path):
    text = "from pathlib import Path\nTOP = float(Path(__file__).with_name('top').read_text())\n"
    script = saved(text + "def f(rows): return TOP * (rows.income < 45) + 0.01", tmp_path, "s.py")
    for top in (0.6, 0.9):
        saved(str(top), tmp_path, "top")
        run, _ = audit(tmp_path, {"function": f"{script}:f"}, only=["pdp"])
        curve = run.results["models"]["m"]["explanations"]["pdp"]["effects"]["income"]
        assert np.ptp(curve["mean"]) == pytest.approx(top)


def test_a_scorecard_adds_up_its_points_and_must_say_which_way_they_point(tmp_path):
    spec = {"scorecard": saved(CARD, tmp_path, "card.csv"), "threshold": 505}
    with pytest.raises(ConfigError, match=r"classes: \[1, 0\]"):
        audit(tmp_path, spec)
    points = (
        500
        + np.select([X.income < 40, X.income < 60], [-30, 0], 45)
        + np.where(X.region == "south", -20, 5)
    )
    run, scores = audit(
        tmp_path, spec | {"classes": [1, 0], "logged": "points"}, FRAME.assign(points=points)
    )
    assert_array_equal(scores["predictions"][:, 0], -points)
    assert_array_equal(scores["decisions"], points < 505)
    model, page = run.results["models"]["m"], run.reports["m"].read_text()
    assert (
        set(model["impossible"]) == {"permutation", "surrogate"}
        and "log_loss" not in model["metrics"]
    )
    assert model["parity"]["differing"] == 0 and "probability of" not in page
    saved(CARD.replace("region,other,5\n", ""), tmp_path, "card.csv")
    with pytest.raises(ConfigError, match="of region is in no bin"):
        audit(tmp_path, spec)


@needs_shared
def test_compas_scores_show_the_published_error_rates(tmp_path):
    frame = pd.read_csv(SHARED / "real/compas.csv").rename(columns={"two_year_recid": "y"})
    run, _ = audit(
        tmp_path, {"scores": "decile_score", "threshold": 5}, frame, checks={"protected": "race"}
    )
    model = run.results["models"]["m"]
    groups = {g["name"]: g["errors"] for g in model["fairness"]["columns"]["race"]["groups"]}
    rates = [
        round(100 * rate, 2)
        for race in ("African-American", "Caucasian")
        for rate in groups[race].values()
    ]
    assert rates == [44.85, 27.99, 23.45, 47.72]
    assert model["metrics"]["roc_auc"]["value"] == pytest.approx(0.702, abs=5e-4)
    assert (
        "no model to ask" in run.reports["m"].read_text()
        and "decile_score" not in run.results["data"]["features"]
    )


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_column_of_scores_beside_a_challenger(tmp_path, task):
    frame = mixed(task)
    frame["s"] = frame.y + 3 if task == "regression" else np.where(frame.y == "bad", 0.75, 0.5)
    models = {"m": {"scores": "s"}, "new": {"type": "linear"}}
    run, _ = audit(tmp_path, None, frame, split={}, models=models)
    metrics = run.results["models"]["m"]["metrics"]
    assert (
        metrics["mae"]["value"] == pytest.approx(3)
        if task == "regression"
        else metrics["roc_auc"]["value"] == 1
    )
    assert "s" not in run.results["data"]["features"]


OWN = pipeline().predict_proba(X)[:, 1]
SOUTH, HUNDREDTH = (X.region == "south").to_numpy(), np.arange(len(X)) % 100 == 0


@pytest.mark.parametrize(
    ("logged", "status", "differing", "features"),
    [
        (OWN, "pass", 0, []),
        (OWN.round(4), "pass", 0, []),
        (np.floor(OWN * 1e4) / 1e4, "pass", 0, []),
        (OWN.astype("float32"), "pass", 0, []),
        (np.where(SOUTH, np.nan, OWN), "pass", 0, []),
        ((OWN + 0.001 * HUNDREDTH).round(4), "fail", HUNDREDTH.sum(), []),
        (np.where(HUNDREDTH, 0.5, OWN), "fail", HUNDREDTH.sum(), []),
        (OWN * (1 - 0.01 * SOUTH), "fail", SOUTH.sum(), ["region"]),
        (OWN.round(), "too_little_data", 0, []),
    ],
)
def test_parity(tmp_path, logged, status, differing, features):
    spec = {"path": pipeline(), "logged": "pd"}
    run, _ = audit(tmp_path, spec, FRAME.assign(pd=logged), ["coefficients"], split={})
    model = run.results["models"]["m"]
    (finding,) = (f for f in model["findings"] if f["check"] == "parity")
    assert (finding["status"], model["parity"]["differing"], finding["features"]) == (
        status,
        differing,
        features,
    )
    assert model["parity"]["rows"] == (~np.isnan(logged)).sum()
    for row in model["parity"]["worst"]:
        assert row["ours"] == pytest.approx(OWN[int(row["id"].split()[1]) - 2])
    assert f"<dt>Parity</dt><dd>{finding['summary'][:6]}" in run.reports["m"].read_text()


def test_drift_is_measured_against_a_development_file(tmp_path):
    later = saved(FRAME.assign(income=X.income + 25), tmp_path, "later.csv")
    run, scores = audit(tmp_path, pipeline(), only=["ice"], data={"test": later})
    (drift,) = (f for f in run.results["models"]["m"]["findings"] if f["check"] == "drift")
    assert (drift["status"], drift["features"], len(scores["keys"])) == ("warn", ["income"], len(X))
    with pytest.raises(ConfigError, match="no rows on which to train"):
        audit(tmp_path, {"type": "linear"})


@pytest.mark.parametrize(
    ("settings", "config", "message"),
    [
        ({}, {"threshold": 0.5}, "its own threshold, 0.2"),
        ({"threshold": 0.4}, {}, "its own threshold, 0.2"),
        ({"columns": NUMBERS[::-1]}, {}, "names 'age' itself"),
        ({}, {"data": {"drop": "age"}}, "under data.drop"),
    ],
)
def test_a_config_that_contradicts_the_model_is_an_error(tmp_path, settings, config, message):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(X[NUMBERS], Y)
    with pytest.raises(ConfigError, match=message):
        audit(tmp_path, {"path": model, **settings}, **config)


def test_columns_map_other_names_and_a_frames_own_types_are_kept(tmp_path):
    frame = FRAME.assign(
        age=pd.Categorical(X.age // 20, [3, 0, 2, 1]), owner=(X.owner == "yes").astype(object)
    )

    saved(
        "def f(r): return (r.age.cat.codes + 2 * (r.owner.map(repr) == 'True') + 1) / 9",
        tmp_path,
        "s.py",
    )
    config = {"data": {"target": "y"}, "split": {"test": 1}}
    models = {"m": {"function": f"{tmp_path}/s.py:f", "classes": [0, 1]}}
    models["n"] = {
        "path": (model := LogisticRegression().fit(X[["income"]].set_axis(["pay"], axis=1), Y)),
        "columns": "income",
    }
    run = xaudit.run(config | {"models": models}, data=frame, out=tmp_path / "run", only=["ice"])
    first, second = (
        np.load(run.folder / f"models/{name}.test.npz")["predictions"][:, 0] for name in "mn"
    )
    assert_allclose(first, (frame.age.cat.codes + 2 * (X.owner == "yes") + 1) / 9)
    assert_allclose(second, 1 / (1 + np.exp(-model.intercept_ - model.coef_[0] * X.income)))


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "linear", "catboost"])
def test_our_saved_models_reload_with_their_columns_levels_and_threshold(tmp_path, kind):
    frame, params = mixed(), {} if kind == "linear" else {"n_estimators": 10}
    run, before = audit(
        tmp_path, {"type": kind, "params": params}, frame, ["ice"], split={}, threshold="youden"
    )
    file = next(path for path in run.folder.glob("models/m.*") if path.suffix != ".npz")
    tested = frame.iloc[load(frame)[1].of("test").lines - 2, ::-1]
    kept = (tested.region != "east").to_numpy()  # so the levels get other codes
    spec = {"path": shutil.copy(file, tmp_path)}
    for positive in ("bad", "good"):
        _, after = audit(tmp_path, spec, tested[kept], ["ice"], data={"positive": positive})
        for name in ("predictions", "decisions"):
            assert_allclose(
                np.abs(after[name] - (positive == "good")), before[name][kept], atol=1e-6
            )


def test_a_model_saved_by_format_1_reloads_on_reordered_columns(tmp_path):
    run = ROOT / "tests/released/format-1/run"
    cases = read_json(run / "results.json")["models"]["boosted"]["explanations"]["cases"]["cases"]
    frame = mixed()[["region", "income", "y"]]
    frame.loc[0, ["region", "income"]] = [cases[0]["values"][name] for name in ("region", "income")]
    _, scores = audit(tmp_path, {"path": run / "models/boosted.txt"}, frame, ["ice"])
    assert_allclose(scores["predictions"][0], cases[0]["prediction"])


def test_settings_by_class_name_the_users_labels(tmp_path):
    frame, params = mixed()[["age", "y"]], {"class_weight": {"good": 4}}
    _, scores = audit(tmp_path, {"type": "linear", "params": params}, frame, ["ice"], split={})
    own = LogisticRegression(**params).fit(frame[["age"]], frame.y).predict_proba(frame[["age"]])
    assert scores["predictions"].mean() == pytest.approx(own[:, 0].mean(), abs=0.02)


def test_init_writes_a_config_for_a_model_and_validate_tries_it(tmp_path):
    joblib.dump(pipeline(), path := tmp_path / "model.joblib")
    data, config = saved(FRAME, tmp_path), tmp_path / "x.yaml"
    assert cli("init", data, "--target", "y", "--model", path, "--out", config).exit_code == 0
    assert "1 model" in cli("validate", config).stdout
    saved(FRAME.assign(region=X.region.str.upper()), tmp_path)
    assert "unknown categories" in cli("validate", config).stderr


@pytest.mark.parametrize("file", ["model.json", "model.joblib"])
def test_xgboost_is_asked_for_the_levels_that_it_garbles(tmp_path, file):
    levels = {"south": "süd", "north": "nörd", "east": "öst", "west": "west"}
    frame = FRAME.assign(region=X.region.map(levels))
    rows = frame[["income", "region"]].astype({"region": pd.CategoricalDtype(levels.values())})
    model = (
        pytest.importorskip("xgboost")
        .XGBClassifier(n_estimators=5, enable_categorical=True)
        .fit(rows, Y)
    )
    model.save_model(tmp_path / file) if "json" in file else joblib.dump(model, tmp_path / file)
    with pytest.raises(ConfigError, match="'region'.*under `levels`"):
        audit(tmp_path, {"path": tmp_path / file}, frame)
    _, scores = audit(
        tmp_path,
        {"path": tmp_path / file, "levels": {"region": [*levels.values()]}},
        frame,
        ["ice"],
    )
    assert_allclose(scores["predictions"][:, 0], model.predict_proba(rows)[:, 1], atol=1e-6)


def test_an_edit_to_a_class_in_a_pickle_is_not_served_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    text = "class Rule:\n  def predict(self, rows): return TOP * (rows.income < 45) + 0.01\nTOP = "
    saved(text + "0.6", tmp_path, "own_rule.py")
    joblib.dump(importlib.import_module("own_rule").Rule(), path := tmp_path / "model")
    for top in (0.6, 0.9):
        saved(f"{text}{top}", tmp_path, "own_rule.py")
        _, scores = audit(tmp_path, {"path": path}, only=["ice"])
        assert np.ptp(scores["predictions"]) == pytest.approx(top)

"""`xaudit.Explainer` gives the audit's numbers and the peers', in the caller's own terms."""

import json
import pickle

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaudit
from tests.helpers import ROOT, cli, mixed
from xaudit.models.wrapped.predictors import LookedUpInputs

GENERATOR = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income $ or $": GENERATOR.normal(50, 10, 400).round(1),
        "age": GENERATOR.integers(18, 80, 400),
        "region": pd.Categorical(GENERATOR.choice(["w", "e", "n"], 400), ["w", "e", "n"]),
        "owner": GENERATOR.random(400) < 0.4,
    },
    index=pd.Index([f"p{number}" for number in GENERATOR.permutation(400)], name="person"),
)
INCOME = X.columns[0]
SCORE = (X[INCOME] - 50) / 5 - (X.age - 50) / 20 * np.where(X.owner, 1, -1) + (X.region == "e")
Y = pd.Series(np.where(SCORE + GENERATOR.logistic(size=400) > 0, "late", "early"), X.index)
NUMBERS = X[[INCOME, "age"]]
BOOSTED = lightgbm.LGBMClassifier(n_estimators=20, min_child_samples=5, verbose=-1).fit(X, Y)
PREPARED = make_column_transformer((OneHotEncoder(), ["region"]), (StandardScaler(), [INCOME]))


@pytest.fixture(scope="module")
def explainer():
    return xaudit.Explainer(BOOSTED, X)


def test_shap_values_equal_lightgbms_own_and_keep_the_callers_labels(explainer):
    theirs = BOOSTED.predict(X, pred_contrib=True)
    ours = explainer.shap()
    assert_allclose(ours, theirs[:, :-1], atol=1e-12)
    assert ours.index.equals(X.index) and ours.columns.equals(X.columns)
    base_value = pytest.approx(theirs[0, -1])
    assert ours.attrs == {"base_value": base_value, "unit": "log-odds", "exact": True}
    assert_allclose(
        explainer.interactions().T.groupby(level=0, sort=False).sum().T, ours, atol=1e-9
    )


def test_other_rows_may_have_other_levels_and_another_order_of_columns(explainer):
    other = X[:5].assign(
        region=pd.Categorical(["n", "mars", None, "e", "e"]), age=[1, 2, 3, 4, 200]
    )
    ours = explainer.shap(other[other.columns[::-1]])
    assert_allclose(ours, BOOSTED.predict(other, pred_contrib=True)[:, :-1], atol=1e-12)
    assert ours.index.equals(other.index)
    assert_allclose(explainer.shap(X.iloc[7]), explainer.shap()[7:8])


def test_categories_in_another_order_than_in_training_keep_their_meaning():
    reordered = X.assign(region=X.region.cat.reorder_categories(["w", "n", "e"]))
    explainer = xaudit.Explainer(BOOSTED, reordered[reordered.region == "w"])
    theirs = BOOSTED.predict(X, pred_contrib=True)[:, :-1]
    assert_allclose(explainer.shap(reordered), theirs, atol=1e-12)


def probability(model):
    return lambda rows: model.predict_proba(rows)[:, 1]


def fitted_models():
    """Yield each kind of model with its rows, and the function that its explainer must equal."""
    is_late = Y == "late"
    yield BOOSTED, X, probability(BOOSTED)
    yield BOOSTED.booster_, X, BOOSTED.booster_.predict
    for model in (
        xgboost.XGBClassifier(n_estimators=8, enable_categorical=True),
        catboost.CatBoostClassifier(
            8, cat_features=["region"], verbose=0, allow_writing_files=False
        ),
        make_pipeline(PREPARED, LogisticRegression()),
        make_pipeline(PREPARED, KNeighborsClassifier()),
    ):
        yield model.fit(X, is_late), X, probability(model)
    forest = RandomForestRegressor(5, max_depth=4, random_state=0).fit(NUMBERS, SCORE)
    yield forest, NUMBERS, forest.predict
    ridge = RidgeClassifier().fit(NUMBERS, Y)
    yield ridge, NUMBERS, ridge.decision_function

    def function(rows):
        return rows[INCOME] * rows.owner + rows.age * (rows.region == "n")

    yield function, X, function


@pytest.mark.parametrize("case", list(fitted_models()), ids=lambda case: type(case[0]).__name__)
def test_every_kind_of_model_gives_its_own_curves_and_shap_values_that_add_up(case):
    model, rows, predict = case
    explainer = xaudit.Explainer(model, rows)
    curve = explainer.partial_dependence(INCOME, points=4)
    by_hand = [np.mean(predict(rows.assign(**{INCOME: value}))) for value in curve["value"]]
    assert_allclose(curve["prediction"], by_hand, rtol=1e-5)
    shap = explainer.shap(rows[:3])
    total = shap.sum(axis=1) + shap.attrs["base_value"]
    summed = expit(total) if shap.attrs["unit"] == "log-odds" else total
    assert_allclose(summed, predict(rows[:3]), rtol=1e-5, atol=1e-9)


def test_a_models_file_a_matrix_and_further_columns_are_taken_too(explainer, tmp_path):
    joblib.dump(BOOSTED, tmp_path / "model.joblib")
    from_file = xaudit.Explainer(tmp_path / "model.joblib", X.assign(note="x"))
    pd.testing.assert_frame_equal(from_file.shap(), explainer.shap())
    on_matrix = xaudit.Explainer(lambda rows: 2 * rows[:, 1], NUMBERS.to_numpy())
    assert_allclose(on_matrix.shap(NUMBERS.to_numpy()[:4])["x1"], 2 * (X.age[:4] - X.age.mean()))


def test_a_function_gets_its_columns_in_their_own_types():
    rows = pd.DataFrame(
        {
            "when": pd.date_range("2025-03-28", periods=60, freq="7h", tz="Europe/Berlin"),
            "band": pd.cut(np.arange(60), 3),
            "count": pd.array([None, *range(59)], "Int64"),
            7: np.arange(60, dtype="float32") / 3,
        }
    )

    def function(given):
        assert given.dtypes.equals(rows.dtypes)
        return given.when.dt.hour + given.band.cat.codes + given["count"].isna() + given[7]

    explainer = xaudit.Explainer(function, rows)
    assert set(explainer.partial_dependence("when")["value"]) <= set(rows.when)
    assert explainer.partial_dependence("band")["value"].tolist() == list(rows.band.cat.categories)
    assert list(explainer.shap(rows[:2]).columns) == list(rows.columns)


def test_the_callers_model_is_left_as_it_was():
    data = xgboost.DMatrix(NUMBERS, X.region.cat.codes)
    booster = xgboost.train({"objective": "multi:softmax", "num_class": 3}, data, 3)
    before = pickle.dumps(booster)
    shap = xaudit.Explainer(booster, NUMBERS).shap()
    assert pickle.dumps(booster) == before
    assert_allclose(shap["2"], booster.predict(data, pred_contribs=True)[:, 2, :-1], atol=1e-5)


def test_regions_a_decomposition_and_ice_of_a_known_function():
    explainer = xaudit.Explainer(lambda rows: (rows.age - 49) * (2.0 * rows.owner - 0.8), X)
    assert explainer.decomposition()["features"][0] == ("age", "owner")
    regions = explainer.regions("age").groupby("region")
    assert sorted(regions["rows"].first()) == sorted(X.owner.value_counts())
    assert set(explainer.regions(INCOME)["region"]) == {"all rows"}
    for label, curve in explainer.ice("age", ["p3", "p9"]).groupby("row"):
        assert_allclose(curve["prediction"], (curve["value"] - 49) * (2 * X.owner[label] - 0.8))


def test_a_counterfactual_turns_the_models_own_decision(explainer):
    options = explainer.counterfactuals("p3", immutable=["age"])
    assert options.attrs["status"] == "proven_minimal"
    assert "age" not in set(options["feature"])
    for _, changes in options.groupby("option"):
        changed = X.loc[["p3"]].assign(**dict(zip(changes["feature"], changes["after"])))
        changed = changed.astype(X.dtypes)
        assert BOOSTED.predict(changed) != BOOSTED.predict(X.loc[["p3"]])
        assert BOOSTED.predict_proba(changed)[0, 1] == pytest.approx(changes["prediction"].iloc[0])
    pd.testing.assert_frame_equal(explainer.lime(X.loc["p3"]), explainer.lime("p3"))


@pytest.mark.parametrize("target", [Y, X.region.astype(str)], ids=["binary", "multiclass"])
def test_every_plot_is_a_figure_that_can_be_drawn(target):
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, target)
    explainer = xaudit.Explainer(model, X)
    plots = [("partial_dependence", "region"), ("ale", INCOME), ("ice", "age"), ("regions", "age")]
    plots += [("shap",), ("shap", "owner"), ("permutation", target), ("decomposition",)]
    for arguments in [*plots, ("lime", "p3")]:
        figure = explainer.plot(*arguments)
        assert isinstance(figure, Figure)
        assert any(axes.has_data() for axes in figure.axes), arguments[0]
        assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.ale("agee"), "Did you mean 'age'"),
        (lambda e: e.ale("age", bin=3), "Did you mean 'bins'"),
        (lambda e: e.counterfactuals("p3", immutable=["Incme"]), "no column 'Incme'"),
        (lambda e: e.counterfactuals("p3", percent=5), "goals of a regression"),
        (lambda e: e.lime(3), "no row with the label 3"),
        (lambda e: e.permutation(), "needs the targets"),
        (lambda e: e.permutation(Y == "late"), "not one of the classes"),
        (lambda e: e.permutation(Y.sort_index()), "another order"),
        (lambda e: e.shap(X.drop(columns="age")), "no column 'age'"),
        (lambda e: xaudit.Explainer(BOOSTED, X.drop(columns="age")), "needs the column 'age'"),
        (lambda e: xaudit.Explainer(BOOSTED, X[:0]), "no rows"),
        (lambda e: xaudit.Explainer(3, X), "no model"),
        (lambda e: xaudit.Explainer(lambda rows: GENERATOR.random(len(rows)), X), "may be random"),
        (lambda e: xaudit.Explainer(lambda rows: rows.age.rank(), X), "depend on the other rows"),
    ],
)
def test_a_mistake_gets_a_clear_error(explainer, call, message):
    with pytest.raises(xaudit.XauditError, match=message):
        call(explainer)


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    """Return the audit of a model that is handed in, with its external test."""
    config = {
        "data": {"target": "y", "positive": "late"},
        "models": {"m": BOOSTED},
        "resamples": 50,
    }
    config["checks"] = {"floors": {"roc_auc": 0.9999}}
    frame = X.assign(y=Y).reset_index(drop=True)
    only = ["shap", "pdp", "ale", "permutation", "lime"]
    out = tmp_path_factory.mktemp("audit") / "run"
    return xaudit.run(config, data=frame[:200], test=frame[200:], out=out, only=only), frame[200:]


def test_an_explainer_gives_the_audits_numbers_for_the_same_rows(audit):
    run, test = audit
    stored = run.results["models"]["m"]["explanations"]
    direct = xaudit.Explainer(BOOSTED, test)
    for explainer, y in ((run.explainer(), None), (direct, test.y)):
        assert_allclose(explainer.shap().abs().mean(), np.ravel(stored["shap"]["mean_absolute"]))
        for method, key in ((explainer.partial_dependence, "pdp"), (explainer.ale, "ale")):
            expected = np.ravel(stored[key]["effects"]["age"]["mean"])
            assert_allclose(method("age")["prediction"], expected)
        rise = stored["permutation"]["single"]["age"]["difference"]
        assert explainer.permutation(y).loc["age"].tolist() == pytest.approx(list(rise.values()))
        assert explainer.decomposition().attrs["main"] == pytest.approx(
            stored["decomposition"]["main"]
        )
    case = stored["lime"]["cases"][0]
    weights = run.explainer().lime(test.iloc[case["row"]])["weight"]
    assert_allclose(weights, [condition["weight"] for condition in case["conditions"]])


def test_a_run_gives_its_findings_and_metrics_as_tables(audit):
    run, _ = audit
    stored = run.results["models"]["m"]
    assert run.findings["id"].tolist() == [finding["id"] for finding in stored["findings"]]
    auc = run.metrics.set_index("metric").loc["roc_auc", ["value", "low", "high"]]
    assert auc.to_dict() == stored["metrics"]["roc_auc"]
    assert "floors.roc_auc" in run._repr_html_()
    assert cli("reproduce", run.folder).exit_code == 0


def test_a_run_without_its_rows_has_no_explainer(tmp_path):
    config = {"data": {"target": "y"}, "models": {"m": {"type": "linear"}}, "store_rows": False}
    run = xaudit.run(config, data=mixed(), out=tmp_path / "run", only=["coefficients"])
    with pytest.raises(xaudit.DataError, match="does not keep its test set"):
        run.explainer()


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "docs/explainer.ipynb").read_text())["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["run"].reports["boosted"].is_file()


def test_a_few_rows_get_the_shap_values_that_they_have_among_many():
    scaled = make_pipeline(StandardScaler(), RandomForestRegressor(5, max_depth=4, random_state=0))
    scaled.fit(NUMBERS, SCORE)
    among_all = xaudit.Explainer(scaled, NUMBERS).shap()
    assert_allclose(xaudit.Explainer(scaled, NUMBERS[:1]).shap(), among_all[:1], atol=1e-12)


def test_no_feature_is_credited_with_a_level_that_the_rows_lack():
    rows = pd.DataFrame({"idle": np.arange(90.0) % 2, "region": list("abc") * 30})
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    model = make_pipeline(encoder, RandomForestRegressor(5, random_state=0))
    model.fit(rows, 10 * (rows.region == "c") + (rows.region == "b"))
    shown = rows[rows.region != "c"]
    shap = xaudit.Explainer(model, shown).shap()
    assert_allclose(shap["idle"], 0, atol=1e-12)
    assert_allclose(shap["region"] + shap.attrs["base_value"], model.predict(shown), atol=1e-12)


def test_a_network_behind_transformers_gives_its_own_curve_at_any_value():
    rows = X[[INCOME, "age", "region"]].dropna().astype({"region": str})
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder=StandardScaler())
    model = make_pipeline(encoder, MLPRegressor(hidden_layer_sizes=8, tol=10, random_state=0)).fit(
        rows, rows.age
    )
    explainer = xaudit.Explainer(model, rows)
    assert isinstance(explainer._subject.predictor, LookedUpInputs)
    curve = explainer.partial_dependence("age", grid={"age": [rows.age.iloc[0], 500]})
    by_hand = [model.predict(rows.assign(age=value)).mean() for value in curve["value"]]
    assert_allclose(curve["prediction"], by_hand, rtol=1e-12)


@pytest.mark.parametrize("method", ["partial_dependence", "ale"])
def test_curves_are_the_same_whether_asked_for_first_or_later(method):
    first = getattr(xaudit.Explainer(BOOSTED, X), method)("age")
    curve_of = getattr(xaudit.Explainer(BOOSTED, X), method)
    curve_of(INCOME)
    pd.testing.assert_frame_equal(curve_of("age"), first, rtol=1e-12)

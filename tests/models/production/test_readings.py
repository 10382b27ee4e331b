"""What a model's file says is followed. What it leaves open is asked for, if it is in doubt."""

import catboost
import joblib
import lightgbm
import mlflow.models
import mlflow.onnx
import mlflow.pyfunc
import mlflow.sklearn
import mlflow.xgboost
import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
import statsmodels.api as sm
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from statsmodels.miscmodels.ordinal_model import OrderedModel

from tests.helpers import SHARED, needs_shared, saved
from tests.models.production.tables import (
    ROWS,
    SIGNAL,
    TARGETS,
    WORDS,
    X,
    Y,
    loaded,
    predictions_of,
)
from xaudit import ConfigError
from xaudit.metrics.by_row import decide
from xaudit.models import fast_path

pytestmark = pytest.mark.filterwarnings("ignore")
ARRAY = X.to_numpy("float32")
GRADES = np.array(["low", "mid", "high"])[TARGETS["multiclass"]]
RISK = "1 / (1 + np.exp(0.8 * rows.pay - 1.6 * rows.debt))"
PROBABILITY = 1 / (1 + np.exp(-SIGNAL))
SMALL = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1}


def function(folder, expression):
    text = f"import numpy as np\nimport pandas as pd\ndef f(rows):\n    p = {RISK}\n"
    return {"function": f"{saved(f'{text}    return {expression}', folder, 'f.py')}:f"}


def pickled(folder, model):
    joblib.dump(model, folder / "model.joblib")
    return {"path": folder / "model.joblib"}


def booster_file(folder, model):
    path = folder / ("model.txt" if hasattr(model, "booster_") else "model.json")
    getattr(model, "booster_", model).save_model(path)
    return {"path": path}


def as_onnx(folder, model, example=ARRAY, reverse_outputs=False, **options):
    graph = skl2onnx.to_onnx(model, example[:1], options=options or None)
    if reverse_outputs:
        graph.graph.output.reverse()
    return {"path": saved(graph.SerializeToString(), folder, "model.onnx")}


def refused(message):
    return pytest.raises(ConfigError, match=message)


def by_class(model, predictions, order):
    """Our predictions for several classes, in the `order` of the model's own."""
    return predictions[:, [model.schema.classes.index(str(name)) for name in order]]


# The order of classes


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("left", ["y", "C(y)", "Q('y')", "C(y, levels=['good', 'bad'])", "dummies"])
def test_a_binomial_glm_gives_the_probability_of_its_first_column(tmp_path, left, positive):
    family = sm.families.Binomial()
    if left == "dummies":
        columns = pd.get_dummies(pd.Series(WORDS), prefix="y", dtype=float)
        results = sm.GLM(columns, sm.add_constant(X), family).fit()
    else:
        results = sm.GLM.from_formula(
            f"{left} ~ debt + pay", X.assign(y=WORDS), family=family
        ).fit()
    first = "good" if "levels" in left else "bad"
    expected = results.predict() if positive == first else 1 - results.predict()
    ours = predictions_of(tmp_path, pickled(tmp_path, results), WORDS, positive=positive)
    assert_allclose(ours, expected)


def test_the_levels_of_an_expression_are_not_taken_for_the_targets(tmp_path):
    answers = np.array(["no", "yes"])[Y]
    formula = "I(y == 'no') ~ debt + pay"
    results = sm.GLM.from_formula(formula, X.assign(y=answers), family=sm.families.Binomial()).fit()
    spec = pickled(tmp_path, results)
    with refused("`classes"):
        loaded(tmp_path, spec, answers)
    ours = predictions_of(tmp_path, spec | {"classes": ["no", "yes"]}, answers)
    assert_allclose(ours, results.predict())


@pytest.mark.parametrize("kind", [sm.MNLogit, OrderedModel])
def test_statsmodels_keeps_the_order_of_a_categorical_outcome(tmp_path, kind):
    order = ["low", "mid", "high"]
    results = kind(pd.Series(pd.Categorical(GRADES, order, ordered=True)), X).fit()
    model, _, ours = loaded(tmp_path, pickled(tmp_path, results), GRADES)
    assert_allclose(by_class(model, ours, order), results.predict(X))


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (2, 1), ("good", "bad"), (10, 9, 2)], ids=str)
@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (LogisticRegression(), {}),
        (LogisticRegression(), {"zipmap": False, "reverse_outputs": True}),
        (LogisticRegression(), {"zipmap": False, "output_class_labels": True}),
        (LogisticRegression(), {"zipmap": "columns"}),
        (MLPClassifier(3, solver="lbfgs", max_iter=30, random_state=0), {"zipmap": False}),
    ],
    ids=["map", "scores first", "list of classes", "columns", "plain operators"],
)
def test_onnx_classes_come_from_the_graph(tmp_path, estimator, options, labels):
    y = np.array(labels)[Y if len(labels) == 2 else TARGETS["multiclass"]]
    estimator.fit(ARRAY, y)
    model, _, ours = loaded(tmp_path, as_onnx(tmp_path, estimator, **options), y)
    order = list(map(str, estimator.classes_))
    outputs = [order.index(name) for name in model.schema.outputs]
    assert_allclose(ours, estimator.predict_proba(ARRAY)[:, outputs], atol=1e-5)
    decided = np.take(model.schema.classes, decide(ours, model.card.threshold))
    assert_array_equal(decided, estimator.predict(ARRAY).astype(str))


def test_catboost_keeps_its_order_of_class_names(tmp_path):
    order = ["mid", "low", "high"]
    estimator = catboost.CatBoostClassifier(
        5, class_names=order, verbose=0, allow_writing_files=False
    ).fit(X, GRADES)
    for form in ("cbm", "onnx"):
        estimator.save_model(tmp_path / "model", format=form)
        model, _, ours = loaded(tmp_path, {"path": tmp_path / "model"}, GRADES)
        assert_allclose(by_class(model, ours, order), estimator.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("labels", [("B", "A"), (2, 1), (1.0, 0.0)], ids=str)
def test_classes_translates_a_models_other_labels(tmp_path, labels):
    estimator = LogisticRegression().fit(X, np.array(labels)[Y])
    spec = pickled(tmp_path, estimator)
    with refused("`classes"):
        loaded(tmp_path, spec, WORDS)
    model, _, ours = loaded(tmp_path, spec | {"classes": ["bad", "good"]}, WORDS, positive="bad")
    assert_allclose(ours[:, 0], estimator.predict_proba(X)[:, 0])
    assert_array_equal(decide(ours, model.card.threshold), estimator.predict(X) == labels[1])


@pytest.mark.parametrize(
    "form", ["function", "lightgbm", "xgboost", "statsmodels", "encoded words"]
)
def test_a_score_that_goes_against_the_labels_is_never_turned_round(tmp_path, form):
    y = Y
    classes = [0, 1]
    if form == "function":
        spec = function(tmp_path, "1 - p")
    elif form == "lightgbm":
        spec = booster_file(tmp_path, lightgbm.LGBMClassifier(**SMALL, verbose=-1).fit(X, 1 - Y))
    elif form == "xgboost":
        spec = booster_file(tmp_path, xgboost.XGBClassifier(**SMALL).fit(X, 1 - Y))
    elif form == "statsmodels":
        spec = pickled(tmp_path, sm.Logit(pd.Series(1 - Y, name="repaid"), X).fit())
    else:  # A LabelEncoder gives ja the code 0.
        classes = ["nein", "ja"]
        y = np.array(classes)[Y]
        spec = pickled(tmp_path, LogisticRegression().fit(X, 1 - Y))
    with refused(rf"`classes: \[{classes[1]}, {classes[0]}\]`"):
        loaded(tmp_path, spec, y)
    as_bad = predictions_of(tmp_path, spec | {"classes": classes}, y)
    as_good = predictions_of(tmp_path, spec | {"classes": classes[::-1]}, y)
    assert np.corrcoef(as_bad, Y)[0, 1] < -0.5
    assert_allclose(as_good, 1 - as_bad, atol=1e-7)


def test_a_wrong_model_that_names_its_classes_is_audited_as_wrong(tmp_path):
    estimator = LogisticRegression().fit(X, 1 - Y)
    ours = predictions_of(tmp_path, pickled(tmp_path, estimator))
    assert_allclose(ours, estimator.predict_proba(X)[:, 1])


def test_numbered_classes_in_another_order_are_asked_for(tmp_path):
    y = TARGETS["multiclass"]
    estimator = lightgbm.LGBMClassifier(**SMALL, verbose=-1).fit(X, (y + 1) % 3)
    spec = booster_file(tmp_path, estimator)
    with refused(r"`classes: \[2, 0, 1\]` if that"):
        loaded(tmp_path, spec, y)
    ours = predictions_of(tmp_path, spec | {"classes": [2, 0, 1]}, y)
    assert_allclose(ours, estimator.predict_proba(X)[:, [1, 2, 0]])


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize("pos_label", ["bad", "good"])
def test_a_threshold_wrapper_decides_new_rows_as_it_does_itself(tmp_path, pos_label, method):
    options = {"threshold": 0.3, "pos_label": pos_label, "response_method": method}
    wrapper = FixedThresholdClassifier(LogisticRegression(), **options).fit(X, WORDS)
    model, _, _ = loaded(tmp_path, pickled(tmp_path, wrapper), WORDS, positive="bad")
    new = pd.DataFrame({"debt": np.linspace(-2, 2, 20_000), "age": 0.0, "pay": 0.0})
    decided = decide(model.predict(new.to_numpy()), model.card.threshold)
    assert_array_equal(decided, wrapper.predict(new) == "bad")


# Which output is the score, and on which scale


@pytest.mark.parametrize(
    "expression", ["pd.DataFrame({'p_bad': p, 'p_good': 1 - p})", "{'good': 1 - p, 'bad': p}"]
)
def test_columns_that_are_named_after_the_classes_are_read_by_name(tmp_path, expression):
    ours = predictions_of(tmp_path, function(tmp_path, expression), WORDS, positive="bad")
    assert_allclose(ours, PROBABILITY)


@pytest.mark.parametrize(
    ("expression", "output"),
    [
        ("pd.DataFrame({'pd': p, 'lgd': 0.4})", "pd"),
        ("pd.DataFrame({'band': np.where(p > 0.5, 'A', 'B'), 'risk': p})", "risk"),
        ("np.c_[p, p > 0.5]", 0),
    ],
)
def test_a_score_among_other_outputs_must_be_named(tmp_path, expression, output):
    spec = function(tmp_path, expression)
    with refused("under `output`"):
        loaded(tmp_path, spec)
    assert_allclose(predictions_of(tmp_path, spec | {"output": output}), PROBABILITY)


def test_an_onnx_regressor_with_two_outputs_must_name_one(tmp_path):
    y = TARGETS["regression"]
    estimator = BayesianRidge().fit(ARRAY, y)
    spec = as_onnx(tmp_path, estimator, return_std=True)
    with refused("under `output`"):
        loaded(tmp_path, spec, y)
    ours = predictions_of(tmp_path, spec | {"output": "variable"}, y)
    assert_allclose(ours, estimator.predict(ARRAY), 1e-5)


@pytest.mark.parametrize(("left", "undo"), [("np.log(y)", np.exp), ("np.log(y + 1)", np.expm1)])
def test_a_formula_for_the_logarithm_of_the_target_is_undone(tmp_path, left, undo):
    y = TARGETS["gamma"]
    results = sm.OLS.from_formula(f"{left} ~ debt + pay", X.assign(y=y)).fit()
    assert_allclose(
        predictions_of(tmp_path, pickled(tmp_path, results), y), undo(results.predict())
    )


def test_a_formula_for_another_function_of_the_target_is_refused(tmp_path):
    y = TARGETS["gamma"]
    results = sm.OLS.from_formula("np.sqrt(y) ~ debt", X.assign(y=y)).fit()
    with refused(r"predicts np.sqrt\(y\).*`function`"):
        loaded(tmp_path, pickled(tmp_path, results), y)


@pytest.mark.parametrize("estimator", [LinearRegression(), DecisionTreeRegressor(max_depth=3)])
def test_a_model_of_the_logarithm_must_say_so(tmp_path, estimator):
    y = TARGETS["gamma"]
    spec = pickled(tmp_path, estimator.fit(X, np.log(y)))
    with refused("`link: log`"):
        loaded(tmp_path, spec, y)
    for link, undo in {"log": np.exp, "log1p": np.expm1, "identity": np.asarray}.items():
        model, rows, ours = loaded(tmp_path, spec | {"link": link}, y)
        predictor, note = fast_path.choose(model, rows, ours)
        assert predictor.path != "general", note
        assert_allclose(predictor.predict(rows)[:, 0], undo(estimator.predict(X)))


def test_a_model_that_merely_predicts_too_little_is_audited(tmp_path):
    y = TARGETS["tweedie"]
    estimator = LinearRegression().fit(X, 0.6 * y)
    assert_allclose(predictions_of(tmp_path, pickled(tmp_path, estimator), y), estimator.predict(X))


@pytest.mark.parametrize("remove_data", [False, True])
@pytest.mark.parametrize("kind", [sm.Poisson, sm.GLM])
def test_an_exposure_gives_a_rate_and_an_offset_is_refused(tmp_path, kind, remove_data):
    y = TARGETS["poisson"]
    years = np.linspace(0.5, 2, ROWS)
    family = {"family": sm.families.Poisson()} if kind is sm.GLM else {}
    spec = {"path": tmp_path / "model"}
    results = kind(y, sm.add_constant(X), exposure=years, **family).fit()
    rate = results.predict() / years
    results.save(spec["path"], remove_data)
    with refused("data.exposure"):
        loaded(tmp_path, spec, y, distribution="poisson")
    options = {"inputs": X.assign(years=years), "distribution": "poisson", "exposure": "years"}
    assert_allclose(predictions_of(tmp_path, spec, y, **options), rate)
    kind(y, sm.add_constant(X), offset=years, **family).fit().save(spec["path"], remove_data)
    with refused("offset"):
        loaded(tmp_path, spec, y, **options)


@pytest.mark.parametrize("has_constant", [False, True])
@pytest.mark.parametrize("remove_data", [False, True])
def test_a_regressor_that_is_called_bias_is_no_constant(tmp_path, has_constant, remove_data):
    inputs = X.rename(columns={X.columns[0]: "bias"})
    design = sm.add_constant(inputs, prepend=False) if has_constant else inputs
    results = sm.OLS(SIGNAL, design).fit()
    expected = results.predict()
    results.save(tmp_path / "model", remove_data)
    spec = {"path": tmp_path / "model"}
    assert_allclose(predictions_of(tmp_path, spec, SIGNAL, inputs=inputs), expected)


def test_totals_are_not_taken_for_rates(tmp_path):
    years = np.linspace(0.1, 1, ROWS)
    rate = np.exp(2 + SIGNAL / 4)
    y = np.random.default_rng(0).poisson(rate * years)
    options = {"distribution": "poisson", "exposure": "years"}
    spec = {"scores": "expected"}
    with refused("add up as totals"):
        loaded(tmp_path, spec, y, X.assign(years=years, expected=rate * years), **options)
    inputs = X.assign(years=years)
    for factor, key in ((1, {}), (0.55, {"link": "identity"})):
        spec = function(tmp_path, f"{factor} * np.exp(2 + 0.4 * rows.debt - 0.2 * rows.pay)")
        assert_allclose(predictions_of(tmp_path, spec | key, y, inputs, **options), factor * rate)


def test_points_need_their_threshold(tmp_path):
    spec = function(tmp_path, "600 + 100 * p")
    with refused("under its `threshold`"):
        loaded(tmp_path, spec)
    assert loaded(tmp_path, spec | {"threshold": 640})[0].card.threshold == 640
    model, _, ours = loaded(tmp_path, function(tmp_path, "1 * (p > 0.9)"))
    assert_array_equal(decide(ours, model.card.threshold), PROBABILITY > 0.9)


def test_an_xgboost_booster_that_stopped_early_must_say_which_rounds_count(tmp_path):
    options = {"n_estimators": 50, "early_stopping_rounds": 3, "n_jobs": 1}
    estimator = xgboost.XGBClassifier(**options)
    estimator.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False)
    booster = estimator.get_booster()
    expected = {
        "best": estimator.predict_proba(X)[:, 1],
        "all": booster.predict(xgboost.DMatrix(X)),
    }
    assert np.abs(expected["best"] - expected["all"]).max() > 0.01
    assert_allclose(predictions_of(tmp_path, booster_file(tmp_path, estimator)), expected["best"])
    mlflow.xgboost.save_model(booster, tmp_path / "folder", pip_requirements=[])
    assert_allclose(predictions_of(tmp_path, {"path": tmp_path / "folder"}), expected["all"])
    spec = booster_file(tmp_path, booster)
    with refused("`rounds: all` or `rounds: best`"):
        loaded(tmp_path, spec)
    for rounds, theirs in expected.items():
        assert_allclose(predictions_of(tmp_path, spec | {"rounds": rounds}), theirs)


# The columns


@pytest.mark.parametrize("order", [["age", "debt", "pay"], ["pay", "debt", "age"]], ids=str)
@pytest.mark.parametrize("target", ["binary", "multiclass", "regression"])
def test_unnamed_columns_in_another_order_are_asked_for(tmp_path, target, order):
    y = TARGETS[target]
    estimator = LinearRegression() if target == "regression" else LogisticRegression()
    spec = pickled(tmp_path, estimator.fit(X.to_numpy(), y))
    in_file_order = predictions_of(tmp_path, spec, y)
    with refused("`columns`"):
        loaded(tmp_path, spec, y, X[order])
    assert_allclose(
        predictions_of(tmp_path, spec | {"columns": list(X)}, y, X[order]), in_file_order
    )
    as_stated = predictions_of(tmp_path, spec | {"columns": order}, y, X[order])
    assert np.abs(as_stated - in_file_order).max() > 0.5


@needs_shared
@pytest.mark.parametrize("order", ["file", "alphabetical"])
def test_the_order_is_doubted_even_where_a_wrong_one_still_ranks_well(tmp_path, order):
    frame = pd.read_csv(SHARED / "real/breast_cancer.csv").dropna(axis=1).drop(columns="id")
    y = frame.pop("diagnosis").to_numpy()
    estimator = lightgbm.LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1)
    spec = pickled(tmp_path, estimator.fit(frame.to_numpy()[::2], y[::2]))
    unseen = frame[1::2]
    if order == "file":
        ours = predictions_of(tmp_path, spec, y[1::2], unseen, positive="M")
        assert_allclose(ours, estimator.predict_proba(unseen.to_numpy())[:, 1])
    else:
        with refused("`columns`"):
            loaded(tmp_path, spec, y[1::2], unseen[sorted(unseen)])


@pytest.mark.parametrize("flavour", ["sklearn", "onnx"])
def test_an_mlflow_signature_names_the_columns_of_an_array(tmp_path, flavour):
    estimator = LogisticRegression().fit(ARRAY, WORDS)
    options = {"pip_requirements": [], "signature": mlflow.models.infer_signature(X)}
    if flavour == "onnx":
        graph = onnx.load(as_onnx(tmp_path, estimator, zipmap=False)["path"])
        mlflow.onnx.save_model(graph, tmp_path / "folder", **options)
    else:
        options |= {"serialization_format": "pickle", "pyfunc_predict_fn": "predict_log_proba"}
        mlflow.sklearn.save_model(estimator, tmp_path / "folder", **options)
    inputs = X.assign(other=X.age**2).iloc[:, ::-1]
    ours = predictions_of(tmp_path, {"path": tmp_path / "folder"}, WORDS, inputs, positive="bad")
    assert_allclose(ours, estimator.predict_proba(ARRAY)[:, 0], atol=1e-6)


def test_an_mlflow_signature_gives_each_column_its_type(tmp_path):
    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input):
            rows = model_input
            bonus = (rows.branch == "07") + (rows.rooms == "2") + rows.since.dt.day / 31
            return rows.iloc[:, 0] + rows.children + bonus

    typed = pd.DataFrame(
        {
            "debt": X.debt.astype("float32"),
            "children": np.arange(ROWS) % 3 * 1.0,
            "branch": np.resize(["07", "12"], ROWS),
            "rooms": np.resize(["1", "2", "3", "4", "5"], ROWS),
            "since": pd.date_range("2024-01-01", periods=ROWS, unit="ns"),
        }
    )
    folder = tmp_path / "folder"
    signature = mlflow.models.infer_signature(typed)
    mlflow.pyfunc.save_model(folder, python_model=Rule(), signature=signature, pip_requirements=[])
    expected = mlflow.pyfunc.load_model(str(folder)).predict(typed)
    in_file = typed.astype({"children": int}).iloc[:, ::-1]
    ours = predictions_of(tmp_path, {"path": folder}, expected + X.age, in_file)
    assert_allclose(ours, expected, 1e-6)


@pytest.mark.parametrize("declared", ["auto", ["branch"], ["branch", "region"]], ids=str)
@pytest.mark.parametrize("first_branch", [0, 1])
def test_lightgbms_lists_go_to_the_columns_that_had_them(tmp_path, declared, first_branch):
    generator = np.random.default_rng(0)
    plain = pd.DataFrame(
        {
            "branch": first_branch + generator.integers(3, size=ROWS),
            "grade": TARGETS["multiclass"] + 1,
            "children": generator.integers(3, size=ROWS),
            "region": generator.choice(["north", "south"], ROWS),
        }
    )
    typed = plain.astype({"grade": pd.CategoricalDtype([3, 1, 2], True), "region": "category"})
    y = plain.grade + plain.branch % 2 + plain.children + (plain.region == "south") + X.age
    estimator = lightgbm.LGBMRegressor(**SMALL, verbose=-1, min_data_per_group=5)
    estimator.fit(typed, y, categorical_feature=declared)
    ours = predictions_of(tmp_path, booster_file(tmp_path, estimator), y, plain)
    assert_allclose(ours, estimator.predict(typed))


@pytest.mark.parametrize(("odd_value", "named"), [(np.nan, "a missing value"), (1.5, "1.5")])
def test_an_onnx_integer_input_refuses_what_it_cannot_hold(tmp_path, odd_value, named):
    typed = pd.DataFrame({"debt": X.debt.astype("float32"), "children": np.arange(ROWS) % 4})
    columns = make_column_transformer(*((StandardScaler(), [name]) for name in typed))
    spec = as_onnx(tmp_path, make_pipeline(columns, LogisticRegression()).fit(typed, Y), typed)
    model, rows, _ = loaded(tmp_path, spec, inputs=typed)
    later = rows.copy()
    later[3, 1] = odd_value
    with pytest.raises(ValueError, match=f"children holds {named}"):
        model.predict(later)
    with refused(f"children holds {named}"):
        loaded(tmp_path, spec, inputs=pd.DataFrame(later, columns=typed.columns))


def test_an_onnx_string_input_gets_codes_as_they_are_written(tmp_path):
    typed = pd.DataFrame(
        {"branch": np.where(SIGNAL > 0, "07", "12"), "rooms": np.where(X.pay > 0, "1", "2")}
    )
    typed.loc[::7, "rooms"] = ""
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), list(typed)))
    estimator = make_pipeline(encoder, LogisticRegression()).fit(typed, Y)
    ours = predictions_of(tmp_path, as_onnx(tmp_path, estimator, typed), inputs=typed)
    assert_allclose(ours, estimator.predict_proba(typed)[:, 1], atol=1e-6)


@pytest.mark.parametrize(
    "levels",
    [["01", "02", "10"], ["1", "2", "3"], ["None", "NA", "Full"], ["TRUE", "FALSE"]],
    ids=str,
)
@pytest.mark.parametrize("form", ["pipeline", "histogram", "lightgbm"])
def test_levels_that_a_model_knows_as_text_are_given_as_text(tmp_path, form, levels):
    cover = pd.Series(np.take(levels, TARGETS["multiclass"], mode="clip"))
    inputs = X[["age"]].assign(cover=cover.mask(cover.index % 9 == 0))
    design = inputs.astype({"cover": "category"})
    if form == "pipeline":
        design = inputs
        encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["cover"]))
        estimator = make_pipeline(encoder, LogisticRegression())
    elif form == "histogram":
        estimator = HistGradientBoostingClassifier(max_iter=3)
    else:
        estimator = lightgbm.LGBMClassifier(**SMALL, verbose=-1)
    ours = predictions_of(tmp_path, pickled(tmp_path, estimator.fit(design, Y)), inputs=inputs)
    assert_allclose(ours, estimator.predict_proba(design)[:, 1])


@pytest.mark.parametrize("marker", [-999, -1, 0])
def test_the_marker_that_an_xgboost_file_forgets_is_asked_for(tmp_path, marker):
    # Where the debt is unknown, it is high.
    inputs = X.assign(debt=np.where(X.debt > 0.5, marker, (X.debt + 4) * 1000))
    estimator = xgboost.XGBClassifier(**SMALL, missing=marker).fit(inputs, Y)
    spec = booster_file(tmp_path, estimator)
    with refused(f"`missing: {marker}`"):
        loaded(tmp_path, spec, inputs=inputs)
    ours = predictions_of(tmp_path, spec | {"missing": marker}, inputs=inputs)
    assert_allclose(ours, estimator.predict_proba(inputs)[:, 1])
    as_number = estimator.get_booster().predict(xgboost.DMatrix(inputs))
    assert_allclose(predictions_of(tmp_path, spec | {"missing": "nan"}, inputs=inputs), as_number)


def test_a_marker_that_was_clearly_fitted_as_a_number_needs_no_key(tmp_path):
    inputs = X.assign(debt=np.where(X.debt < -0.5, -999, X.debt))
    estimator = xgboost.XGBClassifier(**SMALL).fit(inputs, Y)
    ours = predictions_of(tmp_path, booster_file(tmp_path, estimator), inputs=inputs)
    assert_allclose(ours, estimator.predict_proba(inputs)[:, 1])


@pytest.mark.parametrize("estimator", [LinearRegression(), DecisionTreeRegressor(max_depth=4)])
@pytest.mark.parametrize("number", ["days", "seconds", "nanoseconds", "ordinal", "excel"])
def test_a_date_as_a_number_is_asked_for_unless_it_is_clearly_days(tmp_path, number, estimator):
    dates = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta((X.debt * 100).round(), "D"))
    numbers = {
        "days": (dates - pd.Timestamp("1970-01-01")).dt.days,
        "seconds": dates.map(pd.Timestamp.timestamp),
        "nanoseconds": dates.dt.as_unit("ns").astype("int64").astype(float),
        "ordinal": dates.map(pd.Timestamp.toordinal),
        "excel": (dates - pd.Timestamp("1899-12-30")).dt.days,
    }
    y = TARGETS["regression"]
    design = pd.DataFrame({"joined": numbers[number], "pay": X.pay})
    spec = pickled(tmp_path, estimator.fit(design, y))
    inputs = design.assign(joined=dates)
    if number != "days":
        with refused("`dates: {joined: days}`"):
            loaded(tmp_path, spec, y, inputs)
        spec["dates"] = {"joined": number}
    model, rows, ours = loaded(tmp_path, spec, y, inputs)
    assert_allclose(ours[:, 0], estimator.predict(design))
    assert_allclose(fast_path.choose(model, rows, ours)[0].predict(rows), ours)


def test_a_flag_that_fits_better_the_other_way_is_asked_for(tmp_path):
    inputs = X.assign(debt=np.where(X.debt > 0, "yes", "no"))
    for coded_as_one in ("yes", "no"):
        design = inputs.assign(debt=1 * (inputs.debt == coded_as_one))
        estimator = LogisticRegression().fit(design, Y)
        spec = pickled(tmp_path, estimator)
        if coded_as_one == "no":
            with refused(r"`levels: {debt: \[yes, no\]}`"):
                loaded(tmp_path, spec, inputs=inputs)
            spec["levels"] = {"debt": ["yes", "no"]}
        ours = predictions_of(tmp_path, spec, inputs=inputs)
        assert_allclose(ours, estimator.predict_proba(design)[:, 1])


@pytest.mark.parametrize(
    "key",
    [{"link": "log"}, {"rounds": "all"}, {"dates": {"pay": "days"}}, {"levels": {"age": ["a"]}}],
    ids=str,
)
def test_a_key_that_can_have_no_effect_is_refused(tmp_path, key):
    spec = pickled(tmp_path, LogisticRegression().fit(X[["debt", "pay"]], Y))
    with refused(f"`{next(iter(key))}`"):
        loaded(tmp_path, spec | key)


# Scorecards


@pytest.mark.parametrize(
    ("bins", "points_by_cell"),
    [
        ({"None": 1, "NA": 2, "Full": 3, "missing": 4}, {"None": 1, "NA": 2, "Full": 3, "": 4}),
        ({"N/A": 1, "null": 2, "yes": 3, "missing": 4}, {"N/A": 1, "null": 2, "yes": 3, "": 4}),
        ({"NA": 1, "yes": 2, "no": 3}, {"NA": 1, "yes": 2, "no": 3, "": 1}),
        ({"missing": 1, "Full": 2, "other": 3}, {"missing": 1, "": 1, "Full": 2, "Half": 3}),
        ({"Missing": 1, "missing": 2, "Full": 3}, {"Missing": 1, "": 2, "Full": 3}),
        ({"other": 1, "Full": 2, "else": 3}, {"other": 1, "Full": 2, "Half": 3}),
        ({"Full": 1, "Half|other": 2}, {"Full": 1, "Half": 2, "Part": 2, "": 2}),
        ({"None": 1, "Full": 2, "other": 3}, {"None": 1, "Full": 2, "": 3}),
        ({"01": 1, "1": 2, "other": 3}, {"01": 1, "1": 2, "02": 3}),
        ({"TRUE": 1, "other": 2}, {"TRUE": 1, "FALSE": 2}),
        ({"Full": 1, "other": 2}, {"Full": 1, "full ": 1, "Half": 2}),
        ({"[0,2000)": 1, "NA": 2, "other": 3}, {"5": 1, "NA": 2, "3000": 3}),
        ({"[0,9)": 1, "Unknown": 2, "other": 3}, {"5": 1, "7": 1, "Unknown": 2, "30": 3}),
    ],
    ids=str,
)
def test_a_scorecard_puts_each_value_in_its_own_bin(tmp_path, bins, points_by_cell):
    lines = [f'cover,"{text}",{points}' for text, points in bins.items()]
    card = saved("\n".join(["feature,bin,points", *lines]), tmp_path, "card.csv")
    cells = pd.Series(np.resize(list(points_by_cell), ROWS))
    spec = {"scorecard": card, "threshold": 2, "classes": [0, 1]}
    ours = predictions_of(tmp_path, spec, inputs=X.assign(cover=cells))
    assert_array_equal(ours, cells.map(points_by_cell))


def test_a_scorecard_that_leaves_open_where_a_gap_goes_is_refused(tmp_path):
    text = "feature,bin,points\ncover,N/A,1\ncover,a,2\ncover,other,3"
    spec = {"scorecard": saved(text, tmp_path, "card.csv"), "threshold": 2}
    with refused("a missing value in cover could belong to several bins"):
        loaded(tmp_path, spec, inputs=X.assign(cover=np.resize(["N/A", "", "a", "b"], ROWS)))

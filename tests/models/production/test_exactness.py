"""Drawn models on awkward files: our predictions and decisions are their own, or we say why not."""

from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import compose, ensemble, linear_model, model_selection, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from tests.helpers import supplied
from xaudit import ConfigError, DataError
from xaudit.metrics.by_row import decide

pytestmark = pytest.mark.slow

ROWS, DRAWS = 240, 150
DAYS = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(60) * 19, "h")
NUMBERS = {
    "floats": lambda g: g.normal(size=ROWS),
    "gaps": lambda g: np.where(g.random(ROWS) < 0.1, np.nan, g.normal(size=ROWS).round(2)),
    "marker": lambda g: g.choice([-999, *range(30)], ROWS),
    "marker and gaps": lambda g: g.choice([-999, np.nan, *range(12)], ROWS),
    "flag": lambda g: g.random(ROWS) < 0.4,
}
LEVELS = {
    "codes": [3, 10, 2],
    "spellings": ["clerk", "Clerk", "clerk ", " nurse"],
    "odd": ["?", "None", "NA", "n.a.", "real", None],
    "answers": ["yes", "no", "Y"],
    "zeros": ["007", "07", "12"],
    "rooms": ["1", "2", "3+"],
    "accents": ["été", "Été", "ß"],
}
TEXTS = {
    "amounts": [f"${n * 731.5:,.2f}" for n in range(40)] + ["?"],
    "dates": list(DAYS.strftime("%d/%m/%Y")),
    "offsets": list(DAYS.tz_localize("UTC").tz_convert("Europe/Berlin").astype(str)),
    "zoned": list(DAYS.tz_localize("UTC").tz_convert("America/New_York") + pd.Timedelta("5ms")),
}


def fingerprint(frame):
    """A number that changes with any cell's spelling, type or zone."""
    return frame.map(lambda cell: sum(repr(cell).encode()) % 7).to_numpy(float)


def table(g, task, file):
    levels, texts = (g.permutation(list(kinds))[:2].tolist() for kinds in (LEVELS, TEXTS))
    columns = {name: NUMBERS[name](g) for name in g.permutation(list(NUMBERS))[:3].tolist()}
    for name in levels + texts:
        values = (LEVELS | TEXTS)[name]
        columns[name] = [values[at] for at in g.integers(len(values), size=ROWS)]
    frame = pd.DataFrame(columns)
    signal = fingerprint(frame) @ g.normal(size=frame.shape[1])
    rank = pd.Series(signal / signal.std() + g.normal(size=ROWS) / 2).rank(pct=True)
    labels = [[0, 1, 2], ["no", "bad", "Good"], [5, 2, 10]][g.integers(3)]
    frame["y"] = (
        9 * rank if not task else np.take(labels, np.minimum(rank * task, task - 1).astype(int))
    )
    if file.suffix == ".csv":
        frame.to_csv(file, index=False)
        return pd.read_csv(file), levels, texts
    frame.to_parquet(file)
    return pd.read_parquet(file), levels, texts


def estimator(g, task):
    small, pick = (
        {"n_estimators": 6, "max_depth": 3},
        lambda *options: options[g.integers(len(options))],
    )
    quiet, cat = small | {"verbose": -1}, small | {"verbose": 0, "allow_writing_files": False}
    if task:
        softmax = {"objective": "multi:softmax"} if task > 2 else {}
        return pick(
            LGBMClassifier(
                **quiet, objective=pick("multiclass", "multiclassova") if task > 2 else None
            ),
            XGBClassifier(**small, **softmax, enable_categorical=True, missing=pick(np.nan, -999)),
            CatBoostClassifier(**cat),
            ensemble.RandomForestClassifier(4, random_state=0),
            tree.DecisionTreeClassifier(max_depth=6, min_samples_leaf=2, random_state=0),
            pick(linear_model.LogisticRegression(), svm.LinearSVC()),
        )
    return pick(
        LGBMRegressor(**quiet, objective=pick("l2", "poisson", "tweedie", "quantile")),
        XGBRegressor(
            **small, objective=pick("reg:squarederror", "reg:gamma"), enable_categorical=True
        ),
        CatBoostRegressor(**cat, loss_function=pick("RMSE", "Poisson")),
        ensemble.HistGradientBoostingRegressor(max_iter=5),
        linear_model.Ridge(),
    )


def drawn(seed, folder):
    """The file, the model's settings, its classes in its order, its scores and its decisions."""
    g = np.random.default_rng(seed)
    task, file = [0, 2, 2, 3][g.integers(4)], folder / ["data.csv", "data.parquet"][g.integers(2)]
    X, levels, texts = table(g, task, file)
    y, model, spec = X.pop("y"), estimator(g, task), {"path": folder / "model"}
    classes, library = np.unique(y), type(model).__module__.split(".")[0]
    if task and library == "xgboost":
        y, spec["classes"] = np.searchsorted(classes, y), classes.tolist()
    numbers, encoder = [name for name in X if name in NUMBERS], g.integers(3)
    if encoder == 0 and library in ("lightgbm", "xgboost"):
        X = X[[*levels, *numbers]].astype(dict.fromkeys(levels, "category"))
    elif encoder == 0:
        X = X[[name for name in numbers if X[name].notna().all()]]
    else:
        coding = preprocessing.OneHotEncoder(sparse_output=False, handle_unknown="ignore")
        parts = [
            (make_pipeline(preprocessing.StandardScaler(), SimpleImputer()), numbers),
            (coding if encoder == 1 else preprocessing.FunctionTransformer(fingerprint), levels),
            (preprocessing.FunctionTransformer(fingerprint), texts[:encoder]),
        ]
        model = make_pipeline(compose.make_column_transformer(*parts), model)
    wrappers = [model, model, model_selection.GridSearchCV(model, {}, cv=2)]
    wrappers += [CalibratedClassifierCV(model, cv=2)] * bool(task)
    if task == 2 and hasattr(model, "predict_proba"):
        wrappers.append(model_selection.FixedThresholdClassifier(model, threshold=0.3))
        wrappers.append(model_selection.TunedThresholdClassifierCV(model, cv=2, thresholds=9))
    model = wrappers[g.integers(len(wrappers))].fit(X, y)
    native = getattr(model, "booster_", model) if g.integers(2) else None
    if hasattr(native, "save_model") and np.isnan(getattr(model, "missing", np.nan)):
        spec["path"] = folder / {"xgboost": "model.json"}.get(library, "model")
        native.save_model(str(spec["path"]))
        spec |= {"classes": classes.tolist()} if task else {}
    else:
        joblib.dump(model, spec["path"])
    decided = np.ravel(model.predict(X))
    if not task:
        return file, spec, [], decided[:, None], None
    scores = model.predict_proba(X) if hasattr(model, "predict_proba") else None
    decided = classes[decided.astype(int)] if library == "xgboost" else decided
    scores = scores if scores is None else scores / scores.sum(axis=1, keepdims=True)
    return file, spec, list(map(str, classes)), scores, decided.astype(str)


@pytest.mark.filterwarnings("ignore")
def test_predictions_and_decisions_are_the_models_own_or_the_run_is_refused(tmp_path):
    """`pytest -s` prints the counts in docs/production.md."""
    outcomes, causes = Counter(), []
    for seed in range(DRAWS):
        file, spec, classes, scores, decided = drawn(seed, tmp_path)
        options = {"missing": ["-999"]} if seed % 2 else {}
        options |= {"positive": classes[seed // 2 % 2]} if len(classes) == 2 else {}
        try:
            model, rows = supplied(file, spec, day_first=True, **options)
        except (ConfigError, DataError) as error:
            causes.append(f"{seed}: {error}")
            continue
        ours, data = model.predict(rows.X), model.schema
        if scores is not None:
            own = scores[:, [classes.index(name) for name in data.outputs]] if classes else scores
            assert_allclose(ours, own, rtol=1e-6, atol=1e-6, err_msg=f"seed {seed}")
        if classes:
            assert_array_equal(
                np.take(data.classes, decide(ours, model.card.threshold)), decided, f"seed {seed}"
            )
        outcomes["as it is" if model.card.served else "on plain numbers"] += 1
    print(dict(outcomes), f"refused: {len(causes)}", *causes, sep="\n")
    assert len(causes) <= DRAWS // 20 and min(outcomes.values()) > 10

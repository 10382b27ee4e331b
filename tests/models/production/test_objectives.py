"""Each library's objectives, in each of its file forms, are scored as that library scores them."""

import catboost
import joblib
import lightgbm
import mlflow.catboost
import mlflow.lightgbm
import mlflow.onnx
import mlflow.sklearn
import mlflow.statsmodels
import mlflow.xgboost
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import skops.io
import statsmodels.api as sm
import xgboost
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model, neural_network, svm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from tests.models.production.tables import TARGETS, X, data_options, loaded
from xaudit.models import fast_path

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def table(**objectives):
    return [(target, objective) for target, listed in objectives.items() for objective in listed]


def in_mlflow(flavour, model, folder, **options):
    flavour.save_model(model, folder / "mlflow", pip_requirements=[], **options)
    return folder / "mlflow"


def pickled(model, folder):
    joblib.dump(model, folder / "model.joblib")
    return folder / "model.joblib"


def check(folder, target, files, expected, fast=True, tolerance=1e-6, **spec):
    """Every file gives the `expected` predictions, by the model itself and by its fast path."""
    expected = np.asarray(expected, float).reshape(len(X), -1)
    if target == "multiclass":
        expected = expected / expected.sum(axis=1, keepdims=True)
    else:
        expected = expected[:, -1:]
    for file in files:
        model, rows, predictions = loaded(
            folder, {"path": file, **spec}, TARGETS[target], **data_options(target)
        )
        assert_allclose(predictions, expected, tolerance, tolerance, err_msg=file.name)
    predictor, note = fast_path.choose(model, rows, predictions)
    assert predictor.path != "general" or not fast, note
    assert_allclose(predictor.predict(rows), expected, 1e-5, 1e-5)
    return model


@pytest.mark.parametrize(
    ("target", "objective"),
    table(
        regression=["l2", "l1", "huber", "fair", "quantile", "mape"],
        poisson=["poisson"],
        gamma=["gamma"],
        tweedie=["tweedie"],
        binary=["binary", "cross_entropy", "cross_entropy_lambda"],
        multiclass=["multiclass", "multiclassova"],
    ),
)
def test_lightgbm(tmp_path, target, objective):
    classifies = target in ("binary", "multiclass")
    kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    model = kind(objective=objective, n_estimators=5, verbose=-1, n_jobs=1).fit(X, TARGETS[target])
    model.booster_.save_model(tmp_path / "model.txt")
    folder = in_mlflow(mlflow.lightgbm, model.booster_, tmp_path)
    files = [pickled(model, tmp_path), folder, tmp_path / "model.txt"]
    expected = model.predict_proba(X) if classifies else model.predict(X)
    fast = objective not in ("multiclassova", "cross_entropy_lambda")
    spec = {"threshold": 0.5} if objective == "cross_entropy_lambda" else {}
    audited = check(tmp_path, target, files, expected, fast, **spec)
    assert audited.card.probabilities == (objective != "cross_entropy_lambda")


@pytest.mark.parametrize(
    ("target", "objective"),
    table(
        regression=[
            {"objective": "reg:squarederror"},
            {"objective": "reg:squaredlogerror", "base_score": 20, "min_child_weight": 0},
            {"objective": "reg:absoluteerror"},
            {"objective": "reg:pseudohubererror", "base_score": 20},
            {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
            {"booster": "gblinear"},
        ],
        poisson=[{"objective": "count:poisson"}],
        gamma=[{"objective": "reg:gamma"}],
        tweedie=[{"objective": "reg:tweedie"}],
        binary=[
            {"objective": "binary:logistic"},
            {"objective": "reg:logistic"},
            {"objective": "binary:logitraw"},
            {"objective": "binary:hinge"},
            {"booster": "dart", "rate_drop": 0.5},
            {"booster": "gblinear"},
        ],
        multiclass=[
            {"objective": "multi:softprob"},
            {"objective": "multi:softmax"},
            {"booster": "gblinear"},
        ],
    ),
    ids=str,
)
def test_xgboost(tmp_path, target, objective):
    classifies = target in ("binary", "multiclass")
    kind = xgboost.XGBClassifier if classifies else xgboost.XGBRegressor
    model = kind(n_estimators=5, n_jobs=1, **objective).fit(X, TARGETS[target])
    files = [pickled(model, tmp_path), in_mlflow(mlflow.xgboost, model, tmp_path)]
    for name in ("model.ubj", "model.json"):
        model.save_model(tmp_path / name)
        files.append(tmp_path / name)
    expected = model.predict_proba(X) if classifies else model.predict(X)
    fast = not {"gblinear", "binary:hinge"} & set(objective.values())
    audited = check(tmp_path, target, files, expected, fast)
    if "binary:logitraw" in objective.values():
        assert (audited.card.probabilities, audited.card.threshold) == (False, 0)


@pytest.mark.parametrize(
    ("target", "loss"),
    table(
        regression=[
            *("RMSE", "MAE", "MAPE", "LogCosh", "Quantile", "Expectile:alpha=0.4", "Lq:q=3"),
            *("Huber:delta=30", "RMSEWithUncertainty", "LogLinQuantile"),
        ],
        poisson=["Poisson"],
        tweedie=["Tweedie:variance_power=1.5"],
        binary=["Logloss", "CrossEntropy", "Focal:focal_alpha=0.5;focal_gamma=2"],
        multiclass=["MultiClass", "MultiClassOneVsAll"],
    ),
)
def test_catboost(tmp_path, target, loss):
    classifies = target in ("binary", "multiclass")
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    one_against_all = loss == "MultiClassOneVsAll"
    rate = 0.05 if loss in ("Poisson", "LogLinQuantile") else 0.3
    model = kind(30, rate, 3, loss_function=loss, **quiet).fit(X, TARGETS[target])
    model.save_model(tmp_path / "model.cbm")
    folder = in_mlflow(mlflow.catboost, model, tmp_path)
    files = [pickled(model, tmp_path), folder, tmp_path / "model.cbm"]
    expected = model.predict_proba(X) if classifies else model.predict(X)
    if loss == "RMSEWithUncertainty":
        expected = expected[:, 0]
    if loss == "LogLinQuantile":  # Its loss compares the target with the exponential of this.
        expected = np.exp(expected)
    check(tmp_path, target, files, expected, fast=not one_against_all, tolerance=1e-5)


@pytest.mark.parametrize(
    ("target", "model"),
    table(
        regression=[linear_model.Ridge(), ensemble.GradientBoostingRegressor(n_estimators=3)],
        poisson=[linear_model.PoissonRegressor()],
        gamma=[linear_model.GammaRegressor()],
        tweedie=[linear_model.TweedieRegressor(power=1.5)],
        binary=[
            linear_model.LogisticRegression(),
            linear_model.SGDClassifier(loss="log_loss", random_state=0),
            ensemble.RandomForestClassifier(3, max_depth=3, random_state=0),
            neural_network.MLPClassifier(3, solver="lbfgs", random_state=0),
            svm.LinearSVC(),
        ],
        multiclass=[linear_model.LogisticRegression()],
    ),
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_scikit_learn(tmp_path, target, model):
    model.fit(X, TARGETS[target])
    methods = ("predict_proba", "decision_function", "predict")
    expected = getattr(model, next(name for name in methods if hasattr(model, name)))(X)
    skops.io.dump(model, tmp_path / "model.skops")
    folder = in_mlflow(mlflow.sklearn, model, tmp_path, serialization_format="pickle")
    files = [tmp_path / "model.skops", folder, pickled(model, tmp_path)]
    check(tmp_path, target, files, expected, not isinstance(model, neural_network.MLPClassifier))

    graph = skl2onnx.to_onnx(model, X.to_numpy("float32")[:1])
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    check(tmp_path, target, [tmp_path / "model.onnx"], expected, False, 1e-5)


LINKS = sm.families.links
STATSMODELS = [
    ("regression", sm.OLS, {}),
    ("regression", sm.RLM, {}),
    ("regression", sm.QuantReg, {}),
    ("regression", sm.GLM, {"family": sm.families.Gaussian(LINKS.Log())}),
    ("binary", sm.Logit, {}),
    ("binary", sm.Probit, {}),
    ("binary", sm.MNLogit, {}),
    *(
        ("binary", sm.GLM, {"family": sm.families.Binomial(link())})
        for link in (LINKS.Logit, LINKS.Probit, LINKS.CLogLog, LINKS.Cauchy)
    ),
    ("multiclass", sm.MNLogit, {}),
    ("multiclass", OrderedModel, {"distr": "logit"}),
    ("poisson", sm.Poisson, {}),
    ("poisson", sm.NegativeBinomial, {}),
    ("poisson", sm.NegativeBinomialP, {}),
    ("poisson", sm.GeneralizedPoisson, {}),
    ("poisson", sm.ZeroInflatedPoisson, {}),
    ("poisson", sm.ZeroInflatedNegativeBinomialP, {}),
    ("poisson", sm.GLM, {"family": sm.families.Poisson()}),
    ("poisson", sm.GLM, {"family": sm.families.NegativeBinomial(alpha=0.1)}),
    ("gamma", sm.GLM, {"family": sm.families.Gamma(LINKS.Log())}),
    ("gamma", sm.GLM, {"family": sm.families.Gamma()}),
    ("gamma", sm.GLM, {"family": sm.families.InverseGaussian(LINKS.Log())}),
    ("tweedie", sm.GLM, {"family": sm.families.Tweedie(var_power=1.5)}),
]


@pytest.mark.parametrize("form", ["frame", "array", "formula"])
@pytest.mark.parametrize(
    ("target", "kind", "options"), STATSMODELS, ids=[kind.__name__ for _, kind, _ in STATSMODELS]
)
def test_statsmodels(tmp_path, target, kind, options, form):
    y = pd.Series(TARGETS[target], name="y")
    design = X if kind is OrderedModel else sm.add_constant(X, prepend=form == "array")
    if form == "formula" and kind is OrderedModel:
        pytest.skip("statsmodels cannot pickle an ordinal model with a formula")
    if form == "formula":
        design = X
        model = kind.from_formula("y ~ pay + debt + np.sin(age)", X.assign(y=y), **options)
    elif form == "array":
        design = design.to_numpy()
        model = kind(y.to_numpy(), design, **options)
    else:
        model = kind(y, design, **options)
    diverges_by_default = kind is sm.ZeroInflatedNegativeBinomialP
    results = model.fit(method="nm", maxiter=300) if diverges_by_default else model.fit()
    expected = results.predict(design)
    results.save(tmp_path / "model.pickle")
    files = [tmp_path / "model.pickle"]
    if form == "frame":
        files.append(in_mlflow(mlflow.statsmodels, results, tmp_path))
        results.save(tmp_path / "small.pickle", remove_data=kind in (sm.Logit, sm.GLM, sm.Poisson))
        files.append(tmp_path / "small.pickle")
    check(tmp_path, target, files, expected, fast=False)

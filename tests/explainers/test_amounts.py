"""Counts and amounts, against statsmodels' GLM with an offset."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2
from sklearn.metrics import mean_tweedie_deviance

from tests.explainers.insurance import options, policies
from tests.helpers import (
    NO_EXPLAINER,
    SHARED,
    cli,
    compute,
    general,
    known,
    load,
    needs_shared,
    saved,
    schema_of,
    trained,
)
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.explainers.tables import experience
from xaudit.metrics.catalog import METRICS, metrics_for
from xaudit.metrics.scorer import Scorer
from xaudit.models.predictor import Edit

CLAIMS = SHARED / "real/car_claims.csv.gz"
GLM = {"m": {"type": "linear"}}
FAMILIES = {
    "poisson": (1, sm.families.Poisson()),
    "tweedie": (1.5, sm.families.Tweedie(var_power=1.5)),
    "gamma": (2, sm.families.Gamma(sm.families.links.Log())),
}


def reference(frame, fitted, target, exposure, distribution, weights=1):
    """The GLM's totals. With a power over 1, the variance of a total is not that of a rate."""
    power, family = FAMILIES[distribution]
    X = sm.add_constant(pd.get_dummies(frame, drop_first=True, dtype=float))
    weights = weights * exposure ** (power - 1)
    given = {"offset": np.log(exposure)[fitted], "var_weights": weights[fitted]}
    fit = sm.GLM(target[fitted], X[fitted], family, **given).fit(tol=1e-12, maxiter=300)
    return fit, fit.predict(X, offset=np.log(exposure)).to_numpy(), weights.to_numpy()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("distribution", FAMILIES)
def test_the_linear_model_is_the_glm(distribution, weighted):
    frame, given = policies(distribution), options(distribution, weighted)
    subject = trained(frame, "linear", **given)
    tested, fitted = subject.test.lines - 2, frame.index.isin(subject.fitted.lines - 2)
    inputs = frame[["a", "b", "area"]], fitted, frame.y, frame.years, distribution
    fit, totals, weights = reference(*inputs, frame.w if weighted else 1)
    assert subject.predictions[:, 0] == pytest.approx((totals / frame.years)[tested], rel=1e-6)
    model = compute(frame, NO_EXPLAINER, data=given, models=GLM).models["m"]
    deviance = fit.family.deviance(frame.y[tested], totals[tested], weights[tested])
    whole = subject.test.weights.sum()
    assert model.metrics["deviance"].value * whole == pytest.approx(deviance, rel=1e-6)
    own = (frame.w if weighted else pd.Series(1, frame.index))[tested]
    ratio = own @ frame.y[tested] / (own @ totals[tested])
    assert model.metrics["actual_to_expected"].value == pytest.approx(ratio, rel=1e-6)
    factors = {term.feature: term.factor[0] for term in model.explanations.coefficients.terms}
    assert [factors["a"], factors["b"]] == pytest.approx(np.exp(fit.params[["a", "b"]]), rel=1e-5)


@pytest.mark.parametrize("distribution", FAMILIES)
def test_the_deviance_and_the_lorenz_gini(distribution):
    schema, rows = load(policies(distribution, 400), **options(distribution, weighted=True))
    predicted = np.exp(rows.X[:, 0].round(1))
    scorer, metrics = Scorer(rows.y, predicted[:, None]), metrics_for(schema)
    assert scorer.value(metrics["deviance"], rows.weights) == pytest.approx(
        mean_tweedie_deviance(rows.y, predicted, sample_weight=rows.weights, power=schema.power)
    )
    totals = rows.weights * rows.y
    by_pairs = totals @ np.sign(predicted[:, None] - predicted) @ rows.weights
    assert scorer.value(METRICS["gini"], rows.weights) == pytest.approx(
        by_pairs / totals.sum() / rows.weights.sum()
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_actual_over_expected_by_decile_and_by_feature(weighted):
    frame = policies()
    subject = trained(frame, "linear", **options(weighted=weighted))
    found, test = experience.measure(subject), frame.loc[subject.test.lines - 2]
    test = test.assign(rate=subject.predictions[:, 0]).sort_values("rate")
    test["expected"] = test.rate * test.years
    test[["y", "expected", "years"]] *= test[["w"]].to_numpy() if weighted else 1
    decile = np.repeat(range(10), [band.rows for band in found.by_decile])
    for bands, by in ((found.by_decile, decile), (found.by_feature["area"], "area")):
        sums = test.groupby(by)[["y", "expected", "years"]].sum()
        seen = [(b.actual, b.expected, b.exposure, b.ratio.value) for b in bands]
        assert seen == pytest.approx(np.c_[sums, sums.y / sums.expected])
    assert [b.exposure for b in found.by_decile] == pytest.approx([test.years.sum() / 10] * 10, 0.1)
    x, y = (np.r_[0, test[name].cumsum() / test[name].sum()] for name in ("years", "y"))
    assert found.lorenz.y == pytest.approx(np.interp(found.lorenz.x, x, y), abs=1e-9)


def test_a_bands_interval_is_near_the_exact_poisson_one():
    y = np.random.default_rng(0).poisson(0.01, 2000)
    subject = known(lambda X: np.full(len(X), 0.01), np.zeros((2000, 1)), y, schema=schema_of(1))
    (band,) = experience.measure(subject).by_decile
    exact = chi2.ppf([0.025, 0.975], [2 * y.sum(), 2 * y.sum() + 2]) / 2 / 20
    assert (band.ratio.low, band.ratio.high) == pytest.approx(exact, rel=0.02)


TYPES = ["lightgbm", "xgboost", "catboost", "hist_gradient_boosting", "random_forest", "tree"]


@pytest.mark.parametrize("distribution", FAMILIES)
@pytest.mark.parametrize("kind", ["linear", *TYPES])
def test_every_library_fits_rates_and_keeps_its_kernels(kind, distribution):
    small = {"max_depth": 3, "n_estimators": 40}
    params = {"linear": {}, "tree": {"max_depth": 3}, "hist_gradient_boosting": {"max_depth": 3}}
    frame, given = policies(distribution), options(distribution)
    if kind == "catboost":  # its levels have no exact form
        given["drop"].append("area")
    subject = trained(frame, kind, params.get(kind, small), **given)
    test, predicted = subject.test, subject.predictions[:, 0]
    assert subject.predictor.path != general(subject).path and predicted.min() > 0
    assert test.weights @ predicted == pytest.approx(test.weights @ test.y, rel=0.3)
    assert np.corrcoef(np.log(predicted), test.X[:, 0])[0, 1] > 0.5
    edit = Edit([0], np.array([[-1.0], [1.0]]), np.repeat([[0], [1]], len(test), axis=1))
    fast, slow = (next(p.what_if(test.X, [edit])) for p in (subject.predictor, general(subject)))
    assert fast == pytest.approx(slow, rel=1e-5)


@pytest.mark.parametrize("distribution", ["poisson", "tweedie"])
@pytest.mark.parametrize("kind", ["lightgbm", "xgboost"])
def test_days_give_the_same_model_as_years(kind, distribution):
    frame, params = policies(distribution), {"n_estimators": 10, "max_depth": 3}
    years, days = (
        trained(frame.assign(years=frame.years * unit), kind, params, **options(distribution))
        for unit in (1, 365)
    )
    assert days.predictions * 365 == pytest.approx(years.predictions, rel=1e-3)


@pytest.mark.parametrize("distribution", FAMILIES)
def test_a_sound_glm_passes_and_a_wrong_level_does_not(distribution, tmp_path):
    frame, given = policies(distribution, 12_000), options(distribution)
    assert compute(frame, NO_EXPLAINER, data=given, models=GLM).verdict == "pass"
    later = policies(distribution, 6000, seed=1)
    given["test"] = saved(later.assign(years=later.years / 1.4), tmp_path)
    found = compute(frame, NO_EXPLAINER, data=given, models=GLM).models["m"].findings
    level = next(one for one in found if one.id == "calibration.level")
    assert level.counts and level.value == pytest.approx(1.4, abs=0.1)


CAR = {"exposure": "exposure", "types": {"agecat": "categorical"}}
FREQUENCY = CAR | {"target": "numclaims", "distribution": "poisson", "drop": ["clm", "claimcst0"]}


@pytest.mark.slow
@needs_shared
def test_the_car_claims_equal_statsmodels():
    frame = pd.read_csv(CLAIMS, dtype={"agecat": str})
    subject = trained(CLAIMS, "linear", **FREQUENCY)
    tested, fitted = subject.test.lines - 2, frame.index.isin(subject.fitted.lines - 2)
    inputs = frame[subject.data.names], fitted, frame.numclaims, frame.exposure
    fit, totals, _ = reference(*inputs, "poisson")
    assert subject.predictions[:, 0] == pytest.approx((totals / frame.exposure)[tested], rel=1e-4)
    model = compute(CLAIMS, NO_EXPLAINER, data=FREQUENCY, models=GLM).models["m"]
    assert model.metrics["deviance"].value * frame.exposure[tested].sum() == pytest.approx(
        fit.family.deviance(frame.numclaims[tested], totals[tested]), rel=1e-4
    )


@needs_shared
def test_half_the_exposure_doubles_the_rate_and_keeps_the_ranking():
    frame = pd.read_csv(CLAIMS).rename_axis("policy").reset_index()
    models = GLM | {"boosted": {"type": "lightgbm", "params": {"n_estimators": 40}}}
    given = {"data": FREQUENCY | {"id": "policy"}, "models": models, "resamples": 20}
    whole, half = (
        compute(frame.assign(exposure=frame.exposure * share), ["shap"], **given).models
        for share in (1, 0.5)
    )
    for name in models:
        before, after = (pd.Series(run[name].importance["shap"]) for run in (whole, half))
        assert list(before.sort_values().index) == list(after.sort_values().index)
        points = (run[name].performance.residuals.points.x for run in (whole, half))
        assert 2 * next(points) == pytest.approx(next(points), rel=1e-4)


@pytest.mark.slow
@needs_shared
def test_the_tweedie_audit_runs_every_explainer():
    given = CAR | {"target": "claimcst0", "distribution": "tweedie", "drop": ["clm", "numclaims"]}
    run = compute(CLAIMS, data=given, resamples=50)
    assert not any(model.failures for model in run.models.values())
    ran = {n for m in run.models.values() for n in EXPLAINERS if getattr(m.explanations, n)}
    # Two are about decisions, the table is too large for cheap refits, and no model is an EBM.
    assert EXPLAINERS.keys() - ran == {"sensitivity", "reasons", "stability", "terms"}


def test_init_suggests_a_distribution_for_counts_only(tmp_path):
    frame = policies().rename(columns={"years": "Exposure"})
    for y, suggested in ((frame.y, True), (frame.index % 5, False)):
        out = tmp_path / f"{suggested}.yaml"
        assert not cli(
            "init", saved(frame.assign(y=y), tmp_path), "--target", "y", "--out", out
        ).exit_code
        text = out.read_text()
        assert ('distribution: "poisson"' in text) == ('exposure: "Exposure"' in text) == suggested
        assert cli("validate", out).exit_code == 0

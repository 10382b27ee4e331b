"""The standard errors and tests of a regression, against statsmodels."""

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.helpers import compute, saved

GENERATOR = np.random.default_rng(0)
ROWS = 800
X = pd.DataFrame({"a": GENERATOR.normal(50, 10, ROWS), "idle": GENERATOR.normal(size=ROWS)})
X = X.assign(b=X.a / 10 + GENERATOR.normal(size=ROWS)).round(3)
SIGNAL = (X.a - 50) / 8 - (X.b - 5) / 3
TARGETS = {
    "regression": SIGNAL + GENERATOR.normal(size=ROWS),
    "binary": (SIGNAL + GENERATOR.logistic(size=ROWS) > 0.3).astype(int),
    "counts": GENERATOR.poisson(np.exp(SIGNAL / 3)),
    "multiclass": np.digitize(SIGNAL + GENERATOR.logistic(size=ROWS), [-1, 1]),
}
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


def audited(model, frame, folder, trained_on_data=True, data=None, **config):
    joblib.dump(model, folder / "model.joblib")
    spec = {"path": folder / "model.joblib", "trained_on_data": trained_on_data}
    data = {"test": saved(frame.sample(300, random_state=0), folder, "test.csv")} | (data or {})
    return compute(frame, ["coefficients"], data=data, models={"m": spec}, **config).models["m"]


@pytest.mark.parametrize(
    ("target", "model", "peer"),
    [
        ("regression", LinearRegression(), sm.OLS),
        ("binary", LogisticRegression(C=1e12, **EXACT), sm.Logit),
        ("counts", PoissonRegressor(alpha=0, **EXACT), sm.Poisson),
    ],
)
def test_a_loaded_regression_has_the_textbooks_errors(target, model, peer, tmp_path):
    y = TARGETS[target]
    data = {"distribution": "poisson"} if target == "counts" else {}
    terms = audited(
        model.fit(X, y), X.assign(y=y), tmp_path, data=data
    ).explanations.coefficients.terms
    design = sm.add_constant(X)
    theirs = peer(y, design).fit(disp=0)
    assert_allclose([term.standard_error[0] for term in terms], theirs.bse[1:], rtol=1e-5)
    assert_allclose([term.p_value[0] for term in terms], theirs.pvalues[1:], rtol=1e-3)
    inflation = [variance_inflation_factor(design.to_numpy(), at) for at in (1, 2, 3)]
    assert_allclose([term.variance_inflation for term in terms], inflation, rtol=1e-6)


def test_several_classes_have_the_errors_of_coefficients_that_sum_to_zero(tmp_path):
    y = TARGETS["multiclass"]
    model = LogisticRegression(C=1e8, **EXACT).fit(X, y)
    record = audited(model, X.assign(y=y), tmp_path).explanations.coefficients
    theirs = sm.MNLogit(y, sm.add_constant(X.to_numpy())).fit(disp=0)
    of_a = theirs.cov_params()[np.ix_([1, 5], [1, 5])]  # against the first class
    centring = (np.eye(3) - 1 / 3)[:, 1:]
    assert_allclose(
        record.terms[0].standard_error ** 2, np.diag(centring @ of_a @ centring.T), 1e-4
    )
    idle = theirs.wald_test(np.eye(8)[[2, 6]], scalar=True).pvalue
    assert record.inference.p_value_by_feature["idle"] == pytest.approx(idle, rel=1e-3)


def test_a_statsmodels_file_keeps_its_own_robust_errors_for_any_reference_level(tmp_path):
    frame = X.assign(
        y=TARGETS["regression"], c=GENERATOR.choice(list("pqr"), ROWS, p=[0.2, 0.2, 0.6])
    )
    theirs = smf.ols("y ~ a + c", frame[:200]).fit(cov_type="HC3")
    record = audited(theirs, frame, tmp_path, trained_on_data=False).explanations.coefficients
    tests = theirs.t_test("a, -c[T.r], c[T.q] - c[T.r]")
    assert record.inference.basis == "file"
    assert_allclose([term.standard_error[0] for term in record.terms], tests.sd)
    assert_allclose([term.p_value[0] for term in record.terms], tests.pvalue, rtol=1e-6)


def test_a_trained_regression_names_idle_features_and_doubtful_signs_as_advisory():
    frame = X.assign(y=TARGETS["regression"], twin=X.a + GENERATOR.normal(size=ROWS))
    model = compute(frame, ["coefficients"], models={"m": {"type": "linear"}}).models["m"]
    findings = {f.kind: f for f in model.findings if f.check == "soundness"}
    assert {"idle"} <= set(findings["insignificant"].features) <= {"idle", "twin"}
    assert "b" in findings["sign"].features and "a" not in findings["sign"].features
    assert set(findings["inflation"].features) == {"a", "twin"}
    assert all(finding.advisory for finding in findings.values())


def test_the_default_models_get_errors_but_no_further_findings():
    linear = compute(X.assign(y=TARGETS["binary"]), ["coefficients"]).models["linear"]
    assert linear.explanations.coefficients.terms[0].p_value < 0.001
    assert not [finding for finding in linear.findings if finding.check == "soundness"]

"""The numbers behind the findings, against pandas, SciPy and closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

from tests.checks.worlds import NOISE, F
from tests.helpers import known, mixed, rows_of, schema_of, trained
from xaudit.checks.drift import measure as drift
from xaudit.checks.drift import score as score_drift
from xaudit.checks.fairness import measure as fairness
from xaudit.checks.monotone import measure as monotone
from xaudit.checks.screening import measure as screening
from xaudit.checks.screening.markers import find_marker
from xaudit.checks.screening.stability import RowShifts
from xaudit.checks.weak_segment import measure as segments


@pytest.fixture(scope="module")
def boosted():
    return trained(mixed(rows=4000), "lightgbm", {"n_estimators": 30})


@pytest.fixture(scope="module")
def decided(boosted):
    """Return the external test as a frame, with whether each row gets the adverse decision."""
    frame = pd.DataFrame([boosted.values(x) for x in boosted.test.X])
    return frame.assign(y=boosted.test.y, adverse=boosted.decisions)


@pytest.fixture(scope="module")
def protected_columns(boosted):
    return fairness.measure(boosted, ["owner", "age"], bands={"age": ["62"]}, adverse=1).columns


def test_the_groups_rates_and_gaps(decided, protected_columns):
    rows = decided.groupby("owner").size()
    favoured = 1 - decided.groupby("owner").adverse.mean()
    missed = 1 - decided[decided.y == 1].groupby("owner").adverse.mean()
    first, second = protected_columns["owner"].groups
    for group, other in ((first, second), (second, first)):
        assert group.rows == rows[group.name]
        assert group.outcome == pytest.approx(favoured[group.name])
        assert group.ratio.value == pytest.approx(favoured[group.name] / favoured.max())
        gap = missed[group.name] - missed[other.name]
        assert group.gaps["false negative rate"].value == pytest.approx(gap)


def test_flips_and_their_interval(boosted, decided, protected_columns):
    owner = protected_columns["owner"]
    X = boosted.test.X.copy()
    column = boosted.data.names.index("owner")
    X[:, column] = 1 - X[:, column]
    flips = (boosted.model.predict(X)[:, 0] >= 0.5) != decided.adverse
    assert owner.flipped_rows == flips.sum() > 0
    wilson = binomtest(int(flips.sum()), len(flips)).proportion_ci(method="wilson")
    assert (owner.flips.low, owner.flips.high) == pytest.approx(wilson, rel=0.002)


def test_a_band_includes_its_start(decided, protected_columns):
    _, older = protected_columns["age"].groups
    assert older.name == "62 or more"
    assert older.rows == (decided.age >= 62).sum()


def test_a_segments_rows_error_and_bias():
    generator = np.random.default_rng(0)
    X = np.column_stack([generator.integers(2, size=(8000, 2)), generator.normal(size=8000)])
    inside = (X[:, 0] == 1) & (X[:, 1] == 1)
    y = X[:, 2] + 2 * inside + generator.normal(size=8000)
    residuals = y - X[:, 2]
    worst = segments.measure(known(lambda X: X[:, 2], X, y), rivals=[]).worst[0]
    assert worst.conditions == [("x0", "over 0"), ("x1", "over 0")]
    assert worst.rows == inside.sum()
    assert worst.ratio.value == pytest.approx(abs(residuals[inside]).mean() / abs(residuals).mean())
    assert worst.weakness.observed == pytest.approx(y[inside].mean())
    assert worst.weakness.predicted == pytest.approx(X[inside, 2].mean())
    bias = (residuals[inside].mean() - residuals.mean()) / residuals.std()
    assert worst.weakness.size.value == pytest.approx(bias, rel=0.005)


def test_scores_on_the_same_rows_have_not_drifted():
    X = np.random.default_rng(0).normal(size=(8000, 1))
    drifted = score_drift.measure(known(lambda X: X[:, 0], X, X[:, 0]), train_only=None)
    assert drifted.shift.psi == pytest.approx(0, abs=1e-4)
    assert not drifted.memorised


def test_undoing_a_shift_moves_a_linear_model_by_its_slope():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    shifted = known(lambda X: 3 * X[:, 0] + 4 * X[:, 1], X[:10_000] + [0.5, 0, 2])
    subject = replace(shifted, fitted=rows_of(X[10_000:]))
    effects = drift.measure_effects(subject, ["x0", "x2"])
    # The predictions have a standard deviation of 5.
    assert effects.moves == pytest.approx({"x0": 3 * 0.5 / 5, "x2": 0}, abs=0.02)


def test_the_rows_against_a_direction_are_counted():
    slopes = np.where(np.arange(400) < 60, -1, 1)
    X = np.column_stack([np.arange(400) % 10, slopes])
    subject = known(lambda X: X[:, 0] * X[:, 1], X)
    violation = monotone.measure(subject, {"x0": "increasing"}, output=0).features["x0"]
    assert (violation.rows, violation.share.value, violation.largest) == (60, 0.15, 9)


@pytest.mark.parametrize("library", ["lightgbm", pytest.param("xgboost", marks=pytest.mark.slow)])
def test_only_a_model_whose_every_tree_keeps_the_direction_is_proven(library):
    def is_proven(constraints, direction="increasing", **data):
        params = {"n_estimators": 30, "monotone_constraints": constraints}
        subject = trained(F[["a", "b", "y"]], library, params, positive="1", **data)
        return monotone.is_proven(subject, "a", direction)

    assert is_proven((1, 0))
    assert not is_proven((1, 0), "decreasing")
    assert not is_proven((0, 0))
    assert not is_proven((1, 0, 0), derived={"c": "a * b"})


def shift_between(earlier, later):
    """Return the shift from one sample of a numeric feature to another."""
    earlier_rows = rows_of(earlier[:, None])
    shifts = RowShifts(earlier_rows, rows_of(later[:, None]), 0)
    return shifts.of_input(schema_of(1).columns[0], earlier, later, earlier_rows.distribution(0))


def test_the_stability_index_of_a_shifted_normal():
    generator = np.random.default_rng(0)
    shift = shift_between(generator.normal(size=100_000), generator.normal(0.5, 1, 100_000))
    deciles = norm.ppf(np.linspace(0, 1, 11))
    shares = np.diff(norm.cdf(deciles - 0.5))
    assert shift.psi == pytest.approx(((shares - 0.1) * np.log(shares / 0.1)).sum(), rel=0.04)


def test_the_noise_of_the_stability_index_is_its_mean_without_any_shift():
    generator = np.random.default_rng(0)
    shifts = [
        shift_between(generator.normal(size=800), generator.normal(size=200)) for _ in range(300)
    ]
    assert np.mean([shift.psi for shift in shifts]) == pytest.approx(shifts[0].noise, rel=0.1)


def test_predictive_power_is_the_explained_variance_of_ranks_and_repeats_are_counted():
    X = np.random.default_rng(0).normal(size=(40_000, 3))
    X[30_000:30_500] = X[:500]
    X[::9, 2] = np.nan
    rows = rows_of(X, X[:, 0] * 3 + X[:, 1])
    training = rows.take(np.arange(30_000))
    test = rows.take(np.arange(30_000, 40_000))
    screened = screening.screen(schema_of(3), training, test, 0)
    # For a normal pair with correlation r, the share is 6 / pi * arcsin(r² / 2).
    expected = 6 / np.pi * np.arcsin(np.array([0.9, 0.1, 0]) / 2)
    assert [power.value for power in screened.power.values()] == pytest.approx(expected, abs=0.015)
    assert screened.repeated_rows == pd.DataFrame(X).duplicated().sum() > 0


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (np.r_[NOISE, [-999] * 5], -999),
        (np.r_[1000 + 200 * np.abs(NOISE), [-200] * 5], -200),
        (np.r_[(500 * NOISE).round(), [-200] * 300], -200),
        (np.r_[NOISE, [365_243] * 9], 365_243),
        ((500 * NOISE).round(), None),
        (np.r_[np.arange(0, 5000), [999] * 300], None),  # a popular price
        (np.arange(100).repeat(9), None),
        (np.r_[np.exp(3 * NOISE), np.zeros(900)], None),
    ],
)
def test_a_marker_for_missing_values_is_told_from_a_common_value(column, expected):
    marker = find_marker(column)
    assert (marker.value if marker else None) == expected

"""The numbers behind the findings, against pandas and closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

from tests.helpers import known, mixed, rows_of, schema_of, trained
from xaudit.checks import monotone
from xaudit.checks.drift import measure as drift
from xaudit.checks.fairness import measure as fairness
from xaudit.checks.screening import measure as screening
from xaudit.checks.screening.stability import RowShifts
from xaudit.checks.weak_segment import measure as segments


@pytest.fixture(scope="module")
def subject():
    return trained(mixed(rows=4000), "lightgbm", {"n_estimators": 30})


def table(subject):
    frame = pd.DataFrame([subject.values(x) for x in subject.test.X])
    return frame.assign(y=subject.test.y, p=subject.predictions[:, 0], adverse=subject.decisions)


def test_group_rates_and_flips(subject):
    frame, found = table(subject), fairness.measure(subject, ["owner", "age"], {"age": ["62"]}, 1)
    owner, by = found.columns["owner"], frame.groupby("owner")
    favoured = 1 - by.adverse.mean()
    missed = 1 - frame[frame.y == 1].groupby("owner").adverse.mean()
    for group, other in zip(owner.groups, owner.groups[::-1]):
        assert (group.rows, group.outcome) == (
            by.size()[group.name],
            pytest.approx(favoured[group.name]),
        )
        assert group.ratio.value == pytest.approx(favoured[group.name] / favoured.max())
        assert group.gaps["false negative rate"].value == pytest.approx(
            missed[group.name] - missed[other.name]
        )
    X = subject.test.X.copy()
    X[:, 3] = 1 - X[:, 3]
    flips = (subject.model.predict(X)[:, 0] >= 0.5) != frame.adverse
    assert owner.flipped_rows == flips.sum() > 0
    wilson = binomtest(int(flips.sum()), len(flips)).proportion_ci(method="wilson")
    assert (owner.flips.low, owner.flips.high) == pytest.approx(wilson, rel=0.002)
    assert [(g.name, g.rows) for g in found.columns["age"].groups][1] == (
        "62 or more",
        (frame.age >= 62).sum(),
    )


def test_a_segments_rows_error_and_bias():
    generator = np.random.default_rng(0)
    X = np.column_stack([generator.integers(2, size=(8000, 2)), generator.normal(size=8000)])
    inside = (X[:, 0] == 1) & (X[:, 1] == 1)
    y = X[:, 2] + 2 * inside + generator.normal(size=8000)
    found = segments.measure(known(lambda X: X[:, 2], X, y), [], None)
    worst, residual = found.worst[0], y - X[:, 2]
    assert (worst.conditions, worst.rows) == ([("x0", "over 0"), ("x1", "over 0")], inside.sum())
    assert worst.ratio.value == pytest.approx(abs(residual[inside]).mean() / abs(residual).mean())
    assert worst.weakness.observed == pytest.approx(y[inside].mean())
    assert worst.weakness.predicted == pytest.approx(X[inside, 2].mean())
    bias = (residual[inside].mean() - residual.mean()) / residual.std()
    assert worst.weakness.size.value == pytest.approx(bias, rel=0.005)
    assert found.score_drift.psi == pytest.approx(0, abs=1e-4)


def test_undoing_a_shift_moves_a_linear_model_by_its_slope():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    subject = known(lambda X: 3 * X[:, 0] + 4 * X[:, 1], X[:10_000] + [0.5, 0, 2])
    found = drift.effects(replace(subject, fitted=rows_of(X[10_000:])), ["x0", "x2"])
    assert found.moves == pytest.approx({"x0": 3 * 0.5 / 5, "x2": 0}, abs=0.02)


def test_rows_against_a_direction():
    X = np.column_stack([np.arange(400) % 10, np.where(np.arange(400) < 60, -1, 1)])
    found = monotone.measure(
        known(lambda X: X[:, 0] * X[:, 1], X), {"x0": "increasing"}, 0
    ).features["x0"]
    assert (found.rows, found.share.value, found.largest) == (60, 0.15, 9)


def test_the_stability_index_of_a_shifted_normal_and_of_noise():
    generator, feature = np.random.default_rng(0), schema_of(1).columns[0]

    def shift_between(before, after):
        old, new = rows_of(before[:, None]), rows_of(after[:, None])
        return RowShifts(old, new, 0).of_input(feature, before, after, old.distribution(0))

    found = shift_between(generator.normal(size=100_000), generator.normal(0.5, 1, 100_000))
    shares = np.diff(norm.cdf(norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    assert found.psi == pytest.approx(((shares - 0.1) * np.log(shares / 0.1)).sum(), rel=0.04)
    noise = [
        shift_between(generator.normal(size=800), generator.normal(size=200)) for _ in range(300)
    ]
    assert np.mean([shift.psi for shift in noise]) == pytest.approx(noise[0].noise, rel=0.1)


def test_predictive_power_is_the_explained_variance_of_ranks_and_repeats_are_counted():
    X = np.random.default_rng(0).normal(size=(40_000, 3))
    X[30_000:30_500], X[::9, 2] = X[:500], np.nan
    rows = rows_of(X, X[:, 0] * 3 + X[:, 1])
    found = screening.screen(
        schema_of(3), rows.take(np.arange(30_000)), rows.take(np.arange(30_000, 40_000)), 0
    )
    # For a normal pair with correlation r, the share is 6 / pi * arcsin(r² / 2).
    expected = 6 / np.pi * np.arcsin(np.array([0.9, 0.1, 0]) / 2)
    assert [p.value for p in found.power.values()] == pytest.approx(expected, abs=0.015)
    assert found.repeated_rows == pd.DataFrame(X).duplicated().sum() > 0

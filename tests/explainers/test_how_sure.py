"""The spread over refits, importance given the other features, and prediction intervals."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import compute, rows_of
from xaudit.explainers.effects.records import PartialDependence, Stability
from xaudit.explainers.permutation.compute import Permutation
from xaudit.explainers.tables.intervals import intervals
from xaudit.metrics.performance import Scored


def test_a_refit_band_is_as_wide_as_the_standard_error_of_a_straight_line():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(1250, 6)).round(3), columns=list("abcdef"))
    frame["y"] = 3 * frame.a + frame.b + generator.normal(0, 2, len(frame))
    results = compute(frame, ["pdp", "stability"], models={"m": {"type": "linear"}})
    stability = results.models["m"].find(Stability)
    ratios = []
    for name, effect in results.models["m"].find(PartialDependence).effects.items():
        standard_errors = 2 * np.sqrt((1 + np.square(effect.values)) / 1000)
        ratios.append(stability.half_widths[name][:, 0] / (1.96 * standard_errors))
    assert np.mean(ratios) == pytest.approx(1, abs=0.3)
    assert (stability.ranks["a"], stability.ranks["b"]) == ((1, 1), (2, 2))
    assert stability.ranks["c"][0] < stability.ranks["c"][1]


def test_given_the_others_a_feature_adds_only_what_they_do_not_tell():
    """For y = a, a shuffle adds 2 Var(a) to the squared error, and given b, 2 Var(a | b)."""
    generator = np.random.default_rng(0)
    X = generator.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 10_000)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": generator.normal(size=len(X))})
    frame["y"] = frame.a + generator.normal(0, 0.3, len(X))
    results = compute(frame, ["permutation"], models={"m": {"type": "linear"}})
    found = results.models["m"].find(Permutation)
    assert list(found.given_others) == ["a", "b"]
    assert found.single["a"].difference.value == pytest.approx(2, rel=0.1)
    assert found.given_others["a"].difference.value == pytest.approx(2 * (1 - 0.9**2), rel=0.15)


def test_prediction_intervals_follow_the_noise_and_cover_at_both_ends():
    generator = np.random.default_rng(0)

    def scored(count):
        X = generator.uniform(1, 5, (count, 2))
        y = X[:, 1] + X[:, 0] * generator.normal(size=count)
        return Scored(rows_of(X, y), X[:, 1:])

    new = scored(20_000)
    low, high = intervals(scored(4000), new, seed=0).T
    is_covered = (low <= new.rows.y) & (new.rows.y <= high)
    noise = new.rows.X[:, 0]
    assert is_covered.mean() == pytest.approx(0.9, abs=0.015)
    for is_inside in (noise < 2, noise > 4):
        assert is_covered[is_inside].mean() == pytest.approx(0.9, abs=0.04)
        widths = (high - low)[is_inside]
        assert widths.mean() == pytest.approx(2 * 1.645 * noise[is_inside].mean(), rel=0.15)

"""Sampled results hold the exact ones within the error that they state."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import EVERY_ROW, fitted, known, rows_of, schema_of
from xaudit.core.memo import Memo
from xaudit.explainers.effects import ale, ice, pdp
from xaudit.explainers.effects.records import AleSettings, IceSettings, PdpSettings
from xaudit.explainers.permutation import compute as permutation
from xaudit.explainers.permutation.compute import PermutationSettings

SEEDS = range(20)


def truth(X):
    return X[:, 0] + np.sin(X[:, 1]) * X[:, 2] + 0.02 * X[:, 3]


@pytest.fixture(scope="module")
def opaque():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(70_000, 4)).round(3)
    return known(
        truth, X, truth(X) + generator.normal(size=len(X)), generator.uniform(1, 4, len(X))
    )


def reseeded(subject):
    return (replace(subject, seed=seed, shared=Memo()) for seed in SEEDS)


def test_partial_dependence_gives_each_feature_the_rows_that_it_needs(opaque):
    exact, held = pdp.explain(opaque, PdpSettings(budget=EVERY_ROW, pairs=0)), []
    assert exact.rows == len(opaque.test) and not exact.effects["x0"].sampling_error
    for subject in reseeded(opaque):
        found = pdp.explain(subject, PdpSettings(pairs=0))
        assert found.rows == 256  # for the weak feature
        for name, curve in found.effects.items():
            assert 0 < curve.sampling_error <= 0.03 * subject.spread
            held.append(np.abs(curve.mean - exact.effects[name].mean) <= curve.sampling_error)
    assert 0.93 <= np.mean(held) < 1


def test_ice_takes_its_spread_from_partial_dependences_predictions(opaque):
    counted = []
    subject = known(lambda X: counted.append(len(X)) or truth(X), np.tile(opaque.test.X[:3000], 8))
    pdp.explain(subject, PdpSettings(points=40, pairs=0))
    counted.clear()
    found = ice.explain(subject, IceSettings(points=40, positions=[0]))
    assert sum(counted) == 32 * 40 and found.spread_rows == 256
    assert found.features["x0"].interaction_share < 1e-9 < found.features["x1"].interaction_share


def test_permutation_intervals_hold_the_value_on_every_row(opaque):
    exact, held = permutation.explain(opaque, PermutationSettings(budget=EVERY_ROW)), []
    for subject in reseeded(opaque):
        found = permutation.explain(subject, PermutationSettings())
        assert found.rows < len(opaque.test) / 10
        for name, value in exact.importances().items():
            held.append(
                found.single[name].difference.low <= value <= found.single[name].difference.high
            )
    assert np.mean(held) >= 0.88


def test_ale_bands_hold_the_curve_on_every_row(opaque):
    edges = {name: list(map(str, np.linspace(-1.5, 1.5, 7))) for name in ("x1", "x2")}
    exact, held = ale.explain(opaque, AleSettings(edges=edges, budget=EVERY_ROW)), []
    for subject in reseeded(opaque):
        found = ale.explain(subject, AleSettings(edges=edges))
        assert found.rows < len(opaque.test) / 4
        for name in edges:
            own, whole = found.effects[name], exact.effects[name].mean
            held.append(((own.low <= whole) & (whole <= own.high))[1:-1])  # the ends are its own
    assert np.mean(held) >= 0.88


def test_a_kernel_machine_gets_fewer_predictions_the_more_rows_it_keeps():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    affordable = []
    for count in (500, 1500):
        rows = rows_of(X[:count], np.arange(count) % 2)
        subject = fitted(schema_of(3), rows, rows_of(X[:9]), "sklearn.svm.SVR")
        kept = len(subject.model.estimator.support_)
        affordable.append(kept * subject.predictor.affordable_rows(10**9, 1, 10**6))
    assert affordable[0] == pytest.approx(affordable[1], rel=1e-3)

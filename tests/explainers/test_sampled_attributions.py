"""SHAP values and reasons from a sample hold the exact ones within the error that they state."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import mixed, trained
from xaudit.analysis.schema.config import Picking
from xaudit.core.memo import Memo
from xaudit.explainers.reasons import compute as reasons
from xaudit.explainers.reasons.records import ReasonSettings
from xaudit.explainers.shap import compute as shap
from xaudit.explainers.shap.records import ShapSettings
from xaudit.models import predictor

SEEDS = range(20)


def reseeded(subject):
    return (replace(subject, seed=seed, shared=Memo()) for seed in SEEDS)


@pytest.fixture(scope="module")
def trees():
    subject = trained(mixed(rows=12_000), "lightgbm", {"n_estimators": 20}, positive="bad")
    return replace(subject, picking=Picking(positions=list(range(12))))


@pytest.mark.parametrize("value_function", ["path_dependent", "interventional"])
def test_heavy_trees_get_shap_values_on_a_sample(trees, monkeypatch, value_function):
    settings = ShapSettings(interaction_rows=0, value_function=value_function, background=2000)
    exact, held = shap.explain(trees, settings), []
    monkeypatch.setattr(predictor, "_USUAL_WORK", 0.5)
    for subject in reseeded(trees):
        found = shap.explain(subject, settings)
        assert found.exact and found.path == "tree kernels" and found.rows < exact.rows
        held.append(np.abs(found.mean_absolute - exact.mean_absolute) <= found.sampling_error)
        if value_function == "path_dependent":
            for own, whole in zip(found.cases, exact.cases, strict=True):
                assert own.contributions == pytest.approx(whole.contributions)
    assert exact.sampling_error is None and np.mean(held) >= 0.93


def test_heavy_trees_get_reasons_against_a_sample(trees, monkeypatch):
    def by_feature(found):
        return {(case.row, r.feature): r for case in found.cases for r in case.reasons}

    exact, scores = by_feature(reasons.explain(trees, ReasonSettings(), 1)), []
    monkeypatch.setattr(predictor, "_USUAL_WORK", 0.5)
    for subject in reseeded(trees):
        found = reasons.explain(subject, ReasonSettings(), 1)
        assert found.reference.startswith("a sample of") and found.path == "tree kernels"
        scores += [
            (own.contribution - exact[key].contribution) / own.standard_error
            for key, own in by_feature(found).items()
            if key in exact
        ]
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.35

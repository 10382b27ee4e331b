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


@pytest.fixture(scope="module")
def subject():
    """Return a tree model with many rows, twelve of which are picked by position."""
    subject = trained(mixed(rows=12_000), "lightgbm", {"n_estimators": 20}, positive="bad")
    return replace(subject, picking=Picking(positions=list(range(12))))


def with_each_seed(subject):
    """Yield the subject with each of SEEDS, so that it draws other samples."""
    for seed in SEEDS:
        yield replace(subject, seed=seed, shared=Memo())


def make_trees_too_costly(monkeypatch):
    """Allow the kernels so little time that they have to sample, as for very large trees."""
    monkeypatch.setattr(predictor, "_NANOSECONDS_PER_PREDICTION", 0.5)


def reasons_by_row_and_feature(record):
    """Return all reasons in a record of reason codes, by (row, feature)."""
    by_key = {}
    for case in record.cases:
        for reason in case.reasons:
            by_key[case.row, reason.feature] = reason
    return by_key


@pytest.mark.parametrize(
    "value_function", ["path_dependent", pytest.param("interventional", marks=pytest.mark.slow)]
)
def test_costly_trees_get_shap_values_on_a_sample(subject, monkeypatch, value_function):
    settings = ShapSettings(interaction_rows=0, value_function=value_function, background=2000)
    on_every_row = shap.explain(subject, settings)
    assert on_every_row.sampling_error is None

    make_trees_too_costly(monkeypatch)
    is_within_error = []
    for reseeded in with_each_seed(subject):
        sampled = shap.explain(reseeded, settings)
        assert sampled.exact
        assert sampled.path == "tree kernels"
        assert sampled.rows < on_every_row.rows
        errors = np.abs(sampled.mean_absolute - on_every_row.mean_absolute)
        is_within_error.append(errors <= sampled.sampling_error)
        if value_function == "path_dependent":  # These values need no sample of a background.
            for case, exact_case in zip(sampled.cases, on_every_row.cases, strict=True):
                assert case.contributions == pytest.approx(exact_case.contributions)
    assert np.mean(is_within_error) >= 0.93


def test_costly_trees_get_reasons_against_a_sample(subject, monkeypatch):
    exact = reasons_by_row_and_feature(reasons.explain(subject, ReasonSettings(), adverse=1))

    make_trees_too_costly(monkeypatch)
    z_scores = []
    for reseeded in with_each_seed(subject):
        record = reasons.explain(reseeded, ReasonSettings(), adverse=1)
        assert record.reference.startswith("a sample of")
        assert record.path == "tree kernels"
        for key, reason in reasons_by_row_and_feature(record).items():
            if key in exact:
                error = reason.contribution - exact[key].contribution
                z_scores.append(error / reason.standard_error)
    assert 0.7 < np.sqrt(np.mean(np.square(z_scores))) < 1.35

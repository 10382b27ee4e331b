"""Reason codes are a row's largest SHAP values towards its decision, against a named group."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import mixed, trained
from tests.models.trees import oracles
from xaudit.explainers.reasons.compute import explain
from xaudit.explainers.reasons.records import ReasonSettings


@pytest.fixture(scope="module")
def subject():
    """Return a binary model with 480 training rows and the threshold 0.5."""
    return trained(mixed(), "lightgbm", {"n_estimators": 20})


def rows_just_past_threshold(subject, sign):
    """Return the tenth of the training rows that only just escape the adverse decision."""
    past_threshold = sign * (0.5 - subject.model.predict(subject.fitted.X)[:, 0])
    distances = np.where(past_threshold > 0, past_threshold, np.inf)
    return subject.fitted.take(np.argsort(distances, kind="stable")[:48])


@pytest.mark.parametrize("adverse", [0, 1])
@pytest.mark.parametrize("reference", ["all", "near_threshold"])
def test_reasons_are_the_largest_shapley_values_against_the_named_group(
    subject, reference, adverse
):
    record = explain(subject, ReasonSettings(reference=reference, csv=True), adverse)
    adverse_rows = np.flatnonzero(subject.decisions == adverse).tolist()
    assert [case.row for case in record.every_row] == adverse_rows

    sign = 1 if adverse == 1 else -1
    group = subject.fitted if reference == "all" else rows_just_past_threshold(subject, sign)
    assert f"{len(group)} training rows" in record.reference

    assert len(record.every_row) >= 3
    for case in record.every_row[:3]:
        x = subject.test.X[case.row]
        worth = oracles.interventional_worth(subject.predictor.margin, x, group)
        contributions = sign * oracles.shapley(worth, len(x))[:, 0]
        columns = [column for column in np.argsort(-contributions)[:4] if contributions[column] > 0]
        names = [subject.data.names[column] for column in columns]
        assert [reason.feature for reason in case.reasons] == names
        assert_allclose([reason.contribution for reason in case.reasons], contributions[columns])


def test_a_rows_prediction_is_the_probability_of_the_adverse_class(subject):
    case = explain(subject, ReasonSettings(csv=True), adverse=0).every_row[0]
    assert case.prediction == pytest.approx(1 - subject.predictions[case.row, 0])

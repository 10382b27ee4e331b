"""Monitoring an audit's own external test must give the figures that the audit gave."""

import pandas as pd
import pytest

from tests.commands.monitor.months import audited, examined, first_months, for_task, opened

FIRST_TEST_DAY = pd.Timestamp("2020-09-01")  # The last two of ten months are the external test.
DATA_KEYS = {
    "binary": {"drop": ["sex", "years", "w"]},
    "regression": {"drop": ["sex", "years"], "weight": "w"},
    "counts": {"drop": ["sex", "w"], "distribution": "poisson", "exposure": "years"},
    "multiclass": {"drop": ["sex", "years"], "weight": "w"},
}
SLOW_TASKS = [pytest.param(task, marks=pytest.mark.slow) for task in DATA_KEYS if task != "binary"]


@pytest.fixture(scope="module", params=["binary", *SLOW_TASKS])
def audit_and_test_rows(request, tmp_path_factory):
    """Return an audit in whose external test two inputs have drifted, and the rows of that test."""
    task = request.param
    frame = for_task(task, first_months(10, 1000))
    is_test = frame.booked >= FIRST_TEST_DAY
    frame.loc[is_test, "income"] = (frame.income * 0.7).round(1)
    frame.loc[is_test, "debt"] = (frame.debt + 3).round(1)
    config = {"split": {"method": "time", "column": "booked"}, "periods": {"every": "month"}}
    if task != "binary":
        config["threshold"] = None
    if task in ("regression", "counts"):
        config["adverse"] = None
    folder = audited(tmp_path_factory.mktemp(task), frame, DATA_KEYS[task], **config)
    audit = opened(folder)
    assert audit.run.results.data.parts["test"].rows == is_test.sum()
    return audit, frame[is_test]


def values_of(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def test_each_month_has_the_audits_figures(audit_and_test_rows):
    audit, rows = audit_and_test_rows
    monitored = examined(audit, rows)
    assert len(monitored.periods) == 2
    audited = values_of(audit.model.metrics)
    audited.pop("coverage", None)  # Prediction intervals are not monitored.
    assert values_of(monitored.metrics) == pytest.approx(audited)
    for in_audit, in_monitoring in zip(audit.model.periods, monitored.periods, strict=True):
        assert (in_monitoring.start, in_monitoring.rows) == (in_audit.start, in_audit.rows)
        assert values_of(in_monitoring.metrics) == pytest.approx(values_of(in_audit.metrics))
        assert values_of(in_monitoring.levels) == pytest.approx(values_of(in_audit.levels))
        assert in_monitoring.predicted == pytest.approx(in_audit.predicted)
        assert in_monitoring.score_drift.value == pytest.approx(in_audit.score_drift.value)
        assert {"income", "debt"} <= in_audit.input_drift.keys()
        for name, stability_index in in_audit.input_drift.items():
            assert in_monitoring.input_drift[name] == pytest.approx(stability_index)


def test_the_whole_test_as_one_period_has_the_audits_drift_and_group_rates(audit_and_test_rows):
    audit, rows = audit_and_test_rows
    (period,) = examined(audit, rows.assign(booked=FIRST_TEST_DAY)).periods
    shifts = audit.run.results.screening.drift
    assert shifts["income"].psi > 0.25
    assert period.input_drift == pytest.approx({name: shifts[name].psi for name in shifts})
    if not audit.run.results.data.classes:  # A regression makes no decisions.
        return
    groups = audit.model.fairness.columns["sex"].groups
    for in_audit, in_monitoring in zip(groups, period.groups["sex"], strict=True):
        assert in_monitoring.name == in_audit.name
        assert in_monitoring.favourable == pytest.approx(in_audit.outcome)

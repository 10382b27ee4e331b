"""Quiet on an unchanged population, and each fault raised at once with its cause."""

import numpy as np
import pandas as pd
import pytest

from tests.commands.monitor.months import audited, counted, examined, month, opened
from xaudit.core.wording import percent


@pytest.mark.slow
@pytest.mark.parametrize("rows", [500, 50_000])
def test_at_most_5_of_100_unchanged_months_raise_a_finding(audit, rows):
    months = [examined(audit, month(at, rows, seed=1)) for at in range(12, 112)]
    alarms = [[f.summary for f in one.findings if f.raised] for one in months]
    print(f"{rows} rows: {sum(map(bool, alarms))} of 100")
    assert sum(map(bool, alarms)) <= 5, list(filter(None, alarms))


FAULTS = {
    "drift.unit:income": (lambda f: f.assign(income=f.income * 1000), "unit had changed"),
    "drift:income": (lambda f: f.assign(income=f.income + 20), "income has shifted"),
    "data_quality.marker:income": (
        lambda f: f.assign(income=f.income.mask(f.index % 17 == 0, -999)),
        "-999",
    ),
    "drift.empty:debt": (lambda f: f.assign(debt=np.nan), "debt is empty"),
    "drift.constant:debt": (lambda f: f.assign(debt=0), "collapsed to one value"),
    "drift.gaps:debt": (lambda f: f.assign(debt=f.debt.mask(f.index % 2 == 0)), "missing far more"),
    "data_quality.lost:income": (lambda f: f.drop(columns="income"), "income is absent"),
    "data_quality.unseen:region": (lambda f: f.replace({"east": "orient"}), "“orient”"),
}


@pytest.mark.parametrize("rows", [500, 50_000])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_input_is_named_without_labels(audit, fault, rows):
    change, words = FAULTS[fault]
    found = counted(examined(audit, change(month(12, rows)).drop(columns="y")))
    assert list(found) == [fault] and words in found[fault].summary


@pytest.mark.parametrize("rows", [500, 50_000])
@pytest.mark.parametrize("seed", range(5))
def test_a_doubled_event_rate(audit, rows, seed):
    doubled = month(12, rows, seed, times=2)
    level = counted(examined(audit, doubled))["calibration.level"]
    observed = percent((doubled.y == "bad").mean())
    assert f"and it occurs in {observed} of the rows." in level.summary and 1.5 < level.value < 2.5


def test_decay_and_a_floor(tmp_path):
    frame, audit = month(12, 5000), opened(audited(tmp_path, checks={"floors": {"roc_auc": 0.7}}))
    frame.loc[::2, "y"] = np.random.default_rng(0).permutation(frame.y[::2])
    assert {f.id: f.status for f in counted(examined(audit, frame)).values()} == {
        "floors.roc_auc": "fail",
        "decay": "fail",  # Half of the lead is lost.
    }


def test_decisions_that_turn_against_a_group(audit):
    frame = month(12, 5000).drop(columns="y")
    frame["sex"] = np.where(frame.income < 24, "f", frame.sex)
    frame["sex"] = np.where(frame.income > 45, "m", frame.sex)
    assert counted(examined(audit, frame))["fairness.selection:sex"].status == "fail"


def test_drift_that_the_model_ignores_is_advisory(tmp_path):
    audit = opened(audited(tmp_path, models={"m": {"type": "linear"}}))
    model = examined(audit, month(12).assign(age=lambda f: f.age // 2 + 24))
    assert model.verdict == "pass" and [f.id for f in model.findings if f.raised] == ["drift:age"]


def test_early_labels_are_no_alarm_but_a_random_half_is_judged(audit):
    frame = month(12, 5000)
    early = examined(
        audit, frame.assign(y=frame.y.where((frame.y == "bad") | (frame.index % 5 == 0)))
    )
    assert early.verdict == "pass" and not early.periods[0].fair_labels
    doubled = month(12, 5000, times=2)
    half = examined(audit, doubled.assign(y=doubled.y.where(doubled.index % 2 == 0)))
    assert list(counted(half)) == ["calibration.level"] and half.periods[0].labelled == 2500


def test_a_fault_that_a_later_month_no_longer_shows_is_advisory(audit):
    broken, sound = month(12).assign(debt=np.nan), month(13)
    model = examined(audit, pd.concat([broken, sound]))
    assert model.verdict == "pass" and "drift.empty:debt" in [f.id for f in model.findings]
    assert examined(audit, pd.concat([month(11, seed=1), broken])).verdict == "fail"


def test_the_calendar_is_no_drift(tmp_path):
    def dated(frame):
        return frame.assign(month=frame.booked.dt.month_name(), year=frame.booked.dt.year)

    frame = dated(pd.concat([month(at, 500) for at in range(18)]))
    assert examined(opened(audited(tmp_path, frame)), dated(month(24))).verdict == "pass"


def test_a_wrong_level_that_the_audit_showed_is_no_news(tmp_path):
    skewed = {"m": {"type": "linear", "params": {"class_weight": {"bad": 2}}}}
    audit = opened(audited(tmp_path, models=skewed))
    assert audit.model.verdict == "warn" and examined(audit, month(12, 50_000)).verdict == "pass"


@pytest.mark.parametrize("seed", range(4))
def test_drift_is_found_in_a_month_with_more_values_than_are_kept(audit, seed):
    """The month's highest values lie beyond the last one of its thinned distribution."""
    frame = month(12, rows=6000, seed=seed)
    frame["income"] = 1.6 * frame.income + np.random.default_rng(seed).random(6000)
    assert "drift.unit:income" in counted(examined(audit, frame))


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_without_adverse_the_rates_of_both_decisions_are_judged(tmp_path, positive):
    history = pd.concat([month(at, 1000) for at in range(3)])
    threshold = 0.25 if positive == "bad" else 0.75
    config = {"adverse": None, "threshold": threshold}
    audit = opened(audited(tmp_path, history, {"positive": positive}, **config))
    rows = month(3, 6000)

    def selection(poor_share):
        is_woman = (rows.income < 25) & (rows.index < poor_share * len(rows)) | (
            rows.index % 9 == 0
        )
        findings = examined(audit, rows.assign(sex=np.where(is_woman, "f", "m"))).findings
        return next(finding for finding in findings if finding.check == "fairness")

    assert selection(0).status == "pass" and selection(1).status == "fail"
    assert selection(0.1).status == "warn"
    assert "only if “bad” is the favourable decision" in selection(0.1).summary


def test_a_segment_far_from_its_predictions_fails_and_is_not_hidden_under_a_warning(audit):
    frame = month(12, 8000)
    is_spoilt = (frame.region == "east") & (np.random.default_rng(0).random(8000) < 0.45)
    model = examined(audit, frame.assign(y=frame.y.mask(is_spoilt, "bad")))
    finding = counted(model)["weak_segment"]
    assert (finding.status, finding.features) == ("fail", ["region"])


def test_a_segment_does_not_fail_for_an_error_that_all_rows_share(audit):
    model = examined(audit, month(12, 20_000, times=3))
    assert [name for name, finding in counted(model).items() if finding.status == "fail"] == [
        "calibration.level"
    ]

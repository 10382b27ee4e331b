"""From findings to the verdict: what counts, floors, waivers, and what became of a finding."""

from datetime import date

import pytest

from tests.checks.worlds import DECLARED, LATER, NOISE, F, audit, clean, counted, finding, results
from xaudit.checks.bounds import Bound
from xaudit.core.errors import ConfigError
from xaudit.core.records import Estimate
from xaudit.runs import finding_changes

WAIVER = {"owner": "Risk", "reason": "Known", "expires": "2025-06-30"}
GAPPY = F.assign(c=F.c.mask(NOISE > 0))


@pytest.mark.parametrize(
    ("bound", "seen", "status"),
    [
        (Bound(0.8, -1, "fail", 1), (0.6, 0.5, 0.7), "fail"),
        (Bound(0.8, -1, "fail", 1), (0.72, 0.49, 0.95), "warn"),
        (Bound(0.8, -1, "fail", 1), (0.72, 0.4, 1.1), "too_little_data"),
        (Bound(0.8, -1, "fail", 1), (0.81, 0.4, 1.1), "pass"),
        (Bound(0.1), (0.15, 0.05, 0.25), "too_little_data"),
        (Bound(0.1, ideal=0, stretch=1.5), (0.5, 0.11, 0.9), "too_little_data"),
        (Bound(0.1, ideal=0, stretch=1.5), (0.5, 0.2, 0.8), "warn"),
    ],
)
def test_the_outcomes_of_a_test(bound, seen, status):
    estimate = Estimate(**dict(zip(("value", "low", "high"), seen)))
    assert bound.judge(estimate, "", "", rows=100)["status"] == status


def test_the_rows_that_would_settle_it():
    draft = Bound(0.8, -1, "fail").judge(Estimate(value=0.7, low=0.4, high=0.95), "", "", rows=100)
    assert "about 630 test rows" in draft["summary"]  # 100 * (0.25 / 0.1)², rounded up


def test_an_advisory_finding_can_be_made_to_count():
    usual, strict = audit(GAPPY), audit(GAPPY, checks={"counts": ["data_quality"]})
    assert finding(usual, "data_quality.missing:c").advisory and usual.verdict == "pass"
    assert counted(strict) == {"data_quality.missing:c": "warn"} and strict.verdict == "warn"


def test_one_cause_leads_and_ids_outlast_the_seed():
    first, second = (audit(F, models={"m": {"type": "tree"}}, checks={}, seed=n) for n in (0, 1))
    assert counted(first).keys() == counted(second).keys() >= {"overfit", "calibration"}
    assert [f.id for f in first.findings if f.counts and not f.follows] == ["overfit"]


def test_floors_point_the_metrics_way():
    seen = audit(F).metrics
    floors = {
        "roc_auc": 0.95,
        "LOG_LOSS": 0.9,
        "brier": 0.01,
        "accuracy": seen["accuracy"].value + 0.01,
    }
    model = audit(F, checks={"floors": floors})
    expected = {"floors.roc_auc": "fail", "floors.brier": "fail", "floors.accuracy": "warn"}
    assert counted(model) == expected and finding(model, "floors.log_loss").status == "pass"


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ({"floors": {"auc": 0.7}}, "roc_auc"),
        ({"floors": {"rmse": 1}}, "does not suit"),
        ({"floors": {"roc_auc": 75}}, "between 0 and 1"),
        ({"counts": ["lime"]}, "not allowed"),
        ({"waivers": [WAIVER | {"check": "drift", "id": "overfit"}]}, "starts with drift"),
    ],
)
def test_a_slip_in_the_settings(checks, message):
    with pytest.raises(ConfigError, match=message):
        audit(F, checks=checks)


@pytest.mark.parametrize(
    ("today", "scope", "verdict"),
    [
        (date(2025, 6, 30), {"features": ["a"]}, "pass"),
        (date(2025, 7, 1), {"features": ["a"]}, "fail"),
        (date(2025, 1, 1), {"features": ["b"]}, "fail"),
        (date(2025, 1, 1), {"id": "monotone:a"}, "pass"),
        (date(2025, 1, 1), {"id": "monotone:b"}, "fail"),
        (date(2025, 1, 1), {"ceiling": 1}, "pass"),
        (date(2025, 1, 1), {"ceiling": 0.5}, "fail"),
    ],
)
def test_a_waiver_holds_for_its_finding_until_it_expires_or_lapses(today, scope, verdict):
    waivers = [WAIVER | {"check": "monotone"} | scope]
    model = audit(F.assign(a=-F.a), today=today, checks=DECLARED | {"waivers": waivers})
    assert model.verdict == verdict and finding(model, "monotone:a").status == "fail"


@pytest.mark.parametrize(("ceiling", "verdict"), [(0.7, "pass"), (0.85, "fail")])
def test_a_ceiling_on_what_is_worse_when_lower(ceiling, verdict):
    waivers = [WAIVER | {"check": "floors", "ceiling": ceiling}]
    assert audit(F, checks={"floors": {"roc_auc": 0.9}, "waivers": waivers}).verdict == verdict


def test_a_waiver_for_a_feature_leaves_a_finding_without_one():
    waivers = [WAIVER | {"check": "data_quality", "features": ["c"]}]
    model = audit(GAPPY.assign(y=F.y.mask(F.index > 3500)), checks={"waivers": waivers})
    assert counted(model) == {"data_quality.left_out": "warn"}


def shifted(by, rows=2000, **config):
    return audit(F, LATER.assign(a=LATER.a + by)[:rows], **config)


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        ((0,), (0.7,), "new"),
        ((0.45,), (2,), "worse"),
        ((0.7,), (0.71,), "unchanged"),
        ((2,), (0.7,), "better"),
        ((0.7,), (0.3,), "better"),
        ((0.7,), (0,), "resolved"),
        ((0.45,), (0.45, 25), "no longer testable"),
    ],
)
def test_what_became_of_a_finding(before, after, state):
    changes = finding_changes.between(shifted(*before), shifted(*after))
    assert {one.id: one.state for one in changes}["drift:a"] == state


def test_a_test_that_is_switched_off_resolves_nothing():
    deep, wrong = {"m": {"type": "tree"}}, F.assign(a=-F.a)
    declared = DECLARED | {"floors": {"roc_auc": 0.9}}
    others = {"monotone": {"c": "increasing"}, "floors": {"accuracy": 0.1}}
    before = audit(wrong, only=["lime", "surrogate"], models=deep, checks=declared)
    after = audit(wrong, only=["surrogate"], models=deep, checks=others)
    states = {one.id: one.state for one in finding_changes.between(before, after)}
    for name in ("monotone:a", "explanation.lime", "floors.roc_auc"):
        assert states[name] == "no longer testable"


def test_a_change_of_seed_resolves_nothing():
    borderline = {"m": {"type": "lightgbm", "params": {"n_estimators": 45}}}
    runs = [audit(clean(rows=2500), models=borderline, seed=seed) for seed in range(6)]
    assert len({tuple(counted(run)) for run in runs}) > 1
    changes = [one for old in runs for new in runs for one in finding_changes.between(old, new)]
    assert "resolved" not in {one.state for one in changes}


def test_the_simplest_model_within_noise_can_be_preferred():
    frame = clean(3, 600).assign(y=lambda f: f.a + 0.25 * f.b.abs() + NOISE[:600])
    small = {"type": "lightgbm", "params": {"num_leaves": 3, "n_estimators": 40}}
    models = {
        "m": small,
        "linear": {"type": "linear"},
        "stump": {"type": "tree", "params": {"max_depth": 1}},
    }
    runs = (results(frame, models=models, checks={}, seed=seed) for seed in range(12))
    seed, best = next((seed, run) for seed, run in enumerate(runs) if run.champion == "m")
    winners = {name: model.selection.winner for name, model in best.models.items()}
    assert winners["linear"].behind.value == pytest.approx(
        winners["linear"].score - winners["m"].score
    )
    assert [one.within_noise for one in winners.values()] == [True, True, False]
    simplest = results(frame, models=models, checks={}, seed=seed, selection={"prefer": "simplest"})
    assert simplest.champion == "linear"


@pytest.mark.parametrize("adverse", ["0", "1"])
def test_counterfactuals_go_to_the_favourable_decision_without_protected_columns(adverse):
    frame = F.assign(y=F.y.mask((F.sex == "f") & (NOISE > -0.5), 1))
    explain = {"rows": {"positions": list(range(12))}}

    def items(**settings):
        config = {"data": {"drop": []}, "explain": explain | {"counterfactuals": settings}}
        model = audit(frame, only=["counterfactuals"], adverse=adverse, **config)
        return [item for item in model.counterfactuals if item.changes]

    assert (usual := items()) and not any("sex" in item.changes for item in usual)
    assert all((item.prediction < 0.5) == (adverse == "1") for item in usual)
    assert any("sex" in item.changes for item in items(change_protected=True))

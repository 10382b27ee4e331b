"""How the config's settings bear on findings and on the verdict, through the whole pipeline."""

from datetime import date

import pytest

from tests.checks.worlds import (
    DECLARED,
    NOISE,
    UNPRUNED_TREE,
    F,
    audit,
    clean,
    counted,
    finding,
    results,
)
from xaudit.core.errors import ConfigError

WAIVER = {"owner": "Risk", "reason": "Known", "expires": "2025-06-30"}
HALF_MISSING = F.assign(c=F.c.mask(NOISE > 0))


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
def test_a_mistake_in_the_settings_is_refused(checks, message):
    with pytest.raises(ConfigError, match=message):
        audit(F, checks=checks)


@pytest.mark.slow
def test_an_advisory_finding_can_be_made_to_count():
    usual = audit(HALF_MISSING)
    assert finding(usual, "data_quality.missing:c").advisory
    assert usual.verdict == "pass"
    strict = audit(HALF_MISSING, checks={"counts": ["data_quality"]})
    assert counted(strict) == {"data_quality.missing:c": "warn"}
    assert strict.verdict == "warn"


@pytest.mark.slow
def test_one_cause_leads_and_ids_do_not_depend_on_the_seed():
    first = audit(F, models=UNPRUNED_TREE, checks={}, seed=0)
    second = audit(F, models=UNPRUNED_TREE, checks={}, seed=1)
    assert counted(first).keys() == counted(second).keys() >= {"overfit", "calibration"}
    leaders = [finding.id for finding in first.findings if finding.counts and not finding.follows]
    assert leaders == ["overfit"]


@pytest.mark.slow
def test_each_floor_points_its_metrics_way():
    just_out_of_reach = audit(F).metrics["accuracy"].value + 0.01
    floors = {"roc_auc": 0.95, "LOG_LOSS": 0.9, "brier": 0.01, "accuracy": just_out_of_reach}
    model = audit(F, checks={"floors": floors})
    expected = {"floors.roc_auc": "fail", "floors.brier": "fail", "floors.accuracy": "warn"}
    assert counted(model) == expected
    assert finding(model, "floors.log_loss").status == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("today", "verdict"), [(date(2025, 6, 30), "pass"), (date(2025, 7, 1), "fail")]
)
def test_a_waiver_and_a_response_in_the_config_reach_their_finding(today, verdict):
    scope = {"check": "monotone", "id": "monotone:a", "features": ["a"], "ceiling": 1}
    response = {"id": "monotone", "owner": "Retail risk", "due": "2025-06-30"}
    checks = DECLARED | {"waivers": [WAIVER | scope], "responses": [response]}
    model = audit(F.assign(a=-F.a), today=today, checks=checks)
    assert model.verdict == verdict
    assert finding(model, "monotone:a").status == "fail"
    assert finding(model, "monotone:a").assigned.overdue == (verdict == "fail")


@pytest.mark.slow
def test_the_simplest_model_within_noise_can_be_preferred():
    frame = clean(3, 600)
    frame["y"] = frame.a + 0.25 * frame.b.abs() + NOISE[:600]
    models = {
        "m": {"type": "lightgbm", "params": {"num_leaves": 3, "n_estimators": 40}},
        "linear": {"type": "linear"},
        "stump": {"type": "tree", "params": {"max_depth": 1}},
    }
    # The first two models are about as good, so this looks for a seed at which "m" wins.
    for seed in range(12):
        best = results(frame, models=models, checks={}, seed=seed)
        if best.champion == "m":
            break
    assert best.champion == "m"
    winners = {name: model.selection.winner for name, model in best.models.items()}
    lead = winners["linear"].score - winners["m"].score
    assert winners["linear"].behind.value == pytest.approx(lead)
    assert [winner.within_noise for winner in winners.values()] == [True, True, False]
    simplest = results(frame, models=models, checks={}, seed=seed, selection={"prefer": "simplest"})
    assert simplest.champion == "linear"


@pytest.mark.slow
@pytest.mark.parametrize("adverse", ["0", "1"])
def test_counterfactuals_go_to_the_favourable_decision_without_protected_columns(adverse):
    frame = F.assign(y=F.y.mask((F.sex == "f") & (NOISE > -0.5), 1))

    def counterfactuals(**settings):
        explain = {"rows": {"positions": list(range(12))}, "counterfactuals": settings}
        model = audit(
            frame, only=["counterfactuals"], adverse=adverse, data={"drop": []}, explain=explain
        )
        return [item for item in model.counterfactuals if item.changes]

    usual = counterfactuals()
    assert usual
    assert not any("sex" in item.changes for item in usual)
    assert all((item.prediction < 0.5) == (adverse == "1") for item in usual)
    assert any("sex" in item.changes for item in counterfactuals(change_protected=True))

"""From what the judges state to a run's findings and its verdict."""

from dataclasses import replace
from datetime import date

import pytest

from tests.checks.hand_built import audit_context, decisions, period_context, stated
from xaudit.analysis.schema.config import Response, Waiver
from xaudit.analysis.schema.findings import Finding, finding_id
from xaudit.checks import finalising
from xaudit.checks.base import not_run, stand_in
from xaudit.checks.verdict import verdict

CAUSE = stand_in("cause")
EFFECT = replace(stand_in("effect"), causes=("cause",))


def finalise(findings, effects=(), context=None, **decided):
    """Return the completed `findings` of the check "cause", and `effects` of the check "effect"."""
    judgements = [finalising.stated_by(CAUSE, findings), finalising.stated_by(EFFECT, effects)]
    return finalising.finalise(judgements, context or audit_context(), decisions(**decided))


def waiver(**scope):
    """Return a waiver for the check "cause" that lasts until the end of June 2025."""
    fields = {"check": "cause", "owner": "Risk", "reason": "Known", "expires": date(2025, 6, 30)}
    return Waiver.model_construct(**fields | scope)


@pytest.mark.parametrize(
    ("check", "kind", "features", "expected"),
    [
        ("overfit", "", [], "overfit"),
        ("leakage", "formula", ["b", "a"], "leakage.formula:a,b"),
        ("drift", "", ["a", "b", "c", "d"], "drift"),
        ("weak_segment", "", ["a"], "weak_segment"),
    ],
)
def test_an_id_names_the_test_and_a_few_stable_features(check, kind, features, expected):
    assert finding_id(check, kind, features) == expected


def test_a_repeated_id_is_numbered():
    findings = finalise([stated(), stated()]).listed
    assert [finding.id for finding in findings] == ["cause", "cause#2"]


def test_a_closing_pass_is_listed_only_if_the_check_had_nothing_else_to_say():
    assert [finding.status for finding in finalise([stated("pass")]).listed] == ["pass"]
    assert [finding.status for finding in finalise([stated(), stated("pass")]).listed] == ["warn"]


def test_an_unlisted_finding_is_kept_unless_it_passed_clearly():
    clear = stated("pass", kind="clear", value=0.1, low=0.0, high=0.2, limit=0.5)
    close = stated("pass", kind="close", value=0.4, low=0.2, high=0.6, limit=0.5)
    listed, unsettled = finalise([clear.unlisted(), close.unlisted(), not_run("skipped")])
    assert listed == []
    assert [finding.kind for finding in unsettled] == ["close", "skipped"]


def test_only_a_raised_finding_has_advice():
    warning, passed = finalise([stated(), stated("pass", features=["a"], advice="Act.")]).listed
    assert warning.advice == CAUSE.advice[""]
    assert passed.advice == ""


def test_an_advisory_finding_counts_only_if_the_config_says_so():
    advisory = [stated(advisory=True)]
    assert verdict(finalise(advisory).listed, failures={}) == "pass"
    assert verdict(finalise(advisory, counts=["cause"]).listed, failures={}) == "warn"


def test_a_failed_stage_makes_any_verdict_incomplete():
    assert verdict([stated("fail")], failures={}) == "fail"
    assert verdict([stated("fail")], failures={"shap": "MemoryError"}) == "incomplete"


def test_a_warning_never_hides_a_failure_as_its_effect():
    in_audit = finalise([stated("warn")], [stated("fail")]).listed
    in_period = finalise([stated("warn")], [stated("fail")], period_context()).listed
    for findings in (in_audit, in_period):
        assert (findings[0].id, findings[0].follows) == ("effect", None)


def test_an_effect_takes_the_advice_of_its_cause():
    cause, effect = finalise([stated(advice="Repair the feed.")], [stated(advice="Refit.")]).listed
    assert effect.follows == cause.id
    assert effect.advice == cause.advice == "Repair the feed."


def test_a_waived_finding_explains_no_other():
    effect, _ = finalise([stated()], [stated()], waivers=[waiver()]).listed
    assert (effect.id, effect.follows) == ("effect", None)


@pytest.mark.parametrize(
    ("today", "scope", "expected"),
    [
        (date(2025, 6, 30), {"features": ["a"]}, "pass"),
        (date(2025, 7, 1), {"features": ["a"]}, "fail"),
        (date(2025, 1, 1), {"features": ["b"]}, "fail"),
        (date(2025, 1, 1), {"id": "cause:a"}, "pass"),
        (date(2025, 1, 1), {"id": "cause:b"}, "fail"),
        (date(2025, 1, 1), {"ceiling": 1}, "pass"),
        (date(2025, 1, 1), {"ceiling": 0.5}, "fail"),
        (date(2025, 1, 1), {"model": "another"}, "fail"),
    ],
)
def test_a_waiver_holds_for_its_finding_until_it_expires_or_lapses(today, scope, expected):
    failure = stated("fail", features=["a"], value=0.9, limit=0.01)
    findings = finalise([failure], today=today, waivers=[waiver(**scope)]).listed
    assert verdict(findings, failures={}) == expected
    assert findings[0].status == "fail"


@pytest.mark.parametrize(("ceiling", "is_waived"), [(0.7, True), (0.85, False)])
def test_a_ceiling_is_a_minimum_where_lower_is_worse(ceiling, is_waived):
    failure = stated("fail", value=0.78, limit=0.9)
    (finding,) = finalise([failure], waivers=[waiver(ceiling=ceiling)]).listed
    assert finding.waived == is_waived


def test_a_waiver_for_a_feature_does_not_cover_a_finding_without_one():
    (finding,) = finalise([stated()], waivers=[waiver(features=["a"])]).listed
    assert finding.counts


@pytest.mark.parametrize(
    ("due", "overdue"), [(date(2025, 1, 1), False), (date(2024, 12, 31), True)]
)
def test_a_response_is_overdue_after_its_day_and_waives_nothing(due, overdue):
    response = Response(id="cause", owner="Retail risk", response="Refit", due=due)
    (finding,) = finalise([stated()], today=date(2025, 1, 1), responses=[response]).listed
    assert finding.counts
    assert finding.assigned.overdue == overdue


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("The score differs.", "In 2026-06, the score differs."),
        ("Income is empty.", "In 2026-06, Income is empty."),
        ("Theta is empty.", "In 2026-06, Theta is empty."),
        ("ROC AUC is 0.8.", "In 2026-06, ROC AUC is 0.8."),
    ],
)
def test_a_periods_name_opens_the_sentence_and_names_keep_their_capitals(summary, expected):
    finding = Finding(status="warn", summary=summary).in_period("2026-06", opening="In 2026-06")
    assert (finding.period, finding.summary) == ("2026-06", expected)

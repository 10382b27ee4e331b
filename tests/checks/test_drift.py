"""The drift check's findings on hand-built shifts, in an audit and in a monitored period."""

import numpy as np
import pandas as pd
import pytest

from tests.checks.hand_built import (
    audit_context,
    estimate,
    finalised,
    listed,
    period_context,
    standings,
)
from tests.helpers import NO_EXPLAINER, compute
from xaudit.analysis.schema.periods import Precedent
from xaudit.checks.catalog import DRIFT
from xaudit.checks.drift.records import ScoreDrift, ShiftEffects
from xaudit.checks.screening.records import FeedFaults, InputComparison, Shift


def shift(psi, **fields):
    """Return a shift of this stability index, measured on many rows."""
    return Shift(**{"psi": psi, "noise": 0.005, "noise_ceiling": 0.02, "arm": 0.02} | fields)


def inputs(**shifts):
    """Return the record of these shifts of the inputs."""
    return InputComparison(drift=shifts, unseen={})


@pytest.mark.parametrize("context", [audit_context, period_context])
@pytest.mark.parametrize(
    ("psi", "effect", "standing"), [(0.18, 0.5, "warn"), (6, 0.5, "warn"), (0.6, 0.1, "advisory")]
)
def test_a_shift_only_warns_and_its_effect_says_whether_it_counts(context, psi, effect, standing):
    records = inputs(income=shift(psi)), ShiftEffects(moves={"income": effect})
    assert standings(listed(DRIFT, context(*records))) == {"drift:income": standing}


def test_an_audit_has_one_finding_for_the_drifted_inputs_and_the_score():
    records = inputs(income=shift(0.18), debt=shift(0.2)), ScoreDrift(shift=shift(0.15))
    (finding,) = listed(DRIFT, audit_context(*records)).values()
    assert finding.summary == (
        "The test set differs from the training rows in debt and income, and in the model's "
        "score. The stability index of debt is 0.20, and the limit is 0.1."
    )
    charted = {reading.subject: reading.estimate.value for reading in finding.readings}
    assert charted == {"debt": 0.2, "income": 0.18, "The model's score": 0.15}


def test_a_period_has_a_finding_for_each_which_follow_the_largest_effect():
    context = period_context(
        inputs(income=shift(0.18), debt=shift(0.2)),
        ShiftEffects(moves={"income": 0.9, "debt": 0.3}, mean_moves={"income": 0.04}),
        ScoreDrift(shift=shift(0.15)),
    )
    findings = listed(DRIFT, context)
    assert {name: finding.follows for name, finding in findings.items()} == {
        "drift:income": None,
        "drift:debt": "drift:income",
        "drift.score": "drift:income",
    }
    assert findings["drift:income"].summary == (
        "income has shifted since development. Its stability index is 0.18, and the limit is 0.1. "
        "The change raises the mean prediction by 4 percentage points. There is also drift in debt."
    )


def test_moves_that_cancel_out_are_not_given_as_their_mean():
    moves = {"mean_moves": -0.01, "row_moves": 0.09, "changed_decisions": 0.12}
    effects = ShiftEffects(moves={}, **{key: {"income": value} for key, value in moves.items()})
    assert effects.in_words("income", period_context().data) == (
        "The change alters about 12% of the decisions, and moves the predictions by 9 percentage "
        "points on average, some up and some down."
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_random_test_has_no_drift_of_the_score_for_its_seasons(seed):
    """Season and warmth go together, so rows that were given another season would score unlike."""
    generator = np.random.default_rng(seed)
    days = pd.date_range("2020-01-01", periods=360).repeat(15)
    is_summer = days.month.isin(range(4, 10))
    warmth = 10 * is_summer + generator.normal(size=len(days))
    frame = pd.DataFrame({"day": days, "season": np.where(is_summer, "summer", "winter")})
    frame = frame.assign(
        warmth=warmth, y=warmth + 10 * is_summer + generator.normal(size=len(days))
    )
    results = compute(frame, NO_EXPLAINER, data={"date": "day"}, models={"m": {"type": "linear"}})
    assert results.data.calendar == ["season"]
    assert results.models["m"].find(ScoreDrift).shift.psi < 0.05


def test_an_audit_gives_the_effect_an_interval():
    records = inputs(income=shift(0.4)), ShiftEffects(moves={"income": 0.2})
    # The index lies between 0.375 and 0.42, and an effect goes with its square root.
    summary = listed(DRIFT, audit_context(*records))["drift:income"].summary
    assert "by 0.20 (0.19 to 0.20) standard deviations" in summary


@pytest.mark.parametrize(("index", "standing"), [(0.05, "pass"), (0.6, "pass"), (1.5, "warn")])
def test_a_shift_is_held_against_its_season_with_a_margin(index, standing):
    precedent = Precedent(index=estimate(index), usual=0.3, every="month", is_season_known=True)
    (finding,) = listed(
        DRIFT, period_context(inputs(income=shift(4, precedent=precedent)))
    ).values()
    assert finding.standing == standing
    assert "The limit is 1.3, given that development's own months reached 0.30" in finding.summary


@pytest.mark.parametrize(
    ("cause", "size", "allowed", "status", "words"),
    [
        ("empty", 1, 0, "fail", "debt is empty"),
        ("constant", 1, 0.2, "fail", "has collapsed to one value"),
        ("constant", 0.4, 0.2, "warn", "stuck at one value in 40% of the rows"),
        ("gaps", 0.2, 0.05, "warn", "in 20% of the rows, and the limit is 5%"),
        ("gaps", 0.9, 0.05, "fail", "in 90% of the rows, and the limit is 5%"),
        ("unit", 12, 1.5, "fail", "about 12 times"),
        ("unit", 1 / 12, 1 / 1.5, "fail", "about 0.083 times"),
        ("unit", 2, 1.5, "warn", "as if its unit had changed"),
    ],
)
def test_a_broken_input_is_told_by_its_cause(cause, size, allowed, status, words):
    record = inputs(debt=shift(3, cause=cause, size=estimate(size, 0.01), allowed=allowed))
    in_audit = listed(DRIFT, audit_context(record))["drift:debt"]
    in_period = listed(DRIFT, period_context(record))[f"drift.{cause}:debt"]
    assert in_audit.status == in_period.status == status
    assert words in in_audit.summary and words in in_period.summary


def test_a_calendar_feature_is_advisory_in_an_audit_and_ignored_in_a_period():
    record = inputs(month=shift(5), income=shift(0.01))
    assert standings(listed(DRIFT, audit_context(record))) == {"drift:month": "advisory"}
    assert standings(listed(DRIFT, period_context(record))) == {"drift": "pass"}


def test_a_lost_input_is_left_to_the_data_quality_check():
    faults = FeedFaults(lost=["debt"], new_units={})
    context = period_context(inputs(debt=shift(9, cause="empty"), income=shift(0.01)), faults)
    assert standings(listed(DRIFT, context)) == {"drift": "pass"}


@pytest.mark.parametrize("context", [audit_context, period_context])
def test_a_shift_near_the_limit_is_kept_with_a_sentence_that_names_its_input(context):
    (unsettled,) = finalised(DRIFT, context(inputs(income=shift(0.09)))).unsettled
    assert unsettled.summary == "The stability index of income is 0.090, and the limit is 0.1."


def test_noise_that_could_hide_a_failure_is_no_pass():
    record = inputs(income=shift(0.05, noise=0.15, noise_ceiling=0.4))
    assert standings(listed(DRIFT, audit_context(record))) == {"drift": "too_little_data"}


def test_scores_are_called_memorised_only_if_they_are():
    memorised = ScoreDrift(shift=shift(2), memorised=True)
    assert "memorised" in listed(DRIFT, audit_context(inputs(), memorised))["drift"].summary
    assert "memorised" not in listed(DRIFT, audit_context(inputs()))["drift"].summary

"""The findings of the checks on hand-built records. Drift and fairness have files of their own."""

import pytest

from tests.checks.hand_built import (
    audit_context,
    estimate,
    finalised,
    listed,
    period_context,
    screening,
    standings,
)
from xaudit.analysis.schema.parity import Parity
from xaudit.checks import catalog
from xaudit.checks.baseline import Challenge
from xaudit.checks.drift.records import ShiftEffects
from xaudit.checks.floors import Floors
from xaudit.checks.levels import Level, Levels
from xaudit.checks.monotone.records import Monotone, Violation
from xaudit.checks.screening.records import (
    FeedFaults,
    Giveaway,
    InputComparison,
    Marker,
    Repeats,
    UnseenLevels,
)
from xaudit.checks.threshold.measure import CutOffs
from xaudit.checks.weak_segment.records import Segment, Segments, Weakness
from xaudit.data.records import Association
from xaudit.metrics.records import Calibration, ClassPerformance, Curve, Performance


def performance(training=0.8, test=0.8, skill=0.3, slope=1.0, level=1.0, gap=0.0):
    """Return a binary model's performance, with these ROC AUCs and this calibration."""
    calibration = Calibration(
        predicted=[0.1, 0.5],
        observed=[0.1, 0.5 + gap],
        rows=[500, 500],
        slope=estimate(slope),
        level=estimate(level),
        gaps=[estimate(0), estimate(gap)],
    )
    curve = Curve(x=[0, 1], y=[0, 1])
    bad = ClassPerformance(
        name="bad",
        prevalence=0.3,
        roc_auc=test,
        average_precision=0.5,
        roc=curve,
        precision_recall=curve,
        calibration=calibration,
    )
    return Performance(
        metrics={"roc_auc": estimate(test)},
        baseline={"roc_auc": estimate(0.5, 0)},
        training={"roc_auc": training},
        skill=estimate(skill),
        resamples=200,
        classes=[bad],
    )


def in_audit(check, *records, **options):
    """Return the standing of each finding that a check lists for an audit with these records."""
    return standings(listed(check, audit_context(*records, **options)))


@pytest.mark.parametrize("name", catalog.CHECKS)
def test_no_check_passes_what_was_not_measured(name):
    check = catalog.CHECKS[name]
    failures = {measurement.name: "MemoryError" for measurement in check.measurements}
    findings = listed(check, audit_context(model={"failures": failures}))
    statuses = {finding.status for finding in findings.values()}
    if name == "correlation":  # It judges the summary of the data, which needs no stage.
        assert statuses == {"pass"}
    else:
        assert statuses <= {"not_applicable"}


GIVEAWAY = Giveaway(text="missing", label="bad", rows=200, others=0, odds=900)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {"leakage.feature": "pass"}),
        ({"power": {"debt": estimate(0.81, 0.05)}}, {"leakage.feature": "too_little_data"}),
        ({"power": {"debt": estimate(0.9)}}, {"leakage.feature:debt": "warn"}),
        ({"power": {"debt": estimate(0.99)}}, {"leakage.feature:debt": "fail"}),
        ({"power": {"debt": estimate(0.2), "unused": estimate(1)}}, {"leakage.feature": "pass"}),
        ({"formula": ["debt", "income"]}, {"leakage.formula:debt,income": "fail"}),
        ({"giveaways": {"debt": GIVEAWAY}}, {"leakage.giveaway:debt": "warn"}),
    ],
)
def test_leakage(fields, expected):
    assert in_audit(catalog.LEAKAGE, screening(**fields)) == expected


def test_a_perfect_score_is_a_sign_of_leakage():
    metrics = {"roc_auc": estimate(1, 0)}
    assert in_audit(catalog.LEAKAGE, screening(), metrics=metrics) == {"leakage.perfect": "warn"}


@pytest.mark.parametrize(
    ("repeats", "standing"),
    [
        (Repeats(usual=0.01, same_target=0.6, by_chance=0.6), "warn"),
        (Repeats(usual=0.3, same_target=1.0, by_chance=0.6), "warn"),
        (Repeats(usual=0.3, same_target=0.5, by_chance=0.01), "warn"),
        (Repeats(usual=0.3, same_target=0.65, by_chance=0.6), "advisory"),
    ],
)
def test_repeated_rows_count_only_if_they_look_like_copies(repeats, standing):
    record = screening(repeated=estimate(0.3), repeated_rows=300, repeats=repeats)
    assert in_audit(catalog.OVERLAP, record) == {"overlap.rows": standing}


def test_a_shared_id_fails():
    assert in_audit(catalog.OVERLAP, screening(shared_ids=1)) == {"overlap.ids": "fail"}


@pytest.mark.parametrize(
    ("training", "slope", "standing"), [(0.82, 1, "pass"), (1, 0.5, "warn"), (1, 1, "advisory")]
)
def test_overfit_counts_only_with_predictions_that_are_too_extreme(training, slope, standing):
    record = performance(training=training, test=0.8, slope=slope)
    assert in_audit(catalog.OVERFIT, record) == {"overfit": standing}


@pytest.mark.parametrize(
    ("skill", "lead", "expected"),
    [
        (0.3, 0.05, {"baseline.naive": "pass"}),
        (0.3, 0.0, {"baseline.simpler": "advisory"}),
        (0.3, -0.05, {"baseline.simpler": "warn"}),
        (0.02, -0.05, {"baseline.naive": "fail"}),
    ],
)
def test_the_model_must_beat_the_average_and_the_simpler_models(skill, lead, expected):
    challenge = Challenge(metric="roc_auc", differences={"linear": estimate(lead)})
    assert in_audit(catalog.BASELINE, performance(skill=skill), challenge) == expected


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ({}, {"calibration": "pass"}),
        ({"slope": 0.6}, {"calibration": "warn"}),
        ({"slope": 1.5}, {"calibration": "warn"}),
        ({"level": 1.3, "slope": 0.6}, {"calibration.level": "warn"}),
        ({"gap": -0.2}, {"calibration.shape": "warn"}),
    ],
)
def test_calibration_lists_its_gravest_test_alone(faults, expected):
    assert in_audit(catalog.CALIBRATION, performance(**faults)) == expected


def level_in_a_period(level, audited):
    """Return the finding on a period's level, where the audit had the `audited` one."""
    context = period_context(Levels(levels=[level]), audited=[Levels(levels=[audited])])
    return listed(catalog.CALIBRATION, context)["calibration.level"]


@pytest.mark.parametrize(
    ("level", "usual", "status", "ending"),
    [
        (
            1.2,
            0,
            "warn",
            "against 1.00 on the audit's test set. It should lie between 0.9 and 1.1.",
        ),
        (2, 0, "fail", "It should lie between 0.9 and 1.1."),
        (0.5, 0, "fail", "It should lie between 0.9 and 1.1."),
        (1.2, 0.2, "too_little_data", "Development's own periods strayed by up to 0.20."),
    ],
)
def test_a_periods_level_is_held_against_how_far_developments_strayed(level, usual, status, ending):
    finding = level_in_a_period(
        Level(outcome="bad", estimate=estimate(level), usual_half_width=usual),
        Level(outcome="bad", estimate=estimate(1.0)),
    )
    assert finding.status == status and finding.summary.endswith(ending)


def test_a_periods_bias_and_the_audits_are_stated_in_the_same_unit():
    finding = level_in_a_period(
        Level.of_bias("y", estimate(5, 1), target_sd=10),
        Level.of_bias("y", estimate(0, 1), target_sd=10),
    )
    assert finding.status == "warn"
    assert finding.summary == (
        "Actual minus predicted is 5.00 (4.00 to 6.00) on average, where the audit had 0.000 "
        "(-1.000 to 1.000). The limit is 1.0 either way, which is 0.1 standard deviations of "
        "the target."
    )


def test_each_floor_points_its_metrics_way_and_is_listed():
    metrics = {"roc_auc": estimate(0.8), "log_loss": estimate(0.5), "brier": estimate(0.2, 0.05)}
    settings = Floors.model_construct(floors={"roc_auc": 0.9, "log_loss": 0.9, "brier": 0.19})
    audited = listed(catalog.FLOORS, audit_context(metrics=metrics), settings)
    monitored = listed(catalog.FLOORS, period_context(metrics=metrics), settings)
    clear = {"floors.roc_auc": "fail", "floors.log_loss": "pass"}
    assert standings(audited) == clear | {"floors.brier": "warn"}
    assert standings(monitored) == standings(audited)


@pytest.mark.parametrize(
    ("flagged_rows", "source", "standing"),
    [
        (250, "config", "pass"),
        (0, "config", "warn"),
        (0, "default", "advisory"),
        (999, "config", "warn"),
    ],
)
def test_a_threshold_that_decides_nearly_all_alike(flagged_rows, source, standing):
    flagged = estimate(flagged_rows / 1000, 0.001)
    record = CutOffs(
        cuts=[], at=0, prevalence=0.3, flagged=flagged, flagged_rows=flagged_rows, by_group={}
    )
    findings = in_audit(catalog.THRESHOLD, record, model={"threshold_source": source})
    assert findings == {"threshold.one_sided": standing}


@pytest.mark.parametrize(("rows", "status"), [(0, "pass"), (200, "fail")])
def test_rows_against_a_declared_direction_fail(rows, status):
    violation = Violation(
        direction="increasing",
        share=estimate(rows / 1000),
        rows=rows,
        probed_rows=1000,
        tolerance=0.01,
        largest=0.3,
    )
    record = Monotone(features={"debt": violation})
    assert in_audit(catalog.MONOTONE, record) == {"monotone:debt": status}


@pytest.mark.parametrize(
    ("size", "confirmed", "status"),
    [(0.5, True, "warn"), (0.5, False, "too_little_data"), (0.1, True, "pass")],
)
def test_a_weak_segment_must_be_large_and_confirmed(size, confirmed, status):
    weakness = Weakness(
        size=estimate(size),
        confirmed=confirmed,
        likely=True,
        output=0,
        predicted=0.2,
        observed=0.5,
        rival=None,
    )
    segment = Segment(
        feature="debt", text="over 4", rows=250, error=0.3, ratio=estimate(2), weakness=weakness
    )
    record = Segments(metric="brier", error=0.15, searched=90, worst=[segment])
    assert in_audit(catalog.WEAK_SEGMENT, record) == {"weak_segment": status}


def test_correlated_inputs_are_advisory():
    pair = Association(features=("debt", "income"), strength=0.95, measure="rank correlation")
    findings = in_audit(catalog.CORRELATION, data={"associations": [pair]})
    assert findings == {"correlation:debt,income": "advisory"}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("debt", {"data_quality.marker:debt": "warn"}),
        ("y", {"data_quality.target_marker:y": "fail"}),
        ("unused", {"data_quality": "pass"}),
    ],
)
def test_a_marker_warns_in_an_input_and_fails_in_the_target(column, expected):
    record = screening(markers={column: Marker(value=-999, rows=40)})
    assert in_audit(catalog.DATA_QUALITY, record) == expected


@pytest.mark.parametrize(
    ("expected_share", "effect", "standing"),
    [(0, 0.5, "warn"), (0, 0.01, "advisory"), (0.19, 0.5, "advisory")],
)
def test_new_levels_count_if_they_are_unexpected_and_matter(expected_share, effect, standing):
    levels = UnseenLevels(share=estimate(0.2), expected=expected_share)
    records = screening(unseen={"region": levels}), ShiftEffects(moves={"region": effect})
    assert in_audit(catalog.DATA_QUALITY, *records) == {"data_quality.unseen:region": standing}


def test_a_periods_lost_input_new_unit_and_new_levels():
    levels = UnseenLevels(share=estimate(0.2), expected=0.02, examples=["west"])
    context = period_context(
        FeedFaults(lost=["debt"], new_units={"income": "$"}, nearly_constant=[]),
        InputComparison(drift={}, unseen={"region": levels}),
    )
    findings = listed(catalog.DATA_QUALITY, context)
    assert standings(findings) == {
        "data_quality.lost:debt": "fail",
        "data_quality.unit:income": "fail",
        "data_quality.unseen:region": "warn",
    }
    assert findings["data_quality.unseen:region"].summary == (
        "20% of the rows have a new level of region, such as “west”. The limit is 7%, of which "
        "2% is expected because it has rare levels."
    )


def parity(**fields):
    """Return the record of 500 logged scores that all match, but for these fields."""
    matching = {"rows": 500, "differing": 0, "decimals": 4, "coarse": False}
    return Parity(worst=[], suspects=[], **matching | fields)


@pytest.mark.parametrize(
    ("fields", "audit_status", "period_standings"),
    [
        ({}, "pass", {"parity": "pass"}),
        ({"differing": 3}, "fail", {"parity": "fail"}),
        ({"rows": 0}, "too_little_data", {"parity.unlogged": "warn"}),
        ({"decimals": 1, "coarse": True}, "too_little_data", {"parity.coarse": "warn"}),
        ({"coarse": True}, "too_little_data", {"parity": "pass"}),
    ],
)
def test_parity(fields, audit_status, period_standings):
    assert in_audit(catalog.PARITY, parity(**fields)) == {"parity": audit_status}
    context = period_context(parity(**fields), audited=[parity()])
    assert standings(listed(catalog.PARITY, context)) == period_standings


def test_an_empty_log_leaves_parity_unsettled():
    context = period_context(parity(rows=0), audited=[parity()])
    (unsettled,) = finalised(catalog.PARITY, context).unsettled
    assert (unsettled.id, unsettled.status) == ("parity", "not_applicable")


def test_a_periods_mismatch_is_a_sentence_that_can_follow_the_periods_name():
    finding = listed(catalog.PARITY, period_context(parity(differing=3)))["parity"]
    assert finding.summary == "3 of 500 logged scores differ from the model's."

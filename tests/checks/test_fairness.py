"""The fairness check's findings on hand-built groups, in an audit and in a monitored period."""

import pytest

from tests.checks import hand_built
from tests.checks.hand_built import estimate, listed, period_context, standings
from xaudit.checks.catalog import FAIRNESS
from xaudit.checks.fairness.records import Fairness, Group, Protected
from xaudit.checks.fairness.traits import named_like_traits
from xaudit.metrics.clusters import share_of_rows


def audit_context(*records, **setup):
    """Return the context of an audit in which "sex" is protected."""
    return hand_built.audit_context(*records, protected=["sex"], **setup)


def column(ratio, gaps=None, **fields):
    """Return a protected column in which the rate of "f" is `ratio` times that of "m"."""
    groups = [
        Group(
            name="f",
            rows=500,
            judged=True,
            outcome=0.4,
            ratio=ratio,
            errors={"false positive rate": 0.4},
            gaps=gaps or {},
        ),
        Group(name="m", rows=500, judged=True, outcome=0.6, ratio=estimate(1, 0)),
    ]
    return Protected(groups=groups, reference="m", **fields)


def with_adverse(measured):
    """Return the record of the column "sex" where "good" is known to be favourable."""
    return Fairness(favourable="good", columns={"sex": measured})


def findings_without_adverse(ratio_of_good, ratio_of_bad):
    """Return the findings where the two decisions have these lowest ratios of rates."""
    measured = column(
        estimate(ratio_of_good), other_way=estimate(ratio_of_bad), other_way_groups=("m", "f")
    )
    record = Fairness(favourable=None, columns={"sex": measured}, decisions=("good", "bad"))
    return listed(FAIRNESS, audit_context(record, adverse_label=None))


@pytest.mark.parametrize(
    ("ratio", "status"),
    [
        (estimate(0.9), "pass"),
        (estimate(0.6), "fail"),
        (estimate(0.75, 0.1), "warn"),
        (estimate(0.75, 0.3), "too_little_data"),
    ],
)
def test_an_audit_and_a_period_judge_a_ratio_alike(ratio, status):
    record = with_adverse(column(ratio))
    for context in (audit_context(record), period_context(record, protected=["sex"])):
        assert listed(FAIRNESS, context)["fairness.selection:sex"].status == status


def test_a_trait_that_nobody_listed_is_advisory_and_on_page_one():
    findings = listed(FAIRNESS, hand_built.audit_context(with_adverse(column(estimate(0.6)))))
    assert set(standings(findings).values()) == {"advisory"}
    notice = findings["fairness.unlisted:sex"]
    assert notice.on_page_one and "The ratio is 0.60" in notice.summary


@pytest.mark.parametrize(
    ("name", "is_trait"),
    [
        *[
            (name, True)
            for name in (
                "race",
                "Sex",
                "age_cat",
                "SeniorAge",
                "SeniorCitizen",
                "marital_status",
                "AGE",
            )
        ],
        *[
            (name, False)
            for name in ("veh_age", "Seniority", "mortgage", "Average", "age_of_account", "trace")
        ],
    ],
)
def test_which_names_are_like_traits(name, is_trait):
    assert bool(named_like_traits([name])) == is_trait


@pytest.mark.parametrize(
    ("ratio_of_good", "ratio_of_bad", "selection", "adverse"),
    [
        (0.9, 0.9, "pass", "advisory"),
        (0.5, 0.9, "warn", "warn"),
        (0.9, 0.5, "warn", "warn"),
        (0.5, 0.5, "fail", "advisory"),
    ],
)
def test_without_adverse_it_fails_only_if_both_decisions_do(
    ratio_of_good, ratio_of_bad, selection, adverse
):
    assert standings(findings_without_adverse(ratio_of_good, ratio_of_bad)) == {
        "fairness.selection:sex": selection,
        "fairness.adverse": adverse,
    }


def test_a_disparity_in_one_decision_states_its_condition():
    summary = findings_without_adverse(0.9, 0.5)["fairness.selection:sex"].summary
    assert summary.startswith("Where sex is m, ")
    assert "get the decision “bad”" in summary and "The ratio is 0.50" in summary
    assert "only if “bad” is the favourable decision" in summary


def test_one_flip_fails():
    measured = column(
        estimate(1), flips=share_of_rows(0.001, 1000), flipped_rows=1, probed_rows=1000
    )
    findings = listed(FAIRNESS, audit_context(with_adverse(measured)))
    assert findings["fairness.flips:sex"].status == "fail"


def test_a_gap_in_errors_and_a_proxy_among_the_inputs_warn():
    measured = column(
        estimate(1),
        errors={"false positive rate": 0.4},
        gaps={"false positive rate": estimate(0.2)},
        proxies={"unused": 0.95, "region": 0.8, "debt": 0.4},
    )
    assert standings(listed(FAIRNESS, audit_context(with_adverse(measured)))) == {
        "fairness.errors:sex": "warn",
        "fairness.proxy:region,sex": "warn",
        "fairness.selection:sex": "pass",
    }


def test_groups_that_are_too_small_are_no_pass():
    group = Group(name="x", rows=4, judged=False, outcome=0.5, ratio=None)
    record = with_adverse(Protected(groups=[group], reference=None))
    findings = listed(FAIRNESS, audit_context(record))
    assert standings(findings) == {"fairness.small:sex": "too_little_data"}

"""What became of a finding from one run to the next, on findings that are built by hand."""

import pytest

from xaudit.analysis.schema.findings import Finding, finding_id
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks.history import FindingHistory
from xaudit.runs import finding_changes


def finding(status, value=None, check="drift", kind="", features=("a",)):
    """Return a finding with a limit of 0.1, and an interval of 0.02 on each side of its value."""
    evidence = {}
    if value is not None:
        evidence = {"value": value, "low": value - 0.02, "high": value + 0.02, "limit": 0.1}
    return Finding(
        id=finding_id(check, kind, features),
        check=check,
        kind=kind,
        status=status,
        features=list(features),
        summary="Something holds.",
        **evidence,
    )


def changes(earlier, later, unsettled=()):
    """Return the changes between two runs with these findings."""
    return finding_changes.between(
        ModelResults(type="linear", file="m", findings=earlier),
        ModelResults(type="linear", file="m", findings=later, unsettled=unsettled),
    )


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (finding("warn", 0.21), "unchanged"),
        (finding("fail", 0.21), "worse"),
        (finding("warn", 0.24), "worse"),
        (finding("warn", 0.2, features=("a", "b")), "worse"),
        (finding("warn", 0.15), "better"),
        (finding("pass", 0.09), "better"),
        (finding("pass", 0.02), "resolved"),
        (finding("pass", 0.02, features=()), "resolved"),
        (finding("too_little_data", 0.11), "no longer testable"),
        (finding("not_applicable", features=()), "no longer testable"),
    ],
)
def test_the_state_of_a_warning_in_the_later_run(later, state):
    (change,) = changes([finding("warn", 0.2)], [later])
    assert change.state == state


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        (0.09, 0.11, "unchanged"),
        (0.11, 0.09, "unchanged"),
        (0.2, 0.09, "better"),
        (0.09, 0.2, "worse"),
    ],
)
def test_a_tie_may_cross_its_limit_without_getting_worse(before, after, state):
    ties = [
        finding("warn", value).model_copy(update={"worse": "higher"}) for value in (before, after)
    ]
    (change,) = changes(ties[:1], ties[1:])
    assert change.state == state


def test_a_finding_on_another_feature_is_new_and_comes_first():
    first, second = changes([finding("warn", 0.2)], [finding("warn", 0.2, features=("b",))])
    assert (first.id, first.state) == ("drift:b", "new")
    assert (second.id, second.state) == ("drift:a", "resolved")


def test_a_pass_within_noise_of_the_warning_is_no_change_even_if_it_has_no_line():
    overall_pass = finding("pass", 0.01, features=())
    (change,) = changes([finding("warn", 0.11)], [overall_pass], [finding("pass", 0.095)])
    assert change.state == "unchanged"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (finding("fail", check="monotone"), finding("pass", check="monotone", features=("b",))),
        (
            finding("fail", check="floors", kind="roc_auc", features=()),
            finding("pass", check="floors", kind="brier", features=()),
        ),
        (
            finding("warn", check="fairness", kind="errors"),
            finding("too_little_data", check="fairness", kind="small"),
        ),
    ],
)
def test_a_test_that_is_not_made_again_resolves_nothing(earlier, later):
    (change,) = changes([earlier], [later])
    assert change.state == "no longer testable"


def test_a_finding_keeps_its_first_day_and_its_sightings():
    latest = finding("warn", 0.2)
    for day in ("2025-01-01", "2025-02-01"):
        again = finding("warn", 0.2)
        (latest,), _ = finding_changes.with_histories([again], changes([latest], [again]), day)
    assert latest.since == "2025-01-01"
    assert [sighting.day for sighting in latest.history] == ["2025-01-01", "2025-02-01"]


@pytest.mark.parametrize(("value", "state"), [(0.24, "unchanged"), (0.26, "worse")])
def test_with_a_least_growth_a_finding_must_go_further_past_its_limit(value, state):
    history = FindingHistory(last=finding("warn", 0.2), least_growth=1.5)
    assert history.state_of(finding("warn", value)) == state

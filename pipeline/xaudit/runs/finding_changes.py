"""What became of each finding from an earlier run to a later one.

A finding that the later run raises, which means that it warns or fails there, is new, worse, better
or unchanged. One that only the earlier run raises is not thereby resolved: its test may not have
run, or may have passed only within noise. To tell these cases apart, a run also stores its
`unsettled` findings, which have no line in the report and did not pass clearly.

A check may make several tests, which a finding's `kind` tells apart. A test passes clearly if its
whole interval is within the limit. It is undecided if it was not run, or had too little data.
"""

from collections.abc import Iterator
from typing import get_args

from xaudit.analysis.schema.comparison import FindingChange, State
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.checks.catalog import CHECKS
from xaudit.checks.history import FindingHistory

_STATES_IN_ORDER = get_args(State)
# These fairness tests are about a whole column, so a small group does not keep them from running.
_NOT_BY_GROUP = ("flips", "proxy", "unlisted")


def between(earlier: ModelResults, later: ModelResults) -> list[FindingChange]:
    """Return a change for each finding that either run raised, with the new and worse first."""
    changes = _changes(earlier, later)
    return sorted(changes, key=lambda change: _STATES_IN_ORDER.index(change.state))


def with_histories(
    findings: list[Finding], changes: list[FindingChange], baseline_day: str
) -> tuple[list[Finding], list[FindingChange]]:
    """Return the later run's findings and the changes, with each finding's history attached.

    `changes` come from `between`, and `baseline_day` is the day of the earlier run.
    """
    earlier_by_id = {change.after.id: change.before for change in changes if change.after}

    def with_history(finding: Finding) -> Finding:
        history = FindingHistory.from_run(earlier_by_id.get(finding.id), baseline_day)
        return history.attached_to(finding)

    completed_changes = [
        change.model_copy(update={"after": with_history(change.after)})
        if change.after and change.after in findings
        else change
        for change in changes
    ]
    return [with_history(finding) for finding in findings], completed_changes


def alerts(results: Results, model: str | None = None) -> Iterator[FindingChange]:
    """Yield the new and worse findings that count towards the verdict, or those of one model."""
    # The decisive models are those that the verdict is about.
    for name in [name for name in results.decisive if model in (None, name)]:
        for change in _stored_changes(results, name):
            if change.state in ("new", "worse") and change.after and change.after.counts:
                yield change


def _stored_changes(results: Results, name: str) -> list[FindingChange]:
    """Return a model's changes since its baseline, or since the monitoring run before.

    If there is nothing to compare with, every finding is new.
    """
    model = results.models[name]
    if results.comparison and name in results.comparison.models:
        return results.comparison.models[name].findings
    if model.watch:  # Only a monitoring run has this record.
        return model.watch.changes
    return [
        FindingChange(id=finding.id, state="new", before=None, after=finding)
        for finding in model.findings
    ]


def _changes(earlier: ModelResults, later: ModelResults) -> Iterator[FindingChange]:
    """Yield the changes of the findings that the later run raises, and then of the others."""
    raised_earlier = [finding for finding in earlier.findings if finding.raised]
    raised_later = [finding for finding in later.findings if finding.raised]
    for finding in raised_later:
        before = _match(finding, raised_earlier)
        state = FindingHistory(last=before).state_of(finding)
        yield FindingChange(id=finding.id, state=state, before=before, after=finding)
    for finding in raised_earlier:
        if _match(finding, raised_later) is None:
            state, after = _state_once_not_raised(finding, [*later.findings, *later.unsettled])
            yield FindingChange(id=finding.id, state=state, before=finding, after=after)


def _match(finding: Finding, others: list[Finding]) -> Finding | None:
    """Return the other run's finding on the same fault, or None.

    That is the one with the same id, or else one of the same test on some of the same features.
    """
    same_test = [
        other for other in others if other.check == finding.check and other.kind == finding.kind
    ]
    # Some ids name no features, so two findings with one id can still be about different ones.
    for other in same_test:
        if other.id == finding.id and not _name_different_features(other, finding):
            return other
    for other in same_test:
        if set(other.features) & set(finding.features):
            return other
    return None


def _name_different_features(first: Finding, second: Finding) -> bool:
    """Return whether both findings name features, and have none in common."""
    if not first.features or not second.features:
        return False
    return set(first.features).isdisjoint(second.features)


def _state_once_not_raised(
    before: Finding, later_findings: list[Finding]
) -> tuple[State, Finding | None]:
    """Return what became of a finding that is not raised again, and any later finding as proof.

    The finding is resolved only if its test ran again and passed clearly.
    """
    same_check = [finding for finding in later_findings if finding.check == before.check]
    related = [finding for finding in same_check if not _name_different_features(finding, before)]
    same_test = [finding for finding in related if finding.kind == before.kind]

    for finding in same_test:
        if finding.undecided:
            return "no longer testable", finding
        if not finding.passed_clearly:
            has_improved = FindingHistory(last=before).trend_of(finding) < 0
            return ("better" if has_improved else "unchanged"), finding
    if same_test:
        return "resolved", same_test[0]

    # The later run has no finding of this test, as a clear pass is often not stored. Its other
    # findings show whether the test ran. The kind "small" says that there were too few rows.
    signs_of_a_test = _findings_that_imply_the_test(before, same_check)
    for finding in signs_of_a_test:
        if finding.kind == "small" and finding in related and before.kind not in _NOT_BY_GROUP:
            return "no longer testable", finding
    if any(not finding.undecided for finding in signs_of_a_test):
        return "resolved", None
    return "no longer testable", next(iter(signs_of_a_test), None)


def _findings_that_imply_the_test(before: Finding, same_check: list[Finding]) -> list[Finding]:
    """Return those of a check's later findings that can show that the test of `before` ran again.

    Such a finding shows that only if it is not itself undecided.

    Most checks make all their tests whenever they run. Others test only the kinds or features that
    the config lists, so a finding on another entry says nothing about this one.
    """
    check = CHECKS.get(before.check)  # It is None for a plug-in's check.
    listed = check.tests_only_listed if check else None
    if listed == "kinds":
        return [finding for finding in same_check if finding.kind == before.kind]
    if listed == "features" and before.features:
        # A finding's first feature is the one that the config lists.
        return [finding for finding in same_check if finding.features[:1] == before.features[:1]]
    return same_check

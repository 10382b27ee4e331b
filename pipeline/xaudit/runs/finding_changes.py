"""What became of each finding from one run to the next."""

from collections.abc import Iterator
from typing import get_args

from xaudit.analysis.schema.comparison import FindingChange, State
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.checks.catalog import CHECKS
from xaudit.checks.history import FindingHistory


def between(old: ModelResults, new: ModelResults) -> list[FindingChange]:
    """Return a change for each finding that either run raised, with the new ones first."""
    return sorted(_changes(old, new), key=lambda change: get_args(State).index(change.state))


def with_histories(
    findings: list[Finding], changes: list[FindingChange], baseline_day: str
) -> list[Finding]:
    """Return the findings, each with the past of its match in the baseline."""
    matches = {change.after.id: change.before for change in changes if change.after}
    return [
        FindingHistory.from_run(matches.get(finding.id), baseline_day).attached_to(finding)
        for finding in findings
    ]


def alerts(results: Results) -> Iterator[FindingChange]:
    """Yield the new and worse findings that count. With nothing to compare with, all are new."""
    for name in results.decisive:
        for change in _known_changes(results, name):
            if change.state in ("new", "worse") and change.after and change.after.counts:
                yield change


def _known_changes(results: Results, name: str) -> list[FindingChange]:
    """Return a model's changes since its baseline, or since the monitoring run before."""
    model = results.models[name]
    if results.comparison and name in results.comparison.models:
        return results.comparison.models[name].findings
    if model.watch:
        return model.watch.changes
    return [
        FindingChange(id=finding.id, state="new", before=None, after=finding)
        for finding in model.findings
    ]


def _changes(old: ModelResults, new: ModelResults) -> Iterator[FindingChange]:
    """Yield the changes of the later run's findings, and then of those that it does not raise."""
    raised_before = [finding for finding in old.findings if finding.raised]
    raised_now = [finding for finding in new.findings if finding.raised]
    for now in raised_now:
        before = _match(now, raised_before)
        state = FindingHistory(before).state_of(now)
        yield FindingChange(id=now.id, state=state, before=before, after=now)
    for before in raised_before:
        if not _match(before, raised_now):
            state, after = _fate(before, [*new.findings, *new.unsettled])
            yield FindingChange(id=before.id, state=state, before=before, after=after)


def _match(finding: Finding, others: list[Finding]) -> Finding | None:
    """Return the finding with the same id, or else the same test on some of the same features."""
    same_test = [
        other for other in others if (other.check, other.kind) == (finding.check, finding.kind)
    ]
    same_id = [
        other for other in same_test if other.id == finding.id and not _are_apart(other, finding)
    ]
    overlapping = [other for other in same_test if set(other.features) & set(finding.features)]
    return next(iter(same_id + overlapping), None)


def _are_apart(first: Finding, second: Finding) -> bool:
    """Return whether both findings name features, and none in common."""
    if not (first.features and second.features):
        return False
    return set(first.features).isdisjoint(second.features)


def _fate(before: Finding, later: list[Finding]) -> tuple[State, Finding | None]:
    """Return what became of a finding that is not raised again, and the later one that shows it.

    It is resolved only if its test ran and passed clearly.
    """
    same_check = [finding for finding in later if finding.check == before.check]
    related = [finding for finding in same_check if not _are_apart(finding, before)]
    same_test = [finding for finding in related if finding.kind == before.kind]
    if unclear := next((finding for finding in same_test if not finding.passed_clearly), None):
        if unclear.undecided:
            return "no longer testable", unclear
        return "better" if FindingHistory(before).trend_of(unclear) < 0 else "unchanged", unclear

    listed = CHECKS[before.check].tests_only_listed if before.check in CHECKS else None
    if listed == "kinds":
        same_check = same_test
    elif listed == "features" and before.features:
        same_check = [
            finding for finding in same_check if finding.features[:1] == before.features[:1]
        ]
    too_small = [
        finding for finding in same_check if finding.kind == "small" and finding in related
    ]
    if too_small and not same_test:
        return "no longer testable", too_small[0]
    if all(finding.undecided for finding in same_check):
        return "no longer testable", next(iter(same_check), None)
    return "resolved", next(iter(same_test), None)

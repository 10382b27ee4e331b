"""Where each finding stands in the timeline of periods, and what became of it."""

from collections.abc import Iterator
from typing import Literal

from xaudit.analysis.schema.comparison import FindingChange, State
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import MonitoredPeriod, OpenFinding
from xaudit.checks.history import FindingHistory, sighting

_QUIET_PERIODS = 3  # After so many without being raised, a finding's return is news again.
_LEAST_GROWTH = 1.5  # of its distance past the limit, from which a finding is worse
_CHECKS_OF_INPUTS = {"drift", "data_quality"}
# These findings are about a run as a whole, and every run tests them anew.
_KINDS_OF_A_RUN = ("stale", "left_out", "history", "plugin")

_Outcome = Literal["raised", "untested", "quiet", "passed"]


def standing(timeline: list[MonitoredPeriod], started: str) -> Iterator[Finding]:
    """Yield each raised finding as the latest period that could decide it has it.

    One that a later period no longer shows is advisory, and is yielded only if it comes from the
    run that began at `started`.
    """
    latest = {
        finding.id: (position, finding)
        for position, period in enumerate(timeline)
        for finding in period.findings
        if finding.raised
    }
    for position, finding in latest.values():
        later_periods = timeline[position + 1 :]
        if not later_periods:
            yield finding
        elif all(_outcome(period, finding) == "untested" for period in later_periods):
            yield finding.with_sentence("No later period has settled it.")
        elif timeline[position].seen == started:
            yield finding.with_sentence("A later period no longer shows it.").as_advisory()


def updated_register(
    before: dict[str, OpenFinding],
    findings: list[Finding],
    timeline: list[MonitoredPeriod],
    today: str,
) -> tuple[dict[str, OpenFinding], list[FindingChange]]:
    """Return the findings that are open now, and what became of each since the run before."""
    still_open = {}
    changes = []
    counting = {finding.id: finding for finding in findings if finding.counts}
    for key, finding in counting.items():
        announced = before[key].announced if key in before else None
        state = FindingHistory(announced, least_growth=_LEAST_GROWTH).state_of(finding)
        still_open[key] = OpenFinding(
            since=before[key].since if announced else today,
            announced=announced if announced and state != "worse" else finding,
        )
        changes.append(FindingChange(id=key, state=state, before=announced, after=finding))

    waived = {finding.id for finding in findings if finding.waived}
    for key, entry in before.items():
        if key in counting:
            continue
        recent = [_outcome(period, entry.announced) for period in timeline[-_QUIET_PERIODS:]]
        state = "unchanged" if key in waived else _state_once_silent(entry.announced, recent[-1])
        if state == "better" and "raised" in recent:
            still_open[key] = entry
        changes.append(FindingChange(id=key, state=state, before=entry.announced, after=None))
    return still_open, changes


def history_of(
    finding: Finding,
    in_audit: FindingHistory,
    timeline: list[MonitoredPeriod],
    entry: OpenFinding | None,
) -> FindingHistory:
    """Return a finding's history: the audit's, and then the periods before its own."""
    in_periods = [
        sighting(earlier, str(period.start)[:10])
        for period in timeline
        for earlier in period.findings
        if earlier.id == finding.id and earlier.raised
    ]
    first_days = [in_audit.since, entry.since if entry else None]
    return FindingHistory(
        since=min(filter(None, first_days), default=None),
        sightings=(*in_audit.sightings, *in_periods[:-1]),
    )


def _state_once_silent(announced: Finding, latest: _Outcome) -> State:
    """Return what became of an open finding that no longer counts."""
    is_tested_by_every_run = announced.check == "approval" or announced.kind in _KINDS_OF_A_RUN
    return "resolved" if is_tested_by_every_run or latest == "passed" else "better"


def _outcome(period: MonitoredPeriod, finding: Finding) -> _Outcome:
    """Return what a period says about a finding. It is quiet if it did not pass clearly."""
    same_test = [other for other in period.findings if other.id == finding.id]
    if any(other.raised for other in same_test):
        return "raised"
    rests_on_skewed_labels = finding.check in period.tested_on_labels and not period.fair_labels
    is_undecided = any(other.undecided for other in same_test)
    if is_undecided or rests_on_skewed_labels or finding.check not in period.tested:
        return "untested"
    if same_test or any(_are_about_one_input(other, finding) for other in period.findings):
        return "quiet"
    return "passed"


def _are_about_one_input(first: Finding, second: Finding) -> bool:
    """Return whether two findings may be the same fault of an input under different names."""
    share_an_input = not set(first.features).isdisjoint(second.features)
    return share_an_input and {first.check, second.check} <= _CHECKS_OF_INPUTS

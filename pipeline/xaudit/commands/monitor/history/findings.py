"""Follows each finding through the timeline of periods, and from one monitoring run to the next.

A finding is raised if it warns or fails. It counts if it also bears on the verdict, which an
advisory or a waived one does not. Once it has counted it is open, until a period passes its test
clearly or several periods in a row do not raise it. An open finding is not announced again, unless
it becomes worse.
"""

from collections.abc import Iterator
from enum import Enum, auto

from xaudit.analysis.schema.comparison import FindingChange, State
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import MonitoredPeriod, OpenFinding
from xaudit.checks.history import FindingHistory, sighting

# A finding is closed once this many periods in a row do not raise it. If it returns, it is new.
_PERIODS_UNTIL_CLOSED = 3
# A finding is worse once it is over this many times as far past its limit as when it was announced.
# With a limit of 0.2, a value that was announced at 0.3 is worse beyond 0.35.
_LEAST_GROWTH = 1.5
_CHECKS_OF_INPUTS = {"drift", "data_quality"}
# These kinds of finding on data quality are about a run as a whole, so every run tests them anew.
_KINDS_ABOUT_A_RUN = ("stale", "left_out", "history", "plugin")


class _Outcome(Enum):
    """What one period says about a finding from another period."""

    RAISED = auto()
    UNTESTED = auto()  # The period could not decide the test.
    BORDERLINE = auto()  # The period did not raise it, but did not pass it clearly either.
    PASSED = auto()


def standing_findings(timeline: list[MonitoredPeriod], run_started: str) -> Iterator[Finding]:
    """Yield the raised findings that this run reports, each from the last period that raised it.

    A finding stands until a later period decides its test. After that it is left out, unless it is
    from one of this run's own periods, in which case it is reported as advisory.
    """
    last_raised = {}
    for position, period in enumerate(timeline):
        for finding in period.findings:
            if finding.raised:
                last_raised[finding.id] = (position, finding)
    for position, finding in last_raised.values():
        later_periods = timeline[position + 1 :]
        if not later_periods:
            yield finding
        elif all(_outcome(period, finding) is _Outcome.UNTESTED for period in later_periods):
            yield finding.with_sentence("No later period has settled it.")
        elif timeline[position].run_started == run_started:
            yield finding.with_sentence("A later period no longer shows it.").as_advisory()


def update_open_findings(
    open_before: dict[str, OpenFinding],
    findings: list[Finding],
    timeline: list[MonitoredPeriod],
    today: str,
) -> tuple[dict[str, OpenFinding], list[FindingChange]]:
    """Return the findings that are open now by id, and what became of each since the run before.

    `open_before` is from the run before, and `findings` are all those that this run reports.
    """
    open_now = {}
    changes = []
    counting = {finding.id: finding for finding in findings if finding.counts}
    for finding_id, finding in counting.items():
        entry = open_before.get(finding_id)
        announced = entry.announced if entry else None
        state = FindingHistory(announced, least_growth=_LEAST_GROWTH).state_of(finding)
        if entry is None:
            entry = OpenFinding(since=today, announced=finding)
        elif state == "worse":
            entry = OpenFinding(since=entry.since, announced=finding)
        open_now[finding_id] = entry
        changes.append(FindingChange(id=finding_id, state=state, before=announced, after=finding))

    waived_ids = {finding.id for finding in findings if finding.waived}
    recent_periods = timeline[-_PERIODS_UNTIL_CLOSED:]
    for finding_id, entry in open_before.items():
        if finding_id in counting:
            continue
        announced = entry.announced
        outcomes = [_outcome(period, announced) for period in recent_periods]
        if finding_id in waived_ids:
            state = "unchanged"
        else:
            state = _state_once_it_stops_counting(announced, latest_outcome=outcomes[-1])
        # A finding that is only better stays open for as long as a recent period has raised it.
        if state == "better" and _Outcome.RAISED in outcomes:
            open_now[finding_id] = entry
        changes.append(FindingChange(id=finding_id, state=state, before=announced, after=None))
    return open_now, changes


def history_of(
    finding: Finding,
    in_audit: FindingHistory,
    timeline: list[MonitoredPeriod],
    open_entry: OpenFinding | None,
) -> FindingHistory:
    """Return a finding's earlier appearances: first the audit's, then those in periods."""
    in_periods = []
    for period in timeline:
        for candidate in period.findings:
            if candidate.id == finding.id and candidate.raised:
                in_periods.append(sighting(candidate, str(period.start)[:10]))
    earlier_periods = in_periods[:-1]  # The last appearance is the finding itself.
    first_days = [in_audit.since, open_entry.since if open_entry else None]
    return FindingHistory(
        since=min(filter(None, first_days), default=None),
        sightings=(*in_audit.sightings, *earlier_periods),
    )


def _state_once_it_stops_counting(announced: Finding, latest_outcome: _Outcome) -> State:
    """Return whether an open finding that does not count in this run is resolved or only better."""
    is_about_a_run = announced.check == "approval" or (
        announced.check == "data_quality" and announced.kind in _KINDS_ABOUT_A_RUN
    )
    return "resolved" if is_about_a_run or latest_outcome is _Outcome.PASSED else "better"


def _outcome(period: MonitoredPeriod, finding: Finding) -> _Outcome:
    """Return what a period says about a finding. A period stores no test that it passed clearly."""
    same_test = [other for other in period.findings if other.id == finding.id]
    if any(other.raised for other in same_test):
        return _Outcome.RAISED
    rests_on_skewed_labels = finding.check in period.tested_on_labels and not period.fair_labels
    is_undecided = any(other.undecided for other in same_test)
    if is_undecided or rests_on_skewed_labels or finding.check not in period.tested:
        return _Outcome.UNTESTED
    if same_test or any(_may_be_same_fault(other, finding) for other in period.findings):
        return _Outcome.BORDERLINE
    return _Outcome.PASSED


def _may_be_same_fault(first: Finding, second: Finding) -> bool:
    """Return whether two findings may be one fault of an input, such as "empty" and "lost"."""
    share_an_input = not set(first.features).isdisjoint(second.features)
    return share_an_input and {first.check, second.check} <= _CHECKS_OF_INPUTS

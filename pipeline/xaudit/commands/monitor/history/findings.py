"""Follows each finding through the timeline of periods, and from one monitoring run to the next.

A finding is raised if it warns or fails. It counts if it also bears on the verdict, which an
advisory or a waived one does not. Once it has counted it is open, until a period passes its test
clearly or several periods in a row do not raise it. An open finding is not announced again, unless
it becomes worse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto

from xaudit.analysis.schema.comparison import FindingChange, State
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import ModelMonitoring, MonitoredPeriod, OpenFinding
from xaudit.checks.history import FindingHistory, seriousness, sighting

# A finding is closed once this many periods in a row do not raise it. If it returns, it is new.
_PERIODS_UNTIL_CLOSED = 3
# A finding is worse once it is over this many times as far past its limit as when it was announced.
# With a limit of 0.2, a value that was announced at 0.3 is worse beyond 0.35.
_LEAST_GROWTH = 1.5
# A finding is cleared by half as many rows as raised it, or by the number that is always enough.
_LEAST_SHARE_OF_ROWS = 0.5
_ALWAYS_ENOUGH_ROWS = 5000
_MOST_DAYS_AHEAD = 366
_CHECKS_OF_INPUTS = {"drift", "data_quality"}
# These kinds of finding on data quality are about a run as a whole, so every run tests them anew.
_KINDS_ABOUT_A_RUN = ("stale", "left_out", "history", "plugin")


class _Outcome(Enum):
    """What one period says about a finding from another period."""

    RAISED = auto()
    UNTESTED = auto()  # The period could not decide the test.
    BORDERLINE = auto()  # The period did not raise it, but did not pass it clearly either.
    PASSED = auto()


@dataclass
class _Course:
    """How one finding has fared, up to some period."""

    finding: Finding  # as it was last raised
    period: MonitoredPeriod  # in which it was
    rows_against: int = 0  # the rows of the later periods whose same test speaks against it

    @property
    def needed_rows(self) -> float:
        """Return how many later rows it takes to overrule the period that raised the finding."""
        return min(_rows_of(self.period, self.finding) * _LEAST_SHARE_OF_ROWS, _ALWAYS_ENOUGH_ROWS)

    @property
    def is_cleared(self) -> bool:
        """Return whether later periods with enough rows have tested it, and did not show it."""
        return self.rows_against > 0 and self.rows_against >= self.needed_rows

    def gives_way_to(self, finding: Finding, period: MonitoredPeriod) -> bool:
        """Return whether the same test, raised in a further period, takes this finding's place.

        A milder one must have the evidence that it would take to clear this one.
        """
        if self.is_cleared or seriousness(finding) >= seriousness(self.finding):
            return True
        has_enough_rows = _rows_of(period, finding) >= self.needed_rows
        return has_enough_rows and _can_overrule(period, self.period, finding)


def standing_findings(timeline: list[MonitoredPeriod], run_started: str) -> Iterator[Finding]:
    """Yield the raised findings that this run reports, each from the last period that raised it.

    A finding stands until later periods with enough rows have made its test, and did not show it.
    After that it is left out, unless it is from one of this run's own periods, in which case it is
    reported as advisory.
    """
    courses: dict[str, _Course] = {}
    for period in timeline:
        raised = {finding.id: finding for finding in period.findings if finding.raised}
        for finding_id, course in courses.items():
            if finding_id not in raised and _speaks_against(period, course):
                course.rows_against += _rows_of(period, course.finding)
        for finding_id, finding in raised.items():
            if finding_id not in courses or courses[finding_id].gives_way_to(finding, period):
                courses[finding_id] = _Course(finding, period)
    for course in courses.values():
        if course.period is timeline[-1]:
            yield course.finding
        elif not course.is_cleared:
            yield course.finding.with_sentence("No later period has settled it.")
        elif course.period.run_started == run_started:
            yield course.finding.with_sentence("A later period no longer shows it.").as_advisory()


def _rows_of(period: MonitoredPeriod, finding: Finding) -> int:
    """Return how many of a period's rows the test of a finding can use."""
    return period.labelled if finding.check in period.tested_on_labels else period.rows


def _can_overrule(later: MonitoredPeriod, earlier: MonitoredPeriod, finding: Finding) -> bool:
    """Return whether a period comes after another, and can be trusted with a finding's test.

    Another part of the same month does not come after it. Nor does a period that lay more than a
    year ahead when it was measured, whose dates are probably mistakes.
    """
    is_later = later.first > earlier.last and later.start != earlier.start
    days_ahead = (
        date.fromisoformat(later.first[:10]) - date.fromisoformat(later.run_started[:10])
    ).days
    rests_on_skewed_labels = finding.check in later.tested_on_labels and not later.fair_labels
    is_in_part = finding.check in later.tested_in_part
    return (
        is_later and days_ahead <= _MOST_DAYS_AHEAD and not (rests_on_skewed_labels or is_in_part)
    )


def _speaks_against(period: MonitoredPeriod, course: _Course) -> bool:
    """Return whether a period that does not raise a finding has tested it, and lacks its fault."""
    finding = course.finding
    if finding.check not in period.tested or not _can_overrule(period, course.period, finding):
        return False
    for other in period.findings:
        if other.raised and other.kind and _may_be_same_fault(other, finding):
            return False  # An input that is now empty cannot show that its unit is right again.
        if other.id == finding.id and other.undecided and not _rules_out(other, finding):
            return False
    return True


def _rules_out(undecided: Finding, raised: Finding) -> bool:
    """Return whether the interval of an inconclusive test lies wholly short of a raised value."""
    if undecided.low is None or undecided.high is None or raised.value is None:
        return False
    return undecided.high < raised.value if raised.direction > 0 else undecided.low > raised.value


def update_open_findings(
    previous_run: ModelMonitoring | None,
    findings: list[Finding],
    timeline: list[MonitoredPeriod],
    today: str,
) -> tuple[dict[str, OpenFinding], list[FindingChange]]:
    """Return the findings that are open now by id, and what became of each since the run before.

    `previous_run` is None for the first run, and `findings` are all those that this run reports.
    """
    open_before = previous_run.open if previous_run else {}
    changes_before = previous_run.changes if previous_run else []
    last_reported = {change.id: change.after for change in changes_before}
    open_now = {}
    changes = []
    counting = {finding.id: finding for finding in findings if finding.counts}
    for finding_id, finding in counting.items():
        entry = open_before.get(finding_id)
        announced = entry.announced if entry else None
        state = _state_while_it_counts(finding, announced, last_reported.get(finding_id))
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


def _state_while_it_counts(
    finding: Finding, announced: Finding | None, last_reported: Finding | None
) -> State:
    """Return a finding's state, given how it was when it was announced and in the run before.

    It is worse if it has grown enough since its announcement, or has turned from warn to fail. It
    is better only if it has also improved since the run before.
    """
    state = FindingHistory(announced, least_growth=_LEAST_GROWTH).state_of(finding)
    if last_reported is None or state in ("new", "worse"):
        return state
    if seriousness(finding) > seriousness(last_reported):
        return "worse"
    has_improved = FindingHistory(last_reported).state_of(finding) == "better"
    return state if has_improved else "unchanged"


def _state_once_it_stops_counting(announced: Finding, latest_outcome: _Outcome) -> State:
    """Return whether an open finding that does not count in this run is resolved or only better."""
    is_about_a_run = announced.check in ("approval", "validator") or (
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

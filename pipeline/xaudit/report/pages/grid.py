"""The grid of a monitoring page: each period's result in each test, the latest period first."""

from xaudit.analysis.display.blocks import Badge, Block, Cell, Section, Table, Text
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import MonitoredPeriod
from xaudit.checks.base import BROKEN_FEEDS
from xaudit.checks.decay.section import name_of
from xaudit.core.wording import count, listing
from xaudit.report.pages import findings

# These tests always have a column, in this order. Any other has one if some period has made it.
_TITLES = {
    "data_quality": "Feed",
    "calibration": "Level (calibration)",
    "decay": "Ranking (decay)",
    "weak_segment": "Segments",
    "drift": "Population (drift)",
}
_NOT_TESTED = "not_tested"
_GRAVEST_FIRST = ("fail", "warn", "waived", "advisory", "inconclusive", "pass")
_KEY = (
    "“Feed” tests whether an input is lost, empty, stuck or in another unit, or has new values. "
    "“Level” tests whether the outcomes match the predictions, and “Ranking” whether the model "
    "still puts the rows in the right order. “Population” tests whether the inputs or the scores "
    "have shifted. Each period is shown as it was judged, and a later one may have cleared its "
    "findings."
)


def section(periods: list[MonitoredPeriod]) -> Section:
    """Return the section with the grid of these periods, which are in order of time."""
    tested = dict.fromkeys(check for period in periods for check in period.tested)
    checks = [
        *_TITLES,
        *(check for check in tested if check not in _TITLES and check != "approval"),
    ]
    head = ["Period", "Rows", *(_TITLES.get(check) or findings.title(check) for check in checks)]
    rows = []
    results = []
    for period in reversed(periods):
        statuses = [status_of(period, check) for check in checks]
        results.append(statuses)
        row: list[Cell] = [_name(period, periods), f"{period.rows:,}", *map(Badge, statuses)]
        rows.append(row)
    failing = sum("fail" in statuses for statuses in results)
    warning = sum("warn" in statuses and "fail" not in statuses for statuses in results)
    amounts = {
        "failed": failing,
        "had warnings": warning,
        "had no failure or warning": len(periods) - failing - warning,
    }
    clauses = [f"{amount:,} {result}" for result, amount in amounts.items() if amount]
    lead = f"Of {count(len(periods), 'period')}, {listing(clauses)}."
    blocks: list[Block] = [Table(head, rows), Text(_KEY, "note")]
    return Section("grid", "Every period and test", blocks, lead, stays_open=True)


def status_of(period: MonitoredPeriod, check: str) -> str:
    """Return the word for a period's result in one column of the grid."""
    statuses = {_status(finding) for finding in period.findings if _column_of(finding) == check}
    if check in period.tested:
        statuses.add("pass")  # A period stores no test that it has passed clearly.
    return next((status for status in _GRAVEST_FIRST if status in statuses), _NOT_TESTED)


def _column_of(finding: Finding) -> str:
    """Return the check in whose column a finding belongs. All broken feeds share one."""
    return "data_quality" if f"{finding.check}.{finding.kind}" in BROKEN_FEEDS else finding.check


def _status(finding: Finding) -> str:
    if finding.raised:
        return finding.standing
    if finding.status != "too_little_data":
        return ""
    # A group or a segment that is merely too small leaves the result of the others as it is.
    return "inconclusive" if finding.inconclusive or not finding.features else ""


def _name(period: MonitoredPeriod, periods: list[MonitoredPeriod]) -> str:
    """Return a period's name, with its days if it was measured in several parts."""
    name = name_of(period)
    is_part = period.every and sum(name_of(other) == name for other in periods) > 1
    return f"{name} ({period.first[:10]} to {period.last[:10]})" if is_part else name

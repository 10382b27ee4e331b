"""Says what a monitoring run could not test, so that a pass is not taken for more than it is."""

from collections.abc import Iterator
from pathlib import Path

from xaudit.analysis.schema.monitoring import MonitoredPeriod
from xaudit.checks.base import Check
from xaudit.checks.catalog import CHECKS
from xaudit.checks.decay.section import name_of
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.judging import JudgedPeriod
from xaudit.commands.monitor.measuring import PeriodMeasurer
from xaudit.commands.monitor.whole_rows import needs_whole_rows
from xaudit.core.wording import listing
from xaudit.metrics.catalog import METRICS
from xaudit.runs.folder import closed_folders
from xaudit.runs.plugins.reloading import Reloaded


def gaps(
    measurer: PeriodMeasurer,
    checks: list[Check],
    judged: list[JudgedPeriod],
    plugins: Reloaded,
    parent: Path,
) -> Iterator[str]:
    """Yield a sentence for each gap that a reader must know before trusting the verdict."""
    audit = measurer.audit
    absent = measurer.rows.absent
    if not measurer.rows.failure:
        yield from _untested_outcomes(measurer, [entry.period for entry in judged])
    if lacking := [name for name in audit.setup.logged if name in absent]:
        yield f"Production's scores were not checked: the rows have no column {lacking[0]}."
    if lacking := [name for name in audit.setup.protected if name in absent]:
        yield f"Fairness was not tested by {listing(lacking)}, which the rows lack."
    if (weight := audit.config.data.weight) in absent:
        yield f"The rows have no column {weight}, so they are not weighted as in the audit."
    yield from plugins.differences()
    if lost := _rules_without_their_plugin(audit, plugins):
        yield f"These were not tested, since no plug-in has them: {listing(lost, most=5)}."
    for check in filter(needs_whole_rows, checks):
        yield from _untested_rule(check, judged)
    if closed := [path.name for path in closed_folders(parent)]:
        names = listing(closed, most=3)
        yield f"The history may lack runs, since these folders are closed to this user: {names}."


def notes(measurer: PeriodMeasurer, periods: list[MonitoredPeriod]) -> Iterator[str]:
    """Yield a sentence for each lesser caveat."""
    if not measurer.rows.dated:
        date = measurer.job.date
        cause = f"The column {date} is absent" if date else "`data.date` is not set"
        yield f"{cause}, so the rows count as one period."
    if skewed := [name_of(period) for period in periods if not period.fair_labels]:
        yield f"The labelled rows of {listing(skewed)} are unlike the rest, and may mislead."
    if measurer.audit.takes_the_calendar and measurer.comparer.rows_to_rescore is None:
        yield (
            "The score's drift was not tested: the model takes the calendar, and the audit keeps "
            "no rows that could be scored at these times."
        )


def _when(untested: list[MonitoredPeriod], periods: int) -> str:
    """Return the words that name some of a run's periods, or "" if they are all of them."""
    if len(untested) == periods:
        return ""
    return f" in {listing(map(name_of, untested), most=3)}"


def _untested_outcomes(measurer: PeriodMeasurer, periods: list[MonitoredPeriod]) -> Iterator[str]:
    """Yield a sentence on the periods in which no check could judge labels, if there are any."""
    untested = [period for period in periods if not period.tested_on_labels]
    if not untested:
        return
    data = measurer.audit.data
    absent = measurer.rows.absent
    when = _when(untested, len(periods))
    if data.target in absent and not when:
        reason = f"the rows have no column {data.target}"
    elif data.exposure in absent:
        reason = f"the rows have no column {data.exposure}"
    elif any(period.labelled for period in untested):
        reason = "too few rows have a label, or one of each class"
    else:
        reason = "no row has a label"
    yield f"Outcomes were not tested{when}: {reason}."


def _rules_without_their_plugin(audit: AuditedModel, plugins: Reloaded) -> list[str]:
    """Return the names of the audit's own checks and metrics that no plug-in provides today."""
    checks = [finding.check for finding in audit.model.findings]
    available = {*CHECKS, *plugins.plugins.checks}
    lost = [name for name in dict.fromkeys(checks) if name not in available]
    available = {*METRICS, *plugins.plugins.metrics}
    return lost + [name for name in audit.model.metrics if name not in available and name != "cost"]


def _untested_rule(check: Check, judged: list[JudgedPeriod]) -> Iterator[str]:
    """Yield a sentence on the periods that a check which needs rows could not test."""
    untested = [entry for entry in judged if check.name not in entry.period.tested]
    reasons = [
        finding.summary
        for entry in untested
        for finding in entry.listed
        if finding.check == check.name
    ]
    if reasons and check.in_periods and not check.in_periods.is_optional:
        when = _when([entry.period for entry in untested], len(judged))
        yield f"The check {check.name} was not tested{when}. {reasons[-1]}"

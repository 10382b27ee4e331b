"""Says what a monitoring run could not test, so that a pass is not taken for more than it is."""

from collections.abc import Iterator

from xaudit.analysis.schema.monitoring import JoinedLabels, MonitoredPeriod
from xaudit.checks.base import Check
from xaudit.checks.catalog import CHECKS
from xaudit.checks.decay.section import name_of
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.history.earlier_runs import History
from xaudit.commands.monitor.judging.periods import JudgedPeriod, PeriodJudge
from xaudit.commands.monitor.judging.whole_rows import needs_whole_rows
from xaudit.commands.monitor.measuring.periods import PeriodMeasurer
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.core.wording import count, listing
from xaudit.metrics.catalog import METRICS
from xaudit.runs.plugins.reloading import Reloaded


def what_was_not_tested(
    judge: PeriodJudge, judged: list[JudgedPeriod], plugins: Reloaded, history: History
) -> Iterator[str]:
    """Yield a sentence on each omission that a reader must know before trusting the verdict."""
    measurer = judge.measurer
    if not measurer.gathered.failure:  # Otherwise the run is reported as incomplete anyway.
        yield from _untested_outcomes(measurer, [entry.period for entry in judged])
    if measurer.gathered.absent_labels:
        yield f"The labels have not arrived. {measurer.gathered.absent_labels}"
    yield from _absent_columns(measurer.audit, measurer.gathered.absent_columns)
    setup = measurer.audit.setup
    if setup.protected and setup.adverse_or_positive is None:
        lack = "no class is adverse" if setup.data.classes else "a regression makes none"
        yield f"Fairness was not tested. Monitoring compares the groups' decisions, and {lack}."
    if measurer.audit.time_inputs and measurer.shifts.rows_to_rescore is None:
        yield (
            "The score's drift was not tested: the model takes the time as an input, and the audit "
            "stored no rows that could be scored at these times."
        )
    yield from plugins.differences()
    if lost := _lost_checks_and_metrics(measurer.audit, plugins):
        yield f"These were not tested, since no plug-in has them: {listing(lost, most=5)}."
    for check in filter(needs_whole_rows, judge.checks):
        yield from _untested_check(check, judged)
    if closed := [path.name for path in history.closed_folders]:
        names = listing(closed, most=3)
        yield f"The history may lack runs, since these folders are closed to this user: {names}."


def ambiguous_labels(labels: JoinedLabels | None, audit: AuditedModel) -> Iterator[str]:
    """Yield a sentence on the late labels that were left out, since their rows are not certain."""
    if labels and labels.ambiguous:
        advice = f" Give the labels the column {audit.date_column}." if audit.date_column else ""
        yield (
            f"Outcomes whose id belongs to several monitored rows were left out: "
            f"{count(labels.ambiguous, 'outcome')}.{advice}"
        )


def caveats(measurer: PeriodMeasurer, periods: list[MonitoredPeriod]) -> Iterator[str]:
    """Yield a sentence on each lesser limit of the run's figures."""
    if not measurer.gathered.has_dates:
        date_column = measurer.audit.date_column
        cause = f"The column {date_column} is absent" if date_column else "`data.date` is not set"
        yield f"{cause}, so the rows count as one period."
    if skewed := [name_of(period) for period in periods if not period.fair_labels]:
        yield f"The labelled rows of {listing(skewed)} are unlike the rest, and may mislead."
    if new_seasons := [name_of(period) for period in periods if period.is_season_known is False]:
        yield f"Development is too short to know the season of {listing(new_seasons, most=3)}."
    if measurer.gathered.immature_labels:
        yield _immature_labels(measurer.gathered)
    seen_before = sum(period.rows_seen_before for period in measurer.periods)
    if repeated := measurer.gathered.repeated_rows + seen_before:
        yield f"Rows that came again count once, as they came last: {count(repeated, 'row')}."
    if in_part := dict.fromkeys(check for period in periods for check in period.tested_in_part):
        checks = listing(CHECKS[check].title.lower() for check in in_part)
        yield f"The tests of {checks} lack the earlier runs' rows, whose columns are kept private."


def _immature_labels(gathered: GatheredRows) -> str:
    """Return a sentence on the labels that were left out because they are not final."""
    return (
        f"Labels younger than {gathered.job.options.outcome_window} on {gathered.as_of} are not "
        f"final, which leaves out {count(gathered.immature_labels, 'label')}; `data.as_of` sets "
        "that day."
    )


def _absent_columns(audit: AuditedModel, absent: set[str]) -> Iterator[str]:
    """Yield sentences on absent logged scores, protected columns and weights."""
    if logged := [name for name in audit.setup.logged if name in absent]:
        yield f"Production's scores were not checked: the rows have no column {logged[0]}."
    if protected := [name for name in audit.setup.protected if name in absent]:
        yield f"Fairness was not tested by {listing(protected)}, which the rows lack."
    weight_column = audit.config.data.weight
    if weight_column in absent:
        yield f"The rows have no column {weight_column}, so they are not weighted as in the audit."


def _untested_outcomes(measurer: PeriodMeasurer, periods: list[MonitoredPeriod]) -> Iterator[str]:
    """Yield a sentence on the periods in which no check could judge labels, if there are any."""
    untested = [period for period in periods if not period.tested_on_labels]
    if not untested:
        return
    data = measurer.audit.data
    absent = measurer.gathered.absent_columns
    if data.target in absent and len(untested) == len(periods):
        reason = f"the rows have no column {data.target}"
    elif data.exposure in absent:
        reason = f"the rows have no column {data.exposure}"
    elif any(period.labelled for period in untested):
        reason = "too few rows have a label, or one of each class"
    elif measurer.gathered.immature_labels:
        reason = "their labels are not final yet"
    else:
        reason = "no row has a label"
    yield f"Outcomes were not tested{_in_which_periods(untested, len(periods))}: {reason}."


def _lost_checks_and_metrics(audit: AuditedModel, plugins: Reloaded) -> list[str]:
    """Return the names of the audit's checks and metrics that no plug-in provides today."""
    available_checks = {*CHECKS, *plugins.plugins.checks}
    # Two more metrics are built in, and are in no catalogue: "cost" is made from the config's
    # costs, and "coverage" is that of a regression's prediction intervals.
    available_metrics = {*METRICS, "cost", "coverage", *plugins.plugins.metrics}
    audited_checks = dict.fromkeys(finding.check for finding in audit.model.findings)
    lost_checks = [name for name in audited_checks if name not in available_checks]
    lost_metrics = [name for name in audit.model.metrics if name not in available_metrics]
    return lost_checks + lost_metrics


def _untested_check(check: Check, judged: list[JudgedPeriod]) -> Iterator[str]:
    """Yield a sentence on the periods that a check could not test, with the latest reason."""
    assert check.in_periods is not None
    if check.in_periods.is_optional:
        return
    untested = [entry for entry in judged if check.name not in entry.period.tested]
    reasons = []
    for entry in untested:
        reasons += [finding.summary for finding in entry.listed if finding.check == check.name]
    if reasons:
        when = _in_which_periods([entry.period for entry in untested], len(judged))
        yield f"The check {check.name} was not tested{when}. {reasons[-1]}"


def _in_which_periods(periods: list[MonitoredPeriod], periods_in_run: int) -> str:
    """Return words such as " in 2027-03", or "" if these are all the periods of the run."""
    if len(periods) == periods_in_run:
        return ""
    return f" in {listing(map(name_of, periods), most=3)}"

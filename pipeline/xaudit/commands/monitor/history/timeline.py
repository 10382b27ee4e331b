"""Joins a run's periods to those of the earlier runs, to make one timeline.

A period is measured again whenever more of its rows or labels arrive. The new figures then replace
the earlier ones, provided that they rest on all the earlier rows. If those are not at hand, because
an older release kept none or their run was deleted, the two measurements stand side by side.

A run stores its own periods in full, and a bounded number of earlier ones in brief. So the history
grows in step with the rows, and old runs can be deleted without losing the trend or a finding.
"""

from collections.abc import Collection

from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.monitoring import ModelMonitoring, MonitoredPeriod, ReplacedFigures
from xaudit.checks.finalising import worst_first

MOST_EARLIER_PERIODS = 36  # three years of months
_MOST_REPLACED = 3


def earlier_periods(earlier_runs: list[ModelMonitoring]) -> list[MonitoredPeriod]:
    """Return the timeline that the earlier runs make, in order of time."""
    by_measurement: dict[tuple[str, str], MonitoredPeriod] = {}
    for run in earlier_runs:
        # The oldest run that has a measurement is the one that made it, and has it in full.
        for period in run.periods:
            by_measurement.setdefault((period.run_started, period.first), period)
    timeline: list[MonitoredPeriod] = []
    for key in sorted(by_measurement):
        new = by_measurement[key]
        timeline = [old for old in timeline if not _replaces(new, old)] + [new]
    return _in_order_of_time(timeline)


def with_period(timeline: list[MonitoredPeriod], new: MonitoredPeriod) -> list[MonitoredPeriod]:
    """Return the timeline with a period that has just been measured and judged."""
    replaced = [old for old in timeline if _replaces(new, old)]
    kept = [old for old in timeline if not _replaces(new, old)]
    return _in_order_of_time([*kept, _in_place_of(new, replaced)])


def periods_before(timeline: list[MonitoredPeriod], new: MonitoredPeriod) -> list[MonitoredPeriod]:
    """Return the periods of the same length that end before a new one begins, from the latest."""
    first = min([new.first, *(old.first for old in timeline if _replaces(new, old))])
    return [old for old in reversed(timeline) if old.every == new.every and old.last < first]


def to_store(
    timeline: list[MonitoredPeriod], run_started: str, standing: Collection[Finding]
) -> list[MonitoredPeriod]:
    """Return a run's own periods, and in brief the latest others and any with a finding."""
    standing_ids = {finding.id for finding in standing if not finding.advisory}
    others = [period for period in timeline if period.run_started != run_started]
    latest = others[-MOST_EARLIER_PERIODS:]
    earliest_kept = latest[0].first if latest else ""
    standing_in = {finding.period for finding in standing if not finding.advisory}
    stored = []
    for period in timeline:
        has_standing = any(
            finding.raised and finding.id in standing_ids and finding.period in standing_in
            for finding in period.findings
        )
        if period.run_started == run_started:
            stored.append(period)
        elif period.first >= earliest_kept or has_standing:
            stored.append(_in_brief(period, standing_ids))
    return stored


def last_arrival(
    earlier_runs: list[ModelMonitoring], timeline: list[MonitoredPeriod], run_started: str
) -> str:
    """Return the start of the last run that brought later rows than all before it.

    That is this run's own start, unless its rows only repeat or fill in earlier periods.
    """
    if not earlier_runs:
        return run_started
    previous_run = earlier_runs[-1]
    latest_row_before = max(period.last for period in previous_run.periods)
    latest_row_now = max(period.last for period in timeline)
    return run_started if latest_row_now > latest_row_before else previous_run.newest


def _in_order_of_time(periods: list[MonitoredPeriod]) -> list[MonitoredPeriod]:
    return sorted(periods, key=lambda period: (period.first, period.run_started))


def _replaces(new: MonitoredPeriod, old: MonitoredPeriod) -> bool:
    """Return whether a later measurement is of the same period, with all the earlier rows."""
    if not (old.every and new.every):  # `every`, the length of a period, is None without dates.
        return old.digest == new.digest and new.labelled >= old.labelled
    if (old.start, old.every) != (new.start, new.every):
        return False
    was_joined = 0 < old.joined_runs < new.joined_runs
    is_on_record = any(record.run_started == old.run_started for record in new.replaced)
    covers_days = new.first[:10] <= old.first[:10] and old.last[:10] <= new.last[:10]
    covers_rows = new.rows >= old.rows and new.labelled >= old.labelled
    return was_joined or is_on_record or (covers_days and covers_rows)


def _in_place_of(new: MonitoredPeriod, replaced: list[MonitoredPeriod]) -> MonitoredPeriod:
    """Return `new` with the figures that it replaces, and the findings that it could not test."""
    records = []
    findings = list(new.findings)
    for old in replaced:
        records += [*old.replaced, _as_replaced(old)]
        for finding in old.findings:
            is_raised_again = any(other.raised and other.id == finding.id for other in findings)
            if finding.raised and not is_raised_again and not _tests_again(new, finding):
                findings = [finding, *(other for other in findings if other.id != finding.id)]
    # Of several records with the same figures the earliest is kept, as it enters the dict last.
    latest_first = sorted(records, key=lambda record: record.run_started, reverse=True)
    by_figures = {_figures_key(record): record for record in latest_first}
    by_figures.pop(_figures_key(_as_replaced(new)), None)
    in_turn = sorted(by_figures.values(), key=lambda record: record.run_started)
    new = new.model_copy(update={"replaced": in_turn[-_MOST_REPLACED:], "findings": findings})
    if replaced and not new.every:
        # Rows without dates keep the place in the timeline that their first run gave them.
        old = replaced[0]
        return new.model_copy(update={"start": old.start, "first": old.first, "last": old.last})
    return new


def _tests_again(new: MonitoredPeriod, finding: Finding) -> bool:
    """Return whether a period's new measurement has made an earlier finding's test on all rows."""
    was_not_run = any(
        other.id == finding.id and other.status == "not_applicable" for other in new.findings
    )
    is_tested = finding.check in new.tested and finding.check not in new.tested_in_part
    return is_tested and not was_not_run


def _in_brief(period: MonitoredPeriod, standing_ids: Collection[str]) -> MonitoredPeriod:
    """Return what later runs keep of a period: its main figures, and the findings that matter.

    Those are the ones that count or bear on a standing finding, and each check's gravest.
    """
    gravest_by_check: dict[str, Finding] = {}
    for finding in worst_first(period.findings):
        if finding.status != "pass":
            gravest_by_check.setdefault(finding.check, finding)
    findings = [
        finding
        for finding in period.findings
        if finding.counts
        or finding.id in standing_ids
        or finding is gravest_by_check.get(finding.check)
    ]
    details: dict[str, object] = {"moves": {}, "shares": {}, "precedents": {}, "segments": []}
    return period.model_copy(update={**details, "findings": findings})


def _as_replaced(period: MonitoredPeriod) -> ReplacedFigures:
    """Return what is kept of a period once it is replaced."""
    return ReplacedFigures(
        run_started=period.run_started,
        rows=period.rows,
        labelled=period.labelled,
        metrics=period.metrics,
    )


def _figures_key(record: ReplacedFigures) -> str:
    """Return a key that is equal for records with the same figures, even if some are NaN."""
    return f"{record.rows} {record.labelled} {record.metrics}"

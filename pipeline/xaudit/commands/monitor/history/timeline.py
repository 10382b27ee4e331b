"""Joins a run's periods to those of the earlier runs, to make one timeline.

The earlier runs are the monitoring runs of the same audit and model that lie in the same parent
folder. The same rows may be monitored again, most often once their labels are known. The later
figures then replace the earlier ones, which are kept on record.
"""

from pathlib import Path
from typing import NamedTuple

from xaudit.analysis.schema.monitoring import ModelMonitoring, MonitoredPeriod, ReplacedFigures
from xaudit.core.errors import ConfigError
from xaudit.runs.folder import RunFolder


class EarlierRuns(NamedTuple):
    """The earlier monitoring runs of one audit and model."""

    intact: list[ModelMonitoring]  # what each of them stored about the model, the oldest first
    damaged: list[str]  # the names of the folders that do not match their manifests


def find_earlier_runs(folder: Path, audit_hash: str, model: str) -> EarlierRuns:
    """Return the runs in `folder` that monitor a model.

    The model's audit is known by `audit_hash`, the hash of its manifest.
    """
    intact = []
    damaged = []
    for run in RunFolder.find(folder):
        if not run.may_monitor(audit_hash):
            continue
        try:
            run.check_intact()
            results = run.results.models.get(model)
        except ConfigError:
            damaged.append(run.path.name)
            continue
        if results and results.watch:  # `watch` is a model's monitoring record.
            intact.append(results.watch)
    return EarlierRuns(sorted(intact, key=lambda run: run.run_started), damaged)


def join_periods(
    earlier_runs: list[ModelMonitoring], new_periods: list[MonitoredPeriod]
) -> list[MonitoredPeriod]:
    """Return the timeline: the earlier runs' periods and the new ones, in order of time."""
    # Each run stores the whole timeline up to then, so most periods occur in several runs.
    earlier_periods = {}
    for run in earlier_runs:
        for period in run.periods:
            earlier_periods[period.run_started, period.first] = period
    in_order_of_measuring = [earlier_periods[key] for key in sorted(earlier_periods)] + new_periods

    timeline: list[MonitoredPeriod] = []
    for new in in_order_of_measuring:
        overlapped = [old for old in timeline if _overlap(old, new)]
        if any(_is_remainder_of(new, old) for old in overlapped):
            continue
        timeline = [old for old in timeline if not _overlap(old, new)]
        timeline.append(_in_place_of(new, overlapped))
    return sorted(timeline, key=lambda period: period.first)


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


def _overlap(old: MonitoredPeriod, new: MonitoredPeriod) -> bool:
    """Return whether two periods share days or, if either has no dates, have the same inputs."""
    if old.every and new.every:  # `every`, the length of a period, is None for rows without dates.
        return old.first <= new.last and new.first <= old.last
    return old.digest == new.digest


def _is_remainder_of(new: MonitoredPeriod, old: MonitoredPeriod) -> bool:
    """Return whether `new` is only the later part of `old`, and brings no further labels.

    A file of the last 90 days holds just the end of its first month. That end must not replace the
    figures of the whole month.
    """
    lies_within = bool(new.every) and old.first < new.first and new.last <= old.last
    return lies_within and new.rows < old.rows and new.labelled <= old.labelled


def _in_place_of(new: MonitoredPeriod, overlapped: list[MonitoredPeriod]) -> MonitoredPeriod:
    """Return `new` with a record of the figures that it replaces, except those equal to its own."""
    records = list(new.replaced)
    for old in overlapped:
        records += [*old.replaced, _as_replaced(old)]
    # Of several records with the same figures the earliest is kept, as it enters the dict last.
    latest_first = sorted(records, key=lambda record: record.run_started, reverse=True)
    by_figures = {_figures_key(record): record for record in latest_first}
    by_figures.pop(_figures_key(_as_replaced(new)), None)
    replaced = sorted(by_figures.values(), key=lambda record: record.run_started)
    new = new.model_copy(update={"replaced": replaced})
    if overlapped and not new.every:
        # Rows without dates keep the place in the timeline that their first run gave them.
        old = overlapped[0]
        return new.model_copy(update={"start": old.start, "first": old.first, "last": old.last})
    return new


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

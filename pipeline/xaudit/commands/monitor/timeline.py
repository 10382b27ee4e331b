"""Joins a run's periods to those of the earlier runs beside it."""

from pathlib import Path

from xaudit.analysis.schema.monitoring import ModelMonitoring, MonitoredPeriod, ReplacedFigures
from xaudit.core.errors import ConfigError
from xaudit.runs.folder import RunFolder


def earlier(parent: Path, audit: str, model: str) -> tuple[list[ModelMonitoring], list[str]]:
    """Return the earlier runs of this audit and model, oldest first, and the damaged runs' names.

    `audit` is the hash of the audit's manifest.
    """
    watches = []
    damaged = []
    for run in RunFolder.find(parent):
        if not run.may_monitor(audit):
            continue
        try:
            run.check_intact()
            results = run.results.models.get(model)
        except ConfigError:
            damaged.append(run.path.name)
            continue
        if results and results.watch:
            watches.append(results.watch)
    return sorted(watches, key=lambda watch: watch.run_started), damaged


def merged(watches: list[ModelMonitoring], periods: list[MonitoredPeriod]) -> list[MonitoredPeriod]:
    """Return the earlier runs' periods and these, in order of time.

    Later figures replace earlier ones for the same rows, and keep a record of them.
    """
    known = {(period.seen, period.first): period for watch in watches for period in watch.periods}
    timeline: list[MonitoredPeriod] = []
    for new in [*(known[key] for key in sorted(known)), *periods]:
        overlapped = [old for old in timeline if _overlap(old, new)]
        if any(_is_tail_of(new, old) for old in overlapped):
            continue
        timeline = [old for old in timeline if not _overlap(old, new)]
        timeline.append(_replacing(new, overlapped))
    return sorted(timeline, key=lambda period: period.first)


def newest(watches: list[ModelMonitoring], timeline: list[MonitoredPeriod], started: str) -> str:
    """Return when a run last added newer rows. Backfills do not count."""
    if not watches:
        return started
    last_before = max(period.last for period in watches[-1].periods)
    last_now = max(period.last for period in timeline)
    return started if last_now > last_before else watches[-1].newest


def _overlap(old: MonitoredPeriod, new: MonitoredPeriod) -> bool:
    """Return whether two periods share days, or without dates have the same inputs."""
    if old.every and new.every:
        return old.first <= new.last and new.first <= old.last
    return old.digest == new.digest


def _is_tail_of(new: MonitoredPeriod, old: MonitoredPeriod) -> bool:
    """Return whether `new` is only what a moving window of rows still holds of `old`."""
    lies_within = bool(new.every) and old.first < new.first and new.last <= old.last
    return lies_within and new.rows < old.rows and new.labelled <= old.labelled


def _replacing(new: MonitoredPeriod, overlapped: list[MonitoredPeriod]) -> MonitoredPeriod:
    """Return a period with a record of all the different figures that it replaces."""
    records = list(new.replaced)
    for old in overlapped:
        records += [*old.replaced, _record_of(old)]
    # Of records with the same figures, the earliest is kept.
    latest_first = sorted(records, key=lambda record: record.seen, reverse=True)
    distinct = {_figures(record): record for record in latest_first}
    distinct.pop(_figures(_record_of(new)), None)
    replaced = sorted(distinct.values(), key=lambda record: record.seen)
    new = new.model_copy(update={"replaced": replaced})
    if overlapped and not new.every:  # Rows without dates keep their place in the timeline.
        old = overlapped[0]
        return new.model_copy(update={"start": old.start, "first": old.first, "last": old.last})
    return new


def _record_of(period: MonitoredPeriod) -> ReplacedFigures:
    """Return what is kept of a period once it is replaced."""
    return ReplacedFigures(
        seen=period.seen, rows=period.rows, labelled=period.labelled, metrics=period.metrics
    )


def _figures(record: ReplacedFigures) -> tuple[int, int, str]:
    """Return a key that is equal for records with the same figures, even if some are NaN."""
    return record.rows, record.labelled, str(record.metrics)

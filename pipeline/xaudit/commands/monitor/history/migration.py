"""Finds the period before each monitored one, so that ids can be followed between the grades."""

from dataclasses import replace

import numpy as np

from xaudit.checks.backtest.measure import Snapshot
from xaudit.commands.monitor.history.earlier_runs import EarlierRuns
from xaudit.commands.monitor.history.ledger import JoinedPeriod
from xaudit.commands.monitor.reading.identity import latest_of_each
from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.records import Value


def snapshot_of(rows: PeriodRows, start: Value) -> Snapshot | None:
    """Return the scores of a period's rows that have an id, or None if there are none."""
    values = rows.values
    ids = values.id_hashes
    has_id = ids != 0
    if values.predictions is None or not has_id.any():
        return None
    in_order = np.flatnonzero(has_id)[np.argsort(values.days[has_id], kind="stable")]
    return Snapshot(start, ids[in_order], values.predictions[in_order, 0])


def with_previous(
    periods: dict[str, JoinedPeriod], earlier_runs: EarlierRuns, job: ScoringJob
) -> list[JoinedPeriod]:
    """Return a run's dated periods, which are given by name, each with the one before it."""
    completed = []
    for name, period in periods.items():
        every, _, _ = name.partition("-")
        known = [*periods, *earlier_runs.periods]
        before = max((other for other in known if f"{every}-" < other < name), default=None)
        if before in periods:
            rows = [periods[before].rows]
        else:
            rows = [part.rows for part in earlier_runs.parts_of(before, job)] if before else []
        rows = [part for part in rows if len(part)]
        if before and rows:
            start = before.removeprefix(f"{every}-")
            previous = snapshot_of(latest_of_each(PeriodRows.concatenate(rows)), start)
            period = replace(period, previous=previous)
        completed.append(period)
    return completed

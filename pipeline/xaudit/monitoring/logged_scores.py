"""Holds the scores that production logged in a period against the audited model's."""

from collections.abc import Callable, Iterator

import numpy as np

from xaudit.checks.base import Draft, found
from xaudit.checks.parity import mismatch_finding
from xaudit.checks.parity.measure import compare, find_suspects
from xaudit.data.bins import MIN_ROWS
from xaudit.monitoring.audited import Audit
from xaudit.monitoring.gathering import Gathered, Gathering
from xaudit.schema.masking import RowRecord
from xaudit.schema.parity import Parity
from xaudit.wording import count

_ADVICE = "Check the job that logs production's scores."


def measure(audit: Audit, rows: Gathering, period: Gathered) -> Parity | None:
    """Return the period's parity, or None if its rows lack the column of logged scores."""
    logged = period.column("logged")
    predictions = period.column("predictions")
    if logged is None or predictions is None:
        return None
    lacks_column = any(name in rows.absent for name in audit.config.models[audit.name].logged)
    if lacks_column and np.isnan(logged).all():
        return None
    lines, files, ranks = (np.concatenate(period.parts[key]) for key in ("lines", "files", "ranks"))
    file_names = list(rows.files)

    def name_row(row: int) -> RowRecord:
        if len(file_names) == 1:
            return RowRecord(id=f"line {lines[row]}")
        return RowRecord(id=f"line {lines[row]} of {file_names[files[row]]}")

    assert audit.model.fit is not None and period.sampled is not None
    audited = audit.model.find(Parity)
    logs_other_class = audited.logs_other_class if audited else None
    parity, differs = compare(predictions, logged, audit.model.fit.card, name_row, logs_other_class)
    if not parity.differing:
        return parity
    # Only a sample of the rows keeps its inputs: those with the lowest ranks, in rising order.
    sampled = np.argsort(ranks)[: len(period.sampled)]
    has_score = ~np.isnan(logged[sampled]).any(axis=1)
    suspects = find_suspects(rows.data, period.sample.take(has_score), differs[sampled][has_score])
    return parity.model_copy(update={"suspects": suspects})


def judge(audit: Audit, parity: Parity | None, label_of: Callable[[str], str]) -> Iterator[Draft]:
    """Yield a failure if a logged score differs, and a warning if the log no longer shows that."""
    if parity is None:
        return
    audited = audit.model.find(Parity)
    audit_was_coarse = audited is None or audited.coarse
    lost_decimals = audited is not None and parity.decimals < audited.decimals
    decimals = count(parity.decimals, "decimal")
    if parity.differing:
        yield mismatch_finding(parity, label_of)
    elif not parity.rows:
        yield found("warn", "no row has a logged score.", "unlogged", advice=_ADVICE)
    elif parity.coarse and lost_decimals and parity.rows >= MIN_ROWS:
        summary = f"the logged scores have only {decimals}, too few to show whose they are."
        yield found("warn", summary, "coarse", advice=_ADVICE)
    elif parity.coarse and (audit_was_coarse or lost_decimals):
        yield found("too_little_data", f"the logged scores have only {decimals}.")
    else:
        yield found("pass", "")

"""Measures a period's parity from what was gathered of its batches."""

import numpy as np

from xaudit.analysis.schema.masking import RowRecord
from xaudit.analysis.schema.parity import Parity
from xaudit.checks.parity.measure import compare, find_suspects
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.gathering import Gathered, Gathering


def measure(audit: AuditedModel, rows: Gathering, period: Gathered) -> Parity | None:
    """Return the period's parity, or None if its rows lack the column of logged scores."""
    logged = period.column("logged")
    predictions = period.column("predictions")
    if logged is None or predictions is None:
        return None
    lacks_column = any(name in rows.absent for name in audit.setup.logged)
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

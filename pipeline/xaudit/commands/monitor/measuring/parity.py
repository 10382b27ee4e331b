"""Measures a period's parity: whether the audited model gives the scores that production logged."""

import numpy as np

from xaudit.analysis.schema.masking import RowRecord
from xaudit.analysis.schema.parity import Parity
from xaudit.checks.parity.measure import compare, find_suspects
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.period_rows import PeriodRows


def measure_parity(
    audit: AuditedModel, gathered: GatheredRows, period: PeriodRows
) -> Parity | None:
    """Return the period's parity, or None without predictions or a column of logged scores."""
    logged = period.values.logged
    predictions = period.values.predictions
    lines = period.values.lines
    if logged is None or predictions is None or lines is None:
        return None
    # A column that is present but empty is a finding, and one that is absent is merely not tested.
    absent = {name for origin in period.present_origins for name in origin.absent}
    if not absent.isdisjoint(audit.setup.logged) and np.isnan(logged).all():
        return None

    def name_row(row: int) -> RowRecord:
        origin = period.origins[period.values.origins[row]]
        if origin.is_of_earlier_run:
            return RowRecord(id=f"line {lines[row]} of {origin.file}, in an earlier run")
        if len(gathered.files) == 1:
            return RowRecord(id=f"line {lines[row]}")
        return RowRecord(id=f"line {lines[row]} of {origin.file}")

    # Production may log the probability of either of two classes. It must go on logging the one
    # that it logged at the time of the audit.
    in_audit = audit.model.find(Parity)
    logs_other_class = in_audit.logs_other_class if in_audit else None
    parity, differs = compare(predictions, logged, audit.card, name_row, logs_other_class)
    if not parity.differing:
        return parity

    # Suspects are the features that set the differing rows apart. Only sampled rows have features.
    rows = period.explained_rows
    sampled = period.sample.positions[: len(rows)]
    is_whole = np.array(
        [set(gathered.job.inputs).isdisjoint(origin.withheld) for origin in period.origins]
    )
    is_usable = is_whole[period.values.origins[sampled]] & ~np.isnan(logged[sampled]).any(axis=1)
    suspects = find_suspects(gathered.data, rows.take(is_usable), differs[sampled][is_usable])
    return parity.model_copy(update={"suspects": suspects})

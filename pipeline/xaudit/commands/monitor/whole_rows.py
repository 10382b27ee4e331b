"""Runs a check's own measurements on a period's rows, as an audit does on its external test.

Our own checks read summaries. This serves plug-ins and any other check that needs rows.
"""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks.base import Check, LabelsMissing
from xaudit.commands.monitor import period_rows
from xaudit.commands.monitor.gathering import Gathered
from xaudit.commands.monitor.measuring import PeriodMeasurer
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.errors import in_one_line
from xaudit.core.records import Record
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.metrics.performance import Scored
from xaudit.models.predictor import Predictor

NEEDS_LABELS = "It needs scores and enough labels."


class NotTestable(Exception):
    """A period lacks what a check needs. The message is a sentence that says what."""


@dataclass
class Measurements:
    """What one check's measurements gave for one period, by stage."""

    on_labels: bool  # whether they saw only the labelled rows
    records: dict[str, Record] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def needs_whole_rows(check: Check) -> bool:
    """Return whether monitoring must keep every row of a period for this check."""
    return bool(check.in_periods and check.in_periods.needs_rows and check.measurements)


def measure(
    check: Check, measurer: PeriodMeasurer, period: Gathered, model: ModelResults
) -> Measurements:
    """Return a check's measurements of a period, or raise NotTestable.

    A check that has not said that it needs labels sees every row. If it then asks for labels that
    some rows lack, it starts again on the labelled ones.
    """
    assert check.in_periods is not None
    if any(analysis.of_data or analysis.compares_models for analysis in check.measurements):
        raise NotTestable("It needs the audit's whole data or its other models.")
    if not check.in_periods.needs_labels:
        try:
            return _run(check, measurer, period, model, on_labels=False)
        except LabelsMissing:
            pass
    return _run(check, measurer, period, model, on_labels=True)


def _run(
    check: Check, measurer: PeriodMeasurer, period: Gathered, model: ModelResults, on_labels: bool
) -> Measurements:
    """Return the records of a check's analyses. One that raises is noted as a failed stage."""
    audit = measurer.audit
    subject = _subject(measurer, period, on_labels)
    measurements = Measurements(on_labels)
    for analysis in check.measurements:
        if reason := analysis.why_impossible(measurer.job.card):
            raise NotTestable(f"It cannot be computed: {reason}.")
        so_far = model.model_copy(update=measurements.records)
        situation = PlanningContext(audit.setup, NO_SETTINGS, so_far)
        arguments = analysis.arguments_for(situation, audit.config)
        if arguments is None:
            continue
        try:
            measurements.records[analysis.name] = analysis.compute(subject, *arguments)
        except NotTestable:
            raise
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            measurements.failures[analysis.name] = in_one_line(error)
    return measurements


def _subject(measurer: PeriodMeasurer, period: Gathered, on_labels: bool) -> ModelUnderAudit:
    """Return the model with a period's rows, or its labelled ones, as its external test."""
    audit = measurer.audit
    columns = {name: measurer.rows.known[name] for name in audit.data.extras}
    data = measurer.rows.data.model_copy(update={"extras": columns})
    scored: Scored | None
    if on_labels:
        scored = period_rows.labelled_rows(period)
        which: np.ndarray | slice = ~np.isnan(period_rows.labels_of(period))
    else:
        scored = period_rows.scored_rows(period)
        which = slice(None)
    if scored is None or len(scored.rows) < MIN_ROWS:
        raise NotTestable(NEEDS_LABELS if on_labels else "It needs scores and enough rows.")
    scored = period_rows.with_columns(scored, period, data, which)
    names = [*data.names, *data.extras]
    return ModelUnderAudit(
        data=data,
        predictor=Predictor(data, measurer.model.predict),
        test=scored.rows,
        predictions=scored.predictions,
        fitted=cast(Rows, _UnstoredRows()) if audit.rows is None else audit.rows,
        threshold=audit.model.threshold,
        seed=audit.setup.seed,
        model=measurer.model,
        absent=frozenset(name for name in names if period_rows.kept_column(period, name) is None),
    )


class _UnstoredRows:
    """Stands for training rows that the audit did not keep. Only their use stops a check."""

    def __getattr__(self, name: str) -> Any:
        raise NotTestable("It needs the training rows, which the audit did not store.")

    def __len__(self) -> int:
        return len(self.y)

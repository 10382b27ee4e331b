"""Runs a check's own measurements on a period's rows, as an audit does on its test set.

The built-in checks judge records that monitoring makes for every period anyway. A plug-in or a new
check measures the rows itself. If a run has such a check, it keeps every column of every row.
"""

from dataclasses import dataclass, field, replace
from typing import Any, cast

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks.base import Check, LabelsMissing
from xaudit.commands.monitor.measuring.periods import PeriodMeasurer
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.errors import in_one_line
from xaudit.core.records import Record
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS
from xaudit.models.predictor import Predictor

NEEDS_LABELS = "It needs scores and enough labels."


class NotTestable(Exception):
    """A period lacks what a check needs. The message is a sentence that says what."""


@dataclass
class Measurements:
    """What one check's measurements gave for one period."""

    on_labels: bool  # whether they saw only the labelled rows
    records: dict[str, Record] = field(default_factory=dict)  # by stage
    failures: dict[str, str] = field(default_factory=dict)  # the errors, by stage


def needs_whole_rows(check: Check) -> bool:
    """Return whether monitoring must keep every column of every row for this check."""
    return bool(check.in_periods and check.in_periods.needs_rows and check.measurements)


def measure(
    check: Check, measurer: PeriodMeasurer, period: PeriodRows, model: ModelResults
) -> Measurements:
    """Return a check's measurements of a period, or raise NotTestable.

    A check without `needs_labels` sees every row. If it then asks for labels that some rows lack,
    it is run again on the labelled rows alone.
    """
    assert check.in_periods is not None
    if any(analysis.of_data or analysis.compares_models for analysis in check.measurements):
        raise NotTestable("It needs the audit's whole data or its other models.")
    if check.in_periods.needs_labels:
        return _run_analyses(check, measurer, period, model, on_labels=True)
    try:
        return _run_analyses(check, measurer, period, model, on_labels=False)
    except LabelsMissing:
        return _run_analyses(check, measurer, period, model, on_labels=True)


def _run_analyses(
    check: Check, measurer: PeriodMeasurer, period: PeriodRows, model: ModelResults, on_labels: bool
) -> Measurements:
    """Return the records of a check's analyses. One that raises is noted as a failed stage."""
    audit = measurer.audit
    subject = _as_model_under_audit(measurer, period, on_labels)
    measurements = Measurements(on_labels)
    for analysis in check.measurements:
        if reason := analysis.why_impossible(audit.card):
            raise NotTestable(f"It cannot be computed: {reason}.")
        # An analysis may read the records of the analyses before it.
        model_so_far = model.model_copy(update=measurements.records)
        context = PlanningContext(audit.setup, NO_SETTINGS, model_so_far)
        arguments = analysis.arguments_for(context, audit.config)
        if arguments is None:  # The analysis does not apply to this model.
            continue
        try:
            measurements.records[analysis.name] = analysis.compute(subject, *arguments)
        except NotTestable:
            raise
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            measurements.failures[analysis.name] = in_one_line(error)
    return measurements


def _as_model_under_audit(
    measurer: PeriodMeasurer, period: PeriodRows, on_labels: bool
) -> ModelUnderAudit:
    """Return the model with a period's rows as its test set, or raise NotTestable.

    With `on_labels`, only the labelled rows are taken.
    """
    # A column that a file lacks is missing in its rows, but one that was kept private is unknown.
    private = {
        name for origin in period.origins for name in origin.withheld if name not in origin.absent
    }
    values = period.with_true_values(private).values
    scored = values.labelled() if on_labels else values.scored()
    if scored is None or len(scored.rows) < MIN_ROWS:
        raise NotTestable(NEEDS_LABELS if on_labels else "It needs scores and enough rows.")
    if on_labels:
        values = values.take(values.is_labelled)

    audit = measurer.audit
    extras = {name: measurer.gathered.columns[name] for name in audit.data.extras}
    data = measurer.gathered.data.model_copy(update={"extras": extras})
    rows = replace(
        scored.rows,
        X=values.matrix_of(data.names),
        y=scored.rows.y.astype(float),
        extras=values.matrix_of(list(extras)),
    )
    training_rows = audit.training_rows
    if training_rows is None:
        training_rows = cast(Rows, _UnstoredRows())
    return ModelUnderAudit(
        data=data,
        predictor=Predictor(data, measurer.model.predict),
        test=rows,
        predictions=scored.predictions,
        fitted=training_rows,
        threshold=audit.model.threshold,
        seed=audit.setup.seed,
        model=measurer.model,
        absent=frozenset(audit.columns.keys() - values.columns.keys()),
    )


class _UnstoredRows:
    """Stands in for training rows that the audit did not store.

    Any use of them raises NotTestable, so a check that never looks at them can still run.
    """

    _REASON = "It needs the training rows, which the audit did not store."

    def __getattr__(self, name: str) -> Any:
        raise NotTestable(self._REASON)

    def __len__(self) -> int:
        raise NotTestable(self._REASON)

"""The drift check: inputs or scores whose distribution differs from that of the earlier rows.

An audit compares its external test with the training rows, and monitoring compares each period
with the audit. The change in one distribution is called a *shift*. There are three measurements:

- `screening` gives the size of each input's shift, as a population stability index.
- `score_drift` gives the same for the model's scores.
- `shifts` gives each shift's *effect*: how far the predictions move if the shift is undone.
"""

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.checks.base import BROKEN_FEEDS, Check, InPeriods
from xaudit.checks.drift import judge, measure, score, section
from xaudit.checks.drift.records import DriftLimits, ScoreDrift, ShiftEffects
from xaudit.checks.screening import SCREENING


def _arguments_of_effects(planning: PlanningContext) -> tuple | None:
    """Return the features whose shifts may lead to a finding, or None to skip the stage."""
    screening = planning.of_data.get(SCREENING.name)
    fit = planning.model.fit
    if screening is None or "train" not in planning.data.parts:
        return None
    if fit is None or not fit.card.can_predict:
        return None
    names = []
    for name, shift in screening.drift.items():
        has_shifted = shift.beyond_noise or name in screening.unseen or name in screening.markers
        if shift.cause or (has_shifted and name not in planning.data.calendar):
            names.append(name)
    return (names,) if names else None


def _arguments_of_score_drift(planning: PlanningContext) -> tuple | None:
    """Return the argument of `score.measure`, or None if every row is in the external test."""
    if "train" not in planning.data.parts:
        return None
    return (planning.train_only,)


_SCORE_DRIFT = Analysis(
    name="score_drift",
    record=ScoreDrift,
    compute=score.measure,
    arguments=_arguments_of_score_drift,
    compares_models=True,  # Only such an analysis is told of the fit `train_only`.
)
_SHIFT_EFFECTS = Analysis(
    name="shifts",
    record=ShiftEffects,
    compute=measure.measure_effects,
    arguments=_arguments_of_effects,
    needs=(SCREENING,),
)
DRIFT = Check(
    name="drift",
    title="Drift",
    why="The model is used on data unlike what it learned from.",
    judge=judge.judge,
    limits=DriftLimits,
    measurements=(SCREENING, _SCORE_DRIFT, _SHIFT_EFFECTS),
    evidence="drift",
    charted=("",),  # In an audit, every finding of this check has the empty kind.
    advice={"": "If the population has really changed, refit on recent rows."},
    causes=("data_quality.unseen", "data_quality.marker"),
    cause_must_name_its_features=True,
    regroup=judge.group_under_largest_effect,
    in_periods=InPeriods(
        needs_labels=False,
        needs_rows=False,
        may_be_seasonal=True,
        causes=("data_quality.unseen", *BROKEN_FEEDS),
    ),
    section=ReportSection("drift", "Drift", section.blocks),
)

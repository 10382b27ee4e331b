"""The drift check: inputs or scores whose distribution differs from that of the earlier rows.

An audit compares its test set with the training rows, and monitoring compares each period
with the audit. The change in one distribution is called a *shift*. There are three measurements:

- `screening` gives the size of each input's shift, as a population stability index.
- `score_drift` gives the same for the model's scores.
- `shifts` gives each shift's *effect*: how far the predictions move if the shift is undone.
"""

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.checks.base import BROKEN_FEEDS, Check, InPeriods
from xaudit.checks.description import Description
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
    """Return the argument of `score.measure`, or None if every row is in the test set."""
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
_DESCRIPTION = Description(
    tests="This check tests whether the model is used on data unlike its training rows. It "
    "measures each shift by the population stability index, which is 0 if nothing has "
    "changed.",
    example="One agent made 10% of the bookings in training, and makes 35% of the later ones. The "
    "index of `agent` is about 0.4, so the check warns.",
    rules=(
        "It **warns** if the index of a feature or of the score is over {drift:g} (`drift`), "
        "and is beyond what [development's own periods](monitoring.md#seasons) showed. Only "
        "outcomes can show that a shift hurts, so it fails only if you set `drift_fail`.",
        "A feature's shift is **advisory** if undoing it moves the predictions by under "
        "{drift_effect:g} of their standard deviation (`drift_effect`).",
        "Income may arrive by the year where it used to come by the month. It **fails** for "
        "such a [broken feed](monitoring.md#broken-feeds) of a feature that the model uses, "
        "and **warns** for a partly broken one.",
        "The month is bound to differ in later rows. The drift of such a calendar column is "
        "**advisory**. That is a column which, in a split by time, is a function of the date "
        "or moves in step with it.",
    ),
    fix="Repair a broken feed, which no refit cures. If the population has really changed, "
    "refit on recent rows.",
    details=(
        "The index is taken over deciles, or over the levels that have enough rows. Values "
        "are first rounded to the precision of the coarser part. Rows count by `data.weight`, "
        "and not by their exposure, which new rows may not have yet. The index that sampling "
        "alone would give is simulated and subtracted, by whole groups or dates where the "
        "split has them. Scores are compared out of sample. They come from the model as it was "
        "before retraining, which had seen neither the validation rows nor the test set.",
    ),
)
DRIFT = Check(
    name="drift",
    title="Drift",
    title_by_kind=dict.fromkeys(["unit", "empty", "constant", "gaps"], "Input feed"),
    description=_DESCRIPTION,
    why="The model is applied to data unlike its training rows, so its measured performance "
    "may not hold.",
    judge=judge.judge,
    limits=DriftLimits,
    measurements=(SCREENING, _SCORE_DRIFT, _SHIFT_EFFECTS),
    evidence="drift",
    charted=("",),  # In an audit, every finding of this check has the empty kind.
    advice={
        "": "Ask whether the population has really changed, or only the way that it "
        "is recorded. If it has really changed, have the model refitted on "
        "recent rows.",
    },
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

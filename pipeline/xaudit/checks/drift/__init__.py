"""Drift: inputs or scores that differ between the earlier rows and a sample."""

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.checks.base import BROKEN_FEEDS, Check, InPeriods
from xaudit.checks.drift import judge, section
from xaudit.checks.drift.records import DriftLimits, ScoreDrift, ShiftEffects
from xaudit.checks.screening import SCREENING
from xaudit.models.fits import Fitted


def _measure_effects(subject: ModelUnderAudit, names: list[str]) -> ShiftEffects:
    """Return the effects of these features' shifts. The import waits until it is needed."""
    from xaudit.checks.drift.measure import effects

    return effects(subject, names)


def _measure_score(subject: ModelUnderAudit, train_only: Fitted | None) -> ScoreDrift:
    """Return the drift of the score. The import waits until it is needed."""
    from xaudit.checks.drift.score import measure

    return measure(subject, train_only)


def _shifted_features(situation: PlanningContext) -> tuple | None:
    """Return the features whose shifts are worth undoing, or None if there are none."""
    screening = situation.of_data.get(SCREENING.name)
    fit = situation.model.fit
    if not (screening and fit and fit.card.can_predict and "train" in situation.data.parts):
        return None
    names = [
        name
        for name, shift in screening.drift.items()
        if (shift.beyond_noise or shift.cause or name in screening.unseen)
        and name not in situation.data.calendar
    ]
    return (names,) if names else None


def _train_only_fit(situation: PlanningContext) -> tuple | None:
    """Return the score's argument, or None where every row is tested and none is earlier."""
    return (situation.train_only,) if "train" in situation.data.parts else None


DRIFT = Check(
    name="drift",
    title="Drift",
    why="The model is used on data unlike what it learned from.",
    judge=judge.judge,
    limits=DriftLimits,
    measurements=(
        SCREENING,
        Analysis("score_drift", ScoreDrift, _measure_score, _train_only_fit, compares_models=True),
        Analysis("shifts", ShiftEffects, _measure_effects, _shifted_features, needs=(SCREENING,)),
    ),
    evidence="drift",
    charted=("",),
    advice={"": "If the population has really changed, refit on recent rows."},
    causes=("data_quality.unseen", "data_quality.marker"),
    cause_must_name_its_features=True,
    regroup=judge.under_the_weightiest,
    in_periods=InPeriods(
        needs_labels=False, needs_rows=False, causes=("data_quality.unseen", *BROKEN_FEEDS)
    ),
    section=ReportSection("drift", "Drift", section.blocks),
)

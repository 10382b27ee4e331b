"""Limits and stored form of the drift check."""

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.checks.screening.records import Shift
from xaudit.core.config.fields import Positive
from xaudit.core.records import Record
from xaudit.core.wording import signed
from xaudit.data.records import if_set

REPAIR_THE_FEED = "Check the feed that fills this column. Refitting would not cure it."
_LEAST_RELIANCE = 0.03  # From this effect on, the model is taken to rely on a feature at all.
_UNKNOWN_EFFECT = 1.0  # An effect that could not be measured is taken to be large.


class DriftLimits(Limits):
    drift: Positive = Field(0.1, description="Population stability index that warns.")
    drift_fail: Positive = Field(0.25, description="Population stability index that fails.")
    drift_effect: Positive = Field(
        0.15, description="Move of the predictions, in their SDs, from which a shift counts."
    )

    def exceeded_by(self, shift: Shift) -> bool:
        """Return whether a shift is past a limit and beyond noise, or is a change of unit."""
        is_past = shift.estimate.low > self.drift or shift.psi - shift.noise > self.drift_fail
        return shift.cause == "unit" or (shift.beyond_noise and is_past)


class ShiftEffects(Record):
    """What the shifts of the inputs do to the predictions."""

    moves: dict[str, float]  # by feature: how far undoing its shift moves them, in their SDs
    # Monitoring has these too: by feature, how far its shift has moved the mean prediction, and
    # the features whose mean SHAP value has clearly changed, with the largest change first.
    mean_moves: dict[str, float] = if_set({})
    score_movers: list[str] = if_set([])

    def of(self, name: str) -> float:
        """Return how far undoing a feature's shift moves the predictions, in their SDs."""
        return self.moves.get(name, _UNKNOWN_EFFECT)

    def relies_on(self, name: str) -> bool:
        """Return whether a feature's shift moves the predictions at all."""
        return self.of(name) > _LEAST_RELIANCE

    def mean_move_in_words(self, name: str) -> str:
        """Return a sentence on how a shift moves the mean prediction, or "" if it is unknown."""
        if name not in self.mean_moves:
            return ""
        return f"That moves the mean prediction by {signed(self.mean_moves[name], 2)}."


class ScoreDrift(Record):
    """How far a sample's scores differ from earlier ones."""

    shift: Shift
    memorised: bool = False  # The earlier rows were learnt by heart, so the shift says nothing.
    # The same of the audited fit, where the shift was measured with a fit on fewer rows.
    audited_fit_memorised: bool = if_set(False)

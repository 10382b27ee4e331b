"""The limits and the stored records of the drift check.

A *shift* is the change in the distribution of an input or of the score. Its size is a population
stability index. Its *effect* is how far the predictions move, in their own standard deviations, if
the input is given back the distribution that it had.
"""

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.checks.context import CheckContext
from xaudit.checks.screening.records import Shift
from xaudit.core.config.fields import Positive
from xaudit.core.records import Record
from xaudit.core.wording import signed
from xaudit.data.records import if_set

REPAIR_THE_FEED = "Check the feed that fills this column. Refitting would not cure it."
_NEGLIGIBLE_EFFECT = 0.03  # Up to this effect, the model is taken not to use the feature at all.
_UNKNOWN_EFFECT = 1.0  # An effect that could not be measured is taken to be large.


class DriftLimits(Limits):
    """The drift check's keys under `checks.limits`."""

    drift: Positive = Field(0.1, description="Population stability index that warns.")
    drift_fail: Positive = Field(0.25, description="Population stability index that fails.")
    drift_effect: Positive = Field(
        0.15,
        description="A shift counts if it moves the predictions by more than this many of their "
        "standard deviations.",
    )

    def exceeded_by(self, shift: Shift) -> bool:
        """Return whether a shift is a change of unit, or is past a limit and beyond noise."""
        if shift.cause == "unit":
            return True
        is_clearly_past_warning = shift.estimate.low > self.drift
        # Sampling alone gives an index of `noise` on average, so that much is taken off.
        is_past_failure = shift.psi - shift.noise > self.drift_fail
        return shift.beyond_noise and (is_clearly_past_warning or is_past_failure)


class ShiftEffects(Record):
    """What the shifts of the inputs do to the predictions."""

    moves: dict[str, float]  # by feature: the effect of its shift
    # The next two fields are set only in monitoring. By feature, this is how far its shift has
    # moved the mean prediction.
    mean_moves: dict[str, float] = if_set({})
    # These are the features whose mean SHAP value has clearly changed, the largest change first.
    score_movers: list[str] = if_set([])

    def of(self, name: str) -> float:
        """Return the effect of a feature's shift, or a large one if it was not measured."""
        return self.moves.get(name, _UNKNOWN_EFFECT)

    def relies_on(self, name: str) -> bool:
        """Return whether a feature's shift moves the predictions at all, or may do so."""
        return self.of(name) > _NEGLIGIBLE_EFFECT

    def mean_move_in_words(self, name: str) -> str:
        """Return a sentence on how a shift moves the mean prediction, or "" if it is unknown."""
        if name not in self.mean_moves:
            return ""
        return f"That moves the mean prediction by {signed(self.mean_moves[name], 2)}."


def shift_effects_in(context: CheckContext) -> ShiftEffects:
    """Return the effects that were measured on the context's sample, or a record without any."""
    return context.find(ShiftEffects) or ShiftEffects(moves={})


class ScoreDrift(Record):
    """How far a sample's scores differ from those of earlier rows."""

    shift: Shift
    # If true, the model has learnt the earlier rows by heart. Its scores on them are then unlike
    # those on any new rows, so the shift says nothing.
    memorised: bool = False
    # The shift may have been measured with another fit of the model, which had fewer training rows.
    # This then says whether the audited fit has memorised its rows, which monitoring needs to know.
    audited_fit_memorised: bool = if_set(False)

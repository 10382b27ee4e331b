"""The limits and the stored records of the drift check.

A *shift* is the change in the distribution of an input or of the score. Its size is a population
stability index. Its *effect* is how far the predictions move, in their own standard deviations, if
the input is given back the distribution that it had.
"""

import math

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding, Reading
from xaudit.checks.context import CheckContext
from xaudit.checks.screening.records import Shift
from xaudit.checks.words import percentage_points
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import number, percent
from xaudit.data.records import Schema, if_set

REPAIR_THE_FEED = (
    "Have the feed of {features} checked and repaired, and then score these rows again. Refitting "
    "or recalibrating the model would not cure this."
)
INDEX_AXIS = "Population stability index"
SCORE_LABEL = "The model's score"
# One new month in 13 exceeds the largest of 12 by chance, and a later year differs more than the
# months of one year do. So development's largest index is multiplied by this margin.
_MARGIN = 4
_NEGLIGIBLE_EFFECT = 0.03  # Up to this effect, the model is taken not to use the feature at all.
_NOTABLE_EFFECT = 0.1  # A fault in a part of the rows counts if it has a larger effect.
# A mean move under this share of the rows' own moves hides them, since they mostly cancel out.
_ONE_SIDED_SHARE = 0.5
_NOTABLE_MOVE = 0.1  # A feature is named if it moved the score by this share of the largest move.
_UNKNOWN_EFFECT = 1.0  # An effect that could not be measured is taken to be large.


class DriftLimits(Limits):
    """The drift check's keys under `checks.limits`."""

    drift: Positive = Field(0.1, description="Population stability index that warns.")
    drift_fail: Positive | None = Field(
        None, description="Population stability index that fails. By default a shift only warns."
    )
    drift_effect: Positive = Field(
        0.15,
        description="A shift counts if it moves the predictions by more than this many of their "
        "standard deviations.",
    )

    def limit_for(self, shift: Shift) -> float:
        """Return the limit of a shift's index: `drift`, plus what development's periods showed."""
        return self.drift + (_MARGIN * shift.precedent.usual if shift.precedent else 0)

    def reading_of(self, subject: str, shift: Shift) -> Reading:
        """Return the bar of a chart that shows the index which is judged, against its limit."""
        return Reading(subject=subject, estimate=shift.judged, limit=self.limit_for(shift))

    def is_past_limit(self, shift: Shift) -> bool:
        """Return whether a shift is past its limit, both in its season and against all seasons."""
        # Sampling alone gives an index of `noise` on average, so that much is taken off.
        is_past_overall = shift.psi - shift.noise > self.drift
        return is_past_overall and shift.judged.value > self.limit_for(shift)

    def exceeded_by(self, shift: Shift) -> bool:
        """Return whether an input looks broken, or a shift is past its limit and is no chance."""
        if shift.cause:
            return True
        is_unusual = shift.precedent is None or shift.precedent.index.low > shift.precedent.usual
        return self.is_past_limit(shift) and shift.beyond_noise and is_unusual


class ShiftEffects(Record):
    """What the shifts of the inputs do to the predictions."""

    moves: dict[str, float]  # by feature: the effect of its shift
    # The next four fields are set only in monitoring. By feature, this is how far its shift has
    # moved the mean prediction.
    mean_moves: dict[str, float] = if_set({})
    row_moves: dict[str, float] = if_set({})  # how far it has moved an average row, either way
    changed_decisions: dict[str, float] = if_set({})  # which share of the decisions it has changed
    # These are the features whose mean SHAP value has clearly changed, the largest change first.
    score_movers: list[str] = if_set([])

    def of(self, name: str) -> float:
        """Return the effect of a feature's shift, or a large one if it was not measured."""
        return self.moves.get(name, _UNKNOWN_EFFECT)

    def with_interval(self, name: str, shift: Shift) -> Estimate | None:
        """Return the effect of a feature's shift with its interval, or None if it was not measured.

        What is uncertain is the size of the shift. An effect grows in step with that, and the
        stability index with its square, so the index's interval gives the effect's.
        """
        if name not in self.moves or shift.psi <= 0:
            return None
        effect = self.moves[name]
        return shift.estimate.transformed(lambda index: effect * math.sqrt(index / shift.psi))

    def relies_on(self, name: str) -> bool:
        """Return whether a feature's shift moves the predictions at all, or may do so."""
        return self.of(name) > _NEGLIGIBLE_EFFECT

    def excuses(self, finding: Finding) -> bool:
        """Return whether a finding on one input's feed moves the predictions too little to count.

        A failure counts if the model uses the input at all. A warning is about a part of the rows,
        as when a few levels are new, and must make a difference.
        """
        least_effect = _NEGLIGIBLE_EFFECT if finding.status == "fail" else _NOTABLE_EFFECT
        return self.of(finding.features[0]) <= least_effect

    def in_words(self, name: str, data: Schema) -> str:
        """Return sentences on what a shift does to predictions and decisions, or "" if unknown."""
        if name not in self.mean_moves:
            return ""
        move = self.mean_moves[name]
        row_move = self.row_moves.get(name, 0)
        is_probability = bool(data.classes) and data.probabilities

        def size(difference: float) -> str:
            return percentage_points(difference) if is_probability else number(abs(difference), 2)

        if abs(move) < _ONE_SIDED_SHARE * row_move:
            effect = f"moves the predictions by {size(row_move)} on average, some up and some down"
        elif move:
            effect = f"{'raises' if move > 0 else 'lowers'} the mean prediction by {size(move)}"
        else:
            effect = "leaves the mean prediction as it was"
        if share := self.changed_decisions.get(name):
            return f"The change alters about {percent(share)} of the decisions, and {effect}."
        return f"The change {effect}."


def main_movers(changes: dict[str, float]) -> list[str]:
    """Return the features by how far they moved the score, without those that hardly matter."""
    largest = max(map(abs, changes.values()), default=0)
    names = [name for name, change in changes.items() if abs(change) >= _NOTABLE_MOVE * largest]
    return sorted(names, key=lambda name: -abs(changes[name]))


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

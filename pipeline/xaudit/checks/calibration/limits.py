"""The limits of the calibration check, which its judge and its section share."""

from pydantic import Field

from xaudit.analysis.schema.config import Limits
from xaudit.core.config.fields import Positive
from xaudit.models.refits import FOLDS

SLOPE = ""  # The slope is the check's main test, so its kind is empty and its id is `calibration`.


class CalibrationLimits(Limits):
    """The calibration check's keys under `checks.limits`."""

    calibration: Positive = Field(
        0.2, description="Largest distance of the calibration slope from 1."
    )
    calibration_level: Positive = Field(
        0.1, description="Largest distance of the observed over the predicted total from 1."
    )
    calibration_gap: Positive = Field(
        0.05,
        description="Largest difference between the observed and the predicted probability in a "
        "tenth of the rows.",
    )
    bias: Positive = Field(
        0.1, description="Largest mean error of a regression, in the target's standard deviations."
    )
    calibration_level_fail: float = Field(
        1.4,
        gt=1,
        description="A monitored period fails if observed over predicted is above this, or below "
        "its inverse.",
    )
    bias_fail: Positive = Field(0.5, description="The `bias` that fails a monitored period.")

    def tolerance_below_one(self, on_all_rows: bool) -> float:
        """Return how far the calibration slope may lie below 1, which is further for refits."""
        # Overfit takes from the slope in inverse proportion to the rows that a fit learns from.
        return self.calibration * (FOLDS / (FOLDS - 1) if on_all_rows else 1)

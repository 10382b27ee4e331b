"""The scaling of a scorecard, by which its points stand for probabilities."""

import math

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from xaudit.core.config.fields import ConfigSection


class Scaling(ConfigSection):
    """A scorecard's key `scaling`. More points mean better odds of the good class."""

    points: float = Field(
        allow_inf_nan=False, description="The score, in points, at which the odds equal `odds`."
    )
    odds: float = Field(
        gt=0,
        allow_inf_nan=False,
        description="The odds at that score: 50 means 50 good rows to 1 bad row.",
    )
    double: float = Field(
        gt=0, allow_inf_nan=False, description="How many more points it takes to double the odds."
    )

    def probability_of_good(self, points: np.ndarray | float) -> np.ndarray:
        """Return the probability of the good class at these points."""
        return expit(math.log(self.odds) + (points - self.points) / self._points_per_log_odds)

    def points_at(self, probability_of_good: np.ndarray | float) -> np.ndarray:
        """Return the points at which the good class has this probability."""
        log_odds = logit(probability_of_good) - math.log(self.odds)
        return self.points + log_odds * self._points_per_log_odds

    @property
    def _points_per_log_odds(self) -> float:
        return self.double / math.log(2)

"""Compares how well two readings of one model fit the labels."""

from dataclasses import dataclass

import numpy as np

from xaudit.core import seeds
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.metrics.clusters import Clusters, Measured

_MOST_ROWS = 4000
_CLEAR = 2.0  # Standard errors.
# A rival must raise the rank correlation by this share of it, so that a large file does not
# make a doubt out of a difference that is too small to matter.
_LEAST_GAIN = 0.01
# The chance that any of several rivals which fit just as well seems to fit better. It is high,
# since such a rival is as plausible as our reading, and a stop costs the user one key.
_CHANCE_OF_DOUBT = 0.25


@dataclass(frozen=True)
class Lead:
    """How far a rival reading is ahead of ours. Each figure is negative if it is behind."""

    in_ranking: float  # in standard errors of the rank correlation with the labels
    in_error: float  # in standard errors of the squared error; 0 for scores without a scale
    gain: float  # in rank correlation, as a share of the larger one
    changes_predictions: bool
    goes_with_labels: bool  # clearly; blurring a model that goes against them is no gain

    def is_ahead(self, rivals: int) -> bool:
        """Return whether it fits better than the luckiest of so many equals would."""
        if not self.goes_with_labels or self.gain <= _LEAST_GAIN:
            return False
        luck = _by_luck(rivals)
        # The error shows more than the ranking does where a model is nearly always right. It
        # does not count alone, since it also falls with any shift that offsets a model's bias.
        return self.in_ranking > luck or (self.in_ranking > 1 and self.in_error > luck + 1)

    def is_behind(self, rivals: int) -> bool:
        """Return whether it ranks the rows worse than the unluckiest of so many equals would."""
        return self.gain < -_LEAST_GAIN and self.in_ranking < -_by_luck(rivals)

    @property
    def is_plausible(self) -> bool:
        """Whether it gives other predictions, which the labels do not rule out."""
        clearly_behind = min(self.in_ranking, self.in_error) < -_CLEAR
        clearly_ahead = max(self.in_ranking, self.in_error) > _CLEAR
        return self.changes_predictions and (clearly_ahead or not clearly_behind)


class Evidence:
    """A sample of labelled rows, with the predictions [row, output] of our reading."""

    def __init__(
        self, data: Schema, rows: Rows, predictions: np.ndarray, probabilities: bool
    ) -> None:
        sampled = seeds.sample(len(rows), _MOST_ROWS, 0, "readings of a model")
        self.rows = rows.take(sampled)
        self.predictions = predictions[sampled]
        self._clusters = Clusters(self.rows)
        self._truth = indicators(self.rows.y, predictions.shape[1])
        self._truth_ranks = _standard_ranks(self._truth)
        self._has_scale = probabilities or not data.classes
        self._agreement = self._agreement_of(self.predictions)

    @property
    def skill(self) -> float:
        """The rank correlation of our predictions with the labels, in standard errors."""
        return _in_standard_errors(self._agreement)

    def shows_skill(self, rivals: int) -> bool:
        """Return whether the predictions go with the labels, or against them, clearly enough.

        It takes more to single out one reading among many rivals.
        """
        return abs(self.skill) > _CLEAR + _by_luck(rivals)

    def correlations(self) -> np.ndarray:
        """Return the rank correlation of each class with each output, as [class, output]."""
        return self._truth_ranks.T @ _standard_ranks(self.predictions) / len(self.rows)

    def lead_of(self, rival: np.ndarray) -> Lead:
        """Return how far the rival's predictions for these rows are ahead of ours."""
        rival_agreement = self._agreement_of(rival)
        difference = rival_agreement - self._agreement
        larger = max(abs(rival_agreement.value), abs(self._agreement.value))
        return Lead(
            in_ranking=_in_standard_errors(difference),
            in_error=self._lead_in_error(rival) if self._has_scale else 0.0,
            gain=difference.value / larger if larger else 0.0,
            changes_predictions=not np.allclose(rival, self.predictions, 1e-6, 1e-9),
            goes_with_labels=_in_standard_errors(rival_agreement) > _CLEAR,
        )

    def _agreement_of(self, predictions: np.ndarray) -> Measured:
        return self._clusters.mean((_standard_ranks(predictions) * self._truth_ranks).mean(axis=1))

    def _lead_in_error(self, rival: np.ndarray) -> float:
        our_errors = ((self.predictions - self._truth) ** 2).sum(axis=1)
        rival_errors = ((np.clip(rival, -1e50, 1e50) - self._truth) ** 2).sum(axis=1)
        return _in_standard_errors(self._clusters.mean(our_errors - rival_errors))


def _by_luck(rivals: int) -> float:
    """Return the lead in standard errors that one of so many equal rivals may well have."""
    from scipy.special import ndtri

    return float(-ndtri(_CHANCE_OF_DOUBT / rivals))


def _standard_ranks(columns: np.ndarray) -> np.ndarray:
    """Return each column's ranks with a mean of 0 and a spread of 1, or zeros if it is constant."""
    from scipy.stats import rankdata

    ranks = rankdata(columns, axis=0)
    spread = ranks.std(axis=0)
    return (ranks - ranks.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _in_standard_errors(mean: Measured) -> float:
    return float(mean.value / max(mean.error, 1e-12))

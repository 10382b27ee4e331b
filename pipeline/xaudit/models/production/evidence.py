"""Compares how well two readings of one model fit the labels.

A reading is one way of using a model whose file leaves something open, such as the order of its
columns. "Ours" is the reading that the audit has guessed, and a rival is any other.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.core import seeds
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.metrics.clusters import Clusters, Measured

_MOST_ROWS = 4000
_CLEAR = 2.0  # Standard errors.
# A rival's rank correlation must be higher than ours by over 1% of the larger one. Otherwise a
# large file would raise a doubt over a difference that is significant, but too small to matter.
_LEAST_GAIN = 0.01
# This is the accepted chance that, among rivals which fit just as well as ours, one seems to fit
# better. It is high, since such a rival is as plausible as our reading, and since the user can
# settle a doubt with a single config key.
_CHANCE_OF_DOUBT = 0.25


@dataclass(frozen=True)
class Lead:
    """How far a rival reading is ahead of ours. Each figure is negative if it is behind."""

    in_ranking: float  # in standard errors of the rank correlation with the labels
    in_error: float  # in standard errors of the squared error; 0 for scores without a scale
    gain: float  # in rank correlation, as a share of the larger one
    changes_predictions: bool
    # Whether the rival itself clearly correlates with the labels. Without this, a rival would seem
    # better just for blurring a model that goes against them.
    goes_with_labels: bool

    def is_ahead(self, rivals: int) -> bool:
        """Return whether the rival's lead is more than luck would give one of `rivals` equals."""
        if not self.goes_with_labels or self.gain <= _LEAST_GAIN:
            return False
        luck = _by_luck(rivals)
        # Where a model is nearly always right, the squared error reveals more than the ranking. But
        # any shift that offsets a model's bias also lowers it, so the ranking must improve too.
        return self.in_ranking > luck or (self.in_ranking > 1 and self.in_error > luck + 1)

    def is_behind(self, rivals: int) -> bool:
        """Return whether the rival trails by more than luck would make one of `rivals` equals."""
        return self.gain < -_LEAST_GAIN and self.in_ranking < -_by_luck(rivals)

    @property
    def is_plausible(self) -> bool:
        """Return whether the rival gives other predictions, which the labels do not rule out."""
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
        """Return the rank correlation of our predictions with the labels, in standard errors."""
        return _in_standard_errors(self._agreement)

    def shows_skill(self, rivals: int) -> bool:
        """Return whether the predictions go with the labels, or against them, clearly enough.

        The more `rivals` there are, the stronger the correlation must be.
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
        """Return the rank correlation with the labels, averaged over the outputs."""
        return self._clusters.mean((_standard_ranks(predictions) * self._truth_ranks).mean(axis=1))

    def _lead_in_error(self, rival: np.ndarray) -> float:
        our_errors = ((self.predictions - self._truth) ** 2).sum(axis=1)
        # A rival's predictions may be huge or infinite, and their squares must not overflow.
        rival_errors = ((np.clip(rival, -1e50, 1e50) - self._truth) ** 2).sum(axis=1)
        return _in_standard_errors(self._clusters.mean(our_errors - rival_errors))


def _by_luck(rivals: int) -> float:
    """Return the lead in standard errors that luck may give one of this many equal rivals.

    This is Bonferroni's correction. It gives 0.67 for one rival, and 3.02 for 200.
    """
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

"""Metrics of a ranking, computed for many weightings of the rows at once.

The rows are sorted only once. Each bootstrap resample is then a weighting, whose weights are summed
by score. In all arrays here, the first axis is the weighting.
"""

from typing import NamedTuple

import numpy as np

_MAX_DENSE_GROUPS = 6
_MAX_DENSE_CELLS = 4_000_000


class GroupSums:
    """A function that sums the rows' weights within fixed groups."""

    def __init__(self, group_of_row: np.ndarray, group_count: int) -> None:
        self._group_of_row = group_of_row
        self._group_count = group_count
        # Adding to the same few sums one row after another is slower than a matrix product.
        self._one_hot = None
        if group_count <= _MAX_DENSE_GROUPS and group_count * len(group_of_row) <= _MAX_DENSE_CELLS:
            self._one_hot = np.eye(group_count)[group_of_row]

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return the sums [weighting, group] of `weights` [weighting, row]."""
        if self._one_hot is not None:
            return weights @ self._one_hot
        return np.array(
            [np.bincount(self._group_of_row, weighting, self._group_count) for weighting in weights]
        )


class StepWeights(NamedTuple):
    """The weights [weighting, step] at the steps of a ROC curve.

    There is a step for each score that a positive row has, from the highest. A last step has no
    positives, and takes in the negatives below all of them.
    """

    positives: np.ndarray  # with exactly this score
    tied_negatives: np.ndarray  # with exactly this score
    false_positives: np.ndarray  # the negatives with this score or a higher one


class Ranking:
    """The rows of a binary outcome by falling score, with tied scores taken together."""

    def __init__(self, truth: np.ndarray, score: np.ndarray) -> None:
        negated_scores, self._rank = np.unique(-score, return_inverse=True)
        self.scores = -negated_scores  # distinct, from the highest
        self._is_negative = truth == 0

        # Each step has three groups of rows: its positives (kind 0), the negatives that tie with
        # them (kind 1), and the negatives between this step and the one before (kind 2).
        is_step = np.bincount(self._rank[~self._is_negative], minlength=len(self.scores)) > 0
        step_count = is_step.sum() + 1
        steps_above_score = is_step.cumsum() - is_step
        step = steps_above_score[self._rank]
        kind_if_negative = np.where(is_step[self._rank], 1, 2)
        kind = np.where(self._is_negative, kind_if_negative, 0)
        self._sum_by_step = GroupSums(kind * step_count + step, 3 * step_count)

    def tallies(self, weights: np.ndarray) -> np.ndarray:
        """Return the positives' and the negatives' weight at each of `scores`, as [2, score]."""
        score_count = len(self.scores)
        group = np.where(self._is_negative, self._rank + score_count, self._rank)
        return np.bincount(group, weights, 2 * score_count).reshape(2, -1)

    def steps(self, weights: np.ndarray) -> StepWeights:
        """Return the weights at the ROC curve's steps, for `weights` [weighting, row]."""
        positives, tied_negatives, negatives = np.split(self._sum_by_step(weights), 3, axis=1)
        negatives += tied_negatives  # These are now all the negatives since the step before.
        return StepWeights(positives, tied_negatives, negatives.cumsum(axis=1))


class Lorenz:
    """Amounts by rising prediction, with tied predictions taken together."""

    def __init__(self, amounts: np.ndarray, predictions: np.ndarray) -> None:
        distinct, rank = np.unique(predictions, return_inverse=True)
        self._amounts = amounts
        self._sum_by_prediction = GroupSums(rank, len(distinct))

    def curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the cumulative shares [weighting, prediction] of the weight and of the amounts."""
        weight = self._sum_by_prediction(weights).cumsum(axis=1)
        amount = self._sum_by_prediction(weights * self._amounts).cumsum(axis=1)
        return weight / weight[:, -1:], amount / amount[:, -1:]

    def gini(self, weights: np.ndarray) -> np.ndarray:
        """Return twice the area between the curve and the diagonal, by the trapezoid rule."""
        x, y = self.curve(weights)
        return 1 - _dot_by_weighting(np.diff(x, prepend=0), 2 * y - np.diff(y, prepend=0))


def roc_auc(steps: StepWeights) -> np.ndarray:
    """Return the share of pairs in which the positive outranks the negative. A tie counts half."""
    tied_pairs = _dot_by_weighting(steps.positives, steps.tied_negatives)
    wrong_pairs = _dot_by_weighting(steps.positives, steps.false_positives) - tied_pairs / 2
    all_pairs = steps.positives.sum(axis=1) * steps.false_positives[:, -1]
    return 1 - wrong_pairs / all_pairs


def average_precision(steps: StepWeights) -> np.ndarray:
    """Return the precision at each positive's score, averaged over the positives."""
    true_positives = steps.positives.cumsum(axis=1)
    precision = true_positives / np.maximum(steps.false_positives + true_positives, 1e-300)
    return _dot_by_weighting(steps.positives, precision) / steps.positives.sum(axis=1)


def ks(steps: StepWeights) -> np.ndarray:
    """Return the Kolmogorov-Smirnov distance between the two classes' distributions of scores.

    That is the largest difference between the true and the false positive rate. The true positive
    rate leads by most at a step, and lags by most just before one.
    """
    true_positives = steps.positives.cumsum(axis=1)
    all_positives = true_positives[:, -1:]
    all_negatives = steps.false_positives[:, -1:]
    lead_at_step = true_positives / all_positives - steps.false_positives / all_negatives
    gain_at_step = steps.positives / all_positives - steps.tied_negatives / all_negatives
    lag_before_step = gain_at_step - lead_at_step
    return np.maximum(lead_at_step.max(axis=1), lag_before_step.max(axis=1))


def _dot_by_weighting(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ws,ws->w", left, right)

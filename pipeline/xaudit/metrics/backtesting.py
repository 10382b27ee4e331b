"""The statistics by which supervisors backtest a rating system.

They follow the European Central Bank's instructions for reporting validation results. A *grade* is
a band of scores, and an *event* is a row of the positive class.
"""

import math
from typing import Literal

import numpy as np
from scipy.special import betainc

Light = Literal["green", "amber", "red"]
AMBER_LEVEL = 0.05
RED_LEVEL = 0.01


def jeffreys_p_value(predicted: float, observed: float, sample_size: float) -> float:
    """Return the probability that the true rate is at most `predicted`, under Jeffreys' prior."""
    events = sample_size * observed
    return betainc(events + 0.5, sample_size - events + 0.5, predicted)


def traffic_light(predicted: float, observed: float, sample_size: float) -> Light:
    """Return how unlikely so many events would be if the predicted rate were right.

    With few events Jeffreys' test rejects a true rate more often than its level says. The exact
    binomial test never does, so the light goes by that.
    """
    events = sample_size * observed
    chance = betainc(events, sample_size - events + 1, predicted) if events > 0 else 1
    if chance <= RED_LEVEL:
        return "red"
    return "amber" if chance <= AMBER_LEVEL else "green"


def auc_with_error(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the ROC AUC and DeLong's standard error, or NaN without two rows of each class."""
    is_event = y == 1
    if min(is_event.sum(), (~is_event).sum()) < 2:
        return math.nan, math.nan
    distinct, rank = np.unique(scores, return_inverse=True)

    def share_below(others: np.ndarray) -> np.ndarray:
        """Return by rank the share of the `others` that score lower. A tie counts as half."""
        by_rank = np.bincount(rank[others], weights[others], len(distinct))
        return (by_rank.cumsum() - by_rank / 2) / by_rank.sum()

    # A row's placement is the share of the other class's rows that it is ranked rightly against.
    placements = np.where(is_event, share_below(~is_event)[rank], 1 - share_below(is_event)[rank])
    auc = np.average(placements[is_event], weights=weights[is_event])
    variance = 0.0
    for members in (is_event, ~is_event):
        shares = weights[members] / weights[members].sum()
        count = len(shares)
        variance += np.sum((shares * (placements[members] - auc)) ** 2) * count / (count - 1)
    return float(auc), math.sqrt(variance)


def concentration_index(shares: np.ndarray) -> float:
    """Return 0 if the grades have equal shares of the rows, and 1 if one grade has them all."""
    grade_count = len(shares)
    if grade_count < 2:
        return 1.0
    squared_variation = grade_count * np.sum((shares - 1 / grade_count) ** 2)
    return 1 + math.log((squared_variation + 1) / grade_count) / math.log(grade_count)


def upper_bandwidth(counts: np.ndarray) -> float:
    """Return how far the rows that moved to a later grade went, as a share of how far they could.

    `counts` is [grade before, grade after]. The result is NaN if no row moved that way. With both
    axes reversed, it is the lower bandwidth.
    """
    before, after = np.indices(counts.shape)
    moved = np.where(after > before, counts, 0)
    furthest = np.maximum(len(counts) - 1 - before, before)
    return float(np.sum((after - before) * moved) / (np.sum(furthest * moved) or np.nan))

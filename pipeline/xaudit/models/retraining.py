"""The revert rule: the one choice that the external test makes."""

import numpy as np

from xaudit.data.rows import Rows
from xaudit.evaluate.metrics import Scorer
from xaudit.evaluate.performance import paired_difference
from xaudit.results.data import Task
from xaudit.results.models import Retraining, gain


def compare(
    task: Task,
    metric: str,
    threshold: float | None,
    test: Rows,
    train_only: np.ndarray,
    retrained: np.ndarray,
    resamples: int,
    seed: int,
) -> Retraining:
    """Reverts only if the retrained model is worse by more than resampling noise."""
    before, after = (Scorer(task, test.y, p, threshold) for p in (train_only, retrained))
    difference = paired_difference(metric, after, before, test, resamples, seed)
    return Retraining(
        train_only=before.value(metric, test.weights),
        retrained=after.value(metric, test.weights),
        difference=difference,
        reverted=max(gain(metric) * difference.low, gain(metric) * difference.high) < 0,
    )

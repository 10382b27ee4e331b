"""Pairs the rows that two external tests share, and measures on them how a model has changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from xaudit.analysis.schema.config import Config
from xaudit.core.records import Estimate
from xaudit.data.rows import Rows
from xaudit.metrics.performance import paired_differences
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.runs import row_keys

_FEWEST_PAIRS = 30


@dataclass(frozen=True)
class ScoredRows:
    """One model's predictions for an external test."""

    keys: np.ndarray
    predictions: np.ndarray  # [row, output]
    threshold: float | None
    outcomes: Rows | None  # This is None where the run keeps no outcomes.

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], threshold: float | None) -> Self:
        """Return the rows that a run stores in models/MODEL.test.npz."""
        outcomes = None
        if "y" in arrays:
            no_features = np.empty((len(arrays["y"]), 0))
            outcomes = Rows.plain(no_features, arrays["y"], arrays["mass"], arrays["units"])
        return cls(arrays["keys"], arrays["predictions"], threshold, outcomes)


def metric_changes(
    metrics: list[Metric], before: ScoredRows, after: ScoredRows, config: Config
) -> dict[str, Estimate]:
    """Return the later score minus the earlier one on the shared rows, by the metric's name.

    The outcomes are the later test's, or else the earlier one's. The result is empty if neither has
    any, or if the shared rows are too few to stand for the later test. `config` is the later run's.
    """
    in_before, in_after = shared_rows(before.keys, after.keys)
    if len(in_after) < max(len(after.keys) / 2, _FEWEST_PAIRS):
        return {}
    # In the later test's order, the resamples do not depend on whether the keys are disguised.
    order = np.argsort(in_after)
    in_before = in_before[order]
    in_after = in_after[order]
    if after.outcomes is not None:
        rows = after.outcomes.take(in_after)
    elif before.outcomes is not None:
        rows = before.outcomes.take(in_before)
    else:
        return {}
    earlier = Scorer(rows.y, before.predictions[in_before], before.threshold)
    later = Scorer(rows.y, after.predictions[in_after], after.threshold)
    return paired_differences(metrics, earlier, later, rows, config.resamples, config.seed)


def shared_rows(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shared rows' positions among the old keys, and among the new.

    One run may have disguised its keys and the other not, so that is tried if nothing is shared.
    """
    positions = _common(old, new)
    if not len(positions[0]):
        positions = _common(row_keys.disguised(old), new)
    if not len(positions[0]):
        positions = _common(old, row_keys.disguised(new))
    return positions


def _common(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, in_old, in_new = np.intersect1d(_distinct(old), _distinct(new), return_indices=True)
    return in_old, in_new


def _distinct(keys: np.ndarray) -> np.ndarray:
    """Return the keys with their repeats numbered, so that each pairs with one in the other run."""
    order = np.argsort(keys, kind="stable")
    repeat = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return keys + repeat[np.argsort(order)].astype(np.uint64)

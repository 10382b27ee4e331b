"""Pairs the rows that two runs' test sets share, and measures on them how a model changed.

The test set is the part of the data that no model was trained or selected on. Rows are matched
by their keys, which are hashes of their ids or cells. Scoring both models on the same rows, and on
the same bootstrap resamples, gives a far narrower interval than two separate scores would.
"""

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

# A paired difference needs at least this many shared rows, and at least this fraction of the later
# run's test set.
_FEWEST_SHARED_ROWS = 30
_LEAST_SHARED_FRACTION = 0.5


@dataclass(frozen=True)
class ScoredRows:
    """One model's predictions for a test set."""

    keys: np.ndarray  # (n_rows,)
    predictions: np.ndarray  # (n_rows, n_outputs)
    threshold: float | None  # This is None unless the model decides between two classes.
    outcomes: Rows | None  # The targets, weights and clusters, or None if the run keeps none.

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], threshold: float | None) -> Self:
        """Return the rows that a run stores in models/MODEL.test.npz.

        That file always has `keys`, `predictions` and `decisions`. If the run may keep outcomes, it
        has the target as `y` and each row's cluster as `units`. It has `weights` and `exposure`
        where the data has such columns, and a row counts by the product of the two.
        """
        outcomes = None
        if "y" in arrays:
            row_count = len(arrays["y"])
            ones = np.ones(row_count)
            weights = arrays.get("weights", ones) * arrays.get("exposure", ones)
            no_features = np.empty((row_count, 0))
            outcomes = Rows.plain(no_features, arrays["y"], weights, arrays["units"])
        return cls(arrays["keys"], arrays["predictions"], threshold, outcomes)


def metric_changes(
    metrics: list[Metric], before: ScoredRows, after: ScoredRows, config: Config
) -> dict[str, Estimate]:
    """Return the later score minus the earlier one on the shared rows, by the metric's name.

    The outcomes are the later test's, or else the earlier one's. The result is empty if neither run
    stores outcomes, or if too few rows are shared. `config` is the later run's, and sets the
    resampling.
    """
    in_before, in_after = shared_rows(before.keys, after.keys)
    if len(in_after) < max(_LEAST_SHARED_FRACTION * len(after.keys), _FEWEST_SHARED_ROWS):
        return {}
    # The pairs come in the order of their keys. They are put in the later test's order, so that the
    # resamples are the same whether or not the keys are disguised.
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


def shared_rows(old_keys: np.ndarray, new_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shared rows' positions among the old keys, and their positions among the new.

    One run may have disguised its keys for privacy while the other has not. So if no key is
    shared, each side is disguised in turn, and matched again.
    """
    in_old, in_new = _match(old_keys, new_keys)
    if not len(in_old):
        in_old, in_new = _match(row_keys.disguised(old_keys), new_keys)
    if not len(in_old):
        in_old, in_new = _match(old_keys, row_keys.disguised(new_keys))
    return in_old, in_new


def _match(old_keys: np.ndarray, new_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the keys that both arrays have, in the one and in the other."""
    _, in_old, in_new = np.intersect1d(
        _make_distinct(old_keys), _make_distinct(new_keys), return_indices=True
    )
    return in_old, in_new


def _make_distinct(keys: np.ndarray) -> np.ndarray:
    """Return the keys with 1 added to a key's first repeat, 2 to its second, and so on.

    Duplicate rows have equal keys. After this, the nth copy in one run pairs with the nth copy in
    the other. For example, [70, 20, 70, 70] becomes [70, 20, 71, 72]. The keys are 64-bit hashes,
    so an incremented key is very unlikely to equal another row's key.
    """
    order = np.argsort(keys, kind="stable")
    sorted_keys = keys[order]
    first_position = np.searchsorted(sorted_keys, sorted_keys)
    repeat_number = np.empty(len(keys), np.uint64)
    repeat_number[order] = np.arange(len(keys)) - first_position
    return keys + repeat_number

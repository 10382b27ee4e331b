"""Edits in the form that the what-if kernels take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Plan(NamedTuple):
    """A batch of edits. Edit e sets the features `feature[first_part[e] : first_part[e + 1]]`.

    In its variant v, the feature of part p gets the bin `new[row, source[p] + v]`.
    """

    first_variant: np.ndarray
    first_part: np.ndarray
    feature: np.ndarray
    source: np.ndarray
    is_grid: np.ndarray  # whether all rows get the same bins

    @classmethod
    def of(cls, edits: Sequence[dict[int, np.ndarray]]) -> "Plan":
        """Each edit maps features to bins [variant, row or 1], in the order of stacking."""
        return cls(
            np.cumsum([0, *(len(next(iter(edit.values()))) for edit in edits)]),
            np.cumsum([0, *map(len, edits)]),
            np.array([feature for edit in edits for feature in edit], np.int64),
            np.cumsum([0, *(len(bins) for edit in edits for bins in edit.values())]),
            np.array([all(bins.shape[1] == 1 for bins in edit.values()) for edit in edits], bool),
        )

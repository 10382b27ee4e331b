"""Edits in the form that the what-if kernels take.

An edit sets one or more features of every row to new values. It has several variants, such as the
points of a grid or the repeats of a shuffle. Each feature that an edit sets is a part of that edit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Plan(NamedTuple):
    """A batch of edits. Their new bins are in an array of their own, `new_bins` [row, column].

    Edit e has the parts from `first_part[e]` up to `first_part[e + 1]`. In its variant v, part p
    gives `feature[p]` the bin `new_bins[row, first_column[p] + v]`.
    """

    first_variant: np.ndarray  # by edit, and then the number of variants of all edits
    first_part: np.ndarray  # by edit, and then the number of parts
    feature: np.ndarray  # by part
    first_column: np.ndarray  # by part, and then the number of columns
    is_grid: np.ndarray  # by edit: whether all rows get the same bins

    @property
    def source(self) -> np.ndarray:
        """Return `first_column`."""
        return self.first_column

    @classmethod
    def from_edits(cls, edits: Sequence[dict[int, np.ndarray]]) -> "Plan":
        """Return the plan for edits that each map features to bins [variant, row or 1].

        The columns of `new_bins` must be those bins, stacked in the same order.
        """
        variant_counts = [len(next(iter(edit.values()))) for edit in edits]
        column_counts = [len(bins) for edit in edits for bins in edit.values()]
        is_grid = [all(bins.shape[1] == 1 for bins in edit.values()) for edit in edits]
        return cls(
            first_variant=np.cumsum([0, *variant_counts]),
            first_part=np.cumsum([0, *map(len, edits)]),
            feature=np.array([feature for edit in edits for feature in edit], np.int64),
            first_column=np.cumsum([0, *column_counts]),
            is_grid=np.array(is_grid, bool),
        )


EditPlan = Plan

"""The arguments that the what-if kernels share.

A what-if asks what a model predicts for rows after an edit, which sets one or more features of
every row to new values. An edit has several variants, such as the points of a grid or the repeats
of a shuffle. Each feature that an edit sets is called a part of that edit. Values are given as
bins, the small integers of `binned.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class EditPlan(NamedTuple):
    """The layout of a batch of edits, whose new bins are in an array `new_bins` [row, column].

    Edit e has the parts from `first_part[e]` up to `first_part[e + 1]`. In its variant v, part p
    gives `feature[p]` the bin `new_bins[row, first_column[p] + v]`.
    """

    first_variant: np.ndarray  # by edit; one more entry holds the number of variants of all edits
    first_part: np.ndarray  # by edit; one more entry holds the number of parts
    feature: np.ndarray  # by part
    first_column: np.ndarray  # by part; one more entry holds the number of columns
    is_grid: np.ndarray  # by edit: whether all rows get the same bins

    @classmethod
    def from_edits(cls, edits: Sequence[dict[int, np.ndarray]]) -> "EditPlan":
        """Return the plan for edits that each map features to new bins [variant, row].

        A grid has bins [variant, 1]. The caller makes `new_bins`, with a column for each variant
        of each part, in the order of `edits`.
        """
        variant_counts = []
        is_grid = []
        features: list[int] = []
        column_counts = []
        for edit in edits:
            bins_by_part = list(edit.values())
            variant_counts.append(len(bins_by_part[0]))
            is_grid.append(all(bins.shape[1] == 1 for bins in bins_by_part))
            features += edit.keys()
            column_counts += [len(bins) for bins in bins_by_part]
        part_counts = [len(edit) for edit in edits]
        return cls(
            first_variant=np.cumsum([0, *variant_counts]),
            first_part=np.cumsum([0, *part_counts]),
            feature=np.array(features, np.int64),
            first_column=np.cumsum([0, *column_counts]),
            is_grid=np.array(is_grid, bool),
        )


class RowBlock(NamedTuple):
    """Some rows with their new bins, and the two arrays to which a kernel adds its results.

    Many variants of an edit fall into the same bin and so have the same result, which is computed
    once. Each distinct result is an entry of `changes`. Those for one row and edit run from
    `entry_starts[row, edit]` up to `entry_starts[row, edit + 1]`, and the edit's first columns in
    `new_bins` hold their bins, in the same order.
    """

    bins: np.ndarray  # [row, feature], before any edit
    new_bins: np.ndarray  # [row, column]
    entry_starts: np.ndarray  # [row, edit]; one more column holds the end of the last edit
    row_sums: np.ndarray  # [row, output]: the sum of the leaves that the unedited row reaches
    changes: np.ndarray  # [entry, output]: how much the edit changes that sum

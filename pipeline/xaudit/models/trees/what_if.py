"""Sums of leaf values for rows, and for the same rows with some features edited.

Many variants of an edit fall into the same bin, and so have the same result. Each distinct result
gets one entry. A row's entries are consecutive: first the row as it is, then those of each edit.
Those of an edit run from `entry_starts[row, edit]` up to `entry_starts[row, edit + 1]`.
"""

import numpy as np

from xaudit.models.trees import leaf_masks, walking
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.jit import kernel
from xaudit.models.trees.plan import Plan

BLOCK_ROWS = 512
_ONE = np.uint64(1)


class WhatIfKernel:
    """The what-if computation for a forest: by leaf masks, or by walking if its trees are large."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._masks = leaf_masks.build(forest)
        self._most_bins = forest.widths.max()
        self.walks = self._masks is None

    def run(
        self, bins: np.ndarray, plan: Plan, new_bins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the leaf sums [entry, output], and the entry of each [row, variant].

        `bins` is [row, feature]. Without edits there is one entry for each row, in order.
        `new_bins` is overwritten.
        """
        entry_starts = np.empty((len(bins), len(plan.is_grid) + 1), np.uint32)
        entries = np.empty((len(bins), plan.first_variant[-1]), np.intp)
        latest_entry_of_bin = np.zeros(self._most_bins, np.uint32)
        _assign_entries(bins, plan, new_bins, entry_starts, entries, latest_entry_of_bin)

        row_sums = np.zeros((len(bins), self.forest.outputs))
        changes = np.zeros((entry_starts[-1, -1], self.forest.outputs))
        arguments = bins, plan, new_bins, entry_starts, row_sums, changes
        if self._masks is None:
            walking.add_leaves(self.forest, *arguments)
        else:
            leaf_masks.add_leaves(self._masks, *arguments)
        entries_per_row = entry_starts[:, -1] - entry_starts[:, 0] + 1
        changes += np.repeat(row_sums, entries_per_row, axis=0)
        return changes, entries


@kernel
def _assign_entries(
    bins: np.ndarray,
    plan: Plan,
    new_bins: np.ndarray,
    entry_starts: np.ndarray,
    entries: np.ndarray,
    latest_entry_of_bin: np.ndarray,
) -> None:
    """Fill in `entry_starts` and `entries`, and move each edit's distinct bins to its front.

    In an edit of one feature, variants with the same bin share an entry, and those that leave the
    row's bin as it is share the row's. In an edit of several features, each variant has an entry.
    """
    next_entry = np.uint64(0)
    for row in range(len(bins)):
        unedited_entry = next_entry
        next_entry += _ONE
        for edit in range(len(plan.is_grid)):
            start = next_entry
            entry_starts[row, edit] = start
            part = plan.first_part[edit]
            first_variant = np.uint64(plan.first_variant[edit])
            end_variant = np.uint64(plan.first_variant[edit + 1])
            if plan.first_part[edit + 1] > part + 1:
                for variant in range(first_variant, end_variant):
                    entries[row, variant] = next_entry
                    next_entry += _ONE
                continue
            row_bin = bins[row, plan.feature[part]]
            column = np.uint64(plan.first_column[part])
            # This loop has no branches, since nothing predicts whether a shuffled bin is new.
            for variant in range(end_variant - first_variant):
                new_bin = new_bins[row, column + variant]
                new_bins[row, column + next_entry - start] = new_bin
                is_new = (latest_entry_of_bin[new_bin] < start) & (new_bin != row_bin)
                entry = max(np.uint64(latest_entry_of_bin[new_bin]), next_entry * is_new)
                latest_entry_of_bin[new_bin] = entry
                entries[row, first_variant + variant] = (
                    unedited_entry if new_bin == row_bin else entry
                )
                next_entry += np.uint64(is_new)
        entry_starts[row, -1] = next_entry

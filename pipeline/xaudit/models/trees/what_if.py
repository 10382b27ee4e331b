"""Sums of leaf values for rows, and for the same rows with some features edited.

Partial dependence, ICE, ALE and permutation importance all need these what-ifs. An edit sets one
or more features to new values, and has several variants, such as the points of a grid. Values are
given as bins (see `binned.py`), and `plan.py` describes how edits are laid out.

Many variants of an edit fall into the same bin, and so have the same result. Each distinct result
is computed once, and is called an entry. A row's entries are consecutive: first the row as it is,
and then those of each edit. This module numbers the entries, and one of two kernels computes them.
"""

import numpy as np

from xaudit.models.trees import leaf_masks, walking
from xaudit.models.trees.binned import Forest
from xaudit.models.trees.bits import UNSIGNED_ONE
from xaudit.models.trees.jit import kernel
from xaudit.models.trees.plan import EditPlan, RowBlock

BLOCK_ROWS = 512  # Callers pass about this many rows at a time, so that the arrays stay in cache.


class WhatIfKernel:
    """The what-if computation for a forest: by leaf masks, or by walking if its trees are large."""

    def __init__(self, forest: Forest) -> None:
        """Build the forest's leaf masks, if it is small enough to have them."""
        self.forest = forest
        self._masks = leaf_masks.build(forest)
        self._max_bins = forest.widths.max()
        self.walks = self._masks is None

    def run(
        self, bins: np.ndarray, plan: EditPlan, new_bins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the leaf sums [entry, output], and the entry of each [row, variant].

        `bins` is [row, feature], and `new_bins` [row, column] is overwritten. Without edits there
        is one entry for each row, in order.
        """
        row_count = len(bins)
        edit_count = len(plan.is_grid)
        entry_starts = np.empty((row_count, edit_count + 1), np.uint32)
        entry_of_variant = np.empty((row_count, plan.first_variant[-1]), np.intp)
        latest_entry_of_bin = np.zeros(self._max_bins, np.uint32)
        _assign_entries(bins, plan, new_bins, entry_starts, entry_of_variant, latest_entry_of_bin)

        entry_count = entry_starts[-1, -1]
        block = RowBlock(
            bins,
            new_bins,
            entry_starts,
            row_sums=np.zeros((row_count, self.forest.outputs)),
            changes=np.zeros((entry_count, self.forest.outputs)),
        )
        if self._masks is None:
            walking.add_leaves(self.forest, plan, block)
        else:
            leaf_masks.add_leaves(self._masks, plan, block)

        entries_per_row = 1 + entry_starts[:, -1] - entry_starts[:, 0]  # The 1 is the unedited row.
        leaf_sums = block.changes
        leaf_sums += np.repeat(block.row_sums, entries_per_row, axis=0)
        return leaf_sums, entry_of_variant


@kernel
def _assign_entries(
    bins: np.ndarray,
    plan: EditPlan,
    new_bins: np.ndarray,
    entry_starts: np.ndarray,
    entry_of_variant: np.ndarray,
    latest_entry_of_bin: np.ndarray,
) -> None:
    """Fill in `entry_starts` and `entry_of_variant`, and move each edit's distinct bins forward.

    In an edit of one feature, variants with the same bin share an entry, and those that leave the
    row's bin as it is share the row's. In an edit of several features, each variant has an entry.

    `latest_entry_of_bin` is scratch. It never has to be cleared, since entry numbers only rise: a
    bin has occurred in the current edit if its latest entry is not before that edit's first.
    """
    next_entry = np.uint64(0)
    for row in range(len(bins)):
        unedited_entry = next_entry
        next_entry += UNSIGNED_ONE
        for edit in range(len(plan.is_grid)):
            first_entry = next_entry
            entry_starts[row, edit] = first_entry
            part = plan.first_part[edit]
            first_variant = np.uint64(plan.first_variant[edit])
            end_variant = np.uint64(plan.first_variant[edit + 1])
            has_several_parts = plan.first_part[edit + 1] > part + 1
            if has_several_parts:
                for variant in range(first_variant, end_variant):
                    entry_of_variant[row, variant] = next_entry
                    next_entry += UNSIGNED_ONE
                continue

            row_bin = bins[row, plan.feature[part]]
            first_column = np.uint64(plan.first_column[part])
            # Nothing predicts whether a shuffled bin is new, so this loop does without an `if` on
            # that. Each bin is written to the next free column, and only a new one keeps it.
            for variant in range(end_variant - first_variant):
                new_bin = new_bins[row, first_column + variant]
                new_bins[row, first_column + next_entry - first_entry] = new_bin
                latest_entry = np.uint64(latest_entry_of_bin[new_bin])
                is_new = (latest_entry < first_entry) & (new_bin != row_bin)
                entry = max(latest_entry, next_entry * is_new)  # A new bin gets `next_entry`.
                latest_entry_of_bin[new_bin] = entry
                entry_of_variant[row, first_variant + variant] = (
                    unedited_entry if new_bin == row_bin else entry
                )
                next_entry += np.uint64(is_new)
        entry_starts[row, -1] = next_entry

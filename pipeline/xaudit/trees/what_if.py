"""Leaf sums of rows, and of the same rows with some columns edited."""

import numpy as np

from xaudit.trees import leaf_masks, walking
from xaudit.trees.binned import Forest
from xaudit.trees.plan import Plan

BLOCK_ROWS = 512


class WhatIfKernel:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._masks = leaf_masks.build(forest)

    def run(self, bins: np.ndarray, plan: Plan, new: np.ndarray) -> np.ndarray:
        """[row, variant, output] for `bins` [row, feature]; the last variant is the row itself."""
        sums = np.zeros((len(bins), plan.first_variant[-1] + 1, self.forest.outputs))
        if self._masks is None:
            walking.add_leaves(self.forest, bins, plan, new, sums)
        else:
            leaf_masks.add_leaves(self._masks, bins, plan, new, sums)
        sums[:, :-1] += sums[:, -1:]  # the kernels give each variant's change
        return sums

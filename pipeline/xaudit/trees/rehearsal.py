"""Each job on a tree of one split, which makes numba load or compile that job's kernels."""

import numpy as np

from xaudit.trees import binned, branch_and_bound, interventional_shap, jit, path_shap
from xaudit.trees.best_split import Splitter
from xaudit.trees.binned import Forest, Source
from xaudit.trees.flat import LEAF, Ensemble, Tree
from xaudit.trees.plan import Plan
from xaudit.trees.what_if import WhatIfKernel

_X = np.array([[-1.0, 0.0], [1.0, 0.0]])


def _stump() -> Forest:
    tree = Tree(
        column=np.array([0, LEAF, LEAF]),
        threshold=np.zeros(3),
        missing_left=np.zeros(3, bool),
        left=np.array([1, 0, 0]),
        right=np.array([2, 0, 0]),
        value=np.array([0.0, 0.0, 1.0]),
        cover=np.array([2.0, 1.0, 1.0]),
    )
    return Forest(Ensemble([tree], np.zeros(1)), [Source(0), Source(1)], 2)


def cache_is_new() -> bool:
    """Whether the first kernel had to be compiled, and could be saved."""
    _stump()
    return jit.newly_saved(binned.lay_out)


def what_if() -> None:
    bins = np.ones((1, 2), np.uint32)
    WhatIfKernel(_stump()).run(bins, Plan.of([]), bins)


def counterfactual() -> None:
    search = branch_and_bound.Search(_stump(), [np.array([1, 2])] * 2, [np.array([0.0, 1.0])] * 2)
    search.run(branch_and_bound.Target(0, 0.5, np.inf, False, 0), np.inf, 10)


def refit() -> None:
    Splitter(_X, _X, 1).split(np.ones(len(_X)), np.random.default_rng(0))


def shap() -> None:
    interventional_shap.values(_stump(), _X, _X, np.ones(len(_X)), 1)
    path_shap.values(_stump(), _X, 1)

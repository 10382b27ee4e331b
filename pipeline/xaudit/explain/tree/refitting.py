"""Grows the top two levels of a tree again, for other weights of its rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.base import clone

from xaudit.explain.tree.view import TreeView
from xaudit.trees.flat import LEAF

Top = tuple[int, int, int]  # the input tested at the root, on its left and on its right, or LEAF
Refit = Callable[[np.ndarray, np.random.Generator], Top]


def prepare(view: TreeView, design: np.ndarray, targets: np.ndarray) -> Refit:
    """The generator decides between splits that tie."""
    inputs = _splittable(view, design)
    return partial(_by_library, view, inputs, design[:, inputs], targets)


def _by_library(
    view: TreeView,
    inputs: np.ndarray,
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> Top:
    refit = clone(view.estimator).set_params(
        max_depth=min(view.estimator.max_depth or 2, 2), random_state=int(generator.integers(2**31))
    )
    nodes = refit.fit(design, targets, sample_weight=weights).tree_
    root, left, right = (
        inputs[nodes.feature[node]] if node >= 0 and nodes.children_left[node] >= 0 else LEAF
        for node in (0, nodes.children_left[0], nodes.children_right[0])
    )
    return root, left, right


def _splittable(view: TreeView, design: np.ndarray) -> np.ndarray:
    """The inputs but for levels too rare to fill a leaf, unless a setting counts the inputs."""
    tree = view.estimator
    least = tree.min_samples_leaf * (len(design) if tree.min_samples_leaf < 1 else 1)
    rare = (design.sum(axis=0) < least) & [spec.role == "level" for spec in view.encoder.inputs]
    counted = tree.max_features is not None or tree.monotonic_cst is not None
    return np.arange(len(rare)) if counted or rare.all() else np.flatnonzero(~rare)

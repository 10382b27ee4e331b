"""Grows the top two levels of a tree again, for other weights of its rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from xaudit.explain.tree.view import TreeView
from xaudit.trees.best_split import Splitter
from xaudit.trees.flat import LEAF

Top = tuple[int, int, int]  # the input tested at the root, on its left and on its right, or LEAF
Refit = Callable[[np.ndarray, np.random.Generator], Top]


def prepare(view: TreeView, design: np.ndarray, targets: np.ndarray) -> Refit:
    """The generator decides between splits that tie."""
    tree = view.estimator
    if not _is_plain(tree):
        return partial(_by_library, tree, design, targets)
    if view.kind == "crisp":
        targets = targets[:, None] == np.unique(targets)
    least = tree.min_samples_leaf
    least = math.ceil(least * len(design)) if least < 1 else least
    splitter = Splitter(design, targets.reshape(len(design), -1).astype(float), least)

    def by_kernel(weights: np.ndarray, generator: np.random.Generator) -> Top:
        root, goes_left = splitter.split(weights, generator)
        if root == LEAF:
            return LEAF, LEAF, LEAF
        left, right = (splitter.split(weights * on, generator)[0] for on in (goes_left, ~goes_left))
        return root, left, right

    return by_kernel


def _is_plain(tree: Any) -> bool:
    """Whether no setting but the size of a leaf bears on the top two levels."""
    usual = (
        DecisionTreeClassifier if is_classifier(tree) else DecisionTreeRegressor
    )().get_params()
    changed = {
        key for key, value in tree.get_params().items() if repr(value) != repr(usual.get(key))
    }
    roomy = (tree.max_depth or 2) >= 2 and (tree.max_leaf_nodes or 4) >= 4
    return roomy and changed <= {"max_depth", "max_leaf_nodes", "min_samples_leaf", "random_state"}


def _by_library(
    tree: Any,
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> Top:
    refit = clone(tree).set_params(
        max_depth=min(tree.max_depth or 2, 2), random_state=int(generator.integers(2**31))
    )
    nodes = refit.fit(design, targets, sample_weight=weights).tree_
    root, left, right = (
        nodes.feature[node] if node >= 0 and nodes.children_left[node] >= 0 else LEAF
        for node in (0, nodes.children_left[0], nodes.children_right[0])
    )
    return root, left, right

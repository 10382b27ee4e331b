"""Estimates of each kernel's time in nanoseconds, from the size of the trees alone.

The estimates choose between kernels and set sample sizes. Timing the kernels with a clock would do
that differently in every run, and results would not repeat. The factors are empirical, and need
only be right in their order of magnitude.
"""

import numpy as np

from xaudit.models.trees.binned import Forest
from xaudit.models.trees.patterns import MAX_NODES

# A what-if takes these nanoseconds for each level of a tree.
_WALKING_PER_LEVEL = 2.5
_LEAF_MASKS_PER_LEVEL = 0.06

# A tree of up to MAX_NODES nodes is cheaper for SHAP, since rows that it treats alike share work.
# Path-dependent SHAP takes these nanoseconds for each node and each feature on the longest path.
_PATH_SHAP_SMALL_TREE = 0.22
_PATH_SHAP_LARGE_TREE = 0.35
_INTERACTIONS_PER_PAIR = 0.1  # This is for each node and each pair of features on that path.
# Grouped SHAP takes these nanoseconds for each node.
_GROUPED_SHAP_SMALL_TREE = 0.7
_GROUPED_SHAP_LARGE_TREE = 18

# Pairwise SHAP visits about `nodes ** 0.75` of a tree's nodes, and takes 6 nanoseconds at each.
_PAIRWISE_EXPONENT = 0.75
_PAIRWISE_PER_VISIT = 6


def what_if_time(forest: Forest, walks: bool) -> float:
    """Return the time to predict one edited row: by walking the trees, or else by leaf masks."""
    time_per_level = _WALKING_PER_LEVEL if walks else _LEAF_MASKS_PER_LEVEL
    return float(time_per_level * np.log2(_node_counts(forest)).sum())


def path_shap_time(forest: Forest) -> float:
    """Return the time for one row's path-dependent SHAP values."""
    node_counts = _node_counts(forest)
    factors = np.where(node_counts > MAX_NODES, _PATH_SHAP_LARGE_TREE, _PATH_SHAP_SMALL_TREE)
    return float(node_counts @ (factors * forest.most_path_features))


def interactions_time(forest: Forest) -> float:
    """Return the time for one row's path-dependent SHAP interaction values."""
    time_per_node = _INTERACTIONS_PER_PAIR * forest.most_path_features**2
    return float(_node_counts(forest) @ time_per_node)


def grouped_shap_time(forest: Forest) -> float:
    """Return the time that `grouped_shap` takes for one explained row or one background row."""
    node_counts = _node_counts(forest)
    factors = np.where(node_counts > MAX_NODES, _GROUPED_SHAP_LARGE_TREE, _GROUPED_SHAP_SMALL_TREE)
    return float(node_counts @ factors)


def pairwise_shap_time(forest: Forest) -> float:
    """Return the time that `pairwise_shap` takes for one row against one background row."""
    visits = _node_counts(forest) ** _PAIRWISE_EXPONENT
    return float(_PAIRWISE_PER_VISIT * visits.sum())


def _node_counts(forest: Forest) -> np.ndarray:
    """Return each tree's number of nodes."""
    return np.diff(forest.nodes.roots)

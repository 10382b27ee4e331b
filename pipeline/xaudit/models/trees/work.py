"""Estimates of each kernel's time in nanoseconds, from the size of the trees alone.

They decide between kernels and set sample sizes. A clock would do that differently in every run.
"""

import numpy as np

from xaudit.models.trees.binned import Forest
from xaudit.models.trees.patterns import MAX_NODES


def what_if_time(forest: Forest, walks: bool) -> float:
    """Return the time for one variant of one row, by walking or else by leaf masks."""
    time_per_level = 2.5 if walks else 0.06
    return float(time_per_level * np.log2(_node_counts(forest)).sum())


def of_path_shap(forest: Forest, pairs: bool = False) -> float:
    """Return the time for one row's path-dependent SHAP values, or with `pairs` interactions."""
    node_counts = _node_counts(forest)
    longest_paths = np.maximum.reduceat(forest.nodes.slot_count, forest.nodes.roots[:-1])
    if pairs:
        time_per_node = 0.1 * longest_paths**2
    else:
        time_per_node = np.where(node_counts > MAX_NODES, 0.35, 0.22) * longest_paths
    return float(node_counts @ time_per_node)


def of_classes(forest: Forest) -> float:
    """Return the time that `interventional_shap` takes for one row or one background row."""
    node_counts = _node_counts(forest)
    return float(node_counts @ np.where(node_counts > MAX_NODES, 18, 0.7))


def of_pairs(forest: Forest) -> float:
    """Return the time that `pairwise_shap` takes for one row against one background row."""
    return float(6 * (_node_counts(forest) ** 0.75).sum())


def _node_counts(forest: Forest) -> np.ndarray:
    return np.diff(forest.nodes.roots)

"""The arrays in which every kernel sees a model's trees.

The nodes of all trees are numbered in one sequence. Each tree is in preorder: a split comes first,
then its whole left subtree, and then its right one. So a split's left child is the next node, and a
plain loop over the nodes is a depth-first walk. A split tests a feature's bin, which is the small
integer that `binned.py` puts in the place of a value.

Two more terms are used throughout the kernels:

- An edge leads from a split to one of its children. It has the number of that child, and it tests
  the feature of the split.
- A path may test one feature several times. Its distinct features are numbered from 0 in the order
  in which they first appear, and that number is the feature's slot on the path.
"""

from typing import NamedTuple

import numpy as np

from xaudit.models.trees.flat import LEAF
from xaudit.models.trees.jit import helper, kernel

NO_TABLE = -1


class Nodes(NamedTuple):
    """All trees of a model. The arrays go by node, unless their comment says otherwise.

    Most splits send a bin left if `low <= bin <= high`. A split that no such range describes, such
    as one on a set of categories, sends a bin left if `tables[table_start + bin]` is 1.
    """

    roots: np.ndarray  # by tree: its first node; one more entry holds the number of nodes
    output: np.ndarray  # by tree: the model's output that it adds to
    feature: np.ndarray  # the feature that a split tests, or LEAF
    low: np.ndarray  # 0 if a missing value (bin 0) goes left, or else 1
    high: np.ndarray
    table_start: np.ndarray  # NO_TABLE for a split on a range
    tables: np.ndarray  # the tables of all splits, one after another
    right: np.ndarray  # a split's right child
    parent: np.ndarray
    depth: np.ndarray  # 0 for a root
    previous_edge: np.ndarray  # the nearest edge above that tests the same feature, or the root
    slot: np.ndarray  # the slot of the feature that the edge to this node tests
    slot_count: np.ndarray  # how many distinct features the path to the node tests
    value: np.ndarray  # what a leaf adds to the output
    cover: np.ndarray  # the weight of the training rows that reached the node


@helper
def goes_left(nodes: Nodes, split: int, bin_: int) -> bool:
    """Return whether the split sends this bin of its feature to its left child."""
    table_start = nodes.table_start[split]
    if table_start >= 0:
        return nodes.tables[table_start + bin_] > 0
    return (nodes.low[split] <= bin_) & (bin_ <= nodes.high[split])


@helper
def child_for(nodes: Nodes, split: int, bin_: int) -> int:
    """Return the child to which the split sends this bin of its feature."""
    return split + 1 if goes_left(nodes, split, bin_) else nodes.right[split]


class Preorder(NamedTuple):
    """The trees' nodes, numbered anew in preorder. All fields but the first are those of Nodes."""

    old_number: np.ndarray  # by new number
    roots: np.ndarray
    right: np.ndarray
    parent: np.ndarray
    depth: np.ndarray
    previous_edge: np.ndarray
    slot: np.ndarray
    slot_count: np.ndarray


def put_in_preorder(
    tree_starts: np.ndarray, feature: np.ndarray, left: np.ndarray, right: np.ndarray
) -> Preorder:
    """Return the preorder of trees whose nodes may be numbered in any order.

    `tree_starts` has each tree's root, and then the number of nodes. The other arrays go by node.
    Nodes that no path reaches, such as those left behind by pruning, are dropped.
    """
    node_count = len(feature)
    preorder = Preorder(
        old_number=np.zeros(node_count, np.int64),
        roots=np.zeros(len(tree_starts), np.int64),
        right=np.zeros(node_count, np.int32),
        parent=np.zeros(node_count, np.int32),
        depth=np.zeros(node_count, np.int32),
        previous_edge=np.zeros(node_count, np.int32),
        slot=np.zeros(node_count, np.int32),
        slot_count=np.zeros(node_count, np.int32),
    )
    stacked_node = np.zeros(node_count, np.int64)
    stacked_parent = np.zeros(node_count, np.int64)
    _number_nodes(tree_starts, feature, left, right, preorder, stacked_node, stacked_parent)

    reached_count = preorder.roots[-1]
    shortened = Preorder(*(array[:reached_count] for array in preorder))
    return shortened._replace(roots=preorder.roots)


@kernel
def _number_nodes(
    tree_starts: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    preorder: Preorder,
    stacked_node: np.ndarray,
    stacked_parent: np.ndarray,
) -> None:
    """Fill in `preorder` by a depth-first walk of each tree.

    The last two arrays are scratch: a stack of the nodes that wait for a new number, and the new
    number of each one's parent.
    """
    node = 0
    for tree in range(len(tree_starts) - 1):
        root = node
        stacked_node[0] = tree_starts[tree]
        stack_size = 1
        while stack_size:
            stack_size -= 1
            old_number = stacked_node[stack_size]
            preorder.old_number[node] = old_number
            preorder.previous_edge[node] = root
            if node > root:
                _attach_to_parent(preorder, feature, root, stacked_parent[stack_size], node)
            if feature[old_number] != LEAF:  # The left child goes on top, so that it comes next.
                stacked_node[stack_size] = right[old_number]
                stacked_node[stack_size + 1] = left[old_number]
                stacked_parent[stack_size] = node
                stacked_parent[stack_size + 1] = node
                stack_size += 2
            node += 1
        preorder.roots[tree + 1] = node


@helper
def _attach_to_parent(
    preorder: Preorder, feature: np.ndarray, root: int, split: int, node: int
) -> None:
    """Record the edge from `split` to `node`. These are new numbers; `feature` goes by old ones."""
    parent = preorder.parent
    old_number = preorder.old_number
    parent[node] = split
    preorder.depth[node] = preorder.depth[split] + 1
    preorder.right[split] = node  # The right child comes second, and overwrites the left one.

    tested = feature[old_number[split]]
    edge = split
    while edge != root and feature[old_number[parent[edge]]] != tested:
        edge = parent[edge]
    preorder.previous_edge[node] = edge
    if edge == root:  # The feature is new on this path, so it takes the next slot.
        preorder.slot[node] = preorder.slot_count[split]
        preorder.slot_count[node] = preorder.slot_count[split] + 1
    else:
        preorder.slot[node] = preorder.slot[edge]
        preorder.slot_count[node] = preorder.slot_count[split]

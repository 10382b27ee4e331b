"""Finds the rectangles into which a tree divides the plane of its two leading numeric features.

A split on any other feature cannot be drawn in that plane, so only its larger branch is followed.
A *box* is a rectangle as an array [axis, lower or upper end]. A *tone* is the number that decides a
colour: a prediction, or the index of a class.
"""

import numpy as np

from xaudit.core import seeds
from xaudit.explainers.tree.records import Partition, PartitionCell
from xaudit.explainers.tree.view import ROOT, TreeView, tone_of

_MAX_POINTS = 300
_MARGIN = 0.03  # the room around the plotted rows, as a share of their range
_LOWER = 0
_UPPER = 1


def partition(
    view: TreeView, splits: set[int], importance: dict[str, float], seed: int
) -> Partition | None:
    """Return the plane as the tree, pruned to `splits`, divides it, with a sample of its rows.

    Return None if there are no two numeric features, if the tree uses neither of them, or if no row
    has both.
    """
    columns = _leading_numeric_columns(view, importance)
    if len(columns) < 2:
        return None
    first, second = (view.schema.columns[column] for column in columns)
    coordinates = view.rows.X[:, columns]
    complete_rows = np.flatnonzero(~np.isnan(coordinates).any(axis=1))
    if importance[first.name] == 0 or len(complete_rows) == 0:
        return None

    plotted_rows = complete_rows[seeds.sample(len(complete_rows), _MAX_POINTS, seed, "partition")]
    frame = _frame_around(coordinates[plotted_rows])
    box_by_node, others_used = _divide(view, splits, columns, frame)

    predictions = view.predict(view.rows.X)
    cells = []
    for node, box in box_by_node.items():
        # The node lies on just one branch of any split on another feature, so its prediction may
        # be untypical of the box. The mean prediction for the rows in the box is shown instead.
        is_inside = _lie_in_box(coordinates, box, frame)
        if is_inside.any():
            weights = view.rows.weights[is_inside]
            prediction = np.average(predictions[is_inside], axis=0, weights=weights)
        else:
            prediction = view.values[node]
        cells.append(PartitionCell(x=tuple(box[0]), y=tuple(box[1]), tone=tone_of(prediction)))

    # The points are sorted, so that their order does not tell which rows of the file they are.
    plotted_rows = plotted_rows[np.lexsort(coordinates[plotted_rows].T)]
    targets = view.targets.reshape(len(view.rows), -1)
    points = [
        (first.value(x), second.value(y), tone_of(target))
        for (x, y), target in zip(coordinates[plotted_rows], targets[plotted_rows])
    ]
    return Partition(
        features=(first.name, second.name), cells=cells, points=points, others_used=others_used
    )


def _leading_numeric_columns(view: TreeView, importance: dict[str, float]) -> list[int]:
    """Return the columns of up to two numeric features that vary, the most important first."""
    numeric_columns = [
        column
        for column, feature in enumerate(view.schema.columns)
        if not feature.has_levels and len(view.rows.distribution(column).values) > 1
    ]
    numeric_columns.sort(key=lambda column: -importance[view.schema.names[column]])
    return numeric_columns[:2]


def _frame_around(coordinates: np.ndarray) -> np.ndarray:
    """Return the box that holds all the points [row, axis], with a margin."""
    low = coordinates.min(axis=0)
    high = coordinates.max(axis=0)
    margin = _MARGIN * np.where(high > low, high - low, 1)
    return np.column_stack([low - margin, high + margin])


def _divide(
    view: TreeView, splits: set[int], columns: list[int], frame: np.ndarray
) -> tuple[dict[int, np.ndarray], bool]:
    """Return the box of each leaf in the frame, and whether a split on another feature was met."""
    box_by_node = {}
    others_used = False
    node_weights = view.nodes.weighted_n_node_samples
    stack = [(ROOT, frame)]
    while stack:
        node, box = stack.pop()
        is_empty = (box[:, _LOWER] >= box[:, _UPPER]).any()
        if is_empty:
            continue
        if node not in splits:
            box_by_node[node] = box
            continue

        left, right = view.branches(node)
        if view.column(node) in columns:
            axis = columns.index(view.column(node))
            # A split without a threshold sends every value that is not missing to the left.
            threshold = np.inf if left.clause.up_to is None else left.clause.up_to
            left_box, right_box = _cut_box(box, axis, threshold)
            stack += [(left.child, left_box), (right.child, right_box)]
        else:
            others_used = True
            larger_child = max(left.child, right.child, key=lambda child: node_weights[child])
            stack.append((larger_child, box))
    return box_by_node, others_used


def _cut_box(box: np.ndarray, axis: int, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the parts of a box below and above a threshold. Either of them may be empty."""
    cut = np.clip(threshold, box[axis, _LOWER], box[axis, _UPPER])
    below = box.copy()
    below[axis, _UPPER] = cut
    above = box.copy()
    above[axis, _LOWER] = cut
    return below, above


def _lie_in_box(coordinates: np.ndarray, box: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Return which points [row, axis] lie in a box, which extends outwards at the frame's edges."""
    ends = np.where(box == frame, [-np.inf, np.inf], box)
    is_within_ends = (coordinates > ends[:, _LOWER]) & (coordinates <= ends[:, _UPPER])
    return is_within_ends[:, 0] & is_within_ends[:, 1]

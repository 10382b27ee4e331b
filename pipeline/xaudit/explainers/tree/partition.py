"""How a tree divides the plane of its two leading numeric features."""

import numpy as np

from xaudit.core import seeds
from xaudit.explainers.tree.records import Partition, PartitionCell
from xaudit.explainers.tree.view import TreeView

_POINTS = 300


def partition(
    view: TreeView, splits: set[int], importance: dict[str, float], seed: int
) -> Partition | None:
    schema, X = view.schema, view.rows.X
    numeric = [
        at
        for at, feature in enumerate(schema.columns)
        if not feature.has_levels and len(view.rows.distribution(at).values) > 1
    ]
    plane = sorted(numeric, key=lambda at: -importance[schema.names[at]])[:2]
    complete = np.flatnonzero(~np.isnan(X[:, plane]).any(axis=1))
    if len(plane) < 2 or not importance[schema.names[plane[0]]] or not len(complete):
        return None
    shown = complete[seeds.sample(len(complete), _POINTS, seed, "partition")]
    low, high = X[shown][:, plane].min(axis=0), X[shown][:, plane].max(axis=0)
    border = 0.03 * np.where(high > low, high - low, 1)
    cells, others_used, predicted = [], False, view.predict(X)

    def tone(node: int, box: np.ndarray) -> float:
        """One branch of a split on another feature can run against the region as a whole."""
        ends = np.where(box == np.c_[low - border, high + border], [-np.inf, np.inf], box)
        inside = ((X[:, plane] > ends[:, 0]) & (X[:, plane] <= ends[:, 1])).all(axis=1)
        if not inside.any():
            return view.tone(node)
        mean = np.average(predicted[inside], axis=0, weights=view.rows.weights[inside])
        return float(mean[0] if len(mean) == 1 else mean.argmax())

    stack = [(0, np.column_stack([low - border, high + border]))]
    while stack:
        node, box = stack.pop()
        if (box[:, 0] >= box[:, 1]).any():
            continue
        if node not in splits:
            cells.append(PartitionCell(x=tuple(box[0]), y=tuple(box[1]), tone=tone(node, box)))
            continue
        children = [int(view.left[node]), int(view.right[node])]
        if view.column(node) not in plane:
            others_used = True
            stack.append((max(children, key=view.nodes.weighted_n_node_samples.__getitem__), box))
            continue
        axis, cut = plane.index(view.column(node)), view.sides(node)[0].up_to
        for child, end in zip(children, (1, 0)):
            part = box.copy()
            part[axis, end] = np.clip(np.inf if cut is None else cut, *box[axis])
            stack.append((child, part))

    targets = view.targets.reshape(len(X), -1)[shown]
    tones = targets[:, 0] if targets.shape[1] == 1 else targets.argmax(axis=1)
    first, second = (schema.columns[at] for at in plane)
    order = np.lexsort(X[shown][:, plane].T)
    return Partition(
        features=(first.name, second.name),
        cells=cells,
        points=[
            (first.value(x), second.value(y), float(tone))
            for (x, y), tone in zip(X[shown][:, plane][order], tones[order])
        ],
        others_used=others_used,
    )

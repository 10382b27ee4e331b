"""How often a tree's top splits come back when it is grown again on resampled rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from xaudit import seeds
from xaudit.evaluate import bootstrap
from xaudit.explain.tree.view import TreeView
from xaudit.results.trees import Recurrence

_MOST_CELLS = 2**22
_PLACES = ("First split", "Second split, left", "Second split, right")


@dataclass(frozen=True)
class Instability:
    rows: int
    recurrences: list[Recurrence]
    root_features: dict[str, float]


def measure(view: TreeView, refits: int, seed: int) -> Instability:
    """A split recurs if a refit tests the same feature, or level, at the same place."""
    picked = seeds.sample(len(view.rows), _MOST_CELLS // len(view.encoder.inputs), seed, "refits")
    rows = view.rows.take(picked)
    design, targets = view.encoder(rows.X), view.targets[picked]
    inputs = _splittable(view, design)
    design = np.asfortranarray(design[:, inputs], np.float32)
    depth = min(view.estimator.max_depth or 2, 2)
    generator, tops = seeds.generator(seed, "instability"), []
    for batch in bootstrap.weights(rows, refits, generator):
        for weights in batch:
            refit = clone(view.estimator)
            refit.set_params(max_depth=depth, random_state=int(generator.integers(2**31)))
            nodes = refit.fit(design, targets, sample_weight=weights).tree_
            tops.append({place: inputs[nodes.feature[node]] for place, node in _top(nodes).items()})
    roots = Counter(view.encoder.inputs[top[_PLACES[0]]].feature for top in tops if top)
    return Instability(
        rows=len(rows),
        recurrences=[
            Recurrence(
                place=place,
                split=view.worded(view.sides(node)[0]).text,
                share=sum(top.get(place) == view.nodes.feature[node] for top in tops) / refits,
            )
            for place, node in _top(view.nodes).items()
        ],
        root_features={name: times / refits for name, times in roots.most_common()},
    )


def _splittable(view: TreeView, design: np.ndarray) -> np.ndarray:
    """The inputs but for levels too rare to fill a leaf, unless a setting counts the inputs."""
    tree = view.estimator
    least = tree.min_samples_leaf * (len(design) if tree.min_samples_leaf < 1 else 1)
    rare = (design.sum(axis=0) < least) & [spec.role == "level" for spec in view.encoder.inputs]
    counted = tree.max_features is not None or tree.monotonic_cst is not None
    return np.arange(len(rare)) if counted or rare.all() else np.flatnonzero(~rare)


def _top(nodes: Any) -> dict[str, int]:
    found = (0, nodes.children_left[0], nodes.children_right[0])
    return {
        place: int(node)
        for place, node in zip(_PLACES, found)
        if node >= 0 and nodes.children_left[node] >= 0
    }

"""How often a tree's top splits come back when it is grown again on resampled rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaudit.core import seeds
from xaudit.explainers.tree.records import Recurrence
from xaudit.explainers.tree.view import TreeView
from xaudit.metrics import bootstrap
from xaudit.models.trees.flat import LEAF

_MOST_CELLS = 2**22
_PLACES = ("First split", "Second split, left", "Second split, right")
Top = tuple[int, int, int]  # the input tested at the root, on its left and on its right, or LEAF


@dataclass(frozen=True)
class Instability:
    rows: int
    recurrences: list[Recurrence]
    root_features: dict[str, float]


def measure(view: TreeView, refits: int, seed: int) -> Instability:
    """A split recurs if a refit tests the same feature, or level, at the same place."""
    picked = seeds.sample(len(view.rows), _MOST_CELLS // len(view.encoder.inputs), seed, "refits")
    rows = view.rows.take(picked)
    design = view.encoder(rows.X).astype(np.float32)
    regrown = partial(refit, view.estimator, design, view.targets[picked])
    generator = seeds.generator(seed, "instability")
    batches = bootstrap.weights(rows, refits, generator)
    tops = [regrown(weights, generator) for batch in batches for weights in batch]
    roots = Counter(view.encoder.inputs[root].feature for root, _, _ in tops if root != LEAF)
    return Instability(
        rows=len(rows),
        recurrences=list(_recurrences(view, design, tops)) if view.splits else [],
        root_features={name: times / refits for name, times in roots.most_common()},
    )


def refit(
    tree: Any,
    design: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> Top:
    """Grows the top two levels again, with the tree's own settings. The generator breaks ties."""
    top = {"max_depth": min(tree.max_depth or 2, 2), "random_state": int(generator.integers(2**31))}
    nodes = type(tree)(**tree.get_params() | top).fit(design, y, sample_weight=weights).tree_
    root, left, right = (
        nodes.feature[node] if node >= 0 and nodes.children_left[node] >= 0 else LEAF
        for node in (0, nodes.children_left[0], nodes.children_right[0])
    )
    return root, left, right


def _recurrences(view: TreeView, design: np.ndarray, tops: list[Top]) -> Iterator[Recurrence]:
    own = view.nodes.feature
    at_root = _same_test(view, own[0], design, np.arange(len(design)))
    if view.encoder.inputs[own[0]].role == "level":  # testing the other level swaps the sides
        tops = [(a, c, b) if a in at_root - {own[0]} else (a, b, c) for a, b, c in tops]
    reaches = view.estimator.decision_path(design)
    for at, node in enumerate((0, view.left[0], view.right[0])):
        if node in view.splits:
            same = _same_test(view, own[node], design, reaches[:, [node]].nonzero()[0])
            yield Recurrence(
                place=_PLACES[at],
                split=view.worded(view.sides(node)[0]).text,
                share=sum(top[at] in same for top in tops) / len(tops),
            )


def _same_test(view: TreeView, own: int, design: np.ndarray, rows: np.ndarray) -> set[int]:
    """The inputs of the same feature. Of its levels, only one that is all the rest of `rows`."""
    inputs = view.encoder.inputs
    kin = {at for at, spec in enumerate(inputs) if spec.feature == inputs[own].feature}
    if inputs[own].role != "level":
        return kin
    return {own} | {at for at in kin if (design[rows, at] != design[rows, own]).all()}

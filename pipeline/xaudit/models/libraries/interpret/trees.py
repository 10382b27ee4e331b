"""Converts an explainable boosting machine to an `Ensemble`, with one tree for each of its terms.

A term is a table of scores over the bins of one feature, or of a pair. Bin 0 is for a missing
value, and the last bin for a level that training did not have. Here each feature's values are laid
out in a line of *cells*, with the missing value first, and the term's tree halves those lines until
one cell of each is left.
"""

from typing import Any, NamedTuple

import numpy as np

from xaudit.models.trees.flat import LEAF, Ensemble, Tree, Unsupported
from xaudit.models.trees.links import Link

_LINKS: dict[str, Link] = {
    "identity": "identity",
    "logit": "sigmoid",
    "mlogit": "softmax",
    "log": "exp",
}
_BELOW_EVERY_NUMBER = -1e300
_UNSEEN = -1  # This is the position of the last bin, and the code of a text that it takes.


class _Cells(NamedTuple):
    """The line of cells of one feature."""

    ends: np.ndarray  # the highest value in each cell but the last
    bins: np.ndarray  # each cell's bin in the term's table


def convert(model: Any) -> Ensemble:
    """Return the model as an Ensemble, or raise Unsupported if that cannot be exact."""
    if model.link_ not in _LINKS:
        raise Unsupported(f"its link is {model.link_}")
    offset = np.atleast_1d(np.asarray(model.intercept_, float))
    trees = []
    for columns, scores, weights in zip(
        model.term_features_, model.term_scores_, model.bin_weights_
    ):
        # A feature may have coarser bins in a pair than on its own.
        lines = [_cells(model.bins_[column][: len(columns)][-1]) for column in columns]
        in_cells = np.ix_(*(line.bins for line in lines))
        by_output = scores.reshape(*weights.shape, len(offset))
        trees += _trees(columns, lines, by_output[in_cells], weights[in_cells])
    return Ensemble(trees, offset, _LINKS[model.link_])


def inputs(model: Any, design: Any, columns: np.ndarray) -> np.ndarray:
    """Return these columns of the model's inputs as numbers. A text is its level's position."""
    import pandas as pd  # It is slow to import, and most commands do not need it.

    frame = pd.DataFrame(design.toarray() if hasattr(design, "toarray") else design)
    numbers = np.empty((len(frame), len(columns)), order="F")
    for position, column in enumerate(columns):
        values = frame.iloc[:, column]
        levels = model.bins_[column][0]
        if isinstance(levels, dict) and _as_numbers(levels) is None:
            codes = pd.Index(list(levels)).get_indexer(values.astype(str))
            numbers[:, position] = np.where(values.isna(), np.nan, codes)
        else:
            numbers[:, position] = values.astype(object).to_numpy(float, na_value=np.nan)
    return numbers


def _as_numbers(levels: dict[str, int]) -> np.ndarray | None:
    try:
        return np.array([float(level) for level in levels])
    except ValueError:
        return None


def _cells(bins: dict[str, int] | np.ndarray) -> _Cells:
    """Return the cells of a feature that has these levels, or whose bins begin at these cuts."""
    if not isinstance(bins, dict):
        ends = np.nextafter(bins, -np.inf)
        return _Cells(np.r_[_BELOW_EVERY_NUMBER, ends], np.arange(len(bins) + 2))
    bin_of_level = np.array(list(bins.values()), int)
    numbers = _as_numbers(bins)
    if numbers is None:
        ends = np.arange(_UNSEEN, len(bins) - 1) + 0.5
        return _Cells(np.r_[_BELOW_EVERY_NUMBER, ends], np.r_[0, _UNSEEN, bin_of_level])
    # Each level is a cell of a single number, and any number between two levels is unseen.
    order = np.argsort(numbers)
    ends = np.column_stack([np.nextafter(numbers, -np.inf), numbers])[order].ravel()
    cell_bins = np.column_stack([np.full(len(bins), _UNSEEN), bin_of_level[order]]).ravel()
    return _Cells(np.r_[_BELOW_EVERY_NUMBER, ends], np.r_[0, cell_bins, _UNSEEN])


def _trees(
    columns: tuple[int, ...], lines: list[_Cells], scores: np.ndarray, weights: np.ndarray
) -> list[Tree]:
    """Return a tree for each output of a term. `scores` is [cell of each feature..., output]."""
    # A node holds the cells from `firsts` up to `stops`, both [node, feature]. The nodes are made
    # one depth at a time, and a right child directly follows its sibling.
    firsts = np.zeros((1, len(lines)), int)
    stops = np.array([weights.shape])
    depths = []
    while len(firsts):
        is_wide = stops - firsts > 1
        features = np.where(is_wide.any(axis=1), is_wide.argmax(axis=1), LEAF)
        middles = (firsts + stops)[np.arange(len(firsts)), features] // 2
        depths.append((firsts, features, middles))
        splits = np.flatnonzero(features != LEAF)
        firsts = firsts[splits].repeat(2, axis=0)
        stops = stops[splits].repeat(2, axis=0)
        left_children = 2 * np.arange(len(splits))
        stops[left_children, features[splits]] = middles[splits]
        firsts[left_children + 1, features[splits]] = middles[splits]

    firsts, features, middles = map(np.concatenate, zip(*depths))
    is_split = features != LEAF
    left = np.where(is_split, 2 * np.cumsum(is_split) - 1, LEAF)
    right = np.where(is_split, left + 1, LEAF)
    threshold = np.zeros(len(features))
    for feature, line in enumerate(lines):
        threshold[features == feature] = line.ends[middles[features == feature] - 1]
    cover = weights[tuple(firsts.T)]
    for _ in depths:  # Each round settles the sums of one more depth, from the leaves up.
        cover = np.where(is_split, cover[left] + cover[right], cover)
    column = np.append(columns, LEAF)[features]
    values = scores[tuple(firsts.T)] * ~is_split[:, None]
    missing_left = np.ones(len(features), bool)
    return [
        Tree(column, threshold, missing_left, left, right, value, cover, output)
        for output, value in enumerate(values.T)
    ]

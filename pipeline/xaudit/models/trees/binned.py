"""An ensemble on the user's features, with values replaced by bins. This is what kernels see.

An estimator's inputs are made from the user's features: by filling in missing values, by encoding
categories, or by rescaling. Here each split on an input is restated as a split on its feature.

Bin 0 is for a missing value. A number's bin is 1 plus how many of the model's thresholds on that
feature lie below it, and a level's bin is 1 plus its code. All values in a bin take the same path
through every tree.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xaudit.models.trees.flat import LEAF, ZERO, Ensemble, Tree, Unsupported
from xaudit.models.trees.jit import kernel

_MAX_TABLE_BYTES = 2**27
_NO_TABLE = -1
_SMALLEST_COVER = 1e-100  # SHAP divides by covers.


@dataclass(frozen=True)
class InputSource:
    """How one input of the estimator is made from a feature.

    By default the input is the feature's number, with `fill` for a missing value. With `by_bin` it
    is looked up: by the level of a category, or by the interval of `edges` that a number is in.
    """

    feature: int
    by_bin: np.ndarray | None = None  # the input for a missing value, and then for each bin
    fill: float = np.nan
    flags_missing: bool = False  # whether the input only says that the feature is missing
    edges: np.ndarray | None = None

    @property
    def rises(self) -> bool:
        """Return whether the input never falls as the feature rises, so thresholds carry over."""
        if self.by_bin is None:
            return True
        if self.edges is None:
            return False
        inputs = self.by_bin[1:]
        return bool((inputs >= np.append(-np.inf, inputs[:-1])).all())


Source = InputSource


class Nodes(NamedTuple):
    """All trees as arrays by node, in preorder, so that node + 1 is a split's left child.

    Most splits send a bin left if `low <= bin <= high`. One that no such range describes has a
    `table_start` other than -1, and sends a bin left if `tables[table_start + bin]` is 1.

    An edge is known by the node that it leads to, and it tests the feature of that node's parent.
    """

    roots: np.ndarray  # each tree's first node, and then the number of nodes
    output: np.ndarray  # by tree
    feature: np.ndarray  # LEAF for a leaf
    low: np.ndarray  # 0 if a missing value goes left, or else 1
    high: np.ndarray
    table_start: np.ndarray
    tables: np.ndarray
    right: np.ndarray
    parent: np.ndarray
    depth: np.ndarray
    previous_edge: np.ndarray  # the nearest edge above that tests the same feature, or the root
    slot: np.ndarray  # the position of the edge's feature among the path's distinct features
    slot_count: np.ndarray  # how many distinct features the path to the node tests
    value: np.ndarray
    cover: np.ndarray


class Forest:
    """An ensemble as Nodes, with the bins of each feature."""

    def __init__(self, ensemble: Ensemble, sources: list[InputSource], features: int) -> None:
        """Take a source for each of the estimator's inputs, and the number of features."""
        self.ensemble = ensemble
        self.outputs = len(ensemble.offset)
        self.edges: dict[int, np.ndarray] = {}  # where the bins meet, for each numeric feature
        self.widths = np.full(features, 2)  # each feature's number of bins
        trees = ensemble.trees
        tree_starts = np.cumsum([0, *(len(tree.column) for tree in trees)])

        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in trees])

        # LEAF is -1, so here and below a leaf picks the extra entry at the end of a list.
        column = joined("column")
        feature = np.array([*(source.feature for source in sources), LEAF])[column]
        threshold, missing_left = _splits_on_features(
            sources, column, joined("threshold"), joined("missing_left")
        )
        highest_left_bin = self._learn_bins(sources, feature, threshold)
        table_start, tables = self._tabulate_splits(tree_starts, sources)

        first_of_tree = np.repeat(tree_starts[:-1], np.diff(tree_starts))
        left = joined("left") + first_of_tree
        right = joined("right") + first_of_tree
        order, roots, paths = _preorder(tree_starts, feature, left, right)
        new_right, parent, depth, previous_edge, slot, slot_count = paths
        self.nodes = Nodes(
            roots=roots,
            output=np.array([tree.output for tree in trees]),
            feature=feature[order].astype(np.int32),
            low=(~missing_left[order]).astype(np.uint32),
            high=highest_left_bin[order],
            table_start=table_start[order],
            tables=tables,
            right=new_right,
            parent=parent,
            depth=depth,
            previous_edge=previous_edge,
            slot=slot,
            slot_count=slot_count,
            value=joined("value")[order],
            cover=np.maximum(joined("cover")[order], _SMALLEST_COVER),
        )

    def bin(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return the bin of each of these values of a feature."""
        edges = self.edges.get(feature)
        if edges is None:
            return np.fmax(values + 1, 0).astype(np.uint32)  # fmax turns NaN into 0.
        bins = np.searchsorted(edges, values).astype(np.uint32) + 1
        return bins * ~np.isnan(values)

    def bins(self, X: np.ndarray) -> np.ndarray:
        """Return the bins [feature, row] of X [row, feature]. An unused feature's are all 0."""
        bins = np.zeros(X.shape[::-1], np.uint32)
        for feature in self.used:
            bins[feature] = self.bin(feature, X[:, feature])
        return bins

    def goes_left(self, node: int) -> np.ndarray:
        """Return for each bin of the node's feature whether it goes to the left child."""
        nodes = self.nodes
        bins = np.arange(self.widths[nodes.feature[node]])
        if nodes.table_start[node] != _NO_TABLE:
            return nodes.tables[nodes.table_start[node] + bins] > 0
        return (nodes.low[node] <= bins) & (bins <= nodes.high[node])

    def margin(self, leaf_sums: np.ndarray) -> np.ndarray:
        """Return the margins for sums of leaf values [..., output]."""
        return leaf_sums / self.ensemble.divisor + self.ensemble.offset

    @cached_property
    def used(self) -> list[int]:
        """Return the features that some split tests."""
        return np.unique(self.nodes.feature[self.nodes.feature != LEAF]).tolist()

    def _learn_bins(
        self, sources: list[InputSource], feature: np.ndarray, threshold: np.ndarray
    ) -> np.ndarray:
        """Fill in `edges` and `widths`, and return the highest bin that goes left at each node."""
        category_widths = {
            source.feature: len(source.by_bin)
            for source in sources
            if source.by_bin is not None and source.edges is None
        }
        # Besides the thresholds, bins must part wherever a looked-up input changes, and around 0
        # if some split treats that as missing.
        further_edges: dict[int, np.ndarray] = {}
        around_zero = np.array([np.nextafter(-ZERO, -1), ZERO])
        for tree in self.ensemble.trees:
            for node in tree.zero_is_missing:
                further_edges[sources[tree.column[node]].feature] = around_zero
        for source in sources:
            if source.edges is not None:
                further_edges[source.feature] = source.edges

        highest_left_bin = np.zeros(len(feature), np.uint32)
        by_feature = np.argsort(feature, kind="stable")
        starts = np.searchsorted(feature[by_feature], np.arange(len(self.widths) + 1))
        for index in range(len(self.widths)):
            if index in category_widths:
                self.widths[index] = category_widths[index]
                continue
            splits = by_feature[starts[index] : starts[index + 1]]
            edges = np.unique(np.r_[threshold[splits], further_edges.get(index, [])])
            self.edges[index] = edges
            self.widths[index] = len(edges) + 2
            highest_left_bin[splits] = np.searchsorted(edges, threshold[splits]) + 1
        return highest_left_bin

    def _tabulate_splits(
        self, tree_starts: np.ndarray, sources: list[InputSource]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `table_start` and the `tables` of Nodes, in the trees' own order of nodes."""
        needs_table = np.array([*(not source.rises for source in sources), False])
        table_start = np.full(tree_starts[-1], _NO_TABLE)
        tables = _SplitTables(sources, self.edges)
        for tree, first_node in zip(self.ensemble.trees, tree_starts):
            special = sorted({*tree.zero_is_missing, *tree.listed})
            plain = np.setdiff1d(np.flatnonzero(needs_table[tree.column]), special).astype(int)
            # A deep tree repeats the same few splits on its one-hot columns, so each is looked up
            # only once. A complex number holds a whole split, which lets np.unique compare them.
            splits = (2 * tree.column[plain] + tree.missing_left[plain]).astype(complex)
            splits.imag = tree.threshold[plain]
            _, first, inverse = np.unique(splits, return_index=True, return_inverse=True)
            starts = np.array([tables.start_for(tree, node) for node in plain[first]], int)
            table_start[first_node + plain] = starts[inverse]
            for node in special:
                table_start[first_node + node] = tables.start_for(tree, node)
        return table_start, tables.joined()


class _SplitTables:
    """Tables of which bins go left at a split, one after another. Equal tables are stored once."""

    def __init__(self, sources: list[InputSource], edges: dict[int, np.ndarray]) -> None:
        self._sources = sources
        self._edges = edges
        self._size = 0
        self._start_by_table: dict[bytes, int] = {}
        self._start_by_split: dict[tuple, int] = {}

    def start_for(self, tree: Tree, node: int) -> int:
        """Return where the table of this split starts, and add the table if it is new."""
        split = (
            tree.column[node],
            tree.missing_left[node],
            node in tree.zero_is_missing,
            tree.listed[node].tobytes() if node in tree.listed else tree.threshold[node],
        )
        if split not in self._start_by_split:
            inputs = self._input_by_bin(self._sources[tree.column[node]])
            self._start_by_split[split] = self._add(tree.goes_left(node, inputs).tobytes())
        return self._start_by_split[split]

    def joined(self) -> np.ndarray:
        """Return all tables as one array, which is never empty."""
        return np.frombuffer(b"".join(self._start_by_table) or b"\0", np.uint8).copy()

    def _add(self, table: bytes) -> int:
        if table not in self._start_by_table:
            self._start_by_table[table] = self._size
            self._size += len(table)
        if self._size > _MAX_TABLE_BYTES:
            raise Unsupported("it splits too many values in too many ways")
        return self._start_by_table[table]

    def _input_by_bin(self, source: InputSource) -> np.ndarray:
        """Return the input's value for each of the forest's bins of its feature."""
        if source.by_bin is None:
            return np.r_[source.fill, self._edges[source.feature], np.inf]
        if source.edges is None:
            return source.by_bin
        upper_ends = np.append(self._edges[source.feature], np.inf)
        return source.by_bin[np.append(0, np.searchsorted(source.edges, upper_ends) + 1)]


def _splits_on_features(
    sources: list[InputSource], column: np.ndarray, threshold: np.ndarray, missing_left: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's threshold on the feature itself, and whether a missing one goes left."""
    fills = [source.fill if source.by_bin is None else source.by_bin[0] for source in sources]
    fill = np.array([*fills, np.nan])[column]
    missing_left = np.where(np.isnan(fill), missing_left, fill <= threshold)
    # A split on a missing-value flag sends every number left, and a missing value right.
    tests_flag = np.array([*(source.flags_missing for source in sources), False])[column]
    missing_left &= ~tests_flag
    threshold = np.where(tests_flag, np.inf, threshold)
    for index, source in enumerate(sources):
        if source.by_bin is None or source.edges is None:
            continue
        splits = column == index
        if source.rises:
            bins_going_left = np.searchsorted(source.by_bin[1:], threshold[splits], "right")
            threshold[splits] = np.r_[-np.inf, source.edges, np.inf][bins_going_left]
        else:  # These splits get tables, so their thresholds need not part any bins.
            threshold[splits] = np.inf
    return threshold, missing_left


def _preorder(
    tree_starts: np.ndarray, feature: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the reachable nodes in preorder, the `roots` of Nodes, and six more of its arrays.

    Those six are `right`, `parent`, `depth`, `previous_edge`, `slot` and `slot_count`.
    """
    order = np.zeros(len(feature), np.int64)
    roots = np.zeros(len(tree_starts), np.int64)
    paths = np.zeros((6, len(feature)), np.int32)
    stack = np.zeros((2, len(feature)), np.int64)
    _lay_out(tree_starts, feature, left, right, order, roots, paths, stack)
    reachable = roots[-1]
    return order[:reachable], roots, paths[:, :reachable].copy()


@kernel
def _lay_out(
    tree_starts: np.ndarray,
    feature: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    order: np.ndarray,
    roots: np.ndarray,
    paths: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Fill in `order`, `roots` and `paths` by a depth-first walk of each tree.

    `feature`, `left` and `right` go by the old numbers of nodes, and `order` maps new to old.
    """
    new_right = paths[0]
    parent = paths[1]
    depth = paths[2]
    previous_edge = paths[3]
    slot = paths[4]
    slot_count = paths[5]
    stacked_node = stack[0]
    stacked_parent = stack[1]
    node = 0
    for tree in range(len(tree_starts) - 1):
        root = node
        stacked_node[0] = tree_starts[tree]
        stack_size = 1
        while stack_size:
            stack_size -= 1
            old_node = stacked_node[stack_size]
            split = stacked_parent[stack_size]
            order[node] = old_node
            previous_edge[node] = root
            if node > root:
                parent[node] = split
                depth[node] = depth[split] + 1
                new_right[split] = node  # The right child comes last, so it is the one that stays.
                edge = split
                while edge != root and feature[order[parent[edge]]] != feature[order[split]]:
                    edge = parent[edge]
                previous_edge[node] = edge
                if edge == root:
                    slot[node] = slot_count[split]
                    slot_count[node] = slot_count[split] + 1
                else:
                    slot[node] = slot[edge]
                    slot_count[node] = slot_count[split]
            if feature[old_node] != LEAF:
                stacked_node[stack_size] = right[old_node]
                stacked_node[stack_size + 1] = left[old_node]
                stacked_parent[stack_size] = node
                stacked_parent[stack_size + 1] = node
                stack_size += 2
            node += 1
        roots[tree + 1] = node

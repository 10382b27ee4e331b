"""A tree ensemble restated on the user's features, with bins in the place of values.

An estimator's inputs are made from the user's features: by filling in missing values, by encoding
categories, or by rescaling. Here each split on an input is restated as a split on its feature, so
that the kernels need to know nothing of those steps.

A bin is a small integer that stands for all values of a feature that take the same path through
every tree. Bin 0 is for a missing value. A number's bin is 1 plus how many of the model's
thresholds on that feature lie below it, and a category's bin is 1 plus its code.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xaudit.models.trees.flat import LEAF, ZERO, Ensemble, Tree, Unsupported
from xaudit.models.trees.nodes import NO_TABLE, Nodes, put_in_preorder

_MAX_TABLE_BYTES = 2**27  # This is 128 MiB.
_SMALLEST_COVER = 1e-100  # Path-dependent SHAP divides by covers, so none may be 0.


@dataclass(frozen=True)
class InputSource:
    """How one input of the estimator is made from a feature.

    By default the input is the feature's number, with `fill` for a missing value. With `by_bin` it
    is looked up: by the code of a category, or by the interval of `edges` that a number is in.
    """

    feature: int
    by_bin: np.ndarray | None = None  # the input for a missing value, then by code or by interval
    fill: float = np.nan  # NaN if a missing value stays missing
    flags_missing: bool = False  # whether the input only says that the feature is missing
    edges: np.ndarray | None = None  # where the intervals meet; each includes its upper end

    @property
    def keeps_order(self) -> bool:
        """Return whether the input never falls as the feature rises.

        A threshold on such an input is also a threshold on the feature.
        """
        if self.by_bin is None:
            return True
        if self.edges is None:
            return False
        inputs = self.by_bin[1:]
        previous_inputs = np.append(-np.inf, inputs[:-1])
        return bool((inputs >= previous_inputs).all())

    @property
    def if_missing(self) -> float:
        """Return the input for a missing value of the feature, which may itself be NaN."""
        return self.fill if self.by_bin is None else self.by_bin[0]


class Forest:
    """A tree ensemble as the `nodes` that kernels take, with the bins of each feature."""

    def __init__(self, ensemble: Ensemble, sources: list[InputSource], features: int) -> None:
        """Take a source for each of the estimator's inputs, and the number of features."""
        self.ensemble = ensemble
        self.outputs = len(ensemble.offset)  # the number of the model's outputs
        self.edges: dict[int, np.ndarray] = {}  # where the bins meet, for each numeric feature
        self.widths = np.full(features, 2)  # each feature's number of bins
        self.nodes = self._build_nodes(sources)

    def bin(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return the bin of each of these values of a feature."""
        edges = self.edges.get(feature)
        if edges is None:  # The values are the codes of categories.
            return np.fmax(values + 1, 0).astype(np.uint32)  # fmax turns NaN into 0.
        bins = np.searchsorted(edges, values).astype(np.uint32) + 1
        return bins * ~np.isnan(values)  # A missing value gets bin 0.

    def bins(self, X: np.ndarray) -> np.ndarray:
        """Return the bins [feature, row] of X [row, feature]. An unused feature's are all 0."""
        row_count, feature_count = X.shape
        bins = np.zeros((feature_count, row_count), np.uint32)
        for feature in self.used:
            bins[feature] = self.bin(feature, X[:, feature])
        return bins

    def margin(self, leaf_sums: np.ndarray) -> np.ndarray:
        """Return the margins, or raw scores, for sums of leaf values [..., output]."""
        return leaf_sums / self.ensemble.divisor + self.ensemble.offset

    @cached_property
    def used(self) -> list[int]:
        """Return the features that some split tests."""
        return np.unique(self.nodes.feature[self.nodes.feature != LEAF]).tolist()

    @cached_property
    def most_path_features(self) -> np.ndarray:
        """Return for each tree the most distinct features that one of its paths tests."""
        return np.maximum.reduceat(self.nodes.slot_count, self.nodes.roots[:-1])

    def _build_nodes(self, sources: list[InputSource]) -> Nodes:
        """Return the trees as Nodes, and fill in `edges` and `widths` on the way."""
        trees = self.ensemble.trees
        node_counts = [len(tree.column) for tree in trees]
        tree_starts = np.cumsum([0, *node_counts])

        def of_all_trees(field: str) -> np.ndarray:
            """Return one of a Tree's arrays for all trees, one after another."""
            return np.concatenate([getattr(tree, field) for tree in trees])

        column = of_all_trees("column")
        feature = _by_node([source.feature for source in sources], column, for_leaf=LEAF)
        threshold, missing_left = _splits_on_features(
            sources, column, of_all_trees("threshold"), of_all_trees("missing_left")
        )
        highest_left_bin = self._learn_bins(sources, feature, threshold)
        table_start, tables = self._tabulate_splits(tree_starts, sources)

        start_of_tree = np.repeat(tree_starts[:-1], node_counts)
        left = of_all_trees("left") + start_of_tree
        right = of_all_trees("right") + start_of_tree
        preorder = put_in_preorder(tree_starts, feature, left, right)
        order = preorder.old_number
        return Nodes(
            roots=preorder.roots,
            output=np.array([tree.output for tree in trees]),
            feature=feature[order].astype(np.int32),
            # The bins from `low` to `high` go left. Bin 0 holds the missing values.
            low=np.where(missing_left[order], 0, 1).astype(np.uint32),
            high=highest_left_bin[order],
            table_start=table_start[order],
            tables=tables,
            right=preorder.right,
            parent=preorder.parent,
            depth=preorder.depth,
            previous_edge=preorder.previous_edge,
            slot=preorder.slot,
            slot_count=preorder.slot_count,
            value=of_all_trees("value")[order],
            cover=np.maximum(of_all_trees("cover")[order], _SMALLEST_COVER),
        )

    def _learn_bins(
        self, sources: list[InputSource], node_feature: np.ndarray, threshold: np.ndarray
    ) -> np.ndarray:
        """Fill in `edges` and `widths`, and return the highest bin that goes left at each node."""
        category_widths = {}
        for source in sources:
            if source.by_bin is not None and source.edges is None:
                category_widths[source.feature] = len(source.by_bin)
        further_edges = _edges_besides_thresholds(self.ensemble.trees, sources)

        feature_count = len(self.widths)
        nodes_by_feature = np.argsort(node_feature, kind="stable")
        starts = np.searchsorted(node_feature[nodes_by_feature], np.arange(feature_count + 1))
        highest_left_bin = np.zeros(len(node_feature), np.uint32)
        for feature in range(feature_count):
            if feature in category_widths:
                self.widths[feature] = category_widths[feature]
                continue
            splits = nodes_by_feature[starts[feature] : starts[feature + 1]]
            edges = np.unique(np.r_[threshold[splits], further_edges.get(feature, [])])
            self.edges[feature] = edges
            # A bin ends at each edge. One more lies above all edges, and one is for missing values.
            self.widths[feature] = len(edges) + 2
            highest_left_bin[splits] = np.searchsorted(edges, threshold[splits]) + 1
        return highest_left_bin

    def _tabulate_splits(
        self, tree_starts: np.ndarray, sources: list[InputSource]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `table_start` and the `tables` of Nodes, in the trees' own order of nodes.

        A split needs a table if it has a rule other than a threshold: it lists categories, or
        treats 0 as missing. It also needs one if its threshold is on an input that does not keep
        the feature's order, such as a one-hot column.
        """
        # The last entry is for the leaves, whose column is -1.
        is_unordered = np.array([*(not source.keeps_order for source in sources), False])
        table_start = np.full(tree_starts[-1], NO_TABLE)
        tables = _SplitTables(sources, self.edges)
        for tree, first_node in zip(self.ensemble.trees, tree_starts):
            with_other_rule = sorted({*tree.zero_is_missing, *tree.listed})
            on_unordered = np.flatnonzero(is_unordered[tree.column])
            if len(on_unordered):
                with_threshold = np.setdiff1d(on_unordered, with_other_rule).astype(int)
                table_start[first_node + with_threshold] = tables.starts_for(tree, with_threshold)
            for node in with_other_rule:
                table_start[first_node + node] = tables.start_for(tree, node)
        return table_start, tables.joined()


class _SplitKey(NamedTuple):
    """Everything that decides which bins a split sends left."""

    column: int
    missing_left: bool
    zero_is_missing: bool
    threshold_or_codes: float | bytes


class _SplitTables:
    """Tables of which bins go left at a split, one after another. Equal tables are stored once."""

    def __init__(self, sources: list[InputSource], edges: dict[int, np.ndarray]) -> None:
        """Take a source for each input, and where the bins of each numeric feature meet."""
        self._sources = sources
        self._edges = edges
        self._size = 0
        self._start_by_table: dict[bytes, int] = {}
        self._start_by_split: dict[_SplitKey, int] = {}

    def start_for(self, tree: Tree, node: int) -> int:
        """Return where the table of this split starts, and add the table if it is new."""
        column = tree.column[node]
        rule = tree.listed[node].tobytes() if node in tree.listed else tree.threshold[node]
        key = _SplitKey(column, tree.missing_left[node], node in tree.zero_is_missing, rule)
        if key not in self._start_by_split:
            inputs = self._input_by_bin(self._sources[column])
            self._start_by_split[key] = self._add(tree.goes_left(node, inputs).tobytes())
        return self._start_by_split[key]

    def starts_for(self, tree: Tree, nodes: np.ndarray) -> np.ndarray:
        """Return where each of these nodes' tables starts. All split on a plain threshold."""
        # A deep tree repeats the same few splits on its one-hot columns, so each is looked up only
        # once. One complex number can hold a whole split, which lets np.unique compare them.
        splits = (2 * tree.column[nodes] + tree.missing_left[nodes]).astype(complex)
        splits.imag = tree.threshold[nodes]
        _, first_uses, distinct_split = np.unique(splits, return_index=True, return_inverse=True)
        starts = np.array([self.start_for(tree, node) for node in nodes[first_uses]], int)
        return starts[distinct_split]

    def joined(self) -> np.ndarray:
        """Return all tables as one array, which has a single 0 if there are none."""
        content = b"".join(self._start_by_table.keys()) or b"\0"
        return np.frombuffer(content, np.uint8).copy()

    def _add(self, table: bytes) -> int:
        """Return where this table starts, and append it if no equal one is stored."""
        if table not in self._start_by_table:
            self._start_by_table[table] = self._size
            self._size += len(table)
        if self._size > _MAX_TABLE_BYTES:
            raise Unsupported("its trees have too many different splits for the fast method")
        return self._start_by_table[table]

    def _input_by_bin(self, source: InputSource) -> np.ndarray:
        """Return the input's value for each of the forest's bins of its feature."""
        look_up = source.by_bin  # This is None if the input is simply the feature's number.
        if look_up is None:
            return np.append(source.fill, self._upper_ends(source.feature))
        if source.edges is None:  # The feature is categorical, and has a bin for each level.
            return look_up
        # The input is looked up by the source's own intervals of a number. The forest's bins are
        # finer, so each lies within one such interval. Entry 0 of the look-up is for NaN.
        intervals = np.searchsorted(source.edges, self._upper_ends(source.feature))
        return np.append(source.if_missing, look_up[intervals + 1])

    def _upper_ends(self, feature: int) -> np.ndarray:
        """Return the upper end of each of a numeric feature's bins, which can stand for the bin."""
        return np.append(self._edges[feature], np.inf)


def _by_node(by_input: list[float], column: np.ndarray, for_leaf: float) -> np.ndarray:
    """Return for each node the entry of the input that it tests, or `for_leaf` for a leaf."""
    return np.array([*by_input, for_leaf])[column]  # LEAF is -1, so it picks the appended entry.


def _edges_besides_thresholds(
    trees: list[Tree], sources: list[InputSource]
) -> dict[int, np.ndarray]:
    """Return, by feature, where bins must meet although no split has its threshold there.

    That is around 0 if some split treats 0 as missing, and wherever a looked-up input changes.
    """
    edges: dict[int, np.ndarray] = {}
    around_zero = np.array([np.nextafter(-ZERO, -1), ZERO])
    for tree in trees:
        for node in tree.zero_is_missing:
            edges[sources[tree.column[node]].feature] = around_zero
    for source in sources:
        if source.edges is not None:
            edges[source.feature] = np.union1d(edges.get(source.feature, []), source.edges)
    return edges


def _splits_on_features(
    sources: list[InputSource], column: np.ndarray, threshold: np.ndarray, missing_left: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's threshold on the feature itself, and whether a missing value goes left.

    The three arrays describe the same nodes as splits on the estimator's inputs.
    """
    # A missing value that is filled in goes wherever the number that replaces it goes.
    fill = _by_node([source.if_missing for source in sources], column, for_leaf=np.nan)
    missing_left = np.where(np.isnan(fill), missing_left, fill <= threshold)

    # A split on a missing-value flag sends every number left, and a missing value right.
    tests_flag = _by_node([source.flags_missing for source in sources], column, for_leaf=False)
    missing_left &= ~tests_flag
    threshold = np.where(tests_flag, np.inf, threshold)

    # On a number that is looked up, the threshold moves to the end of the last interval that goes
    # left. If the look-up does not keep the order, the split gets a table and needs no threshold.
    for position, source in enumerate(sources):
        if source.by_bin is None or source.edges is None:
            continue
        splits = column == position
        if source.keeps_order:
            intervals_going_left = np.searchsorted(source.by_bin[1:], threshold[splits], "right")
            threshold[splits] = np.r_[-np.inf, source.edges, np.inf][intervals_going_left]
        else:
            threshold[splits] = np.inf
    return threshold, missing_left

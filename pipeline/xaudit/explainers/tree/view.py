"""Restates a fitted scikit-learn tree in terms of the user's features.

The estimator splits on *inputs*, the columns that an `Encoder` makes of the features, such as one
0/1 column for each level. Here each split becomes a pair of `Clause`s on the feature itself.

Nodes go by scikit-learn's indices, in which the root is 0 and a parent comes before its children.
A pruned tree is given as the set of the nodes that still split.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xaudit.core import wording
from xaudit.data.records import Feature, Schema
from xaudit.data.rows import Rows
from xaudit.explainers.tree import clauses
from xaudit.explainers.tree.records import Clause, TreeKind
from xaudit.metrics.by_row import decide
from xaudit.models.encoding import Encoder
from xaudit.models.records import Input
from xaudit.models.trees.flat import after_float32_cast

ROOT = 0
NO_NODE = -1  # This stands for a leaf's children, as in scikit-learn, and for the root's parent.


class Branch(NamedTuple):
    """One of a split's two children, with the condition that sends a row there."""

    child: int
    clause: Clause  # It has no text until it is passed to `TreeView.with_text`.


class TreeView:
    """A fitted tree, with the rows that it was grown on.

    Args:
        schema: The features and the classes.
        estimator: scikit-learn's fitted tree.
        encoder: Turns a matrix of features into the estimator's inputs.
        rows: The rows that the tree was grown on.
        targets: What it was fitted to, as [row] or [row, output].
        threshold: The probability from which a binary tree decides for the positive class.
        class_order: For each of the schema's classes, its position in a loaded estimator's classes.
            None means that the estimator was fitted on the schema's class codes.
    """

    def __init__(
        self,
        schema: Schema,
        estimator: Any,
        encoder: Encoder,
        rows: Rows,
        targets: np.ndarray,
        threshold: float | None,
        class_order: list[int] | None = None,
    ) -> None:
        self.schema = schema
        self.estimator = estimator
        self.encoder = encoder
        self.rows = rows
        self.targets = targets
        self.threshold = threshold
        self.class_order = class_order

        self.nodes = estimator.tree_  # scikit-learn's arrays, each with an entry for every node
        self.left = self.nodes.children_left
        self.right = self.nodes.children_right
        split_nodes = np.flatnonzero(self.left != NO_NODE)
        self.splits: set[int] = set(split_nodes.tolist())
        self.parent = np.full(self.nodes.node_count, NO_NODE)
        self.parent[self.left[split_nodes]] = split_nodes
        self.parent[self.right[split_nodes]] = split_nodes
        # scikit-learn rounds inputs to float32. These thresholds divide unrounded values alike.
        self._thresholds = after_float32_cast(self.nodes.threshold)
        # By feature: the sorted values that a clause's text must divide exactly as the clause does.
        self._known_values: dict[str, np.ndarray] = {}

    @property
    def kind(self) -> TreeKind:
        """Return whether the tree was fitted to classes, to probabilities or to other numbers."""
        if hasattr(self.estimator, "classes_"):
            return "crisp"
        return "probabilistic" if self.schema.classes else "regression"

    @cached_property
    def values(self) -> np.ndarray:
        """Return the prediction at every node, as [node, output]."""
        values = self.nodes.value.reshape(self.nodes.node_count, -1)
        if self.kind != "crisp":
            return values
        if self.class_order:
            by_class = values[:, self.class_order]
        else:
            # A surrogate lacks any class that the model never decided.
            by_class = np.zeros((len(values), len(self.schema.classes)))
            by_class[:, self.estimator.classes_] = values
        # Of two classes, only the second is an output.
        return by_class[:, -len(self.schema.outputs) :]

    @cached_property
    def gains(self) -> np.ndarray:
        """Return each node's decrease in impurity, times its share of the rows. A leaf has 0."""
        weights = self.nodes.weighted_n_node_samples
        impurity = weights * self.nodes.impurity
        decrease = impurity - impurity[self.left] - impurity[self.right]
        return np.where(self.left != NO_NODE, decrease, 0) / weights[ROOT]

    def column(self, split: int) -> int:
        """Return the column of the feature that a split tests."""
        return self.encoder.feature_of[self.nodes.feature[split]]

    def leaf_of(self, X: np.ndarray) -> np.ndarray:
        """Return the leaf that each row of X [row, feature] reaches."""
        return self.estimator.apply(self.encoder(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the tree's predictions [row, output] for X [row, feature]."""
        return self.values[self.leaf_of(X)]

    def outcome(self, node: int) -> str:
        """Return a node's prediction in words: a number, or a class with its probability."""
        value = self.values[node]
        if not self.schema.classes:
            return wording.number(value[0], 4)
        decided = int(decide(value, self.threshold))
        probabilities = class_probabilities(value)
        class_name = self.schema.class_name(self.schema.classes[decided])
        return f"{class_name} ({wording.percent(probabilities[decided])})"

    def branches(self, split: int) -> tuple[Branch, Branch]:
        """Return the left and the right branch of a split."""
        encoded = self.encoder.inputs[self.nodes.feature[split]]
        feature = self.schema.features[encoded.feature]
        missing_goes_left = bool(self.nodes.missing_go_to_left[split])
        left = _left_clause(feature, encoded, self._thresholds[split], missing_goes_left)
        right = clauses.opposite(left)
        if feature.kind == "boolean" and encoded.role == "value":
            # "is yes" reads better than "is not no".
            other_levels = [level for level in feature.levels if level not in (left.levels or [])]
            right = right.model_copy(update={"levels": other_levels, "negated": False})
        return Branch(int(self.left[split]), left), Branch(int(self.right[split]), right)

    def with_text(self, clause: Clause) -> Clause:
        """Return the clause with its text, in which bounds are as short as the rows allow."""
        name = clause.feature
        if name not in self._known_values:
            self._known_values[name] = np.unique(self.rows.X[:, self.schema.names.index(name)])
        return clauses.with_text(clause, self.schema.features[name], self._known_values[name])

    def keep_texts_exact_for(self, X: np.ndarray) -> None:
        """Make `with_text` round bounds so that they hold for these rows and the training rows."""
        for column in {self.column(split) for split in self.splits}:
            name = self.schema.names[column]
            self._known_values[name] = np.union1d(self.rows.X[:, column], X[:, column])

    def path(self, node: int) -> list[tuple[Branch, Branch]]:
        """Return, for each split from the root down to `node`, the branch taken and the other."""
        steps = []
        while node != ROOT:
            split = int(self.parent[node])
            left, right = self.branches(split)
            if node == left.child:
                steps.append((left, right))
            else:
                steps.append((right, left))
            node = split
        return steps[::-1]

    def leaves(self, splits: set[int]) -> Iterator[tuple[int, dict[str, Clause]]]:
        """Yield each leaf of the tree as pruned to `splits`, from left to right.

        A leaf comes with the conditions on its path, merged into one clause for each feature.
        """
        stack: list[tuple[int, dict[str, Clause]]] = [(ROOT, {})]
        while stack:
            node, clause_by_feature = stack.pop()
            if node not in splits:
                yield node, clause_by_feature
                continue
            # The left branch goes on the stack last, so that it is taken off first.
            for child, clause in reversed(self.branches(node)):
                if clause.feature in clause_by_feature:
                    clause = clauses.intersection(clause_by_feature[clause.feature], clause)
                stack.append((child, clause_by_feature | {clause.feature: clause}))


def _left_clause(
    feature: Feature, encoded: Input, threshold: float, missing_goes_left: bool
) -> Clause:
    """Return the condition on a feature under which its encoded input is at most `threshold`.

    `missing_goes_left` says where the split sends an input that is NaN.
    """
    name = feature.name
    if encoded.role == "missing":  # The input is 1 where the feature is missing.
        return Clause(feature=name, text="", missing=False)
    if encoded.role == "level":  # The input is 1 for its levels, in which None stands for missing.
        levels = [level for level in encoded.levels if level is not None]
        missing = None not in encoded.levels
        return Clause(feature=name, text="", levels=levels, negated=True, missing=missing)
    if encoded.role == "code":  # The input is a number for each level.
        codes = encoded.given_as or range(len(encoded.levels))
        levels = [
            level
            for level, code in zip(encoded.levels, codes)
            if level is not None and float(code) > threshold
        ]
        return Clause(feature=name, text="", levels=levels, negated=True, missing=missing_goes_left)

    # The input is the value itself, which may have been filled in and standardised.
    threshold = threshold * encoded.scale + encoded.center
    if encoded.fill is not None:
        missing_goes_left = bool(encoded.fill <= threshold)
    if feature.kind == "boolean":  # Its two levels have the values 0 and 1.
        levels = feature.levels[:1] if threshold < 1 else feature.levels
        return Clause(feature=name, text="", levels=levels, missing=missing_goes_left)
    # A split that only sets the missing values apart has an infinite threshold.
    up_to = threshold if np.isfinite(threshold) else None
    return Clause(feature=name, text="", up_to=up_to, missing=missing_goes_left)


def class_probabilities(prediction: np.ndarray) -> list[float]:
    """Return a probability for every class, from a classifier's prediction [output]."""
    probabilities = prediction.tolist()
    if len(probabilities) == 1:
        return [1 - probabilities[0], probabilities[0]]
    return probabilities


def tone_of(prediction: np.ndarray) -> float:
    """Return what colours a prediction [output]: its only value, or its likeliest class's index."""
    if len(prediction) == 1:
        return float(prediction[0])
    return float(prediction.argmax())

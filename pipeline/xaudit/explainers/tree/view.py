"""A fitted scikit-learn tree, with its splits restated on the user's features."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np

from xaudit.core import wording
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.explainers.tree import clauses
from xaudit.explainers.tree.records import Clause
from xaudit.metrics.by_row import decide
from xaudit.models.encoding import Encoder
from xaudit.models.trees.flat import after_float32_cast


class TreeView:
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
        self.class_order = class_order
        self.schema, self.estimator, self.encoder = schema, estimator, encoder
        self.rows, self.targets, self.threshold = rows, targets, threshold
        self.nodes = estimator.tree_
        self.left, self.right = self.nodes.children_left, self.nodes.children_right
        self.splits = set(np.flatnonzero(self.left >= 0).tolist())
        self.parent = np.full(self.nodes.node_count, -1)
        for children in (self.left, self.right):
            self.parent[children[children >= 0]] = np.flatnonzero(children >= 0)
        self._thresholds = after_float32_cast(self.nodes.threshold)
        self._seen: dict[str, np.ndarray] = {}

    @property
    def kind(self) -> Literal["regression", "crisp", "probabilistic"]:
        if hasattr(self.estimator, "classes_"):
            return "crisp"
        return "probabilistic" if self.schema.classes else "regression"

    @cached_property
    def values(self) -> np.ndarray:
        """[node, output]"""
        values = self.nodes.value.reshape(self.nodes.node_count, -1)
        if self.kind != "crisp":
            return values
        by_class = np.zeros((len(values), len(self.schema.classes)))
        if self.class_order:
            by_class = values[:, self.class_order]
        else:  # a surrogate may never have seen some class decided
            by_class[:, self.estimator.classes_] = values
        return by_class[:, -len(self.schema.outputs) :]

    @cached_property
    def gains(self) -> np.ndarray:
        """Each split's decrease in impurity, weighted by the share of rows that reach it."""
        load = self.nodes.weighted_n_node_samples * self.nodes.impurity
        decrease = np.where(self.left >= 0, load - load[self.left] - load[self.right], 0)
        return decrease / self.nodes.weighted_n_node_samples[0]

    def column(self, node: int) -> int:
        return self.encoder.feature_of[self.nodes.feature[node]]

    def leaf_of(self, X: np.ndarray) -> np.ndarray:
        return self.estimator.apply(self.encoder(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.values[self.leaf_of(X)]

    def outcome(self, node: int) -> str:
        value = self.values[node]
        if not self.schema.classes:
            return wording.number(value[0], 4)
        decided = int(decide(value, self.threshold))
        share = value[decided] if len(value) > 1 else value[0] if decided else 1 - value[0]
        return f"{self.schema.class_name(self.schema.classes[decided])} ({wording.percent(share)})"

    def tone(self, node: int) -> float:
        value = self.values[node]
        return float(value[0] if len(value) == 1 else value.argmax())

    def sides(self, node: int) -> tuple[Clause, Clause]:
        """The conditions for the left and the right child, without words yet."""
        spec = self.encoder.inputs[self.nodes.feature[node]]
        feature, threshold = self.schema.features[spec.feature], self._thresholds[node]
        fields: dict[str, Any] = {"missing": bool(self.nodes.missing_go_to_left[node])}
        if spec.role == "code":
            codes = spec.given_as or range(len(spec.levels))
            above = [level for level, code in zip(spec.levels, codes) if float(code) > threshold]
            fields |= {"levels": above, "negated": True}
        elif spec.role == "level":
            levels = [level for level in spec.levels if level is not None]
            fields = {"levels": levels, "negated": True, "missing": None not in spec.levels}
        elif feature.kind == "boolean":
            fields["levels"] = feature.levels[: 1 if threshold < 1 else 2]
        elif np.isfinite(threshold):
            fields["up_to"] = threshold
        left = Clause(feature=feature.name, text="", **fields)
        right = clauses.opposite(left)
        if feature.kind == "boolean" and spec.role == "value":
            others = [level for level in feature.levels if level not in (left.levels or [])]
            right = right.model_copy(update={"levels": others, "negated": False})
        return left, right

    def worded(self, clause: Clause) -> Clause:
        name = clause.feature
        if name not in self._seen:
            self._seen[name] = np.unique(self.rows.X[:, self.schema.names.index(name)])
        return clauses.worded(clause, self.schema.features[name], self._seen[name])

    def also_divide(self, X: np.ndarray) -> None:
        """Make the wording exact for these rows too."""
        for at in {self.column(node) for node in self.splits}:
            self._seen[self.schema.names[at]] = np.union1d(self.rows.X[:, at], X[:, at])

    def path(self, node: int) -> list[tuple[int, Clause]]:
        """From the root: each split, and the side that leads to `node`."""
        steps = []
        while (split := int(self.parent[node])) >= 0:
            steps.append((split, self.sides(split)[int(node == self.right[split])]))
            node = split
        return steps[::-1]

    def leaves(self, splits: set[int]) -> Iterator[tuple[int, dict[str, Clause]]]:
        """Left to right, the nodes where `splits` end, each with one merged clause per feature."""
        stack: list[tuple[int, dict[str, Clause]]] = [(0, {})]
        while stack:
            node, merged = stack.pop()
            if node not in splits:
                yield node, merged
                continue
            for child, clause in zip((self.right[node], self.left[node]), self.sides(node)[::-1]):
                if clause.feature in merged:
                    clause = clauses.both(merged[clause.feature], clause)
                stack.append((int(child), merged | {clause.feature: clause}))

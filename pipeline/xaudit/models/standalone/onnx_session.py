"""Reads an ONNX graph's inputs, outputs and class labels, and runs it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .opened import OpenedModel, output_position

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_FLOAT_TENSORS = ("tensor(float)", "tensor(double)", "tensor(float16)")
_LABEL_ATTRIBUTES = ("classlabels_ints", "classlabels_int64s", "classlabels_strings")
# A string tensor holds no missing value, so a converter writes one of these in its place.
_MISSING_SPELLINGS = ("nan", "None", "")


class OnnxSession(OpenedModel):
    """A graph that takes one tensor of all columns, or one tensor for each column."""

    def __init__(self, session: Any, serving: dict, graph_file: bytes) -> None:
        self.labels, known_texts = _read_graph(graph_file)
        known_spellings = [text for text in _MISSING_SPELLINGS if text in known_texts]
        self.missing_text = known_spellings[0] if known_spellings else "nan"
        super().__init__(session, serving)

    def describe(self) -> dict[str, Any]:
        self.inputs = self.model.get_inputs()
        self.label_output, self.score_outputs = self._choose_outputs()
        facts: dict[str, Any] = {"coded_classes": True, "classes": self.labels}
        score_type = self.score_outputs[0].type
        if score_type.startswith("seq(map") and self.labels:
            facts["classes"] = sorted(self.labels)  # A map gives its keys in sorted order.
        if self.labels:
            facts["estimator_type"] = "classifier"
        # A graph may give only labels. If those are 0 and 1, they serve as scores as they are.
        if self.label_output is self.score_outputs[0] and self.labels not in (None, [0, 1]):
            facts["score_kind"] = "labels"
        first = self.inputs[0]
        # A lone input of the shape [row] or [row, 1] is a single named column instead.
        self.takes_one_tensor = len(self.inputs) == 1 and first.shape[1:] not in ([1], [])
        if self.takes_one_tensor:
            width = first.shape[1] if isinstance(first.shape[1], int) else None
            numeric = first.type != "tensor(string)"
            return {**facts, "count": width, "numeric": numeric, "positional": True}
        types = {
            tensor.name: "text" if tensor.type == "tensor(string)" else "number"
            for tensor in self.inputs
        }
        return {**facts, "names": list(types), "count": len(types), "types": types}

    def as_model_input(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows

    def scores(self, rows: pd.DataFrame) -> Any:
        results = self.model.run([tensor.name for tensor in self.score_outputs], self._feed(rows))
        if isinstance(results[0], list):  # Each row has a map from the labels to their scores.
            return pd.DataFrame(results[0])
        return results[0] if len(results) == 1 else np.column_stack(results)

    def decisions(self, rows: pd.DataFrame) -> Any:
        if self.label_output is None or self.label_output is self.score_outputs[0]:
            return None
        return self.model.run([self.label_output.name], self._feed(rows))[0]

    def chosen_output(self, values: np.ndarray, names: list | None) -> tuple[Any, list | None]:
        return values, names  # `output` names a tensor here, and only that one was computed.

    def _choose_outputs(self) -> tuple[Any, list]:
        """Return the output that holds decided labels, if any, and those that hold the scores."""
        outputs = self.model.get_outputs()
        scores = [
            tensor
            for tensor in outputs
            if tensor.type in _FLOAT_TENSORS or tensor.type.startswith("seq(map")
        ]
        # skl2onnx can add the constant list of the classes as an output.
        others = [
            tensor for tensor in outputs if tensor not in scores and tensor.name != "class_labels"
        ]
        labels = [tensor for tensor in others if "label" in tensor.name.lower()] or others
        label = labels[0] if labels else None
        if self.serving["output"] is not None:
            names = [tensor.name for tensor in outputs]
            return label, [outputs[output_position(self.serving, names)]]
        if len(scores) <= 1:
            return label, scores or [label]  # Without scores, the labels stand in for them.
        # skl2onnx can also give each class an output, named with "i" or "s" and its label.
        if [tensor.name[1:] for tensor in scores] == [str(name) for name in self.labels or []]:
            return label, scores
        probabilities = [tensor for tensor in scores if "prob" in tensor.name.lower()]
        if len(probabilities) == 1:
            return label, probabilities
        raise ValueError(
            "it does not say which output is the score. Name one of "
            f"{', '.join(tensor.name for tensor in scores)} under `output`"
        )

    def _feed(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return the array for each of the graph's inputs, by its name."""
        feed = {}
        for tensor in self.inputs:
            columns = rows if self.takes_one_tensor else rows[[tensor.name]]
            values = self._converted(columns, tensor.type[len("tensor(") : -1])
            feed[tensor.name] = values if tensor.shape[1:] else values.ravel()
        return feed

    def _converted(self, columns: pd.DataFrame, element_type: str) -> np.ndarray:
        """Return the columns as a tensor of that type, unless it cannot hold their values."""
        dtype = np.dtype(_DTYPES.get(element_type, element_type))
        if element_type == "string":
            return np.where(columns.isna(), self.missing_text, columns.to_numpy(object))
        numbers = columns.astype(float).to_numpy()
        with np.errstate(invalid="ignore"):
            converted = numbers.astype(dtype)
        if dtype.kind == "f" or (converted == numbers).all():
            return converted
        row, column = np.argwhere(converted != numbers)[0]
        value = "a missing value" if np.isnan(numbers[row, column]) else f"{numbers[row, column]:g}"
        raise ValueError(
            f"the column {columns.columns[column]} holds {value}, which its {element_type} input "
            "cannot hold. Prepare such values as production does, in the data or in a `function`"
        )


def _read_graph(graph_file: bytes) -> tuple[list | None, set[str]]:
    """Return the class labels in the order of the scores, and the texts that its encoders know."""
    try:
        import onnx
    except ImportError:  # A model's own interpreter may have the runtime alone.
        return None, set()
    graph = onnx.load_from_string(graph_file).graph
    labels = None
    known_texts: set[str] = set()
    # A classifier that is made of plain operators looks its label up in a constant.
    for constant in graph.initializer:
        if constant.name == "classes":
            labels = onnx.numpy_helper.to_array(constant).ravel().tolist()
    # That constant is preferred to the labels of a classifier node, since such a node may be one
    # member of an ensemble, with other labels than the whole. Of several nodes, the last counts.
    if labels is None:
        for attribute in _attributes(graph, _LABEL_ATTRIBUTES):
            labels = [text.decode() for text in attribute.strings] or list(attribute.ints)
    for attribute in _attributes(graph, ("cats_strings", "keys_strings")):
        known_texts.update(text.decode() for text in attribute.strings)
    return labels, known_texts


def _attributes(graph: Any, names: tuple[str, ...]) -> list:
    return [
        attribute for node in graph.node for attribute in node.attribute if attribute.name in names
    ]

"""A fitted estimator with its encoder: our matrix in, predictions [row, output] out."""

from typing import Any

import numpy as np

from xaudit import arrays
from xaudit.data.records import Schema
from xaudit.models.encoding import Encoder
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.records import ModelCard

_CELLS_PER_BATCH = 2**21


class Model:
    def __init__(self, schema: Schema, card: ModelCard, estimator: Any) -> None:
        self.schema, self.card, self.estimator = schema, card, estimator
        self.library, self.encoder = LIBRARIES[card.library], Encoder(schema, card.inputs)
        self.takes_frames = card.inputs[0].name is not None

    def predict(self, X: np.ndarray, threads: int = 1) -> np.ndarray:
        batches = arrays.blocks(len(X), min(_CELLS_PER_BATCH // len(self.card.inputs), 8192))

        def each_row_once(rows: slice) -> np.ndarray:
            distinct, place = arrays.distinct_rows(X[rows])
            return self._predict(distinct)[place]

        parts = arrays.in_threads(each_row_once, batches, threads)
        return np.concatenate([np.empty((0, len(self.schema.outputs))), *parts])

    def _predict(self, X: np.ndarray) -> np.ndarray:
        design = self.encoder.frame(X) if self.takes_frames else self.encoder(X)
        raw = self.library.predict(self.estimator, design, bool(self.schema.classes))
        predictions = np.asarray(raw, float).reshape(len(X), -1)
        if order := self.card.class_order:
            if predictions.shape[1] == 1:
                predictions = np.hstack([1 - predictions, predictions])
            predictions = predictions[:, order]
        if self.schema.rules.has_threshold:
            predictions = predictions[:, -1:]
        if predictions.shape[1] != len(self.schema.outputs) or not np.isfinite(predictions).all():
            raise ValueError("the model did not return one finite prediction per row and class")
        if self.schema.classes and not (np.abs(predictions - 0.5) <= 0.5 + 1e-6).all():
            raise ValueError("the model's predictions are not probabilities")
        return predictions


def load(schema: Schema, card: ModelCard, content: bytes) -> Model:
    return Model(schema, card, LIBRARIES[card.library].load(content))

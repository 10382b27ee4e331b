"""A fitted estimator with its encoder: our matrix in, predictions [row, output] out."""

import io
from typing import Any

import joblib
import lightgbm
import numpy as np

from xaudit import arrays
from xaudit.models.encoding import Encoder
from xaudit.results.data import Schema
from xaudit.results.models import ModelCard

_CELLS_PER_BATCH = 2**21


class Model:
    def __init__(self, schema: Schema, card: ModelCard, estimator: Any) -> None:
        self.schema, self.card, self.estimator = schema, card, estimator
        self.encoder = Encoder(schema, card.inputs)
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
        if self.card.library == "lightgbm":
            raw = self.estimator.predict(design, num_threads=1)
        elif self.card.library == "xgboost":
            raw = self.estimator.inplace_predict(design)
        elif self.schema.task == "regression":
            raw = self.estimator.predict(design)
        else:
            raw = self.estimator.predict_proba(design)
        predictions = np.asarray(raw, float).reshape(len(X), -1)
        if order := self.card.class_order:
            if predictions.shape[1] == 1:
                predictions = np.hstack([1 - predictions, predictions])
            predictions = predictions[:, order]
        if self.schema.task == "binary":
            predictions = predictions[:, -1:]
        if predictions.shape[1] != len(self.schema.outputs) or not np.isfinite(predictions).all():
            raise ValueError("the model did not return one finite prediction per row and class")
        if self.schema.classes and not (np.abs(predictions - 0.5) <= 0.5 + 1e-6).all():
            raise ValueError("the model's predictions are not probabilities")
        return predictions

    def dump(self) -> bytes:
        """The library's own format; nothing of ours is pickled."""
        if self.card.library == "lightgbm":
            return self.estimator.model_to_string().encode()
        if self.card.library == "xgboost":
            return bytes(self.estimator.save_raw("json"))
        content = io.BytesIO()
        joblib.dump(self.estimator, content)
        return content.getvalue()


def load_estimator(library: str, content: bytes) -> Any:
    if library == "lightgbm":
        return lightgbm.Booster(model_str=content.decode())
    if library == "xgboost":
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
    return joblib.load(io.BytesIO(content))


def load(schema: Schema, card: ModelCard, content: bytes) -> Model:
    return Model(schema, card, load_estimator(card.library, content))

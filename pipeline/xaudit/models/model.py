"""A fitted estimator with its encoder: our matrix in, predictions [row, output] out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models import calibrating
from xaudit.models.encoding import Encoder
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.records import ModelCard, TargetLink

_CELLS_PER_BATCH = 2**21
INVERSE_LINKS: dict[TargetLink, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.asarray,
    "log": np.exp,
    "log1p": np.expm1,
}


class Model:
    def __init__(self, schema: Schema, card: ModelCard, estimator: Any) -> None:
        self.schema, self.card, self.estimator = schema, card, estimator
        self.library, self.encoder = LIBRARIES[card.library], Encoder(schema, card.inputs)
        self.takes_frames = any(spec.name is not None for spec in card.inputs)

    def predict(self, X: np.ndarray, threads: int = 1) -> np.ndarray:
        batches = arrays.blocks(len(X), min(_CELLS_PER_BATCH // len(self.card.inputs), 8192))

        def each_row_once(rows: slice) -> np.ndarray:
            distinct, place = arrays.distinct_rows(X[rows])
            return self.to_predictions(self.raw_output(distinct))[place]

        parts = arrays.in_threads(each_row_once, batches, threads)
        return np.concatenate([np.empty((0, len(self.schema.outputs))), *parts])

    def opened(self) -> tuple[Any, Callable[[np.ndarray], Any]] | None:
        """The estimator, if it is in sight, and how it is handed our matrix."""
        return self.estimator, self.encoder.frame if self.takes_frames else self.encoder

    def raw_output(self, X: np.ndarray) -> np.ndarray:
        """[row] or [row, class], in the model's own order of classes."""
        design = self.encoder.frame(X) if self.takes_frames else self.encoder(X)
        output = self.library.predict(self.estimator, design, bool(self.schema.classes))
        if not (calibrators := self.card.calibrator):
            return output
        by_output = np.asarray(output, float).reshape(len(X), -1)[:, -len(calibrators) :]
        return calibrating.apply(calibrators, by_output)

    def to_predictions(self, output: np.ndarray) -> np.ndarray:
        predictions, card = np.asarray(output, float).reshape(len(output), -1), self.card
        predictions = INVERSE_LINKS[card.link](predictions)
        if self.schema.classes and card.probabilities and predictions.shape[1] > 1:
            total = predictions.sum(axis=1, keepdims=True)  # one-against-all scores do not add up
            predictions = np.where(np.abs(total - 1) > 1e-5, predictions / total, predictions)
        if (order := card.class_order) and predictions.shape[1] > 2:
            # The model decides the first of its classes that tie, which need not be our first.
            top = predictions.max(axis=1, keepdims=True)
            tied = predictions == top
            later = tied & (tied.cumsum(axis=1) > 1) & (order != sorted(order))
            predictions = np.where(later, np.nextafter(top, -np.inf), predictions)
        if order:
            if predictions.shape[1] == 1:
                predictions = np.hstack([card.probabilities - predictions, predictions])
            predictions = (
                predictions[:, order] if len(order) == predictions.shape[1] else predictions[:, :0]
            )
        if self.schema.rules.has_threshold:
            predictions = predictions[:, -1:]
        if predictions.shape[1] != len(self.schema.outputs) or not np.isfinite(predictions).all():
            raise ValueError("the model did not return one finite prediction per row and class")
        if (
            self.schema.classes
            and card.probabilities
            and np.abs(predictions - 0.5).max() > 0.5 + 1e-6
        ):
            raise ValueError("the model's predictions are not probabilities")
        return (
            calibrating.apply(card.recalibrator, predictions) if card.recalibrator else predictions
        )

"""A fitted estimator, together with all that it takes to score the audit's rows.

The audit holds its rows as a float matrix [row, feature], in which a level is its code and a
missing value is NaN. A Model encodes that matrix for its estimator, and converts the estimator's
raw output to predictions [row, output].

A regression has one output. A binary target also has one: the score of the explained class. A
target with more classes has one output for each, in the order of `Schema.classes`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.data.records import Schema
from xaudit.models import calibrating
from xaudit.models.encoding import Encoder
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.records import ModelCard, TargetLink

# Rows are scored in batches, which bounds the memory that their encoded copies take.
_MAX_CELLS_PER_BATCH = 2**21
_MAX_ROWS_PER_BATCH = 8192
# Probabilities that were computed in float32 may miss a sum of 1, or the range from 0 to 1.
_SUM_TOLERANCE = 1e-5
_RANGE_TOLERANCE = 1e-6
_NOT_ONE_PER_CLASS = "the model did not return one finite prediction per row and class"

INVERSE_LINKS: dict[TargetLink, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.asarray,
    "log": np.exp,
    "log1p": np.expm1,
}


class ExposedEstimator(NamedTuple):
    """An estimator whose structure can be inspected, and the way to prepare rows for it."""

    estimator: Any
    prepare: Callable[[np.ndarray], Any]  # converts rows [row, feature] to what it takes


class Model:
    """A fitted estimator that scores the audit's rows. Its card says how to feed and read it."""

    def __init__(self, schema: Schema, card: ModelCard, estimator: Any) -> None:
        self.schema = schema
        self.card = card
        self.estimator = estimator
        self.library = LIBRARIES[card.library]
        self.encoder = Encoder(schema, card.inputs)
        # The estimator takes a data frame if its inputs have names, and otherwise an array.
        self.takes_frames = any(column.name is not None for column in card.inputs)

    def predict(self, X: np.ndarray, threads: int = 1) -> np.ndarray:
        """Return the predictions [row, output] for rows [row, feature]."""
        batch_size = min(_MAX_CELLS_PER_BATCH // len(self.card.inputs), _MAX_ROWS_PER_BATCH)

        def predict_batch(batch: slice) -> np.ndarray:
            # What-if rows often repeat, so each distinct row is scored only once.
            distinct, inverse = arrays.distinct_rows(X[batch])
            return self.to_predictions(self.raw_output(distinct))[inverse]

        batches = arrays.in_threads(predict_batch, arrays.blocks(len(X), batch_size), threads)
        no_rows = np.empty((0, len(self.schema.outputs)))
        return np.concatenate([no_rows, *batches])

    def exposed_estimator(self) -> ExposedEstimator | None:
        """Return the estimator for inspection, or None if it can only be asked to predict."""
        return ExposedEstimator(self.estimator, self._encode)

    def raw_output(self, X: np.ndarray) -> np.ndarray:
        """Return the model's output, as [row] or as [row, class] in its own order of classes.

        A calibrator that was trained with the model is part of it, and is applied here.
        """
        output = self.library.predict(self.estimator, self._encode(X), bool(self.schema.classes))
        calibrators = self.card.calibrator
        if not calibrators:
            return output
        # A binary model has one calibrator, which is for the last of its columns.
        probabilities = np.asarray(output, float).reshape(len(X), -1)[:, -len(calibrators) :]
        return calibrating.apply(calibrators, probabilities)

    def to_predictions(self, raw_output: np.ndarray) -> np.ndarray:
        """Convert the model's raw output to predictions [row, output].

        Raises a ValueError if the result cannot be predictions of this target.
        """
        card = self.card
        predictions = np.asarray(raw_output, float).reshape(len(raw_output), -1)
        predictions = INVERSE_LINKS[card.link](predictions)
        are_probabilities = bool(self.schema.classes) and card.probabilities
        if are_probabilities and predictions.shape[1] > 1:
            predictions = _scale_to_sum_of_one(predictions)
        if card.class_order:
            predictions = _reorder_classes(predictions, card.class_order, card.probabilities)
        if self.schema.rules.has_threshold:
            predictions = predictions[:, -1:]  # The explained class is the second of the two.
        if predictions.shape[1] != len(self.schema.outputs) or not np.isfinite(predictions).all():
            raise ValueError(_NOT_ONE_PER_CLASS)
        if are_probabilities and not lie_between_0_and_1(predictions):
            raise ValueError("the model's predictions are not probabilities")
        if card.recalibrator:
            return calibrating.apply(card.recalibrator, predictions)
        return predictions

    def margins_in_class_order(self, margins: np.ndarray) -> np.ndarray:
        """Return parts of the estimator's margin [..., output] in the target's order of classes."""
        order = self.card.class_order
        if not order or order == sorted(order):
            return margins
        # If two classes trade places, log-odds change their sign.
        return margins[..., order] if len(order) > 2 else -margins

    def _encode(self, X: np.ndarray) -> Any:
        """Return the rows as the estimator takes them: as a data frame, or as an array."""
        return self.encoder.frame(X) if self.takes_frames else self.encoder(X)


def lie_between_0_and_1(values: np.ndarray) -> bool:
    """Return whether all values could be probabilities, up to a rounding error."""
    return bool(values.min() >= -_RANGE_TOLERANCE and values.max() <= 1 + _RANGE_TOLERANCE)


def _scale_to_sum_of_one(probabilities: np.ndarray) -> np.ndarray:
    """Rescale the rows that do not sum to 1, such as those of a one-against-all model."""
    totals = probabilities.sum(axis=1, keepdims=True)
    return np.where(np.abs(totals - 1) > _SUM_TOLERANCE, probabilities / totals, probabilities)


def _reorder_classes(
    scores: np.ndarray, class_order: list[int], are_probabilities: bool
) -> np.ndarray:
    """Return the scores with a column for each class, where column k is `class_order[k]`."""
    if scores.shape[1] == 1:
        # A lone score is that of the model's second class. Unlike `-x`, `0 - x` never gives -0.0.
        of_first_class = 1 - scores if are_probabilities else 0 - scores
        scores = np.hstack([of_first_class, scores])
    if scores.shape[1] != len(class_order):
        raise ValueError(_NOT_ONE_PER_CLASS)
    if len(class_order) > 2 and class_order != sorted(class_order):
        scores = _break_ties_for_first_class(scores)
    return scores[:, class_order]


def _break_ties_for_first_class(scores: np.ndarray) -> np.ndarray:
    """Lower by the least possible step each top score that repeats an earlier column's.

    Among classes that tie, a model decides the first in its own order. After this step, that
    class has the highest score in any order of the columns.
    """
    top = scores.max(axis=1, keepdims=True)
    is_top = scores == top
    repeats_top = is_top & (is_top.cumsum(axis=1) > 1)
    return np.where(repeats_top, np.nextafter(top, -np.inf), scores)

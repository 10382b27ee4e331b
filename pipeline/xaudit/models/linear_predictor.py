"""A Predictor for a linear model, which is read from the estimator's coefficients."""

from typing import Any

import numpy as np

from xaudit.data.records import Schema
from xaudit.models.additive import Additive
from xaudit.models.model import Model
from xaudit.models.trees.links import Link


def is_linear(estimator: Any) -> bool:
    """Return whether the estimator has the attributes of a fitted linear model."""
    return hasattr(estimator, "coef_") and hasattr(estimator, "intercept_")


class LinearPredictor(Additive):
    """Evaluates a linear estimator whose inputs the model's `Encoder` makes from the features.

    A feature's term is the weighted sum of its inputs, such as its one-hot columns.
    """

    straight = True

    def __init__(self, model: Model) -> None:
        super().__init__(model.schema, model.predict)
        self.encoder = model.encoder
        # The weights are [input, output], and the intercept is [output].
        self.weights, self.intercept = _read_coefficients(model)
        self.link = _guess_link(model.estimator, model.schema)
        # For each feature, the positions of the inputs that are made from it.
        self.inputs_of: list[list[int]] = [[] for _ in model.schema.columns]
        for position, feature in enumerate(self.encoder.feature_of):
            self.inputs_of[feature].append(position)

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Return what each of the feature's values [...] adds to the margin, as [..., output]."""
        levels = self.schema.columns[feature].levels
        if levels and values.size > len(levels) + 1:
            # It is cheaper to compute the term once for each level. The term of a missing value is
            # appended, so the index -1 finds it.
            by_level = self._weighted_inputs(feature, np.append(np.arange(len(levels)), np.nan))
            return by_level[np.where(np.isnan(values), -1, values).astype(int)]
        return self._weighted_inputs(feature, values)

    def _weighted_inputs(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Encode the feature's values, and return the weighted sum of those inputs."""
        total = np.zeros((*values.shape, len(self.intercept)))
        for position in self.inputs_of[feature]:
            total += self.encoder.column(position, values)[..., None] * self.weights[position]
        return total


def _read_coefficients(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights [input, output] and the intercept, in the target's order of classes."""
    estimator = model.estimator
    weights = np.reshape(estimator.coef_, (-1, len(model.encoder.inputs))).T.astype(float)
    intercept = np.zeros(weights.shape[1]) + estimator.intercept_
    class_order = model.card.class_order
    if class_order and len(intercept) > 1:
        return weights[:, class_order], intercept[class_order]
    if class_order == [1, 0]:  # The log-odds of the other class have the opposite sign.
        return -weights, -intercept
    return weights, intercept


def _guess_link(estimator: Any, schema: Schema) -> Link:
    """Return the estimator's likely link. `fast_path` verifies it against the predictions."""
    loss = getattr(estimator, "_base_loss", None)  # scikit-learn's GLMs have this attribute.
    if type(getattr(loss, "link", None)).__name__ == "LogLink":
        return "exp"
    return schema.rules.link

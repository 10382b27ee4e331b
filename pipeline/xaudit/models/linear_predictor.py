"""A linear model on our own encoding, read from its weights."""

from typing import Any

import numpy as np

from xaudit.data.records import Schema
from xaudit.models.additive import Additive
from xaudit.models.model import Model
from xaudit.models.trees.links import Link


def is_linear(estimator: Any) -> bool:
    return hasattr(estimator, "coef_") and hasattr(estimator, "intercept_")


class LinearPredictor(Additive):
    straight = True

    def __init__(self, model: Model) -> None:
        super().__init__(model.schema, model.predict)
        estimator, self.encoder = model.estimator, model.encoder
        self.weights = np.reshape(estimator.coef_, (-1, len(self.encoder.inputs))).T.astype(float)
        self.intercept = np.zeros(self.weights.shape[1]) + estimator.intercept_
        order = model.card.class_order
        if order and len(self.intercept) > 1:
            self.weights, self.intercept = self.weights[:, order], self.intercept[order]
        elif order == [1, 0]:
            self.weights, self.intercept = -self.weights, -self.intercept
        self.link = _link(estimator, model.schema)
        self.inputs_of: list[list[int]] = [[] for _ in model.schema.columns]
        for at, feature in enumerate(self.encoder.feature_of):
            self.inputs_of[feature].append(at)

    def term(self, feature: int, values: np.ndarray) -> np.ndarray:

        levels = self.schema.columns[feature].levels
        if levels and values.size > len(levels) + 1:
            by_level = self.term(feature, np.append(np.arange(len(levels)), np.nan))
            return by_level[np.where(np.isnan(values), -1, values).astype(int)]
        total = np.zeros((*values.shape, len(self.intercept)))
        for at in self.inputs_of[feature]:
            total += self.encoder.column(at, values)[..., None] * self.weights[at]
        return total


def _link(estimator: Any, schema: Schema) -> Link:
    """A guess, which counts only after it has reproduced the model's predictions."""
    link = getattr(getattr(estimator, "_base_loss", None), "link", None)
    return "exp" if type(link).__name__ == "LogLink" else schema.rules.link

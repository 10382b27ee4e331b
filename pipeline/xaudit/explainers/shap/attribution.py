"""SHAP values by the best route that the model allows, checked for additivity on every row."""

from dataclasses import dataclass

import numpy as np

from xaudit import seeds
from xaudit.analysis.model_under_audit import Subject
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.explainers.shap import shapley
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.models.tree_predictor import TreePredictor
from xaudit.trees import interventional_shap, path_shap
from xaudit.trees.flat import Link, apply_link


class NotAdditive(ArithmeticError):
    pass


@dataclass(frozen=True)
class Attribution:
    """link(base + values summed over `columns`) is the prediction."""

    path: str
    columns: list[int]
    values: np.ndarray  # [row, column, output]
    base: np.ndarray
    link: Link
    background: int  # 0 for path-dependent values
    errors: np.ndarray | None = None

    def unit(self, schema: Schema) -> str:
        if self.link == "identity":
            return schema.score_name if schema.classes else schema.target
        names = {"sigmoid": "log-odds", "softmax": "log-odds before softmax"}
        return names.get(
            self.link, f"log of {schema.target}" if self.link == "exp" else "raw score"
        )

    def check(self, predictions: np.ndarray, precision: float) -> float:
        """The largest gap to the model's own predictions; raises if it is more than rounding."""
        rebuilt = apply_link(self.link, self.base + self.values.sum(axis=1))
        error = float(np.abs(rebuilt - predictions).max(initial=0))
        scale = max(
            np.abs(predictions).max(initial=0), np.abs(apply_link(self.link, self.base)).max()
        )
        if not error <= precision * scale:
            raise NotAdditive(f"SHAP values miss the predictions by up to {error:.2g}")
        return error


def fast(subject: Subject, X: np.ndarray, background: Rows | None) -> Attribution | None:
    """Exact values from kernels or a closed form; path-dependent without a background.

    None if the model has neither, or if hybrid rows would break a derived feature.
    """
    predictor, columns = subject.predictor, list(range(X.shape[1]))
    if isinstance(predictor, TreePredictor) and background is None:
        values = path_shap.values(predictor.forest, X, predictor.threads)
        base = path_shap.base(predictor.forest)
        return Attribution(predictor.path, columns, values, base, predictor.link, 0)
    if background is None or predictor.derivations:
        return None
    if isinstance(predictor, TreePredictor):
        values = interventional_shap.values(
            predictor.forest, X, background.X, background.weights, predictor.threads
        )
    elif isinstance(predictor, LinearPredictor):
        values = np.stack(
            [
                predictor.term(at, X[:, at])
                - np.average(predictor.term(at, background.X[:, at]), 0, background.weights)
                for at in columns
            ],
            axis=1,
        )
    else:
        return None
    whole = background is subject.fitted
    margins = subject.fitted_margins if whole else predictor.margin(background.X)
    base = np.average(margins, axis=0, weights=background.weights)
    return Attribution(predictor.path, columns, values, base, predictor.link, len(background))


def small_background(rows: Rows, most: int, seed: int) -> Rows:
    return rows.take(seeds.sample(len(rows), most, seed, "background"))


def general(subject: Subject, X: np.ndarray, background: Rows) -> Attribution:
    predictor, free = subject.predictor, subject.data.free
    values = np.empty((len(X), len(free), len(subject.data.outputs)))
    errors = None if len(free) <= shapley.EXACT_UP_TO else np.empty_like(values)
    for row, x in enumerate(X):
        if errors is None:
            values[row] = shapley.exact(predictor, x, background)
        else:
            generator = subject.generator("shap", x)
            values[row], errors[row] = shapley.sampled(predictor, x, background, generator)
    base = np.average(predictor.predict(background.X), axis=0, weights=background.weights)
    return Attribution("general", free, values, base, "identity", len(background), errors)


def checked_fast(
    subject: Subject, rows: np.ndarray, background: Rows | None
) -> tuple[Attribution, float] | None:
    """The fast values with their additivity error, or None if the general route is needed."""
    found = fast(subject, subject.test.take(rows).X, background)
    if found is None:
        return None
    try:
        return found, found.check(subject.predictions[rows], subject.predictor.precision)
    except NotAdditive:
        return None


def checked_general(
    subject: Subject, rows: np.ndarray, background: Rows
) -> tuple[Attribution, float]:
    found = general(subject, subject.test.X[rows], background)
    return found, found.check(subject.predictions[rows], subject.predictor.precision)

"""Restates a linear predictor's weights on the user's features."""

import numpy as np

from xaudit import arrays, wording
from xaudit.analysis.model_under_audit import Subject
from xaudit.data.records import Feature, show
from xaudit.data.rows import Rows
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.models.records import Input
from xaudit.records import Array, Record
from xaudit.schema.results import Explanation


class Term(Record):
    feature: str
    text: str
    coefficient: Array
    standardised: Array
    odds_ratio: Array | None


class Coefficients(Explanation):
    intercept: Array
    terms: list[Term]


def explain(subject: Subject) -> Coefficients:
    assert isinstance(subject.predictor, LinearPredictor)
    return describe(subject.predictor, subject.fitted)


def describe(predictor: LinearPredictor, fitted: Rows) -> Coefficients:
    """A standardised coefficient is the change per standard deviation of its input."""
    encoder, terms, intercept = predictor.encoder, [], predictor.intercept.copy()
    for column, feature in enumerate(predictor.schema.columns):
        values = fitted.X[:, column]
        inputs = [encoder.inputs[at] for at in predictor.inputs_of[column]]
        reference = _reference(feature, inputs, values, fitted.weights)
        for at in predictor.inputs_of[column]:
            spec, weights = encoder.inputs[at], predictor.weights[at]
            per_unit = weights / spec.scale
            intercept -= per_unit * spec.center
            with np.errstate(over="ignore"):
                odds_ratio = np.exp(per_unit) if predictor.link == "sigmoid" else None
            terms.append(
                Term(
                    feature=feature.name,
                    text=_meaning(feature, spec, reference),
                    coefficient=per_unit,
                    standardised=weights
                    * arrays.weighted_sd(encoder.column(at, values), fitted.weights),
                    odds_ratio=odds_ratio,
                )
            )
    return Coefficients(path=predictor.path, intercept=intercept, terms=terms)


def _reference(
    feature: Feature, inputs: list[Input], values: np.ndarray, weights: np.ndarray
) -> str:
    """What a flag is compared with: the value that fills gaps, or the commonest level."""
    if feature.kind != "categorical":
        return "".join(show(feature.value(spec.fill)) for spec in inputs if spec.fill is not None)
    mass = np.bincount(np.nan_to_num(values + 1).astype(int), weights)
    return show([None, *feature.levels][int(mass.argmax())])


def _meaning(feature: Feature, spec: Input, reference: str) -> str:
    if spec.role == "level":
        return f"{wording.listing(map(show, spec.levels), 'or', 3)}, against {reference}"
    if spec.role == "missing":
        return f"missing, against {reference}"
    if spec.role == "code" and feature.kind == "categorical":
        return "per step of its code"
    if feature.kind == "boolean":
        return f"{feature.levels[1]}, against {feature.levels[0]}"
    return "per day" if feature.kind == "date" else f"per {feature.unit or 'unit'}"

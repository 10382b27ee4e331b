"""Restates a linear predictor's weights on the user's features."""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays, wording
from xaudit.core.records import Array, Record
from xaudit.data.records import Feature, if_set, show
from xaudit.data.rows import Rows
from xaudit.models.additive import Additive, ProbedTerms
from xaudit.models.encoding import MAX_ONE_HOT
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.models.records import Input
from xaudit.models.scales import unit_of


class Term(Record):
    feature: str
    text: str
    coefficient: Array
    standardised: Array
    odds_ratio: Array | None
    factor: Array | None = if_set()  # on the prediction, where the link is a logarithm


class Coefficients(Explanation):
    unit: str = ""
    intercept: Array
    terms: list[Term]


def explain(subject: ModelUnderAudit) -> Coefficients:
    if isinstance(subject.predictor, LinearPredictor):
        return describe(subject.predictor, subject.fitted)
    assert isinstance(subject.predictor, ProbedTerms)
    return _read_off(subject.predictor, subject.fitted)


def _read_off(predictor: ProbedTerms, fitted: Rows) -> Coefficients:
    """A slope where a term is straight, and else its values against a usual one."""
    terms, intercept = [], predictor.intercept.copy()
    for at, feature in enumerate(predictor.schema.columns):
        seen, column = fitted.distribution(at), fitted.X[:, at]
        if not len(seen.values):
            intercept += predictor.term(at, column[:1])[0]
            continue
        usual = seen.commonest(1) if feature.has_levels else seen.quantiles(np.array([0.5]))
        base, against = predictor.term(at, usual)[0], f"against {show(feature.value(usual[0]))}"
        intercept += base
        found, others = [], np.array([np.nan] * bool(seen.missing))
        if feature.has_levels:
            others = np.append(np.setdiff1d(seen.commonest(MAX_ONE_HOT), usual), others)
        elif predictor.is_straight(at) and len(seen.values) > 1:
            low, high = predictor.term(at, seen.values[[0, -1]])
            slope = (high - low) / np.ptp(seen.values)
            intercept -= slope * usual[0]
            found.append((_per_unit(feature), slope, np.where(np.isnan(column), usual, column)))
        else:
            others = np.append(np.setdiff1d(seen.quantiles(np.array([0.1, 0.9])), usual), others)
        for value, change in zip(others, predictor.term(at, others) - base):
            beyond = (column - value) * (value - usual) >= 0
            flag = arrays.same(column, value) | (beyond & (not feature.has_levels))
            found.append((f"{show(feature.value(value))}, {against}", change, flag))
        terms += [
            _term(predictor, feature, text, size, arrays.weighted_sd(varies, fitted.weights))
            for text, size, varies in found
            if np.abs(size * np.ptp(varies * 1.0)).max() > 1e-12
        ]
    return _record(predictor, intercept, terms)


def _record(predictor: Additive, intercept: np.ndarray, terms: list[Term]) -> Coefficients:
    unit = unit_of(predictor.link, predictor.schema)
    return Coefficients(path=predictor.path, unit=unit, intercept=intercept, terms=terms)


def _term(
    predictor: Additive, feature: Feature, text: str, coefficient: np.ndarray, spread: np.ndarray
) -> Term:
    with np.errstate(over="ignore"):
        ratio = np.exp(coefficient)
    return Term(
        feature=feature.name,
        text=text,
        coefficient=coefficient,
        standardised=coefficient * spread,
        odds_ratio=ratio if predictor.link == "sigmoid" else None,
        factor=ratio if predictor.link == "exp" else None,
    )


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
            spread = arrays.weighted_sd(encoder.column(at, values), fitted.weights) * spec.scale
            text = _meaning(feature, spec, reference)
            terms.append(_term(predictor, feature, text, per_unit, spread))
    return _record(predictor, intercept, terms)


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
    return _per_unit(feature)


def _per_unit(feature: Feature) -> str:
    return "per day" if feature.kind == "date" else f"per {feature.unit or 'unit'}"

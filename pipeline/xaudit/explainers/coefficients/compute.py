"""States a linear model's coefficients in terms of the user's features and units.

The model's *margin*, which is its prediction before the link function, is an intercept plus one
part for each feature. There are two kinds of such a model:

- A `LinearPredictor` has known weights on encoded inputs, such as standardised numbers and one-hot
  levels. The encoding is undone here.
- `ProbedTerms` is any other model whose predictions were found to add up like that, such as a
  pipeline or a scorecard. Its coefficients are read from its margins at chosen values.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays, wording
from xaudit.core.records import Array, Number, Record
from xaudit.data.records import Feature, if_set, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.explainers.coefficients import inference
from xaudit.explainers.coefficients.inference import Basis, TermInput
from xaudit.models.additive import Additive, ProbedTerms
from xaudit.models.encoding import MAX_ONE_HOT
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.models.records import Input
from xaudit.models.scales import unit_of

AGAINST = ", against "  # In a term's text, this stands between a value and its reference value.
_CURVE_QUANTILES = np.array([0.1, 0.9])  # A number with a curved effect is reported at these.
_ROUNDING_NOISE = 1e-12  # A probed term that moves the margin by less is left out.
_MAX_NAMED_LEVELS = 3


class Term(Record):
    """One coefficient: a number's slope, or the effect of one value against a reference value.

    Every array has one entry for each output.
    """

    feature: str
    text: str  # what the coefficient is for, such as "per unit" or "rent, against owner"
    coefficient: Array
    standardised: Array  # the coefficient times the standard deviation of its input
    odds_ratio: Array | None  # exp(coefficient), only if the margin is in log-odds
    factor: Array | None = if_set()  # exp(coefficient), only if the link is a logarithm
    # The rest is set only for a regression, which a scorecard or a sum of curves is not.
    standard_error: Array | None = None
    p_value: Array | None = None
    variance_inflation: float | None = if_set()
    # With one output: the correlation of the input alone with the outcome, as a z-score.
    trend: float | None = if_set()


class Inference(Record):
    """What a regression's standard errors rest on, and the tests of whole features."""

    basis: Basis
    rows: int  # how many rows the variance inflation, and any errors not from a file, rest on
    p_value_by_feature: dict[str, Number]


class Coefficients(Explanation):
    """The intercept and the terms of a linear model."""

    unit: str  # the scale of the coefficients, such as "log-odds"
    intercept: Array  # [output]: the margin with every number at 0 and every level at its reference
    terms: list[Term]
    inference: Inference | None = if_set()


class _ProbedTerm(NamedTuple):
    """A coefficient that was read from the model's margins."""

    text: str
    coefficient: np.ndarray  # [output]
    input_of: Callable[[np.ndarray], np.ndarray]  # what it multiplies, from the feature's values


def explain(subject: ModelUnderAudit, knows_training: bool = True) -> Coefficients:
    """Return the coefficients of the audited model, which must be of one of the two kinds.

    `knows_training` says whether `subject.fitted` are the very rows that it was fitted on.
    """
    predictor = subject.predictor
    if isinstance(predictor, LinearPredictor):
        record = from_weights(predictor, subject.fitted)
        inputs = [
            TermInput(column, partial(_in_users_units, predictor, index))
            for column, indices in enumerate(predictor.inputs_of)
            for index in indices
        ]
    else:
        assert isinstance(predictor, ProbedTerms)
        record, inputs = _from_margins(predictor, subject.fitted)
    sizes = np.array([term.coefficient for term in record.terms])
    uncertainty = inference.measure(subject, inputs, sizes, record.intercept, knows_training)
    return _with_tests(record, uncertainty, len(subject.fitted)) if uncertainty else record


def _in_users_units(predictor: LinearPredictor, index: int, values: np.ndarray) -> np.ndarray:
    encoded = predictor.encoder.inputs[index]
    return predictor.encoder.column(index, values) * encoded.scale + encoded.center


def _with_tests(
    record: Coefficients, uncertainty: inference.Uncertainty, rows: int
) -> Coefficients:
    """Return the record with each term's standard error and test, and each feature's."""
    errors = uncertainty.standard_errors
    p_values = uncertainty.p_values
    terms = []
    terms_of_feature: dict[str, list[int]] = {}
    for position, term in enumerate(record.terms):
        trends = uncertainty.trend[position]
        update = {
            "standard_error": errors[position],
            "p_value": p_values[position],
            "variance_inflation": float(uncertainty.inflation[position]),
            "trend": float(trends[0]) if len(trends) == 1 else None,
        }
        if not term.standardised.any():  # An input that never varies is not inflated by others.
            update["variance_inflation"] = None
        terms.append(term.model_copy(update=update))
        terms_of_feature.setdefault(term.feature, []).append(position)
    by_feature = {name: uncertainty.joint_p_value(own) for name, own in terms_of_feature.items()}
    tests = Inference(basis=uncertainty.basis, rows=rows, p_value_by_feature=by_feature)
    return record.model_copy(update={"terms": terms, "inference": tests})


def from_weights(predictor: LinearPredictor, training: Rows) -> Coefficients:
    """Return a term for each encoded input. The `training` rows give the standard deviations."""
    encoder = predictor.encoder
    intercept = predictor.intercept.copy()
    terms = []
    for column, feature in enumerate(predictor.schema.columns):
        values = training.X[:, column]
        inputs = {index: encoder.inputs[index] for index in predictor.inputs_of[column]}
        reference = _reference_text(feature, list(inputs.values()), values, training.weights)
        for index, encoded in inputs.items():
            # The model sees (value - center) / scale, which is undone to get the user's units.
            coefficient = predictor.weights[index] / encoded.scale
            intercept -= coefficient * encoded.center
            encoded_sd = arrays.weighted_sd(encoder.column(index, values), training.weights)
            text = _input_text(feature, encoded, reference)
            terms.append(_term(predictor, feature, text, coefficient, encoded_sd * encoded.scale))
    return _coefficients(predictor, intercept, terms)


def _reference_text(
    feature: Feature, inputs: list[Input], values: np.ndarray, weights: np.ndarray
) -> str:
    """Return the value that a feature's 0/1 inputs are compared with.

    For a categorical feature, that is its commonest level. A number's only 0/1 input marks its
    missing values, and is compared with the value that fills them in. The text is empty if the
    number has no such value.
    """
    if feature.kind == "categorical":
        levels = [None, *feature.levels]
        level_of_row = np.nan_to_num(values + 1).astype(int)  # Missing values get 0.
        return show(levels[int(np.bincount(level_of_row, weights).argmax())])
    for encoded in inputs:
        if encoded.fill is not None:
            return show(feature.value(encoded.fill))
    return ""


def _input_text(feature: Feature, encoded: Input, reference: str) -> str:
    """Return what the coefficient of an encoded input stands for."""
    if encoded.role == "level":
        levels = wording.listing(map(show, encoded.levels), "or", _MAX_NAMED_LEVELS)
        return f"{levels}{AGAINST}{reference}"
    if encoded.role == "missing":
        return f"missing{AGAINST}{reference}"
    if encoded.role == "code" and feature.kind == "categorical":
        return "per step of its code"
    if feature.kind == "boolean":
        return f"{feature.levels[1]}{AGAINST}{feature.levels[0]}"
    return _slope_text(feature)


def _slope_text(feature: Feature) -> str:
    if feature.kind == "date":
        return "per day"
    return f"per {feature.unit or 'unit'}"


def _from_margins(predictor: ProbedTerms, training: Rows) -> tuple[Coefficients, list[TermInput]]:
    """Return a slope for each feature whose effect is linear, and contrasts for all else.

    A *contrast* is the change in the margin between a reference value and another value. The
    reference is the commonest level, or a number's median. Each term's input is returned too.
    """
    intercept = predictor.intercept.copy()
    terms = []
    inputs = []
    for column, feature in enumerate(predictor.schema.columns):
        values = training.X[:, column]
        distribution = training.distribution(column)
        if len(distribution.values) == 0:  # Every value is missing, so the feature is a constant.
            intercept += _margin_part(predictor, column, np.nan)
            continue
        reference = _reference_value(feature, distribution)
        intercept += _margin_part(predictor, column, reference)

        probed_terms = []
        takes_slope = not feature.has_levels and len(distribution.values) > 1
        has_slope = takes_slope and predictor.is_straight(column)
        if has_slope:
            at_minimum, at_maximum = predictor.term(column, distribution.values[[0, -1]])
            slope = (at_maximum - at_minimum) / np.ptp(distribution.values)
            intercept -= slope * reference
            filled_values = partial(np.nan_to_num, nan=reference)
            probed_terms.append(_ProbedTerm(_slope_text(feature), slope, filled_values))
        for value in _contrasted_values(feature, distribution, reference, has_slope):
            probed_terms.append(_contrast(predictor, column, value, reference))

        for text, coefficient, input_of in probed_terms:
            input_values = input_of(values)
            if np.abs(coefficient).max() * np.ptp(input_values) > _ROUNDING_NOISE:
                input_sd = arrays.weighted_sd(input_values, training.weights)
                terms.append(_term(predictor, feature, text, coefficient, input_sd))
                inputs.append(TermInput(column, input_of))
    return _coefficients(predictor, intercept, terms), inputs


def _margin_part(predictor: ProbedTerms, column: int, value: float) -> np.ndarray:
    """Return the feature's part of the margin [output] at one value."""
    return predictor.term(column, np.array([value]))[0]


def _reference_value(feature: Feature, distribution: Distribution) -> float:
    """Return the commonest level, or the median of a number."""
    if feature.has_levels:
        return distribution.commonest(1)[0]
    return distribution.quantiles(np.array([0.5]))[0]


def _contrasted_values(
    feature: Feature, distribution: Distribution, reference: float, has_slope: bool
) -> list[float]:
    """Return the values that get a contrast with the reference. NaN stands for missing."""
    if feature.has_levels:
        candidates = distribution.commonest(MAX_ONE_HOT)
    elif has_slope:
        candidates = np.empty(0)
    else:
        candidates = distribution.quantiles(_CURVE_QUANTILES)
    values = np.setdiff1d(candidates, [reference]).tolist()
    if distribution.missing:
        values.append(np.nan)
    return values


def _contrast(predictor: ProbedTerms, column: int, value: float, reference: float) -> _ProbedTerm:
    """Return the change in the margin from `reference` to `value`.

    The term's input is 1 in the rows that have the value, and 0 elsewhere. For a number, it is also
    1 beyond the value: with a reference of 40 and a value of 65, in all rows from 65 up.
    """
    feature = predictor.schema.columns[column]
    change = _margin_part(predictor, column, value) - _margin_part(predictor, column, reference)

    def input_of(values: np.ndarray) -> np.ndarray:
        is_marked = arrays.same(values, value)
        if not feature.has_levels:
            is_marked |= (values - value) * (value - reference) >= 0
        return is_marked.astype(float)

    text = f"{show(feature.value(value))}{AGAINST}{show(feature.value(reference))}"
    return _ProbedTerm(text, change, input_of)


def _term(
    predictor: Additive, feature: Feature, text: str, coefficient: np.ndarray, input_sd: np.ndarray
) -> Term:
    """Return a term's record, with the ratio that the model's link makes of the coefficient."""
    with np.errstate(over="ignore"):
        ratio = np.exp(coefficient)
    return Term(
        feature=feature.name,
        text=text,
        coefficient=coefficient,
        standardised=coefficient * input_sd,
        odds_ratio=ratio if predictor.link == "sigmoid" else None,
        factor=ratio if predictor.link == "exp" else None,
    )


def _coefficients(predictor: Additive, intercept: np.ndarray, terms: list[Term]) -> Coefficients:
    """Return the model's record, with the name of the scale on which its terms add up."""
    unit = unit_of(predictor.link, predictor.schema)
    return Coefficients(path=predictor.path, unit=unit, intercept=intercept, terms=terms)

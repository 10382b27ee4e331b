"""The standard errors and tests of a regression's coefficients.

They come from the Fisher information at the model's own coefficients, on the rows that it was
fitted on. For an unpenalised fit those are the textbook's. A statsmodels file has its own, which
are taken instead, since they may be robust ones, or rest on rows that the audit does not have.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays
from xaudit.models.trees.links import apply_link

Basis = Literal["file", "training rows", "other rows"]

_MOST_COEFFICIENTS = 600
_ROWS_PER_BLOCK = 20_000
_ROUNDING_ERROR = 1e-7
# This share of the information is added, so that a term which others add up to gets a huge error.
_RIDGE = 1e-12
_MOST_INFLATION = 1e8  # A term with more is such a sum of others.


class TermInput(NamedTuple):
    """What a coefficient multiplies."""

    column: int  # its feature
    of_values: Callable[[np.ndarray], np.ndarray]  # from that feature's values


@dataclass(frozen=True)
class Uncertainty:
    """How well each coefficient is known."""

    basis: Basis
    coefficients: np.ndarray  # [term, output]
    covariance: np.ndarray  # [term, output, term, output]
    degrees_of_freedom: float | None  # None if the tests are normal ones
    inflation: np.ndarray  # [term]: the variance inflation factors
    trend: np.ndarray  # [term, output]: its input's correlation with the outcome, as a z-score

    @property
    def standard_errors(self) -> np.ndarray:
        """Return the errors [term, output]. A term that others add up to has NaN."""
        errors = np.sqrt(np.abs(np.einsum("toto->to", self.covariance)))
        is_known = (self.inflation < _MOST_INFLATION) | (self.basis == "file")
        return np.where(is_known[:, None], errors, np.nan)

    @property
    def p_values(self) -> np.ndarray:
        """Return the two-sided p-values [term, output] of Wald's test."""
        with np.errstate(divide="ignore", invalid="ignore"):
            below = -np.abs(self.coefficients) / self.standard_errors
        freedom = self.degrees_of_freedom
        return 2 * (ndtr(below) if freedom is None else stdtr(freedom, below))

    def joint_p_value(self, terms: list[int]) -> float:
        """Return the p-value of Wald's test that all these terms are 0."""
        if np.isnan(self.standard_errors[terms]).any():
            return np.nan
        if self.coefficients[terms].size == 1:
            return float(self.p_values[terms[0], 0])
        # Several outputs sum to 0, so the last says nothing more.
        outputs = max(self.coefficients.shape[1] - 1, 1)
        sizes = self.coefficients[terms, :outputs].ravel()
        covariance = self.covariance[terms, :outputs][:, :, terms, :outputs].reshape(len(sizes), -1)
        return float(chdtrc(len(sizes), sizes @ np.linalg.lstsq(covariance, sizes)[0]))


def measure(
    subject: ModelUnderAudit,
    inputs: Sequence[TermInput],
    coefficients: np.ndarray,
    intercept: np.ndarray,
    knows_training: bool,
) -> Uncertainty | None:
    """Return the uncertainty of `coefficients` [term, output], or None if this is no regression."""
    card = subject.model.card if subject.model else None
    rows = subject.fitted
    is_small = 0 < coefficients.size <= _MOST_COEFFICIENTS and len(inputs) + 1 < len(rows)
    if not is_small or (card and card.is_scorecard):
        return None
    design = _Design(subject, inputs)
    margins = np.concatenate([intercept + X @ coefficients for _, X in design.blocks()])
    largest = np.abs(subject.fitted_margins).max()
    if np.abs(margins - subject.fitted_margins).max() > _ROUNDING_ERROR * largest:
        return None  # Some effect is curved, so the terms are not the whole model.
    basis: Basis = "file"
    estimated = _from_statsmodels(subject, coefficients)
    if estimated is None:
        basis = "training rows" if knows_training else "other rows"
        estimated = _from_information(subject, design)
    if estimated is None:
        return None
    return Uncertainty(basis, coefficients, *estimated, design.inflation(), design.trends())


class _Design:
    """The terms' inputs on the reference rows, which are made a block of rows at a time."""

    def __init__(self, subject: ModelUnderAudit, inputs: Sequence[TermInput]) -> None:
        self._subject = subject
        self._rows = rows = subject.fitted
        self._inputs = inputs
        # An exposure says how much a row knows. Other weights only say how the rows compare.
        self.weights = rows.weights / rows.without_exposure(subject.data).weights.mean()
        self._shares = self.weights / self.weights.sum()
        self._means = sum(self._shares[block] @ X for block, X in self.blocks())
        variances = sum(self._shares[block] @ (X - self._means) ** 2 for block, X in self.blocks())
        self.spreads = np.where(variances > 0, np.sqrt(variances), 1)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each block of rows with its inputs [row, term]."""
        for block in arrays.blocks(len(self._rows), _ROWS_PER_BLOCK):
            X = self._rows.X[block]
            yield block, np.column_stack([make(X[:, column]) for column, make in self._inputs])

    def products(self, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sums of products of a constant and the standardised inputs."""
        total = np.zeros((len(self._inputs) + 1,) * 2)
        for block, X in self.blocks():
            Z = np.column_stack([np.ones(len(X)), (X - self._means) / self.spreads])
            total += Z.T @ (weights[block, None] * Z)
        return total

    def inflation(self) -> np.ndarray:
        """Return by what factor the other inputs multiply the variance of each coefficient."""
        return np.diag(_inverse(self.products(self._shares)))[1:]

    def trends(self) -> np.ndarray:
        """Return each input's own correlation with the outcome [term, output], as a z-score."""
        outputs = len(self._subject.data.outputs)
        y = self._rows.y[:, None]
        outcomes = y == np.arange(outputs) if outputs > 1 else y
        deviations = outcomes - self._shares @ outcomes
        spreads = np.sqrt(self._shares @ deviations**2)
        weighted = self._shares[:, None] * deviations / np.where(spreads > 0, spreads, 1)
        covariances = sum((X - self._means).T @ weighted[block] for block, X in self.blocks())
        return covariances / self.spreads[:, None] * np.sqrt(len(y))


def _inverse(information: np.ndarray) -> np.ndarray:
    return np.linalg.inv(information + _RIDGE * information.max() * np.eye(len(information)))


def _from_information(
    subject: ModelUnderAudit, design: _Design
) -> tuple[np.ndarray, float | None] | None:
    """Return the covariance and the degrees of freedom, or None for an unknown kind of fit."""
    data = subject.data
    link = subject.predictor.link
    y = subject.fitted.y
    margins = subject.fitted_margins
    means = apply_link(link, margins)
    weights = design.weights
    residual_freedom = len(y) - len(design.spreads) - 1
    fits_logarithm = subject.model is not None and subject.model.card.link == "log"
    freedom = None
    if link == "sigmoid" and means.shape[1] == 1:
        covariance = _inverse(design.products(weights * (means * (1 - means))[:, 0]))
    elif link == "softmax":
        covariance = _multinomial_covariance(design, means)
    elif not data.classes and (link == "identity" or (fits_logarithm and (y > 0).all())):
        residuals = (y if link == "identity" else np.log(y)) - margins[:, 0]
        covariance = _inverse(design.products(weights)) * (weights @ residuals**2)
        covariance /= residual_freedom
        freedom = residual_freedom
    elif link == "exp" and data.amounts:
        mean = means[:, 0]
        covariance = _inverse(design.products(weights * mean ** (2 - data.power)))
        if data.power != 1:  # Only Poisson's distribution has no dispersion to estimate.
            covariance *= weights @ ((y - mean) ** 2 / mean**data.power) / residual_freedom
    else:
        return None
    outputs = means.shape[1]
    by_term = covariance.reshape(-1, outputs, len(covariance) // outputs, outputs)[1:, :, 1:]
    return by_term / np.outer(design.spreads, design.spreads)[:, None, :, None], freedom


def _multinomial_covariance(design: _Design, probabilities: np.ndarray) -> np.ndarray:
    """Return the covariance of coefficients that sum to 0 over the classes, by term and class."""
    classes = probabilities.shape[1]
    size = len(design.spreads) + 1
    information = np.empty((size, classes, size, classes))
    for first, second in zip(*np.triu_indices(classes)):
        variances = probabilities[:, first] * ((first == second) - probabilities[:, second])
        products = design.products(design.weights * variances)
        information[:, first, :, second] = information[:, second, :, first] = products
    flat = information.reshape(size * classes, -1)
    # Adding the same to every class changes nothing. That direction is pinned, and then taken out.
    common = np.kron(np.eye(size), np.full((classes, classes), 1 / classes))
    return _inverse(flat + flat.max() * common) - common / flat.max()


def _from_statsmodels(
    subject: ModelUnderAudit, coefficients: np.ndarray
) -> tuple[np.ndarray, float | None] | None:
    """Return a statsmodels file's own covariance and degrees of freedom, or None without one.

    Each of our coefficients is one of its parameters, or the difference of two, since a level may
    be compared with another reference here. They are matched by their values.
    """
    exposed = subject.model.exposed_estimator() if subject.model else None
    results: Any = exposed.estimator if exposed else None
    if not hasattr(results, "cov_params") or coefficients.shape[1] > 1:
        return None
    try:
        own_covariance = np.pad(np.asarray(results.cov_params(), float), (1, 0))
    except ValueError:  # A penalised fit has none.
        return None
    parameters = np.append(0, results.params)
    differences = parameters[:, None] - parameters
    contrasts = np.zeros((len(coefficients), len(parameters)))
    for term, (coefficient,) in enumerate(coefficients):
        matches = np.argwhere(np.isclose(differences, coefficient, _ROUNDING_ERROR, 0))
        if len(matches) != 1:
            return None
        contrasts[term, matches[0]] = [1, -1]
    covariance = contrasts @ own_covariance @ contrasts.T
    return covariance[:, None, :, None], float(results.df_resid) if results.use_t else None

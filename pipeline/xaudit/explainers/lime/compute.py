"""Computes tabular LIME (Ribeiro et al. 2016): a sparse additive fit around one row.

*Neighbours* are made-up rows near the explained one. In each, some numbers move to training values
of about the same rank, and now and then a level is swapped for another. The neighbours' scores are
fitted by a *local model*, which is a sum over a few features. A number has a slope and some steps,
as a tree's effect has, and a level has a step for each other one. How faithful that is is measured
on other neighbours, which it was not fitted to.

The local model is shown as *conditions* that the row meets, such as "Income ≤ 90" for an income of
90. A condition's weight is how much more the local model gives the neighbours that meet it than the
others. The `lime` package has only a step, for being in the row's quartile, and so cannot follow
even a straight line.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from xaudit.analysis.link_scale import LinkScale
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import HIDDEN, Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.config.fields import Share
from xaudit.core.records import Number, Record
from xaudit.explainers.lime.neighbourhood import Neighbourhood

_PENALTY = 1e-6  # This only keeps a fit solvable where some terms add up to another.
_LEAST_GAIN = 1e-6  # A feature that explains less of the neighbours' variance is left out.
_LEADING_CONDITIONS = 3  # Stability is judged by this many conditions of each fit.
_MIN_STABILITY = 0.6
# LIME needs few predictions. Its sample is cut only for a model that is this many times slower
# than the budgets assume, and never to fewer neighbours than the minimum.
_TOLERATED_SLOWDOWN = 20
_MIN_NEIGHBOURS = 500


class LimeSettings(Method):
    """The config's section `explain.lime`."""

    samples: int = Field(
        5000,
        ge=100,
        le=1_000_000,
        description="How many neighbours each row gets. A very slow model gets fewer.",
    )
    features: int = Field(8, ge=1, le=50, description="The most conditions in an explanation.")
    seeds: int = Field(
        3, ge=2, le=50, description="How often the fit is made, to measure its stability."
    )
    min_r2: Share = Field(
        0.7, description="A fit with a lower R² on fresh neighbours is not drawn."
    )


class LimeCondition(Record):
    """A condition that the explained row meets, with its weight in the local fit."""

    feature: str
    text: str  # such as "Income ≤ 90"
    weight: float
    slope: float | None = None  # for a number: the local rise of the score per unit

    def masked(self, mask: Mask) -> Self:
        """Return the condition without the range or level of a hidden feature."""
        if self.feature not in mask.columns:
            return self
        return self.model_copy(update={"text": f"{self.feature} {HIDDEN}"})


class LimeCase(Record):
    """The explanation of one output for one row."""

    row: int  # its position in the test set
    output: int
    conditions: list[LimeCondition]  # from the largest absolute weight down
    intercept: float
    local_prediction: float  # the score that the local model gives the row itself
    r2: Number  # on fresh neighbours; NaN if their scores are all equal
    stability: Number  # the share of the leading conditions' weight that recurs across seeds
    reliable: bool  # whether both `r2` and `stability` are high enough


class Lime(Explanation):
    """LIME's explanations of all the explained rows."""

    samples: int  # how many neighbours each fit had
    seeds: int
    min_r2: float
    cases: list[LimeCase]
    unit: str = ""  # of the weights, such as "log-odds"; if empty, they are in the prediction's


class _LocalFit(NamedTuple):
    """An additive model of the neighbours' scores. A feature goes by its condition's position."""

    neighbourhood: Neighbourhood
    coefficients: dict[int, np.ndarray]  # [term] for each chosen feature
    intercept: float

    def effect(self, X: np.ndarray, position: int) -> np.ndarray:
        """Return what one feature adds to each neighbour's score."""
        return self.neighbourhood.terms(X, position) @ self.coefficients[position]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the neighbours' scores by the local model."""
        effects = (self.effect(X, position) for position in self.coefficients)
        return self.intercept + sum(effects, np.zeros(len(X)))

    def conditions(self, X: np.ndarray) -> list[LimeCondition]:
        """Return the conditions as these neighbours weigh them, from the largest weight down."""
        conditions = [self._condition(X, position) for position in self.coefficients]
        conditions.sort(key=lambda condition: -abs(condition.weight))
        # A feature that was chosen by chance has no weight left once the others are fitted.
        least_weight = _LEAST_GAIN * abs(conditions[0].weight) if conditions else 0
        return [condition for condition in conditions if abs(condition.weight) > least_weight]

    def _condition(self, X: np.ndarray, position: int) -> LimeCondition:
        condition = self.neighbourhood.conditions[position]
        values = self.neighbourhood.values(X, position)
        effects = self.effect(X, position)
        is_met = condition.is_met(values)
        has_both = 0 < is_met.sum() < len(is_met)
        distances = values - values.mean()
        return LimeCondition(
            feature=condition.feature.name,
            text=condition.text,
            weight=effects[is_met].mean() - effects[~is_met].mean() if has_both else 0.0,
            slope=None if condition.sign == "=" else distances @ effects / (distances @ distances),
        )


def explain(subject: ModelUnderAudit, settings: LimeSettings) -> Lime:
    """Return an explanation of every output for each row that was picked to be explained."""
    affordable = subject.predictor.scaled(_TOLERATED_SLOWDOWN * settings.samples)
    neighbour_count = min(settings.samples, max(affordable, _MIN_NEIGHBOURS))
    scale = LinkScale(subject)
    cases = []
    for row in subject.cases:
        cases += _explain_row(subject, scale, row, neighbour_count, settings)
    return Lime(
        path=subject.predictor.path,
        samples=neighbour_count,
        seeds=settings.seeds,
        min_r2=settings.min_r2,
        cases=cases,
        unit=scale.unit,
    )


def _explain_row(
    subject: ModelUnderAudit,
    scale: LinkScale,
    row: int,
    neighbour_count: int,
    settings: LimeSettings,
) -> list[LimeCase]:
    """Return an explanation of each output for one test row, from the fit with the first seed."""
    neighbourhood = Neighbourhood(subject, subject.test.X[row])
    draws = [neighbourhood.draw(neighbour_count, repeat) for repeat in range(settings.seeds)]
    scores = [scale.scores(X) for X in draws]

    cases = []
    for output in range(len(subject.data.outputs)):
        fits = [
            _fit(neighbourhood, X, by_output[:, output], settings.features)
            for X, by_output in zip(draws, scores)
        ]
        conditions = [fit.conditions(X) for fit, X in zip(fits, draws)]
        fit = fits[0]
        # The other seeds' neighbours are fresh ones for the first fit.
        fresh = np.concatenate([by_output[:, output] for by_output in scores[1:]])
        errors = fresh - np.concatenate([fit.predict(X) for X in draws[1:]])
        r2 = 1 - np.mean(errors**2) / fresh.var() if np.ptp(fresh) > 0 else np.nan
        stability = _stability(conditions)
        case = LimeCase(
            row=row,
            output=output,
            conditions=conditions[0],
            intercept=fit.intercept,
            local_prediction=fit.predict(subject.test.X[row, None])[0],
            r2=r2,
            stability=stability,
            reliable=bool(r2 >= settings.min_r2 and stability >= _MIN_STABILITY),
        )
        cases.append(case)
    return cases


def _fit(
    neighbourhood: Neighbourhood, X: np.ndarray, scores: np.ndarray, most_features: int
) -> _LocalFit:
    """Return a least-squares fit on the features that each explain most of the scores alone.

    The features of neighbours are independent, so each can be judged without the others.
    """
    deviations = scores - scores.mean()
    positions = range(len(neighbourhood.conditions))
    gains = np.array(
        [_gain(neighbourhood.cells(X, position), deviations) for position in positions]
    )
    chosen = np.argsort(-gains, kind="stable")[:most_features]
    chosen = chosen[gains[chosen] > _LEAST_GAIN * (deviations @ deviations)].tolist()
    if not chosen or np.ptp(scores) == 0:
        return _LocalFit(neighbourhood, {}, scores.mean())

    by_feature = [neighbourhood.terms(X, position) for position in chosen]
    terms = np.hstack(by_feature)
    means = terms.mean(axis=0)
    products = terms.T @ terms - len(X) * np.outer(means, means)
    solution = np.linalg.solve(products + _PENALTY * np.eye(len(means)), deviations @ terms)
    ends = np.cumsum([own.shape[1] for own in by_feature])
    coefficients = dict(zip(chosen, np.split(solution, ends[:-1])))
    return _LocalFit(neighbourhood, coefficients, scores.mean() - means @ solution)


def _gain(cells: np.ndarray, deviations: np.ndarray) -> float:
    """Return the part of the sum of squared deviations that the cells' means explain."""
    return float(np.sum(np.bincount(cells, deviations) ** 2 / np.maximum(np.bincount(cells), 1)))


def _stability(fits: list[list[LimeCondition]]) -> float:
    """Return the share of one fit's leading conditions that lead in another, over all pairs.

    Conditions count by their absolute weight, since the order of the unimportant ones is noise.
    """
    recurring_weight = 0.0
    total_weight = 0.0
    for fit, other_fit in itertools.permutations(fits, 2):
        other_leaders = [condition.feature for condition in other_fit[:_LEADING_CONDITIONS]]
        for condition in fit[:_LEADING_CONDITIONS]:
            total_weight += abs(condition.weight)
            if condition.feature in other_leaders:
                recurring_weight += abs(condition.weight)
    return recurring_weight / total_weight if total_weight else 1.0

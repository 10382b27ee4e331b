"""Computes tabular LIME (Ribeiro et al. 2016): a sparse linear fit around one row.

Each feature gives one *condition* that the explained row meets: that the value lies in the same
quartile as the row's, or has the same level. *Neighbours* are made-up rows, in which each feature
is drawn from its training values. A ridge regression of their predictions on the conditions that
they meet gives each condition a weight. Neighbours that meet more conditions count more in it.

The fit is repeated with other seeds, to see whether the same conditions lead each time.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import HIDDEN, Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays
from xaudit.core.config.fields import Share
from xaudit.core.records import Number, Record
from xaudit.data.records import Feature, show

# These three are the defaults of the `lime` package, so that the results can be compared. The
# kernel is the bell curve by which a neighbour's weight falls with its distance from the row.
_KERNEL_WIDTH = 0.75  # times the square root of the number of features
_SCREENING_PENALTY = 0.01
_FINAL_PENALTY = 1.0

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
    min_r2: Share = Field(0.7, description="A fit with a lower local R² is marked as unreliable.")


class LimeCondition(Record):
    """A condition that the explained row meets, with its weight in the local fit."""

    feature: str
    text: str  # such as "90 < Income ≤ 125"
    weight: float

    def masked(self, mask: Mask) -> Self:
        """Return the condition without the range or level of a hidden feature."""
        if self.feature not in mask.columns:
            return self
        return self.model_copy(update={"text": f"{self.feature} {HIDDEN}"})


class LimeCase(Record):
    """The explanation of one output for one row."""

    row: int  # its position in the external test
    output: int
    conditions: list[LimeCondition]  # from the largest absolute weight down
    intercept: float
    local_prediction: float  # what the fit predicts for the row itself
    r2: Number  # weighted, on the neighbours; NaN if their predictions are all equal
    stability: Number  # the share of the leading conditions' weight that recurs across seeds
    reliable: bool  # whether both `r2` and `stability` are high enough


class Lime(Explanation):
    """LIME's explanations of all the explained rows."""

    samples: int  # how many neighbours each fit had
    seeds: int
    min_r2: float
    cases: list[LimeCase]


@dataclass(frozen=True)
class _RowCondition:
    """What a neighbour must have in one feature to count as like the explained row."""

    column: int
    feature: Feature
    value: float  # the explained row's value, as it stands in the matrix
    # A number must lie in the quartile (low, high]. If this is None, it must equal `value`.
    quartile: tuple[float, float] | None

    def is_met(self, values: np.ndarray) -> np.ndarray:
        """Return for each of the feature's values whether it meets the condition."""
        if self.quartile is None:
            return arrays.same(values, self.value)
        low, high = self.quartile
        return (low < values) & (values <= high)

    @property
    def text(self) -> str:
        """Return the condition as it is shown, such as "90 < Income ≤ 125"."""
        name = self.feature.name
        if self.quartile is None:
            return f"{name} = {self._show(self.value)}"
        low, high = self.quartile
        if high == np.inf:
            return f"{name} > {self._show(low)}"
        if low == -np.inf:
            return f"{name} ≤ {self._show(high)}"
        return f"{self._show(low)} < {name} ≤ {self._show(high)}"

    def _show(self, code: float) -> str:
        return show(self.feature.value(code))


class _Neighbours(NamedTuple):
    """The made-up rows around one explained row."""

    meets: np.ndarray  # [neighbour, condition]: 1 if the neighbour meets the condition, or else 0
    predictions: np.ndarray  # [neighbour, output]


class _LocalFit(NamedTuple):
    """A linear model of the neighbours' predictions."""

    # By the index of each chosen condition, from the largest absolute weight down.
    weights: dict[int, float]
    intercept: float
    r2: float


def explain(subject: ModelUnderAudit, settings: LimeSettings) -> Lime:
    """Return an explanation of every output for each row that was picked to be explained."""
    affordable = subject.predictor.scaled(_TOLERATED_SLOWDOWN * settings.samples)
    neighbour_count = min(settings.samples, max(affordable, _MIN_NEIGHBOURS))
    cases = []
    for row in subject.cases:
        cases += _explain_row(subject, row, neighbour_count, settings)
    return Lime(
        path=subject.predictor.path,
        samples=neighbour_count,
        seeds=settings.seeds,
        min_r2=settings.min_r2,
        cases=cases,
    )


def _explain_row(
    subject: ModelUnderAudit, row: int, neighbour_count: int, settings: LimeSettings
) -> list[LimeCase]:
    """Return an explanation of each output for one test row, from the fit with the first seed."""
    x = subject.test.X[row]
    conditions = [_row_condition(subject, column, x[column]) for column in subject.data.free]
    neighbours_by_seed = [
        _draw_neighbours(subject, x, conditions, neighbour_count, repeat)
        for repeat in range(settings.seeds)
    ]
    cases = []
    for output in range(len(subject.data.outputs)):
        fits = [_fit(neighbours, output, settings.features) for neighbours in neighbours_by_seed]
        fit = fits[0]
        stability = _stability(fits)
        weighted_conditions = [
            LimeCondition(
                feature=conditions[index].feature.name, text=conditions[index].text, weight=weight
            )
            for index, weight in fit.weights.items()
        ]
        case = LimeCase(
            row=row,
            output=output,
            conditions=weighted_conditions,
            intercept=fit.intercept,
            local_prediction=fit.intercept + sum(fit.weights.values()),
            r2=fit.r2,
            stability=stability,
            reliable=bool(fit.r2 >= settings.min_r2 and stability >= _MIN_STABILITY),
        )
        cases.append(case)
    return cases


def _row_condition(subject: ModelUnderAudit, column: int, value: float) -> _RowCondition:
    """Return the condition that a row with this value meets. Quartiles are the training rows'."""
    feature = subject.data.columns[column]
    distribution = subject.fitted.distribution(column)
    if feature.has_levels or np.isnan(value) or len(distribution.values) == 0:
        return _RowCondition(column, feature, value, quartile=None)
    inner_edges = np.unique(distribution.quantiles(np.array([0.25, 0.5, 0.75])))
    edges = np.concatenate([[-np.inf], inner_edges, [np.inf]])
    index = np.searchsorted(inner_edges, value)
    return _RowCondition(column, feature, value, quartile=(edges[index], edges[index + 1]))


def _draw_neighbours(
    subject: ModelUnderAudit,
    x: np.ndarray,
    conditions: list[_RowCondition],
    neighbour_count: int,
    repeat: int,
) -> _Neighbours:
    """Return neighbours of the row `x`, of which the first is the row itself.

    Each cell is copied from a random training row, so that whole numbers stay whole, and missing
    values are as common as in the data. `repeat` selects the seed.
    """
    training = subject.fitted
    generator = subject.generator("lime", x, repeat)
    shape = (neighbour_count, len(x))
    if np.ptp(training.weights) == 0:
        donor_rows = generator.integers(len(training), size=shape)
    else:
        probabilities = training.weights / training.weights.sum()
        donor_rows = generator.choice(len(training), shape, p=probabilities)
    X = np.array([values.take(rows) for values, rows in zip(training.X.T, donor_rows.T)]).T
    X[0] = x

    meets = np.empty((neighbour_count, len(conditions)), order="F")
    for index, condition in enumerate(conditions):
        meets[:, index] = condition.is_met(X[:, condition.column])
    return _Neighbours(meets, subject.predictor.predict_made_up(X))


def _fit(neighbours: _Neighbours, output: int, max_conditions: int) -> _LocalFit:
    """Return a ridge fit of one output, on the conditions that weigh most in a first, full fit."""
    # This import is slow, and commands that only read a stored run never need it.
    from sklearn.linear_model import Ridge

    meets = neighbours.meets
    predictions = neighbours.predictions[:, output]
    condition_count = meets.shape[1]
    # The squared distance from the explained row is the number of conditions that are not met.
    squared_distances = condition_count - meets.sum(axis=1)
    kernel_width = _KERNEL_WIDTH * np.sqrt(condition_count)
    closeness = np.exp(-squared_distances / (2 * kernel_width**2))

    screening = Ridge(alpha=_SCREENING_PENALTY).fit(meets, predictions, sample_weight=closeness)
    chosen = _largest_first(screening.coef_)[:max_conditions]
    design = meets[:, chosen]
    ridge = Ridge(alpha=_FINAL_PENALTY).fit(design, predictions, sample_weight=closeness)

    predictions_vary = np.ptp(predictions) > 0
    r2 = ridge.score(design, predictions, sample_weight=closeness) if predictions_vary else np.nan
    order = _largest_first(ridge.coef_)
    weights = dict(zip(chosen[order].tolist(), ridge.coef_[order].tolist()))
    return _LocalFit(weights, ridge.intercept_, r2)


def _largest_first(weights: np.ndarray) -> np.ndarray:
    """Return the indices that sort the weights by falling absolute value."""
    return np.argsort(-np.abs(weights), kind="stable")


def _stability(fits: list[_LocalFit]) -> float:
    """Return the share of one fit's leading conditions that lead in another, over all pairs.

    Conditions count by their absolute weight, since the order of the unimportant ones is noise.
    """
    recurring_weight = 0.0
    total_weight = 0.0
    for fit, other_fit in itertools.permutations(fits, 2):
        other_leaders = list(other_fit.weights)[:_LEADING_CONDITIONS]
        for condition in list(fit.weights)[:_LEADING_CONDITIONS]:
            weight = abs(fit.weights[condition])
            total_weight += weight
            if condition in other_leaders:
                recurring_weight += weight
    return recurring_weight / total_weight if total_weight else 1.0

"""Computes the surrogates, and judges whether each copies the audited model well enough to use.

A surrogate is a linear model or a small tree that is fitted to the audited model's predictions. Its
*fidelity* is how closely it reproduces them on rows that it was not fitted on. That is R², except
for a *crisp* tree, which copies decided classes and is judged by how often it decides alike.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays, wording
from xaudit.core.config.fields import AnyCase, Share
from xaudit.core.records import Number, Record
from xaudit.explainers.coefficients.compute import Coefficients, from_weights
from xaudit.explainers.surrogate import fitting
from xaudit.explainers.tree.describe import describe
from xaudit.explainers.tree.records import MAX_DIAGRAM_LEAVES, TreeDescription, TreeSettings
from xaudit.metrics.by_row import decide
from xaudit.metrics.performance import Scored, default_score, plain_metric

_ROUNDING_NOISE = 1e-12


class SurrogateSettings(Method):
    """The config's section `explain.surrogate`."""

    min_fidelity: Share = Field(
        0.7, description="A surrogate that copies the model with a lower R² is unusable."
    )
    leaves: int = Field(8, ge=2, le=64, description="The most leaves that the surrogate tree has.")
    tree: Annotated[Literal["probabilistic", "crisp"], AnyCase] = Field(
        "probabilistic", description="Whether the tree copies probabilities or decided classes."
    )


class SurrogateFit(Record):
    """One surrogate, with how well it copies the model."""

    kind: Literal["linear", "logistic", "tree"]
    r2: Number  # against the model's predictions; NaN if those do not vary
    # The next two are None for a regression, which makes no decisions.
    agreement: float | None  # the share of the rows that it decides as the model does
    majority_share: float | None  # the share of the rows that get the model's commonest decision
    score: Number  # `Surrogates.metric`, against the true target
    usable: bool
    reason: str  # why it is usable or not, as a clause
    importance: dict[str, float]  # by feature
    # A surrogate has one of these two, according to its kind.
    coefficients: Coefficients | None = None
    tree: TreeDescription | None = None


class Surrogates(Explanation):
    """The linear and the tree surrogate, and the rows that they were fitted and judged on."""

    metric: str  # the name of the metric in `model_score` and in each fit's `score`
    model_score: Number  # the audited model's, on the judged rows
    trained_on: str  # which rows they were fitted on, in words
    training_rows: int
    judged_rows: int
    min_fidelity: float
    fits: list[SurrogateFit]


@dataclass(frozen=True)
class _Assessment:
    """The fields of `SurrogateFit` that come from comparing a surrogate with the model."""

    r2: float
    agreement: float | None
    majority_share: float | None
    score: float
    usable: bool
    reason: str


def explain(subject: ModelUnderAudit, settings: SurrogateSettings) -> Surrogates:
    """Return a linear and a tree surrogate, each with whether it can stand in for the model."""
    split = fitting.split_rows(subject)
    judged = split.judged
    return Surrogates(
        metric=plain_metric(subject.data),
        model_score=default_score(subject.data, judged.rows, judged.predictions),
        trained_on=split.trained_on,
        training_rows=len(split.training.rows),
        judged_rows=len(judged.rows),
        min_fidelity=settings.min_fidelity,
        fits=[_linear_surrogate(subject, settings), _tree_surrogate(subject, settings)],
    )


def _linear_surrogate(subject: ModelUnderAudit, settings: SurrogateSettings) -> SurrogateFit:
    """Return the linear surrogate. A feature's importance is its term's standard deviation."""
    split = fitting.split_rows(subject)
    training_rows = split.training.rows
    linear = fitting.fit_linear(subject)
    importance = {}
    for column, name in enumerate(subject.data.names):
        term = linear.term(column, training_rows.X[:, column])
        importance[name] = arrays.weighted_sd(term, training_rows.weights).mean()
    predictions = linear.predict(split.judged.rows.X)
    assessment = _assess(subject, split.judged, predictions, settings.min_fidelity, is_crisp=False)
    return SurrogateFit(
        kind="logistic" if subject.data.classes else "linear",
        importance=importance,
        coefficients=from_weights(linear, training_rows),
        **vars(assessment),
    )


def _tree_surrogate(subject: ModelUnderAudit, settings: SurrogateSettings) -> SurrogateFit:
    """Return the tree surrogate. Importance is a feature's share of the decrease in impurity."""
    judged = fitting.split_rows(subject).judged
    tree = fitting.fit_tree(subject, settings.leaves, settings.tree)
    description = describe(tree, judged.rows, TreeSettings(leaves=MAX_DIAGRAM_LEAVES), subject.seed)
    predictions = tree.predict(judged.rows.X)
    is_crisp = tree.kind == "crisp"
    assessment = _assess(subject, judged, predictions, settings.min_fidelity, is_crisp)
    return SurrogateFit(
        kind="tree", importance=description.importance, tree=description, **vars(assessment)
    )


def _assess(
    subject: ModelUnderAudit,
    judged: Scored,
    surrogate_predictions: np.ndarray,
    min_fidelity: float,
    is_crisp: bool,
) -> _Assessment:
    """Return how well a surrogate's predictions [row, output] copy the model's in `judged`."""
    model_varies = np.ptp(judged.predictions, axis=0).any()
    r2 = _r2(judged, surrogate_predictions) if model_varies else np.nan
    fidelity_name = "R²"
    fidelity = r2

    agreement = None
    majority_share = None
    fails_to_beat_majority = False
    if subject.data.classes:
        agreement, majority_share = _agreement(subject, judged, surrogate_predictions, is_crisp)
        fails_to_beat_majority = agreement <= majority_share + _ROUNDING_NOISE
        if is_crisp and not fails_to_beat_majority:
            # An agreement of 95% against a majority of 80% closes 0.75 of the gap to 100%.
            fidelity_name = "agreement beyond the majority class"
            fidelity = (agreement - majority_share) / (1 - majority_share)

    usable = False
    if not model_varies:
        reason = "the model's predictions do not vary"
    elif fails_to_beat_majority:
        reason = "it agrees with the model no more often than always naming the majority class"
    else:
        usable = bool(fidelity >= min_fidelity)
        verb = "reaches" if usable else "is below"
        reason = (
            f"its {fidelity_name} of {wording.fit(fidelity)} {verb} the required {min_fidelity:g}"
        )
    score = default_score(subject.data, judged.rows, surrogate_predictions)
    return _Assessment(r2, agreement, majority_share, score, usable, reason)


def _r2(judged: Scored, surrogate_predictions: np.ndarray) -> float:
    """Return the share of the variance of the model's predictions that the surrogate explains."""
    weights = judged.rows.weights
    squared_errors = (judged.predictions - surrogate_predictions) ** 2
    unexplained = np.average(squared_errors, axis=0, weights=weights).sum()
    total = (arrays.weighted_sd(judged.predictions, weights) ** 2).sum()
    return 1 - unexplained / total


def _agreement(
    subject: ModelUnderAudit, judged: Scored, surrogate_predictions: np.ndarray, is_crisp: bool
) -> tuple[float, float]:
    """Return the share of rows that are decided alike, and that of the commonest decision."""
    weights = judged.rows.weights
    model_decisions = decide(judged.predictions, subject.threshold)
    surrogate_threshold = fitting.CRISP_THRESHOLD if is_crisp else subject.threshold
    surrogate_decisions = decide(surrogate_predictions, surrogate_threshold)
    agreement = np.average(model_decisions == surrogate_decisions, weights=weights)
    majority_share = np.bincount(model_decisions, weights).max() / weights.sum()
    return float(agreement), float(majority_share)

"""Fits a linear model and a tree to the model's predictions, and judges them on other rows."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays, seeds, wording
from xaudit.core.config.fields import AnyCase, Share
from xaudit.core.records import Number, Record
from xaudit.data.preparing.split import halves
from xaudit.explainers.coefficients import compute as coefficients
from xaudit.explainers.coefficients.compute import Coefficients
from xaudit.explainers.tree import describe
from xaudit.explainers.tree.records import TreeDescription, TreeSettings
from xaudit.explainers.tree.view import TreeView
from xaudit.metrics.by_row import decide
from xaudit.metrics.performance import Scored, default_score, plain_metric
from xaudit.models import encoding
from xaudit.models.encoding import Encoder, InputNeeds
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.models.model import Model
from xaudit.models.records import ModelCard


class SurrogateSettings(Method):
    min_fidelity: Share = Field(0.7, description="R² below which a surrogate is unusable.")
    leaves: int = Field(8, ge=2, le=64, description="Leaves of the pruned surrogate tree.")
    tree: Annotated[Literal["probabilistic", "crisp"], AnyCase] = Field(
        "probabilistic", description="Whether the tree copies probabilities or decided classes."
    )


class SurrogateFit(Record):
    kind: Literal["linear", "logistic", "tree"]
    r2: Number
    agreement: float | None
    majority_share: float | None
    score: Number
    usable: bool
    reason: str
    importance: dict[str, float]
    coefficients: Coefficients | None = None
    tree: TreeDescription | None = None


class Surrogates(Explanation):
    metric: str
    model_score: Number
    trained_on: str
    training_rows: int
    judged_rows: int
    min_fidelity: float
    fits: list[SurrogateFit]


_MOST_TRAINING_CELLS = 2**24
_INVERSE_PENALTY, _MOST_NEWTON_UNKNOWNS = 100, 600


@dataclass(frozen=True)
class Halves:
    """Neither was seen by the black box, and they share no unit."""

    training: Scored
    judged: Scored
    trained_on: str


def explain(subject: ModelUnderAudit, settings: SurrogateSettings) -> Surrogates:
    data, halves = subject.data, split(subject)
    judged, metric = halves.judged, plain_metric(data)
    linear, tree = _fit_linear(subject, halves.training), fit_tree(subject, settings)
    terms = [linear.term(at, column) for at, column in enumerate(halves.training.rows.X.T)]
    spreads = [arrays.weighted_sd(term, halves.training.rows.weights).mean() for term in terms]
    description = describe.describe(tree, judged.rows, TreeSettings(leaves=32), subject.seed)
    crisp = tree.kind == "crisp"
    fits = [
        SurrogateFit(
            kind="logistic" if data.classes else "linear",
            **_judge(subject, judged, linear.predict(judged.rows.X), settings, crisp=False),
            importance=dict(zip(data.names, spreads)),
            coefficients=coefficients.describe(linear, halves.training.rows),
        ),
        SurrogateFit(
            kind="tree",
            **_judge(subject, judged, tree.predict(judged.rows.X), settings, crisp),
            importance=description.importance,
            tree=description,
        ),
    ]
    return Surrogates(
        metric=metric,
        model_score=default_score(data, judged.rows, judged.predictions),
        trained_on=halves.trained_on,
        training_rows=len(halves.training.rows),
        judged_rows=len(judged.rows),
        min_fidelity=settings.min_fidelity,
        fits=fits,
    )


def split(subject: ModelUnderAudit) -> Halves:
    """Made once, since unlabelled rows have to be scored by the model."""
    return subject.shared("halves", lambda: _split(subject))


def _split(subject: ModelUnderAudit) -> Halves:
    test, unlabelled = subject.test, subject.unlabelled
    most = _MOST_TRAINING_CELLS // (test.X.shape[1] * 4 * len(subject.data.outputs))
    if unlabelled is not None and len(unlabelled):
        rows = unlabelled.take(seeds.sample(len(unlabelled), most, subject.seed, "surrogate"))
        training = Scored(rows, subject.predictor.predict_exactly(rows.X))
        return Halves(training, Scored(test, subject.predictions), "the unlabelled rows")
    first = halves(test, subject.seed)
    taught = np.flatnonzero(first)[seeds.sample(int(first.sum()), most, subject.seed, "surrogate")]
    training, judged = (Scored(test.take(at), subject.predictions[at]) for at in (taught, ~first))
    return Halves(training, judged, "one half of the external test")


def fit_tree(subject: ModelUnderAudit, settings: SurrogateSettings) -> TreeView:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    training = split(subject).training
    rows = training.rows
    encoder = Encoder(subject.data, encoding.fit(subject.data, rows, InputNeeds(0, True, False)))
    crisp = bool(subject.data.classes) and settings.tree == "crisp"
    unfitted = (DecisionTreeClassifier if crisp else DecisionTreeRegressor)(
        max_leaf_nodes=settings.leaves,
        min_samples_leaf=max(len(rows) // 200, 1),
        random_state=subject.seed,
    )
    targets = decide(training.predictions, subject.threshold) if crisp else training.predictions
    estimator = subject.shared(
        ("surrogate tree", crisp, settings.leaves, subject.threshold),
        lambda: unfitted.fit(encoder(rows.X), targets, sample_weight=rows.weights),
    )
    # A crisp tree's leaves count decisions, so its majority is the decision.
    threshold = 0.5 if crisp else subject.threshold
    return TreeView(subject.data, estimator, encoder, rows, targets, threshold)


def _fit_linear(subject: ModelUnderAudit, training: Scored) -> LinearPredictor:
    from sklearn.linear_model import LinearRegression

    data, rows, targets = subject.data, training.rows, training.predictions
    inputs = encoding.fit(data, rows, InputNeeds())
    design = Encoder(data, inputs)(rows.X)
    if data.classes:
        estimator = soft_logistic(design, targets, rows.weights)
    else:
        estimator = LinearRegression().fit(design, targets[:, 0], sample_weight=rows.weights)
    card = ModelCard(library="sklearn", estimator=type(estimator).__name__, inputs=inputs)
    return LinearPredictor(Model(data, card, estimator))


def soft_logistic(design: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Any:
    """Logistic regression on probabilities [row, class], or on the positive class's alone."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=_INVERSE_PENALTY)
    if design.shape[1] * targets.shape[1] <= _MOST_NEWTON_UNKNOWNS:
        # The usual tolerance leaves a rare level's coefficient wrong in its third digit.
        model.set_params(solver="newton-cholesky", tol=1e-7)
    shares = np.hstack([1 - targets, targets]) if targets.shape[1] == 1 else targets
    return model.fit(  # each row stands once per class, weighted by its probability
        np.tile(design, (shares.shape[1], 1)),
        np.repeat(np.arange(shares.shape[1]), len(design)),
        sample_weight=(shares.T * (weights / weights.mean())).ravel(),
    )


def _judge(
    subject: ModelUnderAudit,
    judged: Scored,
    copied: np.ndarray,
    settings: SurrogateSettings,
    crisp: bool,
) -> dict:
    data, rows, original = subject.data, judged.rows, judged.predictions
    missed = np.average((original - copied) ** 2, axis=0, weights=rows.weights).sum()
    varies = np.ptp(original, axis=0).any()
    r2 = 1 - missed / (arrays.weighted_sd(original, rows.weights) ** 2).sum() if varies else np.nan
    measure, fidelity, agreement, majority = "R²", r2, None, None
    if data.classes:
        decided = decide(original, subject.threshold)
        agrees = decided == decide(copied, 0.5 if crisp else subject.threshold)
        agreement = float(np.average(agrees, weights=rows.weights))
        majority = float(np.bincount(decided, rows.weights).max() / rows.weights.sum())
        if crisp:
            measure = "agreement beyond the majority class"
            fidelity = (agreement - majority) / (1 - majority) if majority < 1 else np.nan

    usable, limit = False, f"{settings.min_fidelity:g}"
    if not varies:
        reason = "the model's predictions do not vary"
    elif agreement is not None and majority is not None and agreement <= majority + 1e-12:
        reason = "it agrees with the model no more often than always naming the majority class"
    else:
        usable = bool(fidelity >= settings.min_fidelity)
        verdict = "reaches" if usable else "is below"
        reason = f"its {measure} of {wording.fit(fidelity)} {verdict} the required {limit}"
    return {
        "r2": r2,
        "agreement": agreement,
        "majority_share": majority,
        "score": default_score(data, rows, copied),
        "usable": usable,
        "reason": reason,
    }

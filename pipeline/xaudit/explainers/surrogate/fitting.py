"""Fits the surrogates: a linear model and a small tree that copy the audited model's predictions.

They are fitted and judged only on rows that the audited model was not trained on, since it may
behave differently on rows that it has seen.

scikit-learn is imported inside the functions, because that is slow, and commands that only read a
stored run never need it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds
from xaudit.data.preparing.split import halves
from xaudit.explainers.tree.view import TreeView
from xaudit.metrics.by_row import decide
from xaudit.metrics.performance import Scored
from xaudit.models import encoding
from xaudit.models.encoding import Encoder, InputNeeds
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.models.model import Model
from xaudit.models.records import ModelCard

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

# A crisp tree's leaves hold shares of decisions and not probabilities, so the majority decides.
CRISP_THRESHOLD = 0.5

# The training rows are sampled down until their design matrix has about this many cells.
_MAX_TRAINING_CELLS = 2**24
_ASSUMED_INPUTS_PER_FEATURE = 4  # A feature with levels becomes several columns of that matrix.
_LEAF_SIZE_DIVISOR = 200  # A leaf holds at least a 200th of the training rows.
_INVERSE_PENALTY = 100  # This weak penalty keeps the coefficients finite if the classes separate.
_MAX_NEWTON_COEFFICIENTS = 600  # With more, Newton's method is too slow.


@dataclass(frozen=True)
class SurrogateRows:
    """The rows for the surrogates, each with the audited model's predictions."""

    training: Scored
    judged: Scored  # labelled rows, which the surrogates are not fitted on
    trained_on: str  # what the training rows are, in words


def split_rows(subject: ModelUnderAudit) -> SurrogateRows:
    """Return the rows to fit the surrogates on, and those to judge them on.

    If there are unlabelled rows, the surrogates are fitted on those and judged on the whole
    test set. Otherwise the test is cut into two halves. The result is cached, since it may
    need new predictions.
    """
    return subject.shared("halves", lambda: _split_rows(subject))


def _split_rows(subject: ModelUnderAudit) -> SurrogateRows:
    test = subject.test
    cells_per_row = test.X.shape[1] * _ASSUMED_INPUTS_PER_FEATURE * len(subject.data.outputs)
    max_rows = _MAX_TRAINING_CELLS // cells_per_row

    unlabelled = subject.unlabelled
    if unlabelled is not None and len(unlabelled) > 0:
        rows = unlabelled.take(seeds.sample(len(unlabelled), max_rows, subject.seed, "surrogate"))
        return SurrogateRows(
            training=Scored(rows, subject.predictor.predict_exactly(rows.X)),
            judged=Scored(test, subject.predictions),
            trained_on="the unlabelled rows",
        )

    is_in_first_half = halves(test, subject.seed)  # It keeps each group or date on one side.
    first_half = np.flatnonzero(is_in_first_half)
    second_half = np.flatnonzero(~is_in_first_half)
    sampled = first_half[seeds.sample(len(first_half), max_rows, subject.seed, "surrogate")]
    return SurrogateRows(
        training=Scored(test.take(sampled), subject.predictions[sampled]),
        judged=Scored(test.take(second_half), subject.predictions[second_half]),
        trained_on="one half of the test set",
    )


def fit_tree(
    subject: ModelUnderAudit, max_leaves: int, kind: Literal["probabilistic", "crisp"]
) -> TreeView:
    """Return the surrogate tree, which is fitted only once for the same arguments.

    A crisp tree copies a classifier's decisions. Any other tree copies the predicted numbers.
    """
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    training = split_rows(subject).training
    rows = training.rows
    needs = InputNeeds(native_levels=0, takes_missing=True, scaled=False)
    encoder = Encoder(subject.data, encoding.fit(subject.data, rows, needs))

    is_crisp = kind == "crisp" and bool(subject.data.classes)
    threshold: float | None
    if is_crisp:
        tree_class = DecisionTreeClassifier
        targets = decide(training.predictions, subject.threshold)
        threshold = CRISP_THRESHOLD
    else:
        tree_class = DecisionTreeRegressor
        targets = training.predictions
        threshold = subject.threshold
    unfitted = tree_class(
        max_leaf_nodes=max_leaves,
        min_samples_leaf=max(len(rows) // _LEAF_SIZE_DIVISOR, 1),
        random_state=subject.seed,
    )
    estimator = subject.shared(
        ("surrogate tree", is_crisp, max_leaves, subject.threshold),
        lambda: unfitted.fit(encoder(rows.X), targets, sample_weight=rows.weights),
    )
    return TreeView(subject.data, estimator, encoder, rows, targets, threshold)


def fit_linear(subject: ModelUnderAudit) -> LinearPredictor:
    """Return the linear surrogate, which for a classifier is a logistic regression."""
    from sklearn.linear_model import LinearRegression

    data = subject.data
    training = split_rows(subject).training
    weights = training.rows.weights
    inputs = encoding.fit(data, training.rows, InputNeeds())
    design = Encoder(data, inputs)(training.rows.X)
    if data.classes:
        estimator = fit_logistic_to_probabilities(design, training.predictions, weights)
    else:
        targets = training.predictions[:, 0]
        estimator = LinearRegression().fit(design, targets, sample_weight=weights)
    card = ModelCard(library="sklearn", estimator=type(estimator).__name__, inputs=inputs)
    return LinearPredictor(Model(data, card, estimator))


def fit_logistic_to_probabilities(
    design: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> "LogisticRegression":
    """Return a logistic regression of `probabilities` [row, output] on `design` [row, input].

    A single output is the positive class's probability. scikit-learn only takes labels, so each
    row is given to it once for each class, weighted by its probability of that class.
    """
    from sklearn.linear_model import LogisticRegression

    estimator = LogisticRegression(C=_INVERSE_PENALTY)
    output_count = probabilities.shape[1]
    if design.shape[1] * output_count <= _MAX_NEWTON_COEFFICIENTS:
        # The default tolerance leaves a rare level's coefficient wrong in its third digit.
        estimator.set_params(solver="newton-cholesky", tol=1e-7)

    if output_count == 1:
        probabilities = np.hstack([1 - probabilities, probabilities])
    class_count = probabilities.shape[1]
    repeated_design = np.tile(design, (class_count, 1))
    labels = np.repeat(np.arange(class_count), len(design))
    weights_by_class = probabilities.T * (weights / weights.mean())
    return estimator.fit(repeated_design, labels, sample_weight=weights_by_class.ravel())

"""Computes SHAP values, by a fast path where the model has one, and else by the general path.

SHAP values share out the gap between a row's prediction and a base value among its features. They
compare predictions with and without each feature's value. The two kinds differ in what stands in
for that value:

- Interventional values take it from background rows, and the base value is those rows' average.
- Path-dependent values, which only trees have, follow both sides of each split on the feature, in
  proportion to the training rows. They need no background, so a `background` of None asks for them.

The fast paths are the tree kernels, which are compiled code that walks the trees, and the closed
form of an additive model. They are exact, and explain the margin: the raw score, such as log-odds,
that a link function turns into the prediction. The general path needs only predictions, and
explains those.

The values must add up to the model's own predictions. This additivity is checked on every row.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.explainers.shap import by_library, shapley
from xaudit.models.additive import Additive
from xaudit.models.predictor import Predictor
from xaudit.models.scales import unit_of
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import interventional_shap, path_shap, work
from xaudit.models.trees.links import Link, apply_link
from xaudit.models.wrapped.predictors import Combined


class NotAdditive(ArithmeticError):
    """The chosen path gives no SHAP values, or none that add up to the model's predictions."""


@dataclass(frozen=True)
class Attribution:
    """The SHAP values of some rows. A row's prediction is `link(base + the sum of its values)`."""

    path: str  # how they were computed, such as "tree kernels" or "general"
    columns: list[int]  # the features that have values, by their position in a row
    values: np.ndarray  # [row, position in `columns`, output]
    base: np.ndarray  # [output]
    link: Link
    background_size: int  # the number of background rows, which is 0 for path-dependent values
    standard_errors: np.ndarray | None = None  # laid out like `values`; None if those are exact

    def unit(self, schema: Schema) -> str:
        """Return the name of the values' unit, such as "log-odds"."""
        return unit_of(self.link, schema)

    def check(self, predictions: np.ndarray, precision: float) -> float:
        """Return by how much the summed values miss the rows' predictions [row, output], at most.

        Raises NotAdditive if that is more than the share `precision` of the largest prediction.
        """
        summed = apply_link(self.link, self.base + self.values.sum(axis=1))
        error = float(np.abs(summed - predictions).max(initial=0))
        base_prediction = apply_link(self.link, self.base)
        scale = max(np.abs(predictions).max(initial=0), np.abs(base_prediction).max())
        if not error <= precision * scale:  # Written like this, the test also catches NaN.
            raise NotAdditive(f"SHAP values miss the predictions by up to {error:.2g}")
        return error


def by_fast_path(
    subject: ModelUnderAudit, X: np.ndarray, background: Rows | None
) -> Attribution | None:
    """Return the exact values of the rows X, or None if no fast path gives them.

    Interventional values mix two rows' features. A fast path would mix the derived features too,
    and score impossible rows, so a model with derived features gets only path-dependent values.
    """
    predictor = subject.predictor
    columns = list(range(X.shape[1]))
    if background is None:
        if not isinstance(predictor, TreePredictor):
            if not by_library.is_offered(subject):
                return None
            own = by_library.values(subject, X)
            return Attribution(by_library.PATH, columns, *own, background_size=0)
        values = path_shap.values(predictor.forest, X, predictor.threads)
        base = path_shap.base_value(predictor.forest)
        return Attribution(predictor.path, columns, values, base, predictor.link, background_size=0)

    if predictor.derivations or not has_exact_values(predictor):
        return None
    values = _interventional_values(predictor, X, background)
    # The training rows' margins are computed only once, for all explainers.
    is_all_training_rows = background is subject.fitted
    margins = subject.fitted_margins if is_all_training_rows else predictor.margin(background.X)
    base = np.average(margins, axis=0, weights=background.weights)
    return Attribution(predictor.path, columns, values, base, predictor.link, len(background))


def by_checked_fast_path(
    subject: ModelUnderAudit, rows: np.ndarray, background: Rows | None
) -> Attribution | None:
    """Return `by_fast_path` for these positions in the test, or None if that is not additive."""
    attribution = by_fast_path(subject, subject.test.take(rows).X, background)
    if attribution is None:
        return None
    try:
        attribution.check(subject.predictions[rows], subject.predictor.precision)
    except NotAdditive:
        return None
    return attribution


def by_general_path(subject: ModelUnderAudit, X: np.ndarray, background: Rows) -> Attribution:
    """Return the interventional values of the rows X, from the model's predictions alone.

    They are exact for few features, and else estimated. Derived features get no values: they are
    recomputed from their inputs, which get the credit.
    """
    predictor = subject.predictor
    columns = subject.data.free
    values = np.empty((len(X), len(columns), len(subject.data.outputs)))
    standard_errors = None
    if len(columns) <= shapley.MAX_EXACT_PLAYERS:
        for row, x in enumerate(X):
            values[row] = shapley.exact_values(predictor, x, background)
    else:
        standard_errors = np.empty_like(values)
        for row, x in enumerate(X):
            generator = subject.generator("shap", x)
            values[row], standard_errors[row] = shapley.sampled_values(
                predictor, x, background, generator
            )
    return Attribution(
        path="general",
        columns=columns,
        values=values,
        base=np.average(predictor.predict(background.X), axis=0, weights=background.weights),
        link="identity",
        background_size=len(background),
        standard_errors=standard_errors,
    )


def has_exact_values(predictor: Predictor) -> bool:
    """Return whether a fast path gives this predictor's SHAP values.

    The values of an average of models are the average of theirs, provided that no member applies a
    link before it is averaged.
    """
    if isinstance(predictor, Combined) and predictor.shares:
        members = predictor.members
        return all(member.link == "identity" and has_exact_values(member) for member in members)
    return isinstance(predictor, TreePredictor | Additive)


def estimated_work(predictor: Predictor, row_count: int, background: Rows | None) -> float:
    """Return about how many nanoseconds `by_fast_path` takes. Only trees take any to speak of."""
    if isinstance(predictor, Combined):
        return sum(estimated_work(member, row_count, background) for member in predictor.members)
    if not isinstance(predictor, TreePredictor):
        return 0
    if background is None:
        return row_count * work.path_shap_time(predictor.forest)
    return interventional_shap.estimated_time(predictor.forest, row_count, len(background))


def values_up_to_constant(predictor: Predictor, X: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Return SHAP values [row, feature, output] that are off by a constant for each feature.

    That suffices to compare two sets of rows, and needs no background rows. Trees give their
    path-dependent values, and an additive model is explained against the one row `anchor`
    [1, feature], so equal anchors give equal constants. `has_exact_values` must hold.
    """
    if isinstance(predictor, Combined):
        by_member = [values_up_to_constant(member, X, anchor) for member in predictor.members]
        return np.average(by_member, axis=0, weights=predictor.shares)
    if isinstance(predictor, TreePredictor):
        return path_shap.values(predictor.forest, X, predictor.threads)
    return _interventional_values(predictor, X, Rows.plain(anchor, np.zeros(1), np.ones(1)))


def sample_background(rows: Rows, max_rows: int, seed: int) -> Rows:
    """Return a random sample of the rows to serve as the background, or all if they are few."""
    return rows.take(seeds.sample(len(rows), max_rows, seed, "background"))


def _interventional_values(predictor: Predictor, X: np.ndarray, background: Rows) -> np.ndarray:
    """Return the exact values [row, feature, output] of a predictor that `has_exact_values`."""
    if isinstance(predictor, Combined):
        by_member = [_interventional_values(member, X, background) for member in predictor.members]
        return np.average(by_member, axis=0, weights=predictor.shares)
    if isinstance(predictor, TreePredictor):
        return interventional_shap.values(
            predictor.forest, X, background.X, background.weights, predictor.threads
        )

    # In a sum of terms, a feature's value is its term less that term's mean over the background.
    assert isinstance(predictor, Additive)
    by_feature = []
    for column in range(X.shape[1]):
        background_terms = predictor.term(column, background.X[:, column])
        mean_term = np.average(background_terms, axis=0, weights=background.weights)
        by_feature.append(predictor.term(column, X[:, column]) - mean_term)
    return np.stack(by_feature, axis=1)

"""Trains a model again on bootstrap resamples of its rows, where that is cheap.

The refits show which of the report's statements would hold for another sample of training rows.
"""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core import seeds
from xaudit.data.rows import Rows
from xaudit.models import training
from xaudit.models.predictor import Predictor
from xaudit.models.refits import Recipe

_REFITS = 10
_QUICK_TYPES = ("linear", "tree", "lightgbm", "xgboost")
_MOST_CELLS = 200_000  # rows times features
_MOST_TREES = 600
_USUAL_ROUNDS = 100
_VERIFIED_ROWS = 200


def cheap_recipe(context: PlanningContext) -> Recipe | None:
    """Return how to train the model again, or None if it is loaded or would take long."""
    recipe = context.recipe
    fit = context.model.fit
    if recipe is None or fit is None or recipe.type not in _QUICK_TYPES:
        return None
    data = context.data
    rounds = recipe.rounds or recipe.params.get("n_estimators", _USUAL_ROUNDS)
    is_small = fit.rows * len(data.names) <= _MOST_CELLS
    return recipe if is_small and rounds * len(data.outputs) <= _MOST_TREES else None


def on_resamples(subject: ModelUnderAudit, recipe: Recipe) -> list[Predictor]:
    """Return the predictors of the refits. All stages of one process share them."""

    def refit(number: int) -> Predictor:
        from xaudit.models import fast_path  # It loads numba, which reading a run does not need.

        rows = _resample(subject, number)
        model = training.train(
            recipe.type,
            recipe.params,
            subject.data,
            rows,
            subject.seed,
            rounds=recipe.rounds,
            shaping=recipe.shaping,
        ).model
        X = subject.test.X[:_VERIFIED_ROWS]
        return fast_path.choose(model, X, model.predict(X), every_row=subject.test.X)[0]

    return subject.shared("refits", lambda: [refit(number) for number in range(_REFITS)])


def _resample(subject: ModelUnderAudit, number: int) -> Rows:
    """Return a bootstrap resample of the training rows' clusters, which has every class."""
    rows = subject.fitted
    generator = seeds.generator(subject.seed, "refit", number)
    cluster_count = rows.cluster_codes.max() + 1
    draws = np.bincount(generator.integers(cluster_count, size=cluster_count), None, cluster_count)
    times = draws[rows.cluster_codes]
    if subject.data.classes:
        times[~np.isin(rows.y, rows.y[times > 0])] = 1
    return rows.take(np.repeat(np.arange(len(rows)), times))

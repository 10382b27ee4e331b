"""Fits one estimator, with its encoder, on the rows that it is given."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils import get_tags

from xaudit.data.rows import Rows
from xaudit.models import catalog, encoding
from xaudit.models.encoding import Encoder, Needs
from xaudit.models.model import Model
from xaudit.results.data import Schema
from xaudit.results.models import ModelCard
from xaudit.trees.importers import sklearn as sklearn_trees

_ANY_NUMBER = 10**9


@dataclass(frozen=True)
class Stopping:
    rows: Rows
    patience: int


@dataclass(frozen=True)
class Trained:
    model: Model
    rounds: int | None
    warnings: list[str]


def train(
    kind: str,
    params: dict[str, Any],
    schema: Schema,
    rows: Rows,
    seed: int,
    stopping: Stopping | None = None,
    rounds: int | None = None,
) -> Trained:
    estimator = catalog.build(kind, schema.task, params, seed)
    if rounds is not None:
        estimator.set_params(n_estimators=rounds)
    library, name = _library(estimator), type(estimator).__name__
    card = ModelCard(
        library=library, estimator=name, inputs=encoding.fit(schema, rows, needs(estimator))
    )
    encoder = Encoder(schema, card.inputs)
    options: dict[str, Any] = {}
    if (rows.weights != 1).any():
        options["sample_weight"] = rows.weights

    def labels(of: Rows) -> np.ndarray:
        return of.y.astype(int) if schema.classes else of.y

    watch = (encoder(stopping.rows.X), labels(stopping.rows), stopping) if stopping else None
    fit = {"lightgbm": _fit_lightgbm, "xgboost": _fit_xgboost, "sklearn": _fit_sklearn}[library]
    fitted, found = fit(estimator, encoder(rows.X), labels(rows), options, encoder, watch)
    return Trained(Model(schema, card, fitted), found, _warnings(estimator, fitted))


def needs(estimator: Any) -> Needs:
    if _library(estimator) != "sklearn":
        return Needs(native_levels=_ANY_NUMBER, takes_missing=True, scaled=False)
    if isinstance(estimator, sklearn_trees.HISTOGRAM):
        return Needs(native_levels=estimator.max_bins, takes_missing=True, scaled=False)
    if isinstance(estimator, sklearn_trees.FAMILY):
        return Needs(takes_missing=get_tags(estimator).input_tags.allow_nan, scaled=False)
    # Counts and flags must stay as they are for estimators such as multinomial naive Bayes.
    return Needs(scaled=not get_tags(estimator).input_tags.positive_only)


def _library(estimator: Any) -> Any:
    package = type(estimator).__module__.split(".")[0]
    return package if package in ("lightgbm", "xgboost") else "sklearn"


_Watch = tuple[np.ndarray, np.ndarray, Stopping] | None


def _fit_lightgbm(
    estimator: Any, X: np.ndarray, y: np.ndarray, options: dict, encoder: Encoder, watch: _Watch
) -> tuple[Any, int | None]:
    if watch:
        options |= {
            "eval_X": watch[0],
            "eval_y": watch[1],
            "eval_sample_weight": [watch[2].rows.weights],
            "callbacks": [lightgbm.early_stopping(watch[2].patience, verbose=False)],
        }
    estimator.fit(X, y, categorical_feature=encoder.categorical, **options)
    return estimator.booster_, estimator.best_iteration_ or None


def _fit_xgboost(
    estimator: Any, X: np.ndarray, y: np.ndarray, options: dict, encoder: Encoder, watch: _Watch
) -> tuple[Any, int | None]:
    kinds = ["c" if spec.role == "code" else "q" for spec in encoder.inputs]
    estimator.set_params(feature_types=kinds, enable_categorical=True)
    if not watch:
        return estimator.fit(X, y, **options).get_booster(), None
    estimator.set_params(early_stopping_rounds=watch[2].patience)
    estimator.fit(
        X, y, eval_set=[watch[:2]], sample_weight_eval_set=[watch[2].rows.weights], verbose=False,
        **options,
    )  # fmt: skip
    rounds = estimator.best_iteration + 1
    return estimator.get_booster()[:rounds], rounds


def _fit_sklearn(
    estimator: Any, X: np.ndarray, y: np.ndarray, options: dict, encoder: Encoder, watch: _Watch
) -> tuple[Any, int | None]:
    if isinstance(estimator, sklearn_trees.HISTOGRAM):
        estimator.set_params(categorical_features=encoder.categorical or None)
    if get_tags(estimator).classifier_tags and not hasattr(estimator, "predict_proba"):
        estimator = CalibratedClassifierCV(estimator, ensemble=False, cv=3)
    return estimator.fit(X, y, **options), None


def _warnings(estimator: Any, fitted: Any) -> list[str]:
    notes = []
    if isinstance(fitted, CalibratedClassifierCV) and fitted is not estimator:
        notes.append("The estimator gives no probabilities, so a sigmoid was fitted to its scores.")
    limit, used = getattr(fitted, "max_iter", None), getattr(fitted, "n_iter_", 0)
    iterative = not isinstance(fitted, sklearn_trees.HISTOGRAM) and used is not None
    if iterative and limit and 0 < limit <= np.max(used):
        notes.append(f"Fitting stopped at max_iter={limit} before it converged.")
    return notes

"""Looks through scikit-learn's wrappers to the estimator inside."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Any, Literal

import numpy as np


def silence_feature_name_warning() -> None:
    """Stop scikit-learn from warning when a model that was fitted on a frame is given an array.

    A loaded model is given arrays only once they have been shown to yield its own predictions.
    """
    warnings.filterwarnings("ignore", "X does not have valid feature names", module="sklearn")


def package(model: Any) -> str:
    """Return the name of the package that defines the model's class."""
    return type(model).__module__.split(".")[0]


def innermost(model: Any) -> Any:
    """Return the estimator inside the wrappers that hand on the rows as they get them."""
    inner = _wrapped(model)
    return model if inner is None else innermost(inner)


def last_step(model: Any) -> Any:
    """Return the estimator whose predictions a Pipeline or a search hands on unchanged."""
    if package(model) not in ("sklearn", "imblearn"):
        return model
    if hasattr(model, "steps") and type(model).__name__ == "Pipeline":
        return last_step(model.steps[-1][1])
    if type(model).__name__ == "FrozenEstimator":
        return last_step(model.estimator)
    if "best_estimator_" in vars(model):
        return last_step(model.best_estimator_)
    return model


def form_of(model: Any) -> Literal["linear", "tree", "other"]:
    """Return what the deciding estimator has learnt: one slope per input, one tree, or more."""
    while not hasattr(model, "estimators_"):
        inner = _next_towards_decision(model)
        if inner is None:
            if hasattr(model, "coef_") and np.ndim(model.coef_) > 0:
                return "linear"
            return "tree" if hasattr(model, "tree_") else "other"
        model = inner
    return "other"  # It is an ensemble.


def _next_towards_decision(model: Any) -> Any:
    """Return a Pipeline's last step or a wrapper's estimator, and None for any other model."""
    return model.steps[-1][1] if hasattr(model, "steps") else _wrapped(model)


def _wrapped(model: Any) -> Any:
    """Return the first estimator to which a wrapper hands its rows unchanged, if it is one."""
    if package(model) != "sklearn":
        return None
    name = type(model).__name__
    fitted = vars(model)
    if name == "Pipeline":
        return model.steps[0][1] if len(model.steps) == 1 else None
    if "calibrated_classifiers_" in fitted:
        return model.calibrated_classifiers_[0].estimator
    if name.startswith(("Voting", "Stacking")):
        return model.estimators_[0]
    if "Threshold" in name or name == "FrozenEstimator":
        return fitted.get("estimator_", model.estimator)
    return fitted.get("regressor_", fitted.get("best_estimator_"))


def own_threshold(model: Any) -> dict[str, Any]:
    """Return the facts of a threshold wrapper, if one makes the model's decisions."""
    if "ThresholdClassifier" in type(model).__name__:
        cut = getattr(model, "best_threshold_", getattr(model, "threshold", None))
        if cut == "auto":  # This is the default, so the model's maker chose no threshold.
            return {"carries_threshold": False, "threshold": None}
        return {"carries_threshold": True, "threshold": cut}
    inner = _next_towards_decision(model)
    is_calibrator = hasattr(model, "calibrated_classifiers_")  # It ignores an inner threshold.
    if inner is None or is_calibrator:
        return {}
    return own_threshold(inner)


def estimator_type_of(model: Any) -> str:
    """Return "classifier" or "regressor" if the model says which it is."""
    with suppress(Exception):  # Tags came with scikit-learn 1.6, and not all models have them.
        return model.__sklearn_tags__().estimator_type or ""
    return getattr(model, "_estimator_type", "")


def unused_columns(model: Any) -> list[str]:
    """Return the columns that a Pipeline drops at once, and so does not ask for."""
    first: Any = model.steps[0][1] if hasattr(model, "steps") else None
    if not hasattr(first, "transformers_") or not hasattr(first, "feature_names_in_"):
        return []
    used: set[int] = set()
    for name, transformer, _ in first.transformers_:
        if transformer != "drop":
            used.update(first._transformer_to_input_indices[name])
    return [name for position, name in enumerate(first.feature_names_in_) if position not in used]

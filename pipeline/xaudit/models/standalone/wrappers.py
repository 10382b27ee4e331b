"""Looks through scikit-learn's wrappers to the estimator inside."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Literal

import numpy as np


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
        inner = model.steps[-1][1] if hasattr(model, "steps") else _wrapped(model)
        if inner is None:
            linear = hasattr(model, "coef_") and np.ndim(model.coef_) > 0
            return "linear" if linear else "tree" if hasattr(model, "tree_") else "other"
        model = inner
    return "other"


def _wrapped(model: Any) -> Any:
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
        return {"carries_threshold": cut != "auto", "threshold": None if cut == "auto" else cut}
    inner = model.steps[-1][1] if hasattr(model, "steps") else _wrapped(model)
    return (
        {} if inner is None or hasattr(model, "calibrated_classifiers_") else own_threshold(inner)
    )


def role_of(model: Any) -> str:
    """Return "classifier" or "regressor" if the model says which it is."""
    with suppress(Exception):  # tags are new in scikit-learn 1.6, and not everything has them
        return model.__sklearn_tags__().estimator_type or ""
    return getattr(model, "_estimator_type", "")


def unused_columns(model: Any) -> list[str]:
    """Return the columns that a Pipeline drops at once, and so does not ask for."""
    first: Any = model.steps[0][1] if hasattr(model, "steps") else None
    if not hasattr(first, "transformers_") or not hasattr(first, "feature_names_in_"):
        return []
    places = first._transformer_to_input_indices
    used = {at for name, step, _ in first.transformers_ if step != "drop" for at in places[name]}
    return [name for at, name in enumerate(first.feature_names_in_) if at not in used]

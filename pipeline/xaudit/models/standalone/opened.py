"""An opened model: what it says of itself, and how it is asked for predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .booster_facts import column_facts, objective_facts
from .encoders import known_levels
from .wrappers import (
    estimator_type_of,
    form_of,
    innermost,
    last_step,
    own_threshold,
    package,
    unused_columns,
)


class OpenedModel:
    """A scikit-learn estimator, or any other object with `predict_proba`, `predict` or a call."""

    def __init__(self, model: Any, serving: dict) -> None:
        self.model = model
        self.serving = serving
        self.facts: dict[str, Any] = {"estimator": type(model).__name__, **self.describe()}
        self.takes_array = self.facts.get("names") is None and self.facts.get("count") is not None
        self.column_labels: list | None = None  # These replace the names, if some are no text.

    def describe(self) -> dict[str, Any]:
        """Return what the model says of itself, as fields of `production.facts.Facts`."""
        model = self.model
        classes = as_list(getattr(model, "classes_", None))
        self.scoring_method = _scoring_method(model, classes)
        score_kind = "values"
        if self.scoring_method == "decision_function":
            score_kind = "margins"
        elif self.scoring_method == "predict" and classes:
            score_kind = "labels"
        inner = innermost(model)
        facts: dict[str, Any] = {
            "names": as_list(getattr(model, "feature_names_in_", None)),
            "count": getattr(model, "n_features_in_", None),
            "classes": classes,
            "estimator_type": estimator_type_of(model),
            "score_kind": score_kind,
            # In scikit-learn, only a Pipeline can take text.
            "numeric": package(inner) == "sklearn" and not hasattr(inner, "steps"),
            "unused": unused_columns(inner),
            "form": form_of(model),
            **own_threshold(model),
        }
        if facts["names"]:
            facts["known_levels"] = known_levels(inner, facts["names"])
        last = last_step(model)
        if _is_booster(last):
            facts.update(objective_facts(last))
        if _is_booster(inner):
            facts.update(column_facts(inner))
        elif getattr(inner, "is_categorical_", None) is not None:  # A histogram booster.
            facts.update(categorical=np.flatnonzero(inner.is_categorical_).tolist(), numeric=False)
        return facts

    def scores(self, rows: Any) -> Any:
        """Return the model's scores for rows that `as_model_input` has prepared."""
        return getattr(self.model, self.scoring_method)(rows)

    def decisions(self, rows: Any) -> Any:
        """Return the labels that the model decides, or None if it only gives scores."""
        if self.facts.get("classes") and hasattr(self.model, "predict"):
            return self.model.predict(rows)
        return None

    def as_model_input(self, rows: pd.DataFrame) -> Any:
        """Return the rows as the model was fitted on them: with column names or without."""
        if self.column_labels:
            rows = rows.set_axis(self.column_labels, axis=1)
        has_categories = any(dtype.name == "category" for dtype in rows.dtypes)
        return rows.to_numpy() if self.takes_array and not has_categories else rows

    def answer(self, question: str, rows: pd.DataFrame) -> tuple[Any, list | None]:
        """Return the `scores` or `decisions` as an array, and the names of its columns if any."""
        ask = self.scores if question == "scores" else self.decisions
        result = ask(self.as_model_input(rows))
        if result is None:
            return None, None
        if isinstance(result, dict):
            result = pd.DataFrame({name: np.ravel(values) for name, values in result.items()})
        if isinstance(result, (pd.Series, pd.DataFrame)) and set(result.index) == set(rows.index):
            result = result.loc[rows.index]  # The model may have sorted the rows.
        names = list(map(str, result.columns)) if isinstance(result, pd.DataFrame) else None
        if question == "scores" and self.serving["output"] is not None:
            return self.chosen_output(np.asarray(result), names)
        return np.asarray(result), names

    def chosen_output(self, values: np.ndarray, names: list | None) -> tuple[Any, list | None]:
        """Return the column that the config's `output` names, by its name or its position."""
        columns = values.reshape(len(values), -1)
        names = names or [str(position) for position in range(columns.shape[1])]
        return np.array(columns[:, output_position(self.serving, names)].tolist()), None


def _scoring_method(model: Any, classes: list | None) -> str:
    """Return the name of the method that says most about how sure the model is."""
    methods = [name for name in ("predict_proba", "predict", "__call__") if hasattr(model, name)]
    if not methods:
        raise TypeError(f"it holds a {type(model).__name__}, which cannot predict")
    has_binary_margin = classes and len(classes) == 2 and hasattr(model, "decision_function")
    if has_binary_margin and "predict_proba" not in methods:
        return "decision_function"
    return methods[0]


def _is_booster(model: Any) -> bool:
    return hasattr(model, "booster_") or package(model) in ("lightgbm", "xgboost", "catboost")


def output_position(serving: dict, names: list[str]) -> int:
    """Return the position among a model's outputs of the one that the config's `output` names."""
    if serving["output"] not in names:
        raise ValueError(f"`output` must be one of its outputs: {', '.join(names)}")
    return names.index(serving["output"])


def as_list(values: Any) -> list | None:
    """Return an array or index as a list of plain values, and None as None."""
    return None if values is None else np.asarray(values).tolist()

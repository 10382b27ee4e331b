"""An opened model: what it says of itself, and how it is asked for predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .booster_facts import column_facts, objective_facts
from .encoders import known_levels
from .wrappers import form_of, innermost, last_step, own_threshold, package, role_of, unused_columns


class Opened:
    """A scikit-learn estimator, or any other object with `predict_proba`, `predict` or a call."""

    def __init__(self, model: Any, form: dict) -> None:
        self.model = model
        self.form = form
        self.facts: dict[str, Any] = {"estimator": type(model).__name__, **self.describe()}
        self.takes_array = self.facts.get("names") is None and self.facts.get("count") is not None

    def describe(self) -> dict[str, Any]:
        """Return fields of `production.facts.Facts`."""
        model = self.model
        inner = innermost(model)
        self.methods = [m for m in ("predict_proba", "predict", "__call__") if hasattr(model, m)]
        if not self.methods:
            raise TypeError(f"it holds a {type(model).__name__}, which cannot predict")
        classes = as_list(getattr(model, "classes_", None))
        if classes and len(classes) == 2 and hasattr(model, "decision_function"):
            self.methods.insert(self.methods[0] == "predict_proba", "decision_function")
        facts: dict[str, Any] = {
            "names": as_list(getattr(model, "feature_names_in_", None)),
            "count": getattr(model, "n_features_in_", None),
            "classes": classes,
            "role": role_of(model),
            "gives": {"decision_function": "margins", "predict": "labels" if classes else ""}.get(
                self.methods[0], ""
            ),
            "numeric": package(inner) == "sklearn" and not hasattr(inner, "steps"),
            "unused": unused_columns(inner),
            "form": form_of(model),
            **own_threshold(model),
        }
        if facts["names"]:
            facts["known_levels"] = known_levels(inner, facts["names"])
        if _is_booster(last := last_step(model)):
            facts.update(objective_facts(last))
        if _is_booster(inner):
            facts.update(column_facts(inner))
        elif getattr(inner, "is_categorical_", None) is not None:
            facts.update(categorical=np.flatnonzero(inner.is_categorical_).tolist(), numeric=False)
        return facts

    def scores(self, rows: Any) -> Any:
        return getattr(self.model, self.methods[0])(rows)

    def decisions(self, rows: Any) -> Any:
        """The decided labels, or None if it only gives scores."""
        decides = self.facts.get("classes") and "predict" in self.methods
        return self.model.predict(rows) if decides else None

    def handed(self, rows: pd.DataFrame) -> Any:
        """Return the rows as the model was fitted on them: with column names or without."""
        has_categories = any(dtype.name == "category" for dtype in rows.dtypes)
        return rows.to_numpy() if self.takes_array and not has_categories else rows

    def answer(self, question: str, rows: pd.DataFrame) -> tuple[Any, list | None]:
        """Return the `scores` or `decisions` as an array, and the names of its columns if any."""
        result = getattr(self, question)(self.handed(rows))
        if result is None:
            return None, None
        if isinstance(result, dict):
            result = pd.DataFrame({name: np.ravel(values) for name, values in result.items()})
        if isinstance(result, (pd.Series, pd.DataFrame)) and set(result.index) == set(rows.index):
            result = result.loc[rows.index]  # The model may have sorted the rows.
        names = list(map(str, result.columns)) if isinstance(result, pd.DataFrame) else None
        if question == "scores" and self.form["output"] is not None:
            return self.chosen_output(np.asarray(result), names)
        return np.asarray(result), names

    def chosen_output(self, values: np.ndarray, names: list | None) -> tuple[Any, list | None]:
        """Return the column that the config's `output` names, by its name or its position."""
        columns = values.reshape(len(values), -1)
        names = names or [str(position) for position in range(columns.shape[1])]
        return np.array(columns[:, output_position(self.form, names)].tolist()), None


def _is_booster(model: Any) -> bool:
    return hasattr(model, "booster_") or package(model) in ("lightgbm", "xgboost", "catboost")


def output_position(form: dict, names: list[str]) -> int:
    """Return the position among a model's outputs of the one that the config's `output` names."""
    if form["output"] not in names:
        raise ValueError(f"`output` must be one of its outputs: {', '.join(names)}")
    return names.index(form["output"])


def as_list(values: Any) -> list | None:
    """Return an array or index as a list of plain values, and None as None."""
    return None if values is None else np.asarray(values).tolist()

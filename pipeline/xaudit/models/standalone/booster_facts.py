"""What a LightGBM, XGBoost or CatBoost model records of its columns and its objective."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, Literal

from .wrappers import package

# With these objectives of LightGBM and XGBoost, a prediction is no probability, even where it
# lies between 0 and 1.
_NO_PROBABILITIES = ("lambdarank", "rank", "cross_entropy_lambda", "binary:logitraw", "survival:")
# With these, the library applies the inverse of its link, and so predicts the target itself.
_EXPONENTIATED = ("poisson", "gamma", "tweedie")

# CatBoost fits the logarithm of the target with all four of these losses. Its own `predict`
# undoes that for the first two only.
_CATBOOST_EXPONENTIATES = ("Poisson", "Tweedie")
_CATBOOST_LEAVES_LOGARITHM = ("LogLinQuantile", "SurvivalAft")


def booster_facts(model: Any) -> dict[str, Any]:
    """Return fields of `production.facts.Facts`, for a booster or its scikit-learn class."""
    return {**column_facts(model), **objective_facts(model)}


def column_facts(model: Any) -> dict[str, Any]:
    """Return what a booster says of the columns that it takes."""
    if package(model) == "catboost":
        return _catboost_facts(model)
    if package(model) == "xgboost":
        facts = _xgboost_facts(booster_of(model))
    else:
        facts = _lightgbm_facts(booster_of(model))
    return {**facts, "numeric": True, "coded_classes": True}


def objective_facts(model: Any) -> dict[str, Any]:
    """Return what a booster's objective says of the scale of its predictions.

    The `link` is the function of the target that is still to be undone in a prediction. It is
    "log" if the booster predicts the target's logarithm, and "identity" if it surely predicts the
    target itself, as a Poisson model does once the library has undone its own link. It is None if
    the objective leaves that open: a squared error may have been fitted to either.
    """
    if package(model) == "catboost":
        is_mean = catboost_loss(model) in _CATBOOST_EXPONENTIATES
        return {"link": "identity" if is_mean else catboost_link(model)}
    if package(model) == "xgboost":
        objective = xgboost_objective(booster_of(model))
    else:
        header = _lightgbm_header(booster_of(model))
        objective = header.get("objective", "custom").split()[0]
    return {
        "link": "identity" if objective.endswith(_EXPONENTIATED) else None,
        "has_binary_objective": objective.startswith("binary"),
        "may_give_probabilities": not objective.startswith(_NO_PROBABILITIES),
    }


def catboost_loss(model: Any) -> str:
    """Return the name of a fitted model's loss, without its parameters."""
    return model.get_all_params().get("loss_function", "").partition(":")[0]


def catboost_link(model: Any) -> Literal["log"] | None:
    """Return "log" if the model's prediction is the logarithm of the target."""
    return "log" if catboost_loss(model) in _CATBOOST_LEAVES_LOGARITHM else None


def catboost_regression(model: Any, rows: Any) -> Any:
    """Return a regressor's predictions, which are the same however the model was opened.

    CatBoost's default depends on parameters that a model opened from bytes does not have.
    """
    loss = catboost_loss(model)
    kind = "Exponent" if loss in _CATBOOST_EXPONENTIATES else "RawFormulaVal"
    predictions = model.predict(rows, prediction_type=kind, thread_count=1)
    if loss == "RMSEWithUncertainty":  # It gives the mean, and then the spread.
        return predictions[:, 0]
    return predictions


def xgboost_objective(booster: Any) -> str:
    """Return the name of the objective, such as binary:logistic."""
    return json.loads(booster.save_config())["learner"]["objective"]["name"]


def xgboost_is_linear(booster: Any) -> bool:
    """Return whether the booster holds weights, and no trees."""
    return '"name":"gblinear"' in booster.save_config()


def xgboost_best_rounds(booster: Any) -> int:
    """Return the number of rounds up to the best one, or 0 if it did not stop early."""
    best_iteration = booster.attr("best_iteration")  # This is text, so "0" counts as true.
    return int(best_iteration) + 1 if best_iteration else 0


def booster_of(model: Any) -> Any:
    """Return the booster inside XGBoost's or LightGBM's scikit-learn class, or the model."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return getattr(model, "booster_", model)


def _catboost_facts(model: Any) -> dict[str, Any]:
    names = model.feature_names_
    categorical = model.get_cat_feature_indices()
    unnamed = names == [str(position) for position in range(len(names))]
    return {
        "names": None if unnamed else names,
        "count": len(names),
        "categorical": categorical,
        "numeric": not categorical and not model.get_text_feature_indices(),
    }


def _xgboost_facts(booster: Any) -> dict[str, Any]:
    kinds = booster.feature_types or []
    categorical = [position for position, kind in enumerate(kinds) if kind == "c"]
    return {
        "names": booster.feature_names,
        "count": booster.num_features(),
        "categorical": categorical,
        "category_lists": [_xgboost_levels(booster, position) for position in categorical],
        "stores_only_ascii": True,
    }


def _xgboost_levels(booster: Any, position: int) -> list | None:
    """Return a column's levels, which XGBoost stores since version 3.1."""
    with suppress(Exception):
        return booster.get_categories(export_to_arrow=True).to_arrow()[position][1].to_pylist()
    return None


def _lightgbm_facts(booster: Any) -> dict[str, Any]:
    names = booster.feature_name()
    unnamed = names == [f"Column_{position}" for position in range(len(names))]
    # Each column has "[least:greatest]" if it is split as a number, its codes joined by colons
    # if it is split as a category, or "none" if it cannot be split.
    descriptions = _lightgbm_header(booster)["feature_infos"].split()
    return {
        "names": None if unnamed else names,
        "count": len(names),
        "categorical": [
            position
            for position, description in enumerate(descriptions)
            if description != "none" and not description.startswith("[")
        ],
        "category_lists": booster.pandas_categorical or [],
        "trained_ranges": [_lightgbm_range(description) for description in descriptions],
    }


def _lightgbm_header(booster: Any) -> dict[str, str]:
    """Return the `key=value` lines that come before the first tree in the booster's text."""
    header = booster.model_to_string(1).partition("\nTree=")[0]
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", header))


def _lightgbm_range(description: str) -> list[float] | None:
    """Return the least and the greatest number that a column held in training, if it is known."""
    if description == "none":
        return None
    numbers = [float(text) for text in description.strip("[]").split(":")]
    if not description.startswith("["):
        numbers = [code for code in numbers if code >= 0]  # The code -1 stands for NaN.
    return [min(numbers), max(numbers)] if numbers else None

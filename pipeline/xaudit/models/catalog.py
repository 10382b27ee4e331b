"""The estimator behind each model `type`, and whether it knows the configured parameters."""

import importlib
import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

import lightgbm
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from xaudit.config.schema import Model
from xaudit.config.source import Problem
from xaudit.errors import ConfigError, suggest
from xaudit.results.data import Task

# Regressor, then classifier.
_TYPES = {
    "lightgbm": "lightgbm.LGBM{}",
    "xgboost": "xgboost.XGB{}",
    "tree": "sklearn.tree.DecisionTree{}",
    "random_forest": "sklearn.ensemble.RandomForest{}",
    "hist_gradient_boosting": "sklearn.ensemble.HistGradientBoosting{}",
}
_LOGISTIC = "sklearn.linear_model.LogisticRegression"
_DEFAULTS: dict[str, dict[str, Any]] = {
    "LogisticRegression": {"max_iter": 1000},
    # Its own early stopping would split the training rows at random, across groups and dates.
    "HistGradientBoostingClassifier": {"early_stopping": False},
    "HistGradientBoostingRegressor": {"early_stopping": False},
}


def estimator_class(kind: str, task: Task) -> Any:
    path = kind
    if kind in _TYPES:
        path = _TYPES[kind].format("Regressor" if task == "regression" else "Classifier")
    elif kind == "linear" and task == "regression":
        path = "sklearn.linear_model.LinearRegression"
    elif kind in ("linear", "logistic"):
        path = _LOGISTIC
    module, _, name = path.rpartition(".")
    try:
        members = importlib.import_module(module)
    except (ImportError, ValueError, TypeError) as error:
        hint = " Install xaudit with its xgboost extra." if module == "xgboost" else ""
        raise ConfigError(f"cannot import {module!r}: {error}.{hint}") from None
    found = getattr(members, name, None)
    if not (isinstance(found, type) and issubclass(found, BaseEstimator)):
        known = [member for member in dir(members) if member[0].isupper()]
        raise ConfigError(f"{path} is not a scikit-learn estimator. {suggest(name, known)}")
    return found


def build(kind: str, task: Task, params: dict[str, Any], seed: int) -> Any:
    """An unfitted estimator that is seeded and uses one thread, so that results repeat."""
    cls = estimator_class(kind, task)
    if issubclass(cls, lightgbm.LGBMModel):
        return cls(**_lightgbm_params(params, seed))
    try:
        estimator: Any = cls(**(_DEFAULTS.get(cls.__name__, {}) | params))
    except TypeError as error:
        raise ConfigError(f"{error}.") from None
    settings = estimator.get_params()
    if settings.get("random_state", 0) is None:
        estimator.set_params(random_state=seed)
    if settings.get("n_jobs") is not None or cls.__module__.startswith("xgboost"):
        estimator.set_params(n_jobs=1)
    return estimator


def problems(name: str, spec: Model, task: Task | None, weighted: bool) -> Iterator[Problem]:
    """`task` is None while the data is unread; then only what is wrong for any task counts."""
    if task is None:
        found = [list(problems(name, spec, guess, weighted)) for guess in ("binary", "regression")]
        yield from min(found, key=lambda some: (any(at[-1] == "type" for at, _ in some), len(some)))
        return
    at = ("models", name)
    try:
        cls = estimator_class(spec.type, task)
        required = _required(cls, spec)
        plain = build(spec.type, task, required, 0)
    except ConfigError as error:
        yield (*at, "type"), str(error)
        return
    if not (is_regressor(plain) if task == "regression" else is_classifier(plain)):
        yield (*at, "type"), f"{cls.__name__} does not suit a {task} target."
        return
    if weighted and not has_fit_parameter(plain, "sample_weight"):
        yield (*at, "type"), f"{cls.__name__} cannot take the sample weights in data.weight."
    boosted = isinstance(plain, lightgbm.LGBMModel)
    known = [*plain.get_params(), *(_lightgbm_names() if boosted else [])]
    settings = [("params", key, [value]) for key, value in spec.params.items()]
    meanings: dict[str, str] = {}
    for section, key, values in settings + [("grid", *item) for item in spec.grid.items()]:
        meaning = _lightgbm_names().get(key, key) if boosted else key
        if key not in known:
            yield (
                (*at, section, key),
                f"{cls.__name__} has no such parameter. {suggest(key, known)}",
            )
        elif meaning in ("early_stopping_round", "early_stopping_rounds"):
            yield (*at, section, key), "set `early_stopping` beside `type` instead."
        elif meanings.setdefault(meaning, key) != key:
            yield (*at, section, key), f"this is another name for {meanings[meaning]}; keep one."
        elif hasattr(plain, "_parameter_constraints"):
            for value in values:
                try:
                    build(spec.type, task, required | {key: value}, 0)._validate_params()
                except ValueError as error:
                    yield (*at, section, key), str(error)


def _required(cls: type, spec: Model) -> dict[str, Any]:
    given = {key: values[0] for key, values in spec.grid.items()} | spec.params
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: given[p.name] for p in parameters if p.default is p.empty and p.name in given}


@cache
def _lightgbm_names() -> dict[str, str]:
    """Every alias, mapped to the one that the scikit-learn wrapper uses."""
    wrapper = lightgbm.LGBMModel().get_params()
    names: dict[str, str] = {}
    for main, aliases in lightgbm.basic._ConfigAliases._get_all_param_aliases().items():
        names |= dict.fromkeys(aliases, next((a for a in aliases if a in wrapper), main))
    return names


def _lightgbm_params(params: dict[str, Any], seed: int) -> dict[str, Any]:
    given = {_lightgbm_names().get(key, key): value for key, value in params.items()}
    defaults = {"random_state": seed, "deterministic": True}
    if not given.get("force_col_wise"):  # left to itself, LightGBM chooses by the clock
        defaults["force_row_wise"] = True
    if given.get("subsample", 1) != 1:
        defaults["subsample_freq"] = 1  # without it, subsample does nothing
    return defaults | given | {"n_jobs": 1, "verbosity": -1}

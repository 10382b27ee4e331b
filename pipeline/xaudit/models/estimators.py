"""The estimator behind each model `type`, and whether it knows the configured parameters."""

import importlib
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from xaudit.core.config.source import Problem
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.tasks import TASKS, Task
from xaudit.models.libraries.catalog import AMOUNT_TYPES, MODEL_TYPES, library_of
from xaudit.models.settings import ModelSettings

_FOR_NUMBERS = re.compile(
    "(?i)(objective|loss|loss_function|criterion) "
    "(poisson|gamma|tweedie|reg|count:|quantile|huber|fair|l[12]|r?mse|map?e|squared_e|absolute_e)"
)


def estimator_class(kind: str, task: Task, power: float = 0) -> Any:
    from sklearn.base import BaseEstimator

    path = MODEL_TYPES[kind][TASKS[task].has_classes] if kind in MODEL_TYPES else kind
    path = AMOUNT_TYPES.get(kind, path) if power else path
    module, _, name = path.rpartition(".")
    try:
        members = importlib.import_module(module)
    except (ImportError, ValueError, TypeError) as error:
        hint = f" Install xaudit with its {module} extra." * (kind in MODEL_TYPES)
        raise ConfigError(f"cannot import {module!r}: {error}.{hint}") from None
    found = getattr(members, name, None)
    if not (isinstance(found, type) and (kind in MODEL_TYPES or issubclass(found, BaseEstimator))):
        known = [member for member in dir(members) if member[0].isupper()]
        raise ConfigError(f"{path} is not a scikit-learn estimator. {suggest(name, known)}")
    return found


def build(kind: str, task: Task, params: dict[str, Any], seed: int, power: float = 0) -> Any:
    """`power` is that of the target's distribution, if it has one."""
    cls = estimator_class(kind, task, power)
    library = library_of(cls)
    if power:
        stated = {library.aliases().get(key, key) for key in params}
        usual = library.for_amounts(cls, power)
        params = {key: usual[key] for key in usual if key not in stated} | params
    try:
        return library.build(cls, params, seed)
    except TypeError as error:
        raise ConfigError(f"{error}.") from None


def problems(
    models: dict[str, ModelSettings], task: Task | None, weighted: bool, power: float = 0
) -> Iterator[Problem]:
    """`task` is None while the data is unread; then only what is wrong for any task counts."""
    for name, spec in models.items():
        every = [*((one, 0) for one in reversed(TASKS)), ("regression", 1)]
        targets: list = ([(task, power)] if task else every) if spec.type else []
        with suppress(SystemExit):  # it will exit again when it is fitted, and fail that stage
            found = [list(_problems(name, spec, weighted, *one)) for one in targets]
            yield from min(
                found,
                default=[],
                key=lambda some: (any(at[-1] == "type" for at, _ in some), len(some)),
            )


def _problems(
    name: str, spec: ModelSettings, weighted: bool, task: Task, power: float
) -> Iterator[Problem]:
    from sklearn.base import is_classifier, is_regressor
    from sklearn.utils.validation import has_fit_parameter

    at = ("models", name)
    try:
        cls = estimator_class(spec.type, task, power)
        required = _required(cls, spec)
        plain = build(spec.type, task, required, 0, power)
    except ConfigError as error:
        yield (*at, "type"), str(error)
        return
    if not (is_classifier(plain) if TASKS[task].has_classes else is_regressor(plain)):
        yield (*at, "type"), f"{cls.__name__} does not suit a {task} target."
        return
    if weighted and not has_fit_parameter(plain, "sample_weight"):
        yield (
            (*at, "type"),
            f"{cls.__name__} cannot take the sample weights in data.weight or data.exposure.",
        )
    constraint = library_of(cls).constraint(plain) if spec.monotone else None
    if spec.monotone and not constraint:
        yield (*at, "monotone"), f"{cls.__name__} has no such constraint. Use a model of trees."
    aliases = library_of(cls).aliases()
    known = [*plain.get_params(), *aliases]
    settings = [("params", key, [value]) for key, value in spec.params.items()]
    meanings: dict[str, str] = {}
    for section, key, values in settings + [("grid", *item) for item in spec.grid.items()]:
        meaning = aliases.get(key, key)
        if key not in known:
            yield (
                (*at, section, key),
                f"{cls.__name__} has no such parameter. {suggest(key, known)}",
            )
        elif meaning in ("early_stopping_round", "early_stopping_rounds"):
            yield (*at, section, key), "set `early_stopping` beside `type` instead."
        elif task == "multiclass" and any(_FOR_NUMBERS.match(f"{meaning} {v}") for v in values):
            advice = "Set data.task to regression, or data.distribution for counts."
            yield (*at, section, key), f"this is for numbers, but the target has classes. {advice}"
        elif meaning == constraint:
            yield (*at, section, key), "`monotone` sets this; keep one."
        elif meanings.setdefault(meaning, key) != key:
            yield (*at, section, key), f"this is another name for {meanings[meaning]}; keep one."
        elif hasattr(plain, "_parameter_constraints"):
            for value in values:
                try:
                    build(spec.type, task, required | {key: value}, 0, power)._validate_params()
                except ValueError as error:
                    yield (*at, section, key), str(error)


def _required(cls: type, spec: ModelSettings) -> dict[str, Any]:
    given = {key: values[0] for key, values in spec.grid.items()} | spec.params
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: given[p.name] for p in parameters if p.default is p.empty and p.name in given}

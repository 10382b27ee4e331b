"""Builds the estimator behind a model's `type`, and checks the config's parameters for it.

A `type` is either a short name from the library catalogue, such as "lightgbm", or the import path
of a scikit-learn estimator. The class behind a short name depends on the task. It also depends on
`power`, the Tweedie power of the target's distribution: 1 for Poisson, 2 for gamma, a number in
between for Tweedie, and 0 if the config names no distribution.
"""

import importlib
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from xaudit.core.config.source import Problem
from xaudit.core.errors import ConfigError, suggest
from xaudit.data.tasks import TASKS, Task
from xaudit.models.libraries.base import POISSON_POWER
from xaudit.models.libraries.catalog import AMOUNT_TYPES, MODEL_TYPES, library_of
from xaudit.models.settings import ModelSettings

_LOSS_PARAMETERS = ("objective", "loss", "loss_function", "criterion")
# The names of the libraries' losses for regression start like this.
_REGRESSION_LOSS = re.compile(
    "poisson|gamma|tweedie|reg|count:|quantile|huber|fair|l[12]|r?mse|map?e|squared_e|absolute_e",
    re.IGNORECASE,
)
_EARLY_STOPPING_PARAMETERS = ("early_stopping_round", "early_stopping_rounds")


def estimator_class(model_type: str, task: Task, power: float = 0) -> Any:
    """Import and return the estimator's class, or raise a ConfigError that says what is wrong."""
    from sklearn.base import BaseEstimator  # It is slow to import.

    is_short_name = model_type in MODEL_TYPES
    path = _import_path(model_type, task, power) if is_short_name else model_type
    module_name, _, class_name = path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except (ImportError, ValueError, TypeError) as error:
        message = f"cannot import {module_name!r}: {error}."
        if is_short_name:
            message += f" Install xaudit with its {module_name.partition('.')[0]} extra."
        raise ConfigError(message) from None
    member = getattr(module, class_name, None)
    if isinstance(member, type) and (is_short_name or issubclass(member, BaseEstimator)):
        return member
    class_names = [name for name in dir(module) if name[0].isupper()]
    raise ConfigError(f"{path} is not a scikit-learn estimator. {suggest(class_name, class_names)}")


def _import_path(short_name: str, task: Task, power: float) -> str:
    if power and short_name in AMOUNT_TYPES:
        return AMOUNT_TYPES[short_name]
    regressor, classifier = MODEL_TYPES[short_name]
    return classifier if TASKS[task].has_classes else regressor


def build(model_type: str, task: Task, params: dict[str, Any], seed: int, power: float = 0) -> Any:
    """Return an unfitted estimator. With a `power`, its default loss is that Tweedie deviance."""
    cls = estimator_class(model_type, task, power)
    library = library_of(cls)
    if power:
        aliases = library.aliases()
        stated = {aliases.get(key, key) for key in params}
        defaults = library.deviance_params(cls, power)
        params = {key: value for key, value in defaults.items() if key not in stated} | params
    try:
        return library.build(cls, params, seed)
    except TypeError as error:
        raise ConfigError(f"{error}.") from None


def problems(
    models: dict[str, ModelSettings], task: Task | None, weighted: bool, power: float = 0
) -> Iterator[Problem]:
    """Yield what is wrong with the settings of the models that are to be trained.

    `weighted` says whether the rows have sample weights. `task` is None while the data is unread.
    Each model is then judged for the kind of target that suits it best.
    """
    targets: list[tuple[Task, float]]
    if task:
        targets = [(task, power)]
    else:
        # Where targets suit a model equally well, `min` below reports the problems of the first.
        # TASKS starts with regression, so reversing it makes those the classifier's problems.
        targets = [(possible_task, 0) for possible_task in reversed(TASKS)]
        # With a distribution, a `type` may stand for another class, which has other parameters.
        targets.append(("regression", POISSON_POWER))
    for name, spec in models.items():
        if not spec.is_trained:
            continue
        # A user's module may exit as it is imported. The stage that fits it will report that.
        with suppress(SystemExit):
            by_target = [list(_model_problems(name, spec, weighted, *target)) for target in targets]
            yield from min(by_target, key=_unsuitability)


def _unsuitability(model_problems: list[Problem]) -> tuple[bool, int]:
    """Return a sort key by which a problem with the `type` outweighs any number of others."""
    has_wrong_type = any(location[-1] == "type" for location, _ in model_problems)
    return has_wrong_type, len(model_problems)


def _model_problems(
    name: str, spec: ModelSettings, weighted: bool, task: Task, power: float
) -> Iterator[Problem]:
    """Yield the problems of one model for one kind of target."""
    from sklearn.base import is_classifier, is_regressor  # It is slow to import.
    from sklearn.utils.validation import has_fit_parameter

    location = ("models", name)
    try:
        checker = _ParameterChecker(spec, task, power)
    except ConfigError as error:
        yield (*location, "type"), str(error)
        return
    estimator = checker.estimator
    class_name = type(estimator).__name__
    suits_task = is_classifier if TASKS[task].has_classes else is_regressor
    if not suits_task(estimator):
        yield (*location, "type"), f"{class_name} does not suit a {task} target."
        return
    if weighted and not has_fit_parameter(estimator, "sample_weight"):
        message = f"{class_name} cannot take the sample weights in data.weight or data.exposure."
        yield (*location, "type"), message
    if spec.monotone and not checker.monotone_parameter:
        yield (*location, "monotone"), f"{class_name} has no such constraint. Use a model of trees."
    for key, value in spec.params.items():
        for message in checker.check_and_remember(key, [value]):
            yield (*location, "params", key), message
    for key, values in spec.grid.items():
        for message in checker.check_and_remember(key, values):
            yield (*location, "grid", key), message


class _ParameterChecker:
    """Checks a model's parameters in turn. Making one raises a ConfigError for a bad `type`."""

    def __init__(self, spec: ModelSettings, task: Task, power: float) -> None:
        self._model_type = spec.type
        self._task = task
        self._power = power
        cls = estimator_class(spec.type, task, power)
        self._required_params = _required_params(cls, spec)
        self.estimator = self._build({})
        library = library_of(cls)
        # This is the parameter that the model's `monotone` key sets, if that key is used.
        self.monotone_parameter = None
        if spec.monotone:
            self.monotone_parameter = library.monotone_parameter(self.estimator)
        self._aliases = library.aliases()
        self._known_keys = [*self.estimator.get_params(), *self._aliases]
        self._first_key_of: dict[str, str] = {}  # by a parameter's main name

    def check_and_remember(self, key: str, values: list[Any]) -> list[str]:
        """Return a message for each thing that is wrong with giving a parameter these values.

        The key is remembered, so that a later key which is an alias of it can be refused.
        """
        main_name = self._aliases.get(key, key)
        if key not in self._known_keys:
            class_name = type(self.estimator).__name__
            return [f"{class_name} has no such parameter. {suggest(key, self._known_keys)}"]
        if main_name in _EARLY_STOPPING_PARAMETERS:
            return ["set `early_stopping` beside `type` instead."]
        # A target of counts is easily mistaken for a few classes, and a regression's loss gives the
        # mistake away. A loss whose name only looks like one is fine if the classifier allows it.
        is_for_regression = _sets_regression_loss(main_name, values)
        if self._task == "multiclass" and is_for_regression and not self._allows(key, values):
            return [
                "this is for numbers, but the target has classes. Set data.task to regression, "
                "or data.distribution for counts."
            ]
        if main_name == self.monotone_parameter:
            return ["`monotone` sets this; keep one."]
        first_key = self._first_key_of.setdefault(main_name, key)
        if first_key != key:
            return [f"this is another name for {first_key}; keep one."]
        return self._invalid_values(key, values)

    def _allows(self, key: str, values: list[Any]) -> bool:
        """Return whether the estimator lists its valid settings, and these are among them."""
        lists_valid_settings = hasattr(self.estimator, "_parameter_constraints")
        return lists_valid_settings and not self._invalid_values(key, values)

    def _invalid_values(self, key: str, values: list[Any]) -> list[str]:
        """Return scikit-learn's own message for each value that it would refuse when fitting."""
        if not hasattr(self.estimator, "_parameter_constraints"):
            return []
        messages = []
        for value in values:
            try:
                self._build({key: value})._validate_params()
            except ValueError as error:
                messages.append(str(error))
        return messages

    def _build(self, params: dict[str, Any]) -> Any:
        all_params = self._required_params | params
        return build(self._model_type, self._task, all_params, seed=0, power=self._power)


def _sets_regression_loss(parameter: str, values: list[Any]) -> bool:
    if parameter not in _LOSS_PARAMETERS:
        return False
    return any(_REGRESSION_LOSS.match(str(value)) for value in values)


def _required_params(cls: type, spec: ModelSettings) -> dict[str, Any]:
    """Return the config's values for the parameters that the class has no default for."""
    stated = {key: values[0] for key, values in spec.grid.items()} | spec.params
    return {
        name: stated[name]
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.default is parameter.empty and name in stated
    }

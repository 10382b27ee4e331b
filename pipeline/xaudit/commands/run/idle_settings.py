"""Finds idle settings: those that the rest of a config leaves without an effect.

An example is `selection.folds` without cross-validation. Whoever writes such a setting believes
that it applies, so it is refused. A setting that a config inherits through `extends` is left alone,
since a shared base serves configs of every kind.

A key is given as a tuple, such as ("selection", "folds").
"""

import math
from collections.abc import Collection, Iterator

from pydantic import BaseModel

from xaudit.analysis.schema.config import Config
from xaudit.core.config.source import Problem, Source
from xaudit.core.config.yaml_tree import Location
from xaudit.data.reading import files
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD

_IdleKey = tuple[Location, str]  # This is a key, and the clause that says why it has no effect.
_FAIRNESS_LIMITS = ("selection_ratio", "error_gap", "flips", "proxy")


def refuse(source: Source, config: Config, only: Collection[str] = ()) -> None:
    """Raise one ConfigError that names every setting without an effect, if there is any.

    `config` was validated from `source`. `only` has the explainers that --only asks for.
    """
    idle = [*find(config), *_idle_file_keys(source, config)]
    problems = [(key, message) for key, message in idle if not _comes_from_base(source, key)]
    for name in only:
        if not getattr(config.explain, name).enabled:
            key = ("explain", name, "enabled")
            problems.append((key, f"--only asks for {name}, which is off."))
    if problems:
        raise source.error(problems)


def find(config: Config) -> Iterator[Problem]:
    """Yield each key that differs from its default to no effect, with a message."""
    for find_in_section in (_idle_split_keys, _idle_model_keys, _idle_limits, _idle_email_keys):
        for key, reason in find_in_section(config):
            yield key, _message(reason)


def _comes_from_base(source: Source, key: Location) -> bool:
    """Return whether a key's value is inherited through `extends`, and not replaced by --set."""
    return key in source.inherited and not source.is_overridden(key)


def _message(reason: str) -> str:
    return f"this has no effect, since {reason}."


def _differs_from_default(section: BaseModel, name: str) -> bool:
    return getattr(section, name) != type(section).model_fields[name].default


def _idle_file_keys(source: Source, config: Config) -> Iterator[Problem]:
    """Yield each key of `data` that the kind of data file has no use for, as CSV has no `sheet`."""
    is_file_swapped = source.is_overridden(("data", "path"))
    for name, reason in files.idle_keys(config.data.files.values(), config.data):
        key = ("data", name)
        if is_file_swapped and not source.is_overridden(key):
            continue  # The key was written for the config's own file, and may be right for that.
        yield key, _message(reason)


def _idle_split_keys(config: Config) -> Iterator[_IdleKey]:
    """Yield the idle keys about which rows are used, and how they are divided into parts."""
    data = config.data
    split = config.split
    if data.as_of and not data.outcome_window:
        yield ("data", "as_of"), "`data.outcome_window` is not set"
    # `test: 1` has an effect even beside `data.test`: the audit then requires no train rows.
    if data.test and _differs_from_default(split, "test") and split.test < 1:
        yield ("split", "test"), "`data.test` gives the test rows"
    # `validation: 0` asks that no validation rows be drawn, and in both cases below none are.
    if _differs_from_default(split, "validation") and split.validation > 0:
        if data.validation:
            yield ("split", "validation"), "`data.validation` gives the validation rows"
        elif split.test == 1:
            yield ("split", "validation"), "`split.test: 1` tests every row"


def _idle_model_keys(config: Config) -> Iterator[_IdleKey]:
    """Yield the idle keys about training, selecting and thresholding models."""
    models = config.models.values()
    selection = config.selection
    if _differs_from_default(selection, "folds") and selection.method != "cross_validation":
        yield ("selection", "folds"), "`selection.method` is not `cross_validation`"
    if config.deployment_model and not any(model.is_trained for model in models):
        yield ("deployment_model",), "no model is trained"
    # The general `threshold` is a number, or a rule for picking one. If every model has its own
    # threshold, a number is idle. A rule may still give the costs by which models are compared.
    is_number = isinstance(config.threshold, float) and config.threshold != DEFAULT_THRESHOLD
    if is_number and all(model.threshold is not None for model in models):
        yield ("threshold",), "every model has a threshold of its own"
    for name, model in config.models.items():
        for parameter in model.params.keys() & model.grid.keys():
            yield ("models", name, "params", parameter), "`grid` lists the values to try for it"
        for input_key in ("columns", "levels", "missing"):
            if model.scores and _differs_from_default(model, input_key):
                yield ("models", name, input_key), "a column of scores is given no inputs"


def _idle_limits(config: Config) -> Iterator[_IdleKey]:
    """Yield the limits under `checks.limits` that no finding could ever be judged by."""
    limits = config.checks.limits
    for name in ("decay", "drift", "leakage"):  # Each has one limit to warn, and one to fail.
        warning_limit = getattr(limits, name)
        failing_limit = getattr(limits, f"{name}_fail")
        if _differs_from_default(limits, name) and warning_limit > (failing_limit or math.inf):
            reason = f"the check fails earlier, at `{name}_fail: {failing_limit:g}`"
            yield ("checks", "limits", name), reason
    if not config.checks.protected:
        for name in _FAIRNESS_LIMITS:
            if _differs_from_default(limits, name):
                yield ("checks", "limits", name), "`checks.protected` names no column"


def _idle_email_keys(config: Config) -> Iterator[_IdleKey]:
    """Yield the keys under `email` for a kind of security that is not in use."""
    email = config.email
    if email is None:
        return
    if email.ca_file and email.security == "none":
        yield ("email", "ca_file"), "`security: none` checks no certificate"
    if _differs_from_default(email, "password_env") and not email.user:
        yield ("email", "password_env"), "there is no `user` to log in as"

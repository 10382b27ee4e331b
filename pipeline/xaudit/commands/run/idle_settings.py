"""Finds settings that the rest of a config leaves without an effect.

Whoever writes one believes that it applies, so it is refused. A setting that a config inherits
through `extends` is left alone, since a shared base serves configs of every kind.
"""

from collections.abc import Collection, Iterator

from pydantic import BaseModel

from xaudit.analysis.schema.config import Config
from xaudit.core.config.source import Problem, Source
from xaudit.data.reading import files
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD

_FAIRNESS_LIMITS = ("selection_ratio", "error_gap", "flips", "proxy")


def refuse(source: Source, config: Config, only: Collection[str] = ()) -> None:
    """Raise one ConfigError that names every setting without an effect."""
    problems = [
        (at, reason)
        for at, reason in find(config)
        if at not in source.inherited or source.is_overridden(at)
    ]
    for key, reason in files.idle_keys(config.data.files.values(), config.data):
        at = ("data", key)
        # The key may be meant for the config's own file, for which another one stands in.
        is_for_other_file = at in source.inherited or source.is_overridden(("data", "path"))
        if source.is_overridden(at) or not is_for_other_file:
            problems.append((at, f"this has no effect, since {reason}."))
    for name in only:
        if not getattr(config.explain, name).enabled:
            problems.append(
                (("explain", name, "enabled"), f"--only asks for {name}, which is off.")
            )
    if problems:
        raise source.error(problems)


def find(config: Config) -> Iterator[Problem]:
    """Yield each setting that differs from its default to no effect, with the reason."""
    for section in (_of_split, _of_models, _of_checks, _of_email):
        for at, reason in section(config):
            yield at, f"this has no effect, since {reason}."


def _is_set(section: BaseModel, key: str) -> bool:
    return getattr(section, key) != type(section).model_fields[key].default


def _of_split(config: Config) -> Iterator[Problem]:
    data, split = config.data, config.split
    if data.test and _is_set(split, "test") and split.test < 1:
        yield ("split", "test"), "`data.test` gives the test rows"
    if _is_set(split, "validation") and split.validation > 0:
        if data.validation:
            yield ("split", "validation"), "`data.validation` gives the validation rows"
        elif split.test == 1:
            yield ("split", "validation"), "`split.test: 1` tests every row"


def _of_models(config: Config) -> Iterator[Problem]:
    models = config.models.values()
    if _is_set(config.selection, "folds") and config.selection.method != "cross_validation":
        yield ("selection", "folds"), "`selection.method` is not `cross_validation`"
    if config.deployment_model and not any(model.type for model in models):
        yield ("deployment_model",), "no model is trained"
    has_number = isinstance(config.threshold, float) and config.threshold != DEFAULT_THRESHOLD
    if has_number and all(model.threshold is not None for model in models):
        yield ("threshold",), "every model has a threshold of its own"
    for name, model in config.models.items():
        for key in model.params.keys() & model.grid.keys():
            yield ("models", name, "params", key), "`grid` lists the values to try for it"
        for key in ("columns", "levels", "missing"):
            if model.scores and _is_set(model, key):
                yield ("models", name, key), "a column of scores is given no inputs"


def _of_checks(config: Config) -> Iterator[Problem]:
    limits = config.checks.limits
    for key in ("drift", "leakage"):
        failing = getattr(limits, f"{key}_fail")
        if _is_set(limits, key) and getattr(limits, key) > failing:
            yield (
                ("checks", "limits", key),
                f"the check fails earlier, at `{key}_fail: {failing:g}`",
            )
    if not config.checks.protected:
        for key in _FAIRNESS_LIMITS:
            if _is_set(limits, key):
                yield ("checks", "limits", key), "`checks.protected` names no column"


def _of_email(config: Config) -> Iterator[Problem]:
    email = config.email
    if email and email.ca_file and email.security == "none":
        yield ("email", "ca_file"), "`security: none` checks no certificate"
    if email and _is_set(email, "password_env") and not email.user:
        yield ("email", "password_env"), "there is no `user` to log in as"

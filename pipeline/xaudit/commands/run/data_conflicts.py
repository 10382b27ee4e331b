"""Finds the settings that do not fit the data, once the data has been read.

Examples are a class that the target lacks, or a threshold for a regression. Each problem is a pair
of the config key to blame, as a tuple such as ("selection", "metric"), and a message.
"""

import re
from collections.abc import Iterator

from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import CHECKS
from xaudit.checks.validator import VALIDATOR
from xaudit.commands.run.opening import Inputs
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.config.source import Problem
from xaudit.core.errors import suggest
from xaudit.data.workspace import Workspace
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD
from xaudit.models.settings import ModelSettings
from xaudit.runs.declarations import setting_problems


def find(inputs: Inputs, space: Workspace) -> Iterator[Problem]:
    """Yield each setting that cannot be used. One that all models share is yielded for each."""
    config = inputs.config
    for name, model in config.models.items():
        context = PlanningContext(ModelSetup.resolve(config, space.data, name), NO_SETTINGS)
        yield from setting_problems(config, context.setup)
        yield from context.metric_problems(config.selection.metric, "selection", "metric")
        yield from context.position_problems(config.explain.rows, "explain", "rows")
        yield from _threshold_problems(config, model, context)
        if model.is_trained:
            yield from _trained_model_problems(model, context)
    yield from _costs_problems(config)
    for row_id in config.explain.rows.ids:
        if row_id not in space.part("test").ids:
            yield ("explain", "rows", "ids"), f"no test row has the id {row_id!r}."
    yield from _waiver_and_response_problems(config, [*CHECKS, *inputs.plugins.checks])


def _threshold_problems(
    config: Config, model: ModelSettings, context: PlanningContext
) -> Iterator[Problem]:
    """Yield the problems of the threshold that is stated for all models."""
    # Any key may be written out at its default value, even where it has no effect.
    if config.threshold not in (None, DEFAULT_THRESHOLD) and not context.data.rules.has_threshold:
        yield context.unsuited_problem("threshold")
    is_tuned = isinstance(config.threshold, str)  # "f1" and "youden" tune it on held-out rows.
    is_loaded = not model.is_trained
    if is_tuned and is_loaded and model.threshold is None:
        advice = f"give a number: the loaded model {context.name!r} is audited as it is, not tuned."
        yield ("threshold",), advice


def _costs_problems(config: Config) -> Iterator[Problem]:
    """Yield a problem if models are to be compared by cost, and each has other costs."""
    all_have_costs = all(config.costs_of(name) for name in config.models)
    if config.selection.metric == "cost" and all_have_costs and config.common_costs is None:
        advice = "the models' costs differ. State under `threshold` the costs to compare them by."
        yield ("selection", "metric"), advice


def _trained_model_problems(model: ModelSettings, context: PlanningContext) -> Iterator[Problem]:
    """Yield the problems of the keys that shape a trained model."""
    data = context.data
    entry = ("models", context.name)
    for key, features in (("monotone", model.monotone), ("drop", model.drop)):
        yield from context.feature_problems(
            features, *entry, key, ordered=key == "monotone", settable=False
        )
        for name in data.extras.keys() & features:  # Extras are read, but are not features.
            yield (*entry, key, name), f"{name!r} is no feature of any model."
    if data.with_derived(model.drop) >= data.features.keys():
        yield (*entry, "drop"), "this leaves no feature."
    if model.monotone and len(data.outputs) > 1:
        yield context.unsuited_problem(*entry, "monotone")
    if model.calibrate and not data.classes:
        yield context.unsuited_problem(*entry, "calibrate")
    if model.threshold is not None and not data.rules.has_threshold:
        yield context.unsuited_problem(*entry, "threshold")


def _waiver_and_response_problems(config: Config, checks: list[str]) -> Iterator[Problem]:
    """Yield each entry about findings that names a check or a model which cannot exist."""
    for position, waiver in enumerate(config.checks.waivers):
        entry = ("checks", "waivers", position)
        if waiver.id is not None and _check_of(waiver.id) != waiver.check:
            yield (*entry, "id"), f"an id of this check starts with {waiver.check}."
        if waiver.model is not None and waiver.model not in config.models:
            yield (*entry, "model"), f"no such model. {suggest(waiver.model, config.models)}"
    for position, finding in enumerate(VALIDATOR.settings_in(config).findings):
        if finding.model is not None and finding.model not in config.models:
            key = ("checks", "findings", position, "model")
            yield key, f"no such model. {suggest(finding.model, config.models)}"
    for position, response in enumerate(config.checks.responses):
        entry = ("checks", "responses", position)
        check = _check_of(response.id)
        if check not in checks:
            yield (*entry, "id"), f"no such check. {suggest(check, checks)}"
        if response.model is not None and response.model not in config.models:
            yield (*entry, "model"), f"no such model. {suggest(response.model, config.models)}"


def _check_of(finding_id: str) -> str:
    """Return the check's name with which a finding's id begins, as in "monotone:Income"."""
    return re.split("[.:#]", finding_id)[0]

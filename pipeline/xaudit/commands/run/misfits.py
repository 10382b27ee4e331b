"""Finds the settings that do not fit the data, once that has been read."""

import re
from collections.abc import Iterator

from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.checks.catalog import CHECKS
from xaudit.commands.run.opening import Inputs
from xaudit.core.config.fields import NO_SETTINGS
from xaudit.core.config.source import Problem
from xaudit.core.errors import suggest
from xaudit.data.workspace import Workspace
from xaudit.metrics.thresholds import DEFAULT_THRESHOLD
from xaudit.models.settings import ModelSettings
from xaudit.runs.declarations import setting_problems


def find(inputs: Inputs, space: Workspace) -> Iterator[Problem]:
    """Yield each setting that cannot be used. One that bears on every model comes once for each."""
    config = inputs.config
    for name, model in config.models.items():
        situation = PlanningContext(ModelSetup.resolve(config, space.data, name), NO_SETTINGS)
        yield from setting_problems(config, situation.setup)
        yield from situation.metric_problems(config.selection.metric, "selection", "metric")
        yield from situation.position_problems(config.explain.rows, "explain", "rows")
        yield from _of_threshold(config, model, situation)
        if model.type:
            yield from _of_trained_model(model, situation)
    yield from _of_costs(config)
    for row_id in config.explain.rows.ids:
        if row_id not in space.part("test").ids:
            yield ("explain", "rows", "ids"), f"no external-test row has the id {row_id!r}."
    yield from _of_waivers_and_responses(config, [*CHECKS, *inputs.plugins.checks])


def _of_threshold(
    config: Config, model: ModelSettings, situation: PlanningContext
) -> Iterator[Problem]:
    """Yield the problems of the threshold that is stated for all models."""
    # Like any other key, it may be written out at its default where it has no effect.
    if config.threshold not in (None, DEFAULT_THRESHOLD) and not situation.data.rules.has_threshold:
        yield situation.unsuited_problem("threshold")
    if not model.type and model.threshold is None and isinstance(config.threshold, str):
        advice = (
            f"give a number: the loaded model {situation.name!r} is audited as it is, not tuned."
        )
        yield ("threshold",), advice


def _of_costs(config: Config) -> Iterator[Problem]:
    """Yield a problem if models are to be compared by cost, and each has other costs."""
    all_have_costs = all(config.costs_of(name) for name in config.models)
    if config.selection.metric == "cost" and all_have_costs and config.common_costs is None:
        advice = "the models' costs differ, so give those to compare them by under `threshold`."
        yield ("selection", "metric"), advice


def _of_trained_model(model: ModelSettings, situation: PlanningContext) -> Iterator[Problem]:
    """Yield the problems of the keys that shape a trained model."""
    data = situation.data
    at = ("models", situation.name)
    for key, features in (("monotone", model.monotone), ("drop", model.drop)):
        yield from situation.feature_problems(
            features, *at, key, ordered=key == "monotone", settable=False
        )
        for name in data.extras.keys() & features:
            yield (*at, key, name), f"{name!r} is no feature of any model."
    if data.with_derived(model.drop) >= data.features.keys():
        yield (*at, "drop"), "this leaves no feature."
    if model.monotone and len(data.outputs) > 1:
        yield situation.unsuited_problem(*at, "monotone")
    if model.calibrate and not data.classes:
        yield situation.unsuited_problem(*at, "calibrate")
    if model.threshold is not None and not data.rules.has_threshold:
        yield situation.unsuited_problem(*at, "threshold")


def _of_waivers_and_responses(config: Config, checks: list[str]) -> Iterator[Problem]:
    """Yield each waiver or response that names a finding or a model which cannot exist."""
    for position, waiver in enumerate(config.checks.waivers):
        at = ("checks", "waivers", position)
        if waiver.id is not None and _check_of(waiver.id) != waiver.check:
            yield (*at, "id"), f"an id of this check starts with {waiver.check}."
        if waiver.model is not None and waiver.model not in config.models:
            yield (*at, "model"), f"no such model. {suggest(waiver.model, config.models)}"
    for position, response in enumerate(config.checks.responses):
        at = ("checks", "responses", position)
        check = _check_of(response.id)
        if check not in checks:
            yield (*at, "id"), f"no such check. {suggest(check, checks)}"
        if response.model is not None and response.model not in config.models:
            yield (*at, "model"), f"no such model. {suggest(response.model, config.models)}"


def _check_of(finding_id: str) -> str:
    """Return the name of the check with which a finding's id begins."""
    return re.split("[.:#]", finding_id)[0]

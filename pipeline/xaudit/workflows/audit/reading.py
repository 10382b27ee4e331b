"""The first stage: reads, types and splits the data, and checks the config against it."""

import re
import warnings
from collections.abc import Iterator

from xaudit.analysis.situation import Situation
from xaudit.checks.catalog import CHECKS
from xaudit.config.fields import NO_SETTINGS
from xaudit.config.source import Problem
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.settings import Wanted
from xaudit.data.workspace import Workspace
from xaudit.engine.scheduler import Engine
from xaudit.engine.stage import Stage
from xaudit.errors import ConfigError, DataError, suggest
from xaudit.models import estimators
from xaudit.models.settings import ModelSettings
from xaudit.production import loading
from xaudit.runs.declarations import setting_problems
from xaudit.schema.setup import ModelSetup
from xaudit.store.cache import Arrays, key_of
from xaudit.workflows.audit.opening import Inputs, file_hashes


def read(inputs: Inputs, engine: Engine) -> tuple[Workspace, Stage]:
    """Raises one ConfigError with every setting that does not fit the data."""
    config, stage = inputs.config, _load(inputs, engine)
    assert stage.result is not None
    space = Workspace(stage.key, stage.result, Rows(**stage.arrays), config.seed, engine.jobs)
    problems, given = (
        list(_problems(inputs, space)),
        (
            config.models,
            space.data.task,
            bool(config.data.weight or config.data.exposure),
            space.data.power,
        ),
    )
    key = key_of("models are valid", given, inputs.code)  # cached, since it imports the libraries
    if problems or engine.recall(key) is None:
        with engine.required_step("model settings"):
            problems += estimators.problems(*given)
        if problems:
            raise inputs.source.error(problems)
        engine.remember(key, {})
    return space, stage


def try_loaded_models(inputs: Inputs, space: Workspace) -> None:
    """Raises a ConfigError for one that cannot score the data."""
    for name, supplied in inputs.supplied.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                loading.stage(space, name, supplied, inputs.config.threshold_of(name))
        except SystemExit:
            raise ConfigError(f"models.{name}: its code calls sys.exit as it predicts.") from None


def _load(inputs: Inputs, engine: Engine) -> Stage[DataSummary]:
    config, options = inputs.config, inputs.config.data
    trains = any(spec.type for spec in config.models.values())
    validated = trains and config.selection.method == "validation"
    roles = {*options.drop, options.id, options.weight, options.exposure, options.date}
    roles.add(config.split.column)
    extras = [n for check in CHECKS.values() for n in check.columns(config.checks) if n in roles]

    wanted = _wanted(inputs, extras)

    def load() -> tuple[DataSummary, Arrays]:
        from xaudit.data import dataset

        summary, rows = dataset.load(options, config.split, config.seed, validated, wanted)
        if file_hashes(config) != inputs.files:
            raise DataError(f"{options.path} changed while it was being read. Run again.")
        return summary, rows.arrays()

    engine.run_here(
        stage := Stage("data", None, load, DataSummary),
        {name: digest for name, digest in inputs.files.items() if name.startswith("data.")},
        [path.name for path in options.files.values()],
        options.model_dump(exclude={"path", "sql", "validation", "test", "unlabelled"}),
        config.split, config.seed, validated, wanted,
    )  # fmt: skip
    return stage


def _wanted(inputs: Inputs, extras: list[str]) -> Wanted:
    models, order = inputs.supplied.values(), ("numbers", "raw", "levels")
    scores = dict.fromkeys(name for one in models for name in (*one.spec.scores, *one.spec.logged))
    wishes = sorted(
        (pair for one in models for pair in one.wishes().items()), key=lambda p: order.index(p[1])
    )
    every = max((one.wish for one in models if one.columns is None), key=order.index, default=None)
    return Wanted(
        [name for name in extras if name not in dict(wishes)], list(scores), dict(wishes), every
    )


def _problems(inputs: Inputs, space: Workspace) -> Iterator[Problem]:
    config = inputs.config
    data = space.data
    for name in config.models:
        s = Situation(ModelSetup.resolve(config, data, name), NO_SETTINGS)
        yield from setting_problems(config, s.setup)
        yield from s.unmeasured(config.selection.metric, "selection", "metric")
    if config.threshold is not None and not data.rules.has_threshold:
        yield s.unsuited("threshold")
    yield from s.unknown_rows(config.explain.rows, "explain", "rows")
    for wanted in config.explain.rows.ids:
        if wanted not in space.part("test").ids:
            yield ("explain", "rows", "ids"), f"no external-test row has the id {wanted!r}."
    for name, spec in config.models.items():
        if spec.type:
            yield from _shaping_problems(s, spec, "models", name)
        elif spec.threshold is None and isinstance(config.threshold, str):
            advice = f"give a number: the loaded model {name!r} is audited as it is, not tuned."
            yield ("threshold",), advice
    for at, waiver in enumerate(config.checks.waivers):
        if waiver.id is not None and re.split("[.:#]", waiver.id)[0] != waiver.check:
            yield (
                ("checks", "waivers", at, "id"),
                f"an id of this check starts with {waiver.check}.",
            )
    known = [*CHECKS, *inputs.plugins.checks]
    for at, response in enumerate(config.checks.responses):
        if (check := re.split("[.:#]", response.id)[0]) not in known:
            yield ("checks", "responses", at, "id"), f"no such check. {suggest(check, known)}"
    for key in ("waivers", "responses"):
        for at, entry in enumerate(getattr(config.checks, key)):
            if entry.model is not None and entry.model not in config.models:
                hint = suggest(entry.model, config.models)
                yield ("checks", key, at, "model"), f"no such model. {hint}"


def _shaping_problems(s: Situation, spec: ModelSettings, *at: str) -> Iterator[Problem]:
    data = s.data
    for key, ordered in (("monotone", True), ("drop", False)):
        named = getattr(spec, key)
        yield from s.misused(named, *at, key, ordered=ordered, settable=False)
        for name in set(named) & data.extras.keys():
            yield (*at, key, name), f"{name!r} is no feature of any model."
    if data.resting_on(spec.drop) >= data.features.keys():
        yield (*at, "drop"), "this leaves no feature."
    suits = {
        "monotone": len(data.outputs) == 1,
        "calibrate": bool(data.classes),
        "threshold": data.rules.has_threshold,
    }
    yield from (s.unsuited(*at, key) for key in suits if getattr(spec, key) and not suits[key])

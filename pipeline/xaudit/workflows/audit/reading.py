"""The first stage: reads, types and splits the data, and checks the config against it."""

import warnings

from xaudit.checks.catalog import CHECKS
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.settings import Wanted
from xaudit.data.workspace import Workspace
from xaudit.engine.scheduler import Engine
from xaudit.engine.stage import Stage
from xaudit.errors import ConfigError, DataError
from xaudit.models import estimators
from xaudit.production import loading
from xaudit.store.cache import Arrays, key_of
from xaudit.workflows.audit import misfits
from xaudit.workflows.audit.opening import Inputs, file_hashes


def read(inputs: Inputs, engine: Engine) -> tuple[Workspace, Stage]:
    """Raises one ConfigError with every setting that does not fit the data."""
    config, stage = inputs.config, _load(inputs, engine)
    assert stage.result is not None
    space = Workspace(stage.key, stage.result, Rows(**stage.arrays), config.seed, engine.jobs)
    problems, given = (
        list(misfits.find(inputs, space)),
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

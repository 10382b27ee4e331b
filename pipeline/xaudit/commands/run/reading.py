"""The first stage of an audit: reads, types and splits the data, and checks the config against it.

The outcome is a `Workspace`, which holds the rows and is handed to every later stage.
"""

import warnings
from typing import Any

from xaudit.analysis.schema.config import Config
from xaudit.checks.catalog import CHECKS
from xaudit.checks.forecast import NaiveForecast
from xaudit.commands.run import data_conflicts
from xaudit.commands.run.opening import Inputs, hash_files
from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.stage import Stage
from xaudit.core.errors import ConfigError, DataError
from xaudit.core.store.cache import Arrays, key_of
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.settings import ColumnNeeds
from xaudit.data.workspace import Workspace
from xaudit.models import estimators
from xaudit.models.production import loading

# A loaded model takes a column in one of these formats. A column is read only once, so where two
# models differ, the format that comes later here is used.
_INPUT_FORMATS = ("numbers", "raw", "levels")


def read(inputs: Inputs, engine: Engine) -> tuple[Workspace, Stage]:
    """Return the typed and split rows, and the stage that read them.

    One ConfigError names every setting that does not fit the data.
    """
    config = inputs.config
    stage = _read_data(inputs, engine)
    assert stage.result is not None
    space = Workspace(
        stage.key, stage.result, Rows.from_arrays(stage.arrays), config.seed, engine.jobs
    )
    problems = list(data_conflicts.find(inputs, space))
    is_weighted = bool(config.data.weight or config.data.exposure)
    arguments = (config.models, space.data.task, is_weighted, space.data.power)
    # Checking the models' parameters imports their libraries, which is slow, so a success is
    # cached. With other problems, the parameters are checked anyway, to name all problems at once.
    key = key_of("models are valid", arguments, inputs.code)
    if problems or engine.recall(key) is None:
        with engine.required_step("model settings"):
            problems += estimators.problems(*arguments)
        if problems:
            raise inputs.source.error(problems)
        engine.remember(key, {})
    return space, stage


def try_loaded_models(inputs: Inputs, space: Workspace) -> None:
    """Raise a ConfigError if a loaded model cannot score the data."""
    for name, supplied in inputs.supplied.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                loading.load_for_audit(space, name, supplied, inputs.config.threshold_of(name))
        except SystemExit:
            raise ConfigError(f"models.{name}: its code calls sys.exit as it predicts.") from None


def _read_data(inputs: Inputs, engine: Engine) -> Stage[DataSummary]:
    """Run the stage that reads the files, or take it from the cache, and return it."""
    config = inputs.config
    settings = config.data
    trains = any(model.is_trained for model in config.models.values())
    needs_validation = trains and config.selection.method != "cross_validation"
    column_needs = _column_needs(inputs)

    def load() -> tuple[DataSummary, Arrays]:
        from xaudit.data.preparing import dataset  # It loads pandas, which a cached run can spare.

        summary, rows = dataset.load(
            settings, config.split, config.seed, needs_validation, column_needs
        )
        if not hash_files(config).items() <= inputs.files.items():
            raise DataError(f"{settings.path} changed while it was being read. Run again.")
        return summary, rows.arrays()

    stage = Stage("data", None, load, DataSummary)
    # The cache key has the files' content and names, and not their folders, so files may be moved.
    hashes = {key: digest for key, digest in inputs.files.items() if key.startswith("data.")}
    names = [path.name for path in settings.files.values()]
    other_keys = settings.model_dump(exclude={"path", "sql", "validation", "test", "unlabelled"})
    engine.run_here(
        stage, hashes, names, other_keys, config.split, config.seed, needs_validation, column_needs
    )
    return stage


def _column_needs(inputs: Inputs) -> ColumnNeeds:
    """Return the columns that loaded models and checks need, and the form that they need."""
    score_columns = []
    requests: list[tuple[str, Any]] = []  # Each is a column, and a model's format for it.
    formats_for_every_column = []
    for model in inputs.supplied.values():
        score_columns += [*model.spec.scores, *model.spec.logged]
        requests += model.input_formats().items()
        if model.columns is None:  # This model does not name its inputs, and so takes all.
            formats_for_every_column.append(model.input_format)
    requests.sort(key=lambda request: _INPUT_FORMATS.index(request[1]))
    format_by_column = dict(requests)  # The last request for a column wins.
    naive = inputs.config.checks.narrowed_to(NaiveForecast).naive
    return ColumnNeeds(
        extras=[name for name in _checked_columns(inputs.config) if name not in format_by_column],
        scores=list(dict.fromkeys(score_columns)),
        forecasts=[naive] if naive else [],
        named=format_by_column,
        every=max(formats_for_every_column, key=_INPUT_FORMATS.index, default=None),
    )


def _checked_columns(config: Config) -> list[str]:
    """Return the columns that a check reads, though they are dropped or have another role."""
    data = config.data
    not_features = {*data.drop, data.id, data.weight, data.exposure, data.date, config.split.column}
    checked = [name for check in CHECKS.values() for name in check.columns(config.checks)]
    return [name for name in checked if name in not_features]

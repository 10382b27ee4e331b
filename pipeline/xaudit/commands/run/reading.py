"""The first stage: reads, types and splits the data, and checks the config against it."""

import warnings

from xaudit.analysis.schema.config import Config
from xaudit.checks.catalog import CHECKS
from xaudit.commands.run import misfits
from xaudit.commands.run.opening import Inputs, file_hashes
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

# The forms in which loaded models take a column. Where they differ, the later one here is read.
_INPUT_FORMS = ("numbers", "raw", "levels")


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
    problems = list(misfits.find(inputs, space))
    is_weighted = bool(config.data.weight or config.data.exposure)
    models_and_target = (config.models, space.data.task, is_weighted, space.data.power)
    # Checking the models' parameters imports their libraries, so a success is cached.
    key = key_of("models are valid", models_and_target, inputs.code)
    if problems or engine.recall(key) is None:
        with engine.required_step("model settings"):
            problems += estimators.problems(*models_and_target)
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
    options = config.data
    trains = any(model.type for model in config.models.values())
    needs_validation = trains and config.selection.method == "validation"
    wanted = _wanted_columns(inputs)

    def load() -> tuple[DataSummary, Arrays]:
        from xaudit.data.preparing import dataset

        summary, rows = dataset.load(options, config.split, config.seed, needs_validation, wanted)
        if file_hashes(config) != inputs.files:
            raise DataError(f"{options.path} changed while it was being read. Run again.")
        return summary, rows.arrays()

    stage = Stage("data", None, load, DataSummary)
    # The cache knows the files by their content and names, wherever they lie.
    hashes = {key: digest for key, digest in inputs.files.items() if key.startswith("data.")}
    names = [path.name for path in options.files.values()]
    settings = options.model_dump(exclude={"path", "sql", "validation", "test", "unlabelled"})
    engine.run_here(
        stage, hashes, names, settings, config.split, config.seed, needs_validation, wanted
    )
    return stage


def _wanted_columns(inputs: Inputs) -> ColumnNeeds:
    """Return the columns that loaded models and checks need, and the form that they need."""
    models = inputs.supplied.values()
    scores = [name for model in models for name in (*model.spec.scores, *model.spec.logged)]
    requests = [request for model in models for request in model.input_formats().items()]
    form_by_column = dict(sorted(requests, key=lambda request: _INPUT_FORMS.index(request[1])))
    forms_of_all = [model.input_format for model in models if model.columns is None]
    return ColumnNeeds(
        extras=[name for name in _checked_columns(inputs.config) if name not in form_by_column],
        scores=list(dict.fromkeys(scores)),
        named=form_by_column,
        every=max(forms_of_all, key=_INPUT_FORMS.index, default=None),
    )


def _checked_columns(config: Config) -> list[str]:
    """Return the columns that a check reads, though they are dropped or have another role."""
    data = config.data
    no_features = {*data.drop, data.id, data.weight, data.exposure, data.date, config.split.column}
    checked = [name for check in CHECKS.values() for name in check.columns(config.checks)]
    return [name for name in checked if name in no_features]

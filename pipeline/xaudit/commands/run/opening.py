"""Opens a config and its plug-ins, and finds what is wrong before the data is read."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec

from pydantic import ValidationError

from xaudit.analysis.schema.config import Config
from xaudit.checks.catalog import CHECKS
from xaudit.core.config.source import Problem, Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, DataError, suggest
from xaudit.core.store import hashing, user_code
from xaudit.core.store.cache import key_of, pack
from xaudit.core.store.user_code import UserCode
from xaudit.data import derived
from xaudit.data.reading import files
from xaudit.data.settings import Data
from xaudit.explainers.catalog import SWITCHES
from xaudit.metrics.catalog import REPORTED, SELECTING
from xaudit.models import estimators
from xaudit.models.production.supplied import SuppliedModel, open_supplied
from xaudit.models.settings import ModelSettings
from xaudit.runs.plugins import loading
from xaudit.runs.plugins.loading import Plugins
from xaudit.runs.saved_model import read_stamp
from xaudit.runs.validation import validate

_READING_KEYS = ("path", "target", "encoding", "separator", "sheet")


@dataclass(frozen=True)
class Inputs:
    """Everything that decides an audit's results."""

    source: Source
    config: Config
    plugins: Plugins
    only: Collection[str]
    files: dict[str, str]  # hashes, by the config key that names each
    code: dict[str, UserCode]  # by model
    supplied: dict[str, SuppliedModel]  # the loaded models


def open_inputs(source: Source, engine: Engine, only: Collection[str] = ()) -> Inputs:
    """Of the data, it reads the header only. Raises one ConfigError with every problem."""
    for name in set(only) - set(SWITCHES):
        raise ConfigError(
            f"--only: there is no explainer {name!r}. {suggest(name, sorted(SWITCHES))}"
        )
    plugins, columns = loading.load(source), _columns(source, engine)
    metrics, checks = [*SELECTING, *plugins.metrics], [*CHECKS, *plugins.checks]
    reported = [*REPORTED, *plugins.metrics]
    config, problems = validate(
        source, columns=columns, metric=metrics, reported=reported, check=checks
    )
    problems += _formula_problems(source, columns)
    if config and not find_spec("weasyprint"):
        wanted = {
            ("report", "pdf"): config.report.pdf,
            ("email", "attach"): config.email and config.email.attach == "pdf",
        }
        problems += [(at, "install xaudit with its pdf extra.") for at in wanted if wanted[at]]
    if config is None or problems:
        raise source.error(
            [*problems, *estimators.problems(_well_formed_models(source), None, False)]
        )
    supplied = {}
    for name, spec in config.models.items():
        try:
            if not spec.type:
                supplied[name] = open_supplied(spec, config.data, columns or [], read_stamp)
        except (ConfigError, OSError) as error:
            problems.append((("models", name), str(error)))
    if problems:
        raise source.error(problems)
    config = _with_verbatim_columns(config, supplied.values())
    code = {name: user_code.trace(spec.modules) for name, spec in config.models.items()}
    code |= {name: model.code for name, model in supplied.items()}
    return Inputs(source, config, plugins, only, file_hashes(config), code, supplied)


def _with_verbatim_columns(config: Config, models: Iterable[SuppliedModel]) -> Config:
    """Return the config with the columns in which a model has a level such as NA."""
    wanted = [column for model in models for column in model.verbatim_columns]
    if not wanted:
        return config
    verbatim = list(dict.fromkeys([*config.data.verbatim, *wanted]))
    return config.model_copy(update={"data": config.data.model_copy(update={"verbatim": verbatim})})


def file_hashes(config: Config) -> dict[str, str]:
    data = {
        f"data.{'path' if part == 'train' else part}": p for part, p in config.data.files.items()
    }
    models = {f"models.{name}.path": spec.file for name, spec in config.models.items() if spec.file}
    try:
        hashes = {key: files.digest(path) for key, path in data.items()}
        return hashes | {key: hashing.of_path(path) for key, path in models.items()}
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from None


def header_key(source: Source) -> tuple[Data, str] | None:
    """How to read the data's header, and its cache key. None if the config does not say."""
    given = source.section("data")
    reading = {"target": ""} | {key: given[key] for key in _READING_KEYS if key in given}
    try:
        options = Data.model_validate(reading, context={"folder": source.folder})
        file = files.digest(options.path), options.path.name
    except (ValidationError, OSError):
        return None
    return options, key_of("header", file, options.model_dump(exclude={"path"}))


def _columns(source: Source, engine: Engine) -> list[str] | None:
    """With those that the config makes. Cached, since it may mean reading a whole workbook."""
    if (found := header_key(source)) is None:
        return None
    options, key = found
    if (entry := engine.recall(key)) is None:
        entry = {"names": pack(json.dumps(files.read_names(options.path, options)).encode())}
        if header_key(source) == found:
            engine.remember(key, entry)
    made = [*source.section("data", "dates"), *source.section("data", "derived")]
    return [*json.loads(entry["names"].tobytes()), *map(str, made)]


def _formula_problems(source: Source, columns: list[str] | None) -> Iterator[Problem]:
    for name, formula in source.section("data", "derived").items():
        try:
            if columns and isinstance(formula, str):
                derived.parse(formula, columns)
        except ConfigError as error:
            yield ("data", "derived", name), str(error)


def _well_formed_models(source: Source) -> dict[str, ModelSettings]:
    models = {}
    for name, spec in source.section("models").items():
        with suppress(ValidationError):
            models[name] = ModelSettings.model_validate(spec)
    return models

"""Validates a config, and opens its plug-ins and loaded models, before the data is read.

This is where a `Source`, the config as the user wrote it, becomes the typed `Config` that the rest
of an audit uses. Of the data, only the header is read, to check the names of columns. Problems are
collected and raised together, so that a user can mend them all in one go.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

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

# These keys of `data` are all that it takes to read a file's header.
_HEADER_KEYS = ("path", "target", "encoding", "separator", "sheet")


@dataclass(frozen=True)
class Inputs:
    """Everything that decides an audit's results."""

    source: Source  # This is kept so that later errors can name the config's lines.
    config: Config
    plugins: Plugins
    only: Collection[str]  # These are the explainers to run. If it is empty, the config decides.
    files: dict[str, str]  # This has each input file's hash, by the config key that names it.
    code: dict[str, UserCode]  # This has the user's own code that each model runs, by model.
    supplied: dict[str, SuppliedModel]  # These are the loaded models, by name.


class _HeaderRequest(NamedTuple):
    """How to read the data file's header, and the key under which the cache keeps it."""

    settings: Data
    cache_key: str


def open_inputs(source: Source, engine: Engine, only: Collection[str] = ()) -> Inputs:
    """Return the inputs of an audit, or raise one ConfigError that names every problem."""
    for name in only:
        if name not in SWITCHES:
            advice = suggest(name, sorted(SWITCHES))
            raise ConfigError(f"--only: there is no explainer {name!r}. {advice}")
    plugins = loading.load(source)
    columns = _column_names(source, engine)
    config = _validate(source, plugins, columns)
    supplied = _open_loaded_models(source, config, columns or [])
    config = _with_verbatim_columns(config, supplied.values())
    code = {name: user_code.trace(model.modules) for name, model in config.models.items()}
    code |= {name: model.code for name, model in supplied.items()}
    hashes = hash_files(config)
    hashes |= {f"models.{name}.path": each.digest for name, each in supplied.items() if each.digest}
    return Inputs(source, config, plugins, only, hashes, code, supplied)


def hash_files(config: Config) -> dict[str, str]:
    """Return the hash of each data file and model file, by the config key that names it."""
    hashes = {}
    try:
        for part, path in config.data.files.items():
            key = "data.path" if part == "train" else f"data.{part}"
            hashes[key] = files.digest(path)
        for name, model in config.models.items():
            if model.file and not model.registered:
                hashes[f"models.{name}.path"] = hashing.of_path(model.file)
    except OSError as error:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return hashes


def _validate(source: Source, plugins: Plugins, columns: list[str] | None) -> Config:
    """Return the typed config, or raise a ConfigError. `columns` is None if they are unknown."""
    config, problems = validate(
        source,
        columns=columns,
        metric=[*SELECTING, *plugins.metrics],
        reported=[*REPORTED, *plugins.metrics],
        check=[*CHECKS, *plugins.checks],
    )
    if columns:
        problems += _formula_problems(source, columns)
    if config:
        problems += _pdf_problems(config)
    if config is None or problems:
        # Models' parameters are normally checked once the task is known. The audit will not get
        # that far, so whatever can be said without the task is added here.
        problems += estimators.problems(_well_formed_models(source), task=None, weighted=False)
        raise source.error(problems)
    return config


def _formula_problems(source: Source, columns: list[str]) -> Iterator[Problem]:
    """Yield a problem for each formula under `data.derived` that cannot be parsed."""
    for name, formula in source.section("data", "derived").items():
        if not isinstance(formula, str):  # Validation has reported this already.
            continue
        try:
            derived.parse(formula, columns)
        except ConfigError as error:
            yield ("data", "derived", name), str(error)


def _pdf_problems(config: Config) -> Iterator[Problem]:
    """Yield a problem for each key that asks for a PDF, if the library for that is missing."""
    if find_spec("weasyprint"):
        return
    advice = "install xaudit with its pdf extra."
    if config.report.pdf:
        yield ("report", "pdf"), advice
    if config.email and config.email.attach == "pdf":
        yield ("email", "attach"), advice


def _well_formed_models(source: Source) -> dict[str, ModelSettings]:
    """Return the settings of those models that are valid in themselves, in an invalid config."""
    models = {}
    for name, entry in source.section("models").items():
        with suppress(ValidationError):
            models[name] = ModelSettings.model_validate(entry)
    return models


def _open_loaded_models(
    source: Source, config: Config, columns: list[str]
) -> dict[str, SuppliedModel]:
    """Return the models that the config loads, by name, or raise one ConfigError for all."""
    supplied = {}
    problems: list[Problem] = []
    for name, model in config.models.items():
        if model.is_trained:
            continue
        try:
            supplied[name] = open_supplied(model, config.data, columns, read_stamp)
        except (ConfigError, OSError) as error:
            problems.append((("models", name), str(error)))
    if problems:
        raise source.error(problems)
    return supplied


def _with_verbatim_columns(config: Config, models: Iterable[SuppliedModel]) -> Config:
    """Return the config with `data.verbatim` extended by what loaded models need as written.

    A model may know a level such as "NA", which must then not be read as a missing value.
    """
    needed = [column for model in models for column in model.verbatim_columns]
    if not needed:
        return config
    verbatim = list(dict.fromkeys([*config.data.verbatim, *needed]))
    data = config.data.model_copy(update={"verbatim": verbatim})
    return config.model_copy(update={"data": data})


def _column_names(source: Source, engine: Engine) -> list[str] | None:
    """Return the data file's columns and those that the config derives, or None without a file.

    The header is cached, since getting it may mean reading a whole workbook.
    """
    request = _header_request(source)
    if request is None:
        return None
    cached = engine.recall(request.cache_key)
    if cached is not None:
        header = json.loads(cached["names"].tobytes())
    else:
        header = files.read_names(request.settings.path, request.settings)
        is_file_unchanged = _header_request(source) == request
        if is_file_unchanged:
            engine.remember(request.cache_key, {"names": pack(json.dumps(header).encode())})
    derived_names = [*source.section("data", "dates"), *source.section("data", "derived")]
    return [*header, *(str(name) for name in derived_names)]


def _header_request(source: Source) -> _HeaderRequest | None:
    """Return how to read the data's header, or None if the config does not say that validly."""
    stated = source.section("data")
    keys = {key: stated[key] for key in _HEADER_KEYS if key in stated}
    keys.setdefault("target", "")  # A missing target is reported later, with the other problems.
    try:
        settings = Data.model_validate(keys, context={"folder": source.folder})
        file_identity = (files.digest(settings.path), settings.path.name)
    except (ValidationError, OSError):
        return None
    cache_key = key_of("header", file_identity, settings.model_dump(exclude={"path"}))
    return _HeaderRequest(settings, cache_key)

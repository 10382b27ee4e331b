"""Opens a model that the user hands in, before the data is read.

The order matters, since the model says which columns must be read, and whether as text or numbers.
"""

import inspect
import io
import pickle
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, suggest
from xaudit.core.store import hashing, user_code
from xaudit.core.store.user_code import UserCode
from xaudit.data.settings import Data, InputFormat
from xaudit.models.production import registry
from xaudit.models.production.facts import Facts
from xaudit.models.production.servers import LocalServer, Server, start_server
from xaudit.models.production.stamps import Stamp
from xaudit.models.records import Served
from xaudit.models.settings import ModelSettings

# The kind of a model's file, by its first bytes. Any other file is taken to be a pickle.
_KIND_BY_FIRST_BYTES = {
    b"tree": "txt",  # LightGBM
    b"{": "json",  # XGBoost
    b"CBM1": "cbm",  # CatBoost
    b"PK": "skops",
    b"\x08": "onnx",
}
# These texts are normally read as missing values, but a model may know them as levels.
_READ_AS_MISSING = {"NA", "N/A", "n/a", "NULL", "null"}
_EXTRA_BY_PACKAGE = {
    "catboost": "catboost",
    "interpret": "interpret",
    "mlflow": "mlflow",
    "onnxruntime": "onnx",
    "skops": "skops",
    "statsmodels": "statsmodels",
    "xgboost": "xgboost",
}
# scikit-learn writes its version into the pickle of every estimator.
_PICKLED_SKLEARN_VERSION = re.compile(rb"(?s)_sklearn_version.{1,12}?(\d+\.\d+\.\d+)")


@dataclass(frozen=True)
class SuppliedModel:
    """A model that the user handed in, with all that is known of it before the data is read."""

    spec: ModelSettings  # its entry in the config
    serving: Served  # how to open it
    content: bytes  # its file, or for an MLflow folder the hash of the folder
    facts: Facts
    # The data's column for each of the model's names. None means all features, in file order.
    columns: dict[str, str] | None
    code: UserCode  # the user's own modules that it runs
    stamp: Stamp | None = None  # Only a model that xaudit saved has one.
    digest: str | None = None  # the hash of the folder that a registry gave

    @property
    def cache_key(self) -> str:
        """Return a hash of the model and its settings, which does not depend on where it lies."""
        settings = self.spec.model_dump(exclude={"path", "scorecard", "logged"})
        return hashing.of_values(
            settings, self.serving, hashing.of_bytes(self.content), self.columns, self.stamp
        )

    @property
    def input_format(self) -> InputFormat:
        """Return how to read a column for this model, unless the model says more about it."""
        return "numbers" if self.facts.numeric else "raw"

    @property
    def takes_file_order(self) -> bool:
        """Return whether the model takes columns by position, while nothing says which they are."""
        return self.columns is None and (self.facts.count is not None or self.facts.positional)

    @property
    def verbatim_columns(self) -> list[str]:
        """Return the data's columns in which a text such as NA is one of the model's levels."""
        facts = self.facts
        levels: dict[str, Sequence] = dict(facts.known_levels)
        # If the numbers differ, it takes the data to tell which column each list belongs to.
        if facts.names and len(facts.category_lists) == len(facts.categorical):
            for position, categories in zip(facts.categorical, facts.category_lists):
                levels[facts.names[position]] = categories or []
        names = [name for name in levels if _READ_AS_MISSING & set(levels[name])]
        columns = self.columns or {}
        return [columns[name] for name in (*facts.verbatim, *names) if name in columns]

    def input_formats(self) -> dict[str, InputFormat]:
        """Return how each of the data's columns that the model names should be read."""
        formats: dict[str, InputFormat] = {}
        for position, (name, column) in enumerate((self.columns or {}).items()):
            if position in self.facts.categorical:
                formats[column] = "levels"
            elif self.facts.types.get(name, "text") not in ("text", "datetime", "level"):
                # The model declares a type for this column, and all other types are numeric.
                formats[column] = "numbers"
            else:
                formats[column] = self.input_format
        return formats


def open_supplied(
    spec: ModelSettings,
    options: Data,
    columns: list[str],
    read_stamp: Callable[[bytes, Path], Stamp | None],
) -> SuppliedModel:
    """Open a model's file, and return what it says of the model, or raise a ConfigError.

    `columns` are the data's. `read_stamp` finds the stamp of a file that xaudit saved.
    """
    if spec.file is None:
        for key in ("output", "dates", "rounds"):
            if getattr(spec, key):
                raise ConfigError(f"`{key}` has no effect on a column of scores. Remove it.")
        serving = Served(kind="scores", scores=spec.scores)
        return SuppliedModel(spec, serving, b"", Facts(), columns={}, code=user_code.trace([]))
    digest = None
    if spec.registered:
        version = registry.resolve(spec.registered)
        content, digest = registry.fetch(version)
        serving = _serving(spec, "all")(kind="mlflow", registered=version)
    else:
        serving, content = _read_model_file(spec, spec.file)
    if stamp := read_stamp(content, spec.file):
        return SuppliedModel(
            spec, serving, content, Facts(), columns={}, code=user_code.trace([]), stamp=stamp
        )
    if spec.function:
        with user_code.beside(spec.file):
            code = user_code.trace([], content)
    else:
        code = user_code.trace([])
    server = _start_or_explain(serving, content)
    if serving.kind == "joblib" and isinstance(server, LocalServer):
        code = user_code.trace(_modules_named_by(server.opened.model))
    facts = Facts(**server.facts)
    _check_xgboost_keys(spec, facts)
    data_columns = _match_columns(spec, facts, options, columns)
    return SuppliedModel(spec, serving, content, facts, data_columns, code, digest=digest)


def open_file(path: Path) -> LocalServer:
    """Open the file or the MLflow folder of a model that has no config, or raise a ConfigError."""
    if not path.exists():
        raise ConfigError(f"There is no model at {path}.")
    key = "scorecard" if path.suffix.lower() == ".csv" else "path"
    spec = ModelSettings.model_validate({key: path})
    server = _start_or_explain(*_read_model_file(spec, path))
    _check_xgboost_keys(spec, Facts(**server.facts))
    assert isinstance(server, LocalServer)
    return server


def _check_xgboost_keys(spec: ModelSettings, facts: Facts) -> None:
    """Refuse `missing` and `rounds` where they do nothing, and ask for `rounds` where needed."""
    if spec.missing is not None and not facts.forgets_marker:
        raise ConfigError(
            "`missing` is for an XGBoost file. Other models record for themselves which "
            "value means missing."
        )
    if spec.rounds is not None and not facts.has_rounds:
        raise ConfigError("`rounds` is for an XGBoost file. Other models know their own rounds.")
    if spec.rounds is None and facts.rounds_in_doubt:
        raise ConfigError(
            "it stopped early, and has rounds after its best one. XGBoost's Booster predicts with "
            "all of them, and its scikit-learn classes stop at the best. Say what production "
            "does: `rounds: all` or `rounds: best`."
        )


def _serving(spec: ModelSettings, default_rounds: Literal["best", "all"]) -> partial[Served]:
    """Return a maker of `Served` with the settings that every kind of model's file shares."""
    return partial(
        Served,
        python=spec.python,
        missing=None if spec.missing in (None, "nan") else float(spec.missing or 0),
        output=spec.output,
        rounds=spec.rounds or default_rounds,
    )


def _read_model_file(spec: ModelSettings, path: Path) -> tuple[Served, bytes]:
    """Return how to open the model, and its file's bytes, or the hash of its MLflow folder."""
    # MLflow predicts with XGBoost's Booster, which uses all rounds.
    serving = _serving(spec, "all" if path.is_dir() else "best")
    if path.is_dir():
        if not (path / "MLmodel").is_file():
            raise ConfigError(
                f"the folder {path} has no MLmodel file, so it is not an MLflow model."
            )
        return serving(kind="mlflow", path=str(path)), hashing.of_path(path).encode()
    content = path.read_bytes()
    if spec.function:
        function_name = spec.function.rpartition(":")[2]
        return serving(kind="py", path=str(path), function=function_name), content
    if spec.scorecard:
        return serving(kind="csv", scaling=spec.scaling), content
    for first_bytes, kind in _KIND_BY_FIRST_BYTES.items():
        if content.startswith(first_bytes):
            return serving(kind=kind), content
    return serving(kind="joblib"), content


def _start_or_explain(serving: Served, content: bytes) -> Server:
    """Return a server for the model, or raise a ConfigError that says why it cannot be used."""
    outcome: Server | BaseException
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            outcome = start_server(serving, content)
        except (Exception, SystemExit) as error:  # Opening may run the file's own code.
            outcome = error
    # scikit-learn names the version that saved a model in a warning, if it gets that far.
    saved_with = [
        getattr(warning.message, "original_sklearn_version", "") for warning in caught or []
    ]
    if isinstance(outcome, BaseException) and not serving.python:
        saved_with += [version.decode() for version in _PICKLED_SKLEARN_VERSION.findall(content)]
    for version in filter(None, saved_with):
        _check_sklearn_version(version)
    if isinstance(outcome, BaseException):
        raise ConfigError(_describe_failure(serving, outcome))
    return outcome


def _check_sklearn_version(saved_with: str) -> None:
    """Refuse a model that another major or minor version of scikit-learn saved."""
    installed = hashing.versions()["scikit-learn"]
    if saved_with.split(".")[:2] != installed.split(".")[:2]:
        raise ConfigError(
            f"it was saved with scikit-learn {saved_with}, and this is {installed}, where "
            "it may predict differently. Name an interpreter that has its versions under "
            "`python`."
        )


def _describe_failure(serving: Served, error: BaseException) -> str:
    """Return the message for a model that could not be opened, with the likely remedy."""
    message = (
        f"this is not a {serving.kind} file that can be loaded here: {type(error).__name__}: "
        f"{str(error)[:300].rstrip('.')}."
    )
    missing_package = str(getattr(error, "name", "")).split(".")[0]  # An ImportError has a name.
    if extra := _EXTRA_BY_PACKAGE.get(missing_package):
        return f"{message} Install xaudit with its {extra} extra."
    if serving.kind == "joblib" and not serving.python:
        return f"{message} If it needs other versions or packages, set `python`."
    return message


def _modules_named_by(model: object) -> set[str]:
    """Return the modules of all classes and functions that the model's pickle refers to."""
    modules = set()

    class ModuleCollector(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            """Note the module of a class or function, and let it be pickled as usual."""
            if isinstance(value, type) or inspect.isfunction(value):
                modules.add(value.__module__)
            return NotImplemented

    with suppress(Exception):  # If a part cannot be pickled, the modules before it still count.
        ModuleCollector(io.BytesIO()).dump(model)
    return modules


def _match_columns(
    spec: ModelSettings, facts: Facts, options: Data, available: list[str]
) -> dict[str, str] | None:
    """Return the data's column for each of the model's names, in the model's order.

    Returns None if neither the model nor the config names any column.
    """
    count = len(facts.names) if facts.names else facts.count
    if spec.columns and count not in (None, len(spec.columns)):
        raise ConfigError(
            f"the model takes {count} columns, not {len(spec.columns)}. List them in order under "
            "`columns`."
        )
    if facts.names is None:
        return dict(zip(spec.columns, spec.columns)) or None
    matched = columns_named_by(facts, available, spec.columns)
    for name, column in matched.items():
        if column in (options.target, *options.drop):
            raise ConfigError(
                f"the model needs the column {name!r}, which is the target or under data.drop."
            )
    return matched


def columns_named_by(
    facts: Facts, available: list[str], stated: Sequence[str] = ()
) -> dict[str, str]:
    """Return the data's column for each of the model's names, unless the config `stated` it."""
    by_loose_name = {_loose_name(column): column for column in available}
    matched = {}
    for position, name in enumerate(facts.names or ()):
        namesake = name if name in available else by_loose_name.get(_loose_name(name))
        column = stated[position] if stated else namesake
        if namesake is not None and namesake != column:
            raise ConfigError(
                f"`columns` gives it {column!r} where it names {name!r} itself. Remove `columns`."
            )
        if name in facts.unused or (column is None and name in facts.optional):
            continue
        if column is None:
            raise ConfigError(
                f"the model needs the column {name!r}, which the data lacks. "
                f"{suggest(name, available)}"
            )
        matched[name] = column
    return matched


def _loose_name(name: str) -> str:
    """Return a name without case or punctuation, which LightGBM and ONNX turn into underscores."""
    return re.sub(r"\W", "_", fold(name))

"""Opens the user's model before the data is read, to learn what it takes."""

import inspect
import io
import pickle
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from xaudit.core.config.fields import fold
from xaudit.core.errors import ConfigError, suggest
from xaudit.core.store import hashing, user_code
from xaudit.core.store.user_code import UserCode
from xaudit.data.settings import Data, InputFormat
from xaudit.models.production import served
from xaudit.models.production.facts import Facts
from xaudit.models.production.interpreter import Remote
from xaudit.models.production.served import Local
from xaudit.models.production.stamps import Stamp
from xaudit.models.records import Served
from xaudit.models.settings import ModelSettings

_SIGNATURES = {b"tree": "txt", b"{": "json", b"CBM1": "cbm", b"PK": "skops", b"\x08": "onnx"}
_READ_AS_GAPS = {"NA", "N/A", "n/a", "NULL", "null"}
_EXTRAS = {"onnxruntime": "onnx"} | {
    n: n for n in ("catboost", "mlflow", "skops", "statsmodels", "xgboost")
}


@dataclass(frozen=True)
class SuppliedModel:
    spec: ModelSettings
    serving: Served
    content: bytes
    facts: Facts
    columns: dict[str, str] | None  # the data's, by the model's name; None for all the features
    code: UserCode
    stamp: Stamp | None = None  # for a model that xaudit saved

    @property
    def cache_key(self) -> str:
        settings = self.spec.model_dump(exclude={"path", "scorecard", "logged"})
        return hashing.of_values(
            settings, self.serving, hashing.of_bytes(self.content), self.columns, self.stamp
        )

    @property
    def input_format(self) -> InputFormat:
        return "numbers" if self.facts.numeric else "raw"

    @property
    def takes_file_order(self) -> bool:
        """Whether it takes columns by position, and nothing says which."""
        return self.columns is None and (self.facts.count is not None or self.facts.positional)

    @property
    def verbatim_columns(self) -> list[str]:
        """The data's columns in which it has a level such as NA, that would be read as a gap."""
        facts = self.facts
        levels: dict[str, Sequence] = dict(facts.known_levels)
        if facts.names and len(facts.category_lists) == len(facts.categorical):
            for position, categories in zip(facts.categorical, facts.category_lists):
                levels[facts.names[position]] = categories or []
        names = [name for name in levels if _READ_AS_GAPS & set(levels[name])]
        columns = self.columns or {}
        return [columns[name] for name in (*facts.verbatim, *names) if name in columns]

    def input_formats(self) -> dict[str, InputFormat]:
        """Return how each of the data's columns that it names should be read."""
        wishes: dict[str, InputFormat] = {}
        for position, (name, column) in enumerate((self.columns or {}).items()):
            if position in self.facts.categorical:
                wishes[column] = "levels"
            elif self.facts.types.get(name, "text") not in ("text", "datetime", "level"):
                wishes[column] = "numbers"
            else:
                wishes[column] = self.input_format
        return wishes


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
        form = Served(kind="scores", scores=spec.scores)
        return SuppliedModel(spec, form, b"", Facts(), {}, user_code.trace([]))
    form, content = _form(spec, spec.file)
    if stamp := read_stamp(content, spec.file):
        return SuppliedModel(spec, form, content, Facts(), {}, user_code.trace([]), stamp)
    with user_code.beside(spec.file) if spec.function else nullcontext():
        code = user_code.trace([], content if spec.function else b"")
    server = _started(form, content)
    if form.kind == "joblib" and isinstance(server, served.Local):
        code = user_code.trace(_modules_in(server.opened.model))
    facts = Facts(**server.facts)
    _check_xgboost_keys(spec, facts)
    return SuppliedModel(spec, form, content, facts, _columns(spec, facts, options, columns), code)


def _check_xgboost_keys(spec: ModelSettings, facts: Facts) -> None:
    if spec.missing is not None and not facts.forgets_marker:
        raise ConfigError("`missing` is for an XGBoost file. Other models know their own marker.")
    if spec.rounds is not None and not facts.has_rounds:
        raise ConfigError("`rounds` is for an XGBoost file. Other models know their own rounds.")
    if spec.rounds is None and facts.rounds_in_doubt:
        raise ConfigError(
            "it stopped early, and has rounds after its best one. XGBoost's Booster predicts with "
            "all of them, and its scikit-learn classes stop at the best. Say what production "
            "does: `rounds: all` or `rounds: best`."
        )


def _form(spec: ModelSettings, path: Path) -> tuple[Served, bytes]:
    """Return how the model is opened, and the bytes that stand for it."""
    marker = None if spec.missing in (None, "nan") else float(spec.missing or 0)
    form = partial(
        Served,
        python=spec.python,
        missing=marker,
        output=spec.output,
        rounds=spec.rounds or ("all" if path.is_dir() else "best"),  # MLflow asks a Booster.
    )
    if path.is_dir():
        if not (path / "MLmodel").is_file():
            raise ConfigError(f"the folder {path} has no MLmodel file, so it is no MLflow model.")
        return form(kind="mlflow", path=str(path)), hashing.of_path(path).encode()
    content = path.read_bytes()
    if spec.function:
        return form(kind="py", path=str(path), function=spec.function.rpartition(":")[2]), content
    kind = next(
        (kind for start, kind in _SIGNATURES.items() if content.startswith(start)), "joblib"
    )
    return form(kind="csv" if spec.scorecard else kind), content


def _started(form: Served, content: bytes) -> Local | Remote:
    failure, server = None, None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            server = served.start(form, content)
        except (Exception, SystemExit) as error:  # opening may run the file's own code
            failure = error
    made_with = [getattr(one.message, "original_sklearn_version", "") for one in caught or []]
    if failure and not form.python:
        made_with += map(
            bytes.decode, re.findall(rb"(?s)_sklearn_version.{1,12}?(\d+\.\d+\.\d+)", content)
        )
    here = hashing.versions()["scikit-learn"]
    for version in filter(None, made_with):
        if version.split(".")[:2] != here.split(".")[:2]:
            raise ConfigError(
                f"it was saved with scikit-learn {version}, and this is {here}, where it may "
                "predict otherwise. Name an interpreter that has its versions under `python`."
            )
    if server is None:
        extra = _EXTRAS.get(str(getattr(failure, "name", "")).split(".")[0])
        hint = " If it needs other versions or packages, set `python`." * (
            not form.python and form.kind == "joblib"
        )
        raise ConfigError(
            f"this is not a {form.kind} file that can be loaded here: {type(failure).__name__}: "
            f"{str(failure)[:300].rstrip('.')}."
            + (f" Install xaudit with its {extra} extra." if extra else hint)
        )
    return server


def _modules_in(model: object) -> set[str]:
    """Of the classes and functions that a pickle names."""
    modules = set()

    class Walker(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type) or inspect.isfunction(value):
                modules.add(value.__module__)
            return NotImplemented

    with suppress(Exception):  # what was found until then still counts
        Walker(io.BytesIO()).dump(model)
    return modules


def _columns(
    spec: ModelSettings, facts: Facts, options: Data, known: list[str]
) -> dict[str, str] | None:
    count = len(facts.names) if facts.names else facts.count
    if spec.columns and count not in (None, len(spec.columns)):
        raise ConfigError(
            f"the model takes {count} columns, not {len(spec.columns)}. List them in order under "
            "`columns`."
        )
    if facts.names is None:
        return dict(zip(spec.columns, spec.columns)) or None
    loose = {
        re.sub(r"\W", "_", fold(name)): name for name in known
    }  # as LightGBM and ONNX write them
    taken = {}
    for at, name in enumerate(facts.names):
        own = name if name in known else loose.get(re.sub(r"\W", "_", fold(name)))
        column = spec.columns[at] if spec.columns else own
        if own not in (None, column):
            raise ConfigError(
                f"`columns` gives it {column!r} where it names {name!r} itself. Remove `columns`."
            )
        if name in facts.unused or (column is None and name in facts.optional):
            continue
        if column is None:
            raise ConfigError(
                f"the model needs the column {name!r}, which the data lacks. {suggest(name, known)}"
            )
        if column in (options.target, *options.drop):
            raise ConfigError(
                f"the model needs the column {name!r}, which is the target or under data.drop."
            )
        taken[name] = column
    return taken

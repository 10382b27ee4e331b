"""Checks a source against the schema, and words each problem for the user."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from xaudit.analysis.schema.config import Config
from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Problem, Source
from xaudit.core.config.yaml_tree import Location
from xaudit.core.errors import suggest
from xaudit.data.settings import Data
from xaudit.metrics.thresholds import THRESHOLD_TAGS, ThresholdRule
from xaudit.models.settings import ModelSettings
from xaudit.runs import formats

Part = TypeVar("Part", bound=BaseModel)

_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "list": "a list, such as [a, b]",
    "tuple": "a list, such as [a, b]",
    "dict": "keys with values, such as {a: b}",
    "model": "keys with values, such as {a: b}",
    "path": "a file's path",
}


def validate(source: Source, **names: Sequence[str] | None) -> tuple[Config | None, list[Problem]]:
    """The config, or every problem in it. `names` are the known `columns`, `metric` and `check`."""
    tree = _with_implied_split(source.tree)
    try:
        config = formats.Config.model_validate(tree, context={"folder": source.folder, **names})
    except ValidationError as error:
        return None, [_describe(details) for details in error.errors()]
    return config, list(_conflicts(config))


def _with_implied_split(tree: dict[str, Any]) -> dict[str, Any]:
    data, split = tree.get("data"), tree.get("split") or {}
    if isinstance(data, dict) and isinstance(split, dict) and not is_null(data.get("test")):
        return tree | {"split": {"method": "given"} | split}
    return tree


def _conflicts(config: Config) -> Iterator[Problem]:
    data, split = config.data, config.split
    if split.method == "given" and data.test is None:
        yield ("split", "method"), "a given split needs `data.test`."
    if split.method != "given" and (data.test or data.validation):
        key = "test" if data.test else "validation"
        yield ("data", key), "a file of its own needs `split.method: given` and `data.test`."
    trained = [name for name, spec in config.models.items() if spec.type]
    if trained and split.test == 1:
        yield ("split", "test"), f"this leaves no rows on which to train {trained[0]!r}."
    if (
        trained
        and config.selection.method == "validation"
        and split.validation == 0
        and not data.validation
    ):
        yield ("split", "validation"), "without validation rows, select by `cross_validation`."
    if config.periods.every and not (data.date or split.method == "time"):
        yield ("periods", "every"), "periods need `data.date`, or a split by time."
    for key in ("id", "weight", "exposure", "date"):
        if getattr(data, key) == data.target:
            yield ("data", key), "this is the target."
    if data.exposure and data.exposure == data.weight:
        yield ("data", "weight"), "the exposure weights the rows already; remove this."
    if data.of_amounts and data.task not in (None, "regression"):
        yield ("data", "task"), "counts and amounts are a regression."
    if data.tweedie_power != Data.model_fields["tweedie_power"].default and (
        data.distribution != "tweedie"
    ):
        yield ("data", "tweedie_power"), "this needs `distribution: tweedie`."
    roles = {("data", key): getattr(data, key) for key in ("target", "id", "weight", "exposure")}
    for at, name in (
        roles | {("data", "date"): data.date, ("split", "column"): split.column}
    ).items():
        if name in data.derived or name in data.dates and at in roles:
            yield at, f"{name!r} is derived, and this must be a column of the file. Add it there."
    if data.target in data.drop:
        yield ("data", "drop"), "the target cannot be dropped."
    if split.column == data.target:
        yield ("split", "column"), "this is the target."
    if config.explain.rows.ids and data.id is None:
        yield ("explain", "rows", "ids"), "picking rows by id needs `data.id`."


def _describe(details: ErrorDetails) -> Problem:
    at, kind, given = details["loc"], details["type"], details["input"]
    if at[-1:] == ("[key]",):
        at = at[:-1]
    if THRESHOLD_TAGS[0] in at:
        expected = "a number, f1, youden, or keys such as {rate: 0.2}"
        return at[: at.index(THRESHOLD_TAGS[0])], f"expected {expected}, not {repr(given)[:60]}."
    at = tuple(key for key in at if key not in THRESHOLD_TAGS)
    context = details.get("ctx", {})
    if kind == "extra_forbidden":
        return at, f"unknown key. {suggest(str(at[-1]), _keys_at(at[:-1]))}"
    if kind == "too_long":
        return at, f"the limit is {context['max_length']:,} entries."
    if kind == "missing":
        return at, "this is required."
    if kind == "value_error":
        return at, str(context["error"])
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return at, f"{given!r} is not allowed. {suggest(str(given), choices)}"
    expected = _EXPECTED.get(kind.split("_")[0], "")
    if expected and kind.endswith(("_type", "_parsing", "_float")):
        return at, f"expected {expected}, not {repr(given)[:60]}."
    return at, f"{details['msg'].replace('Input should be', 'must be')}."


def _keys_at(at: Location) -> list[str]:
    section: Any = formats.Config
    for key in at:
        if key == "threshold" and section in (formats.Config, ModelSettings):
            section = ThresholdRule
        elif get_origin(section) in (dict, list):
            section = get_args(section)[-1]
        else:
            section = section.model_fields[key].annotation
        # An optional section is a union with None.
        if type(None) in get_args(section):
            section = get_args(section)[0]
    return list(section.model_fields) if issubclass(section, BaseModel) else []


def validate_stored(source: Source, **names: Sequence[str]) -> Config:
    """Return a run's config with its overrides. Its files may be gone, and are not looked for.

    `names` are as for `validate`. Names of a kind that is not given are taken on trust.
    """
    try:
        config: Config = formats.Config.model_validate(source.tree, context=names)
    except ValidationError as error:
        raise source.error(map(_describe, error.errors())) from None
    return config


def validate_section(kind: type[Part], source: Source, *at: str) -> Part:
    """One section alone."""
    given = source.section(*at[:-1]).get(at[-1]) or {}
    try:
        return kind.model_validate(given, context={"folder": source.folder})
    except ValidationError as error:
        located = (details | {"loc": (*at, *details["loc"])} for details in error.errors())
        raise source.error(map(_describe, located)) from None

"""Turns a `Source`, which is a config as the user wrote it, into a typed and validated `Config`.

Some settings name a thing that the schema cannot know, such as a column of the data or the check of
a plug-in. The functions here take the valid names as keyword arguments, one list for each kind:
`columns`, `metric` (to select by), `reported` (any metric) and `check`. If the list for a kind is
omitted or None, any name of that kind is accepted.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from xaudit.analysis.schema.config import Config
from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Problem, Source
from xaudit.runs import formats
from xaudit.runs.config_conflicts import find_conflicts
from xaudit.runs.config_messages import describe_error

ConfigSection = TypeVar("ConfigSection", bound=BaseModel)


def validate(
    source: Source, **valid_names: Sequence[str] | None
) -> tuple[Config | None, list[Problem]]:
    """Return the config for a new audit, and every problem in it.

    If the source does not fit the schema, the config is None and the problems say why. Otherwise
    the problems are those of keys that contradict each other. Paths are relative to the source's
    folder, and must exist.
    """
    tree = _with_implied_split(source.tree)
    context = {"folder": source.folder, **valid_names}
    try:
        config = formats.Config.model_validate(tree, context=context)
    except ValidationError as error:
        return None, [describe_error(details) for details in error.errors()]
    return config, list(find_conflicts(config))


def validate_stored(source: Source, **valid_names: Sequence[str]) -> Config:
    """Return the config of a finished run, or raise a ConfigError for a bad override.

    The files that it names may be gone, and are not looked for.
    """
    try:
        config: Config = formats.Config.model_validate(source.tree, context=valid_names)
    except ValidationError as error:
        raise source.error(describe_error(details) for details in error.errors()) from None
    return config


def validate_section(
    section_type: type[ConfigSection], source: Source, *keys: str
) -> ConfigSection:
    """Return one section of a config, whatever the rest holds, or raise a ConfigError.

    `keys` lead to the section, as "data" and "sql" lead to `data.sql`.
    """
    stated = source.value(keys) or {}
    try:
        return section_type.model_validate(stated, context={"folder": source.folder})
    except ValidationError as error:
        problems = [describe_error(details, within=keys) for details in error.errors()]
        raise source.error(problems) from None


def _with_implied_split(tree: dict[str, Any]) -> dict[str, Any]:
    """Return the tree with `split.method: given` as the default, if it names a test file."""
    data = tree.get("data")
    split = tree.get("split") or {}
    if isinstance(data, dict) and isinstance(split, dict) and not is_null(data.get("test")):
        return tree | {"split": {"method": "given", **split}}
    return tree

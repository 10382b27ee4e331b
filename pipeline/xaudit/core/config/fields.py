"""The pydantic types that settings are declared with: strict sections, columns, paths and labels.

Some of them are checked against pydantic's validation context, a dictionary that may hold:

- "folder": the config's folder, which paths are relative to.
- "columns": the names of the data's columns.
- any further key, with the names that a field of the type `named(key)` may take.

A check is skipped if its key is absent, as when the config of a stored run is read.
"""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from xaudit.core.config.yaml_tree import Unquoted
from xaudit.core.errors import suggest

_YAML_NULLS = ("", "~", "null")
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
Item = TypeVar("Item")
SectionType = TypeVar("SectionType", bound="ConfigSection")


def fold(text: str) -> str:
    """Return a name or label in the form that ignores its letter case, spacing and Unicode form."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def is_null(value: Any) -> bool:
    """Return whether a config's value is None, or is written in YAML as nothing, ~ or null."""
    return value is None or (isinstance(value, Unquoted) and value in _YAML_NULLS)


class ConfigSection(BaseModel):
    """The base of every section of a config. It is frozen, and refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: Any) -> Any:
        """Return the section without its known keys that are null, so that their defaults hold."""
        if not isinstance(given, dict):
            return given
        return {
            key: value
            for key, value in given.items()
            if not (is_null(value) and key in cls.model_fields)
        }

    def narrowed_to(self, section_type: type[SectionType]) -> SectionType:
        """Return an instance of `section_type` with this section's values for its keys."""
        values = {key: getattr(self, key) for key in section_type.model_fields}
        stated_keys = self.model_fields_set & values.keys()
        return cast(SectionType, section_type.model_construct(stated_keys, **values))


NO_SETTINGS = ConfigSection()


def named(context_key: str) -> AfterValidator:
    """Return a validator that allows the names under this key of the context, in any case."""

    def validate(name: str, info: ValidationInfo) -> str:
        allowed = _context(info).get(context_key)
        if allowed is None:
            return name
        for allowed_name in allowed:
            if fold(allowed_name) == fold(name):
                return str(allowed_name)
        raise ValueError(f"{name!r} is not allowed. {suggest(name, allowed)}")

    return AfterValidator(validate)


def choices(names: Iterable[str]) -> str:
    """Return the names as a list in Markdown, for the description of a key."""
    return ", ".join(f"`{name}`" for name in names)


def matching(pattern: Path) -> list[Path]:
    """Return the paths that match a pattern such as exports/*.csv, in sorted order.

    The folders that exist are taken as they are spelt, even if their names hold brackets.
    """
    pattern = pattern.absolute()
    existing_folder = next(filter(_is_folder, pattern.parents))
    return sorted(existing_folder.glob(str(pattern.relative_to(existing_folder))))


def existing_file(path: Path, info: ValidationInfo) -> Path:
    """Return the path joined to the config's folder, or raise ValueError unless it is a file."""
    resolved = _resolved(path, info)
    if resolved is None:
        return path
    try:
        if resolved.is_file():
            return resolved
        siblings = [entry.name for entry in resolved.parent.glob("*.*")]
    except OSError as error:
        raise ValueError(f"cannot open {resolved}: {error.strerror}.") from None
    hint = suggest(resolved.name, sorted(siblings)) if siblings else ""
    raise ValueError(f"there is no file {resolved}. {hint}".strip())


def _existing_folder(path: Path, info: ValidationInfo) -> Path:
    resolved = _resolved(path, info)
    if resolved is None:
        return path
    if not _is_folder(resolved):
        raise ValueError(f"there is no folder {resolved}.")
    return resolved


def is_registered(path: object) -> bool:
    """Return whether a model's `path` is an address in an MLflow registry."""
    return str(path).startswith("models:/")


def _existing_model(path: Path, info: ValidationInfo) -> Path:
    return path if is_registered(path) else _existing_file_or_folder(path, info)


def _existing_file_or_folder(path: Path, info: ValidationInfo) -> Path:
    resolved = _resolved(path, info)
    if resolved is not None and _is_folder(resolved):
        return resolved
    return existing_file(path, info)


def _existing_file_folder_or_pattern(path: Path, info: ValidationInfo) -> Path:
    resolved = _resolved(path, info)
    if resolved is not None and glob.has_magic(str(path)) and matching(resolved):
        return resolved
    return _existing_file_or_folder(path, info)


def _context(info: ValidationInfo) -> dict[str, Any]:
    return info.context or {}


def _resolved(path: Path, info: ValidationInfo) -> Path | None:
    """Return the path joined to the config's folder, or None if paths are not to be checked."""
    folder = _context(info).get("folder")
    return None if folder is None else Path(folder, path.expanduser())


def _is_folder(path: Path) -> bool:
    # Unlike `Path.is_dir`, this does not raise where the path is too long or may not be read.
    return os.path.isdir(path)  # noqa: PTH112


def _existing_column(name: str, info: ValidationInfo) -> str:
    """Return a column's name as the data spells it, or raise ValueError if the data lacks it."""
    columns = _context(info).get("columns")
    if columns is None or name in columns:
        return name
    for column in columns:
        if fold(column) == fold(name):
            return str(column)
    raise ValueError(f"the data has no column {name!r}. {suggest(name, columns)}")


def _with_inferred_types(value: Any) -> Any:
    """Return the value with its unquoted texts as the numbers, booleans or None that they spell."""
    if isinstance(value, list | tuple):
        return [_with_inferred_types(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_inferred_types(item) for key, item in value.items()}
    if isinstance(value, Unquoted):
        return _value_of_unquoted(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError("expected text, a number, true, false or null.")


def _value_of_unquoted(text: Unquoted) -> Any:
    if is_null(text) or text == "None":
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return str(text)


def _boolean_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _scalar_as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _in_lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


# A value whose type is not declared, such as a model's parameter.
Free = Annotated[Any, BeforeValidator(_with_inferred_types)]
Column = Annotated[str, AfterValidator(_existing_column)]
File = Annotated[Path, AfterValidator(existing_file)]
Folder = Annotated[Path, AfterValidator(_existing_folder)]
ModelPath = Annotated[Path, AfterValidator(_existing_model)]
Files = Annotated[Path, AfterValidator(_existing_file_folder_or_pattern)]
# A level or a class. From Python, it may also be given as a number or a boolean.
Label = Annotated[str, BeforeValidator(_boolean_as_text)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(ge=0)]  # Zero is allowed too.
Position = Annotated[int, Field(ge=0)]
# A list, for which a single item needs no brackets.
Many = Annotated[list[Item], BeforeValidator(_scalar_as_list)]
# Added to a `Literal` of lower-case words, this lets them be typed in any letter case.
AnyCase = BeforeValidator(_in_lower_case)

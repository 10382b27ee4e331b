"""The building blocks of the schema: strict sections, column names, paths and free values."""

import glob
import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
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

_NULLS = ("", "~", "null")
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
Item = TypeVar("Item")
Part = TypeVar("Part", bound="ConfigSection")


def fold(text: str) -> str:
    """The form in which two spellings of a name or label are compared."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Unquoted) and value in _NULLS)


class ConfigSection(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if not (is_null(v) and k in cls.model_fields)}

    def narrowed_to(self, kind: type[Part]) -> Part:
        """Return those of this section's keys that `kind` declares, as an instance of `kind`."""
        values = {key: getattr(self, key) for key in kind.model_fields}
        return cast(Part, kind.model_construct(self.model_fields_set & values.keys(), **values))


NO_SETTINGS = ConfigSection()


def _typed(value: Any) -> Any:
    """Types for values that no schema covers, such as a model's parameters."""
    if isinstance(value, list | tuple):
        return [_typed(item) for item in value]
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if not isinstance(value, Unquoted):
        if value is None or isinstance(value, str | int | float):
            return value
        raise ValueError("expected text, a number, true, false or null.")
    if is_null(value) or value == "None":
        return None
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _FLOAT.fullmatch(value) else str(value)


def _column(name: str, info: ValidationInfo) -> str:
    """The name as the data spells it. Unchecked when the data could not be opened."""
    columns = (info.context or {}).get("columns")
    if columns is None or name in columns:
        return name
    for column in columns:
        if fold(column) == fold(name):
            return str(column)
    raise ValueError(f"the data has no column {name!r}. {suggest(name, columns)}")


def existing_file(path: Path, info: ValidationInfo) -> Path:
    context = info.context or {}
    if "folder" not in context:
        return path
    resolved = Path(context["folder"], path.expanduser())
    try:
        if resolved.is_file():
            return resolved
        siblings = [entry.name for entry in resolved.parent.glob("*.*")]
    except OSError as error:
        raise ValueError(f"cannot open {resolved}: {error.strerror}.") from None
    hint = suggest(resolved.name, sorted(siblings)) if siblings else ""
    raise ValueError(f"there is no file {resolved}. {hint}".strip())


def _folder(path: Path, info: ValidationInfo) -> Path:
    context = info.context or {}
    if "folder" not in context:
        return path
    resolved = Path(context["folder"], path.expanduser())
    if not os.path.isdir(resolved):  # noqa: PTH112 (it never raises)
        raise ValueError(f"there is no folder {resolved}.")
    return resolved


def _file_or_folder(path: Path, info: ValidationInfo) -> Path:
    with suppress(ValueError):
        return _folder(path, info)
    return existing_file(path, info)


def _files(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder")
    if folder and glob.has_magic(str(path)) and matching(resolved := folder / path.expanduser()):
        return resolved
    return _file_or_folder(path, info)


def matching(pattern: Path) -> list[Path]:
    """A folder that exists is taken as it is spelt, even with brackets in its name."""
    root = next(folder for folder in pattern.absolute().parents if os.path.isdir(folder))  # noqa: PTH112
    return sorted(root.glob(str(pattern.absolute().relative_to(root))))


def _label(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def named(kind: str) -> AfterValidator:
    """One of the context's names of this kind. A stored config, which has none, is trusted."""

    def known(name: str, info: ValidationInfo) -> str:
        names = (info.context or {}).get(kind, [name])
        if match := next((one for one in names if fold(one) == fold(name)), None):
            return match
        raise ValueError(f"{name!r} is not allowed. {suggest(name, names)}")

    return AfterValidator(known)


def choices(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Free = Annotated[Any, BeforeValidator(_typed)]
Column = Annotated[str, AfterValidator(_column)]
File = Annotated[Path, AfterValidator(existing_file)]
Folder = Annotated[Path, AfterValidator(_folder)]
FileOrFolder = Annotated[Path, AfterValidator(_file_or_folder)]
Files = Annotated[Path, AfterValidator(_files)]  # a file, a folder, or a pattern such as *.csv
Label = Annotated[str, BeforeValidator(_label)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(ge=0)]
Position = Annotated[int, Field(ge=0)]
Many = Annotated[list[Item], BeforeValidator(_listed)]  # one item needs no brackets
# Lets a fixed choice be typed in any letter case.
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

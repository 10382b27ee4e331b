"""Rewords pydantic's validation errors for someone who wrote a YAML file."""

from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from xaudit.core.config.source import Problem
from xaudit.core.config.yaml_tree import Location
from xaudit.core.errors import suggest
from xaudit.metrics.thresholds import THRESHOLD_TAGS, ThresholdRule
from xaudit.models.settings import ModelSettings
from xaudit.runs import formats

# For a value of the wrong type, pydantic's name for the error is the expected type with a suffix,
# as in "int_parsing" or "int_from_float".
_TYPE_ERROR_SUFFIXES = ("_type", "_parsing", "_float")
_TYPE_DESCRIPTIONS = {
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
# A threshold is a union of a single value and of a rule with keys. pydantic puts the tag of the
# member that it tried into an error's location, though the user's file has no such key.
_SINGLE_VALUE_TAG = THRESHOLD_TAGS[0]
_MOST_QUOTED_CHARACTERS = 60


def describe_error(
    error: ErrorDetails, within: Location = (), root: type[BaseModel] = formats.Config
) -> Problem:
    """Return the config key that one of pydantic's errors is about, and a message for the user.

    If only one section of the config was validated, `within` is the key of that section. `root`
    is the type of the whole file.
    """
    location = (*within, *error["loc"])
    if location[-1:] == ("[key]",):  # pydantic adds this where a key is at fault, not its value.
        location = location[:-1]
    if _SINGLE_VALUE_TAG in location:
        key = location[: location.index(_SINGLE_VALUE_TAG)]
        return key, _expected("a number, f1, youden, or keys such as {rate: 0.2}", error["input"])
    key = tuple(part for part in location if part not in THRESHOLD_TAGS)
    return key, _message(error, key, root)


def _message(error: ErrorDetails, key: Location, root: type[BaseModel]) -> str:
    """Return what is wrong with the value of a key, as a sentence that follows the key's name."""
    error_type = error["type"]
    value = error["input"]
    context = error.get("ctx", {})
    if error_type == "extra_forbidden":
        return f"unknown key. {suggest(str(key[-1]), _keys_of_section(key[:-1], root))}"
    if key[:1] == ("webhook",) and key[1:] in ((), ("url_env",)) and error_type != "missing":
        # The value is not quoted, since it may be the secret address itself.
        return "give the name of the environment variable that holds the address, under `url_env`."
    if error_type == "too_long":
        return f"the limit is {context['max_length']:,} entries."
    if error_type == "missing":
        return "this is required."
    if error_type == "value_error":  # One of xaudit's own validators has worded this already.
        return str(context["error"])
    if error_type == "literal_error":
        # pydantic gives the choices only as text, such as "'a', 'b' or 'c'".
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{value!r} is not allowed. {suggest(str(value), choices)}"
    type_name = error_type.split("_")[0]
    if type_name in _TYPE_DESCRIPTIONS and error_type.endswith(_TYPE_ERROR_SUFFIXES):
        return _expected(_TYPE_DESCRIPTIONS[type_name], value)
    return f"{error['msg'].replace('Input should be', 'must be')}."


def _expected(description: str, value: Any) -> str:
    """Return the message for a value of the wrong type."""
    return f"expected {description}, not {repr(value)[:_MOST_QUOTED_CHARACTERS]}."


def _keys_of_section(location: Location, root: type[BaseModel]) -> list[str]:
    """Return the keys that the config allows in a section, by following the schema's types."""
    section: Any = root
    for key in location:
        if key == "threshold" and section in (formats.Config, ModelSettings):
            section = ThresholdRule  # This is the only form of a threshold that has keys.
        elif get_origin(section) in (dict, list):
            section = get_args(section)[-1]  # The key names an entry, so take the entries' type.
        else:
            section = section.model_fields[key].annotation
        is_optional = type(None) in get_args(section)
        if is_optional:
            section = get_args(section)[0]
    return list(section.model_fields) if issubclass(section, BaseModel) else []

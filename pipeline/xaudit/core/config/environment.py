"""Replaces each `${NAME}` in a config with the value of that environment variable.

`$${NAME}` stands for the text `${NAME}` itself.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from xaudit.core.config.yaml_tree import Location

_REFERENCE = re.compile(r"(?P<escape>\$?)\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)\}")
# These keys hold prose, in which a reference to a variable that is not set is just text.
_PROSE_KEYS: list[Location] = [
    ("name",),
    ("about",),
    ("notice",),
    ("checks", "waivers"),
    ("checks", "responses"),
    ("checks", "findings"),
    ("report", "title"),
    ("report", "sections"),
    ("report", "labels"),
    ("report", "units"),
]


def fill_in(tree: dict | list, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """Replace the references in the tree, in place, and yield a problem for each unset variable.

    Nothing happens until the result is iterated. `location` is that of `tree` within the config.
    """
    items: list[tuple[Any, Any]] = list(tree.items() if isinstance(tree, dict) else enumerate(tree))
    for key, value in items:
        value_location = (*location, key)
        if isinstance(value, dict | list):
            yield from fill_in(value, value_location)
        elif isinstance(value, str) and _REFERENCE.search(value):
            # The text keeps its type, which says whether it was quoted or may stand for a number.
            tree[key] = type(value)(_REFERENCE.sub(_replacement, value))
            if not _is_prose(value_location):
                for name in _unset_variables(value):
                    yield value_location, f"the environment variable {name} is not set."


def _replacement(reference: re.Match[str]) -> str:
    """Return the text for a reference. One to a variable that is not set stays as it is."""
    if reference["escape"]:
        return reference[0].removeprefix("$")
    return os.environ.get(reference["name"], reference[0])


def _unset_variables(text: str) -> Iterator[str]:
    for reference in _REFERENCE.finditer(text):
        if not reference["escape"] and reference["name"] not in os.environ:
            yield reference["name"]


def _is_prose(location: Location) -> bool:
    return any(location[: len(key)] == key for key in _PROSE_KEYS)

"""Puts the environment's values in the place of `${NAME}`."""

import os
import re
from collections.abc import Iterator
from typing import Any

from xaudit.core.config.yaml_tree import Location

_NAME = re.compile(r"(\$?)\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_PROSE = [("name",), ("about",), ("notice",), ("checks", "waivers"), ("checks", "responses")]
_PROSE += [("report", key) for key in ("title", "sections", "labels", "units")]


def fill_in(tree: Any, at: Location = ()) -> Iterator[tuple[Location, str]]:
    """Changes the tree, and yields each name that is not set. In prose, such a one is just text."""
    for key, value in list(tree.items() if isinstance(tree, dict) else enumerate(tree)):
        if isinstance(value, dict | list):
            yield from fill_in(value, (*at, key))
        elif isinstance(value, str) and (names := _NAME.findall(value)):
            tree[key] = type(value)(_NAME.sub(_value, value))
            prose = any((*at, key)[: len(start)] == start for start in _PROSE)
            for escape, name in names:
                if not (escape or prose or name in os.environ):
                    yield (*at, key), f"the environment variable {name} is not set."


def _value(match: re.Match) -> str:
    return match[0][1:] if match[1] else os.environ.get(match[2], match[0])

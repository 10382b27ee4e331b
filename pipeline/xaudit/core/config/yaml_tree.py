"""YAML as plain containers of text, with the line of every key.

YAML 1.1 would read the label `no` as false and `010` as 8, so scalars stay text here and the
schema gives them their types.
"""

import itertools
from typing import Any

import yaml

from xaudit.core.errors import ConfigError

MAX_NODES = 100_000
MAX_DEPTH = 30

Location = tuple[str | int, ...]


class Unquoted(str):
    """A scalar written without quotes, which may therefore stand for a number or null."""


def parse(source: str, origin: str) -> tuple[Any, dict[Location, int]]:
    """The tree, with aliases and `<<` expanded, and the line of each place in it."""
    lines: dict[Location, int] = {}
    visits = itertools.count()

    def plain(node: yaml.Node, at: Location) -> Any:
        if next(visits) >= MAX_NODES or len(at) > MAX_DEPTH:
            raise ConfigError(
                f"{origin}: with its aliases expanded, a config may hold at most "
                f"{MAX_NODES:,} values, nested {MAX_DEPTH} deep."
            )
        lines.setdefault(at, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else Unquoted(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, (*at, index)) for index, item in enumerate(node.value)]
        merged, own = {}, {}
        for key_node, value in node.value:
            line, key = key_node.start_mark.line + 1, key_node.value
            if not isinstance(key, str):
                raise ConfigError(f"{origin}:{line}: a key must be plain text.")
            if key in own:
                where = f"is already set on line {lines[*at, key]}"
                raise ConfigError(f"{origin}:{line}: {key!r} {where}. Keep one of the two.")
            lines[*at, key] = line
            if key == "<<" and isinstance(value, yaml.MappingNode):
                merged.update(plain(value, (*at, key)))
            else:
                own[key] = plain(value, (*at, key))
        return merged | own

    try:
        root = yaml.compose(source, Loader=yaml.BaseLoader)
    except RecursionError:
        raise ConfigError(f"{origin}: a config may be nested at most {MAX_DEPTH} deep.") from None
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise ConfigError(
            f"{origin}:{mark.line + 1 if mark else 1}: this is not valid YAML: {problem}. Indent "
            "with spaces, and put text that holds symbols in single quotes."
        ) from None
    return root and plain(root, ()), lines

"""YAML as plain containers of text, with the line of every key.

YAML 1.1 would read the label `no` as false and `010` as 8, so scalars stay text here and the
schema gives them their types.
"""

from typing import Any

import yaml

from xaudit import text
from xaudit.errors import ConfigError

MAX_BYTES = 1_000_000
MAX_NODES = 100_000
MAX_DEPTH = 30

Location = tuple[str | int, ...]


class Unquoted(str):
    """A scalar written without quotes, which may therefore stand for a number or null."""


def parse(source: str | bytes, origin: str) -> tuple[Any, dict[Location, int]]:
    if len(source) > MAX_BYTES:
        raise ConfigError(f"{origin}: a config may hold at most {MAX_BYTES:,} bytes.")
    if isinstance(source, bytes):
        source = text.decode(source) or ""
    try:
        root = yaml.compose(source, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(
            f"{origin}:{line}: this is not valid YAML: {error.problem}. Indent with spaces, and "
            "put text that holds symbols in single quotes."
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ConfigError(f"{origin}: this is not valid YAML: {error}") from None
    builder = _Builder(origin)
    return (None if root is None else builder.build(root, ())), builder.lines


class _Builder:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.lines: dict[Location, int] = {}
        self.nodes = 0

    def build(self, node: yaml.Node, at: Location) -> Any:
        self.nodes += 1
        if self.nodes > MAX_NODES or len(at) > MAX_DEPTH:
            raise ConfigError(
                f"{self.origin}: with its aliases expanded, a config may hold at most "
                f"{MAX_NODES:,} values, nested {MAX_DEPTH} deep."
            )
        self.lines.setdefault(at, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else Unquoted(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*at, index)) for index, item in enumerate(node.value)]
        return self.mapping(node, at)

    def mapping(self, node: yaml.Node, at: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line, key = key_node.start_mark.line + 1, key_node.value
            if not isinstance(key, str):
                raise ConfigError(f"{self.origin}:{line}: a key must be plain text.")
            if key == "<<" and isinstance(value_node, yaml.MappingNode):
                merged |= self.build(value_node, (*at, key))
                continue
            if key in own:
                raise ConfigError(
                    f"{self.origin}:{line}: {key!r} is already set on line "
                    f"{self.lines[*at, key]}. Keep one of the two."
                )
            self.lines[*at, key] = line
            own[key] = self.build(value_node, (*at, key))
        return merged | own

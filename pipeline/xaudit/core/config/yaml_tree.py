"""Parses YAML into plain dictionaries and lists of text, with the line of every key.

YAML 1.1 would read the label `no` as false and `010` as 8. So every scalar stays text here, and
gets its type later, from the setting that it is for.
"""

from typing import Any

import yaml

from xaudit.core.errors import ConfigError

# With aliases, a few lines of YAML can stand for billions of values, or nest without end.
MAX_NODES = 100_000
MAX_DEPTH = 30

Location = tuple[str | int, ...]  # the keys and list positions that lead to a value


class Unquoted(str):
    """A scalar written without quotes, which may therefore stand for a number or null."""


def parse(text: str, origin: str) -> tuple[Any, dict[Location, int]]:
    """Return the YAML's content, and the line of each location in it, or raise ConfigError.

    Aliases and merges (`<<`) are expanded. The content of an empty text is None. `origin` names the
    text in messages.
    """
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except RecursionError:
        raise ConfigError(f"{origin}: a config may be nested at most {MAX_DEPTH} deep.") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 1
        problem = getattr(error, "problem", error)
        raise ConfigError(
            f"{origin}:{line}: this is not valid YAML: {problem}. Indent with spaces, and put text "
            "that holds symbols in single quotes."
        ) from None
    if root is None:
        return None, {}
    converter = _NodeConverter(origin)
    return converter.convert(root, ()), converter.lines


class _NodeConverter:
    """Turns PyYAML's nodes into plain values, and collects their lines on the way."""

    def __init__(self, origin: str) -> None:
        self.lines: dict[Location, int] = {}
        self._origin = origin
        self._node_count = 0

    def convert(self, node: yaml.Node, location: Location) -> Any:
        """Return the node at this location as a text, a list or a dictionary."""
        self._node_count += 1
        if self._node_count > MAX_NODES or len(location) > MAX_DEPTH:
            raise ConfigError(
                f"{self._origin}: with its aliases expanded, a config may hold at most "
                f"{MAX_NODES:,} values, nested {MAX_DEPTH} deep."
            )
        # A value under a key already has the key's line, which is kept.
        self.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else Unquoted(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*location, index)) for index, item in enumerate(node.value)]
        return self._convert_mapping(node, location)

    def _convert_mapping(self, node: yaml.Node, location: Location) -> dict[str, Any]:
        """Return a mapping's keys and values. Its own keys win over those that `<<` merges in."""
        merged_in: dict[str, Any] = {}
        written = {}
        key_lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            line = key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise ConfigError(f"{self._origin}:{line}: a key must be plain text.")
            if key in written:
                raise ConfigError(
                    f"{self._origin}:{line}: {key!r} is already set on line {key_lines[key]}. "
                    "Keep one of the two."
                )
            key_lines[key] = line
            self.lines[(*location, key)] = line
            value = self.convert(value_node, (*location, key))
            # `<<` takes a mapping, or a list of mappings of which an earlier one wins.
            to_merge = value if isinstance(value, list) else [value]
            is_merge_key = key == "<<" and not key_node.style
            if is_merge_key and all(isinstance(mapping, dict) for mapping in to_merge):
                for mapping in reversed(to_merge):
                    merged_in.update(mapping)
            else:
                written[key] = value
        return merged_in | written

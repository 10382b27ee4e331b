"""Prints docs/config.md, the reference of the config's keys, from the config's JSON Schema.

`make docs` writes the page, and a test keeps it current. A node is one object of that schema: it
describes either a group of keys, or the value of one key.
"""

import json
from collections.abc import Iterator
from typing import Any

from xaudit.commands.portfolio.settings import Portfolio
from xaudit.runs.formats import Config

Node = dict[str, Any]
_SCHEMA = Config.model_json_schema()
_PORTFOLIO = Portfolio.model_json_schema()
_DEFINITIONS = _SCHEMA["$defs"] | _PORTFOLIO["$defs"]
_TYPE_NAMES = {"string": "text", "integer": "whole number", "boolean": "true or false"}
_BOUND_SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_OPENING = """\
# Config reference

<!-- Written by `make docs` from the settings' own descriptions. -->

The shortest config:

```yaml
data: {path: loans.csv, target: Status}
```

- Paths are relative to the config file, or to the working folder if given with `--set`.
- Column names, class names and fixed choices may be typed in any letter case.
- A list of one item needs no brackets, and an empty value means the default.
- Values stay as typed: `no` is a label and `010` keeps its zero, unless the key takes a flag or a
  number.
- `${NAME}` in a value reads the environment, and `$${NAME}` is that text. A name that is not set is
  an error, except in titles and other prose. Values are stored with the run: keep secrets out.
- `extends: base.yaml` starts from another config. Sections merge key by key, lists are replaced, an
  empty value removes a key, and paths stay relative to the file that has them.
- `xaudit validate` reports every problem with its line. `xaudit schema config` prints the JSON
  Schema, for editors.
"""


def page() -> str:
    """Return the whole reference in Markdown, with a table for each group of keys."""
    lines = [_OPENING]
    titled = [(f"`{path}`" if path else "Top level", node) for path, node in _groups(_SCHEMA, "")]
    titled += [("A portfolio's file", _PORTFOLIO)]
    titled += [("A portfolio's `models.NAME`", _DEFINITIONS["Member"])]
    for title, group in titled:
        # A key that holds a group has its own table. Two of them also need a line to explain them.
        rows = [
            _row(key, node, is_required=key in group.get("required", ()))
            for key, node in group["properties"].items()
            if _nested_group(node) is None or key in ("models", "threshold")
        ]
        if rows:
            lines += [f"## {title}\n", "| Key | Value | Default | Meaning |", "|---|---|---|---|"]
            lines += [*rows, ""]
    return "\n".join(lines)


def _groups(group: Node, path: str) -> Iterator[tuple[str, Node]]:
    """Yield the dotted path and the node of this group of keys, and then of each one within it."""
    yield path, group
    for key, node in group["properties"].items():
        nested = _nested_group(node)
        if nested is not None:
            suffix, inner_group = nested
            yield from _groups(inner_group, f"{path}.{key}{suffix}".lstrip("."))


def _union_members(node: Node) -> list[Node]:
    """Return the members of a union, or nothing if the node is no union."""
    return node.get("anyOf") or node.get("oneOf") or []


def _forms(node: Node) -> list[Node]:
    """Return the forms that a value may take, with unions within unions taken apart."""
    members = _union_members(node)
    if not members:
        return [node]
    return [form for member in members for form in _forms(member)]


def _nested_group(node: Node) -> tuple[str, Node] | None:
    """Return the group of keys that a value holds, if any, after the suffix for its path.

    The suffix is "[]" for a list of such groups, and ".NAME" for a mapping from names to them.
    """
    candidates: list[tuple[str, Any]] = [("", form) for form in _forms(node)]
    candidates += [("[]", node.get("items")), (".NAME", node.get("additionalProperties"))]
    for suffix, candidate in candidates:
        if isinstance(candidate, dict) and "$ref" in candidate:
            name = candidate["$ref"].removeprefix("#/$defs/")
            return suffix, _DEFINITIONS[name]
    return None


def _row(key: str, node: Node, is_required: bool) -> str:
    """Return a key's line in its table."""
    default = node.get("default")
    if is_required:
        shown_default = "required"
    elif default in (None, "", [], {}) or key == "models":  # Its description names the models.
        shown_default = ""
    else:
        shown_default = f"`{json.dumps(default)}`".replace('"', "")
    return f"| `{key}` | {_describe_value(node)} | {shown_default} | {node['description']} |"


def _describe_value(node: Node) -> str:
    """Return in words what a value may be, such as "whole number, ≥ 1"."""
    members = _union_members(node)
    if members:
        stated = [member for member in members if member.get("type") != "null"]
        return " or ".join(map(_describe_value, stated))
    if "$ref" in node:
        return "the keys under `threshold`"  # No other value is either plain or a group.
    if "enum" in node:
        return ", ".join(f"`{choice}`" for choice in node["enum"])
    if "prefixItems" in node:
        return f"list of {len(node['prefixItems'])}"
    if node.get("type") == "array":
        items = node["items"]
        return f"list of {_describe_value(items)}" if "enum" in items else "list"
    if node.get("type") == "object":
        values = node.get("additionalProperties")
        if isinstance(values, dict) and "enum" in values:
            return f"mapping to {_describe_value(values)}"
        return "mapping"
    type_name = str(node.get("format", node["type"]))
    bounds = [f"{sign} {node[key]:,.10g}" for key, sign in _BOUND_SIGNS.items() if key in node]
    return ", ".join([_TYPE_NAMES.get(type_name, type_name), *bounds])


if __name__ == "__main__":
    print(page(), end="")

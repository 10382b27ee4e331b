"""Prints docs/config.md from the schema. `make docs` writes it, and a test keeps it current."""

import json
from collections.abc import Iterator
from typing import Any

from xaudit.runs.formats import Config

Node = dict[str, Any]
_SCHEMA = Config.model_json_schema()
_WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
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


def sections(node: Node = _SCHEMA, path: str = "") -> Iterator[tuple[str, Node]]:
    """Each group of keys with its dotted path, parents first."""
    yield path, node
    for key, field in node["properties"].items():
        if found := _section_in(field):
            yield from sections(found[1], f"{path}.{key}{found[0]}".lstrip("."))


def _options(field: Node) -> list[Node]:
    """Return the forms that a value may take, with unions within unions taken apart."""
    union = field.get("anyOf") or field.get("oneOf")
    if not union:
        return [field]
    return [option for member in union for option in _options(member)]


def _section_in(field: Node) -> tuple[str, Node] | None:
    holders: list[tuple[str, Any]] = [("", option) for option in _options(field)]
    holders += [("[]", field.get("items")), (".NAME", field.get("additionalProperties"))]
    for suffix, inner in holders:
        if isinstance(inner, dict) and "$ref" in inner:
            return suffix, _SCHEMA["$defs"][inner["$ref"].rpartition("/")[2]]
    return None


def _kind(field: Node) -> str:
    if options := field.get("anyOf", field.get("oneOf")):
        return " or ".join(_kind(one) for one in options if one.get("type") != "null")
    if "$ref" in field:
        return "the keys under `threshold`"
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "prefixItems" in field:
        return f"list of {len(field['prefixItems'])}"
    if field.get("type") == "array":
        return "list" + (f" of {_kind(field['items'])}" if "enum" in field["items"] else "")
    if field.get("type") == "object":
        inner = field.get("additionalProperties", {})
        return "mapping" + (
            f" to {_kind(inner)}" if isinstance(inner, dict) and "enum" in inner else ""
        )
    bounds = [f"{sign} {field[key]:,.10g}" for key, sign in _BOUNDS.items() if key in field]
    name = str(field.get("format", field["type"]))
    return ", ".join([_WORDS.get(name, name), *bounds])


def _row(key: str, field: Node, required: bool) -> str:
    default = field.get("default")
    shown = "" if default in (None, "", [], {}) or key == "models" else f"`{json.dumps(default)}`"
    shown = "required" if required else shown.replace('"', "")
    return f"| `{key}` | {_kind(field)} | {shown} | {field['description']} |"


def page() -> str:
    lines = [_OPENING]
    for path, node in sections():
        rows = [
            _row(key, field, key in node.get("required", ()))
            for key, field in node["properties"].items()
            if not _section_in(field) or key in ("models", "threshold")
        ]
        if rows:
            title = f"`{path}`" if path else "Top level"
            lines += [f"## {title}\n", "| Key | Value | Default | Meaning |", "|---" * 4 + "|"]
            lines += [*rows, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")

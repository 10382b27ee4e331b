"""The run's config with one model in it, and with remedies applied to that."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import yaml

from xaudit.checks.remedies import Remedy
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.runs import stored_config
from xaudit.runs.folder import RunFolder
from xaudit.runs.validation import validate_stored

Tree = dict[str, Any]
_KEPT_ACROSS_LIBRARIES = ("drop", "threshold")


@dataclass(frozen=True)
class Recipe:
    """A config, and the remedies to apply to one of its models."""

    base: Tree
    name: str  # The model's name.
    steps: tuple[Remedy, ...] = ()

    def plus(self, *remedies: Remedy) -> Self:
        """Return the recipe with more remedies. A new model type ends the old one's parameters."""
        steps = (*self.steps, *remedies)
        if any("type" in remedy.keys for remedy in remedies):
            steps = tuple(
                step for step in steps if "type" in step.keys or "params" not in step.keys
            )
        return replace(self, steps=steps)

    def less(self, remedy: Remedy) -> Self:
        """Return the recipe without one of its remedies."""
        return replace(self, steps=tuple(step for step in self.steps if step is not remedy))

    @property
    def tree(self) -> Tree:
        """Return the config with the remedies applied, those that change the model's type first."""
        tree = copy.deepcopy(self.base)
        entry = tree["models"][self.name]
        for step in sorted(self.steps, key=lambda step: "type" not in step.keys):
            # These columns hold the supplied model's answers, and must not become features.
            if "type" in step.keys or "calibrate" in step.keys:
                _add_to_list(tree["data"], "drop", entry.pop("logged", []))
            if "type" in step.keys:
                _add_to_list(tree["data"], "drop", entry.get("scores", []))
            _add_to_list(tree["data"], "missing", step.missing)
            entry = _applied(entry, step.keys)
        return tree | {"models": {self.name: entry}}

    @property
    def key(self) -> str:
        """Return a text that is the same for recipes that come to the same config."""
        return json.dumps(self.tree, sort_keys=True)


def _add_to_list(section: Tree, key: str, more: list[str]) -> None:
    """Add to a key's list what it lacks. With nothing to add, the key is not created."""
    if more:
        section[key] = list(dict.fromkeys([*section.get(key, []), *more]))


def _applied(entry: Tree, keys: Tree) -> Tree:
    """Return a model's entry with a remedy's keys, less those that are left empty."""
    if "type" in keys:
        entry = _with_type(entry, keys["type"])
    changed = entry | keys
    changed["drop"] = list(dict.fromkeys([*entry.get("drop", []), *keys.get("drop", [])]))
    directions = entry.get("monotone", {}) | keys.get("monotone", {})
    changed["monotone"] = {
        name: direction for name, direction in directions.items() if name not in changed["drop"]
    }
    if "params" in keys and "type" not in keys:
        changed |= _with_params(entry, keys["params"])
    return {key: value for key, value in changed.items() if value not in ([], {})}


def _with_type(entry: Tree, model_type: str) -> Tree:
    """Return an entry for a model of another type, with those keys that still apply to it."""
    if "type" not in entry:  # None of a loaded model's keys carries over to a trained one.
        return {"type": model_type}
    kept = list(_KEPT_ACROSS_LIBRARIES)
    if model_type == "lightgbm":
        kept.append("monotone")
    return {"type": model_type} | {key: entry[key] for key in kept if key in entry}


def _with_params(entry: Tree, params: Tree) -> Tree:
    """Return an entry's `grid` and `params` with these parameters set. None removes one.

    A parameter also replaces any that the library takes as another name for it.
    """
    aliases: dict[str, str] = {}
    for library in LIBRARIES.values():
        if entry["type"] in library.types:
            aliases = library.aliases()
            break
    replaced = {aliases.get(name, name) for name in params}
    sections = {}
    for section in ("grid", "params"):
        sections[section] = {
            name: value
            for name, value in entry.get(section, {}).items()
            if aliases.get(name, name) not in replaced
        }
    sections["params"] |= {name: value for name, value in params.items() if value is not None}
    return sections


def of_run(run: RunFolder, overrides: Sequence[str]) -> Tree:
    """Return the run's config as it was stated, with paths that hold from any folder."""
    tree = stored_config.stated_keys(validate_stored(run.source(overrides)))
    for section in (tree["data"], *tree["models"].values()):
        if "path" in section:  # What was handed over in Python lies in the run.
            section["path"] = str(run.path.absolute() / section["path"])
    return tree


def as_yaml(tree: Tree) -> str:
    """Return a config as the text of a file that `xaudit run` reads back as it is."""
    tree = copy.deepcopy(tree)
    if "sql" in tree["data"]:
        del tree["data"]["path"]
    text = yaml.safe_dump(
        tree, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    return text.replace("${", "$${")  # Otherwise it would be read as an environment variable.

"""Applies remedies to a run's config.

The outcome of `xaudit remedy` is a new config file, which should hold only what the user wrote and
what the remedies changed. So a recipe works on the stated keys, as a tree of dictionaries, and not
on a typed `Config` with every default. A model's "entry" is its section under `models`.
"""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import yaml

from xaudit.checks.remedies import Remedy
from xaudit.core.config.fields import is_registered
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.runs import stored_config
from xaudit.runs.folder import RunFolder
from xaudit.runs.validation import validate_stored

Tree = dict[str, Any]  # A config, or a section of one, the way that YAML holds it.
# These keys of an entry mean the same for every type of trained model.
_KEPT_ACROSS_LIBRARIES = ("drop", "threshold")


@dataclass(frozen=True)
class Recipe:
    """A config, and the remedies to apply to one of its models."""

    base: Tree
    model: str  # This is the name of the model that the remedies are for.
    remedies: tuple[Remedy, ...] = ()

    def plus(self, *added: Remedy) -> Self:
        """Return the recipe with more remedies.

        If one of them changes the model's type, those that only set parameters are dropped, since
        parameters belong to one library.
        """
        remedies = [*self.remedies, *added]
        if any(_changes_type(remedy) for remedy in added):
            remedies = [
                remedy
                for remedy in remedies
                if _changes_type(remedy) or "params" not in remedy.keys
            ]
        return replace(self, remedies=tuple(remedies))

    def minus(self, removed: Remedy) -> Self:
        """Return the recipe without one of its remedies."""
        remedies = tuple(remedy for remedy in self.remedies if remedy is not removed)
        return replace(self, remedies=remedies)

    @property
    def descriptions(self) -> list[str]:
        """Return each remedy in words. Of several changes of type, only the last has an effect."""
        undone = [remedy for remedy in self.remedies if _changes_type(remedy)][:-1]
        return [remedy.text for remedy in self.remedies if remedy not in undone]

    @property
    def tree(self) -> Tree:
        """Return a new config that has only this model, with the remedies applied."""
        tree = copy.deepcopy(self.base)
        entry = tree["models"][self.model]
        # A change of type starts the entry anew, so it must come before the other remedies.
        type_changes = [remedy for remedy in self.remedies if _changes_type(remedy)]
        other_changes = [remedy for remedy in self.remedies if not _changes_type(remedy)]
        for remedy in [*type_changes, *other_changes]:
            # `logged` and `scores` name columns with the loaded model's own predictions. Once the
            # entry stops naming them, they must be dropped, or they would become features. A
            # recalibrated model loses `logged` too, since it no longer gives the logged scores.
            if _changes_type(remedy) or "calibrate" in remedy.keys:
                _add_to_list(tree["data"], "drop", entry.pop("logged", []))
            if _changes_type(remedy):
                _add_to_list(tree["data"], "drop", entry.get("scores", []))
            _add_to_list(tree["data"], "missing", remedy.missing)
            entry = _with_remedy(entry, remedy.keys)
        return tree | {"models": {self.model: entry}}

    @property
    def key(self) -> str:
        """Return a text that is the same for recipes that come to the same config."""
        return json.dumps(self.tree, sort_keys=True)


def _changes_type(remedy: Remedy) -> bool:
    """Return whether a remedy replaces the model with one of another type."""
    return "type" in remedy.keys


def _add_to_list(section: Tree, key: str, more: list[str]) -> None:
    """Add to a key's list what it lacks. With nothing to add, the key is not created."""
    if more:
        section[key] = list(dict.fromkeys([*section.get(key, []), *more]))


def _with_remedy(entry: Tree, keys: Tree) -> Tree:
    """Return a model's entry with a remedy's keys merged in, and without keys that are empty.

    `drop`, `monotone` and `params` add to what the entry has. Any other key replaces the entry's.
    """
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
    if model_type == "lightgbm":  # No other type that a remedy proposes takes `monotone`.
        kept.append("monotone")
    return {"type": model_type} | {key: entry[key] for key in kept if key in entry}


def _with_params(entry: Tree, params: Tree) -> Tree:
    """Return an entry's `grid` and `params` with these parameters set.

    A value of None removes a parameter. A parameter also replaces any alias of it, which is another
    name that the library accepts for the same thing.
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


def stated_config(run: RunFolder, overrides: Sequence[str]) -> Tree:
    """Return the run's config as it was stated, with paths that hold from any folder."""
    # Validation brings the overrides to their normal form, such as a list for a single name.
    tree = stored_config.stated_keys(validate_stored(run.source(overrides)))
    for section in (tree["data"], *tree["models"].values()):
        if "path" in section and not is_registered(section["path"]):
            # An object that was passed in Python lies inside the run.
            section["path"] = str(run.path.absolute() / section["path"])
    return tree


def as_yaml(tree: Tree) -> str:
    """Return a config as the text of a file that `xaudit run` reads back as it is."""
    tree = copy.deepcopy(tree)
    if "sql" in tree["data"]:  # The path is then only the run's copy of the query's answer.
        del tree["data"]["path"]
    text = yaml.safe_dump(
        tree, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    return text.replace("${", "$${")  # A plain ${NAME} would be read from the environment.

"""The run's config with one model in it, and with remedies applied to that."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from xaudit.checks.remedies import Remedy
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.runs import stored_config
from xaudit.runs.folder import RunFolder
from xaudit.runs.validation import validate_stored

Tree = dict[str, Any]
_ACROSS_LIBRARIES = ("drop", "threshold")


@dataclass(frozen=True)
class Recipe:
    base: Tree
    name: str  # of the model
    steps: tuple[Remedy, ...] = ()

    def plus(self, *remedies: Remedy) -> "Recipe":
        steps = (*self.steps, *remedies)
        if any("type" in one.keys for one in remedies):  # the old library's settings go with it
            steps = tuple(one for one in steps if "type" in one.keys or "params" not in one.keys)
        return Recipe(self.base, self.name, steps)

    def less(self, remedy: Remedy) -> "Recipe":
        return Recipe(self.base, self.name, tuple(one for one in self.steps if one is not remedy))

    @property
    def tree(self) -> Tree:
        tree = copy.deepcopy(self.base)
        data, entry = tree["data"], tree["models"][self.name]
        for step in sorted(self.steps, key=lambda one: "type" not in one.keys):
            if "type" in step.keys or "calibrate" in step.keys:
                # These were the supplied model's answers, and must not become features.
                own = [*entry.pop("logged", []), *entry.get("scores", []) * ("type" in step.keys)]
                data |= {"drop": _joined(data.get("drop", []), own)} if own else {}
            data |= (
                {"missing": _joined(data.get("missing", []), step.missing)} if step.missing else {}
            )
            entry = _applied(entry, step.keys)
        return tree | {"models": {self.name: entry}}

    @property
    def key(self) -> str:
        return json.dumps(self.tree, sort_keys=True)


def _joined(old: list[str], more: list[str]) -> list[str]:
    return list(dict.fromkeys([*old, *more]))


def _applied(entry: Tree, keys: Tree) -> Tree:
    if "type" in keys:
        kept = _ACROSS_LIBRARIES + ("monotone",) * (keys["type"] == "lightgbm")
        entry = {key: entry[key] for key in kept if key in entry and "type" in entry}
    merged = {"type": keys["type"]} | entry | keys if "type" in keys else entry | keys
    merged["drop"] = _joined(entry.get("drop", []), keys.get("drop", []))
    directions = entry.get("monotone", {}) | keys.get("monotone", {})
    merged["monotone"] = {
        name: way for name, way in directions.items() if name not in merged["drop"]
    }
    if "params" in keys and "type" not in keys:
        library = next((one for one in LIBRARIES.values() if entry["type"] in one.types), None)
        aliases = library.aliases() if library else {}
        meant = {aliases.get(key, key) for key in keys["params"]}
        for section in ("grid", "params"):
            merged[section] = {
                k: v for k, v in entry.get(section, {}).items() if aliases.get(k, k) not in meant
            }
        merged["params"] |= {
            key: value for key, value in keys["params"].items() if value is not None
        }
    return {key: value for key, value in merged.items() if value not in ([], {})}


def of_run(run: RunFolder, overrides: Sequence[str]) -> Tree:
    """Return the run's config as it was stated, with paths that hold from any folder."""
    tree = stored_config.stated_keys(validate_stored(run.source(overrides)))
    for section in (tree["data"], *tree["models"].values()):
        if "path" in section:  # What was handed over in Python lies in the run.
            section["path"] = str(run.path.absolute() / section["path"])
    return tree


def as_yaml(tree: Tree) -> str:
    tree = copy.deepcopy(tree)
    if "sql" in tree["data"]:
        del tree["data"]["path"]
    text = yaml.safe_dump(
        tree, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    return text.replace("${", "$${")

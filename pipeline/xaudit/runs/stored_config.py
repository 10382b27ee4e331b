"""A run's config in its two stored forms: as the user stated it, and with every default."""

import json
from pathlib import Path
from typing import Any

from xaudit.analysis.schema.config import Config

RESOLVED = "config.json"
STATED = "stated.json"

Tree = dict[str, Any]


def files(config: Config) -> dict[str, bytes]:
    """Return the two files in which a run stores its config, by name."""
    stated = json.dumps(stated_keys(config), indent=1, ensure_ascii=False)
    return {RESOLVED: config.model_dump_json(indent=1).encode(), STATED: stated.encode()}


def stated_keys(config: Config) -> Tree:
    """Return the keys that the config's file, what it extends, and any overrides have set."""
    return config.model_dump(mode="json", exclude_unset=True)


def starting_point(stated: Tree, resolved: Config) -> Tree:
    """Return the keys from which a later command arrives at the same config as the run did.

    Besides the stated keys, these are all that differ from this version's defaults, so that a
    changed default never alters a finished run. The models are always named, so that an override
    of one model's key keeps the rest.
    """
    keys = resolved.model_dump(mode="json", exclude_defaults=True)
    keys["models"] = {
        name: model.model_dump(mode="json", exclude_defaults=True)
        for name, model in resolved.models.items()
    }
    return _united(keys, stated)


def _united(first: Tree, second: Tree) -> Tree:
    """Return a tree with the keys of both, at every depth."""
    united = dict(first)
    for key, value in second.items():
        if isinstance(value, dict) and isinstance(first.get(key), dict):
            united[key] = _united(first[key], value)
        else:
            united[key] = value
    return united


def relative_to_run(config: Config, scratch: Path) -> Config:
    """Return the config with each temporary file named as it will lie in the run's folder.

    Such files hold what was handed over in Python, or the answer to a query.
    """
    data = config.data
    if data.path.is_relative_to(scratch):
        data = data.model_copy(update={"path": Path(data.path.name)})
    changes: Tree = {"data": data}
    for name, model in config.models.items():
        if model.path and model.path.is_relative_to(scratch):
            models = changes.setdefault("models", dict(config.models))
            models[name] = model.model_copy(update={"path": Path(model.path.name)})
    return config.model_copy(update=changes)

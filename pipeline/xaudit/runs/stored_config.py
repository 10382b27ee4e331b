"""The two forms in which a run stores its config.

- The resolved config, in config.json, has every key, with the defaults filled in.
- The stated config, in stated.json, has only the keys that the user wrote.

Both are needed, because stating a key can matter even at its default value. A stated threshold of
0.5, for example, overrules a loaded model's own threshold, and an unstated one does not.
"""

import json
from pathlib import Path
from typing import Any

from xaudit.analysis.schema.config import Config

RESOLVED = "config.json"
STATED = "stated.json"

Tree = dict[str, Any]  # A config as nested dictionaries, the way that JSON or YAML holds it.


def files(config: Config) -> dict[str, bytes]:
    """Return the content of the two files in which a run stores its config, by file name."""
    resolved = config.model_dump_json(indent=1)
    stated = json.dumps(stated_keys(config), indent=1, ensure_ascii=False)
    return {RESOLVED: resolved.encode(), STATED: stated.encode()}


def stated_keys(config: Config) -> Tree:
    """Return the keys that the config's file, the files that it extends, and `--set` have set."""
    return config.model_dump(mode="json", exclude_unset=True)


def starting_point(stated: Tree, resolved: Config) -> Tree:
    """Return the keys from which a later command arrives at the same config as the run did.

    These are the stated keys, and every key whose value differs from this version's default. So a
    default that has changed since the run never alters the run's config.
    """
    keys = resolved.model_dump(mode="json", exclude_defaults=True)
    # Even the default models are named. Otherwise an override of one model's key would make that
    # model the only one.
    keys["models"] = {
        name: model.model_dump(mode="json", exclude_defaults=True)
        for name, model in resolved.models.items()
    }
    return _merge(keys, stated)


def _merge(first: Tree, second: Tree) -> Tree:
    """Return a tree with the keys of both, at every depth. Where they differ, `second` wins."""
    merged = dict(first)
    for key, value in second.items():
        if isinstance(value, dict) and isinstance(first.get(key), dict):
            merged[key] = _merge(first[key], value)
        else:
            merged[key] = value
    return merged


def relative_to_run(config: Config, scratch: Path) -> Config:
    """Return the config with each file in `scratch` named as it will lie in the run's folder.

    `scratch` is the job's temporary folder. It holds the data frame or the fitted objects that
    were passed in Python, or the answer to a query, all of which the run keeps at its top level.
    """
    for key, path in {"path": config.data.path, "test": config.data.test}.items():
        if path and path.is_relative_to(scratch):
            data = config.data.model_copy(update={key: Path(path.name)})
            config = config.model_copy(update={"data": data})
    for name, model in config.models.items():
        if model.path and model.path.is_relative_to(scratch):
            renamed = model.model_copy(update={"path": Path(model.path.name)})
            config = config.model_copy(update={"models": config.models | {name: renamed}})
    return config

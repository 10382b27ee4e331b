"""Loads plug-ins, and collects the functions that they mark as checks and metrics.

A plug-in is a file that the config lists under `plugins`, or an installed package with an entry
point in the group "xaudit.plugins". The decorators of `xaudit.extend` mark its functions by setting
the attribute `xaudit_kind`. Each plug-in's source is hashed, for the run's manifest.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from xaudit.checks.catalog import CHECKS
from xaudit.core.config.fields import fold
from xaudit.core.config.source import Source
from xaudit.core.errors import ConfigError
from xaudit.core.store import user_code
from xaudit.core.store.user_code import UserCode
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.scorer import Metric
from xaudit.runs.plugins.checks import PluginCheck
from xaudit.runs.plugins.metrics import as_metric

ENTRY_POINTS = "xaudit.plugins"


@dataclass
class Plugins:
    """The metrics and checks of all the plug-ins that were loaded, each by its name."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    checks: dict[str, PluginCheck] = field(default_factory=dict)
    # This has the source hash and the library versions of each plug-in, by the plug-in's name.
    code: dict[str, UserCode] = field(default_factory=dict)

    def add(self, name: str, loaded: object, code: UserCode) -> None:
        """Add the plug-in called `name`, or raise a ConfigError.

        `loaded` is its module, or a single function if its entry point names one.
        """
        members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        marked = [member for member in members if callable(member) and "xaudit_kind" in dir(member)]
        if not marked:
            raise ConfigError("it marks no function with @check or @metric of xaudit.extend.")
        if name in self.code:
            raise ConfigError("another plug-in has this name.")
        self.code[name] = code
        # A module may hold one function under two names.
        distinct = {id(function): function for function in marked}
        for function in distinct.values():
            self._add_function(function, code)

    def _add_function(self, function: Any, code: UserCode) -> None:
        """Add one check or metric under its function's name, which must be free."""
        name = function.__name__
        if function.xaudit_kind == "check":
            _require_free_name("check", name, taken=[*CHECKS, *self.checks])
            self.checks[name] = PluginCheck(function, code.cache_key)
        else:
            # Under `selection.metric`, "auto" stands for the task's usual metric.
            _require_free_name("metric", name, taken=["auto", *METRICS, *self.metrics])
            self.metrics[name] = as_metric(function, code.cache_key)


def _require_free_name(kind: str, name: str, taken: list[str]) -> None:
    """Raise a ConfigError if a name is taken, in any spelling that the config reads alike."""
    if fold(name) in {fold(other) for other in taken}:
        raise ConfigError(f"there is a {kind} {name!r} already. Rename it.")


def load(source: Source) -> Plugins:
    """Return the installed plug-ins and the config's, or raise a ConfigError for one that fails.

    This runs before the config is validated, since the config may name the plug-ins' checks and
    metrics. A listed path that is not a file is skipped here, and the validation then reports it.
    """
    plugins = Plugins()
    for entry in sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        with _as_config_error(source, f"the installed plug-in {entry.name}", key=("plugins",)):
            loaded, code = run_entry_point(entry)
            plugins.add(entry.name, loaded, code)

    setting = source.tree.get("plugins")
    listed = setting if isinstance(setting, list | tuple) else [setting]
    for position, given in enumerate(listed):
        # Unlike the methods of Path, these two functions of os.path never raise for an odd name.
        path = Path(source.folder, os.path.expanduser(str(given)))  # noqa: PTH111
        if os.path.isfile(path):  # noqa: PTH113
            with _as_config_error(source, path.name, key=("plugins", position)):
                module, code = run_file(path)
                plugins.add(path.name, module, code)
    return plugins


def run_entry_point(entry: metadata.EntryPoint) -> tuple[object, UserCode]:
    """Import an installed plug-in, and return it with the hashes and versions of its code."""
    code = user_code.trace([entry.module])
    if entry.dist:
        code.versions[entry.dist.name] = entry.dist.version
    return entry.load(), code


def run_file(path: Path) -> tuple[ModuleType, UserCode]:
    """Run a file as a module, and return that with the hashes and versions of its code.

    The file is read once and not imported, so that what is hashed is exactly what runs.
    """
    content = path.read_bytes()
    module = ModuleType(f"xaudit_plugin_{path.stem}")
    module.__file__ = str(path)
    with user_code.beside(path):  # The plug-in may import the modules in its own folder.
        sys.modules[module.__name__] = module
        code = user_code.trace([], content)
        exec(compile(content, path, "exec"), vars(module))
    return module, code


@contextmanager
def _as_config_error(source: Source, name: str, key: tuple[str | int, ...]) -> Iterator[None]:
    """Turn any error into a ConfigError about the config's `key` that names the plug-in.

    If the error arose in the plug-in's own file, the message has the line there.
    """
    try:
        yield
    except ConfigError as error:
        raise source.error([(key, f"{name}: {error}")]) from None
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        stack = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in stack if frame.filename.endswith(name)]
        place = f"{name}, line {lines[-1]}" if lines else name
        raise source.error([(key, f"{place}: {type(error).__name__}: {error}")]) from None

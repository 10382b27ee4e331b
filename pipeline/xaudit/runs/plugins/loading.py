"""Runs the files under `plugins:` and the installed plug-ins, and collects what they mark."""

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
    metrics: dict[str, Metric] = field(default_factory=dict)
    checks: dict[str, PluginCheck] = field(default_factory=dict)
    code: dict[str, UserCode] = field(default_factory=dict)  # by plug-in

    def add(self, name: str, loaded: object, code: UserCode) -> None:
        """Add the checks and metrics that a module marks, or one marked function."""
        members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        marked = [member for member in members if callable(member) and "xaudit_kind" in dir(member)]
        if not marked:
            raise ConfigError("it marks no function with @check or @metric of xaudit.extend.")
        if name in self.code:
            raise ConfigError("another plug-in has this name.")
        self.code[name] = code
        # A module may hold one function under two names.
        for function in {id(function): function for function in marked}.values():
            self._add_function(function, code)

    def _add_function(self, function: Any, code: UserCode) -> None:
        """Add one check or metric under its function's name, which must be free."""
        name = function.__name__
        is_check = function.xaudit_kind == "check"
        taken = [*CHECKS, *self.checks] if is_check else ["auto", *METRICS, *self.metrics]
        if fold(name) in map(fold, taken):
            raise ConfigError(f"there is a {function.xaudit_kind} {name!r} already. Rename it.")
        if is_check:
            self.checks[name] = PluginCheck(function, code.cache_key)
        else:
            self.metrics[name] = as_metric(function, code.cache_key)


def load(source: Source) -> Plugins:
    """Return the installed plug-ins and the config's, or raise a ConfigError for one that fails.

    A file that is missing is left for the config's schema to name.
    """
    plugins = Plugins()
    for entry in sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        with _blaming(source, f"the installed plug-in {entry.name}"):
            plugins.add(entry.name, *run_entry_point(entry))
    listed = source.tree.get("plugins")
    for position, given in enumerate(listed if isinstance(listed, list | tuple) else [listed]):
        path = Path(source.folder, os.path.expanduser(str(given)))  # noqa: PTH111 (it never raises)
        if os.path.isfile(path):  # noqa: PTH113
            with _blaming(source, path.name, position):
                plugins.add(path.name, *run_file(path))
    return plugins


def run_entry_point(entry: metadata.EntryPoint) -> tuple[object, UserCode]:
    """Import an installed plug-in, and return it with what identifies its code."""
    code = user_code.trace([entry.module])
    if entry.dist:
        code.versions[entry.dist.name] = entry.dist.version
    return entry.load(), code


def run_file(path: Path) -> tuple[ModuleType, UserCode]:
    """Run a file as a module, and return that with what identifies its code."""
    text = path.read_bytes()
    module = ModuleType(f"xaudit_plugin_{path.stem}")
    module.__file__ = str(path)
    with user_code.beside(path):
        sys.modules[module.__name__] = module
        code = user_code.trace([], text)
        exec(compile(text, path, "exec"), vars(module))
    return module, code


@contextmanager
def _blaming(source: Source, name: str, *at: int) -> Iterator[None]:
    """Turn any error into a ConfigError that names the plug-in, and its line if that is known."""
    try:
        yield
    except ConfigError as error:
        raise source.error([(("plugins", *at), f"{name}: {error}")]) from None
    except (Exception, SystemExit) as error:
        stack = traceback.extract_tb(error.__traceback__)
        frames = [frame for frame in stack if frame.filename.endswith(name)]
        where = f"{name}, line {frames[-1].lineno}" if frames else name
        raise source.error(
            [(("plugins", *at), f"{where}: {type(error).__name__}: {error}")]
        ) from None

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

from xaudit.checks.catalog import CHECKS
from xaudit.config.fields import fold
from xaudit.config.source import Source
from xaudit.errors import ConfigError
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.scorer import Metric
from xaudit.plugins.checks import OwnCheck
from xaudit.plugins.metrics import as_metric
from xaudit.store import user_code
from xaudit.store.user_code import UserCode

ENTRY_POINTS = "xaudit.plugins"


@dataclass
class Plugins:
    metrics: dict[str, Metric] = field(default_factory=dict)
    checks: dict[str, OwnCheck] = field(default_factory=dict)
    code: dict[str, UserCode] = field(default_factory=dict)  # by plug-in

    def add(self, name: str, loaded: object, code: UserCode) -> None:
        members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        marked = {id(m): m for m in members if callable(m) and "xaudit_kind" in dir(m)}
        if not marked:
            raise ConfigError("it marks no function with @check or @metric of xaudit.extend.")
        if name in self.code:
            raise ConfigError("another plug-in has this name.")
        self.code[name] = code
        for function in marked.values():
            own, is_check = function.__name__, function.xaudit_kind == "check"
            taken = [*CHECKS, *self.checks] if is_check else ["auto", *METRICS, *self.metrics]
            if fold(own) in map(fold, taken):
                raise ConfigError(f"there is a {function.xaudit_kind} {own!r} already. Rename it.")
            if is_check:
                self.checks[own] = OwnCheck(function, code.cache_key)
            else:
                self.metrics[own] = as_metric(function, code.cache_key)


def load(source: Source) -> Plugins:
    """Raises ConfigError for a plug-in that cannot be run. The schema names a missing file."""
    plugins, listed = Plugins(), source.tree.get("plugins")
    for entry in sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        with _blaming(source, f"the installed plug-in {entry.name}"):
            code = user_code.trace([entry.module])
            if entry.dist:
                code.versions[entry.dist.name] = entry.dist.version
            plugins.add(entry.name, entry.load(), code)
    for at, given in enumerate(listed if isinstance(listed, list | tuple) else [listed]):
        path = Path(source.folder, os.path.expanduser(str(given)))  # noqa: PTH111 (it never raises)
        if os.path.isfile(path):  # noqa: PTH113
            with _blaming(source, path.name, at):
                plugins.add(path.name, *run_file(path))
    return plugins


def run_file(path: Path) -> tuple[ModuleType, UserCode]:
    text, module = path.read_bytes(), ModuleType(f"xaudit_plugin_{path.stem}")
    with user_code.beside(path):
        module.__file__, sys.modules[module.__name__] = str(path), module
        code = user_code.trace([], text)
        exec(compile(text, path, "exec"), vars(module))
    return module, code


@contextmanager
def _blaming(source: Source, name: str, *at: int) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise source.error([(("plugins", *at), f"{name}: {error}")]) from None
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(name)]
        where = f"{name}, line {frames[-1].lineno}" if frames else name
        raise source.error(
            [(("plugins", *at), f"{where}: {type(error).__name__}: {error}")]
        ) from None

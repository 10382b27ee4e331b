"""Identifies the user's own code, and keeps a long-lived process from running a stale copy of it.

A package here is whatever a top-level import name stands for, even a single file.
"""

import ast
import importlib
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import cache_from_source, find_spec
from pathlib import Path

from xaudit.core.store import hashing

# These need no tracing, since their versions are in every cache key.
_OUR_LIBRARIES = {"xaudit", "numpy", "scipy", "pandas", "pyarrow", "sklearn", "lightgbm", "xgboost"}
_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_PROCESS_STARTED = time.time()
_IMPORT_LOCK = threading.RLock()
_last_file_hashes: dict[str, list[str]] = {}  # by package
_importers: dict[str, set[str]] = {}  # by package: the user's packages that import it directly


@dataclass(frozen=True)
class UserCode:
    """The identity of some code of the user's."""

    source: str  # the hash of its files, or empty if there are none
    versions: dict[str, str]  # for the installed distributions that it is part of, or imports

    @property
    def cache_key(self) -> str:
        """Return a hash of the source and the versions, or an empty string if there is no code."""
        return hashing.of_values(self.source, self.versions) if self.source else ""


def trace(modules: Iterable[str], script: bytes = b"") -> UserCode:
    """Return the identity of the packages of `modules`, of a script, and of all that they import.

    The user's own packages count by their source, and their imports are followed. An installed
    package counts by its version, and also by its source if it holds one of the `modules`.

    As a side effect, a package that was edited since it was imported is unloaded. Otherwise the
    old code would run under the identity of the new.
    """
    named_packages = {_package_of(module) for module in modules}
    waiting = [*named_packages, *_imported_packages(script)]
    visited = {*_OUR_LIBRARIES, *sys.stdlib_module_names}
    hashes = {"": [hashing.of_bytes(script)]} if script else {}  # by package; the script has ""
    versions = {}
    while waiting:
        package = waiting.pop()
        if package in visited:
            continue
        visited.add(package)
        for distribution in _distributions_by_package().get(package, ()):
            versions[distribution] = metadata.version(distribution)
        files = _source_files(package)
        is_named = package in named_packages
        if is_named and not files and package in sys.modules:
            # Code that was typed into a notebook has no file, so it never counts as unchanged.
            hashes[package] = [uuid.uuid4().hex]
            continue
        is_installed = bool(files) and any(part in _INSTALL_FOLDERS for part in files[0].parts)
        if is_installed and not is_named:
            continue
        hashes[package] = [hashing.of_file(file) for file in files]
        _unload_if_edited(package, files, hashes[package])
        if not is_installed:
            waiting += _record_imports(package, files)
    source = hashing.of_values(sorted(hashes.items())) if hashes else ""
    return UserCode(source, dict(sorted(versions.items())))


@contextmanager
def beside(script: Path) -> Iterator[None]:
    """Let a script import the modules in its folder.

    They are unloaded afterwards, since another script may have other modules of the same names.
    """
    with _IMPORT_LOCK:
        loaded_before = set(sys.modules)
        sys.path.insert(0, str(script.parent))
        importlib.invalidate_caches()
        try:
            yield
        finally:
            sys.path.remove(str(script.parent))
            for module in sys.modules.keys() - loaded_before:
                if _was_loaded_beside(module, script):
                    del sys.modules[module]


_distributions_by_package = cache(metadata.packages_distributions)


def _record_imports(package: str, files: list[Path]) -> list[str]:
    """Return the packages that this package's files import, and note it as their importer."""
    imports = [name for file in files for name in _imported_packages(file.read_bytes())]
    for imported in imports:
        _importers.setdefault(imported, set()).add(package)
    return imports


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _was_loaded_beside(module: str, script: Path) -> bool:
    """Return whether a loaded module is the script, a file beside it, or in a package beside it."""
    package = _package_of(module)
    loaded = sys.modules[module]
    file_name = getattr(loaded, "__file__", None)
    if not file_name:  # A folder without __init__.py is a package that has a path, and no file.
        return hasattr(loaded, "__path__") and script.with_name(package).is_dir()
    file = Path(file_name)
    if file in (script, script.with_name(f"{package}.py")):
        return True
    return script.with_name(package) in file.parents


def _source_files(package: str) -> list[Path]:
    """Return a package's files without importing it, or none if it cannot be found."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        spec = None
    if spec and spec.submodule_search_locations:
        folders = map(Path, spec.submodule_search_locations)
        return sorted(file for folder in folders for file in folder.rglob("*.py"))
    origin = spec.origin if spec else getattr(sys.modules.get(package), "__file__", None)
    return [Path(origin)] if origin and Path(origin).is_file() else []


def _imported_packages(source: bytes) -> Iterator[str]:
    """Yield the package of each absolute import in the source."""
    with suppress(SyntaxError, ValueError):  # Importing it will say what is wrong.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (_package_of(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield _package_of(node.module)


def _unload_if_edited(package: str, files: list[Path], hashes: list[str]) -> None:
    """Unload a package that was edited, so that its next import runs the new code."""
    if package in _last_file_hashes:
        was_edited = _last_file_hashes[package] != hashes
    else:  # It is traced for the first time, but may have been imported before an edit.
        was_edited = any(file.stat().st_mtime > _PROCESS_STARTED for file in files)
    _last_file_hashes[package] = hashes
    if not was_edited:
        return
    stale = _with_importers(package) - {"__main__"}  # Its importers hold on to the old code too.
    for module in list(sys.modules):
        if _package_of(module) in stale:
            del sys.modules[module]
    for file in files:  # Python dates bytecode by whole seconds, and so can miss a quick edit.
        with suppress(OSError):
            Path(cache_from_source(str(file))).unlink()


def _with_importers(package: str) -> set[str]:
    """Return the package, and all of the user's packages that import it, directly or not."""
    packages = {package}
    waiting = [package]
    while waiting:
        importers = _importers.get(waiting.pop(), set()) - packages
        packages |= importers
        waiting.extend(importers)
    return packages

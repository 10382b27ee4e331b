"""A finished run, read back without pickles and checked against its manifest."""

import io
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Manifest
from xaudit.analysis.schema.results import Results
from xaudit.core.config.source import Source
from xaudit.core.errors import ConfigError
from xaudit.core.records import FORMAT
from xaudit.core.store import hashing, run_folder
from xaudit.runs import formats, migrate, stored_config
from xaudit.runs.migrate.old_run import OldRun

MANIFEST = "manifest.json"
RESULTS = "results.json"
CONFIG = stored_config.RESOLVED
ROWS = "models/rows.npz"
FRAME = "dataframe.parquet"  # The data of a run that was given a data frame.
QUERY = "query.parquet"  # The data of a run that asked a database.
REMEDY = "remedy.json"  # Only the audit of a recommendation has this.
_FILES_OF_EVERY_RUN = (MANIFEST, RESULTS, "report.eml")
Stored = TypeVar("Stored", bound=BaseModel)


@dataclass(frozen=True)
class RunFolder:
    """The folder of a run. Whatever cannot be read as it was written raises a ConfigError."""

    path: Path

    @classmethod
    def find(cls, parent: Path, at_any_depth: bool = False) -> list[Self]:
        """Return the runs in a folder, whole or damaged, in the order of their paths."""
        return [cls(path) for path in _folders_in(parent, at_any_depth) if looks_like_a_run(path)]

    @cached_property
    def manifest(self) -> Manifest:
        """Return the record of how the run was made, with the hash of each of its files."""
        try:
            content = (self.path / MANIFEST).read_bytes()
        except PermissionError:
            raise ConfigError(
                f"{self.path} is closed to you. A run is open to its owner and its group alone."
            ) from None
        except OSError:
            raise ConfigError(f"{self.path} is not a finished run: it has no {MANIFEST}.") from None
        return self._validated(Manifest, MANIFEST, self._parsed(MANIFEST, content))

    @property
    def has_manifest(self) -> bool:
        """Return whether the manifest is there and can be read."""
        try:
            return self.manifest is not None
        except ConfigError:
            return False

    @cached_property
    def results(self) -> Results:
        """Return the run's results."""
        return self.record(formats.Results, RESULTS)

    @cached_property
    def config(self) -> Config:
        """Return the run's config, with every default filled in."""
        return self.record(formats.Config, CONFIG)

    @property
    def as_stored(self) -> OldRun:
        """Return the run's files as the migration reads them."""
        return OldRun(self.manifest.hashes, self.read, self.arrays)

    def read(self, name: str) -> bytes:
        """Return the bytes of a file of the run, which must have the hash in the manifest."""
        expected_hash = self.manifest.hashes.get(name)
        content = b""
        if expected_hash and is_inside(name):
            with suppress(OSError):
                content = (self.path / name).read_bytes()
        if hashing.of_bytes(content) != expected_hash:
            raise ConfigError(f"{self.path / name} is missing or has changed. Run `xaudit verify`.")
        return content

    def tree(self, name: str) -> dict[str, Any]:
        """Return the content of a JSON file of the run, in the current format."""
        if self.manifest.format == FORMAT:
            return self._parsed(name, self.read(name))
        tree = {} if name in migrate.NEW_FILES else self._parsed(name, self.read(name))
        migrate.upgrade(name, tree, self.as_stored)
        return tree

    def record(self, kind: type[Stored], name: str) -> Stored:
        """Return a JSON file of the run as a record of the current format."""
        return self._validated(kind, name, self.tree(name))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """Return the arrays in an .npz file of the run, by name."""
        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as archive:
            return dict(archive)

    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        """Return, for each fitted model, the arrays that the run stores for its test rows."""
        return {
            name: self.arrays(f"models/{model.file}.test.npz")
            for name, model in self.results.models.items()
            if model.fit
        }

    def branding(self) -> dict[str, bytes]:
        """Return the run's copies of the logo and the templates, by file name."""
        names = [name for name in self.manifest.hashes if name.startswith("branding/")]
        return {name: self.read(name) for name in names}

    def source(self, overrides: Iterable[str]) -> Source:
        """Return the config as it was stated, with `KEY=VALUE` overrides, to be checked anew."""
        tree = stored_config.starting_point(self.tree(stored_config.STATED), self.config)
        source = Source(tree, str(self.path / CONFIG), self.path.absolute())
        for assignment in overrides:
            source.override(assignment)
        return source

    def check_intact(self) -> None:
        """Raise a ConfigError if a file that the manifest lists is missing or has changed."""
        for name in self.manifest.hashes:
            self.read(name)

    def check_outside(self, out: Path) -> None:
        """Raise a ConfigError unless `out` is free and lies outside the run."""
        if out.resolve().is_relative_to(self.path.resolve()):
            raise ConfigError(
                f"{out} is inside the run, which must stay as it is. Choose another --out."
            )
        run_folder.check_free(out)

    def may_monitor(self, audit: str, if_unknown: bool = True) -> bool:
        """Return whether this run, which may be damaged, monitors an audit.

        `audit` is the hash of the audit's manifest. A monitoring run names it in its manifest and
        in its results, so either will do. If neither can be read, the answer is `if_unknown`.
        """
        named = []
        if self.has_manifest:
            named.append(self.manifest.inputs.get("run"))
        if named not in ([None], [audit]):
            with suppress(OSError, ValueError, AttributeError):
                results = json.loads((self.path / RESULTS).read_bytes())
                named.append(results.get("monitoring", {}).get("run"))
        return audit in named if named else if_unknown

    def _parsed(self, name: str, content: bytes) -> dict[str, Any]:
        """Return the content of a JSON file, unless a later version has written it."""
        try:
            tree = json.loads(content)
        except ValueError:
            raise self._damaged(name) from None
        if not isinstance(tree, dict):
            raise self._damaged(name)
        stored_format = tree.get("format")
        if isinstance(stored_format, int) and stored_format > FORMAT:
            raise ConfigError(
                f"{self.path / name} has format {stored_format}. Upgrade xaudit to read it."
            )
        return tree

    def _validated(self, kind: type[Stored], name: str, tree: dict[str, Any]) -> Stored:
        try:
            return kind.model_validate(tree)
        except ValidationError:
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> ConfigError:
        return ConfigError(f"{self.path / name} is damaged.")


def closed_folders(parent: Path, at_any_depth: bool = False) -> list[Path]:
    """Return the folders in `parent` that are closed to this user, and so may be runs."""
    return [path for path in _folders_in(parent, at_any_depth) if is_closed(path)]


def _folders_in(parent: Path, at_any_depth: bool) -> list[Path]:
    """Return the folders in `parent` that are not hidden. At any depth, `parent` is one of them."""
    if not at_any_depth:
        return sorted(parent.glob("[!.]*/"))
    folders = [parent]
    for folder, subfolders, _ in os.walk(parent):
        # The walk descends only into what is left in this list.
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        folders += [Path(folder, name) for name in subfolders]
    return sorted(folders)


def looks_like_a_run(path: Path) -> bool:
    """Return whether a folder has two of a run's files, or a manifest that xaudit wrote.

    So a damaged run is still seen, and another program's manifest.json is not taken for one.
    """
    # Unlike Path.is_file, this does not raise an error in a closed folder.
    present = [name for name in _FILES_OF_EVERY_RUN if os.path.isfile(path / name)]  # noqa: PTH113
    return len(present) > 1 or (present == [MANIFEST] and RunFolder(path).has_manifest)


def is_closed(path: Path) -> bool:
    """Return whether a folder is closed to this user, and so may be another user's run."""
    is_the_systems = path.name == "lost+found"
    return path.is_dir() and not is_the_systems and not os.access(path, os.R_OK | os.X_OK)


def is_inside(name: str) -> bool:
    """Return whether a file name in a manifest stays within the run's folder."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts

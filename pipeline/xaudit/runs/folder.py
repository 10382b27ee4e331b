"""A finished run, read back without pickles and checked against its manifest."""

import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from xaudit.config.source import Source
from xaudit.errors import ConfigError
from xaudit.records import FORMAT
from xaudit.runs import formats, migrate
from xaudit.runs.migrate.old_run import OldRun
from xaudit.schema.config import Config
from xaudit.schema.manifest import Manifest
from xaudit.schema.results import Results
from xaudit.store import hashing, run_folder

MANIFEST, RESULTS, CONFIG, ROWS = "manifest.json", "results.json", "config.json", "models/rows.npz"
FRAME, QUERY = "dataframe.parquet", "query.parquet"  # the data of a run that had no file
REMEDY = "remedy.json"  # in the audit of a recommendation
_OWN_FILES = (MANIFEST, RESULTS, "report.eml")
Stored = TypeVar("Stored", bound=BaseModel)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @cached_property
    def manifest(self) -> Manifest:
        try:
            return self._parse(Manifest, MANIFEST, (self.path / MANIFEST).read_bytes())
        except PermissionError:
            raise ConfigError(
                f"{self.path} is closed to you. A run is open to its owner and its group alone."
            ) from None
        except OSError:
            raise ConfigError(f"{self.path} is not a finished run: it has no {MANIFEST}.") from None

    @cached_property
    def results(self) -> Results:
        return self.record(formats.Results, RESULTS)

    @cached_property
    def config(self) -> Config:
        return self.record(formats.Config, CONFIG)

    @property
    def as_stored(self) -> OldRun:
        """Return the run's files as the migration reads them."""
        return OldRun(self.manifest.hashes, self.read, self.arrays)

    def record(self, kind: type[Stored], name: str) -> Stored:
        """Return a JSON file of the run as a record of the current format."""
        return self._parse(kind, name, self.read(name))

    def tree(self, name: str) -> dict[str, Any]:
        """Return the content of a JSON file of the run, in the current format."""
        return self._upgraded(name, self.read(name))

    def read(self, name: str) -> bytes:
        """A file of the run, which must still be what the manifest says."""
        expected = self.manifest.hashes.get(name)
        try:
            content = (self.path / name).read_bytes() if expected and is_inside(name) else b""
        except OSError:
            content = b""
        if hashing.of_bytes(content) != expected:
            raise ConfigError(f"{self.path / name} is missing or has changed. Run `xaudit verify`.")
        return content

    def check_intact(self) -> None:
        """Raise a ConfigError if a file that the manifest lists is missing or has changed."""
        for name in self.manifest.hashes:
            self.read(name)

    def may_monitor(self, audit: str, if_unknown: bool = True) -> bool:
        """Return whether this run, which may be damaged, monitors an audit.

        `audit` is the hash of the audit's manifest. A monitoring run names it in its manifest and
        in its results, so either will do. If neither can be read, the answer is `if_unknown`.
        """
        named = []
        with suppress(ConfigError):
            named.append(self.manifest.inputs.get("run"))
        if named not in ([None], [audit]):
            with suppress(OSError, ValueError, AttributeError):
                results = json.loads((self.path / RESULTS).read_bytes())
                named.append(results.get("monitoring", {}).get("run"))
        return audit in named if named else if_unknown

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as archive:
            return dict(archive)

    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        fitted = {name: model.file for name, model in self.results.models.items() if model.fit}
        return {name: self.arrays(f"models/{stem}.test.npz") for name, stem in fitted.items()}

    def branding(self) -> dict[str, bytes]:
        return {
            name: self.read(name) for name in self.manifest.hashes if name.startswith("branding/")
        }

    def source(self, overrides: Iterable[str]) -> Source:
        """Its config, to be changed and checked anew."""
        source = Source(self.tree(CONFIG), str(self.path / CONFIG), self.path.absolute())
        for assignment in overrides:
            source.override(assignment)
        return source

    def check_outside(self, out: Path) -> None:
        if out.resolve().is_relative_to(self.path.resolve()):
            raise ConfigError(
                f"{out} is inside the run, which must stay as it is. Choose another --out."
            )
        run_folder.check_free(out)

    def _parse(self, kind: type[Stored], name: str, content: bytes) -> Stored:
        try:
            return kind.model_validate(self._upgraded(name, content))
        except ValidationError:
            raise self._damaged(name) from None

    def _upgraded(self, name: str, content: bytes) -> dict[str, Any]:
        """Parse a JSON file of the run, and return it in the current format."""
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
        if name != MANIFEST and self.manifest.format == 1:
            migrate.upgrade(name, tree, self.as_stored)
        return tree

    def _damaged(self, name: str) -> ConfigError:
        return ConfigError(f"{self.path / name} is damaged.")


def readable_manifests(parent: Path) -> Iterator[tuple[Path, Manifest]]:
    """Yield the folder and the manifest of each run that lies directly in `parent`."""
    for path in sorted(parent.glob(f"[!.]*/{MANIFEST}")):
        try:
            yield path.parent, RunFolder(path.parent).manifest
        except ConfigError:  # It is damaged, or another program's.
            continue


def looks_like_a_run(path: Path) -> bool:
    """Return whether a folder has two of a run's own files, so that a damaged run is still seen."""
    return sum(os.path.isfile(path / name) for name in _OWN_FILES) > 1  # noqa: PTH113 (it never raises)


def is_closed(path: Path) -> bool:
    """Return whether a folder is closed to this user, and so may be another user's run."""
    is_the_systems = path.name == "lost+found"
    return path.is_dir() and not is_the_systems and not os.access(path, os.R_OK | os.X_OK)


def is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts

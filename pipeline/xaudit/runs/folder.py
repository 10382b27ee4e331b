"""Finds finished runs, and reads their files.

A run is a folder with a manifest, which lists the SHA-256 of every other file in it. Each file is
checked against that hash as it is read, and the files of an older format are migrated in memory.
Nothing here unpickles anything, so it is safe to read a run that someone else has made.

The folder is written by `core/store/run_folder.py`. docs/formats.md lists its files.
"""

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
EMAIL = "report.eml"
ROWS = "models/rows.npz"  # These are the rows that the models may have learnt from.
FRAME = "dataframe.parquet"  # This is the data of a run that was given a data frame.
TEST_FRAME = "dataframe.test.parquet"  # This is its test set, if that was given as another.
QUERY = "query.parquet"  # This is the data of a run that queried a database.
REMEDY = "remedy.json"  # Only a folder that `xaudit remedy` wrote has this file.
_FILES_OF_EVERY_RUN = (MANIFEST, RESULTS, EMAIL)

StoredRecord = TypeVar("StoredRecord", bound=BaseModel)


@dataclass(frozen=True)
class RunFolder:
    """The folder of a run, whose files are read when they are first asked for.

    Asking for a file that is missing, altered or damaged raises a ConfigError.
    """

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
        return self._validate(Manifest, MANIFEST, self._parse(MANIFEST, content))

    @property
    def has_manifest(self) -> bool:
        """Return whether the manifest is there and can be read."""
        try:
            return self.manifest is not None
        except ConfigError:
            return False

    @property
    def manifest_hash(self) -> str:
        """Return the manifest's SHA-256, by which sign-offs and monitoring runs name this run."""
        return hashing.of_file(self.path / MANIFEST)

    @property
    def day(self) -> str:
        """Return the day on which the run started, in UTC, as in "2027-03-31"."""
        return self.manifest.started.partition("T")[0]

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
        """Return access to the run's files without any migration, for the migration's own use."""
        return OldRun(self.manifest.hashes, self.read, self._stored_arrays)

    def read(self, name: str) -> bytes:
        """Return the bytes of a file of the run, which must have the hash in the manifest.

        Here and below, `name` is the file's path within the run, such as "models/rows.npz".
        """
        expected_hash = self.manifest.hashes.get(name)
        if expected_hash and stays_inside(name):
            with suppress(OSError):
                content = (self.path / name).read_bytes()
                if hashing.of_bytes(content) == expected_hash:
                    return content
        raise ConfigError(f"{self.path / name} is missing or has changed. Run `xaudit verify`.")

    def tree(self, name: str) -> dict[str, Any]:
        """Return the parsed content of a JSON file of the run, in the current format."""
        if self.manifest.format == FORMAT:
            return self._parse(name, self.read(name))
        tree = {} if name in migrate.NEW_FILES else self._parse(name, self.read(name))
        migrate.upgrade(name, tree, self.as_stored)
        return tree

    def record(self, record_type: type[StoredRecord], name: str) -> StoredRecord:
        """Return a JSON file of the run as a validated record of the current format."""
        return self._validate(record_type, name, self.tree(name))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """Return the arrays in an .npz file of the run by their names, in the current format."""
        arrays = self._stored_arrays(name)
        if self.manifest.format != FORMAT:
            migrate.upgrade(name, arrays, self.as_stored)
        return arrays

    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        """Return the arrays about the test set for each fitted model, by the model's name.

        `pairing.ScoredRows.from_arrays` describes them.
        """
        return {
            name: self.arrays(scores_file(model.file))
            for name, model in self.results.models.items()
            if model.fit
        }

    def branding(self) -> dict[str, bytes]:
        """Return the run's copies of the logo and the templates, by file name."""
        names = [name for name in self.manifest.hashes if name.startswith("branding/")]
        return {name: self.read(name) for name in names}

    def source(self, overrides: Iterable[str]) -> Source:
        """Return the run's config as it was stated, with `KEY=VALUE` overrides, unvalidated.

        A registered model is named by the version that was audited, since its alias may have moved.
        """
        tree = stored_config.starting_point(self.tree(stored_config.STATED), self.config)
        for name, settings in self.config.models.items():
            model = self.results.models.get(name) if settings.registered else None
            if model and model.fit:
                tree["models"][name]["path"] = model.fit.card.registered
        source = Source(tree, str(self.path / CONFIG), self.path.absolute())
        for assignment in overrides:
            source.override(assignment)
        return source

    def check_intact(self) -> None:
        """Raise a ConfigError if a file that the manifest lists is missing or has changed."""
        for name in self.manifest.hashes:
            self.read(name)

    def check_outside(self, out: Path) -> None:
        """Raise a ConfigError unless the output folder `out` is free and lies outside the run."""
        self.refuse_inside(out)
        run_folder.check_free(out)

    def refuse_inside(self, out: Path) -> None:
        """Raise a ConfigError if the output folder `out` lies inside the run."""
        if out.resolve().is_relative_to(self.path.resolve()):
            raise ConfigError(
                f"{out} is inside the run, which must stay as it is. Choose another --out."
            )

    def may_monitor(self, audit_hash: str, if_unknown: bool = True) -> bool:
        """Return whether this run, which may be damaged, monitors the audit with this hash.

        A monitoring run has the hash of its audit's manifest both in its own manifest and in its
        results, so either file will do. If neither can be read, the answer is `if_unknown`.
        """
        answer = if_unknown
        if self.has_manifest:
            named_audit = self.manifest.inputs.get("run")
            if named_audit is None:  # This run is itself an audit.
                return False
            if named_audit == audit_hash:
                return True
            answer = False  # The manifest may be the damaged file, so the results are asked too.
        try:
            results = json.loads((self.path / RESULTS).read_bytes())
            return bool(results.get("monitoring", {}).get("run") == audit_hash)
        except (OSError, ValueError, AttributeError):
            return answer

    def _stored_arrays(self, name: str) -> dict[str, np.ndarray]:
        """Return the arrays in an .npz file of the run, as they were written."""
        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as archive:
            return dict(archive)

    def _parse(self, name: str, content: bytes) -> dict[str, Any]:
        """Return the content of a JSON file, and refuse one that a later version has written."""
        try:
            tree = json.loads(content)
        except ValueError:
            raise self._damage_error(name) from None
        if not isinstance(tree, dict):
            raise self._damage_error(name)
        stored_format = tree.get("format")
        if isinstance(stored_format, int) and stored_format > FORMAT:
            raise ConfigError(
                f"{self.path / name} has format {stored_format}. Upgrade xaudit to read it."
            )
        return tree

    def _validate(
        self, record_type: type[StoredRecord], name: str, tree: dict[str, Any]
    ) -> StoredRecord:
        """Return the parsed content of the file `name` as a record."""
        try:
            return record_type.model_validate(tree)
        except ValidationError:
            raise self._damage_error(name) from None

    def _damage_error(self, name: str) -> ConfigError:
        return ConfigError(f"{self.path / name} is damaged.")


def scores_file(stem: str) -> str:
    """Return the name of the file with a model's test predictions. `stem` is its file stem."""
    return f"models/{stem}.test.npz"


def looks_like_a_run(path: Path) -> bool:
    """Return whether a folder has two of the files of every run, or a manifest that xaudit wrote.

    By this rule a damaged run still counts as a run, and another program's manifest.json does not.
    """
    # Unlike Path.is_file, os.path.isfile raises no error in a folder that the user may not open.
    present = [name for name in _FILES_OF_EVERY_RUN if os.path.isfile(path / name)]  # noqa: PTH113
    if present == [MANIFEST]:
        return RunFolder(path).has_manifest
    return len(present) >= 2


def closed_folders(parent: Path, at_any_depth: bool = False) -> list[Path]:
    """Return the folders in `parent` that this user may not open. They may be others' runs."""
    return [path for path in _folders_in(parent, at_any_depth) if _is_closed(path)]


def stays_inside(name: str) -> bool:
    """Return whether a file name in a manifest stays within the run's folder."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _is_closed(path: Path) -> bool:
    """Return whether a path is a folder that this user may not open, and that may be a run."""
    if path.name == "lost+found":  # The file system keeps this folder, which only root may open.
        return False
    return path.is_dir() and not os.access(path, os.R_OK | os.X_OK)


def _folders_in(parent: Path, at_any_depth: bool) -> list[Path]:
    """Return the folders in `parent` that are not hidden.

    With `at_any_depth`, the list also has their subfolders, and `parent` itself.
    """
    if not at_any_depth:
        return sorted(parent.glob("[!.]*/"))
    folders = [parent]
    for folder, subfolders, _ in os.walk(parent):
        # The walk descends only into what is left in this list.
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        folders += [Path(folder, name) for name in subfolders]
    return sorted(folders)

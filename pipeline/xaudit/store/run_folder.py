"""A run's folder: written whole or not at all, never overwritten, and read back without pickles."""

import io
import json
import os
import re
import shutil
import time
import unicodedata
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from xaudit.config.schema import Config
from xaudit.errors import ConfigError, StorageError
from xaudit.results.manifest import Manifest
from xaudit.results.run import Results
from xaudit.store import hashing

MANIFEST, RESULTS, CONFIG, ROWS = "manifest.json", "results.json", "config.json", "models/rows.npz"
MODEL_SUFFIXES = {"lightgbm": "txt", "xgboost": "json", "sklearn": "joblib"}
FORMAT = 1
_ABANDONED_AFTER_SECONDS = 86_400
Stored = TypeVar("Stored", bound=BaseModel)


def file_stems(names: Iterable[str]) -> list[str]:
    """Safe, distinct file names, also where the file system ignores letter case."""
    taken, stems = {"index", "deployment", "rows"}, []
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = base = re.sub(r"[^A-Za-z0-9_-]+", "-", plain)[:60].strip("-") or "model"
        number = 1
        while stem.lower() in taken:
            number += 1
            stem = f"{base}-{number}"
        taken.add(stem.lower())
        stems.append(stem)
    return stems


def check_free(folder: Path) -> None:
    """Refuse before any work what could not be written after it."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ConfigError(
                f"{folder} is not empty, and a run is never overwritten. Choose another --out."
            )
        if folder.exists() and (folder.samefile(Path.cwd()) or os.path.ismount(folder)):
            raise ConfigError(f"{folder} cannot be replaced. Choose a folder inside it as --out.")
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot use the folder {folder}: {error.strerror}.") from None
    if not os.access(folder.absolute().parent, os.W_OK):
        raise StorageError(f"Cannot write to {folder.absolute().parent}.")


def write(folder: Path, files: Mapping[str, bytes], number_if_taken: bool = False) -> Path:
    """Builds the folder under a hidden name and renames it, so it never exists half-written."""
    folder = folder.resolve()
    staging = folder.parent / f".{uuid.uuid4().hex}.xaudit-partial"
    try:
        for old in folder.parent.glob(".*.xaudit-partial"):
            if _abandoned(old):
                shutil.rmtree(old, ignore_errors=True)
        for name, content in files.items():
            part = staging / f"{name}.part"
            part.parent.mkdir(parents=True, exist_ok=True)
            with part.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in files:  # last, so that what a killed run leaves has no report in it
            (staging / f"{name}.part").rename(staging / name)
        return _publish(staging, folder, number_if_taken)
    except OSError as error:
        raise StorageError(
            f"Cannot write {folder}: {error.strerror}. Nothing was written; finished stages are "
            "in the cache."
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _abandoned(staging: Path) -> bool:
    try:
        return time.time() - staging.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    except FileNotFoundError:  # another run has just published it
        return False


def _publish(staging: Path, folder: Path, number_if_taken: bool) -> Path:
    target, number = folder, 1
    while True:
        try:
            return staging.rename(target)
        except OSError:
            if not (number_if_taken and target.exists()):
                raise
        number += 1
        target = folder.with_name(f"{folder.name}-{number}")


def npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @cached_property
    def manifest(self) -> Manifest:
        try:
            return self._parse(Manifest, MANIFEST, (self.path / MANIFEST).read_bytes())
        except OSError:
            raise ConfigError(f"{self.path} is not a finished run: it has no {MANIFEST}.") from None

    @cached_property
    def results(self) -> Results:
        return self._parse(Results, RESULTS, self.read(RESULTS))

    @cached_property
    def config(self) -> Config:
        return self._parse(Config, CONFIG, self.read(CONFIG))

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

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(io.BytesIO(self.read(name)), allow_pickle=False) as archive:
            return dict(archive)

    def scores(self) -> dict[str, dict[str, np.ndarray]]:
        fitted = {name: model.file for name, model in self.results.models.items() if model.fit}
        return {name: self.arrays(f"models/{stem}.test.npz") for name, stem in fitted.items()}

    def _parse(self, kind: type[Stored], name: str, content: bytes) -> Stored:
        try:
            tree = json.loads(content)
            if (
                isinstance(tree, dict)
                and isinstance(found := tree.get("format"), int)
                and found > FORMAT
            ):
                raise ConfigError(
                    f"{self.path / name} has format {found}. Upgrade xaudit to read it."
                )
            return kind.model_validate(tree)
        except (ValueError, ValidationError):
            raise ConfigError(f"{self.path / name} is damaged.") from None


def is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts

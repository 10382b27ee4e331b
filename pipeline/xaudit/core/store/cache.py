"""The cache of stages' results, which several runs may use at the same time.

An entry's key is a hash of all that its content depends on, so an entry never goes stale. Each is
one uncompressed .npz file, which is written under a temporary name and then renamed.
"""

import os
import time
import uuid
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaudit.core.store import hashing, private, user_folders

Arrays = dict[str, np.ndarray]
_SECONDS_PER_DAY = 86_400
_ABANDONED_AFTER_SECONDS = _SECONDS_PER_DAY


def key_of(*inputs: object) -> str:
    """Return the key of a result that depends on these inputs, our code and the libraries."""
    return hashing.of_values(hashing.of_code(), hashing.versions(), inputs)


def pack(content: bytes) -> np.ndarray:
    """Return bytes as an array, which an entry can hold."""
    return np.frombuffer(content, np.uint8)


@dataclass(frozen=True)
class Usage:
    """A number of entries, and their size in bytes."""

    entries: int
    size: int


class _CachedFile(NamedTuple):
    path: Path
    status: os.stat_result


class Cache:
    """A folder of entries. Each is some named arrays, stored under the key of what made them."""

    def __init__(self, folder: Path, is_personal: bool = False) -> None:
        self.folder = folder
        self.is_personal = is_personal  # The default folder is closed even to the user's group.

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None) -> "Cache":
        """Return the cache in this folder, or else in $XAUDIT_CACHE, or else the user's own."""
        if named := folder or os.environ.get("XAUDIT_CACHE"):
            return cls(Path(named))
        return cls(user_folders.cache_home() / "xaudit", is_personal=True)

    def get(self, key: str) -> Arrays | None:
        """Return the entry, or None if it is absent or damaged."""
        path = self._path(key)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            # A zip file's checksums do not cover its list of members, so the entry holds a copy.
            listed_contents = arrays.pop("_contents").tolist()
            if listed_contents != [key, *arrays]:
                return None
        except (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None
        with suppress(OSError):
            os.utime(path)  # Pruning goes by the time of last use.
        return arrays

    def put(self, key: str, arrays: Arrays) -> None:
        """Store the arrays in a private file, since they may be whole rows."""
        if self.is_personal:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        else:
            private.create_folder(self.folder)
        temporary = self.folder / f"{uuid.uuid4().hex}.xaudit-partial"
        try:
            with private.create_file(temporary) as file:
                np.savez(file, allow_pickle=False, _contents=np.array([key, *arrays]), **arrays)
            temporary.replace(self._path(key))
        finally:
            temporary.unlink(missing_ok=True)

    def usage(self) -> Usage:
        """Return how much the cache holds."""
        sizes = [status.st_size for _, status in self._listing("*.xaudit.npz")]
        return Usage(len(sizes), sum(sizes))

    def prune(self, max_size: float, max_days: float = float("inf")) -> Usage:
        """Remove the least recently used entries until the rest fit, and return how much went.

        `max_size` is in bytes. Entries that were not used for `max_days` go in any case.
        """
        now = time.time()
        for path, status in self._listing("*.xaudit-partial"):
            if now - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink(missing_ok=True)
        entries = self._listing("*.xaudit.npz")
        newest_first = sorted(entries, key=lambda file: file.status.st_mtime, reverse=True)
        size_so_far = 0
        removed_sizes = []
        for path, status in newest_first:
            size_so_far += status.st_size
            if size_so_far > max_size or now - status.st_mtime >= max_days * _SECONDS_PER_DAY:
                path.unlink(missing_ok=True)
                removed_sizes.append(status.st_size)
        return Usage(len(removed_sizes), sum(removed_sizes))

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.xaudit.npz"

    def _listing(self, pattern: str) -> list[_CachedFile]:
        """Return the files whose names match, each with its status."""
        files = []
        for path in self.folder.glob(pattern):
            with suppress(FileNotFoundError):  # Another run may prune at the same time.
                files.append(_CachedFile(path, path.stat()))
        return files

"""A content-addressed store: one uncompressed .npz per entry, written by rename."""

import os
import time
import uuid
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xaudit.store import hashing, private

Arrays = dict[str, np.ndarray]
_ABANDONED_AFTER_SECONDS = 86_400


def key_of(*inputs: object) -> str:
    """The key of a result that these inputs, our code and the libraries decide."""
    return hashing.of_values(hashing.of_code(), hashing.versions(), inputs)


def pack(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)


def _personal_folder() -> Path:
    """Return the default folder, which is not shared even with the user's group."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xaudit")


@dataclass(frozen=True)
class Usage:
    entries: int
    size: int


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None) -> "Cache":
        return cls(Path(folder or os.environ.get("XAUDIT_CACHE") or _personal_folder()))

    def get(self, key: str) -> Arrays | None:
        """The entry, or None if it is absent or fails its checksums."""
        path = self._path(key)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            if arrays.pop("_contents").tolist() != [key, *arrays]:
                return None
        except (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile):
            return None
        with suppress(OSError):
            os.utime(path)  # pruning goes by last use
        return arrays

    def put(self, key: str, arrays: Arrays) -> None:
        """Store the arrays in a private file, since they may be whole rows."""
        if self.folder == _personal_folder():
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
        sizes = [status.st_size for _, status in self._listing("*.xaudit.npz")]
        return Usage(len(sizes), sum(sizes))

    def prune(self, max_size: float, max_days: float = float("inf")) -> Usage:
        """Remove the least recently used entries until the rest fit. Returns what went."""
        now = time.time()
        for path, status in self._listing("*.xaudit-partial"):
            if now - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink(missing_ok=True)
        total, removed = 0, []
        for path, status in sorted(self._listing("*.xaudit.npz"), key=lambda e: -e[1].st_mtime):
            total += status.st_size
            if total > max_size or now - status.st_mtime >= max_days * 86_400:
                path.unlink(missing_ok=True)
                removed.append(status.st_size)
        return Usage(len(removed), sum(removed))

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.xaudit.npz"

    def _listing(self, pattern: str) -> list[tuple[Path, os.stat_result]]:
        found = []
        for path in self.folder.glob(pattern):
            with suppress(FileNotFoundError):  # another run may prune at the same time
                found.append((path, path.stat()))
        return found

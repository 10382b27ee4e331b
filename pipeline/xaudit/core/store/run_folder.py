"""Writes a run's folder whole or not at all, and never over another.

The files go into a hidden staging folder beside it, which is renamed once they are all on disk.
"""

import io
import os
import re
import shutil
import time
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from xaudit.core.errors import ConfigError, FolderTaken, StorageError
from xaudit.core.store import private

_ABANDONED_AFTER_SECONDS = 86_400
_RESERVED_STEMS = {"index", "deployment", "rows"}  # A run has files of its own by these names.


def file_stems(names: Iterable[str]) -> list[str]:
    """Return a safe file name for each name. They differ even where letter case is ignored."""
    taken = set(_RESERVED_STEMS)
    stems = []
    for name in names:
        ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        base = re.sub(r"[^A-Za-z0-9_-]+", "-", ascii_name)[:60].strip("-") or "model"
        stem = base
        number = 1
        while stem.lower() in taken:
            number += 1
            stem = f"{base}-{number}"
        taken.add(stem.lower())
        stems.append(stem)
    return stems


def check_free(folder: Path) -> None:
    """Raise an error unless a run can be written to this folder, so that no work is wasted."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise FolderTaken(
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
    """Write the files to a private folder, and return its path.

    It is built under a hidden name and renamed, so it never exists half-written. With
    `number_if_taken`, a name that is taken gets a suffix such as "-2".
    """
    folder = folder.resolve()
    staging = folder.parent / f".{uuid.uuid4().hex}.xaudit-partial"
    try:
        for old in folder.parent.glob(".*.xaudit-partial"):
            if _is_abandoned(old):
                shutil.rmtree(old, ignore_errors=True)
        _create_staging(staging, folder)
        for name, content in files.items():
            part = staging / f"{name}.part"
            private.create_folder(part.parent)
            with private.create_file(part) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        # The files get their names last, so that what a killed run leaves has no report in it.
        for name in files:
            (staging / f"{name}.part").rename(staging / name)
        return _publish(staging, folder, number_if_taken)
    except OSError as error:
        raise StorageError(
            f"Cannot write {folder}: {error.strerror}. Nothing was written; finished stages are "
            "in the cache."
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _create_staging(staging: Path, folder: Path) -> None:
    """Create the private folder that will take the place of `folder`.

    An empty `folder` may have been prepared for a team. A folder that is made inside it inherits
    its group and its default ACL, and keeps them when it is moved out.
    """
    is_usable = folder.is_dir() and os.access(folder, os.R_OK | os.W_OK)
    if not is_usable or any(folder.iterdir()):
        private.create_folder(staging)
        return
    inside = folder / staging.name
    inside.mkdir(folder.stat().st_mode & private.FOLDER_MODE)
    inside.rename(staging)


def replace_file(path: Path, content: bytes, is_private: bool = False) -> None:
    """Write a file so that a reader sees the old one or the new one, and never a part."""
    with replacing(path, is_private) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, is_private: bool = False) -> Iterator[IO[bytes]]:
    """Yield a new file, which takes the place of `path` only if the block ends without an error."""
    staging = path.with_name(f".{uuid.uuid4().hex}.xaudit-partial")
    try:
        path.absolute().parent.mkdir(parents=True, exist_ok=True)
        with private.create_file(staging) if is_private else staging.open("xb") as file:
            yield file
        staging.replace(path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            staging.unlink()


def _is_abandoned(staging: Path) -> bool:
    """Return whether a staging folder is so old that the run which made it must have died."""
    try:
        return time.time() - staging.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    except FileNotFoundError:  # Another run has just published it.
        return False


def _publish(staging: Path, folder: Path, number_if_taken: bool) -> Path:
    """Rename the staging folder to `folder`, or to a numbered variant, and return the new path."""
    target = folder
    number = 1
    while True:
        try:
            return staging.rename(target)
        except OSError:
            if not (number_if_taken and target.exists()):
                raise
        number += 1
        target = folder.with_name(f"{folder.name}-{number}")


def npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return the arrays as an .npz file that needs no pickle to be read."""
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()

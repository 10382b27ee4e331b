"""Finds the folder in which a user's caches lie, also if that user's home folder is read-only."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_PRIVATE_MODE = 0o700


def cache_home() -> Path:
    """Return the user's cache folder, or a private one in the temporary folder if it is closed."""
    with suppress(RuntimeError):  # A container's user may have no home at all.
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        if _can_write(usual / "xaudit"):
            return usual
    return _stand_in()


def redirect_libraries() -> None:
    """Send numba's and matplotlib's files to the cache folder, if their own places are closed.

    Otherwise they would compile the kernels and list the fonts anew in every run.
    """
    home = cache_home()
    os.environ["XDG_CACHE_HOME"] = str(home)
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
    if not _can_write(Path(settings, "matplotlib")):
        os.environ.setdefault("MPLCONFIGDIR", str(home / "matplotlib"))


def _can_write(folder: Path) -> bool:
    """Return whether files can be made in a folder, which need not exist yet."""
    nearest = next(filter(os.path.exists, [folder, *folder.absolute().parents]))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _stand_in() -> Path:
    """Return a folder that only this user can open, under a name that later runs find again.

    The cache holds code and models, so a folder that someone else has prepared is never used.
    """
    folder = Path(tempfile.gettempdir(), f"xaudit-cache-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(_PRIVATE_MODE)
    status = folder.lstat()
    is_own_folder = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    if is_own_folder and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return folder
    return Path(tempfile.mkdtemp(prefix="xaudit-cache-"))

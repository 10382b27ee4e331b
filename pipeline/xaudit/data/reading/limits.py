"""The limits on the size of a data file, which are checked before the file is held in memory."""

from pathlib import Path

from xaudit.core.errors import DataError

MAX_COLUMNS = 5000
MAX_BYTES = 4 * 2**30
_BYTES_PER_CELL = 8


def check_size(size: int, path: Path) -> None:
    """Raise DataError if the data at `path`, which takes `size` bytes unpacked, is too large."""
    if size > MAX_BYTES:
        raise DataError(
            f"{path.name} (data.path) unpacks to over the limit of {MAX_BYTES / 2**30:g} GiB."
        )


def check_cell_count(cell_count: int, path: Path) -> None:
    """Raise DataError if this many cells would be too large as a matrix of floats."""
    check_size(_BYTES_PER_CELL * cell_count, path)

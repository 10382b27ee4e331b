"""Content hashes of files, settings, our own code and the libraries under it."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic_core import to_json

_PACKAGE = Path(__file__).parents[2]
# The distributions whose version can change a result, and is therefore part of every cache key.
_LIBRARIES = (
    "xaudit", "numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "lightgbm", "xgboost",
    "xgboost-cpu", "numba", "matplotlib", "jinja2", "joblib", "pydantic", "python-calamine",
    "clevercsv", "charset-normalizer", "catboost", "interpret-core",
    "onnxruntime", "skops", "statsmodels",
)  # fmt: skip


def of_bytes(content: bytes) -> str:
    """Return the SHA-256 of the bytes, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def of_file(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_path(path: Path) -> str:
    """Return the hash of a file, or of the names and contents of all files in a folder."""
    if not path.is_dir():
        return of_file(path)
    files = [file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    return _of_files(files, path)


def of_values(*values: object) -> str:
    """Return the hash of JSON-like values, records and settings.

    The order of a mapping's keys counts, since it can decide a tie.
    """
    return of_bytes(to_json(values))


@cache
def of_code() -> str:
    """Return the hash of xaudit's source, which keeps older code's cache entries out of use."""
    return _of_files(_PACKAGE.rglob("*.py"), _PACKAGE)


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python, and of the installed libraries that can affect a result."""
    installed = {"python": platform.python_version()}
    for name in _LIBRARIES:
        for distribution in metadata.distributions(name=name):
            installed.setdefault(name, distribution.version)
    return installed


def _of_files(files: Iterable[Path], folder: Path) -> str:
    """Return the hash of the files' contents, and of their names within the folder."""
    named = [(file.relative_to(folder).as_posix(), of_file(file)) for file in sorted(files)]
    return of_values(named)

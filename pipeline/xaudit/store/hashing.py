"""Content hashes of files, settings, our own code and the libraries under it."""

import hashlib
import platform
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic_core import to_json

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = (
    "xaudit", "numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "lightgbm", "xgboost",
    "xgboost-cpu", "numba", "matplotlib", "jinja2", "joblib", "pydantic", "python-calamine",
    "clevercsv", "charset-normalizer", "catboost", "onnxruntime", "skops", "statsmodels",
)  # fmt: skip


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_path(path: Path) -> str:
    """Of a file, or of all that a folder holds."""
    if not path.is_dir():
        return of_file(path)
    inside = sorted(p for p in path.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    return of_values([(file.relative_to(path).as_posix(), of_file(file)) for file in inside])


def of_values(*values: object) -> str:
    """Hash of JSON-like values, records and settings. Key order counts: it can decide a tie."""
    return of_bytes(to_json(values))


@cache
def of_code() -> str:
    """Any edit to the package changes this, so no stage is ever served from older code."""
    sources = sorted(_PACKAGE.rglob("*.py"))
    return of_values([(path.relative_to(_PACKAGE).as_posix(), of_file(path)) for path in sources])


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found

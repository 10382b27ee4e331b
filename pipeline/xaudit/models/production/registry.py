"""Fetches a model from an MLflow registry, by `models:/NAME@ALIAS` or `models:/NAME/VERSION`.

The model's folder is packed into an archive, which the audit stores. So later commands open the
very version that was audited, whatever has become of the alias or of the registry.

The registry's address may hold a password, so none of MLflow's own messages is quoted.
"""

import io
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing

_ADDRESS = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/@]+)|/(?P<version>\d+))")
_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")


class Fetched(NamedTuple):
    """One version of a registered model."""

    archive: bytes  # its folder, as a zip file
    digest: str  # the hash of that folder


def resolve(address: str) -> str:
    """Return the address of the version that this one stands for today, such as models:/pd/3."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None:
        raise ConfigError("write a registered model as models:/NAME@ALIAS or models:/NAME/VERSION.")
    with _asking_for(address) as mlflow:
        client = mlflow.MlflowClient()
        if parts["alias"]:
            found = client.get_model_version_by_alias(parts["name"], parts["alias"])
        else:
            found = client.get_model_version(parts["name"], parts["version"])
    return f"models:/{parts['name']}/{found.version}"


def fetch(version: str) -> Fetched:
    """Download the version that `resolve` has returned."""
    with tempfile.TemporaryDirectory() as temporary:
        with _asking_for(version) as mlflow:
            folder = Path(mlflow.artifacts.download_artifacts(version, dst_path=temporary))
        # MLflow may add this note of the name and the version, which is no part of the model.
        (folder / "registered_model_meta").unlink(missing_ok=True)
        if not (folder / "MLmodel").is_file():
            raise ConfigError(f"{version} has no MLmodel file, so it is not an MLflow model.")
        return Fetched(_pack(folder), hashing.of_path(folder))


def unpack(archive: bytes) -> "tempfile.TemporaryDirectory[str]":
    """Return a temporary folder with a fetched model's files."""
    folder = tempfile.TemporaryDirectory()
    with zipfile.ZipFile(io.BytesIO(archive)) as packed:
        packed.extractall(folder.name)
    return folder


def _pack(folder: Path) -> bytes:
    """Return a zip file of a folder. It has no times, so the same files give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(folder.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                entry = zipfile.ZipInfo(file.relative_to(folder).as_posix())
                archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()


@contextmanager
def _asking_for(address: str) -> Iterator[Any]:
    """Yield the `mlflow` module, and turn whatever goes wrong in the block into a ConfigError."""
    try:
        import mlflow
    except ImportError:
        raise ConfigError("a registered model needs xaudit's mlflow extra.") from None
    # Without an address, MLflow would create an empty registry in the working folder.
    if not any(map(os.environ.get, _VARIABLES)) and not mlflow.is_tracking_uri_set():
        raise ConfigError(f"set {_VARIABLES[0]} to the address of the registry.")
    try:
        with redirect_stderr(io.StringIO()):  # MLflow draws progress bars and logs its address.
            yield mlflow
    except Exception as error:  # Each kind of store has errors of its own.
        code = getattr(error, "error_code", type(error).__name__)
        if code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise ConfigError(f"the registry has no {address}.") from None
        raise ConfigError(f"the registry could not be asked for {address} ({code}).") from None

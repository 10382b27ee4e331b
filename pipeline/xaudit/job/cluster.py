"""Sends stages to an existing Dask cluster through joblib."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from xaudit.errors import ConfigError
from xaudit.job.workspace import Workspace
from xaudit.store import hashing

_WAIT_SECONDS = 30


@contextmanager
def connected(address: str, workspace: Workspace) -> Iterator[None]:
    """The data goes to each worker once. Workers read and write no files of the run."""
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError("--scheduler needs xaudit's dask extra.") from None
    try:
        client = Client(address, timeout=_WAIT_SECONDS)
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConfigError(f"No Dask cluster with a worker answers at {address}: {error}") from None
    with client:
        # A worker with other code would put its results in the cache under our key.
        for worker, theirs in client.run(_environment, on_error="return").items():
            if theirs != _environment():
                raise ConfigError(
                    f"The worker {worker} has another version of xaudit or its libraries. Install "
                    "the same versions everywhere."
                )
        with parallel_config(backend="dask", client=client, scatter=[workspace]):
            yield


def _environment() -> tuple[str, dict[str, str]]:
    return hashing.of_code(), hashing.versions()

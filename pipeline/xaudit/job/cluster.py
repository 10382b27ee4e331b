"""Sends stages to an existing Dask cluster through joblib."""

import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from xaudit.errors import ConfigError
from xaudit.job.workspace import Workspace
from xaudit.store import hashing

_WAIT_SECONDS = 30


@contextmanager
def connected(address: str, workspace: Workspace) -> Iterator[object]:
    """Gives what stands for the workspace in calls. Workers read and write no files of the run."""
    try:
        from distributed import Client
        from joblib._dask import DaskDistributedBackend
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

        class Backend(DaskDistributedBackend):
            def effective_n_jobs(self, n_jobs: int) -> int:
                """With one worker left, joblib would run the stages here instead."""
                return max(super().effective_n_jobs(n_jobs), 2)

        # Dask drops spare copies of scattered data, and cannot replace the last. A task it can.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = client.submit(pickle.loads, pickle.dumps(workspace), pure=False)
        with parallel_config(backend=Backend(client=client)):
            yield held


def _environment() -> tuple[str, dict[str, str]]:
    return hashing.of_code(), hashing.versions()

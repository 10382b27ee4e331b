"""Computes a stage's function: in this process, or on an existing Dask cluster.

Either way the numeric libraries are held to one thread per stage, so that results do not depend
on the machine. Dask is an optional extra, and is imported only if a cluster is asked for.
"""

import logging
import pickle
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController, threadpool_limits

from xaudit.core.errors import ConfigError, DataError, in_one_line
from xaudit.core.records import Record
from xaudit.core.store.cache import Arrays, pack

log = logging.getLogger("xaudit")
_CLUSTER_WAIT_SECONDS = 30


@dataclass(frozen=True)
class StageOutcome:
    """What came of a stage: its result as a cache entry, or else its error."""

    entry: Arrays = field(default_factory=dict)
    error: str | None = None
    seconds: float = 0


@dataclass(frozen=True)
class Runtime:
    """The software that stages run on."""

    # This imports the numeric libraries. It is called before any stage, so that threads do not race
    # to import them, and because only a loaded library can be limited to one thread.
    load: Callable[[], None]
    # This describes the code and the versions, which every worker of a cluster must share.
    describe: Callable[[], object]


# It takes a stage's function and arguments, and returns when the stage has ended.
ComputeStage = Callable[[Callable, tuple], StageOutcome]


@contextmanager
def started(shared: object, runtime: Runtime, scheduler: str | None) -> Iterator[ComputeStage]:
    """Yield a function that computes stages here, or on the Dask cluster at `scheduler`."""
    runtime.load()
    if scheduler is None:
        with single_threaded():
            yield partial(_compute, runtime.load, shared)
        return
    with _connect(scheduler) as client, warnings.catch_warnings():
        _require_same_software(client, runtime)
        warnings.filterwarnings("ignore", "Sending large graph")
        # Dask cannot restore scattered data when the last worker that holds it dies. It can run a
        # task again, so the shared data is sent as a task.
        shared_on_cluster = client.submit(pickle.loads, pickle.dumps(shared), pure=False)
        yield partial(_compute_on_cluster, client, runtime.load, shared_on_cluster)


def single_threaded() -> AbstractContextManager:
    """Return a context that limits BLAS and OpenMP to one thread, since sums vary with more."""
    return threadpool_limits(1)


def entry_of(result: Record | tuple[Record, Arrays]) -> Arrays:
    """Return a stage's result, which is a record alone or with arrays, as a cache entry."""
    if not isinstance(result, tuple):
        result = (result, {})
    record, arrays = result
    return {"record": pack(record.model_dump_json().encode()), **arrays}


def _connect(scheduler: str) -> Any:
    """Return a Dask client for a cluster that has a worker, or raise ConfigError."""
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError("--scheduler needs xaudit's dask extra.") from None
    try:
        client = Client(scheduler, timeout=_CLUSTER_WAIT_SECONDS)
        client.wait_for_workers(1, timeout=_CLUSTER_WAIT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"No Dask cluster with a worker answers at {scheduler}: {error}"
        ) from None
    return client


def _require_same_software(client: Any, runtime: Runtime) -> None:
    """Refuse a worker with other code, whose results would be cached under the key of ours."""
    for worker, software in client.run(runtime.describe, on_error="return").items():
        if software != runtime.describe():
            raise ConfigError(
                f"The worker {worker} has another version of xaudit, its libraries or your "
                "own code. Install the same versions everywhere."
            )


def _compute_on_cluster(
    client: Any, load: Callable[[], None], shared: object, function: Callable, arguments: tuple
) -> StageOutcome:
    """Have a Dask worker compute the stage, and return its outcome."""
    from distributed import KilledWorker

    began = time.perf_counter()
    task = partial(_compute, load, function=function, arguments=arguments)
    try:
        return client.submit(task, shared, pure=False).result()
    except KilledWorker:
        error = "it ended every worker that tried it"
        return StageOutcome(error=error, seconds=time.perf_counter() - began)


@cache
def _thread_pools(load: Callable[[], None]) -> ThreadpoolController:
    """Load the numeric libraries once, and return the controller of their thread pools."""
    load()
    return ThreadpoolController()


def _compute(
    load: Callable[[], None], shared: object, function: Callable, arguments: tuple
) -> StageOutcome:
    """Call a stage's function, and return its outcome. Only bad data or settings raise."""
    _thread_pools(load).limit(limits=1)  # OpenMP's limit has to be set in each thread.
    began = time.perf_counter()
    try:
        entry = entry_of(function(shared, *arguments))
    except (DataError, ConfigError):
        raise
    except BaseException as error:  # Only this stage fails, and the report says why.
        log.debug("%s", traceback.format_exc())
        return StageOutcome(error=in_one_line(error), seconds=time.perf_counter() - began)
    return StageOutcome(entry, seconds=time.perf_counter() - began)

"""Runs stages: from the cache where it can, and otherwise on workers."""

import importlib
import logging
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from xaudit.errors import ConfigError, DataError, StorageError
from xaudit.job import warm_up
from xaudit.job.progress import Progress
from xaudit.job.workspace import Workspace
from xaudit.results.base import Record
from xaudit.results.manifest import StageTime
from xaudit.store.cache import Arrays, Cache, key_of, pack

log = logging.getLogger("xaudit")
WORK = "xaudit.job.work"  # imports scikit-learn, which a cached run never needs


@dataclass(frozen=True)
class Stage:
    """`function` of job.work is called with the workspace and `arguments`, and returns `record`."""

    name: str
    model: str | None
    function: str
    record: type[Record]
    arguments: tuple = ()

    def key(self, upstream: str) -> str:
        """Covers every argument, so that nothing can decide a result without deciding its key."""
        described = [getattr(argument, "cache_key", argument) for argument in self.arguments]
        return key_of(upstream, self.function, described)


@dataclass(frozen=True)
class Outcome:
    key: str
    record: Any = None
    arrays: Arrays = field(default_factory=dict)
    error: str | None = None


class Runner:
    def __init__(
        self,
        cache: Cache | None,
        force: bool,
        jobs: int,
        progress: Progress,
        scheduler: str | None = None,
    ) -> None:
        self.cache, self.force, self.jobs = cache, force, jobs
        self.progress, self.scheduler = progress, scheduler
        self.times: list[StageTime] = []
        self.resources = ExitStack()
        self.later_needs: list[warm_up.Task] = []  # seen to once a stage has to be computed
        self._started = False
        self._on_cluster: Any = None  # the workspace there

    def run(self, workspace: Workspace, stages: Sequence[Stage]) -> list[Outcome]:
        """The stages must not depend on each other. One that fails does not stop the rest."""
        self.progress.expect(len(stages))
        keys = [stage.key(workspace.key) for stage in stages]
        done: dict[int, tuple[Outcome, StageTime]] = {}
        for at, (stage, key) in enumerate(zip(stages, keys)):
            started = time.perf_counter()
            if (entry := self.recall(key)) is not None:
                outcome = self._open(stage, key, entry)
                done[at] = (
                    outcome,
                    self.report(stage.name, stage.model, time.perf_counter() - started, True),
                )
        pending = [(at, stage) for at, stage in enumerate(stages) if at not in done]
        for at, entry, error, seconds in self._compute(workspace, pending) if pending else []:
            stage, outcome = stages[at], Outcome(keys[at], error=error)
            if entry is not None:
                self.remember(keys[at], entry)
                outcome = self._open(stage, keys[at], entry)
            done[at] = outcome, self.report(stage.name, stage.model, seconds, False, error)
        self.times += [done[at][1] for at in range(len(stages))]
        return [done[at][0] for at in range(len(stages))]

    def recall(self, key: str) -> Arrays | None:
        return None if self.force or self.cache is None else self.cache.get(key)

    def remember(self, key: str, entry: Arrays) -> None:
        if self.cache is None:
            return
        try:
            self.cache.put(key, entry)
        except OSError as error:
            raise StorageError(
                f"Cannot write to the cache {self.cache.folder}: {error.strerror}. Free some "
                "space, run `xaudit cache prune`, or choose another --cache."
            ) from None

    def report(
        self, name: str, model: str | None, seconds: float, cached: bool, error: str | None = None
    ) -> StageTime:
        timing = StageTime(
            name=name, model=model, seconds=round(seconds, 3), cached=cached, error=error
        )
        self.progress.finished(timing)
        return timing

    @staticmethod
    def _open(stage: Stage, key: str, entry: Arrays) -> Outcome:
        """Fresh results pass through their stored form too, so cached ones cannot differ."""
        return Outcome(key, stage.record.model_validate_json(entry["record"].tobytes()), entry)

    def _compute(self, workspace: Workspace, pending: list[tuple[int, Stage]]) -> Iterator[tuple]:
        from joblib import Parallel, delayed

        if self.scheduler and self._on_cluster is None:
            from xaudit.job import cluster

            connection = cluster.connected(self.scheduler, workspace)
            self._on_cluster = self.resources.enter_context(connection)
        space = self._on_cluster if self.scheduler else workspace
        calls = (delayed(_call)(space, at, s.function, s.arguments) for at, s in pending)
        where = {"n_jobs": -1} if self.scheduler else {"n_jobs": self.jobs, "backend": "threading"}
        work = importlib.import_module(WORK)
        if not self._started:
            self.resources.enter_context(single_threaded())
            work.use_one_thread()  # before numba saves and restores the warning filters
            self._started = True
        if self.jobs > 1 and not self.scheduler:
            self.resources.enter_context(warm_up.meanwhile(self.later_needs))
            self.later_needs = []
        yield from Parallel(
            return_as="generator_unordered", batch_size=1, pre_dispatch="all", **where
        )(calls)


@contextmanager
def single_threaded() -> Iterator[None]:
    """BLAS and OpenMP sums depend on their thread count, and results must not."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


def entry_of(record: Record, arrays: Arrays) -> Arrays:
    return {"record": pack(record.model_dump_json().encode()), **arrays}


def _call(workspace: Workspace, at: int, function: str, arguments: tuple) -> tuple:
    work = importlib.import_module(WORK)
    work.use_one_thread()
    started = time.perf_counter()
    try:
        result = getattr(work, function)(workspace, *arguments)
    except (DataError, ConfigError):
        raise
    except Exception as error:  # named in the report and the exit code
        log.debug("%s", traceback.format_exc())
        message = " ".join(f"{type(error).__name__}: {error}".split())[:400]
        return at, None, message, time.perf_counter() - started
    record, arrays = result if isinstance(result, tuple) else (result, {})
    return at, entry_of(record, arrays), None, time.perf_counter() - started

"""The engine, which starts each stage as soon as those that it needs have ended.

A stage is a call of a function whose result is cached by its arguments. The engine takes the result
from the cache if it can, and otherwise has a thread or a Dask cluster compute it. If a stage hangs
or crashes the process, `supervisor` starts the whole run again, and each such start is an attempt.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing.pool import ThreadPool
from queue import Empty, SimpleQueue

from xaudit.core.engine import workers
from xaudit.core.engine.progress import TICK_SECONDS, Progress, StageTime
from xaudit.core.engine.stage import Stage
from xaudit.core.engine.workers import Runtime, StageOutcome
from xaudit.core.errors import Aborted, StorageError
from xaudit.core.store.cache import Arrays, Cache

_STAGES_AT_ONCE_ON_A_CLUSTER = 64


@dataclass(frozen=True)
class Engine:
    """The settings by which stages are taken from the cache or computed, and the means to do it."""

    cache: Cache | None = None
    force: bool = False  # Compute even what is cached.
    jobs: int = 1
    progress: Progress = field(default_factory=Progress)
    scheduler: str | None = None  # the address of a Dask scheduler
    # The supervisor fills these two from earlier attempts, by the stages' titles: the stages that
    # finished, and those that hung or crashed and must not be run again.
    ended: Mapping[str, StageTime] = field(default_factory=dict)
    given_up: Mapping[str, StageOutcome] = field(default_factory=dict)

    def run(self, stages: Sequence[Stage], shared: object, runtime: Runtime) -> None:
        """Fill in each stage's result and time. Each stage's function is first handed `shared`.

        A stage that fails does not stop the rest, unless it raises a DataError or a ConfigError.
        """
        self.progress.expect(len(stages))
        waiting = list(stages)
        with ExitStack() as resources:
            pool = _StagePool(self, shared, runtime, resources)
            while waiting or pool.running:
                unfinished = {*waiting, *pool.running}
                ready = (stage for stage in waiting if unfinished.isdisjoint(stage.needs))
                next_stage = next(ready, None)
                if next_stage:
                    waiting.remove(next_stage)
                    self._start(next_stage, shared, pool)
                else:
                    finished_stage, outcome = pool.wait_for_next()
                    self._end(finished_stage, outcome)

    def run_here(self, stage: Stage, *identity: object) -> None:
        """Run a stage in this thread, without `shared`, and let its errors end the run.

        This is for a stage that reads files. `identity` stands for those files in its cache key.
        """
        self.progress.expect(1)
        if self._end_from_cache(stage, identity):
            return
        started = time.perf_counter()
        with self.required_step(stage.title), workers.single_threaded():
            arguments = stage.arguments() or ()
            result = stage.function(*arguments)
            entry = workers.entry_of(result)
        self._end(stage, StageOutcome(entry, seconds=time.perf_counter() - started))

    @contextmanager
    def required_step(self, title: str) -> Iterator[None]:
        """Let the supervisor watch work without which there can be no report.

        Raises Aborted if the step hung or crashed in an earlier attempt.
        """
        if title in self.given_up:
            raise Aborted(f"The audit failed at its {title} stage: {self.given_up[title].error}.")
        self.progress.started(title)
        try:
            yield
        finally:
            self.progress.returned(title)

    def recall(self, key: str) -> Arrays | None:
        """Return the cache's entry, or None if there is none or everything is computed afresh."""
        if self.force or self.cache is None:
            return None
        return self.cache.get(key)

    def remember(self, key: str, entry: Arrays) -> None:
        """Store the entry if there is a cache. Raise StorageError if it cannot be written."""
        if self.cache is None:
            return
        try:
            self.cache.put(key, entry)
        except OSError as error:
            raise StorageError(
                f"Cannot write to the cache {self.cache.folder}: {error.strerror}. Free some "
                "space, run `xaudit cache prune`, or choose another --cache."
            ) from None

    def _start(self, stage: Stage, shared: object, pool: "_StagePool") -> None:
        """Skip the stage, end it with a known outcome, or else hand it to the pool."""
        arguments = stage.arguments()
        if arguments is None:
            self.progress.expect(-1)
        elif failure := self._known_failure(stage):
            self._end(stage, failure)
        elif not self._end_from_cache(stage, (shared, *arguments)):
            pool.submit(stage, arguments)

    def _known_failure(self, stage: Stage) -> StageOutcome | None:
        """Return the outcome of a stage that is sure to fail, and None for any other."""
        earlier = self.ended.get(stage.title)
        if earlier and earlier.error:
            return StageOutcome(error=earlier.error, seconds=earlier.seconds)
        if stage.basis and stage.basis.time and stage.basis.time.error:
            return StageOutcome(error=f"it needs {stage.basis.name}, which failed")
        return self.given_up.get(stage.title)

    def _end_from_cache(self, stage: Stage, identity: tuple) -> bool:
        """Give the stage its key, end it with the cached result, and return whether there was one.

        What an earlier attempt at this run computed is reused even where the cache is bypassed.
        """
        started = time.perf_counter()
        stage.identify(*identity)
        earlier = self.ended.get(stage.title)
        entry = self.cache.get(stage.key) if earlier and self.cache else None
        if earlier and entry:
            self._end(stage, StageOutcome(entry, seconds=earlier.seconds), cached=True)
            stage.time = earlier
            return True
        entry = None if stage.fresh else self.recall(stage.key)
        if entry:
            seconds = time.perf_counter() - started
            self._end(stage, StageOutcome(entry, seconds=seconds), cached=True)
            return True
        return False

    def _end(self, stage: Stage, outcome: StageOutcome, cached: bool = False) -> None:
        """Record the outcome in the stage, and cache a new result.

        A new result is read back from its stored form, so that it cannot differ from a cached one.
        """
        if outcome.entry:
            if not cached:
                self.remember(stage.key, outcome.entry)
            stage.arrays = dict(outcome.entry)
            record_as_json = stage.arrays.pop("record").tobytes()
            stage.result = stage.record.model_validate_json(record_as_json)
        stage.time = StageTime(
            name=stage.name,
            model=stage.model,
            seconds=round(outcome.seconds, 3),
            cached=cached,
            error=outcome.error,
        )
        self.progress.finished(stage.time)


class _StagePool:
    """The threads that compute stages, or that wait for a cluster to compute them.

    They start with the first stage that is submitted, so a cached run imports no numeric library.
    """

    def __init__(
        self, engine: Engine, shared: object, runtime: Runtime, resources: ExitStack
    ) -> None:
        self.running: set[Stage] = set()
        self._engine = engine
        self._shared = shared
        self._runtime = runtime
        self._resources = resources
        self._finished: SimpleQueue[tuple[Stage, StageOutcome] | BaseException] = SimpleQueue()

    def submit(self, stage: Stage, arguments: tuple) -> None:
        """Start to compute the stage as soon as a thread is free."""
        compute, threads = self._workers
        progress = self._engine.progress

        def work() -> tuple[Stage, StageOutcome]:
            progress.started(stage.title)
            outcome = compute(stage.function, arguments)
            progress.returned(stage.title)
            return stage, outcome

        self.running.add(stage)
        threads.apply_async(work, callback=self._finished.put, error_callback=self._finished.put)

    def wait_for_next(self) -> tuple[Stage, StageOutcome]:
        """Return the next stage to finish, with its outcome, or raise what its thread raised."""
        finished = None
        while finished is None:
            self._engine.progress.tick()
            with suppress(Empty):
                finished = self._finished.get(timeout=TICK_SECONDS)
        if isinstance(finished, BaseException):
            raise finished
        stage, outcome = finished
        self.running.remove(stage)
        return stage, outcome

    @cached_property
    def _workers(self) -> tuple[workers.ComputeStage, ThreadPool]:
        """Start the workers, and return the function that computes a stage, and its threads."""
        scheduler = self._engine.scheduler
        backend = workers.started(self._shared, self._runtime, scheduler)
        compute = self._resources.enter_context(backend)
        thread_count = _STAGES_AT_ONCE_ON_A_CLUSTER if scheduler else self._engine.jobs
        return compute, self._resources.enter_context(ThreadPool(thread_count))

"""Starts each stage as soon as those that it needs have ended."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue

from xaudit.engine import workers
from xaudit.engine.progress import Progress, StageTime
from xaudit.engine.stage import Stage
from xaudit.errors import StorageError
from xaudit.store.cache import Arrays, Cache


@dataclass(frozen=True)
class Engine:
    cache: Cache | None = None
    force: bool = False
    jobs: int = 1
    progress: Progress = field(default_factory=Progress)
    scheduler: str | None = None

    def run(self, stages: Sequence[Stage], shared: object, runtime: workers.Runtime) -> None:
        """Fills in the stages. One that fails does not stop the rest, unless the input is bad."""
        self.progress.expect(len(stages))
        waiting, running = list(stages), set[Stage]()
        finished: SimpleQueue = SimpleQueue()
        with ExitStack() as resources:

            @cache  # a run from the cache needs no workers, and none of their imports
            def start() -> Callable[..., object]:
                call = resources.enter_context(workers.started(shared, runtime, self.scheduler))
                pool = resources.enter_context(ThreadPool(64 if self.scheduler else self.jobs))
                return lambda stage, arguments: pool.apply_async(
                    lambda: (stage, *call(stage.function, arguments)),
                    callback=finished.put,
                    error_callback=finished.put,
                )

            while waiting or running:
                open_ = {*waiting, *running}
                if stage := next((s for s in waiting if open_.isdisjoint(s.needs)), None):
                    waiting.remove(stage)
                    if (arguments := stage.arguments()) is None:
                        self.progress.expect(-1)
                    elif not self._recalled(stage, (shared, *arguments)):
                        running.add(stage)
                        start()(stage, arguments)
                    continue
                runtime.later()
                if isinstance(outcome := finished.get(), Exception):
                    raise outcome
                running.remove(outcome[0])
                self._end(*outcome)

    def run_here(self, stage: Stage, ahead: float, *identity: object) -> None:
        """For a stage that reads files, which `identity` stands for. Its errors end the run.

        `ahead` is the time that a helper has just spent on it, if any.
        """
        self.progress.expect(1)
        if not self._recalled(stage, identity, ahead):
            started = time.perf_counter()
            with workers.single_threaded():
                entry = workers.entry_of(stage.function(*stage.arguments() or ()))
            self._end(stage, entry, None, time.perf_counter() - started)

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

    def _recalled(self, stage: Stage, identity: tuple, ahead: float = 0) -> bool:
        started = time.perf_counter() - ahead
        stage.identify(*identity)
        if entry := None if stage.fresh else self.recall(stage.key):
            self._end(stage, entry, None, time.perf_counter() - started, cached=not ahead)
        return entry is not None

    def _end(
        self, stage: Stage, entry: Arrays, error: str | None, seconds: float, cached: bool = False
    ) -> None:
        """Fresh results pass through their stored form too, so cached ones cannot differ."""
        if entry:
            if not cached:
                self.remember(stage.key, entry)
            stage.result = stage.record.model_validate_json(entry.pop("record").tobytes())
            stage.arrays = entry
        stage.time = StageTime(
            name=stage.name,
            model=stage.model,
            seconds=round(seconds, 3),
            cached=cached,
            error=error,
        )
        self.progress.finished(stage.time)

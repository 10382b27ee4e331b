"""Runs a job in a child process, so that a stage which hangs or ends the process only fails.

Stages run in threads, and a thread cannot be stopped. So the supervisor stops the whole child, and
starts a new one, which takes what had finished from the cache and skips the stage that was at
fault. The child reports its progress through a pipe, as pairs of an event's name and its value.
"""

import fcntl
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Lock
from typing import Any, TypeVar

from xaudit.core import process
from xaudit.core.engine.progress import TICK_SECONDS, Progress, StageTime, log, title
from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.workers import StageOutcome
from xaudit.core.errors import Aborted, XauditError

Result = TypeVar("Result")
_UNRESPONSIVE_AFTER_SECONDS = 2


def supervised(
    job: Callable[[Engine], Result], engine: Engine, timeout: float | None, load: Callable[[], None]
) -> Result:
    """Run the job in child processes until one of them completes it, and return its result.

    `timeout` is the limit for one stage, in seconds. `load` imports the numeric libraries. It is
    called before the fork if there is a timeout, which the imports would otherwise count against,
    and after a failed attempt, so that each further child need not import them again.
    """
    supervisor = _Supervisor(engine.progress, timeout or float("inf"))
    while True:
        if timeout or supervisor.given_up or supervisor.suspects:
            load()
        attempt = replace(
            engine,
            jobs=1 if supervisor.suspects else engine.jobs,
            ended=supervisor.ended,
            given_up=supervisor.given_up,
        )
        with _child_process(job, attempt) as (child, events):
            outcome = supervisor.follow(child, events)
        if outcome is None:  # The child died or was stopped, so another one takes over.
            continue
        if outcome.error is not None:
            raise outcome.error
        return outcome.result


@dataclass(frozen=True)
class _JobOutcome:
    """What the job returned or raised in the child."""

    result: Any = None
    error: Exception | None = None


class _Supervisor:
    """What the parent has learnt from all attempts at a job. Stages are known by their titles."""

    def __init__(self, progress: Progress, timeout: float) -> None:
        self.progress = progress
        self.timeout = timeout
        self.ended: dict[str, StageTime] = {}
        self.given_up: dict[str, StageOutcome] = {}
        # These were running together when a child died or froze. They are tried one at a time.
        self.suspects: set[str] = set()
        self._expected_stages = 0

    def follow(self, child: BaseProcess, events: Connection) -> _JobOutcome | None:
        """Watch a child, and return the job's outcome, or None if it needs another attempt."""
        self._forget_progress_of_last_attempt()
        last_heard = time.monotonic()
        while True:
            self.progress.tick()
            was_alive = child.is_alive()
            message = _receive(child, events, wait=TICK_SECONDS if was_alive else 0)
            if message:
                event, value = message
                if event == "outcome":
                    return value
                last_heard = time.monotonic()
                self._record(event, value)
            now = time.monotonic()
            running_for = {name: now - began for name, began in self.progress.running.items()}
            if not was_alive and not message:
                self._blame(running_for, _cause_of_death(child.exitcode or 0))
                return None
            if any(seconds > self.timeout for seconds in running_for.values()):
                self._handle_timeout(running_for, silent_for=now - last_heard)
                return None

    def _forget_progress_of_last_attempt(self) -> None:
        """Reset the display, since a new child announces every stage again."""
        self.progress.running.clear()
        self.progress.expect(-self._expected_stages)
        self._expected_stages = 0

    def _record(self, event: str, value: Any) -> None:
        """Note an event from the child, and pass it to the method of Progress that has its name."""
        if event == "tick":
            return
        if event == "expect":
            self._expected_stages += value
        if event == "finished":
            name = title(value.model, value.name)
            if name in self.ended:  # It was already shown in an earlier attempt.
                return
            self.ended[name] = value
            self.suspects.discard(name)
        getattr(self.progress, event)(value)

    def _handle_timeout(self, running_for: dict[str, float], silent_for: float) -> None:
        """Give up the stages that are over the limit, unless another may have held them up."""
        reason = f"it was stopped at the timeout of {self.timeout:g} s"
        # Code that holds the GIL silences the child, and makes innocent stages late.
        if silent_for > min(_UNRESPONSIVE_AFTER_SECONDS, self.timeout / 2):
            self._blame(running_for, reason)
            return
        late = {name: seconds for name, seconds in running_for.items() if seconds > self.timeout}
        self._give_up(late, reason)

    def _blame(self, running_for: dict[str, float], reason: str) -> None:
        """Give up the stage that was running alone, or make suspects of several."""
        if not running_for:
            raise Aborted(f"The audit failed: {reason}.")
        # While there are suspects, stages already run one at a time, so a retry would tell no more.
        if len(running_for) == 1 or self.suspects:
            self._give_up(running_for, reason)
        else:
            log.warning("trying %s one at a time, since %s", " and ".join(running_for), reason)
            self.suspects = set(running_for)

    def _give_up(self, running_for: dict[str, float], reason: str) -> None:
        """Mark these stages as failed, so that no later attempt runs them."""
        for name, seconds in running_for.items():
            self.given_up[name] = StageOutcome(error=reason, seconds=seconds)
        self.suspects.clear()


def _receive(child: BaseProcess, events: Connection, wait: float) -> tuple[str, Any] | None:
    """Return the child's next event, or None if none comes within `wait` seconds."""
    if not events.poll(wait):
        return None
    try:
        return events.recv()
    except EOFError:  # The child is ending.
        child.join(TICK_SECONDS)
        return None


def _cause_of_death(exit_code: int) -> str:
    """Return in words why a process ended. A negative exit code is a signal's number."""
    if exit_code >= 0:
        return f"its process ended with exit code {exit_code}"
    cause = f"its process ended with signal {-exit_code} ({signal.strsignal(-exit_code)})"
    if exit_code == -signal.SIGKILL:
        cause += ", as when memory runs out"
    return cause


@contextmanager
def _child_process(
    job: Callable[[Engine], object], engine: Engine
) -> Iterator[tuple[BaseProcess, Connection]]:
    """Start the job in a forked process, and yield the process and the pipe of its events.

    In whatever way the parent ends, the child ends too, with every process that it started.
    """
    context = multiprocessing.get_context("fork")
    event_reader, event_writer = context.Pipe(duplex=False)
    # Nothing is sent through the lifeline. It closes when the parent ends, even by SIGKILL.
    lifeline_reader, lifeline_writer = context.Pipe(duplex=False)

    temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)

    def work() -> None:
        os.setpgid(0, 0)
        # When the lifeline closes, the system sends the process group SIGIO, which ends it.
        fcntl.fcntl(lifeline_reader, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline_reader, fcntl.F_SETFL, os.O_ASYNC)
        lifeline_writer.close()
        tempfile.tempdir = temporary.name  # The child is killed, so it cannot tidy up for itself.
        relay = _ProgressRelay(event_writer)
        if process.is_command_line():
            _run_and_report(job, engine, relay)
        else:
            # The caller's thread may own OpenMP workers, which a fork does not copy. OpenMP would
            # wait for them for ever, so the job gets a new thread.
            ThreadPoolExecutor(1).submit(_run_and_report, job, engine, relay).result()

    child = context.Process(target=work)
    with temporary, event_reader, lifeline_writer:
        with event_writer, lifeline_reader:
            child.start()
        try:
            yield child, event_reader
        finally:
            with suppress(OSError):
                os.killpg(child.pid or 0, signal.SIGKILL)
            child.kill()
            child.join()


def _run_and_report(
    job: Callable[[Engine], object], engine: Engine, relay: "_ProgressRelay"
) -> None:
    """Run the job in the child, and send the parent its outcome."""
    try:
        outcome = _JobOutcome(result=job(replace(engine, progress=relay)))
    except XauditError as error:
        outcome = _JobOutcome(error=error)
    except BaseException:  # It may not survive pickling, so its traceback is sent as text.
        outcome = _JobOutcome(error=RuntimeError(traceback.format_exc()))
    sys.stdout.flush()  # The child is about to be killed, and the user's code may have printed.
    relay.send("outcome", outcome)


class _ProgressRelay(Progress):
    """The child's Progress, which sends every event to the parent."""

    def __init__(self, events: Connection) -> None:
        self._events = events
        self._lock = Lock()

    def send(self, event: str, value: object) -> None:
        """Send an event from any thread."""
        with self._lock:
            self._events.send((event, value))

    def expect(self, stages: int) -> None:
        self.send("expect", stages)

    def started(self, title: str) -> None:
        self.send("started", title)

    def returned(self, title: str) -> None:
        self.send("returned", title)

    def finished(self, stage: StageTime) -> None:
        self.send("finished", stage)

    def drawing(self, figures: int) -> None:
        self.send("drawing", figures)

    def tick(self) -> None:
        self.send("tick", None)

"""A second process, for work that would wait for the GIL in a thread.

Its failure only costs time: the caller finds a result missing, and does the work itself.
"""

import importlib
import os
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, Self, TypeVar

from xaudit.errors import DataError
from xaudit.process import tune, workers

Result = TypeVar("Result")


def for_jobs(jobs: int | None) -> "AbstractContextManager[Helper | None]":
    """None where there is a single worker."""
    return Helper() if workers(jobs) > 1 else nullcontext()


class Helper:
    """Starts with its first task, does its tasks in turn, and is killed at the end of the block."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._courier = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
                self._courier.shutdown(cancel_futures=True)

    @property
    def started(self) -> bool:
        return self._process is not None

    def submit(self, task: Callable[[], Result]) -> "Future[Result | None]":
        """The result is None if the task failed, but a DataError is passed on."""
        if not self._process:
            command = [sys.executable, "-P", "-m", __name__]
            same_code = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
            with suppress(OSError):
                self._process = Popen(
                    command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=same_code
                )
        return self._courier.submit(self._ask, task)

    def load(self, module: str) -> None:
        """Ahead of the tasks that need it."""
        self.submit(partial(_load, module))

    def _ask(self, task: Callable[[], object]) -> Any:
        process, answer = self._process, None
        if process and process.stdin and process.stdout:
            with suppress(Exception):  # the process may be gone, and a config may hold anything
                process.stdin.write(pickle.dumps(task))
                process.stdin.flush()
                answer = pickle.load(process.stdout)
        if isinstance(answer, DataError):
            raise answer
        return answer


def _load(module: str) -> None:
    importlib.import_module(module)


def _serve() -> None:
    tune()
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is no answer
    while True:  # any other error ends the process, as does the end of its input
        try:
            answer = pickle.load(sys.stdin.buffer)()
        except DataError as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()

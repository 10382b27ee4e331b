"""Loads or compiles what later stages need, while earlier ones work outside the GIL."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from subprocess import DEVNULL, Popen

Task = Callable[[], object]


def later_needs(trees: bool) -> list[Task]:
    """In the order in which an audit comes to them.

    Stages too enter numba through `fast_path`: threads that import a package by different ways can
    get it half made.
    """
    return [
        partial(importlib.import_module, "xaudit.models.fast_path"),
        *([_ready_kernels] if trees else []),
        partial(importlib.import_module, "xaudit.report.drawing"),
    ]


@contextmanager
def meanwhile(tasks: Sequence[Task]) -> Iterator[None]:
    """Runs the tasks in turn until the block ends. What fails here fails again where it is used."""
    pool = ThreadPoolExecutor(1)
    try:
        for task in tasks:
            pool.submit(task)
        yield
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _ready_kernels() -> None:
    """Compiling holds the GIL, so another process does the half that is needed last."""
    from xaudit.trees import rehearsal

    command = [sys.executable, "-P", "-c", f"from {rehearsal.__name__} import shap; shap()"]
    with ExitStack() as helpers:
        if rehearsal.cache_is_new():
            helpers.enter_context(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))
        rehearsal.what_if()
        rehearsal.counterfactual()
    rehearsal.shap()

"""Loads or compiles what later stages need, while earlier ones work outside the GIL."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial

from xaudit.job.helper import Helper
from xaudit.job.workspace import Fitted, Workspace

Task = Callable[[], object]
DRAWING = "xaudit.report.drawing"


def later_needs(trees: bool, helper: Helper | None = None) -> list[Task]:
    """In the order in which an audit comes to them.

    Stages too enter numba through `fast_path`: threads that import a package by different ways can
    get it half made.
    """
    return [
        partial(importlib.import_module, "xaudit.models.fast_path"),
        *([_ready_kernels] if trees else []),
        partial(helper.load if helper else importlib.import_module, DRAWING),
        _ready_reports,
    ]


def fast_path(space: Workspace, fitted: Fitted) -> None:
    """Every measurement and explainer would wait for it."""
    from xaudit.job import work

    work.get_ready(space, fitted)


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


def _ready_reports() -> None:
    importlib.import_module("xaudit.job.finishing")
    importlib.import_module("xaudit.report.templating").compile_ours()


@cache
def _ready_kernels() -> None:
    """Compiling holds the GIL, so another process does the half that is needed last."""
    from xaudit.trees import rehearsal

    with Helper() as helper:
        compiling = helper.submit(rehearsal.shap) if rehearsal.cache_is_new() else None
        rehearsal.what_if()
        rehearsal.counterfactual()
        rehearsal.refit()
        if compiling:
            compiling.result()
    rehearsal.shap()

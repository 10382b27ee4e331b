"""Compiles kernels once per machine.

numba only notices edits to a kernel's own file, so a kernel calls no helper from another one.
It unpickles an older version's index first, so a kernel's NamedTuples must keep their names.
Kernels are serial and release the GIL: numba's own threading layers are not safe beside threads.
They are handed their scratch arrays, so they need no runtime, whose counts threads would share.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {
    "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False,
}  # fmt: skip


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def newly_saved(compiled: Any) -> bool:
    return bool(compiled.stats.cache_path and compiled.stats.cache_misses)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only kernels call: it needs no compiled way in from Python."""
    return register_jitable(**_OPTIONS)(function)

"""Compiles kernels with numba, once per machine.

A kernel is serial and releases the GIL, since numba's own threading layers are not safe beside
threads. It allocates nothing, so its caller hands it every array, including those for scratch.
Inner loops count with unsigned integers, which spares each look-up the test for a negative index.
Some multiply by a condition in place of an `if`, because a mispredicted branch costs more.

Two things follow from numba's cache. It notices only edits to a kernel's own file, so after an edit
to `simd.py` or to a NamedTuple, touch the files that use it. And it unpickles an older release's
index before it finds that to be stale, so a kernel's NamedTuples must keep their names and modules.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

# `_nrt` is private, but without it threads share reference counts, at a cost of 25% or more.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as a kernel, which is compiled at its first call and cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder is writable.
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call the function, without the cost of compiling an entry from Python."""
    return register_jitable(**_OPTIONS)(function)

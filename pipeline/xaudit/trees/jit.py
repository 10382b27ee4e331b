"""Compiles kernels once per machine.

numba only notices edits to a kernel's own file, so after an edit to `simd.py`, touch its users.
It unpickles an older version's index first, so a kernel's NamedTuples must keep their names.
Kernels are serial and release the GIL: numba's own threading layers are not safe beside threads.
They are handed their scratch arrays, and allocate nothing.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

# `_nrt` is private, but without it threads share reference counts, at a cost of 25% or more.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only kernels call: it needs no compiled way in from Python."""
    return register_jitable(**_OPTIONS)(function)

"""Compiles kernels once per machine.

numba only notices edits to a kernel's own file, so a kernel calls no helper from another one.
It unpickles an older version's index first, so a kernel's NamedTuples must keep their names.
Kernels are serial and release the GIL: numba's own threading layers are not safe beside threads.
They are handed their scratch arrays, so they need no runtime, whose counts threads would share.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {
    "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False,
}  # fmt: skip
_LEAN_CACHE_TESTED_WITH = (0, 68)  # it uses private names


class _LeanCache(FunctionCache):
    """Loads a kernel without setting up the compiler and the runtime, which takes longer."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        if numba.version_info.short == _LEAN_CACHE_TESTED_WITH:
            compiled._cache = _LeanCache(function)
        else:
            compiled.enable_caching()
    return compiled


def newly_saved(compiled: Any) -> bool:
    return bool(compiled.stats.cache_path and compiled.stats.cache_misses)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only kernels call: it needs no compiled way in from Python."""
    return register_jitable(**_OPTIONS)(function)

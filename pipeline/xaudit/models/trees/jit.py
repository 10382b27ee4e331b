"""Decorators that compile Python functions to machine code with numba, once per machine.

A kernel is a compiled function that Python calls, and a helper is one that only compiled code
calls. Both follow these rules:

- They run on one thread and release the GIL, and the caller starts the threads. Numba's own
  threading is not safe in a program that has other threads.
- They allocate nothing. The caller passes every array, including the "scratch" arrays that only
  hold intermediate results.
- Inner loops count with unsigned integers, which spares each look-up a test for a negative index.
  Numba types a mix of signed and unsigned 64-bit integers as a float, so both sides of a sum need
  the same cast.
- Where a condition is unpredictable, they may multiply by it in place of an `if`, because a
  mispredicted branch costs more than the arithmetic.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

# `_nrt=False` turns off numba's reference counting of arrays. The option is private, but without it
# the threads contend for those counts, which costs 25% or more.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}

# These files have helpers, records or options that kernels in other files are compiled with.
_SHARED_FILES = ("affordable_leaves.py", "bits.py", "jit.py", "nodes.py", "plan.py", "simd.py")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as a kernel, which is compiled at its first call and cached on disk."""
    # Numba notices changes to a kernel's own file only, and would go on running the cached code of
    # a helper from another file. It names the cache after the function, so a digest in that name
    # gives each version of the source a cache of its own.
    function.__qualname__ += f"_{_source_digest(function)}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder is writable, so each process compiles anew.
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as a helper, whose code is inlined into each kernel that calls it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _source_digest(function: Callable[..., Any]) -> str:
    """Return a short digest of the function's file and of the files that kernels share."""
    folder = Path(__file__).parent
    files = [Path(function.__code__.co_filename), *(folder / name for name in _SHARED_FILES)]
    source = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(source).hexdigest()[:12]

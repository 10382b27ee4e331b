"""Compiles kernels once per machine.

numba only notices edits to a kernel's own file, so a kernel calls no helper from another one.
Kernels are serial and release the GIL: numba's own threading layers are not safe beside threads.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**options)(function)

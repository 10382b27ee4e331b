"""How many workers a run uses, and whether it may fork."""

import gc
import os
import sys
import threading

from xaudit.core.errors import ConfigError

_MAX_DEFAULT_WORKERS = 8
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SECONDS_BETWEEN_THREADS = 0.0005
_is_command_line = threading.Event()


def workers(jobs: int | None) -> int:
    """Return the number of workers: `jobs`, or by default the usable CPUs, up to eight."""
    if jobs is None:
        from joblib import cpu_count  # Only the commands that compute need joblib and numpy.

        return min(cpu_count(), _MAX_DEFAULT_WORKERS)
    if jobs < 1:
        raise ConfigError("--jobs must be 1 or more.")
    return jobs


def mark_as_command_line() -> None:
    """Record that this process belongs to the `xaudit` command, and not to a user's program."""
    _is_command_line.set()
    # Stages limit BLAS to one thread, so it need not start one for each core of a large machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing the libraries makes millions of objects that stay, so collecting them is in vain.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A thread that comes back from compiled code waits this long for the interpreter's lock.
    sys.setswitchinterval(_SECONDS_BETWEEN_THREADS)


def is_command_line() -> bool:
    """Return whether this process belongs to the `xaudit` command."""
    return _is_command_line.is_set()


def can_fork() -> bool:
    """Return whether a fork is safe: on Linux, and with no other thread that may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1

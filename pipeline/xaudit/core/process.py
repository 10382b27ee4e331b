"""How many workers a run uses, and whether it may fork."""

import os
import sys
import threading

from xaudit.core.errors import ConfigError

_MAX_DEFAULT_WORKERS = 8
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


def is_command_line() -> bool:
    """Return whether this process belongs to the `xaudit` command."""
    return _is_command_line.is_set()


def can_fork() -> bool:
    """Return whether a fork is safe: on Linux, and with no other thread that may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1

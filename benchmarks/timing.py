"""Times functions and whole commands, and prints the results as Markdown tables."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")
THREADS = 2

# This program runs a command, and prints its seconds and its peak memory in KiB. It is a process of
# its own because a child's peak memory starts at its parent's, and the benchmark's is large.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Usage(NamedTuple):
    """What a command used, from process start to exit."""

    seconds: float
    gibibytes: float  # The peak memory of its largest process.


def timed(function: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """Return the median seconds of some calls of a function, and the last call's result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[repeats // 2], result


def timed_within(function: Callable[[], Result], limit: int) -> tuple[float, Result | None]:
    """Return a call's seconds and result. A call is stopped at `limit` seconds, and gives None."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limit)
    try:
        return timed(function)
    except TimeoutError:
        return limit, None
    finally:
        signal.alarm(0)


def run_audit(config: dict[str, Any], out: Path, cache: Path, **environment: str) -> Usage:
    """Run `xaudit run` on a config, and return what it used."""
    path = out.with_suffix(".yaml")
    path.write_text(json.dumps(config))
    arguments = ["run", path, "--out", out, "--cache", cache, "--jobs", THREADS]
    return run_command([sys.executable, "-m", "xaudit", *arguments], **environment)


def run_command(command: Sequence[object], **environment: str) -> Usage:
    """Run a command with these further environment variables, and return what it used."""
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # An ordinary install keeps its bytecode.
    printed = subprocess.check_output(
        [sys.executable, "-c", _METER, *map(str, command)], env=os.environ | environment
    )
    seconds, kibibytes = map(float, printed.split())
    return Usage(seconds, kibibytes / 2**20)


def median_usage(rounds: Sequence[Usage]) -> Usage:
    """Return the round whose time is the median."""
    return sorted(rounds)[len(rounds) // 2]


def print_table(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a title, and a table in Markdown."""
    print(f"\n{title}\n")
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def share_of(hits: Sequence[bool]) -> str:
    """Return a text such as "3 of 4 (75.0%)", which is empty if there was nothing to count."""
    if not hits:
        return ""
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})"

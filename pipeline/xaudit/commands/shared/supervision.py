"""Runs a job under a supervisor, where that is wanted and safe.

The supervisor runs the job in a forked process. If a stage hangs, or a model's native code crashes,
it starts the job again without that stage, so that there is still a report. The `xaudit` command is
supervised wherever it can be. A user's own Python program is forked only if its config sets a
`timeout`, since a fork may harm its threads and connections.
"""

import os
from collections.abc import Callable
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from xaudit.analysis.schema.config import Timeout
from xaudit.core import process
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.supervisor import supervised
from xaudit.core.errors import naming_system_errors
from xaudit.models.libraries.catalog import load_libraries

Result = TypeVar("Result")


def run_supervised(job: Callable[[Engine], Result], source: Source, engine: Engine) -> Result:
    """Call `job` with an engine, in this process or in a supervised one, and return its result.

    `source` is the job's config, which the job itself validates. The result must be picklable.
    """
    job = naming_system_errors()(job)
    timeout = _stated_timeout(source)
    is_supervised_by_default = process.is_command_line() and process.can_fork()
    if timeout is None and not is_supervised_by_default:
        return job(engine)
    if not hasattr(os, "fork"):
        raise source.error([(("timeout",), "this system cannot stop a stage. Remove it.")])
    return supervised(job, engine, timeout, load_libraries)


def _stated_timeout(source: Source) -> float | None:
    """Return the config's `timeout` in seconds, or None if it has none that is valid."""
    try:
        return TypeAdapter(Timeout).validate_python(source.tree.get("timeout"))
    except ValidationError:  # The job will report this, together with the config's other problems.
        return None

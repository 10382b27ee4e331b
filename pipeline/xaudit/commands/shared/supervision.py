"""Decides whether an audit runs under a supervisor."""

import os
from collections.abc import Callable
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from xaudit.analysis.schema.config import Timeout
from xaudit.core import process
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import naming_system_errors
from xaudit.models.libraries.catalog import load_libraries

Result = TypeVar("Result")


def run_supervised(job: Callable[[Engine], Result], source: Source, engine: Engine) -> Result:
    """A caller's process is forked only where its config asks for a timeout."""
    job = naming_system_errors()(job)
    try:
        timeout: float | None = TypeAdapter(Timeout).validate_python(source.tree.get("timeout"))
    except ValidationError:  # the job names it, among the config's other problems
        timeout = None
    if not (timeout or (process.is_command_line() and process.can_fork())):
        return job(engine)
    if not hasattr(os, "fork"):
        raise source.error([(("timeout",), "this system cannot stop a stage. Remove it.")])
    from xaudit.core.engine.supervisor import supervised

    return supervised(job, engine, timeout, load_libraries)

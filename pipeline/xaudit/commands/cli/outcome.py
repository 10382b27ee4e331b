"""Runs an audit or a monitoring job for the command line, and prints how it went.

Whatever happens, a job has an outcome with an exit code, so that the next job can still be run.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from typing import Any, Literal

from xaudit.commands import api
from xaudit.commands.cli.terminal import echo, echo_error, exit_code_for, showing_progress
from xaudit.commands.shared.exit_codes import ExitCode
from xaudit.core.errors import NoRows, XauditError

Job = Literal["audit", "monitoring"]

SENT_LATER = "The next run will send it, and so will the same command."
# For each value of --fail-on, these are the verdicts that end the command with an error.
_FAILING_VERDICTS = {"warn": ("warn", "fail"), "fail": ("fail",)}
_STANDARD_OUTPUT = 1
_STANDARD_ERROR = 2


@dataclass(frozen=True)
class Outcome:
    """How a job ended: with a run, or else with an error's message."""

    job: Job
    exit_code: int
    run: api.Run | None = None
    error: str | None = None

    @classmethod
    def of_run(cls, job: Job, run: api.Run, fail_on: str | None) -> "Outcome":
        """Return the outcome of a job that has made a run."""
        is_reached = fail_on is not None and run.verdict in _FAILING_VERDICTS[fail_on]
        exit_code = max(run.exit_code, ExitCode.VERDICT_REACHED if is_reached else ExitCode.DONE)
        return cls(job, exit_code, run)

    @classmethod
    def of_error(cls, job: Job, error: Exception) -> "Outcome":
        """Return the outcome of a job that has stopped."""
        if not isinstance(error, XauditError):
            text = "".join(traceback.format_exception(error))
            return cls(job, ExitCode.FAILED, error=f"There was an unexpected error.\n{text}")
        if job == "monitoring" and isinstance(error, NoRows):
            return cls(job, ExitCode.NOT_ARRIVED, error=str(error))
        return cls(job, exit_code_for(error), error=str(error))

    def as_json(self) -> dict[str, Any]:
        """Return what --json prints."""
        run = self.run
        return {
            **(run.news if run else {"job": self.job, "verdict": "incomplete"}),
            "exit_code": int(self.exit_code),
            "error": self.error,
            "folder": str(run.folder) if run else None,
            "reports": {name: str(path) for name, path in run.reports.items()} if run else {},
            "is_retry": run.is_retry if run else False,
            "undelivered": run.undelivered if run else None,
        }

    def report(self, as_json: bool) -> int:
        """Print the outcome, and return the exit code."""
        if as_json:
            echo(json.dumps(self.as_json()))
        elif self.run:
            echo(self.run.summary)
        if self.error:
            echo_error(self.error)
        if self.run and self.run.undelivered:
            to_mail_now = f"To email this run now: xaudit send {self.run.folder}"
            echo_error(f"{self.run.undelivered} {SENT_LATER} {to_mail_now}")
        return self.exit_code


def attempt(
    work: Callable[..., api.Run],
    job: Job,
    fail_on: str | None,
    verbose: bool = False,
    as_json: bool = False,
) -> Outcome:
    """Call `work` with the keyword `progress`, and return how that ended."""
    try:
        with output_set_aside(as_json), showing_progress(verbose) as progress:
            return Outcome.of_run(job, work(progress=progress), fail_on)
    except Exception as error:
        return Outcome.of_error(job, error)


def output_set_aside(as_json: bool) -> AbstractContextManager[None]:
    """Return a context in which, with --json, nothing reaches standard output."""
    return _printing_to_standard_error() if as_json else nullcontext()


@contextmanager
def _printing_to_standard_error() -> Iterator[None]:
    """Divert what a user's model or compiled code prints, which would spoil the JSON."""
    sys.stdout.flush()
    original = os.dup(_STANDARD_OUTPUT)
    os.dup2(_STANDARD_ERROR, _STANDARD_OUTPUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, _STANDARD_OUTPUT)
        os.close(original)

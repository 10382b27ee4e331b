"""Prints how an audit or a monitoring job went, and picks the command's exit code."""

from xaudit.commands import api
from xaudit.commands.cli.terminal import echo, echo_error
from xaudit.commands.shared.exit_codes import ExitCode

# For each value of --fail-on, these are the verdicts that end the command with an error.
_FAILING_VERDICTS = {"warn": ("warn", "fail"), "fail": ("fail",)}


def report_run(run: api.Run, fail_on: str | None) -> int:
    """Print the summary of a finished run, and return the command's exit code."""
    echo(run.summary)
    if run.undelivered:
        advice = f"The next run will send it. To send this run now: xaudit send {run.folder}"
        echo_error(f"{run.undelivered} {advice}")
    if run.exit_code != ExitCode.DONE:
        return run.exit_code
    if fail_on and run.verdict in _FAILING_VERDICTS[fail_on]:
        return ExitCode.VERDICT_REACHED
    return ExitCode.DONE

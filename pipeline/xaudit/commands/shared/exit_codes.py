"""The exit codes of the commands, as docs/commands.md promises them to scripts."""

from enum import IntEnum


class ExitCode(IntEnum):
    """How a command ended. Where several codes apply, the highest wins."""

    DONE = 0
    # The job itself broke down, or `verify` or `reproduce` found a difference.
    FAILED = 1
    # The config, the data or an argument cannot be used.
    BAD_INPUT = 2
    # The run's verdict is at least as bad as `--fail-on` says.
    VERDICT_REACHED = 3
    # A stage failed. The others finished, and the run was written.
    STAGE_FAILED = 4
    # An email, or a message to a webhook, was not delivered.
    UNDELIVERED = 5
    # The model did not pass the gate of `verify --require`.
    NOT_APPROVED = 6
    # The rows or labels to monitor have not arrived, so the job may be tried again later.
    NOT_ARRIVED = 7

"""Mails `incomplete` when a job ends without a run, so that silence means that all is well."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xaudit.analysis.schema.publishing import Email
from xaudit.commands.shared.publishing import parent_of
from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Source
from xaudit.core.errors import (
    Aborted,
    ConfigError,
    DataError,
    DeliveryError,
    ModelChanged,
    NoRows,
    StorageError,
)
from xaudit.report.mail import message, smtp
from xaudit.report.mail.outbox import Outbox
from xaudit.runs.validation import validate_section

log = logging.getLogger("xaudit")
# An error's own text may quote a cell, and a mail names nobody. The first match is taken.
_REASONS = {
    NoRows: "The data is missing, or has no rows.",
    ModelChanged: "The model has changed since it was audited.",
    DataError: "The data cannot be read as it stands.",
    ConfigError: "A setting, or a file that a setting names, cannot be used.",
    StorageError: "A file could not be written or read.",
    Aborted: "The job hung, or its process died.",
    Exception: "There was a fault in xaudit.",
}


@contextmanager
def mailing_failure(source: Source, job: str, topic: str, out: Path | None) -> Iterator[None]:
    """Mail the config's recipients if the block raises an error, and then let that error pass.

    `job` is "audit" or "monitoring", and `topic` is that of the mail which the job would have sent.
    """
    try:
        yield
    except Exception as error:
        settings = _usable_settings(source)
        if settings and settings.is_due({"incomplete"}):
            title = source.section("report").get("title")
            if is_null(title):
                title = source.tree.get("name") or "Model audit"
            reason = next(text for kind, text in _REASONS.items() if isinstance(error, kind))
            _send(message.compose_failure(str(title), job, reason, settings), settings, topic, out)
        raise


def _usable_settings(source: Source) -> Email | None:
    if is_null(source.tree.get("email")):
        return None
    try:
        return validate_section(Email, source, "email")
    except ConfigError:  # The job's own error names what is wrong with them.
        return None


def _send(mail: message.EmailMessage, settings: Email, topic: str, out: Path | None) -> None:
    outbox = Outbox(parent_of(out))
    try:
        try:
            outbox.keep(mail, topic)
        except StorageError:  # A full disk is one of the failures to report.
            smtp.deliver(mail, settings)
        else:
            outbox.send([topic], settings)
    except (DeliveryError, StorageError) as error:
        log.warning("The mail about this failure was not sent. %s", error)

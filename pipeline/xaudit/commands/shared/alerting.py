"""Sends an email when an audit or a monitoring job stops without making a run.

Readers of a scheduled job take silence to mean that all is well. So a job that breaks down, or
whose data has not arrived, mails them the result "incomplete".
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage
from pathlib import Path

from xaudit.analysis.schema.config import Config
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

# An error's own text may quote a cell of the data, which an email must not. So the email gives only
# the kind of cause. The first match is taken, so each subclass comes before its base class.
_REASON_BY_ERROR = {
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
    """Mail the config's recipients if the block raises an error, and then raise that error again.

    `source` is the config before validation, since it may be the config that is at fault. `job` is
    "audit" or "monitoring". If the email cannot be delivered, it waits beside the run's folder
    `out`, and the next job with the same `topic` sends it.
    """
    try:
        yield
    except Exception as error:
        settings = _email_settings(source)
        if settings and settings.is_due({"incomplete"}):
            mail = message.compose_failure(_title(source), job, _reason_for(error), settings)
            try:
                _send(mail, settings, topic, out)
            except (DeliveryError, StorageError) as mail_error:
                log.warning("The mail about this failure was not sent. %s", mail_error)
        raise


def _email_settings(source: Source) -> Email | None:
    """Return the config's `email` section, or None if it is absent or invalid."""
    if is_null(source.tree.get("email")):
        return None
    try:
        return validate_section(Email, source, "email")
    except ConfigError:  # The job's own error already names what is wrong with the section.
        return None


def _title(source: Source) -> str:
    """Return the title that the job's report would have had."""
    title = source.section("report").get("title")
    if is_null(title):
        title = source.tree.get("name") or Config.model_fields["name"].default
    return str(title)


def _reason_for(error: Exception) -> str:
    """Return a sentence about the kind of an error, which quotes nothing of the error itself."""
    return next(reason for kind, reason in _REASON_BY_ERROR.items() if isinstance(error, kind))


def _send(mail: EmailMessage, settings: Email, topic: str, out: Path | None) -> None:
    """Send the email through the outbox, which keeps it for a later attempt if that fails."""
    outbox = Outbox(parent_of(out))
    try:
        outbox.keep(mail, topic)
    except StorageError:  # A full disk is one of the failures to report, so send it directly.
        smtp.deliver(mail, settings)
    else:
        outbox.send([topic], settings)

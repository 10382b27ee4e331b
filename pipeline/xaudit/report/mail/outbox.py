"""Keeps a message beside the runs until every recipient has it, so that a later run can send it.

A run's folder cannot record this, since it is finished and signed before its mail is sent. The
message is stored before the first attempt, so it also outlasts a process that is killed.
"""

import email
import logging
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path

from pydantic import ValidationError

from xaudit.analysis.schema.publishing import Email, mailbox
from xaudit.core.errors import DeliveryError
from xaudit.core.records import Record
from xaudit.core.store import run_folder
from xaudit.report.mail import smtp
from xaudit.report.mail.message import policy_for

log = logging.getLogger("xaudit")
_PATTERN = "undelivered-mail-*.json"


class Waiting(Record):
    """A message that some recipient has not received."""

    topic: str  # Only a run on the same topic sends it, since other runs have other readers.
    run: str | None  # the fingerprint of the run that it reports, if there is one
    message: str
    delivered_to: list[str] = []


@dataclass(frozen=True)
class Outbox:
    folder: Path  # the parent of the runs

    def keep(self, message: EmailMessage, topic: str, run: str | None = None) -> Path:
        """Store a message that is about to be sent, and return its file."""
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:8]}"
        path = self.folder / _PATTERN.replace("*", name)
        waiting = Waiting(topic=topic, run=run, message=message.as_bytes().decode())
        run_folder.replace_file(path, waiting.model_dump_json().encode(), is_private=True)
        return path

    def send(self, topics: Collection[str], settings: Email) -> int:
        """Send the messages on these topics or runs, oldest first, and return their number.

        They go by today's settings, since wrong ones may be why they are still here. Raises the
        last DeliveryError, and keeps what was not delivered.
        """
        messages = [
            (path, waiting)
            for path, waiting in self._waiting()
            if waiting.topic in topics or waiting.run in topics
        ]
        # Only the newest is retried, so that a long outage does not make every run longer.
        once = settings.model_copy(update={"retries": 0})
        failure = None
        for path, waiting in messages:
            try:
                _deliver(path, waiting, settings if path == messages[-1][0] else once)
            except DeliveryError as error:
                failure = error
        if failure:
            raise failure
        return len(messages)

    def forget(self, run: str) -> None:
        """Drop the message about a run that has been sent by other means."""
        for path, waiting in self._waiting():
            if waiting.run == run:
                path.unlink(missing_ok=True)

    def _waiting(self) -> list[tuple[Path, Waiting]]:
        messages = []
        for path in sorted(self.folder.glob(_PATTERN)):
            try:
                messages.append((path, Waiting.model_validate_json(path.read_bytes())))
            except (OSError, ValidationError):
                log.warning("the undelivered mail in %s cannot be read", path)
        return messages


def _deliver(path: Path, waiting: Waiting, settings: Email) -> None:
    """Send a stored message to those who lack it, and note in its file who has it."""
    message = email.message_from_bytes(waiting.message.encode(), policy=policy_for(settings))
    del message["From"], message["To"]
    message["From"] = mailbox(settings.sender)
    message["To"] = [mailbox(to) for to in settings.to]
    recipients = [to for to in settings.to if mailbox(to).addr_spec not in waiting.delivered_to]
    try:
        if recipients:
            smtp.deliver(message, settings.model_copy(update={"to": recipients}))
    except DeliveryError as error:
        delivered_to = [*waiting.delivered_to, *error.delivered_to]
        updated = waiting.model_copy(update={"delivered_to": delivered_to})
        run_folder.replace_file(path, updated.model_dump_json().encode(), is_private=True)
        raise
    path.unlink(missing_ok=True)

"""Keeps a message beside the runs until every recipient has it, so that a later run can send it.

A run's folder cannot record this, since it is finished and signed before its mail is sent. The
message is stored before the first attempt, so it also outlasts a process that is killed.

Each message has a topic, which identifies the recurring job that wrote it. A run sends only the
messages on its own topic, since other jobs in the same folder have other readers.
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
_FILE_PATTERN = "undelivered-mail-*.json"


class WaitingMessage(Record):
    """A message that some recipient has not received."""

    topic: str
    run: str | None  # The fingerprint of the run that it reports, if there is one.
    message: str  # The whole message, with its headers and attachments.
    delivered_to: list[str] = []  # The addresses that already have it.


@dataclass(frozen=True)
class Outbox:
    """The messages that wait in a folder, each in a file of its own."""

    folder: Path  # The folder that holds the runs.

    def keep(self, message: EmailMessage, topic: str, run: str | None = None) -> Path:
        """Store a message that is about to be sent, and return its file."""
        # The name starts with the time, so that sorting the files puts the oldest first.
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:8]}"
        path = self.folder / _FILE_PATTERN.replace("*", name)
        waiting = WaitingMessage(topic=topic, run=run, message=message.as_bytes().decode())
        run_folder.replace_file(path, waiting.model_dump_json().encode(), is_private=True)
        return path

    def send(self, topics: Collection[str], settings: Email) -> int:
        """Send the messages on these topics, oldest first, and return their number.

        A run's fingerprint among the `topics` also selects the message about that run. The messages
        are sent with the present `settings`, since wrong settings may be why they are still here.
        If any message fails, the last DeliveryError is raised, and what was not delivered is kept.
        """
        messages = [
            (path, waiting)
            for path, waiting in self._waiting()
            if waiting.topic in topics or waiting.run in topics
        ]
        # Only the newest is retried, so that a long outage does not make every run longer.
        without_retries = settings.model_copy(update={"retries": 0})
        failure = None
        for path, waiting in messages:
            is_newest = waiting is messages[-1][1]
            try:
                _deliver(path, waiting, settings if is_newest else without_retries)
            except DeliveryError as error:
                failure = error
        if failure:
            raise failure
        return len(messages)

    def forget(self, run: str) -> None:
        """Delete the waiting message about a run, once that run has been mailed by other means."""
        for path, waiting in self._waiting():
            if waiting.run == run:
                path.unlink(missing_ok=True)

    def _waiting(self) -> list[tuple[Path, WaitingMessage]]:
        """Return each stored message with its file, oldest first."""
        messages = []
        for path in sorted(self.folder.glob(_FILE_PATTERN)):
            try:
                messages.append((path, WaitingMessage.model_validate_json(path.read_bytes())))
            except (OSError, ValidationError):
                log.warning("the undelivered mail in %s cannot be read", path)
        return messages


def _deliver(path: Path, waiting: WaitingMessage, settings: Email) -> None:
    """Send a stored message to those who lack it. Then delete its file, or note who has it."""
    message = email.message_from_bytes(waiting.message.encode(), policy=policy_for(settings))
    del message["From"], message["To"]
    message["From"] = mailbox(settings.sender)
    message["To"] = [mailbox(address) for address in settings.to]
    recipients = [
        address for address in settings.to if mailbox(address).addr_spec not in waiting.delivered_to
    ]
    try:
        if recipients:
            smtp.deliver(message, settings.model_copy(update={"to": recipients}))
    except DeliveryError as error:
        delivered_to = [*waiting.delivered_to, *error.delivered_to]
        updated = waiting.model_copy(update={"delivered_to": delivered_to})
        run_folder.replace_file(path, updated.model_dump_json().encode(), is_private=True)
        raise
    path.unlink(missing_ok=True)

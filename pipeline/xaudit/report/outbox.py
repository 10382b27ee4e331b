"""Keeps a message beside the runs until every recipient has it, so that a later run can send it.

A run's folder cannot record this, since it is finished and signed before its news is sent. The
message is stored before the first attempt, so it also outlasts a process that is killed.

Each message has a topic, which identifies the recurring job that wrote it. A run sends only the
messages on its own topic, since other jobs in the same folder have other readers.
"""

import email
import logging
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from xaudit.analysis.schema.publishing import Email, Webhook, mailbox
from xaudit.core.errors import DeliveryError
from xaudit.core.records import Record
from xaudit.core.store import run_folder
from xaudit.report import webhook
from xaudit.report.mail import smtp
from xaudit.report.mail.message import policy_for

log = logging.getLogger("xaudit")

# A message of the kind "digest" is never sent by itself. It becomes part of a portfolio's digest.
Kind = Literal["mail", "webhook", "digest"]


class WaitingMessage(Record):
    """A message that some recipient has not received."""

    topic: str
    message: str  # A whole email with its headers and attachments, or else a JSON document.
    kind: Kind = "mail"
    run: str | None = None  # The fingerprint of the run that it reports, if there is one.
    folder: str | None = None  # Where that run was about to be written.
    request: str = ""  # A hash of what the job was asked to do, which a retry has too.
    covers: list[str] = []  # In a digest: the ids of the news that it is made of.
    delivered_to: list[str] = []  # The email addresses that already have it.


def kind_for(channel: Email | Webhook) -> Kind:
    """Return the kind of message that a channel sends."""
    return "mail" if isinstance(channel, Email) else "webhook"


@dataclass(frozen=True)
class Outbox:
    """The messages that wait in a folder, each in a file of its own."""

    folder: Path  # The folder that holds the runs.

    def keep(self, waiting: WaitingMessage) -> Path:
        """Store a message that is about to be sent, and return its file."""
        # The time in the name puts the oldest first when the files are sorted.
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:8]}"
        path = self.folder / f"undelivered-{waiting.kind}-{name}.json"
        _write(path, waiting)
        return path

    def waiting(self) -> dict[Path, WaitingMessage]:
        """Return each stored message by its file. Within a kind, the oldest comes first."""
        messages = {}
        for path in sorted(self.folder.glob("undelivered-*.json")):
            try:
                messages[path] = WaitingMessage.model_validate_json(path.read_bytes())
            except (OSError, ValidationError):
                log.warning("the undelivered message in %s cannot be read", path)
        return messages

    def forget(self, is_obsolete: Callable[[WaitingMessage], bool]) -> None:
        """Delete the messages that need not be sent any more."""
        for path, waiting in self.waiting().items():
            if is_obsolete(waiting):
                path.unlink(missing_ok=True)

    def send(self, topics: Collection[str], channel: Email | Webhook) -> int:
        """Send a channel's messages on these topics, oldest first, and return their number.

        A run's fingerprint among the `topics` also selects the message about that run. The messages
        are sent with the present settings, since wrong settings may be why they are still here. If
        any message fails, the last DeliveryError is raised, and what was not delivered is kept.
        """
        messages = [
            (path, waiting)
            for path, waiting in self.waiting().items()
            if waiting.kind == kind_for(channel)
            and (waiting.topic in topics or waiting.run in topics)
        ]
        # Only the newest is retried, so that a long outage does not make every run longer.
        without_retries = channel.model_copy(update={"retries": 0})
        failure = None
        for path, waiting in messages:
            settings = channel if waiting is messages[-1][1] else without_retries
            try:
                deliver(waiting, settings)
            except DeliveryError as error:
                failure = error
                delivered_to = [*waiting.delivered_to, *error.delivered_to]
                _write(path, waiting.model_copy(update={"delivered_to": delivered_to}))
            else:
                path.unlink(missing_ok=True)
        if failure:
            raise failure
        return len(messages)


def deliver(waiting: WaitingMessage, channel: Email | Webhook) -> None:
    """Send a message to those who lack it, or raise a DeliveryError."""
    if isinstance(channel, Webhook):
        webhook.post(waiting.message, channel)
        return
    message = email.message_from_bytes(waiting.message.encode(), policy=policy_for(channel))
    del message["From"], message["To"]
    message["From"] = mailbox(channel.sender)
    message["To"] = [mailbox(address) for address in channel.to]
    recipients = [
        address for address in channel.to if mailbox(address).addr_spec not in waiting.delivered_to
    ]
    if recipients:
        smtp.deliver(message, channel.model_copy(update={"to": recipients}))


def _write(path: Path, waiting: WaitingMessage) -> None:
    run_folder.replace_file(path, waiting.model_dump_json().encode(), is_private=True)

"""Tells a job's readers its news, by email and by webhook, so that each hears of it once.

News is first put into the outbox, and then sent from there. In a portfolio, it stays in the outbox
until the digest collects it.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.publishing import Email, Webhook
from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Source
from xaudit.core.errors import ConfigError, DeliveryError
from xaudit.core.records import Record
from xaudit.report.news import News
from xaudit.report.outbox import Kind, Outbox, WaitingMessage, kind_for
from xaudit.runs.validation import validate_section

Settings = TypeVar("Settings", Email, Webhook)


class Slot(NamedTuple):
    """A job's place in a portfolio."""

    name: str  # the model's name in the portfolio's file
    period: str


class DigestEntry(Record):
    """The news of one job of a portfolio."""

    name: str
    period: str
    news: News


@dataclass(frozen=True)
class Delivery:
    """What became of the messages that were due. They include those of earlier runs."""

    emails: int = 0
    posts: int = 0
    failure: str | None = None  # This says why some message could not be sent, if so.

    def plus(self, other: "Delivery") -> "Delivery":
        """Return the two together."""
        failure = " ".join(filter(None, [self.failure, other.failure])) or None
        return Delivery(self.emails + other.emails, self.posts + other.posts, failure)


@dataclass(frozen=True)
class Messenger:
    """The readers of a recurring job, and the outbox in which their messages wait."""

    outbox: Outbox
    topic: str  # A message that could not be delivered is sent by the next job with this topic.
    email: Email | None = None
    webhook: Webhook | None = None
    slot: Slot | None = None  # If this is set, the news goes into a portfolio's digest alone.

    @classmethod
    def for_source(cls, source: Source, outbox: Outbox, topic: str) -> Self:
        """Return the messenger of a config that has not been validated, and may be at fault."""
        email = _valid_section(source, Email, "email")
        return cls(outbox, topic, email, _valid_section(source, Webhook, "webhook"))

    def for_config(self, config: Config) -> Self:
        """Return the messenger with the settings of the validated config."""
        return self if self.slot else replace(self, email=config.email, webhook=config.webhook)

    @property
    def channels(self) -> list[Email | Webhook]:
        """Return the settings of each way by which the readers are told."""
        return [channel for channel in (self.email, self.webhook) if channel]

    def messages(
        self, news: News, request: str, mail: Callable[[Email], EmailMessage]
    ) -> list[WaitingMessage]:
        """Return a message for each channel on which the news is due. `mail` writes the email.

        `request` is a hash of what the job was asked to do.
        """
        contents: dict[Kind, str] = {}
        if self.slot:
            contents["digest"] = DigestEntry(**self.slot._asdict(), news=news).model_dump_json()
        if self.email and self.email.is_due(news.events):
            contents["mail"] = mail(self.email).as_bytes().decode()
        if self.webhook and self.webhook.is_due(news.events):
            contents["webhook"] = news.model_dump_json()
        return [
            WaitingMessage(topic=self.topic, kind=kind, message=content, request=request)
            for kind, content in contents.items()
        ]

    def queue(self, messages: list[WaitingMessage]) -> list[Path]:
        """Put messages into the outbox, and return their files.

        They take the place of those of an attempt at the same job that was killed before it had
        written its run.
        """
        requests = {message.request for message in messages}
        if requests:
            self.outbox.forget(lambda old: old.request in requests and not has_run(old))
        return [self.outbox.keep(message) for message in messages]

    def send(self, runs: Collection[str] = ()) -> Delivery:
        """Send what waits on this topic, and what waits about the runs with these fingerprints."""
        delivery = Delivery()
        for channel in self.channels:
            delivery = delivery.plus(send_waiting(self.outbox, [self.topic, *runs], channel))
        return delivery


def send_waiting(outbox: Outbox, topics: Collection[str], channel: Email | Webhook) -> Delivery:
    """Send one channel's messages on these topics, and return what became of them."""
    try:
        sent = outbox.send(topics, channel)
    except DeliveryError as error:
        return Delivery(failure=str(error))
    return Delivery(emails=sent) if kind_for(channel) == "mail" else Delivery(posts=sent)


def has_run(message: WaitingMessage) -> bool:
    """Return whether the run that a message is about has been written."""
    return message.folder is not None and any(Path(message.folder).glob("*"))


def _valid_section(source: Source, section: type[Settings], key: str) -> Settings | None:
    """Return a section of the config, or None if it is absent or invalid."""
    if is_null(source.tree.get(key)):
        return None
    try:
        return validate_section(section, source, key)
    except ConfigError:  # The job's own error names what is wrong with the section.
        return None

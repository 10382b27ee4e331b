"""Tells the readers when an audit or a monitoring job stops without making a run.

Readers of a scheduled job take silence to mean that all is well. So a job that breaks down, or
whose data has not arrived, sends them the result "incomplete". A scheduler may try such a job many
times, so the same failure is reported once a day, until the job succeeds.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.commands.shared.messenger import Messenger
from xaudit.core.config.fields import is_null
from xaudit.core.config.source import Source
from xaudit.core.errors import (
    Aborted,
    ConfigError,
    DataError,
    DeliveryError,
    FolderTaken,
    ModelChanged,
    NoRows,
    StorageError,
)
from xaudit.core.store import hashing, run_folder
from xaudit.report import news, outbox
from xaudit.report.mail import message

log = logging.getLogger("xaudit")

# An error's own text may quote a cell of the data, which a message must not. So the message gives
# only the kind of cause. The first match is taken, so each subclass comes before its base class.
_REASON_BY_ERROR = {
    NoRows: "The data is missing, or has no rows.",
    ModelChanged: "The model has changed since it was audited.",
    DataError: "The data cannot be read as it stands.",
    ConfigError: "A setting, or a file that a setting names, cannot be used.",
    StorageError: "A file could not be written or read.",
    Aborted: "The job hung, or its process died.",
    Exception: "There was a fault in xaudit.",
}
_NOT_SENT = "The message about this failure was not sent. %s"


@dataclass(frozen=True)
class Alarm:
    """Reports the failures of one job."""

    messenger: Messenger
    job: news.Job
    title: str
    occasion: str  # This tells the job from the other jobs on its topic, as its --out does.

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Report an error that the block raises, and then raise that error again."""
        try:
            yield
        except FolderTaken:  # This is a slip in the arguments, and no news.
            raise
        except Exception as error:
            self.report(error)
            raise
        with suppress(OSError):
            self._record.unlink()

    def report(self, error: Exception) -> None:
        """Tell the readers of an error, unless they have heard of it today."""
        messenger = self.messenger
        today = datetime.now(UTC).date().isoformat()
        key = hashing.of_values(messenger.topic, self.occasion, today, ascii(str(error)))
        reason = reason_for(error)
        messages = messenger.messages(
            news.of_failure(key, self.title, self.job, reason),
            key,
            partial(message.compose_failure, self.title, self.job, reason),
        )
        if not messages:
            return
        reported = self._reported_on(today)
        try:
            if key not in reported:
                messenger.queue(messages)
                content = "\n".join([today, *reported, key]).encode()
                run_folder.replace_file(self._record, content, is_private=True)
            if failure := messenger.send().failure:
                log.warning(_NOT_SENT, failure)
        except StorageError:  # A full disk is one of the failures to report.
            self._send_directly(messages)

    @property
    def _record(self) -> Path:
        """Return the file with a day, and with the keys of the failures reported on that day."""
        return self.messenger.outbox.folder / f".reported-failures-{self.messenger.topic[:16]}"

    def _reported_on(self, day: str) -> list[str]:
        try:
            recorded_day, *keys = self._record.read_text().split("\n")
        except (OSError, ValueError):
            return []
        return keys if recorded_day == day else []

    def _send_directly(self, messages: list[outbox.WaitingMessage]) -> None:
        channels = {outbox.kind_for(channel): channel for channel in self.messenger.channels}
        for waiting in messages:
            try:
                if waiting.kind in channels:
                    outbox.deliver(waiting, channels[waiting.kind])
            except DeliveryError as error:
                log.warning(_NOT_SENT, error)


def title_of(source: Source) -> str:
    """Return the title that a job's report would have had."""
    title = source.section("report").get("title")
    if is_null(title):
        title = source.tree.get("name") or Config.model_fields["name"].default
    return str(title)


def reason_for(error: Exception) -> str:
    """Return a sentence about the kind of an error, which quotes nothing of the error itself."""
    return next(reason for kind, reason in _REASON_BY_ERROR.items() if isinstance(error, kind))

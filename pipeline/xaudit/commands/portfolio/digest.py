"""Collects the news of a portfolio's models into one message, and sends that once.

Each model's job leaves its news in that model's outbox. A digest is stored before that news is
deleted, and sent only afterwards. So a job that is killed at any point neither loses nor repeats
any news, unless it dies between sending a digest and deleting it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from pathlib import Path
from typing import Literal

from xaudit.analysis.schema.findings import Verdict
from xaudit.analysis.schema.publishing import Email, Webhook
from xaudit.commands.portfolio.settings import Portfolio
from xaudit.commands.shared.messenger import Delivery, DigestEntry, has_run, send_waiting
from xaudit.core.errors import ConfigError
from xaudit.core.records import Record
from xaudit.core.store import hashing
from xaudit.core.wording import listing
from xaudit.report import news
from xaudit.report.mail import message
from xaudit.report.outbox import Outbox, WaitingMessage, kind_for
from xaudit.report.pages import findings
from xaudit.report.pages.overview import most_urgent
from xaudit.runs.folder import RunFolder

TOPIC = "portfolio"
_MOST_MODELS_IN_SUBJECT = 4


class Digest(Record):
    """What a webhook gets about a portfolio."""

    id: str  # It is the same in every attempt at delivery.
    job: Literal["portfolio"] = "portfolio"
    name: str
    verdict: Verdict
    text: str
    entries: list[DigestEntry]


@dataclass(frozen=True)
class _Audience:
    """The readers of one digest, and the models that it is about."""

    channel: Email | Webhook
    topic: str
    models: list[str]


def send(portfolio: Portfolio, audits: dict[str, RunFolder], overview: Path | None) -> Delivery:
    """Send what is due of the models' waiting news. `overview` is the page to attach, if any."""
    outbox = Outbox(portfolio.out)
    waiting = {
        path: item
        for name in portfolio.models
        for path, item in Outbox(portfolio.out / name).waiting().items()
        if item.kind == "digest"
    }
    # The news of a run that was never written is dropped, since a later run will raise it again.
    entries = [
        DigestEntry.model_validate_json(item.message)
        for item in waiting.values()
        if item.folder is None or has_run(item)
    ]
    audiences = [*_audiences(portfolio, audits, "email"), *_audiences(portfolio, audits, "webhook")]
    for audience in audiences:
        is_about_all = len(audience.models) == len(portfolio.models)
        _queue(outbox, portfolio.name, audience, entries, overview if is_about_all else None)
    for path in waiting:
        path.unlink(missing_ok=True)

    delivery = Delivery()
    for audience in audiences:
        delivery = delivery.plus(send_waiting(outbox, [audience.topic], audience.channel))
    return delivery


def _audiences(portfolio: Portfolio, audits: dict[str, RunFolder], key: str) -> list[_Audience]:
    """Return who is told by `key`, which is "email" or "webhook".

    If the portfolio does not say, the audits do. Models with equal settings then share a digest.
    """
    if channel := getattr(portfolio, key):
        return [_Audience(channel, TOPIC, list(audits))]
    channels = {}
    for name, audit in audits.items():
        with suppress(ConfigError):  # Everyone hears of a model whose audit cannot be read.
            channels[name] = getattr(audit.config, key)
    by_topic = {hashing.of_values(channel): channel for channel in channels.values() if channel}
    return [
        _Audience(
            channel, topic, [name for name in audits if channels.get(name, channel) == channel]
        )
        for topic, channel in by_topic.items()
    ]


def _queue(
    outbox: Outbox, title: str, audience: _Audience, entries: list[DigestEntry], page: Path | None
) -> None:
    """Store an audience's digest of these entries, if any of them is due for it."""
    channel = audience.channel
    kind = kind_for(channel)
    covered = {
        key
        for earlier in outbox.waiting().values()
        if (earlier.kind, earlier.topic) == (kind, audience.topic)
        for key in earlier.covers
    }
    entries = [
        entry for entry in entries if entry.name in audience.models and entry.news.id not in covered
    ]
    if not any(channel.is_due(entry.news.events) for entry in entries):
        return
    keys = [entry.news.id for entry in entries]
    verdict = most_urgent(entry.news.verdict for entry in entries)
    subject = _subject(title, verdict, entries)
    if isinstance(channel, Email):
        content = _compose(subject, entries, page, channel).as_bytes().decode()
    else:
        text = news.for_chat(subject)
        digest = Digest(
            id=hashing.of_values(keys), name=title, verdict=verdict, text=text, entries=entries
        )
        content = digest.model_dump_json()
    outbox.keep(WaitingMessage(topic=audience.topic, kind=kind, message=content, covers=keys))


def _subject(title: str, verdict: Verdict, entries: list[DigestEntry]) -> str:
    """Return a subject such as "[fail] Retail, 2027-03: new or worse: loans; incomplete: cards"."""
    parts = []
    for heading, events in {"new or worse": {"new", "worse"}, "incomplete": {"incomplete"}}.items():
        if names := dict.fromkeys(entry.name for entry in entries if entry.news.events & events):
            parts.append(f"{heading}: {listing(names, most=_MOST_MODELS_IN_SUBJECT)}")
    periods = listing(dict.fromkeys(entry.period for entry in entries), most=2)
    return f"[{verdict}] {title}, {periods}: {'; '.join(parts) or 'nothing new or worse'}"


def _compose(
    subject: str, entries: list[DigestEntry], page: Path | None, settings: Email
) -> EmailMessage:
    """Return the digest as an email, in which the models that need attention come first."""
    mail = message.with_headers(subject, datetime.now(UTC), settings)
    in_order = sorted(entries, key=lambda entry: entry.news.events <= {"pass", "warn", "fail"})
    paragraphs = ["\n".join(_lines(entry)) for entry in in_order]
    closing = "The results are automated, and the decision is the reviewer's."
    mail.set_content("\n\n".join([*paragraphs, closing]) + "\n")
    if page:
        mail.add_attachment(
            page.read_bytes(), "text", "html", filename=page.name, params={"charset": "utf-8"}
        )
    return mail


def _lines(entry: DigestEntry) -> Iterator[str]:
    """Yield the lines on one job: its result, its findings, and what it could not test."""
    yield f"{entry.name}, {entry.period}: {entry.news.verdict}"
    if entry.news.reason:
        yield f"Nothing was tested. {entry.news.reason} The job's own output has the full message."
    for model in entry.news.models.values():
        for finding in model.findings:
            standing = ", ".join(filter(None, [finding.status, finding.change]))
            yield f"- [{standing}] {findings.title_of(finding)}. {finding.summary}"
        if model.failed_stages:
            yield f"These stages failed: {listing(model.failed_stages)}."
    yield from entry.news.not_tested

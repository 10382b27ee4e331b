"""The email: a summary that mail programs can show, with the reports attached. No rows of data."""

from collections.abc import Callable
from datetime import UTC, datetime
from email import policy, utils
from email.message import EmailMessage

from xaudit.analysis.schema.cases import Cases
from xaudit.analysis.schema.parity import Parity
from xaudit.analysis.schema.publishing import Email, mailbox
from xaudit.core.wording import listing
from xaudit.report import pdf
from xaudit.report.pages import findings
from xaudit.report.pages.html import Site
from xaudit.runs.finding_changes import alerts

MAX_ATTACHED_BYTES = 7_000_000  # under 10 MB once encoded
_LONGEST_TITLE = 150


def compose(site: Site, file: Callable[[str], bytes]) -> EmailMessage:
    """`file` gives a report by its name."""
    results, origin, config = site.results, site.origin, site.config
    kind = config.email.attach if config.email else "html"
    attached, too_large, room = {}, [], MAX_ATTACHED_BYTES
    for model in results.decisive:
        name = f"{results.models[model].file}.{kind}"
        content = _anonymous_report(site, name) if _shows_ids(site, model) else file(name)
        if len(content) <= room:
            attached[name], room = content, room - len(content)
        else:
            too_large.append(name)

    title = (config.report.title or results.name)[:_LONGEST_TITLE]
    subject = f"[{results.verdict}] {title}{_news(site)}"
    message = _with_headers(subject, datetime.fromisoformat(origin.started), config.email)
    text, html = site.email(list(attached), too_large)
    message.set_content(text)
    message.add_alternative(html, subtype="html")
    for name, content in attached.items():
        if kind == "pdf":
            message.add_attachment(content, "application", "pdf", filename=name)
        else:
            message.add_attachment(
                content, "text", "html", filename=name, params={"charset": "utf-8"}
            )
    return message


def _shows_ids(site: Site, model: str) -> bool:
    """Return whether the stored report names people, as that of a run without lines does."""
    cases = site.results.models[model].find(Cases)
    parity = site.results.models[model].find(Parity)
    rows = [*(cases.cases if cases else ()), *(parity.worst if parity else ())]
    if any(row.line is not None for row in rows):
        return False
    has_ids = any(row.place != row.id for row in rows)
    return has_ids or bool(site.page(model).withheld)


def _anonymous_report(site: Site, name: str) -> bytes:
    """Return a report that is built anew from the results, as HTML or PDF by its name."""
    html = site.reports()[f"{name.rpartition('.')[0]}.html"]
    return pdf.convert(html) if name.endswith(".pdf") else html


def compose_failure(title: str, job: str, reason: str, settings: Email) -> EmailMessage:
    """Return the message about an audit or a monitoring job that ended without a run."""
    subject = f"[incomplete] {title[:_LONGEST_TITLE]}, {job}: nothing was tested"
    message = _with_headers(subject, datetime.now(UTC), settings)
    message.set_content(
        f"{title}\n"
        f"Automated result: incomplete. The {job} job stopped, so nothing was tested.\n\n"
        f"{reason} The job's own output has the full message.\n"
    )
    return message


def policy_for(settings: Email | None) -> "policy.EmailPolicy[EmailMessage]":
    """Return a policy of plain ASCII, unless an address needs UTF-8."""
    addresses = [settings.sender, *settings.to] if settings else []
    is_ascii = all(mailbox(address).username.isascii() for address in addresses)
    return policy.SMTP.clone(cte_type="7bit", utf8=not is_ascii)


def _with_headers(subject: str, written: datetime, settings: Email | None) -> EmailMessage:
    """Return a message without a body. Without settings, a mail program opens it as a draft."""
    message = EmailMessage(policy=policy_for(settings))
    subject = "".join(character if character.isprintable() else " " for character in subject)
    # A zero-width space keeps "=?" in a title from being decoded as an encoded word.
    message["Subject"] = subject.replace("=?", "=\u200b?")
    message["Date"] = utils.format_datetime(written)
    if settings:
        sender = mailbox(settings.sender)
        message["From"] = sender
        message["To"] = [mailbox(address) for address in settings.to]
        message["Message-ID"] = utils.make_msgid(domain=sender.domain)
    else:
        message["X-Unsent"] = "1"
    return message


def _news(site: Site) -> str:
    """What has changed, where there is something to compare with."""
    results, by_state = site.results, dict[str, dict[str, list[str]]]()
    if not (results.monitoring or results.comparison):
        return ""
    page = site.page(results.decisive[0])
    for one in alerts(results):
        if f := one.after:
            by_state.setdefault(one.state, {}).setdefault(f.check, []).extend(f.features)

    def named(check: str, features: list[str]) -> str:
        about = f" ({page.labels(dict.fromkeys(features), 2)[:50]})" * bool(features)
        return findings.title(check).lower() + about

    news = "; ".join(
        f"{state}: {listing(map(named, own, own.values()), most=4)}"
        for state, own in by_state.items()
    )
    news = news or "nothing new or worse"
    if not results.monitoring:
        return f": {news}"
    if results.monitoring.not_tested:
        news += "; partly untested"
    return f", monitoring: {news}"

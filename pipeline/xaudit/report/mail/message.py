"""Writes the email about a run: a summary that mail programs can show, with the reports attached.

The subject gives the verdict and says what is new, so that a reader need not open the message to
know whether to act. Nothing in the message names a person in the data.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from email import policy, utils
from email.message import EmailMessage

from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.publishing import Email, mailbox
from xaudit.core.wording import listing
from xaudit.report.pages import findings
from xaudit.report.pages.html import Site
from xaudit.runs.finding_changes import alerts

MAX_ATTACHED_BYTES = 7_000_000  # Once encoded, this is under the common limit of 10 MB.

# These limits keep the subject short.
_MAX_TITLE_LENGTH = 150
_MAX_CHECKS = 4
_MAX_FEATURES = 2
_MAX_FEATURES_LENGTH = 50


def compose(site: Site, read_report: Callable[[str], bytes]) -> EmailMessage:
    """Return the message about a run. `read_report` returns a report's content by its file name."""
    results = site.results
    settings = site.config.email
    file_type = settings.attach if settings else "html"

    attachments = {}
    too_large = []
    bytes_left = MAX_ATTACHED_BYTES
    for model in results.decisive:  # These are the models that the verdict is about.
        name = f"{results.models[model].file}.{file_type}"
        content = read_report(name)
        if len(content) <= bytes_left:
            attachments[name] = content
            bytes_left -= len(content)
        else:
            too_large.append(name)

    message = with_headers(subject_of(site), datetime.fromisoformat(site.origin.started), settings)
    text, html = site.email(list(attachments), too_large)
    message.set_content(text)
    message.add_alternative(html, subtype="html")
    for name, content in attachments.items():
        if file_type == "pdf":
            message.add_attachment(content, "application", "pdf", filename=name)
        else:
            message.add_attachment(
                content, "text", "html", filename=name, params={"charset": "utf-8"}
            )
    return message


def compose_failure(title: str, job: str, reason: str, settings: Email) -> EmailMessage:
    """Return the message about a job, "audit" or "monitoring", that ended without a run."""
    message = with_headers(subject_of_failure(title, job), datetime.now(UTC), settings)
    message.set_content(
        f"{title}\n"
        f"Automated result: incomplete. The {job} job stopped, so nothing was tested.\n\n"
        f"{reason} The job's own output has the full message.\n"
    )
    return message


def subject_of_failure(title: str, job: str) -> str:
    """Return the subject of the message about a job that ended without a run."""
    return f"[incomplete] {title[:_MAX_TITLE_LENGTH]}, {job}: nothing was tested"


def policy_for(settings: Email | None) -> "policy.EmailPolicy[EmailMessage]":
    """Return the rules for encoding a message: in plain ASCII, unless an address needs UTF-8."""
    addresses = [settings.sender, *settings.to] if settings else []
    is_ascii = all(mailbox(address).username.isascii() for address in addresses)
    return policy.SMTP.clone(cte_type="7bit", utf8=not is_ascii)


def with_headers(subject: str, written: datetime, settings: Email | None) -> EmailMessage:
    """Return a message without a body. Without `settings`, it is marked as an unsent draft."""
    message = EmailMessage(policy=policy_for(settings))
    # A line break in the user's title would otherwise start a header of its own.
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


def subject_of(site: Site) -> str:
    """Return a subject such as "[warn] Loans, monitoring: new: drift (debt)"."""
    results = site.results
    title = site.config.report.title or results.name
    subject = f"[{results.verdict}] {title[:_MAX_TITLE_LENGTH]}"
    if results.monitoring:
        subject += f", monitoring: {_news(site)}"
        if results.monitoring.not_tested:
            subject += "; partly untested"
    elif results.comparison:
        subject += f": {_news(site)}"
    return subject


def _news(site: Site) -> str:
    """Return a text that names the checks with new or worse findings, or says there are none."""
    findings_by_state: dict[str, list[Finding]] = {}
    for change in alerts(site.results):
        if change.after:
            findings_by_state.setdefault(change.state, []).append(change.after)
    page = site.page(site.results.decisive[0])
    news = [f"{state}: {_name_checks(page, group)}" for state, group in findings_by_state.items()]
    return "; ".join(news) or "nothing new or worse"


def _name_checks(page: Page, group: list[Finding]) -> str:
    """Return the findings' checks, each with its features, as in "drift (debt) and fairness"."""
    features_by_check: dict[str, list[str]] = {}
    for finding in group:
        features_by_check.setdefault(finding.check, []).extend(finding.features)
    names = []
    for check, features in features_by_check.items():
        name = findings.title(check).lower()
        if features:
            labels = page.labels(dict.fromkeys(features), _MAX_FEATURES)
            name += f" ({labels[:_MAX_FEATURES_LENGTH]})"
        names.append(name)
    return listing(names, most=_MAX_CHECKS)

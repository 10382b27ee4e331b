"""The email: a summary that mail programs can show, with the reports attached. No rows of data."""

from collections.abc import Callable
from datetime import datetime
from email import policy, utils
from email.message import EmailMessage

from xaudit.pages.html import Site

MAX_ATTACHED_BYTES = 7_000_000  # under 10 MB once encoded


def compose(site: Site, file: Callable[[str], bytes]) -> EmailMessage:
    """`file` gives a report by its name."""
    results, origin, config = site.results, site.origin, site.config
    kind = config.email.attach if config.email else "html"
    attached, too_large, room = {}, [], MAX_ATTACHED_BYTES
    for model in results.decisive:
        name = f"{results.models[model].file}.{kind}"
        content = file(name)
        if len(content) <= room:
            attached[name], room = content, room - len(content)
        else:
            too_large.append(name)

    message = EmailMessage(policy=policy.SMTP.clone(cte_type="7bit"))
    title = "".join(c if c.isprintable() else " " for c in config.report.title or results.name)
    # A zero-width space keeps "=?" in a title from being decoded as an encoded word.
    message["Subject"] = f"[{results.verdict}] {title[:150]}".replace("=?", "=\u200b?")
    message["Date"] = utils.format_datetime(datetime.fromisoformat(origin.started))
    if config.email:
        message["From"], message["To"] = config.email.sender, ", ".join(config.email.to)
        domain = utils.parseaddr(config.email.sender)[1].rpartition("@")[2]
        message["Message-ID"] = utils.make_msgid(domain=domain)
    else:
        message["X-Unsent"] = "1"  # opens as a draft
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

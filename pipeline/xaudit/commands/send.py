"""`xaudit send`: emails a finished run, whatever its verdict."""

from collections.abc import Sequence
from functools import partial

from xaudit.analysis.schema.publishing import Email
from xaudit.commands.shared.publishing import parent_of
from xaudit.report import pdf
from xaudit.report.mail import message, smtp
from xaudit.report.outbox import Outbox
from xaudit.report.pages.html import Site
from xaudit.runs.folder import RunFolder
from xaudit.runs.migrate.line_numbers import reports_that_name_people
from xaudit.runs.overrides import refuse_ignored
from xaudit.runs.validation import validate_section

# `email.when` decides whether a run mails itself. This command always sends.
_HONOURED_KEYS = [f"email.{key}" for key in Email.model_fields if key != "when"]


def send(run: RunFolder, overrides: Sequence[str]) -> list[str]:
    """Send the run's email by its config's settings and `overrides`, and return the recipients."""
    source = run.source(overrides)
    why = "`xaudit send` sends the stored reports, and does not use this."
    refuse_ignored(source, _HONOURED_KEYS, why)
    email = validate_section(Email, source, "email")
    site = Site(run.results, run.manifest, run.config.model_copy(update={"email": email}))
    smtp.deliver(message.compose(site, partial(_read_attachment, run, site)), email)
    # If the run's own email was waiting for another attempt, it must not go out a second time.
    own_mail = ("mail", run.manifest.fingerprint)
    Outbox(parent_of(run.path)).forget(lambda waiting: (waiting.kind, waiting.run) == own_mail)
    return email.to


def _read_attachment(run: RunFolder, site: Site, name: str) -> bytes:
    """Return a report as HTML or PDF, by its file name.

    It is the stored one, unless that shows people's ids, as those of older runs do. Such a report
    is built anew. A PDF that the run lacks is made from the HTML report.
    """
    stem, _, file_type = name.rpartition(".")
    if stem in reports_that_name_people(run.manifest, run.as_stored, run.results, run.config):
        html = site.reports()[f"{stem}.html"]
    elif name in run.manifest.hashes:
        return run.read(name)
    else:
        html = run.read(f"{stem}.html")
    return pdf.convert(html) if file_type == "pdf" else html

"""`xaudit render`, `compare` and `send`: pages from finished runs, without data or models."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from xaudit.analysis.display import anonymity
from xaudit.analysis.schema.publishing import Email
from xaudit.commands.shared.publishing import parent_of
from xaudit.core.store import run_folder
from xaudit.core.wording import count, sentence
from xaudit.report import pdf
from xaudit.report.mail import message, smtp
from xaudit.report.mail.outbox import Outbox
from xaudit.report.pages import changes
from xaudit.report.pages.html import Site
from xaudit.runs import comparing
from xaudit.runs.folder import RunFolder
from xaudit.runs.overrides import refuse_ignored
from xaudit.runs.signing import signoff, verify
from xaudit.runs.validation import validate_section


def site_of(run: RunFolder) -> Site:
    return Site(run.results, run.manifest, run.config, run.branding())


def render(run: RunFolder, out: Path, as_pdf: bool, allowed_signers: Path | None) -> Path:
    site = replace(site_of(run), signoffs=tuple(_signoffs(run, allowed_signers)))
    run.check_outside(out)
    files = site.reports()
    return run_folder.write(out, files | (pdf.of_reports(run.results, files) if as_pdf else {}))


def _signoffs(run: RunFolder, allowed_signers: Path | None) -> list[str]:
    if not any(signoff.folder_of(run.path).glob("*.json*")):
        return []
    if not shutil.which("ssh-keygen"):
        return ["It has sign-offs, which cannot be checked without ssh-keygen."]
    found = verify.verify(run, allowed_signers)
    return [*map(sentence, found.signoffs), *(f"MISMATCH: {one}" for one in found.problems[:5])]


def compare(before: RunFolder, after: RunFolder, out: Path | None) -> Iterator[str]:
    """Lines for the terminal."""
    comparison = comparing.compare(before, after.results, after.scores(), after.config)
    comparison = anonymity.in_comparison(comparison, before.results, before.config)
    yield from changes.as_lines(comparison, after.config.report.labels)
    first, second = before.manifest.external_test, after.manifest.external_test
    if first.fingerprint == second.fingerprint:
        used = count(len({*first.models, *second.models}), "model")
        yield f"Both runs use the same external test, on which {used} were scored."
    if out:
        before.check_outside(out)
        after.check_outside(out)
        page, stored = site_of(after).comparison(comparison), comparison.model_dump_json().encode()
        folder = run_folder.write(out, {"comparison.html": page, "comparison.json": stored})
        yield str(folder / "comparison.html")


def send(run: RunFolder, overrides: Sequence[str]) -> list[str]:
    """Returns the recipients."""
    source = run.source(overrides)
    honoured = [f"email.{key}" for key in Email.model_fields if key != "when"]
    refuse_ignored(
        source, honoured, "`xaudit send` sends the stored reports, and does not use this."
    )
    email = validate_section(Email, source, "email")

    def file(name: str) -> bytes:
        if name not in run.manifest.hashes and name.endswith(".pdf"):
            return pdf.convert(run.read(f"{name.removesuffix('.pdf')}.html"))
        return run.read(name)

    site = Site(run.results, run.manifest, run.config.model_copy(update={"email": email}))
    smtp.deliver(message.compose(site, file), email)
    Outbox(parent_of(run.path)).forget(run.manifest.fingerprint)
    return email.to

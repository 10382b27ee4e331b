"""The last steps of any run: its pages, its folder and its email."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from xaudit.analysis.schema.manifest import Manifest
from xaudit.analysis.schema.results import Results
from xaudit.core.engine.progress import StageTime
from xaudit.core.errors import DeliveryError, StorageError
from xaudit.core.store import hashing, run_folder
from xaudit.report import pdf
from xaudit.report.mail import message
from xaudit.report.mail.outbox import Outbox
from xaudit.report.pages import workbook
from xaudit.report.pages.html import Site
from xaudit.runs import stored_config
from xaudit.runs.finding_changes import alerts
from xaudit.runs.folder import MANIFEST

_DEFAULT_PARENT = Path("reports")


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    results: Results
    manifest: Manifest
    sent: int = 0  # the number of messages, with those that earlier runs could not deliver
    undelivered: str | None = None


@dataclass(frozen=True)
class Destination:
    folder: Path
    is_default: bool  # then it gets a number if it is taken
    began: float  # by the performance counter

    @classmethod
    def choose(cls, out: Path | None, name: str, started: datetime, began: float) -> "Destination":
        """Without `out`, a dated one. Refuses now what could not be written after the work."""
        dated = f"{run_folder.file_stems([name])[0].lower()}-{started:%Y%m%d-%H%M%S}"
        run_folder.check_free(out or _DEFAULT_PARENT / f".{dated}")
        return cls(out or _DEFAULT_PARENT / dated, out is None, began)


def parent_of(out: Path | None) -> Path:
    """Return the folder that a run goes into, where its history and undelivered mail lie."""
    return (out.absolute().parent if out else _DEFAULT_PARENT).absolute()


def serialise(results: Results) -> bytes:
    return results.model_dump_json().encode() + b"\n"


def publish(
    site: Site,
    files: dict[str, bytes],
    place: Destination,
    stages: list[StageTime],
    topic: str = "",
) -> FinishedRun:
    """Write the run, and then send its mail and what earlier runs on `topic` could not deliver."""
    results, email, reporting = site.results, site.config.email, time.perf_counter()
    tables = workbook.of([site.page(name) for name in results.models])
    files = site.reports() | {workbook.NAME: tables} | files | stored_config.files(site.config)
    if site.config.report.pdf or (email and email.attach == "pdf"):
        files |= pdf.of_reports(results, files)
    mail = message.compose(site, files.__getitem__)
    files["report.eml"] = mail.as_bytes()
    manifest = Manifest(
        **dict(site.origin),
        hashes={name: hashing.of_bytes(files[name]) for name in sorted(files)},
        seconds=round(time.perf_counter() - place.began, 3),
        report_seconds=round(time.perf_counter() - reporting, 3),
        stages=stages,
    )
    files[MANIFEST] = manifest.model_dump_json(indent=1).encode()
    outbox = Outbox(parent_of(place.folder))
    events = {results.verdict, *(change.state for change in alerts(results))}
    # The mail is kept first, so that no finished run can hold a finding that nobody will hear of.
    kept = (
        outbox.keep(mail, topic, manifest.fingerprint) if email and email.is_due(events) else None
    )
    try:
        folder = run_folder.write(place.folder, files, place.is_default)
    except StorageError:
        if kept:
            kept.unlink(missing_ok=True)
        raise
    finished = FinishedRun(folder, results, manifest)
    if email is None:
        return finished
    topics = [topic, results.monitoring.fingerprint] if results.monitoring else [topic]
    try:
        return replace(finished, sent=outbox.send(topics, email))
    except DeliveryError as error:
        return replace(finished, undelivered=str(error))

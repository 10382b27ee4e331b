"""The last steps of an audit or a monitoring job: its pages, manifest, folder and news."""

import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from xaudit.analysis.schema.manifest import Manifest
from xaudit.analysis.schema.results import Results
from xaudit.commands.shared.messenger import Delivery, Messenger
from xaudit.core.engine.progress import StageTime
from xaudit.core.errors import StorageError
from xaudit.core.store import hashing, run_folder
from xaudit.report import news, pdf
from xaudit.report.mail import message
from xaudit.report.news import News
from xaudit.report.pages import workbook
from xaudit.report.pages.html import Site
from xaudit.runs import stored_config
from xaudit.runs.folder import EMAIL, MANIFEST

_DEFAULT_PARENT = Path("reports")


@dataclass(frozen=True)
class FinishedRun:
    """A run that has been written, and what became of its news."""

    folder: Path
    results: Results
    manifest: Manifest
    news: News
    delivery: Delivery
    is_retry: bool  # This is true if an earlier attempt at the job wrote the run.

    def report_of(self, model: str) -> Path:
        """Return the path of a model's HTML report."""
        return self.folder / f"{self.results.models[model].file}.html"


@dataclass(frozen=True)
class Destination:
    """Where a run is going to be written, and when the work on it began."""

    folder: Path
    # If the user gave no --out and another run takes the name meanwhile, a number is added to it.
    is_default: bool
    start_clock: float  # This is a reading of `time.perf_counter`.

    @classmethod
    def choose(
        cls,
        out: Path | None,
        name: str,
        started: datetime,
        start_clock: float,
        parent: Path | None = None,
    ) -> Self:
        """Return `out`, or else a folder with the run's name and time, in `parent` or reports/.

        This raises an error if the folder cannot be written, so call it before the work is done.
        """
        if out:
            run_folder.check_free(out)
            return cls(out, is_default=False, start_clock=start_clock)
        (stem,) = run_folder.file_stems([name])
        folder_name = f"{stem.lower()}-{started:%Y%m%d-%H%M%S}"
        # A default name that is taken gets a number later, which is no error. So the check is made
        # on an unused name, and tests only that the parent folder can be written.
        parent = parent or _DEFAULT_PARENT
        run_folder.check_free(parent / f".{folder_name}")
        return cls(parent / folder_name, is_default=True, start_clock=start_clock)


def parent_of(out: Path | None) -> Path:
    """Return the folder that a run goes into, where earlier runs and waiting news lie too."""
    if out is None:
        return _DEFAULT_PARENT.absolute()
    return out.absolute().parent


def serialise(results: Results) -> bytes:
    """Return the content of results.json."""
    return results.model_dump_json().encode() + b"\n"


def publish(
    site: Site,
    files: dict[str, bytes],
    destination: Destination,
    stages: list[StageTime],
    messenger: Messenger | None = None,
    request: str = "",
) -> FinishedRun:
    """Render a run's pages, write its folder, send its news, and return the finished run.

    `files` has the content of the run's other files by name, and may replace a rendered page.
    Without a `messenger`, nobody is told. `request` is the hash by which a retry is known.
    """
    rendering_clock = time.perf_counter()
    files = _with_pages(site, files)
    mail = message.compose(site, lambda name: files[name])
    files[EMAIL] = mail.as_bytes()
    manifest = Manifest(
        **dict(site.origin),
        request=request,
        hashes={name: hashing.of_bytes(files[name]) for name in sorted(files)},
        seconds=_seconds_since(destination.start_clock),
        report_seconds=_seconds_since(rendering_clock),
        stages=stages,
    )
    files[MANIFEST] = manifest.model_dump_json(indent=1).encode()

    # The news goes into the outbox before the run is written. If the process dies in between, no
    # finished run is left with a finding that nobody will hear of.
    queued = []
    if messenger:
        about = {"run": manifest.fingerprint, "folder": str(destination.folder.absolute())}
        messages = messenger.messages(news.of_run(site), request, lambda _: mail)
        queued = messenger.queue([waiting.model_copy(update=about) for waiting in messages])
    try:
        folder = run_folder.write(destination.folder, files, destination.is_default)
    except StorageError:
        for path in queued:
            path.unlink(missing_ok=True)
        raise
    return announce(folder, site, manifest, messenger)


def announce(
    folder: Path,
    site: Site,
    manifest: Manifest,
    messenger: Messenger | None,
    is_retry: bool = False,
) -> FinishedRun:
    """Send what waits about a written run and about earlier ones of its job, and return the run."""
    runs = [manifest.fingerprint] if is_retry else []  # A retry may have mended its recipients.
    if site.results.monitoring:  # The audit's own news may still be waiting too.
        runs.append(site.results.monitoring.fingerprint)
    delivery = messenger.send(runs) if messenger else Delivery()
    return FinishedRun(folder, site.results, manifest, news.of_run(site), delivery, is_retry)


def _with_pages(site: Site, files: dict[str, bytes]) -> dict[str, bytes]:
    """Return the files together with the reports, the workbook, the config and any PDFs."""
    config = site.config
    tables = workbook.of([site.page(name) for name in site.results.models])
    files = {**site.reports(), workbook.NAME: tables, **files, **stored_config.files(config)}
    attaches_pdf = config.email is not None and config.email.attach == "pdf"
    if config.report.pdf or attaches_pdf:
        files |= pdf.of_reports(site.results, files)
    return files


def _seconds_since(clock: float) -> float:
    """Return the seconds since a reading of `time.perf_counter`, to the millisecond."""
    return round(time.perf_counter() - clock, 3)

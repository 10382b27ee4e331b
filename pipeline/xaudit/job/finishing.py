"""The end of an audit: its findings, reports, folder and email."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from xaudit.config.schema import Config
from xaudit.delivery import message, pdf, smtp
from xaudit.errors import DeliveryError
from xaudit.job import concluding, outputs, provenance
from xaudit.job.graph import Graph
from xaudit.report import pages
from xaudit.report.gallery import Gallery
from xaudit.report.templating import Branding
from xaudit.results.manifest import Manifest
from xaudit.results.run import Results
from xaudit.store import hashing, run_folder
from xaudit.store.run_folder import MANIFEST, RESULTS, RunFolder

if TYPE_CHECKING:
    from xaudit.job.audit import Options


@dataclass(frozen=True)
class Start:
    """What was settled before any stage ran."""

    clock: float
    time: datetime
    folder: Path
    inputs: dict[str, str]
    baseline: RunFolder | None
    branding: Branding


@dataclass(frozen=True)
class Finished:
    folder: Path
    results: Results
    manifest: Manifest
    sent: bool = False
    undelivered: str | None = None


def finish(start: Start, config: Config, graph: Graph, options: "Options") -> Finished:
    results = concluding.conclude(config, graph, start.baseline, start.time.date())
    files = {RESULTS: serialise(results), **start.branding}
    origin = provenance.describe(
        config, graph, start.inputs, files[RESULTS], start.time, start.folder, start.baseline
    )

    reporting = time.perf_counter()
    helper = options.running_helper
    gallery = Gallery(
        options.cache, options.force, options.progress.drawing, options.workers,
        helper.submit if helper else None,
    )  # fmt: skip
    with ThreadPoolExecutor(1) as pool:  # packing and hashing the rows needs no GIL
        stored = pool.submit(lambda: dict(outputs.stored_files(config, graph, results)))
        hashed = pool.submit(lambda: _hashes(stored.result()))
        files |= pages.render(results, origin, config, start.branding, gallery)
    if config.report.pdf or (config.email and config.email.attach == "pdf"):
        files |= {
            f"{m.file}.pdf": pdf.convert(files[f"{m.file}.html"]) for m in results.models.values()
        }
    files["report.eml"] = message.compose(results, origin, config, files.__getitem__).as_bytes()
    manifest = Manifest(
        **dict(origin),
        seconds=round(time.perf_counter() - start.clock, 3),
        report_seconds=round(time.perf_counter() - reporting, 3),
        stages=graph.runner.times,
        hashes=dict(sorted((_hashes(files) | hashed.result()).items())),
    )
    files |= stored.result()
    files[MANIFEST] = manifest.model_dump_json(indent=1).encode()
    folder = run_folder.write(start.folder, files, number_if_taken=options.out is None)
    if options.cache:
        options.cache.prune(config.cache.max_gb * 1e9)

    if not (config.email and results.verdict in config.email.when):
        return Finished(folder, results, manifest)
    try:
        smtp.deliver(message.compose(results, origin, config, files.__getitem__), config.email)
    except DeliveryError as error:
        return Finished(folder, results, manifest, undelivered=str(error))
    return Finished(folder, results, manifest, sent=True)


def _hashes(files: dict[str, bytes]) -> dict[str, str]:
    return {name: hashing.of_bytes(content) for name, content in files.items()}


def serialise(results: Results) -> bytes:
    return results.model_dump_json().encode() + b"\n"

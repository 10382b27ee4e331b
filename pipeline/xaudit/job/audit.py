"""One audit, from its config to a finished folder."""

import os
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from xaudit.checks.compare import check_comparable
from xaudit.config.schema import TREE_TYPES, Config
from xaudit.config.source import Source
from xaudit.delivery import message, pdf, smtp
from xaudit.errors import ConfigError, DeliveryError, suggest
from xaudit.job import concluding, data_stage, opening, outputs, provenance, warm_up
from xaudit.job.graph import Graph
from xaudit.job.header import Header
from xaudit.job.methods import SWITCHES
from xaudit.job.progress import Progress
from xaudit.job.stages import Runner
from xaudit.report import pages, templating
from xaudit.report.gallery import Gallery
from xaudit.results.manifest import Manifest
from xaudit.results.run import Results
from xaudit.store import hashing, run_folder
from xaudit.store.cache import Cache
from xaudit.store.run_folder import MANIFEST, RESULTS, RunFolder, file_stems


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    cache: Cache | None = None
    jobs: int | None = None
    only: Collection[str] = ()
    force: bool = False
    scheduler: str | None = None
    progress: Progress = field(default_factory=Progress)

    @property
    def workers(self) -> int:
        if self.jobs is not None and self.jobs < 1:
            raise ConfigError("--jobs must be 1 or more.")
        usable = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        )
        return self.jobs or min(usable or 1, 8)


@dataclass(frozen=True)
class Finished:
    folder: Path
    results: Results
    manifest: Manifest
    sent: bool = False
    undelivered: str | None = None


def audit(source: Source, options: Options) -> Finished:
    clock, started = time.perf_counter(), datetime.now(UTC)
    for name in set(options.only) - set(SWITCHES):
        raise ConfigError(f"--only: there is no explainer {name!r}. {suggest(name, SWITCHES)}")
    header = Header(source, None if options.force else options.cache)
    with data_stage.read_ahead(header, options.workers) as read_since:
        config = opening.open_config(source, header)
        dated = f"{file_stems([config.name])[0].lower()}-{started:%Y%m%d-%H%M%S}"
        folder = options.out or Path("reports", dated)
        run_folder.check_free(folder if options.out else folder.with_name(f".{dated}"))
        baseline = RunFolder(config.baseline) if config.baseline else None
        branding = outputs.branding(config)
        templating.check(branding)

    inputs = data_stage.input_hashes(config)
    graph = compute(source, config, inputs, options, baseline, read_since)
    results = concluding.conclude(config, graph, baseline, started.date())
    files = {RESULTS: serialise(results)}
    origin = provenance.describe(config, graph, inputs, files[RESULTS], started, folder, baseline)

    reporting = time.perf_counter()
    gallery = Gallery(options.cache, options.force, options.progress.drawing, options.workers)
    with ThreadPoolExecutor(1) as pool:  # packing and hashing the rows needs no GIL
        stored = pool.submit(lambda: branding | dict(outputs.stored_files(config, graph, results)))
        hashed = pool.submit(lambda: _hashes(stored.result()))
        files |= pages.render(results, origin, config, branding, gallery)
    if config.report.pdf or (config.email and config.email.attach == "pdf"):
        files |= {
            f"{m.file}.pdf": pdf.convert(files[f"{m.file}.html"]) for m in results.models.values()
        }
    files["report.eml"] = message.compose(results, origin, config, files.__getitem__).as_bytes()
    manifest = Manifest(
        **dict(origin),
        seconds=round(time.perf_counter() - clock, 3),
        report_seconds=round(time.perf_counter() - reporting, 3),
        stages=graph.runner.times,
        hashes=dict(sorted((_hashes(files) | hashed.result()).items())),
    )
    files |= stored.result()
    files[MANIFEST] = manifest.model_dump_json(indent=1).encode()
    folder = run_folder.write(folder, files, number_if_taken=options.out is None)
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


def compute(
    source: Source,
    config: Config,
    inputs: dict[str, str],
    options: Options,
    baseline: RunFolder | None = None,
    read_since: float | None = None,
) -> Graph:
    runner = Runner(
        options.cache, options.force, options.workers, options.progress, options.scheduler
    )
    with runner.resources:
        workspace = data_stage.prepare(source, config, inputs, runner, read_since)
        if baseline:
            check_comparable(baseline.results.data, workspace.data)
        trees = any(spec.type in TREE_TYPES for spec in config.models.values())
        runner.later_needs = warm_up.later_needs(trees)
        graph = Graph(config, workspace, runner, options.only)
        graph.run()
    return graph


def serialise(results: Results) -> bytes:
    return results.model_dump_json().encode() + b"\n"

"""One monitoring run, from an audit and new rows to a finished folder."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.schema.manifest import Provenance, TestUse
from xaudit.analysis.schema.results import Results
from xaudit.commands.monitor import concluding, reading
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.gathering import Gathering
from xaudit.commands.monitor.measuring import PeriodMeasurer
from xaudit.commands.monitor.request import Request, mail_topic
from xaudit.commands.shared import querying
from xaudit.commands.shared.alerting import mailing_failure
from xaudit.commands.shared.fingerprint import fingerprint_of
from xaudit.commands.shared.publishing import (
    Destination,
    FinishedRun,
    parent_of,
    publish,
    serialise,
)
from xaudit.commands.shared.supervision import run_supervised
from xaudit.core.config.source import Source
from xaudit.core.engine.progress import StageTime
from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.workers import single_threaded
from xaudit.core.errors import ConfigError, DataError
from xaudit.core.store import hashing
from xaudit.core.store.run_folder import npz_bytes
from xaudit.data.reading import files
from xaudit.metrics.by_row import decide
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.pages.html import Site
from xaudit.runs import row_keys, stored_config
from xaudit.runs.folder import MANIFEST, RESULTS, RunFolder
from xaudit.runs.plugins import reloading
from xaudit.runs.signing import verify

Summary = TypeVar("Summary")


def monitor(
    run: RunFolder,
    source: Source,
    model: str | None,
    out: Path | None,
    scratch: Path,
    engine: Engine,
    summarise: Callable[[FinishedRun], Summary],
) -> Summary:
    """Monitor new rows under supervision, and return the summary of that run.

    `source` is the audit's config, with the rows as an override of `data.path`. Any failure is
    mailed, but for a slip in the arguments. The work may run in another process, so `summarise`
    picks what has to come back from there.
    """
    with mailing_failure(source, "monitoring", mail_topic(run, model), out):
        _ = run.results  # A damaged audit is no slip in the arguments.
    request = Request.checked(run, source, model, out)
    topic = mail_topic(run, request.model)

    def job(supervised: Engine) -> Summary:
        return summarise(_monitor(request, scratch, supervised, topic))

    with mailing_failure(source, "monitoring", topic, out):
        return run_supervised(job, source, engine)


def _monitor(request: Request, scratch: Path, engine: Engine, topic: str) -> FinishedRun:
    clock, started = time.perf_counter(), datetime.now(UTC)
    run, source = request.run, request.source
    place = Destination.choose(request.out, f"{run.results.name[:45]} monitoring", started, clock)
    if place.is_default:
        run.check_outside(place.folder.with_name(f".{place.folder.name}"))
    with engine.required_step("data"):
        path = _rows_of(source, scratch)
        data_settings = request.config.data
        if ("data", "path") in source.overridden:
            data_settings = data_settings.model_copy(update={"sql": None})
        data_settings = data_settings.model_copy(update={"path": path})
        audit = AuditedModel(
            run, request.model, request.config.model_copy(update={"data": data_settings})
        )
        plugins = reloading.reload(audit.config.plugins, run.manifest.inputs)
        job = reading.job_for(audit, source.overridden, plugins.plugins)
        inputs = {"run": hashing.of_file(run.path / MANIFEST), "data.path": files.digest(path)}
        rows = reading.gather(job, path, engine)
        if files.digest(path) != inputs["data.path"]:
            raise DataError(f"{path} changed while it was being read. Run again.")
        for column, key in request.named_columns.items():
            if column in rows.absent:
                raise ConfigError(f"--set {key}: the rows have no column {column!r}.")
    read = time.perf_counter()
    with engine.required_step("periods"), single_threaded():
        seen = started.replace(tzinfo=None).isoformat(" ", "microseconds")
        measurer = PeriodMeasurer(audit, job, rows, seen, engine.jobs, plugins.plugins.metrics)
        parent = parent_of(place.folder)
        signoffs_seen = verify.verify(run, None, monitored_in=parent).known_signoffs
        results = concluding.conclude(measurer, plugins, parent, inputs["run"])
    seconds = {"data": read - clock, "periods": time.perf_counter() - read}
    stages = [
        StageTime(name=n, model=None, seconds=round(s, 3), cached=False) for n, s in seconds.items()
    ]

    config = stored_config.relative_to_run(audit.config, scratch)
    branding = {
        name: content
        for name, content in run.branding().items()
        if config.report.templates or name.startswith("branding/logo")
    }
    stored = {RESULTS: serialise(results)}
    stored[f"models/{audit.model.file}.test.npz"] = _scores(audit, rows)
    origin = _origin(audit, results, inputs | plugins.hashes, stored[RESULTS], started)
    origin = origin.model_copy(update={"signoffs": signoffs_seen})
    images = ImageMaker(None, False, engine.progress.drawing)
    return publish(
        Site(results, origin, config, branding, images), stored | branding, place, stages, topic
    )


def _rows_of(source: Source, scratch: Path) -> Path:
    """Return the path of the new rows, after asking the query if no file was given."""
    data = source.section("data")
    if ("data", "path") not in source.overridden:
        data.pop("path")
    querying.fetch(source, scratch)
    return Path(data["path"])


def _scores(audit: AuditedModel, rows: Gathering) -> bytes:
    keys = np.concatenate([np.empty(0, np.uint64), *rows.kept["keys"]])
    if masks.mask_of(audit.config, audit.data):
        keys = row_keys.disguised(keys)
    predictions = np.vstack([np.empty((0, len(audit.data.outputs))), *rows.kept["predictions"]])
    decisions = decide(predictions, audit.model.threshold) * bool(audit.data.classes)
    return npz_bytes({"keys": keys, "predictions": predictions, "decisions": decisions})


def _origin(
    audit: AuditedModel, results: Results, inputs: dict[str, str], stored: bytes, started: datetime
) -> Provenance:
    assert results.monitoring is not None
    return Provenance(
        started=started.isoformat(timespec="seconds"),
        fingerprint=fingerprint_of(inputs, audit.config, stored),
        seed=audit.config.seed,
        inputs=inputs,
        code=hashing.of_code(),
        versions=hashing.versions(),
        external_test=TestUse(fingerprint=inputs["data.path"], runs=1, models=[]),
        baseline_decision=results.monitoring.approval.text,
    )

"""The steps of one monitoring run, from an audit and new rows to a finished run folder."""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Provenance, TestUse
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.concluding import conclude
from xaudit.commands.monitor.judging.periods import checks_for_periods
from xaudit.commands.monitor.judging.whole_rows import needs_whole_rows
from xaudit.commands.monitor.reading.gathering import GatheredRows, gather
from xaudit.commands.monitor.reading.job import job_for
from xaudit.commands.monitor.request import MonitoringRequest, mail_topic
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
from xaudit.core.config.yaml_tree import Location
from xaudit.core.engine.progress import StageTime
from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.workers import single_threaded
from xaudit.core.errors import DataError
from xaudit.core.store import hashing
from xaudit.core.store.run_folder import npz_bytes
from xaudit.data.reading import files
from xaudit.metrics.by_row import decide
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.pages.html import Site
from xaudit.runs import row_keys, stored_config
from xaudit.runs.folder import MANIFEST, RESULTS, RunFolder
from xaudit.runs.plugins import reloading
from xaudit.runs.plugins.loading import Plugins
from xaudit.runs.signing import verify

Summary = TypeVar("Summary")

_MOST_NAME_CHARACTERS = 45  # of the audit's name, so that "monitoring" fits in a folder's name


def monitor(
    run: RunFolder,
    source: Source,
    model: str | None,
    out: Path | None,
    scratch: Path,
    engine: Engine,
    summarise: Callable[[FinishedRun], Summary],
) -> Summary:
    """Monitor new rows against the audit `run`, and return the summary of the monitoring run.

    `source` is the audit's config, with the new rows as an override of `data.path`. `scratch` is a
    temporary folder. The work may run in another process, so `summarise` picks what has to come
    back from there. Any failure is mailed, except for a mistake in the arguments.
    """
    with mailing_failure(source, "monitoring", mail_topic(run, model), out):
        _ = run.results  # The audit is read here, so that damage to it is mailed.
    request = MonitoringRequest.checked(run, source, model, out)
    topic = mail_topic(run, request.model)

    def work(supervised_engine: Engine) -> Summary:
        return summarise(_run_steps(request, scratch, supervised_engine, topic))

    with mailing_failure(source, "monitoring", topic, out):
        return run_supervised(work, source, engine)


def read_rows(
    audit: AuditedModel,
    path: Path,
    plugins: Plugins,
    overridden: Collection[Location],
    engine: Engine,
) -> GatheredRows:
    """Return the scored rows at `path`, with as much of each row as the checks need.

    `overridden` has the config's keys that the user has set for this run.
    """
    keeps_every_column = any(needs_whole_rows(check) for check in checks_for_periods(plugins))
    return gather(job_for(audit, overridden, keeps_every_column), path, engine)


def _run_steps(
    request: MonitoringRequest, scratch: Path, engine: Engine, topic: str
) -> FinishedRun:
    """Read the rows, judge their periods, and publish the run. `topic` identifies its mail."""
    clock_at_start = time.perf_counter()
    started = datetime.now(UTC)
    destination = _choose_destination(request, started, clock_at_start)
    audit_hash = hashing.of_file(request.run.path / MANIFEST)

    with engine.required_step("data"):
        path = _fetch_rows(request, scratch)
        audit = AuditedModel(request.run, request.model, _config_with_rows(request, path))
        plugins = reloading.reload(audit.config.plugins, request.run.manifest.inputs)
        rows_hash = files.digest(path)
        gathered = read_rows(audit, path, plugins.plugins, request.source.overridden, engine)
        if files.digest(path) != rows_hash:
            raise DataError(f"{path} changed while it was being read. Run again.")
        request.require_named_columns(gathered.absent_columns)
    clock_after_reading = time.perf_counter()

    with engine.required_step("periods"), single_threaded():
        history_folder = parent_of(destination.folder)
        signoffs = verify.verify(request.run, None, monitored_in=history_folder).known_signoffs
        run_started = started.replace(tzinfo=None).isoformat(" ", "microseconds")
        results, history_files = conclude(
            audit, gathered, plugins, history_folder, run_started, engine.jobs
        )
    stage_times = [
        _stage_time("data", clock_after_reading - clock_at_start),
        _stage_time("periods", time.perf_counter() - clock_after_reading),
    ]

    assert results.monitoring is not None
    stored_files = {
        RESULTS: serialise(results),
        f"models/{audit.model.file}.test.npz": _predictions_file(audit, gathered),
        **history_files,
    }
    input_hashes = {"run": audit_hash, "data.path": rows_hash} | plugins.hashes
    provenance = Provenance(
        started=started.isoformat(timespec="seconds"),
        fingerprint=fingerprint_of(input_hashes, audit.config, stored_files[RESULTS]),
        seed=audit.config.seed,
        inputs=input_hashes,
        code=hashing.of_code(),
        versions=hashing.versions(),
        # The new rows take the place of an external test, and their earlier uses are not counted.
        external_test=TestUse(fingerprint=rows_hash, runs=1, models=[]),
        baseline_decision=results.monitoring.approval.text,
        signoffs=signoffs,
    )
    config = stored_config.relative_to_run(audit.config, scratch)
    branding = _branding_files(request.run, config)
    images = ImageMaker(None, False, engine.progress.drawing)
    site = Site(results, provenance, config, branding, images)
    return publish(site, stored_files | branding, destination, stage_times, topic)


def _choose_destination(
    request: MonitoringRequest, started: datetime, clock_at_start: float
) -> Destination:
    """Return where the run is written, or raise a ConfigError if that lies inside the audit."""
    name = f"{request.run.results.name[:_MOST_NAME_CHARACTERS]} monitoring"
    destination = Destination.choose(request.out, name, started, clock_at_start)
    if destination.is_default:
        # A default folder whose name is taken gets another name later, which is no error. So the
        # check is made on an unused name in the same parent folder.
        folder = destination.folder
        request.run.check_outside(folder.with_name(f".{folder.name}"))
    return destination


def _fetch_rows(request: MonitoringRequest, scratch: Path) -> Path:
    """Return the path of the new rows. A query's answer is first saved in `scratch`."""
    data_section = request.source.section("data")
    if not request.has_file:
        data_section.pop("path")  # That is where the audit saved its own answer to the query.
    querying.fetch(request.source, scratch)
    return Path(data_section["path"])


def _config_with_rows(request: MonitoringRequest, path: Path) -> Config:
    """Return the config with the new rows' path, and without what was about the audit's rows."""
    data = request.config.data.model_copy(update={"path": path})
    if not request.source.is_overridden(("data", "as_of")):
        data = data.model_copy(update={"as_of": None})
    if request.has_file:
        data = data.model_copy(update={"sql": None})
    return request.config.model_copy(update={"data": data})


def _stage_time(name: str, seconds: float) -> StageTime:
    """Return the manifest's entry for a step of the run."""
    return StageTime(name=name, model=None, seconds=round(seconds, 3), cached=False)


def _predictions_file(audit: AuditedModel, gathered: GatheredRows) -> bytes:
    """Return the file of the first rows' predictions, by which `compare` pairs two runs' rows."""
    keys = gathered.stored_keys
    if masks.mask_of(audit.config, audit.data):
        keys = row_keys.disguised(keys)
    predictions = gathered.stored_predictions
    if audit.data.classes:
        decisions = decide(predictions, audit.model.threshold)
    else:
        decisions = np.zeros(len(predictions), int)
    return npz_bytes({"keys": keys, "predictions": predictions, "decisions": decisions})


def _branding_files(audit: RunFolder, config: Config) -> dict[str, bytes]:
    """Return the audit's logo and templates by file name. An override may unset the templates."""
    return {
        name: content
        for name, content in audit.branding().items()
        if config.report.templates or name.startswith("branding/logo")
    }

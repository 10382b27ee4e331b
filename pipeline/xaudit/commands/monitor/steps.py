"""The steps of one monitoring run, from an audit and new rows to a finished run folder."""

import os
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import numpy as np

from xaudit.analysis.display import masks
from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Provenance, TestUse
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.concluding import conclude
from xaudit.commands.monitor.feeds import fetch_feeds
from xaudit.commands.monitor.history.earlier_runs import History
from xaudit.commands.monitor.judging.periods import checks_for_periods
from xaudit.commands.monitor.judging.whole_rows import needs_whole_rows
from xaudit.commands.monitor.reading.gathering import GatheredRows, gather
from xaudit.commands.monitor.reading.job import job_for
from xaudit.commands.monitor.reading.labels import read_labels
from xaudit.commands.monitor.request import Arguments, MonitoringRequest, mail_topic
from xaudit.commands.shared import retrying
from xaudit.commands.shared.alerting import Alarm, title_of
from xaudit.commands.shared.fingerprint import fingerprint_of, request_of
from xaudit.commands.shared.messenger import Messenger
from xaudit.commands.shared.publishing import (
    Destination,
    FinishedRun,
    parent_of,
    publish,
    serialise,
)
from xaudit.commands.shared.supervision import run_supervised
from xaudit.core.config.yaml_tree import Location
from xaudit.core.engine.progress import StageTime
from xaudit.core.engine.scheduler import Engine
from xaudit.core.engine.workers import single_threaded
from xaudit.core.errors import ConfigError
from xaudit.core.store import hashing
from xaudit.core.store.run_folder import npz_bytes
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
    arguments: Arguments, scratch: Path, engine: Engine, summarise: Callable[[FinishedRun], Summary]
) -> Summary:
    """Monitor new rows or labels against an audit, and return the summary of the monitoring run.

    `scratch` is a temporary folder. The work may run in another process, so `summarise` picks what
    has to come back from there. Any failure is reported, except for a mistake in the arguments.
    """
    try:
        _ = arguments.run.results  # The audit is read here, so that damage to it is reported.
    except ConfigError as error:
        _alarm(arguments, arguments.model).report(error)
        raise
    request = MonitoringRequest.checked(arguments)
    alarm = _alarm(arguments, request.model)
    messenger = replace(alarm.messenger, slot=arguments.slot).for_config(request.config)

    def work(supervised_engine: Engine) -> Summary:
        return summarise(_run_steps(request, scratch, supervised_engine, messenger))

    # Jobs on one audit take turns, since each must see the history that the others write.
    with retrying.taking_turns(arguments.run.path / MANIFEST), alarm.watching():
        return run_supervised(work, arguments.source, engine)


def _alarm(arguments: Arguments, model: str | None) -> Alarm:
    """Return what reports the job's failures. A portfolio reports those of its jobs itself."""
    source = arguments.source
    messenger = Messenger(arguments.outbox, mail_topic(arguments.run, model))
    if not arguments.slot:
        messenger = Messenger.for_source(source, messenger.outbox, messenger.topic)
    return Alarm(messenger, "monitoring", title_of(source), ascii(str(arguments.out)))


def read_rows(
    audit: AuditedModel,
    path: Path | None,
    plugins: Plugins,
    overridden: Collection[Location],
    engine: Engine,
) -> GatheredRows:
    """Return the scored rows at `path`, with as much of each row as the checks need.

    `overridden` has the config's keys that the user has set for this run. A run that brings only
    labels has no `path`, and so no rows.
    """
    keeps_every_column = any(needs_whole_rows(check) for check in checks_for_periods(plugins))
    job = job_for(audit, overridden, keeps_every_column)
    return gather(job, path, engine) if path else GatheredRows(job)


def _run_steps(
    request: MonitoringRequest, scratch: Path, engine: Engine, messenger: Messenger
) -> FinishedRun:
    """Read the rows, judge their periods, and publish the run."""
    clock_at_start = time.perf_counter()
    started = datetime.now(UTC)

    with engine.required_step("files"):
        feeds = fetch_feeds(request, scratch)
        audit = AuditedModel(request.run, request.model, feeds.config)
        plugins = reloading.reload(audit.config.plugins, request.run.manifest.inputs)
        input_hashes = {"run": request.run.manifest_hash} | feeds.hashes | plugins.hashes
        request_hash = request_of(input_hashes, audit.config, request.model)
    if finished := retrying.resume(request.out, request_hash, messenger):
        return finished
    destination = _choose_destination(request, started, clock_at_start)

    with engine.required_step("data"):
        gathered = read_rows(audit, feeds.rows, plugins.plugins, request.source.overridden, engine)
        labels = read_labels(gathered.job, feeds.labels) if feeds.labels else None
        gathered.absent_labels = feeds.absent_labels
        feeds.check_unchanged()
        request.require_named_columns(gathered.absent_columns)
    clock_after_reading = time.perf_counter()

    with engine.required_step("periods"), single_threaded():
        history = History(parent_of(destination.folder))
        if request.history:
            history = History(request.history.absolute(), at_any_depth=True)
        signoffs = verify.verify(request.run, None, other_runs=history.runs).known_signoffs
        run_started = started.replace(tzinfo=None).isoformat(" ", "microseconds")
        results, history_files = conclude(
            audit, gathered, plugins, history, run_started, engine.jobs, labels
        )
    stage_times = [
        _stage_time("data", clock_after_reading - clock_at_start),
        _stage_time("periods", time.perf_counter() - clock_after_reading),
    ]

    assert results.monitoring is not None
    report = os.path.relpath(request.run.path / f"{audit.model.file}.html", destination.folder)
    monitoring = results.monitoring.model_copy(update={"report": quote(os.fsencode(report))})
    results = results.model_copy(update={"monitoring": monitoring})
    stored_files = {
        RESULTS: serialise(results),
        f"models/{audit.model.file}.test.npz": _predictions_file(audit, gathered),
        **history_files,
    }
    provenance = Provenance(
        started=started.isoformat(timespec="seconds"),
        fingerprint=fingerprint_of(input_hashes, audit.config, stored_files[RESULTS]),
        seed=audit.config.seed,
        inputs=input_hashes,
        code=hashing.of_code(),
        versions=hashing.versions(),
        # The new rows take the place of a test set, and their earlier uses are not counted.
        external_test=TestUse(fingerprint=next(iter(feeds.hashes.values())), runs=1, models=[]),
        baseline_decision=monitoring.approval.text,
        signoffs=signoffs,
    )
    config = stored_config.relative_to_run(audit.config, scratch)
    branding = _branding_files(request.run, config)
    images = ImageMaker(None, False, engine.progress.drawing)
    site = Site(results, provenance, config, branding, images)
    return publish(site, stored_files | branding, destination, stage_times, messenger, request_hash)


def _choose_destination(
    request: MonitoringRequest, started: datetime, clock_at_start: float
) -> Destination:
    """Return where the run is written, or raise a ConfigError if that lies inside the audit."""
    name = f"{request.run.results.name[:_MOST_NAME_CHARACTERS]} monitoring"
    destination = Destination.choose(request.out, name, started, clock_at_start, request.history)
    if destination.is_default:
        # A default folder whose name is taken gets another name later, which is no error. So the
        # check is made on an unused name in the same parent folder.
        folder = destination.folder
        request.run.check_outside(folder.with_name(f".{folder.name}"))
    return destination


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

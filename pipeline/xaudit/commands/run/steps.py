"""One audit, from its config to a finished folder. `_audit` shows the steps in order."""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from xaudit.analysis.schema.results import Results
from xaudit.commands.run import (
    concluding,
    confidentiality,
    idle_settings,
    opening,
    outputs,
    provenance,
    reading,
)
from xaudit.commands.run.opening import Inputs
from xaudit.commands.run.plan import AuditPlan
from xaudit.commands.shared import querying, retrying
from xaudit.commands.shared.alerting import Alarm, title_of
from xaudit.commands.shared.branding import read_branding
from xaudit.commands.shared.fingerprint import request_of
from xaudit.commands.shared.messenger import Messenger
from xaudit.commands.shared.publishing import (
    Destination,
    FinishedRun,
    parent_of,
    publish,
    serialise,
)
from xaudit.commands.shared.supervision import run_supervised
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store import hashing, run_folder
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.outbox import Outbox
from xaudit.report.pages.html import Site
from xaudit.runs import stored_config
from xaudit.runs.comparing import check_comparable
from xaudit.runs.folder import RESULTS, RunFolder

Summary = TypeVar("Summary")
_BYTES_PER_GB = 1e9


def audit(
    source: Source,
    engine: Engine,
    out: Path | None,
    only: Collection[str],
    scratch: Path,
    summarise: Callable[[FinishedRun], Summary],
) -> Summary:
    """Run an audit under supervision, and return its summary. A breakdown is mailed.

    Args:
        source: The config as the user wrote it, with any overrides.
        engine: What runs the stages, with its cache and workers.
        out: The run's folder, or None for a dated one under reports/.
        only: The explainers to run, or nothing for all that the config switches on.
        scratch: A temporary folder. It holds any data frame or fitted object that was passed in
            Python, and gets the answer to a query. The run keeps copies of these.
        summarise: What makes the summary. The audit may run in another process, from which only
            the summary is sent back.
    """
    # This comes first, since a folder that is taken is no failure worth an email.
    if out and engine.force:
        run_folder.check_free(out)
    retrying.check_usable(out)
    messenger = Messenger.for_source(source, Outbox(parent_of(out)), _mail_topic(source))

    def job(supervised_engine: Engine) -> Summary:
        return summarise(_audit(source, supervised_engine, out, only, scratch, messenger))

    with Alarm(messenger, "audit", title_of(source), ascii(str(out))).watching():
        return run_supervised(job, source, engine)


def _audit(
    source: Source,
    engine: Engine,
    out: Path | None,
    only: Collection[str],
    scratch: Path,
    messenger: Messenger,
) -> FinishedRun:
    """Compute an audit, write its folder, send its news, and return the finished run."""
    start_clock = time.perf_counter()
    started = datetime.now(UTC)

    # Find every mistake that can be found before the work begins.
    if source.section("data").get("sql"):
        with engine.required_step("query"):
            querying.fetch(source, scratch)
    with engine.required_step("config"):  # Plug-ins and saved models run code as they open.
        inputs = opening.open_inputs(source, engine, only)
    config = inputs.config
    idle_settings.refuse(source, config, only)
    baseline = RunFolder(config.baseline) if config.baseline else None
    messenger = messenger.for_config(config)
    request = _request(inputs, baseline)
    if finished := retrying.resume(out, request, messenger):
        return finished
    destination = Destination.choose(out, config.name, started, start_clock)

    plan = compute(inputs, engine, baseline)
    results = concluding.conclude(plan, baseline, started.date())

    site, files = assemble(plan, results, baseline, started, destination, scratch, engine)
    finished = publish(site, files, destination, plan.times, messenger, request)
    if engine.cache:
        engine.cache.prune(config.cache.max_gb * _BYTES_PER_GB)
    return finished


def compute(inputs: Inputs, engine: Engine, baseline: RunFolder | None = None) -> AuditPlan:
    """Read the data, run every stage, and return the plan, which then holds their results.

    `baseline` is an earlier run to compare with. If its data cannot be compared with this audit's,
    an error is raised before any model is fitted.
    """
    space, read_stage = reading.read(inputs, engine)
    if baseline:
        check_comparable(baseline.results.data, space.data)
    plan = AuditPlan(confidentiality.without_hidden_ids(inputs, space), space, read_stage)
    engine.run(plan.stages, space, plan.runtime)
    return plan


def assemble(
    plan: AuditPlan,
    results: Results,
    baseline: RunFolder | None,
    started: datetime,
    destination: Destination,
    scratch: Path,
    engine: Engine,
) -> tuple[Site, dict[str, bytes]]:
    """Return the site from which the run's pages are rendered, and its other files by name."""
    branding = read_branding(plan.config.report.logo, plan.config.report.templates)
    results_json = serialise(results)
    origin = provenance.describe(plan, results_json, started, destination.folder, baseline)
    images = ImageMaker(engine.cache, engine.force, engine.progress.drawing)
    config = stored_config.relative_to_run(plan.config, scratch)
    site = Site(results, origin, config, branding, images)
    files = {
        RESULTS: results_json,
        **branding,
        **outputs.model_and_data_files(plan, scratch),
        **outputs.explainer_files(site),
    }
    return site, files


def _request(inputs: Inputs, baseline: RunFolder | None) -> str:
    """Return the hash by which a retry of this audit is known. This also checks the templates."""
    config = inputs.config
    branding = read_branding(config.report.logo, config.report.templates)
    return request_of(
        provenance.input_hashes(inputs),
        config,
        sorted(inputs.only),
        baseline.manifest.fingerprint if baseline else None,
        {name: hashing.of_bytes(content) for name, content in branding.items()},
    )


def _mail_topic(source: Source) -> str:
    """Return a hash that is the same for every audit of this config.

    An email that could not be delivered is sent by the next job with the same topic.
    """
    is_from_file = bool(source.lines)
    if is_from_file:
        identity = str(source.folder / Path(source.origin).name)
    else:  # A mapping has no path, so it is told from another by who gets its news.
        identity = str(source.section("email").get("to"))
        identity += str(source.section("webhook").get("url_env", ""))
    name = source.tree.get("name")
    target = source.section("data").get("target")
    return hashing.of_values("audit", identity, str(name), str(target))

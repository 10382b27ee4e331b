"""One audit, from its config to a finished folder."""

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
from xaudit.commands.shared import querying
from xaudit.commands.shared.alerting import mailing_failure
from xaudit.commands.shared.publishing import Destination, FinishedRun, publish, serialise
from xaudit.commands.shared.supervision import run_supervised
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.store import hashing, run_folder
from xaudit.report.drawing.images import ImageMaker
from xaudit.report.pages.html import Site
from xaudit.runs import stored_config
from xaudit.runs.comparing import check_comparable
from xaudit.runs.folder import RESULTS, RunFolder

Summary = TypeVar("Summary")


def audit(
    source: Source,
    engine: Engine,
    out: Path | None,
    only: Collection[str],
    scratch: Path,
    summarise: Callable[[FinishedRun], Summary],
) -> Summary:
    """Run an audit under supervision, and return its summary. If it stops, that is mailed.

    `scratch` holds temporary input files, which the run has to keep. The audit may run in another
    process, so `summarise` picks what has to come back from there.
    """
    if out:
        run_folder.check_free(out)
    topic = _mail_topic(source)

    def job(supervised: Engine) -> Summary:
        return summarise(_audit(source, supervised, out, only, scratch, topic))

    with mailing_failure(source, "audit", topic, out):
        return run_supervised(job, source, engine)


def _mail_topic(source: Source) -> str:
    """Return what the mail of this config's audits has in common from run to run."""
    if source.lines:
        identity = str(source.folder / Path(source.origin).name)
    else:  # A mapping has no file, so only its readers tell it from another.
        identity = str(source.section("email").get("to"))
    name = source.tree.get("name")
    target = source.section("data").get("target")
    return hashing.of_values("audit", identity, str(name), str(target))


def _audit(
    source: Source,
    engine: Engine,
    out: Path | None,
    only: Collection[str],
    scratch: Path,
    topic: str,
) -> FinishedRun:
    """Compute an audit, write its folder and send its mail."""
    clock = time.perf_counter()
    started = datetime.now(UTC)
    if source.section("data").get("sql"):
        with engine.required_step("query"):
            querying.fetch(source, scratch)
    with engine.required_step("config"):  # Plug-ins and saved models run code as they open.
        inputs = opening.open_inputs(source, engine, only)
    config = inputs.config
    idle_settings.refuse(source, config, only)
    place = Destination.choose(out, config.name, started, clock)
    baseline = RunFolder(config.baseline) if config.baseline else None
    outputs.branding(config)  # A mistake in a template should show before the work is done.

    plan = compute(inputs, engine, baseline)
    results = concluding.conclude(plan, baseline, started.date())

    site, files = assemble(plan, results, baseline, started, place, scratch, engine)
    finished = publish(site, files, place, plan.times, topic)
    if engine.cache:
        engine.cache.prune(config.cache.max_gb * 1e9)
    return finished


def assemble(
    plan: AuditPlan,
    results: Results,
    baseline: RunFolder | None,
    started: datetime,
    place: Destination,
    scratch: Path,
    engine: Engine,
) -> tuple[Site, dict[str, bytes]]:
    """Return what the pages are made from, and the files that go beside them."""
    branding = outputs.branding(plan.config)
    files = {RESULTS: serialise(results), **branding, **outputs.stored(plan, scratch)}
    origin = provenance.describe(plan, files[RESULTS], started, place.folder, baseline)
    images = ImageMaker(engine.cache, engine.force, engine.progress.drawing)
    config = stored_config.relative_to_run(plan.config, scratch)
    site = Site(results, origin, config, branding, images)
    return site, files | outputs.of_explainers(site)


def compute(inputs: Inputs, engine: Engine, baseline: RunFolder | None = None) -> AuditPlan:
    """Read the data, run every stage, and return the plan that holds their results."""
    space, read = reading.read(inputs, engine)
    if baseline:
        check_comparable(baseline.results.data, space.data)
    plan = AuditPlan(confidentiality.settled(inputs, space), space, read)
    engine.run(plan.stages, space, plan.runtime)
    return plan

"""One audit, from its config to a finished folder."""

import time
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from xaudit.config.source import Source
from xaudit.engine.scheduler import Engine
from xaudit.pages.html import Site
from xaudit.report.images import ImageMaker
from xaudit.runs.comparing import check_comparable
from xaudit.runs.folder import RESULTS, RunFolder
from xaudit.schema.results import Results
from xaudit.workflows.audit import (
    concluding,
    confidentiality,
    opening,
    outputs,
    provenance,
    querying,
    reading,
)
from xaudit.workflows.audit.opening import Inputs
from xaudit.workflows.audit.plan import AuditPlan
from xaudit.workflows.publishing import Finished, Place, publish, serialise


def audit(
    source: Source,
    engine: Engine,
    out: Path | None,
    only: Collection[str],
    scratch: Path,
) -> Finished:
    """`scratch` holds temporary input files, which the run has to keep."""
    clock, started = time.perf_counter(), datetime.now(UTC)
    if source.section("data").get("sql"):
        with engine.vital("query"):
            querying.fetch(source, scratch)
    ahead = reading.read_ahead(source, engine)
    with engine.vital("config"):  # plug-ins and saved models run code as they open
        inputs = opening.open_inputs(source, engine, only)
    config = inputs.config
    place = Place.free(out, config.name, started, clock)
    baseline = RunFolder(config.baseline) if config.baseline else None
    outputs.branding(config)  # a slip in a template shows before the work

    plan = compute(inputs, engine, baseline, ahead)
    results = concluding.conclude(plan, baseline, started.date())

    site, files = assemble(plan, results, baseline, started, place, scratch, engine)
    finished = publish(site, files, place, plan.times)
    if engine.cache:
        engine.cache.prune(config.cache.max_gb * 1e9)
    return finished


def assemble(
    plan: AuditPlan,
    results: Results,
    baseline: RunFolder | None,
    started: datetime,
    place: Place,
    scratch: Path,
    engine: Engine,
) -> tuple[Site, dict[str, bytes]]:
    """What the pages are made from, and the files beside them."""
    branding = outputs.branding(plan.config)
    files = {RESULTS: serialise(results), **branding, **outputs.stored(plan, scratch)}
    origin = provenance.describe(plan, files[RESULTS], started, place.folder, baseline)
    images = ImageMaker(engine.cache, engine.force, engine.progress.drawing, engine.jobs)
    site = Site(results, origin, plan.config, branding, images)
    return site, files | outputs.of_explainers(site)


def compute(
    inputs: Inputs, engine: Engine, baseline: RunFolder | None = None, ahead: float = 0
) -> AuditPlan:
    """Reads the data, and runs every stage."""
    space, read = reading.read(inputs, engine, ahead)
    if baseline:
        check_comparable(baseline.results.data, space.data)
    plan = AuditPlan(confidentiality.settled(inputs, space), space, read)
    engine.run(plan.stages, space, plan.runtime)
    return plan

"""Hands the new rows to the workers, batch by batch, and gathers what comes back."""

from collections import deque
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from xaudit.commands.monitor import scoring
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.gathering import Gathering
from xaudit.commands.monitor.judging import checks_for_periods
from xaudit.commands.monitor.scoring import Batch, Job
from xaudit.commands.monitor.whole_rows import needs_whole_rows
from xaudit.core.config.yaml_tree import Location
from xaudit.core.engine import workers
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import Aborted, ConfigError, NoRows
from xaudit.core.store import hashing
from xaudit.data.later.options import options_for
from xaudit.data.reading import files
from xaudit.runs import saved_model
from xaudit.runs.plugins.loading import Plugins

_ON_A_CLUSTER = 4  # batches under way at once


def job_for(audit: AuditedModel, overridden: Collection[Location], plugins: Plugins) -> Job:
    """Return what every batch of a monitoring run shares."""
    config = audit.config
    data = audit.data
    assert audit.model.fit is not None
    card = audit.model.fit.card
    for name in audit.setup.protected:
        if name not in audit.reference.columns:
            raise ConfigError(f"checks.protected: the audit did not treat {name!r} as protected.")
    known = data.extras | data.features
    taken = [spec.feature for spec in card.inputs]
    scores = card.served.scores if card.served else []
    from_the_file = [
        known[part] for name in (*scores, *taken) for part in known[name].made_of or [name]
    ]
    kept = [*audit.setup.protected]
    if audit.takes_the_calendar:
        needed = {part for name in taken for part in (name, *known[name].made_of)}
        kept += [name for name in audit.calendar if name in needed]
    if any(map(needs_whole_rows, checks_for_periods(plugins))):
        kept = list(known)
    return Job(
        data,
        options_for(config.data, from_the_file, [str(key[-1]) for key in overridden]),
        card,
        saved_model.read_model_file(audit.run, audit.name),
        saved_model.control_rows(audit.run, audit.name),
        audit.model.threshold,
        list(dict.fromkeys(kept)),
        audit.setup.logged,
        audit.date,
        config.periods.every or "month",
        config.seed,
    )


def gather(job: Job, path: Path, engine: Engine) -> Gathering:
    for key, reason in files.idle_keys([path], job.options):
        raise ConfigError(f"--set data.{key}: this has no effect, since {reason}.")
    rows, waiting, skipped = Gathering(job.data), deque[Future](), 0
    most = _ON_A_CLUSTER if engine.scheduler else engine.jobs

    def take() -> None:
        outcome = waiting.popleft().result()
        if outcome.error:
            raise Aborted(f"The rows of {path.name} could not be read: {outcome.error}.")
        arrays = outcome.entry
        rows.add(Batch.model_validate_json(arrays.pop("record").tobytes()), arrays)

    runtime = workers.Runtime(_load, _environment)
    with workers.started(job, runtime, engine.scheduler) as call, ThreadPoolExecutor(most) as pool:
        for batch in files.in_batches(path, job.options):
            if count := len(batch.lines):
                waiting.append(pool.submit(call, scoring.score, (batch, skipped)))
            skipped += count
            if len(waiting) > most:
                take()
        while waiting:
            take()
    pa.default_memory_pool().release_unused()  # the metrics need the room
    if not rows.periods:
        reasons = "".join(f" Rows were left out for {one.reason}." for one in rows.left_out[:1])
        raise NoRows(f"{path.name} has no rows to monitor.{reasons}")
    return rows


def _load() -> None:
    """A model's library is loaded as the model is opened."""


def _environment() -> tuple:
    return hashing.of_code(), hashing.versions()

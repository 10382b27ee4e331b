"""Monitors each model of a portfolio for one period, writes the overview, and sends the digest.

A model's run is called after the period, as in `2027-03`. If the period is monitored again with
other rows or labels, the new run is `2027-03_2`. With the same ones, the job is a retry.
"""

import gc
import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from xaudit.analysis.schema.findings import Verdict
from xaudit.commands import api
from xaudit.commands.monitor import steps as monitoring
from xaudit.commands.monitor.request import QUERY_PREFIX, Arguments
from xaudit.commands.overview import steps as overviews
from xaudit.commands.portfolio import digest
from xaudit.commands.portfolio.settings import PERIOD, Member, Portfolio
from xaudit.commands.shared import retrying
from xaudit.commands.shared.alerting import Alarm, reason_for
from xaudit.commands.shared.messenger import Delivery, Messenger, Slot
from xaudit.core import process
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError, FolderTaken, XauditError, naming_system_errors
from xaudit.models.libraries.catalog import load_libraries
from xaudit.report.outbox import Outbox
from xaudit.report.pages.overview import RUNS_IN_TREND, Overview, most_urgent
from xaudit.runs.folder import RunFolder

# A period goes into file names and queries, so it has no character that means something there.
_VALID_PERIOD = re.compile(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)*")

Ending = api.Run | Exception


@dataclass(frozen=True)
class PortfolioOutcome:
    """How a portfolio's job went."""

    period: str
    endings: dict[str, Ending]  # each model's run, or the error that stopped its job
    overview: list[Path]
    overview_failure: str | None
    delivery: Delivery

    @property
    def verdict(self) -> Verdict:
        """Return the most urgent of the models' verdicts."""
        return most_urgent(
            ending.verdict if isinstance(ending, api.Run) else "incomplete"
            for ending in self.endings.values()
        )


@dataclass(frozen=True)
class _Job:
    """What the jobs of all the models share."""

    portfolio: Portfolio
    folder: Path  # The paths in the portfolio's file are relative to this.
    period: str
    overrides: Sequence[str]
    engine: Engine

    def audit_of(self, name: str) -> RunFolder:
        """Return the audit of one of the models."""
        return RunFolder(self.folder / self.portfolio.models[name].audit.expanduser())

    def filled_in(self, text: str) -> str:
        """Return a text with the period in the place of its placeholder."""
        return text.replace(PERIOD, self.period)

    def path(self, text: str) -> str:
        """Return the absolute path of one of the period's feeds."""
        return str(self.folder / Path(self.filled_in(text)).expanduser())


def monitor_all(
    portfolio: Portfolio, file: Path, period: str | None, overrides: Sequence[str], engine: Engine
) -> PortfolioOutcome:
    """Run the job of the portfolio that was read from `file`. `overrides` hold for every model."""
    job = _Job(portfolio, file.absolute().parent, _checked(period, portfolio), overrides, engine)
    _load_shared_code()
    with retrying.taking_turns(file):
        endings = {name: _monitor_or_report(job, name) for name in portfolio.models}
        paths = [portfolio.out / path.expanduser() for path in portfolio.overview]
        failure = None
        try:
            with naming_system_errors():
                _write_overviews(job, endings, paths)
        except XauditError as error:  # The readers must still get their news.
            paths, failure = [], str(error)
        audits = {name: job.audit_of(name) for name in portfolio.models}
        page = next((path for path in paths if path.suffix == ".html"), None)
        delivery = digest.send(portfolio, audits, page)
    return PortfolioOutcome(job.period, endings, paths, failure, delivery)


def _load_shared_code() -> None:
    """Load what a job would load on first use. Each is forked from this process, and shares it."""
    import openpyxl  # noqa: F401
    import pyarrow.dataset  # noqa: F401
    from numba.core.registry import cpu_target

    import xaudit.models.fast_path
    import xaudit.report.drawing.svg  # noqa: F401

    load_libraries()
    cpu_target.target_context.refresh()  # numba does this before it loads its first kernel.
    if process.is_command_line():
        gc.freeze()  # A job then need not copy the memory of these objects to look for garbage.


def _checked(period: str | None, portfolio: Portfolio) -> str:
    """Return the period, which is today unless the file has a placeholder for it."""
    if period is None:
        if any(member.needs_period for member in portfolio.models.values()):
            raise ConfigError(f"The portfolio's file has {PERIOD}. Give it as in --period 2027-03.")
        return datetime.now(UTC).date().isoformat()
    if not _VALID_PERIOD.fullmatch(period):
        raise ConfigError("--period may have only letters, digits and hyphens, as 2027-03 has.")
    return period


def _monitor_or_report(job: _Job, name: str) -> Ending:
    """Monitor one model, and return its run. Any error is noted for the digest, and returned."""
    slot = Slot(name, job.period)
    messenger = Messenger(Outbox(job.portfolio.out / name), digest.TOPIC, slot=slot)
    try:
        with Alarm(messenger, "monitoring", name, f"{name} {job.period}").watching():
            return _monitor(job, slot)
    except Exception as error:
        return error


@naming_system_errors()
def _monitor(job: _Job, slot: Slot) -> api.Run:
    """Return the period's latest run if it is of the same rows and labels, or else a new run."""
    member = job.portfolio.models[slot.name]
    audit = job.audit_of(slot.name)
    labels = member.labels
    if labels:
        labels = job.filled_in(labels) if labels.startswith(QUERY_PREFIX) else job.path(labels)
    with tempfile.TemporaryDirectory() as scratch:
        for number in count(_latest_number(job.portfolio.out / slot.name, job.period)):
            out = (
                job.portfolio.out / slot.name / (job.period + (f"_{number}" if number > 1 else ""))
            )
            source = _source_of(job, member, audit)
            arguments = Arguments(audit, source, member.model, out, labels, slot=slot)
            try:
                return monitoring.monitor(arguments, Path(scratch), job.engine, api.summarise)
            except FolderTaken:
                continue
    raise AssertionError("Some number is always free.")


def _latest_number(folder: Path, period: str) -> int:
    """Return the number of a period's latest run in a model's folder, or 1 if it has none yet."""
    suffixes = [path.name.removeprefix(f"{period}_") for path in folder.glob(f"{period}_*")]
    return max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=1)


def _source_of(job: _Job, member: Member, audit: RunFolder) -> Source:
    """Return the audit's config with the period's feed as an override."""
    source = audit.source([*map(job.filled_in, member.set), *job.overrides])
    if member.data:
        source.override(f"data.path={job.path(member.data)}")
    query = member.query or (None if member.data else source.value(("data", "sql", "query")))
    if query:
        source.override(f"data.sql.query={json.dumps(job.filled_in(query), ensure_ascii=False)}")
    elif not (member.data or member.labels):
        raise ConfigError("The portfolio's file gives this model no `data`, `query` or `labels`.")
    return source


def _write_overviews(job: _Job, endings: dict[str, Ending], paths: list[Path]) -> None:
    """Write each of the overview's files, with a row for each model under its name."""
    out = job.portfolio.out
    overview = Overview([], [], datetime.now(UTC).date())
    for name, ending in endings.items():
        audit = job.audit_of(name)
        runs = [audit, *_latest_runs(audit, out / name)]
        part = overviews.describe(runs, out, job.portfolio.audit_days)
        monitored = [entry for entry in part.entries if entry.runs[-1].monitoring]
        stopped = ""
        if isinstance(ending, Exception):
            stopped = f"The job for {job.period} stopped. {reason_for(ending)}"
        for entry in monitored or part.entries:
            overview.entries.append(replace(entry, title=name, stopped=stopped))
        overview.damaged.extend(part.damaged)
    for path in paths:
        overviews.write(overview, path)


def _latest_runs(audit: RunFolder, folder: Path) -> list[RunFolder]:
    """Return as many of an audit's latest monitoring runs as the trend shows, and damaged ones.

    The latest run carries every open finding, so reading years of runs would only take time.
    """
    if not audit.has_manifest:
        return []
    audit_hash = audit.manifest_hash
    runs = [run for run in RunFolder.find(folder) if run.may_monitor(audit_hash)]
    readable = [run for run in runs if run.has_manifest]
    readable.sort(key=lambda run: (run.manifest.started, run.path.stat().st_mtime))
    return [*(run for run in runs if not run.has_manifest), *readable[-RUNS_IN_TREND:]]

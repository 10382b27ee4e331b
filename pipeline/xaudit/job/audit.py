"""One audit, from its config to a finished folder."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from xaudit import process
from xaudit.checks.compare import check_comparable
from xaudit.config.schema import TREE_TYPES, Config
from xaudit.config.source import Source
from xaudit.errors import ConfigError, suggest
from xaudit.job import data_stage, opening, outputs, warm_up
from xaudit.job.graph import Graph
from xaudit.job.header import Header
from xaudit.job.helper import Helper
from xaudit.job.methods import SWITCHES
from xaudit.job.progress import Progress
from xaudit.job.stages import Runner
from xaudit.store import run_folder
from xaudit.store.cache import Cache
from xaudit.store.run_folder import RunFolder, file_stems

if TYPE_CHECKING:
    from xaudit.job.finishing import Finished


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    cache: Cache | None = None
    jobs: int | None = None
    only: Collection[str] = ()
    force: bool = False
    scheduler: str | None = None
    progress: Progress = field(default_factory=Progress)
    helper: Helper | None = None

    @property
    def running_helper(self) -> Helper | None:
        """Starting one just for the figures would cost more than it saves."""
        return self.helper if self.helper and self.helper.started else None

    @property
    def workers(self) -> int:
        if self.jobs is not None and self.jobs < 1:
            raise ConfigError("--jobs must be 1 or more.")
        return process.workers(self.jobs)


def audit(source: Source, options: Options) -> "Finished":
    clock, started = time.perf_counter(), datetime.now(UTC)
    for name in set(options.only) - set(SWITCHES):
        raise ConfigError(f"--only: there is no explainer {name!r}. {suggest(name, SWITCHES)}")
    header = Header(source, None if options.force else options.cache)
    with data_stage.read_ahead(header, options.helper) as read_since:
        config = opening.open_config(source, header)
        dated = f"{file_stems([config.name])[0].lower()}-{started:%Y%m%d-%H%M%S}"
        folder = options.out or Path("reports", dated)
        run_folder.check_free(folder if options.out else folder.with_name(f".{dated}"))
        baseline = RunFolder(config.baseline) if config.baseline else None
        branding = outputs.branding(config)
        if branding:
            from xaudit.report import templating

            templating.check(branding)

    inputs = data_stage.input_hashes(config)
    graph = compute(source, config, inputs, options, baseline, read_since)
    from xaudit.job import finishing  # the warm-up has loaded it meanwhile

    start = finishing.Start(clock, started, folder, inputs, baseline, branding)
    return finishing.finish(start, config, graph, options)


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
        workspace = data_stage.prepare(source, config, inputs, runner, options.helper, read_since)
        if baseline:
            check_comparable(baseline.results.data, workspace.data)
        trees = any(spec.type in TREE_TYPES for spec in config.models.values())
        runner.later_needs = warm_up.later_needs(trees, options.running_helper)
        graph = Graph(config, workspace, runner, options.only)
        graph.run()
    return graph

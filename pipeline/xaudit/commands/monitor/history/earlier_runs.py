"""Finds the earlier runs, and reads what a new run needs of them.

The earlier runs are the monitoring runs of the same audit and model that lie in the history's
folder. Their manifests say which periods each has rows of, so most of them need not be opened.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from xaudit.analysis.schema.monitoring import ModelMonitoring
from xaudit.commands.monitor.history import ledger
from xaudit.commands.monitor.history.timeline import MOST_EARLIER_PERIODS
from xaudit.commands.monitor.reading.job import ScoringJob
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.core.errors import ConfigError
from xaudit.runs.folder import RunFolder, closed_folders, scores_file

Content = TypeVar("Content")


@dataclass(frozen=True)
class History:
    """Where the earlier runs are looked for."""

    folder: Path
    at_any_depth: bool = False

    @cached_property
    def runs(self) -> list[RunFolder]:
        """Return the runs of any audit and model."""
        return RunFolder.find(self.folder, self.at_any_depth)

    @property
    def closed_folders(self) -> list[Path]:
        """Return the folders that may be runs, and that this user may not open."""
        return closed_folders(self.folder, self.at_any_depth)


class EarlierRuns:
    """The earlier monitoring runs of one audit and model."""

    def __init__(self, history: History, audit_hash: str, model: str, stem: str) -> None:
        """Find the runs in the history. `audit_hash` is the hash of the audit's manifest.

        `model` is the model's name, and `stem` that of its files.
        """
        self.history = history
        self.count = 0
        self._model = model
        self._damaged: set[str] = set()
        self._runs_by_period: dict[str, list[RunFolder]] = {}
        self._runs_without_ledger: list[RunFolder] = []
        for run in history.runs:
            if not run.may_monitor(audit_hash):
                continue
            if not run.has_manifest or run.manifest.inputs.get("run") != audit_hash:
                self._damaged.add(run.path.name)
            elif scores_file(stem) in run.manifest.hashes:  # Otherwise it is of another model.
                self.count += 1
                names = ledger.names_in(run)
                for name in names:
                    self._runs_by_period.setdefault(name, []).append(run)
                if not names:
                    self._runs_without_ledger.append(run)

    @property
    def damaged(self) -> list[str]:
        """Return the names of the folders of which a file that was needed could not be read."""
        return sorted(self._damaged)

    @property
    def periods(self) -> list[str]:
        """Return the names of the periods of which some run has stored rows."""
        return list(self._runs_by_period)

    def parts_of(self, name: str, job: ScoringJob) -> list[ledger.StoredPart]:
        """Return the rows that the runs have stored of a period, from the earliest run."""
        parts = self._read_each(name, lambda run: ledger.read(run, name, job))
        return sorted(parts, key=lambda part: part.notes.run_started)

    def values_of(self, name: str) -> list[RowValues]:
        """Return the same rows without their inputs, which is quicker."""
        ledgers = self._read_each(name, lambda run: ledger.read_values(run, name))
        return [values for _, values in sorted(ledgers, key=lambda pair: pair[0].run_started)]

    def _read_each(self, name: str, read: Callable[[RunFolder], Content]) -> list[Content]:
        """Return what `read` gives for each run of a period, and note the runs that are damaged."""
        contents = []
        for run in self._runs_by_period.get(name, []):
            try:
                contents.append(read(run))
            except ConfigError:
                self._damaged.add(run.path.name)
        return contents

    def records(self, own_periods: list[str]) -> list[ModelMonitoring]:
        """Return what the runs that were the last to measure a period stored, the oldest first.

        Of the periods that the new run does not measure, those measured longest ago are passed
        over. Whatever still matters of them is carried by the later runs.
        """
        last_runs = {}
        for name, runs in self._runs_by_period.items():
            # A manifest has the time to the second, so several runs may seem to be the last.
            last_start = max(run.manifest.started for run in runs)
            last_runs[name] = [run for run in runs if run.manifest.started == last_start]
        by_recency = sorted(last_runs, key=lambda name: (last_runs[name][0].manifest.started, name))
        needed = dict.fromkeys(self._runs_without_ledger)
        for name in [*by_recency[-MOST_EARLIER_PERIODS:], *own_periods]:
            needed |= dict.fromkeys(last_runs.get(name, []))

        records = []
        for run in needed:
            try:
                # A ledger is large, and is checked only when its rows are needed.
                for name in run.manifest.hashes:
                    if not name.startswith(ledger.FOLDER):
                        run.read(name)
                results = run.results.models.get(self._model)
            except ConfigError:
                self._damaged.add(run.path.name)
                continue
            if results and results.watch:  # `watch` is a model's monitoring record.
                records.append(results.watch)
        return sorted(records, key=lambda record: record.run_started)

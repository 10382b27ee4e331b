"""Finds the earlier runs, and reads what a new run needs of them.

The earlier runs are the monitoring runs of the same audit and model that lie in the same parent
folder. Their manifests say which periods each has rows of, so most of them need not be opened.
"""

from pathlib import Path

from xaudit.analysis.schema.monitoring import ModelMonitoring
from xaudit.commands.monitor.history import ledger
from xaudit.commands.monitor.history.timeline import MOST_EARLIER_PERIODS
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.core.errors import ConfigError
from xaudit.runs.folder import RunFolder, scores_file


class EarlierRuns:
    """The earlier monitoring runs of one audit and model."""

    def __init__(self, folder: Path, audit_hash: str, model: str, stem: str) -> None:
        """Find the runs in `folder`. `audit_hash` is the hash of the audit's manifest.

        `model` is the model's name, and `stem` that of its files.
        """
        self._model = model
        self._damaged: set[str] = set()
        self._runs_by_period: dict[str, list[RunFolder]] = {}
        self._runs_without_ledger: list[RunFolder] = []
        for run in RunFolder.find(folder):
            if not run.may_monitor(audit_hash):
                continue
            if not run.has_manifest or run.manifest.inputs.get("run") != audit_hash:
                self._damaged.add(run.path.name)
            elif scores_file(stem) in run.manifest.hashes:  # Otherwise it is of another model.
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

    def parts_of(self, name: str, like: PeriodRows, features: list[str]) -> list[ledger.StoredPart]:
        """Return the rows that the runs have stored of the period `like`, whose name is `name`."""
        parts = []
        for run in self._runs_by_period.get(name, []):
            try:
                parts.append(ledger.read(run, name, like, features))
            except ConfigError:
                self._damaged.add(run.path.name)
        return parts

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

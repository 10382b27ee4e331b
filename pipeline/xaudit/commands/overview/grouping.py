"""Decides which runs are about one model, and so share a row of the overview."""

from dataclasses import dataclass, field
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.core.store import hashing
from xaudit.runs.folder import MANIFEST, RunFolder

_DEFAULT_NAME = Config.model_fields["name"].default
_LEAST_SHARED_FEATURES = 0.5  # A re-audit may add or drop features, but not replace most of them.


@dataclass
class ModelHistory:
    """One model of one audit, with the runs that belong to it."""

    model: str
    audit: RunFolder | None  # It is None if only the monitoring runs are in the folder.
    monitoring: list[RunFolder] = field(default_factory=list)
    earlier: list[RunFolder] = field(default_factory=list)  # of the audits that this one replaced

    @property
    def runs(self) -> list[RunFolder]:
        """All of them, oldest first."""
        return [*self.earlier, *filter(None, [self.audit]), *self.monitoring]

    @property
    def first(self) -> RunFolder:
        """The audit, or else the first run that monitors it."""
        return self.audit or self.monitoring[0]


def started(run: RunFolder) -> tuple[str, str]:
    """Return a key that puts runs in order of time, also within one second."""
    watches = [model.watch for model in run.results.models.values() if model.watch]
    return run.manifest.started, max((watch.run_started for watch in watches), default="")


def histories(runs: list[RunFolder]) -> list[ModelHistory]:
    """Return one history for each model that is in use or up for use.

    A re-audit takes over the row of the audit before it. An audit that is still being monitored
    keeps its own row, since its model is still the one that runs.
    """
    current: list[ModelHistory] = []
    for history in _by_audit(sorted(runs, key=started)):
        for older in list(current):
            if not _replaces(history, older):
                continue
            if older.model == history.model:
                history.earlier = sorted([*history.earlier, *older.runs], key=started)
            elif older.monitoring:
                continue
            current.remove(older)
        current.append(history)
    return current


def _by_audit(runs: list[RunFolder]) -> list[ModelHistory]:
    """Return each audit's deciding or monitored models, oldest audit first."""
    audits = {}
    by_key = {}
    for run in runs:
        if not run.results.monitoring:
            audit_hash = hashing.of_file(run.path / MANIFEST)
            audits[audit_hash] = run
            for model in run.results.decisive:
                by_key[audit_hash, model] = ModelHistory(model, run)
    for run in runs:
        if monitoring := run.results.monitoring:
            (model,) = run.results.models
            unlisted = ModelHistory(model, audits.get(monitoring.run))
            by_key.setdefault((monitoring.run, model), unlisted).monitoring.append(run)
    return sorted(by_key.values(), key=lambda history: started(history.first))


def _replaces(newer: ModelHistory, older: ModelHistory) -> bool:
    """Return whether `newer` is a later audit for the purpose that `older` served."""
    if newer.first is older.first:
        return False
    if older.monitoring and started(older.monitoring[-1]) > started(newer.first):
        return False
    old, new = older.first.results, newer.first.results
    if old.name != new.name or old.data.target != new.data.target:
        return False
    if new.comparison and new.comparison.baseline == older.first.manifest.fingerprint:
        return True
    if new.name == _DEFAULT_NAME:  # The name says nothing, so all else must agree.
        return old.data.names == new.data.names and _sources(newer) == _sources(older)
    shared = old.data.features.keys() & new.data.features.keys()
    return len(shared) > _LEAST_SHARED_FEATURES * min(len(old.data.names), len(new.data.names))


def _sources(history: ModelHistory) -> list[object]:
    """Return where an audit's data and models came from, and what was asked of those models."""
    config, hashes = history.first.config, history.first.manifest.inputs

    def place(key: str, path: Path | None) -> object:
        # What was handed over in Python has no place of its own, so its content stands for it.
        return path if path is None or path.is_absolute() else hashes.get(key)

    sources = [config.data.sql or place("data.path", config.data.path)]
    for name, model in config.models.items():
        sources += [name, model.model_dump(exclude={"path"})]
        sources.append(place(f"models.{name}.path", model.path))
    return sources

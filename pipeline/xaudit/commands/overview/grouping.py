"""Decides which runs are about the same model, and so share a row of the overview.

A monitoring run names its audit, so those two belong together for certain. Whether a later audit
replaces an earlier one has to be inferred from their names, targets and features. When in doubt,
each keeps its own row, since a model that vanished from the page would be the worse mistake.
"""

from dataclasses import dataclass, field
from pathlib import Path

from xaudit.analysis.schema.config import Config
from xaudit.runs.folder import REMEDY, RunFolder

_DEFAULT_NAME = Config.model_fields["name"].default
# A later audit of the same model may add or drop features. The two audits must still have more than
# this share of the shorter list of features in common.
_LEAST_SHARED_FEATURES = 0.5


@dataclass
class ModelHistory:
    """One model of one audit, with the runs that belong to it."""

    model: str
    audit: RunFolder | None  # This is None if only its monitoring runs are in the folder.
    monitoring: list[RunFolder] = field(default_factory=list)
    # These are the audits that this one has replaced, with their own monitoring runs.
    earlier: list[RunFolder] = field(default_factory=list)

    @property
    def runs(self) -> list[RunFolder]:
        """Return all the runs, oldest first."""
        if self.audit is None:
            return [*self.earlier, *self.monitoring]
        return [*self.earlier, self.audit, *self.monitoring]

    @property
    def first(self) -> RunFolder:
        """Return the audit, or else the first run that monitors it."""
        return self.audit or self.monitoring[0]


def histories(runs: list[RunFolder]) -> list[ModelHistory]:
    """Return a history for each model that is in use, or is a candidate for use.

    When a later audit replaces an earlier one, each model of the earlier audit meets one of these:

    - The later audit has a model of the same name, which takes over its row and its runs.
    - It was never monitored, so it never went into use, and its row is dropped.
    - It was monitored, and keeps a row of its own.
    """
    per_audit = _history_per_audit(sorted(runs, key=_start_time))
    current: list[ModelHistory] = []
    for newer in per_audit:
        models_of_audit = {history.model for history in per_audit if history.first is newer.first}
        replaced = [older for older in current if _replaces(newer, older)]
        # An older model is left in place if the newer audit has another model of its name, since
        # that model takes it over in its own turn of the outer loop.
        for older in replaced:
            if older.model == newer.model:
                newer.earlier = sorted([*newer.earlier, *older.runs], key=_start_time)
                current.remove(older)
            elif older.model not in models_of_audit and not older.monitoring:
                current.remove(older)
        current.append(newer)
    return current


def _start_time(run: RunFolder) -> tuple[str, str, bool]:
    """Return a key that sorts runs by the time at which they started.

    The manifest has that time to the second. A monitoring run also has it to the microsecond, in
    its model's monitoring record, `watch`. Within one second, a remedy follows its audit.
    """
    precise_times = [
        model.watch.run_started for model in run.results.models.values() if model.watch
    ]
    return run.manifest.started, max(precise_times, default=""), REMEDY in run.manifest.hashes


def _history_per_audit(runs: list[RunFolder]) -> list[ModelHistory]:
    """Return a history for each model that an audit's verdict is about, or that is monitored.

    The oldest audit comes first. Audits are not yet linked to one another.
    """
    audits = {run.manifest_hash: run for run in runs if not run.results.monitoring}
    by_audit_and_model = {}
    for audit_hash, audit in audits.items():
        for model in audit.results.decisive:  # These are the loaded models, or the champion.
            by_audit_and_model[audit_hash, model] = ModelHistory(model, audit)
    for run in runs:
        if not run.results.monitoring:
            continue
        audit_hash = run.results.monitoring.run
        (model,) = run.results.models  # A monitoring run has exactly one model.
        if (audit_hash, model) not in by_audit_and_model:
            by_audit_and_model[audit_hash, model] = ModelHistory(model, audits.get(audit_hash))
        by_audit_and_model[audit_hash, model].monitoring.append(run)
    return sorted(by_audit_and_model.values(), key=lambda history: _start_time(history.first))


def _replaces(newer: ModelHistory, older: ModelHistory) -> bool:
    """Return whether `newer` is a later audit for the purpose that `older` served."""
    if newer.first is older.first:  # These are two models of one audit.
        return False
    if older.monitoring and _start_time(older.monitoring[-1]) > _start_time(newer.first):
        return False  # The older model was monitored after the newer audit, so it is still in use.
    old = older.first.results
    new = newer.first.results
    if old.name != new.name or old.data.target != new.data.target:
        return False
    if new.comparison and new.comparison.baseline == older.first.manifest.fingerprint:
        return True
    if new.name == _DEFAULT_NAME:  # The user gave no name, so everything else must agree.
        return old.data.names == new.data.names and _origins(newer.first) == _origins(older.first)
    shared_features = old.data.features.keys() & new.data.features.keys()
    fewest_features = min(len(old.data.names), len(new.data.names))
    return len(shared_features) > _LEAST_SHARED_FEATURES * fewest_features


def _origins(run: RunFolder) -> list[object]:
    """Return where a run's data and models came from, and the models' settings, for comparison."""
    config = run.config
    origins: list[object] = [config.data.sql or _file_origin(run, "data.path", config.data.path)]
    for name, model in config.models.items():
        origins.append(name)
        origins.append(model.model_dump(exclude={"path"}))
        origins.append(_file_origin(run, f"models.{name}.path", model.path))
    return origins


def _file_origin(run: RunFolder, key: str, path: Path | None) -> Path | str | None:
    """Return what identifies the file that a config key names: its path, or else its hash.

    An object that was passed in Python is stored inside the run, under a relative path that is the
    same in every run. Only its content can tell it from another.
    """
    if path is None or path.is_absolute():
        return path
    return run.manifest.inputs.get(key)

"""What identifies a run, and how often its external test has been used."""

from datetime import datetime
from pathlib import Path

import numpy as np

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.manifest import Manifest, Provenance, TestUse
from xaudit.commands.run.opening import Inputs
from xaudit.commands.run.plan import AuditPlan
from xaudit.core.store import hashing
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import signoff

# Where things lie or are sent does not change what was audited.
_PLACES: dict = {
    "data": {"path", "sql", "validation", "test", "unlabelled"},
    "models": {"__all__": {"path", "scorecard", "python"}},
    "report": {"logo", "templates"},
    "plugins": True,
    "baseline": True,
    "email": True,
    "cache": True,
    "timeout": True,
}


def identity(inputs: Inputs) -> tuple[dict[str, str], dict[str, str]]:
    """The hashes of the files and of the user's code, and the versions of all the code."""
    code = {f"models.{name}.code": one for name, one in inputs.code.items() if one.source}
    code |= {f"plugins.{name}": one for name, one in inputs.plugins.code.items()}
    versions = {name: version for one in code.values() for name, version in one.versions.items()}
    return inputs.files | {
        key: one.source for key, one in code.items()
    }, hashing.versions() | versions


def fingerprint(inputs: dict[str, str], config: Config, results: bytes) -> str:
    settings = config.model_dump(mode="json", exclude=_PLACES)
    return hashing.of_values(inputs, settings, hashing.of_bytes(results))


def describe(
    plan: AuditPlan, results: bytes, started: datetime, folder: Path, baseline: RunFolder | None
) -> Provenance:
    config, (inputs, versions) = plan.config, identity(plan.inputs)
    earlier = [run.manifest for run in RunFolder.find(folder.absolute().parent) if run.has_manifest]
    if baseline:
        earlier.append(baseline.manifest)
    return Provenance(
        started=started.isoformat(timespec="seconds"),
        fingerprint=fingerprint(inputs, config, results),
        seed=config.seed,
        inputs=inputs,
        code=hashing.of_code(),
        versions=versions,
        external_test=_test_use(plan, earlier),
        baseline_decision=signoff.latest_decision(baseline.path) if baseline else None,
    )


def _test_use(plan: AuditPlan, earlier: list[Manifest]) -> TestUse:
    """Each manifest carries the count forward, so deleting old runs does not reset it."""
    keys = plan.space.part("test").keys
    order = np.argsort(keys, kind="stable")
    fingerprint = hashing.of_bytes(keys[order].tobytes())
    models = {
        hashing.of_bytes(audited.fitted.predictions[order].astype(np.float32).tobytes())[:16]
        for audited in plan.audited.values()
    }
    runs = 0
    for manifest in earlier:
        use = manifest.external_test
        if use.fingerprint == fingerprint:
            models.update(use.models)
            runs = max(runs, use.runs)
    return TestUse(fingerprint=fingerprint, runs=runs + 1, models=sorted(models))

"""Records where an audit came from: its inputs, its software, and the wear of its test set.

A test set wears out as more models are scored on it, since the best of many scores is partly luck.
So each run counts the runs and the distinct models that are known to have used the same test rows.
"""

from datetime import datetime
from pathlib import Path

import numpy as np

from xaudit.analysis.schema.manifest import Manifest, Provenance, TestUse
from xaudit.commands.run.opening import Inputs
from xaudit.commands.run.plan import AuditPlan
from xaudit.commands.shared.fingerprint import fingerprint_of
from xaudit.core.store import hashing
from xaudit.core.store.user_code import UserCode
from xaudit.runs.folder import RunFolder
from xaudit.runs.signing import signoff

_MODEL_HASH_DIGITS = 16


def describe(
    plan: AuditPlan,
    results_json: bytes,
    started: datetime,
    folder: Path,
    baseline: RunFolder | None,
) -> Provenance:
    """Return the provenance of an audit that is about to be written to `folder`.

    Earlier uses of the test set are looked for in the runs beside it, and in the baseline.
    """
    neighbours = RunFolder.find(folder.absolute().parent)
    earlier_manifests = [run.manifest for run in neighbours if run.has_manifest]
    if baseline:
        earlier_manifests.append(baseline.manifest)
    hashes = input_hashes(plan.inputs)
    return Provenance(
        started=started.isoformat(timespec="seconds"),
        fingerprint=fingerprint_of(hashes, plan.config, results_json),
        seed=plan.config.seed,
        inputs=hashes,
        code=hashing.of_code(),
        versions=versions(plan.inputs),
        external_test=_test_use(plan, earlier_manifests),
        baseline_decision=signoff.latest_decision(baseline) if baseline else None,
    )


def input_hashes(inputs: Inputs) -> dict[str, str]:
    """Return the hash of each input file and of each piece of the user's code, by config key."""
    return inputs.files | {key: code.source for key, code in _user_code(inputs).items()}


def versions(inputs: Inputs) -> dict[str, str]:
    """Return the version of each package that xaudit or the user's code relies on."""
    by_package = dict(hashing.versions())
    for code in _user_code(inputs).values():
        by_package |= code.versions
    return by_package


def _user_code(inputs: Inputs) -> dict[str, UserCode]:
    """Return the user's code in models and in plug-ins, by its key in the manifest."""
    by_key = {f"models.{name}.code": code for name, code in inputs.code.items() if code.source}
    return by_key | {f"plugins.{name}": code for name, code in inputs.plugins.code.items()}


def _test_use(plan: AuditPlan, earlier_manifests: list[Manifest]) -> TestUse:
    """Return how often this test set has been used, counting this audit.

    A test is identified by its rows, and a model by its predictions for them, in whatever order the
    rows come. Each manifest carries the counts forward, so deleting old runs does not reset them.
    """
    keys = plan.space.part("test").keys
    order = np.argsort(keys, kind="stable")
    test_fingerprint = hashing.of_bytes(keys[order].tobytes())
    model_hashes = set()
    for audited in plan.audited.values():
        # Single precision keeps a difference in the last digits from making a model count twice.
        predictions = audited.fitted.predictions[order].astype(np.float32)
        model_hashes.add(hashing.of_bytes(predictions.tobytes())[:_MODEL_HASH_DIGITS])
    earlier_runs = 0
    for manifest in earlier_manifests:
        use = manifest.external_test
        if use.fingerprint == test_fingerprint:
            model_hashes.update(use.models)
            earlier_runs = max(earlier_runs, use.runs)
    return TestUse(fingerprint=test_fingerprint, runs=earlier_runs + 1, models=sorted(model_hashes))

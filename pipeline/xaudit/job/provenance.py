"""What identifies a run, and how often its external test has been used."""

from datetime import datetime
from pathlib import Path

import numpy as np

from xaudit.config.schema import Config
from xaudit.delivery import signoff
from xaudit.errors import ConfigError
from xaudit.job.graph import Graph
from xaudit.results.manifest import Provenance, TestUse
from xaudit.store import hashing
from xaudit.store.run_folder import MANIFEST, RunFolder

# Where things lie or are sent does not change what was audited.
_PLACES: dict = {
    "data": {"path", "validation", "test", "unlabelled"},
    "models": {"__all__": {"path"}},
    "report": {"logo", "templates"},
    "baseline": True,
    "email": True,
    "cache": True,
}


def describe(
    config: Config,
    graph: Graph,
    inputs: dict[str, str],
    results: bytes,
    started: datetime,
    folder: Path,
    baseline: RunFolder | None,
) -> Provenance:
    neighbours = [
        RunFolder(path.parent) for path in folder.absolute().parent.glob(f"[!.]*/{MANIFEST}")
    ]
    settings = config.model_dump(mode="json", exclude=_PLACES)
    return Provenance(
        started=started.isoformat(timespec="seconds"),
        fingerprint=hashing.of_values(inputs, settings, hashing.of_bytes(results)),
        seed=config.seed,
        inputs=inputs,
        code=hashing.of_code(),
        versions=hashing.versions(),
        external_test=_test_use(graph, [*neighbours, *filter(None, [baseline])]),
        baseline_decision=signoff.latest_decision(baseline.path) if baseline else None,
    )


def _test_use(graph: Graph, earlier: list[RunFolder]) -> TestUse:
    """Each manifest carries the count forward, so deleting old runs does not reset it."""
    keys = graph.space.part("test").keys
    order = np.argsort(keys, kind="stable")
    fingerprint = hashing.of_bytes(keys[order].tobytes())
    models = {
        hashing.of_bytes(track.audited.fitted.predictions[order].astype(np.float32).tobytes())[:16]
        for track in graph.tracks.values()
        if track.audited
    }
    runs = 0
    for run in earlier:
        try:
            use = run.manifest.external_test
        except ConfigError:  # some other program's manifest
            continue
        if use.fingerprint == fingerprint:
            models.update(use.models)
            runs = max(runs, use.runs)
    return TestUse(fingerprint=fingerprint, runs=runs + 1, models=sorted(models))

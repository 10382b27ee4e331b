"""`xaudit reproduce`: computes a run again without the cache, and compares."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from xaudit.engine.scheduler import Engine
from xaudit.errors import ConfigError
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.runs import formats
from xaudit.runs.folder import FRAME, QUERY, RESULTS, RunFolder
from xaudit.runs.overrides import refuse_ignored
from xaudit.store import hashing
from xaudit.workflows.audit import concluding, opening, provenance, querying, steps
from xaudit.workflows.publishing import serialise

TOLERANCE = 1e-9


def reproduce(
    run: RunFolder, overrides: Sequence[str], engine: Engine, scratch: Path
) -> tuple[list[str], list[str]]:
    """The differences, and notes on their likely causes."""
    if run.results.monitoring:
        raise ConfigError("Only an audit is reproduced. Monitor the same rows again, and compare.")
    manifest, stored, source = run.manifest, json.loads(run.read(RESULTS)), run.source(overrides)
    refuse_ignored(source, _honoured_keys(), "`xaudit reproduce` does not use this.")
    if source.tree["data"]["path"] == FRAME and FRAME not in manifest.hashes:
        raise ConfigError(
            "The run was made from a data frame, of which `store_rows: false`, `report.mask` or "
            "`report.ids: false` kept no copy. Save the frame as Parquet, and add "
            "--set data.path=FILE."
        )
    if source.tree["data"]["path"] == QUERY and QUERY not in manifest.hashes:
        del source.tree["data"]["path"]
        querying.fetch(source, scratch)
    # These decide no number, and their files need not exist any more.
    source.tree |= {"baseline": None, "email": None}
    source.tree["report"] |= {"logo": None, "templates": None, "pdf": False}
    for name in {name for model in run.results.models.values() for name in model.left_out}:
        source.override(f"explain.{EXPLAINERS[name].switch or name}.enabled=false")
    inputs = opening.open_inputs(source, engine)
    hashes, versions = provenance.identity(inputs)
    changed = [key for key in manifest.inputs if hashes.get(key) != manifest.inputs[key]]
    if run.config.data.path.name == FRAME and FRAME not in manifest.hashes:
        # Saving a frame again gives other bytes, so only the results can tell if it is the same.
        changed = [key for key in changed if key != "data.path"]
    if changed:
        return [f"{key}: the file is not the one that was audited" for key in changed], []
    today = datetime.fromisoformat(manifest.started).date()
    fresh = json.loads(serialise(concluding.conclude(steps.compute(inputs, engine), None, today)))
    notes = [
        f"{name} was {version}, and is {versions.get(name, 'not installed')}"
        for name, version in manifest.versions.items()
        if versions.get(name) != version
    ]
    if manifest.code != hashing.of_code():
        notes.append("xaudit's own code has changed since the run; see docs/formats.md")
    stored["comparison"], stored["data"]["files"] = None, fresh["data"]["files"]
    for model in (*stored["models"].values(), *fresh["models"].values()):
        model["left_out"].sort()
    for name, model in fresh["models"].items():  # an older run lacks the newer checks
        known = {finding["check"] for finding in stored["models"][name]["findings"]}
        model["findings"] = [finding for finding in model["findings"] if finding["check"] in known]
    return list(_differences(stored, fresh, "results")), notes


def _honoured_keys() -> list[str]:
    """Return the config keys that bear on the results. Nothing is mailed, drawn or cached."""
    unused = {"baseline", "email", "cache", "timeout", "notice", "about", "report"}
    keys = [key for key in formats.Config.model_fields if key not in unused]
    return [*keys, "report.labels", "report.units", "report.mask", "report.ids"]


def _differences(stored: Any, fresh: Any, at: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored:  # a later release may have added keys
            yield from _differences(stored[key], fresh.get(key), f"{at}.{key}")
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, pair in enumerate(zip(stored, fresh)):
            yield from _differences(*pair, f"{at}[{index}]")
    elif stored != fresh and not (
        isinstance(stored, float)
        and isinstance(fresh, float)
        and math.isclose(stored, fresh, rel_tol=TOLERANCE, abs_tol=1e-12)
    ):
        yield f"{at}: was {str(stored)[:60]}, and is {str(fresh)[:60]}"

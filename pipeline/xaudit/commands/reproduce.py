"""`xaudit reproduce`: computes a run again without the cache, and compares."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from xaudit.analysis.schema.manifest import Manifest
from xaudit.commands.run import concluding, opening, provenance, steps
from xaudit.commands.shared import querying
from xaudit.commands.shared.publishing import serialise
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.core.errors import ConfigError
from xaudit.core.records import FORMAT
from xaudit.core.store import hashing
from xaudit.explainers.catalog import EXPLAINERS
from xaudit.runs import formats
from xaudit.runs.folder import FRAME, QUERY, RESULTS, RunFolder
from xaudit.runs.overrides import PUBLISHING_KEYS, refuse_ignored

TOLERANCE = 1e-9
_ABSENT = "absent"


def reproduce(
    run: RunFolder, overrides: Sequence[str], engine: Engine, scratch: Path
) -> tuple[list[str], list[str]]:
    """Return how fresh results differ from the run's, and notes on the likely causes."""
    if run.results.monitoring:
        raise ConfigError("Only an audit is reproduced. Monitor the same rows again, and compare.")
    manifest = run.manifest
    if manifest.format != FORMAT:
        raise ConfigError(
            f"{run.path} has format {manifest.format}. Reproduce it with the version of xaudit "
            "that made it, since this one may have corrected a result."
        )
    inputs = opening.open_inputs(_source(run, overrides, scratch), engine)
    hashes, versions = provenance.identity(inputs)
    if changed := _changed_inputs(run, hashes):
        return [f"{key}: the file is not the one that was audited" for key in changed], []
    day_of_audit = datetime.fromisoformat(manifest.started).date()
    results = concluding.conclude(steps.compute(inputs, engine), None, day_of_audit)
    stored = _comparable(run.tree(RESULTS))
    fresh = _comparable(json.loads(serialise(results)))
    return list(_differences(stored, fresh, "results")), list(_notes(manifest, versions))


def _source(run: RunFolder, overrides: Sequence[str], scratch: Path) -> Source:
    """Return the config that computes what the run did. A query is asked again if it must be."""
    source = run.source(overrides)
    refuse_ignored(source, _honoured_keys(), "`xaudit reproduce` does not use this.")
    source.remove(*PUBLISHING_KEYS)
    data_path = source.value(("data", "path"))
    if data_path == FRAME and FRAME not in run.manifest.hashes:
        raise ConfigError(
            "The run was made from a data frame, of which `store_rows: false`, `report.mask` or "
            "`report.ids: false` kept no copy. Save the frame as Parquet, and add "
            "--set data.path=FILE."
        )
    if data_path == QUERY and QUERY not in run.manifest.hashes:
        source.remove("data.path")
        querying.fetch(source, scratch)
    left_out = {name for model in run.results.models.values() for name in model.left_out}
    for name in left_out:
        source.override(f"explain.{EXPLAINERS[name].switch}.enabled=false")
    return source


def _honoured_keys() -> list[str]:
    """Return the config keys that bear on the results. Nothing is mailed, drawn or cached."""
    unused = {"baseline", "email", "cache", "timeout", "notice", "about", "report"}
    keys = [key for key in formats.Config.model_fields if key not in unused]
    return [*keys, "report.labels", "report.units", "report.mask", "report.ids"]


def _changed_inputs(run: RunFolder, hashes: dict[str, str]) -> list[str]:
    """Return the config keys whose files do not have the hashes that the run recorded."""
    changed = [key for key, digest in run.manifest.inputs.items() if hashes.get(key) != digest]
    if run.config.data.path.name == FRAME and FRAME not in run.manifest.hashes:
        # Saving a frame again gives other bytes, so only the results can tell if it is the same.
        return [key for key in changed if key != "data.path"]
    return changed


def _comparable(results: dict[str, Any]) -> dict[str, Any]:
    """Return the results without what may rightly differ: the baseline's part, and file names."""
    del results["comparison"]
    del results["data"]["files"]
    for model in results["models"].values():
        model["left_out"].sort()
        for finding in model["findings"]:
            del finding["since"]
            del finding["history"]
    return results


def _differences(stored: Any, fresh: Any, path: str) -> Iterator[str]:
    """Yield a line for each place below `path` at which two JSON values differ."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored | fresh:
            values = (stored.get(key, _ABSENT), fresh.get(key, _ABSENT))
            yield from _differences(*values, f"{path}.{key}")
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, values in enumerate(zip(stored, fresh)):
            yield from _differences(*values, f"{path}[{index}]")
    elif not _agree(stored, fresh):
        yield f"{path}: was {str(stored)[:60]}, and is {str(fresh)[:60]}"


def _agree(stored: Any, fresh: Any) -> bool:
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, rel_tol=TOLERANCE, abs_tol=1e-12)
    return bool(stored == fresh)


def _notes(manifest: Manifest, versions: dict[str, str]) -> Iterator[str]:
    """Yield a line for each piece of software that is not the one which made the run."""
    for name, version in manifest.versions.items():
        if versions.get(name) != version:
            yield f"{name} was {version}, and is {versions.get(name, 'not installed')}"
    if manifest.code != hashing.of_code():
        yield "xaudit's own code has changed since the run; see docs/formats.md"

"""`xaudit reproduce`: computes an audit again without the cache, and compares every result.

It needs the audited files, and the version of xaudit that made the run. A later version may have
corrected a result, so it refuses a run of an older format, and mentions any change in the software
when results differ.
"""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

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
from xaudit.runs.folder import FRAME, QUERY, RESULTS, TEST_FRAME, RunFolder
from xaudit.runs.overrides import PUBLISHING_KEYS, refuse_ignored

RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-12  # A relative tolerance alone cannot forgive rounding around zero.
_MOST_QUOTED_CHARACTERS = 60
# These sections of the config are about publishing or running an audit, and decide no result.
_UNUSED_SECTIONS = {"baseline", "email", "webhook", "cache", "timeout", "notice", "about", "report"}
# These keys of `report` are the exception, since results.json has sentences and masked values.
_USED_REPORT_KEYS = ["report.labels", "report.units", "report.mask", "report.ids"]
_FRAME_BY_KEY = {"data.path": FRAME, "data.test": TEST_FRAME}


class Reproduction(NamedTuple):
    """The outcome of computing a run again. It is reproduced if there are no differences."""

    differences: list[str]
    software_changes: list[str]  # These are the likely causes of any differences.


def reproduce(
    run: RunFolder, overrides: Sequence[str], engine: Engine, scratch: Path
) -> Reproduction:
    """Compute the run again, and return how the fresh results differ from the stored ones.

    `scratch` is a temporary folder for the answer to a query. Nothing else is written.
    """
    _check_reproducible(run)
    inputs = opening.open_inputs(_source_of(run, overrides, scratch), engine)
    changed_keys = _changed_inputs(run, provenance.input_hashes(inputs))
    if changed_keys:
        differences = [f"{key}: the file is not the one that was audited" for key in changed_keys]
        return Reproduction(differences, [])
    # Whether a waiver has expired is judged as on the day of the audit.
    day_of_audit = date.fromisoformat(run.day)
    results = concluding.conclude(steps.compute(inputs, engine), None, day_of_audit)
    stored = _comparable(run.tree(RESULTS))
    fresh = _comparable(json.loads(serialise(results)))
    return Reproduction(
        differences=list(_differences(stored, fresh, "results")),
        software_changes=list(_software_changes(run.manifest, provenance.versions(inputs))),
    )


def _check_reproducible(run: RunFolder) -> None:
    """Raise a ConfigError unless the run is an audit in the current format."""
    if run.results.monitoring:
        raise ConfigError("Only an audit is reproduced. Monitor the same rows again, and compare.")
    manifest = run.manifest
    if manifest.format != FORMAT:
        raise ConfigError(
            f"{run.path} has format {manifest.format}. Reproduce it with the version of xaudit "
            "that made it, since this one may have corrected a result. Its manifest.json lists "
            "that version and those of the libraries under `versions`."
        )


def _source_of(run: RunFolder, overrides: Sequence[str], scratch: Path) -> Source:
    """Return the config that computes just what the run did, with its data at hand."""
    source = run.source(overrides)
    honoured_keys = [key for key in formats.Config.model_fields if key not in _UNUSED_SECTIONS]
    honoured_keys += _USED_REPORT_KEYS
    refuse_ignored(source, honoured_keys, "`xaudit reproduce` does not use this.")
    source.remove(*PUBLISHING_KEYS)

    # A run that must keep no rows has no copy of its data frame, or of the answer to its query.
    data_path = source.value(("data", "path"))
    for key, file in _FRAME_BY_KEY.items():
        if source.value(tuple(key.split("."))) == file and file not in run.manifest.hashes:
            raise ConfigError(
                "The run was made from a data frame, of which `store_rows: false`, `report.mask` "
                "or `report.ids: false` kept no copy. Save the frame as Parquet, and add "
                f"--set {key}=FILE."
            )
    if data_path == QUERY and QUERY not in run.manifest.hashes:
        source.remove("data.path")
        querying.fetch(source, scratch)

    # The flag --only is not part of the config, so the explainers that it left out are named here.
    left_out = {name for model in run.results.models.values() for name in model.left_out}
    for name in left_out:
        source.override(f"explain.{EXPLAINERS[name].switch}.enabled=false")
    return source


def _changed_inputs(run: RunFolder, hashes: dict[str, str]) -> list[str]:
    """Return the config keys whose files do not have the hashes that the run recorded."""
    changed = [key for key, digest in run.manifest.inputs.items() if hashes.get(key) != digest]
    # Saving a frame again gives other bytes, so only the results can tell if it is the same.
    unkept = {path.name for path in run.config.data.files.values()} - set(run.manifest.hashes)
    return [key for key in changed if _FRAME_BY_KEY.get(key) not in unkept]


def _comparable(results: dict[str, Any]) -> dict[str, Any]:
    """Remove from parsed results what may rightly differ, and return them.

    That is the names of the data files, and all that came from comparing with a baseline run.
    """
    del results["comparison"]
    del results["data"]["files"]
    for model in results["models"].values():
        model["left_out"].sort()
        for finding in model["findings"]:
            del finding["since"]
            del finding["history"]
    return results


def _differences(stored: Any, fresh: Any, path: str) -> Iterator[str]:
    """Yield a line for each place at which two JSON values differ. `path` is where they lie."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored | fresh:
            stored_value = stored.get(key, "absent")
            fresh_value = fresh.get(key, "absent")
            yield from _differences(stored_value, fresh_value, f"{path}.{key}")
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, (stored_value, fresh_value) in enumerate(zip(stored, fresh)):
            yield from _differences(stored_value, fresh_value, f"{path}[{index}]")
    elif not _agree(stored, fresh):
        old = str(stored)[:_MOST_QUOTED_CHARACTERS]
        new = str(fresh)[:_MOST_QUOTED_CHARACTERS]
        yield f"{path}: was {old}, and is {new}"


def _agree(stored: Any, fresh: Any) -> bool:
    """Return whether two values are equal, or are numbers within the tolerance of each other."""
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, rel_tol=RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
    return bool(stored == fresh)


def _software_changes(manifest: Manifest, versions: dict[str, str]) -> Iterator[str]:
    """Yield a line for each piece of software that is not the one which made the run."""
    for name, version in manifest.versions.items():
        if versions.get(name) != version:
            yield f"{name} was {version}, and is {versions.get(name, 'not installed')}"
    if manifest.code != hashing.of_code():
        yield "xaudit's own code has changed since the run; see docs/formats.md"

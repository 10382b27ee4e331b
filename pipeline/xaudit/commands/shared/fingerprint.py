"""The fingerprint of a run: one hash that says what was examined, how, and with which results.

Two runs have the same fingerprint if their input files have the same content, and their settings
and results are the same. When and where they were made plays no part.
"""

from typing import Any

from xaudit.analysis.schema.config import Config
from xaudit.core.store import hashing

# These config keys say where files lie or where mail goes, which does not change what was audited.
# They are written as pydantic's `exclude` takes them, in which "__all__" stands for every model.
_EXCLUDED_KEYS: dict[str, Any] = {
    "data": {"path", "sql", "validation", "test", "unlabelled"},
    "models": {"__all__": {"path", "scorecard", "python"}},
    "report": {"logo", "templates"},
    "plugins": True,
    "baseline": True,
    "email": True,
    "webhook": True,
    "cache": True,
    "timeout": True,
}


def fingerprint_of(input_hashes: dict[str, str], config: Config, results_json: bytes) -> str:
    """Return a run's fingerprint, as a SHA-256 in hexadecimal digits.

    `input_hashes` has the hash of each input file, by the config key that names the file.
    `results_json` is the content of the run's results.json.
    """
    return request_of(input_hashes, config, hashing.of_bytes(results_json))


def request_of(input_hashes: dict[str, str], config: Config, *details: object) -> str:
    """Return a hash of what a job is asked to do. `details` are whatever else decides its run."""
    settings = config.model_dump(mode="json", exclude=_EXCLUDED_KEYS)
    return hashing.of_values(input_hashes, settings, *details)

"""manifest.json: when and how a run was made, and the hash of each of its files."""

from xaudit.core.engine.progress import StageTime
from xaudit.core.records import FORMAT, Format, Record


class TestUse(Record):
    """Every distinct model that is known to have been scored on this external test."""

    fingerprint: str
    runs: int
    models: list[str]


class Provenance(Record):
    """What a report prints about its run."""

    started: str
    fingerprint: str
    seed: int
    inputs: dict[str, str]
    code: str
    versions: dict[str, str]
    external_test: TestUse
    baseline_decision: str | None
    # In monitoring: the hash of each sign-off that the audit is known to have had, by file name.
    signoffs: dict[str, str] = {}


class Manifest(Provenance):
    format: Format = FORMAT
    seconds: float
    report_seconds: float
    stages: list[StageTime]
    hashes: dict[str, str]

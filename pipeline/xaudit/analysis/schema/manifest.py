"""manifest.json: when and how a run was made, and the hash of each of its files.

A sign-off signs the manifest, and through these hashes it covers the whole run.
"""

from xaudit.core.engine.progress import StageTime
from xaudit.core.records import FORMAT, Format, Record


class TestUse(Record):
    """How often the test set is known to have been used. Each use makes it less impartial."""

    fingerprint: str  # A hash that identifies the test's rows.
    runs: int
    models: list[str]  # An identifier for each distinct model that was scored on it.


class Provenance(Record):
    """What a report prints about its run. It is known before the report is written."""

    started: str  # An ISO date and time.
    fingerprint: str  # A hash of the data, the settings and the results.
    seed: int
    inputs: dict[str, str]  # The SHA-256 of each input file, by the config key that names it.
    code: str  # A hash of xaudit's own source.
    versions: dict[str, str]  # By library.
    external_test: TestUse
    # The outcome of the sign-offs of the baseline or the monitored audit, or None without any.
    baseline_decision: str | None
    # In monitoring: the hash of each sign-off that the audit is known to have had, by file name.
    signoffs: dict[str, str] = {}


class Manifest(Provenance):
    """The provenance, with what is known only once every other file of the run is made."""

    format: Format = FORMAT
    request: str = ""  # A hash of the inputs and settings, by which a retry is known.
    seconds: float  # How long the run took.
    report_seconds: float  # How long it took to make the reports.
    stages: list[StageTime]
    hashes: dict[str, str]  # The SHA-256 of each other file, by its path within the run.

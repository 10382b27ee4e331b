"""Every check, in the order in which the report shows them.

A new check needs its file or folder, and one import here. `CHECKS` collects whatever checks this
module imports, so the imports are neither unused nor to be sorted.
"""

# ruff: noqa: F401, I001
from xaudit.checks.base import Check
from xaudit.checks.approval import APPROVAL
from xaudit.checks.validator import VALIDATOR
from xaudit.checks.parity import PARITY
from xaudit.checks.leakage import LEAKAGE
from xaudit.checks.overlap import OVERLAP
from xaudit.checks.fairness import FAIRNESS
from xaudit.checks.monotone import MONOTONE
from xaudit.checks.floors import FLOORS
from xaudit.checks.baseline import BASELINE
from xaudit.checks.overfit import OVERFIT
from xaudit.checks.calibration import CALIBRATION
from xaudit.checks.threshold import THRESHOLD
from xaudit.checks.drift import DRIFT
from xaudit.checks.decay import DECAY
from xaudit.checks.weak_segment import WEAK_SEGMENT
from xaudit.checks.data_quality import DATA_QUALITY
from xaudit.checks.soundness import SOUNDNESS
from xaudit.checks.correlation import CORRELATION
from xaudit.checks.explanation import EXPLANATION

CHECKS = {check.name: check for check in list(vars().values()) if isinstance(check, Check)}
# Several checks may share a measurement, which is then listed once.
MEASUREMENTS = {
    measurement.name: measurement for check in CHECKS.values() for measurement in check.measurements
}

"""The standards in which the judging of a monitored period differs from that of an audit.

The same checks judge both, by the same rule from an interval to a status.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """The standards by which the checks judge one sample of rows."""

    # If true, each drifted input has a finding of its own, so that a history can follow it. If
    # false, the inputs that drifted share one finding.
    finding_per_input: bool
    # If true, outcomes that are far from the predictions fail, and so does ranking that has
    # collapsed. Nobody reads a month unless it is flagged, whereas a reviewer reads every audit.
    outcomes_fail: bool
    # If true, the training data and the config are judged too. They are the same in every period.
    judges_development: bool


AUDIT_POLICY = Policy(
    finding_per_input=False,
    outcomes_fail=False,
    judges_development=True,
)
PERIOD_POLICY = Policy(
    finding_per_input=True,
    outcomes_fail=True,
    judges_development=False,
)

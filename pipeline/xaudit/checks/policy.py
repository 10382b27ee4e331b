"""The standards in which the judging of a monitored period differs from that of an audit.

The same checks judge both. But an audit is read once by a reviewer, who should see every doubt,
while monitoring repeats its tests in every period and sends mail, so its false alarms add up.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """The standards by which the checks judge one sample of rows."""

    # The number of tests for which intervals are widened, by Bonferroni's correction.
    tests_in_a_run: int
    # This concerns the limits that fail a model. If false, an estimate past such a limit gives an
    # "inconclusive" warning while its interval spans the limit. If true, nothing is raised unless
    # the whole interval lies past the limit.
    conclusive_only: bool
    # If true, each drifted input has a finding of its own, so that a history can follow it. If
    # false, the inputs that drifted share one finding.
    finding_per_input: bool
    # If true, an input that is empty, constant or in a new unit fails, however small its drift.
    broken_feed_fails: bool
    # An input that has grown or shrunk by this factor or more is taken to have changed its unit.
    least_unit_factor: float
    # If true, the training data and the config are judged too. They are the same in every period.
    judges_development: bool
    # If true, a failure can be shown as the effect of another failure, but not of a warning.
    cause_must_be_as_grave: bool


AUDIT_POLICY = Policy(
    tests_in_a_run=20,
    conclusive_only=False,
    finding_per_input=False,
    broken_feed_fails=False,
    least_unit_factor=1,
    judges_development=True,
    cause_must_be_as_grave=True,
)

_TESTS_PER_PERIOD = 10


def period_policy(periods: int) -> Policy:
    """Return the policy for each period of a monitoring run that has this number of periods."""
    return Policy(
        tests_in_a_run=_TESTS_PER_PERIOD * periods,
        conclusive_only=True,
        finding_per_input=True,
        broken_feed_fails=True,
        least_unit_factor=3,  # Prices can double with the season, without any change of unit.
        judges_development=False,
        cause_must_be_as_grave=False,
    )

"""Where an audit and a monitored period are rightly judged by different standards."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    sample_name: str  # what a summary calls the rows that are judged
    tests_in_a_run: int  # Intervals are widened for this many tests.
    # Whether a finding needs its whole interval past the limit, even where the limit is one that
    # fails. Otherwise a sound model would be raised in some month of every year.
    conclusive_only: bool
    # Whether each input has a finding of its own, so that a history can follow it.
    finding_per_input: bool
    # Whether an input that is empty, stuck or in a new unit fails, whatever its stability index.
    broken_feed_fails: bool
    least_unit_factor: float  # An input that has grown or shrunk by less has merely drifted.
    # Whether the development data and the config are judged too. They do not change by the month.
    judges_development: bool
    cause_must_be_as_grave: bool  # as the finding that follows from it


AUDIT_POLICY = Policy(
    sample_name="the external test",
    tests_in_a_run=20,
    conclusive_only=False,
    finding_per_input=False,
    broken_feed_fails=False,
    least_unit_factor=1,
    judges_development=True,
    cause_must_be_as_grave=True,
)


def period_policy(periods: int) -> Policy:
    """Return the policy for each period of a monitoring run that has so many of them."""
    return Policy(
        sample_name="the period",
        tests_in_a_run=10 * periods,
        conclusive_only=True,
        finding_per_input=True,
        broken_feed_fails=True,
        least_unit_factor=3,  # Prices can double with the season.
        judges_development=False,
        cause_must_be_as_grave=False,
    )

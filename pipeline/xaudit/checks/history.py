"""A finding's past, and whether it has become better or worse since.

The past comes from the baseline run of an audit, or in monitoring from the audit and the earlier
periods. A *sighting* is the short record of one earlier appearance: its day, status and value.
"""

import math
from dataclasses import dataclass

from xaudit.analysis.schema.comparison import State
from xaudit.analysis.schema.findings import Finding, Sighting

MOST_SIGHTINGS = 36  # A finding keeps three years of monthly sightings.
# Where neither finding has an interval, a change of up to this share of the value counts as noise.
_NOISE_WITHOUT_INTERVALS = 0.25


@dataclass(frozen=True)
class FindingHistory:
    """What is known of one finding from earlier runs and periods."""

    last: Finding | None = None  # its latest appearance, or None if it was not raised before
    since: str | None = None  # the day of the first run that raised it
    sightings: tuple[Sighting, ...] = ()  # from the earliest
    # If this is set, a finding that keeps its status is worse only once it is this many times as
    # far past its limit as `last` was. With many rows, even a trivial change is beyond noise.
    least_growth: float | None = None

    @classmethod
    def from_run(cls, finding: Finding | None, day: str) -> "FindingHistory":
        """Return the history up to and including the run of `day`.

        `finding` is that run's finding, or None if the run did not raise it, which gives an empty
        history.
        """
        if finding is None:
            return cls()
        return cls(
            last=finding,
            since=finding.since or day,
            sightings=(*finding.history, sighting(finding, day)),
        )

    def state_of(self, current: Finding) -> State:
        """Return whether a raised finding is new, worse, better or unchanged.

        It is worse if it has become graver, names further features, or has grown beyond noise.
        """
        last = self.last
        if last is None:
            return "new"
        trend = self.trend_of(current)
        is_graver = seriousness(current) > seriousness(last)
        has_more_features = set(current.features) > set(last.features)
        if is_graver or has_more_features or trend > 0:
            if current.status != last.status or self._has_grown_enough(last, current):
                return "worse"
            return "unchanged"
        # If the last finding had an interval, a milder status may be mere noise, and only the trend
        # can show an improvement.
        is_milder = seriousness(current) < seriousness(last)
        if trend < 0 or (is_milder and last.low is None):
            return "better"
        return "unchanged"

    def trend_of(self, current: Finding) -> int:
        """Return 1 if the value has moved for the worse, -1 for the better, and 0 within noise."""
        last = self.last
        if last is None or last.value is None or current.value is None:
            return 0
        if current.raised and current.direction != last.direction and current.limit != last.limit:
            return 1  # A test with two limits has gone from too low to too high: a new fault.
        half_widths = _half_widths([last, current])
        if half_widths:
            noise = math.hypot(*half_widths)
        else:
            noise = _NOISE_WITHOUT_INTERVALS * abs(last.value)
        # A tie is raised on either side of its limit, so its value does not show which side is
        # worse.
        direction = current.direction if current.worse and not last.worse else last.direction
        worsening = direction * (current.value - last.value)
        if abs(worsening) <= noise:
            return 0
        return 1 if worsening > 0 else -1

    def attached_to(self, current: Finding) -> Finding:
        """Return the finding with its first day and its latest sightings, if it is raised."""
        if not current.raised:
            return current
        latest = list(self.sightings[-MOST_SIGHTINGS:])
        return current.model_copy(update={"since": self.since, "history": latest})

    def _has_grown_enough(self, last: Finding, current: Finding) -> bool:
        """Return whether the distance past the limit has grown by the factor `least_growth`.

        It is true if no growth is required, or if the two distances cannot be compared.
        """
        if self.least_growth is None or last.direction != current.direction:
            return True
        if last.value is None or current.value is None or last.limit is None:
            return True
        return abs(current.value - last.limit) > self.least_growth * abs(last.value - last.limit)


def sighting(finding: Finding, day: str) -> Sighting:
    """Return the short record of a finding's appearance on one day."""
    return Sighting(day=day, status=finding.standing, value=finding.value)


def seriousness(finding: Finding) -> tuple[bool, bool]:
    """Return a key that orders raised findings: advisory ones lowest, then warnings, failures."""
    return not finding.advisory, finding.status == "fail"


def _half_widths(findings: list[Finding]) -> list[float]:
    """Return half the width of each finding's interval, for those findings that have one."""
    return [
        (finding.high - finding.low) / 2
        for finding in findings
        if finding.low is not None and finding.high is not None
    ]

"""A finding's past, and whether it has become better or worse since."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from xaudit.analysis.schema.comparison import State
from xaudit.analysis.schema.findings import Finding, Sighting

MOST_SIGHTINGS = 36
_NOTABLE_CHANGE = 0.25  # It is relative, and stands in for noise where there is no interval.


@dataclass(frozen=True)
class FindingHistory:
    """What is known of one finding from earlier runs and periods."""

    last: Finding | None = None  # the appearance with which the next one is compared
    since: str | None = None  # the day of the first run that raised it
    sightings: tuple[Sighting, ...] = ()
    # If set, a finding that keeps its status is worse only once it is this many times as far past
    # its limit. With many rows, every wobble of a lasting fault would be beyond noise.
    least_growth: float | None = None

    @classmethod
    def from_run(cls, finding: Finding | None, day: str) -> "FindingHistory":
        """Return the history up to the run of `day`. It is empty if that run did not raise it."""
        if finding is None:
            return cls()
        return cls(finding, finding.since or day, (*finding.history, sighting(finding, day)))

    def state_of(self, now: Finding) -> State:
        """Return what has become of the finding. Within noise, only a graver verdict is worse."""
        last = self.last
        if last is None:
            return "new"
        gravity_before = (not last.advisory, last.status == "fail")
        gravity_now = (not now.advisory, now.status == "fail")
        trend = self.trend_of(now)
        if gravity_now > gravity_before or trend > 0 or set(now.features) > set(last.features):
            is_news = now.status != last.status or self._has_grown_enough(last, now)
            return "worse" if is_news else "unchanged"
        if trend < 0 or (gravity_now < gravity_before and last.low is None):
            return "better"
        return "unchanged"

    def trend_of(self, now: Finding) -> int:
        """Return 1 if the value has moved for the worse, -1 for the better, and 0 within noise."""
        last = self.last
        if last is None or last.value is None or now.value is None:
            return 0
        has_crossed_to_the_other_limit = now.raised and now.direction != last.direction
        if has_crossed_to_the_other_limit:
            return 1
        half_widths = list(_half_widths([last, now]))
        noise = math.hypot(*half_widths) if half_widths else _NOTABLE_CHANGE * abs(last.value)
        change = last.direction * (now.value - last.value)
        if abs(change) <= noise:
            return 0
        return 1 if change > 0 else -1

    def attached_to(self, now: Finding) -> Finding:
        """Return a raised finding with the day of its first run and its latest sightings."""
        if not now.raised:
            return now
        latest = list(self.sightings[-MOST_SIGHTINGS:])
        return now.model_copy(update={"since": self.since, "history": latest})

    def _has_grown_enough(self, last: Finding, now: Finding) -> bool:
        """Return whether the distance past the limit has grown by `least_growth`, if it has one."""
        if self.least_growth is None or last.direction != now.direction:
            return True
        if last.value is None or now.value is None or last.limit is None:
            return True
        return abs(now.value - last.limit) > self.least_growth * abs(last.value - last.limit)


def sighting(finding: Finding, day: str) -> Sighting:
    """Return the short record of a finding's appearance on one day."""
    return Sighting(day=day, status=finding.standing, value=finding.value)


def _half_widths(findings: Iterable[Finding]) -> Iterable[float]:
    """Yield half the width of each finding's interval, for those that have one."""
    for finding in findings:
        if finding.low is not None and finding.high is not None:
            yield (finding.high - finding.low) / 2

"""What the checks conclude."""

import math
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field

from xaudit.core.records import Estimate, Record
from xaudit.core.wording import mid_sentence
from xaudit.data.records import if_set

CheckStatus = Literal["fail", "warn", "too_little_data", "not_applicable", "pass"]
Verdict = Literal["pass", "warn", "fail", "incomplete"]

_MOST_FEATURES_IN_ID = 3
# Which features these checks come upon varies with the sample, so their ids name none.
_SEARCHING_CHECKS = ("parity", "weak_segment")


def finding_id(check: str, kind: str, features: Sequence[str]) -> str:
    """Return the id by which waivers and histories know a finding: `check.kind:features`."""
    test = f"{check}.{kind}" if kind else check
    if not 0 < len(features) <= _MOST_FEATURES_IN_ID or check in _SEARCHING_CHECKS:
        return test
    return f"{test}:{','.join(sorted(features))}"


class Waived(Record):
    """The waiver that covers a finding."""

    owner: str
    reason: str
    expires: str
    active: bool
    passed_ceiling: float | None = None  # It is set if that is why the waiver is not active.


class Assigned(Record):
    """Who answers for a finding, and by when."""

    owner: str
    response: str
    due: str | None
    overdue: bool


class Sighting(Record):
    """An earlier appearance of a finding."""

    day: str  # the day of an earlier run, or in monitoring the start of a period
    status: str
    value: float | None


class Finding(Record):
    """The result of one test, with its evidence.

    A check states the status, the summary and the evidence. `checks.finalising` adds the rest.
    """

    id: str = ""
    check: str = ""
    kind: str = ""  # which of the check's tests
    status: CheckStatus
    features: list[str] = []
    summary: str
    advice: str = ""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    inconclusive: bool = if_set(False)  # It would fail, but its interval spans the limit.
    period: str | None = if_set()  # in monitoring, the name of the period that it is about
    advisory: bool = False
    follows: str | None = None  # the id of the finding that is its likely cause
    waiver: Waived | None = None
    since: str | None = None  # the day of the first run that had it, if an earlier one did
    history: list[Sighting] = []
    assigned: Assigned | None = None
    # Whether the report gives it a line. By default, one that is not raised and names no feature
    # gets a line only if it is its check's first, so a check can end on "all is well".
    listed: Literal["by default", "always", "never"] = Field("by default", exclude=True)

    @property
    def raised(self) -> bool:
        """Return whether it warns or fails."""
        return self.status in ("warn", "fail")

    @property
    def waived(self) -> bool:
        """Return whether a waiver covers it today."""
        return bool(self.waiver and self.waiver.active)

    @property
    def counts(self) -> bool:
        """Return whether it bears on the verdict."""
        return self.raised and not (self.advisory or self.waived)

    @property
    def undecided(self) -> bool:
        """Return whether its test was not run, or had too little data."""
        return self.status in ("not_applicable", "too_little_data")

    @property
    def passed_clearly(self) -> bool:
        """Return whether it passes with its whole interval within the limit."""
        if self.low is None or self.high is None or self.limit is None:
            return self.status == "pass"
        return self.status == "pass" and not self.low < self.limit < self.high

    @property
    def standing(self) -> str:
        """Return the one word for it on a page."""
        if self.waived:
            return "waived"
        return "advisory" if self.advisory else self.status

    @property
    def direction(self) -> int:
        """Return 1 if a larger value is worse, and otherwise -1. It holds for raised findings."""
        return -1 if (self.value or 0) < (self.limit or 0) else 1

    def with_estimate(self, estimate: Estimate) -> Self:
        """Return a copy with this value and interval. What is not finite is left out."""
        ends = {end: number if math.isfinite(number) else None for end, number in estimate}
        return self.model_copy(update=ends)

    def with_status(self, status: CheckStatus) -> Self:
        """Return a copy with this status."""
        return self.model_copy(update={"status": status})

    def with_sentence(self, sentence: str) -> Self:
        """Return a copy whose summary ends on one more sentence, unless that is empty."""
        if not sentence:
            return self
        return self.model_copy(update={"summary": f"{self.summary} {sentence}"})

    def in_period(self, name: str, opening: str) -> Self:
        """Return a copy about a monitored period, whose summary opens as in "In 2026-06, …"."""
        summary = f"{opening}, {mid_sentence(self.summary)}"
        return self.model_copy(update={"period": name, "summary": summary})

    def with_advice(self, advice: str) -> Self:
        """Return a copy with this advice in the place of its check's."""
        return self.model_copy(update={"advice": advice})

    def with_cause(self, cause_id: str | None) -> Self:
        """Return a copy that follows from the finding with this id, or from none."""
        return self.model_copy(update={"follows": cause_id})

    def as_advisory(self, advisory: bool = True) -> Self:
        """Return a copy that leaves the verdict alone, or with False, one that does not."""
        return self.model_copy(update={"advisory": advisory})

    def unlisted(self) -> Self:
        """Return a copy without a line in the report. Later comparisons still see it."""
        return self.model_copy(update={"listed": "never"})

"""The record of what a check concludes, as results.json stores it.

A finding is the result of one test. It is *raised* if it warns or fails. A raised finding *counts*
towards the verdict unless it is *advisory*, which means that it is no reason against using the
model, or *waived*, which means that someone has accepted it in the config.

Reports, mail and comparisons go by a finding's fields. Its summary is for people only.
"""

import math
from collections.abc import Sequence
from datetime import date
from typing import Literal, Self

from pydantic import Field

from xaudit.core.records import Estimate, Record
from xaudit.core.wording import mid_sentence
from xaudit.data.records import if_set

# The statuses are in the order in which a report lists findings.
CheckStatus = Literal["fail", "warn", "too_little_data", "not_applicable", "pass"]
# The verdicts go from the mildest to the gravest.
Verdict = Literal["pass", "warn", "fail", "incomplete"]

_MOST_FEATURES_IN_ID = 3
# These checks search for the features behind a fault. Which ones they come upon varies with the
# sample, and an id must not vary, so their ids name no features.
_SEARCHING_CHECKS = ("parity", "soundness", "weak_segment")


def finding_id(check: str, kind: str, features: Sequence[str]) -> str:
    """Return the id by which waivers and histories know a finding: `check.kind:features`.

    An empty kind is left out, and so are the features if there are too many of them.
    """
    test = f"{check}.{kind}" if kind else check
    if not features or len(features) > _MOST_FEATURES_IN_ID or check in _SEARCHING_CHECKS:
        return test
    return f"{test}:{','.join(sorted(features))}"


class Waived(Record):
    """The waiver that covers a finding."""

    owner: str
    reason: str
    expires: str  # its last day
    active: bool  # whether it held on the day of the run
    # The waiver's ceiling, if the finding's value is worse than that and the waiver has lapsed.
    passed_ceiling: float | None = None


class Assigned(Record):
    """Who answers for a finding, and by when."""

    owner: str
    response: str  # what will be done
    due: str | None
    overdue: bool

    def on(self, today: date) -> Self:
        """Return a copy that says whether it is overdue on this day."""
        is_overdue = self.due is not None and self.due < today.isoformat()
        return self.model_copy(update={"overdue": is_overdue})


class Sighting(Record):
    """An earlier appearance of a finding."""

    day: str  # the day of an earlier run, or in monitoring the start of a period
    status: str  # the finding's `standing` on that day
    value: float | None


class Reading(Record):
    """One bar of a finding's chart, in the unit that the finding's summary uses."""

    subject: str  # what was measured, such as a feature, a group or a segment
    estimate: Estimate  # Its interval has no width if none is known.
    limit: float

    @classmethod
    def of(cls, subject: str, value: float, limit: float) -> Self:
        """Return the reading of a value that has no interval."""
        return cls(
            subject=subject, estimate=Estimate(value=value, low=value, high=value), limit=limit
        )


class Finding(Record):
    """The result of one test, with its evidence.

    A check states the status, the summary and the evidence. `checks.finalising` adds the rest.
    """

    id: str = ""  # see `finding_id`
    check: str = ""  # the name of the check
    kind: str = ""  # which of the check's tests this is; it may be empty for the main one
    status: CheckStatus
    features: list[str] = []  # the columns that it is about
    summary: str  # the result in whole sentences
    advice: str = ""  # what to do about it

    # The evidence is the measured value, the ends of its 95% interval, and the limit that it was
    # held against. Each is None if the test has no such number.
    value: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    ideal: float | None = if_set()  # the value that a sound model has, if there is one
    worse: Literal["higher", "lower"] | None = if_set()  # on which side of the limit faults lie
    # A raised finding carries its own chart, so that the chart cannot disagree with the summary.
    # Findings of plug-ins and of format 1 have none.
    quantity: str = if_set("")  # the title of the chart's axis
    readings: list[Reading] = if_set([])  # a bar for each thing that the summary names

    # If true, the estimate is past the limit, but that may be chance.
    inconclusive: bool = if_set(False)
    # If true, it rests on the train and validation rows too, and not on the test set alone.
    on_all_rows: bool = if_set(False)
    on_page_one: bool = if_set(False)  # If true, page one shows it even while it is advisory.
    period: str | None = if_set()  # in monitoring, the name of the period that it is about
    advisory: bool = False
    follows: str | None = None  # the id of the finding that is its likely cause
    waiver: Waived | None = None
    since: str | None = None  # the day of the first run that raised it, if an earlier one did
    history: list[Sighting] = []
    assigned: Assigned | None = None
    # Whether the report gives it a line. By default it gets one if it is raised, names a feature,
    # or is its check's first finding. This field is not stored.
    listed: Literal["by default", "always", "never"] = Field("by default", exclude=True)

    @property
    def raised(self) -> bool:
        """Return whether it warns or fails."""
        return self.status in ("warn", "fail")

    @property
    def waived(self) -> bool:
        """Return whether a waiver held for it on the day of the run."""
        return self.waiver is not None and self.waiver.active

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
        """Return whether it passes, with its whole interval within the limit if it has one."""
        if self.status != "pass":
            return False
        if self.low is None or self.high is None or self.limit is None:
            return True
        return not self.low < self.limit < self.high

    @property
    def standing(self) -> str:
        """Return the word that pages show for it: "waived", "advisory", or else its status."""
        if self.waived:
            return "waived"
        if self.advisory:
            return "advisory"
        return self.status

    @property
    def direction(self) -> int:
        """Return 1 if a larger value is worse, and -1 if a smaller one is.

        Where the finding does not say, that is the side of the limit on which its value lies.
        """
        if self.worse:
            return 1 if self.worse == "higher" else -1
        value = self.value or 0
        limit = self.limit or 0
        return -1 if value < limit else 1

    def with_estimate(self, estimate: Estimate) -> Self:
        """Return a copy with this value and interval. A number that is not finite becomes None."""
        evidence = {
            "value": _if_finite(estimate.value),
            "low": _if_finite(estimate.low),
            "high": _if_finite(estimate.high),
        }
        return self.model_copy(update=evidence)

    def with_readings(self, quantity: str, readings: Sequence[Reading]) -> Self:
        """Return a copy whose chart has these bars, on an axis with the title `quantity`."""
        return self.model_copy(update={"quantity": quantity, "readings": list(readings)})

    def with_chart(self, quantity: str, subject: str = "This model", scale: float = 1) -> Self:
        """Return a copy whose chart has one bar, for the finding's own value against its limit.

        `scale` turns both into the unit of the summary, such as 100 for a percentage.
        """
        if self.value is None or self.limit is None or not math.isfinite(scale):
            return self
        low, high = sorted(
            scale * (self.value if end is None else end) for end in (self.low, self.high)
        )
        estimate = Estimate(value=scale * self.value, low=low, high=high)
        reading = Reading(subject=subject, estimate=estimate, limit=scale * self.limit)
        return self.with_readings(quantity, [reading])

    def with_percent_chart(self, quantity: str, subject: str = "This model") -> Self:
        """Return a copy with the chart of `with_chart`, for a value that is a share."""
        return self.with_chart(f"{quantity} (%)", subject, scale=100)

    def with_readings_of(self, others: Sequence["Finding"]) -> Self:
        """Return a copy whose chart also has the bars of those findings with the same quantity."""
        readings = list(self.readings)
        for other in others:
            if other.quantity == self.quantity:
                readings += other.readings
        return self.with_readings(self.quantity, readings)

    def with_status(self, status: CheckStatus) -> Self:
        """Return a copy with this status."""
        return self.model_copy(update={"status": status})

    def with_sentence(self, sentence: str) -> Self:
        """Return a copy with this sentence added to its summary. An empty one changes nothing."""
        if not sentence:
            return self
        return self.model_copy(update={"summary": f"{self.summary} {sentence}"})

    def in_period(self, name: str, opening: str) -> Self:
        """Return a copy that is about the monitored period called `name`.

        Its summary starts with `opening`, such as "In 2026-06", and continues after a comma.
        """
        summary = f"{opening}, {mid_sentence(self.summary)}"
        return self.model_copy(update={"period": name, "summary": summary})

    def with_advice(self, advice: str) -> Self:
        """Return a copy with this advice, which takes the place of its check's usual advice."""
        return self.model_copy(update={"advice": advice})

    def with_cause(self, cause_id: str | None) -> Self:
        """Return a copy that follows from the finding with this id, or with None, from none."""
        return self.model_copy(update={"follows": cause_id})

    def as_advisory(self, advisory: bool = True) -> Self:
        """Return a copy that is advisory, or with False, a copy that is not."""
        return self.model_copy(update={"advisory": advisory})

    def shown_on_page_one(self) -> Self:
        """Return a copy that page one shows even while it is advisory."""
        return self.model_copy(update={"on_page_one": True})

    def unlisted(self) -> Self:
        """Return a copy without a line in the report. Later comparisons still see it."""
        return self.model_copy(update={"listed": "never"})


def _if_finite(number: float) -> float | None:
    """Return the number, or None if it is NaN or infinite, which JSON cannot hold."""
    return number if math.isfinite(number) else None

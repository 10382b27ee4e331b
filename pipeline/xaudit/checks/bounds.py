"""The one rule by which an estimate and its 95% interval give a finding its status.

A test has a *limit*, and an *ideal* value, which a sound model has but for chance. Some tests also
have a limit that fails.

- An estimate within the limit passes.
- A test fails when its whole interval is past the limit that fails.
- It warns when the estimate is past the limit, and the interval leaves out the ideal value. A run
  makes many tests, so for this the interval is widened for their number.
- An estimate past the limit whose interval still holds the ideal value is *inconclusive*. Its
  status is "too_little_data", and it does not count.

A *required* performance has to be shown, so it warns as soon as the estimate misses it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from xaudit.analysis.schema.findings import CheckStatus, Finding
from xaudit.core.records import Estimate

RULE_IN_WORDS = (
    "A test warns when its result is past the limit, and clearly differs from that of a sound "
    "model. A required performance, such as a minimum ROC AUC, warns as soon as it is missed. "
    "Only some faults can fail, such as a leaking feature, unfair decisions or a broken feed, and "
    "only where the evidence is clear. The manual gives each check's rules."
)
_MOST_ROWS_TO_SUGGEST = 10**9
_GRAVEST_FIRST: tuple[CheckStatus, ...] = (
    "fail",
    "warn",
    "too_little_data",
    "pass",
    "not_applicable",
)


@dataclass(frozen=True)
class Bound:
    """A one-sided limit, with the evidence that it takes to raise a finding."""

    limit: float
    direction: int = 1  # 1 if a larger value is worse, and -1 if a smaller one is
    # The value that a sound model has but for chance. Without one, any value up to the limit is
    # sound, and the interval must leave out the limit itself.
    ideal: float | None = None
    fails_at: float | None = None  # the limit that fails, if the test can fail
    # The interval must still leave out the ideal when it is widened by this factor.
    multiplicity_factor: float = 1
    # How far a sound model's value strays from the ideal for other reasons than the sampling of
    # these rows, as half the width of a 95% interval. Real months do differ in this way.
    ideal_half_width: float = 0
    is_required: bool = False  # If true, it warns as soon as the estimate is past the limit.

    @classmethod
    def around(
        cls, ideal: float, tolerance: float, value: float, multiplicity_factor: float
    ) -> "Bound":
        """Return the bound at `ideal` ± `tolerance`, on the side where `value` lies."""
        direction = 1 if value >= ideal else -1
        return cls(
            limit=ideal + direction * tolerance,
            direction=direction,
            ideal=ideal,
            multiplicity_factor=multiplicity_factor,
        )

    def judge(
        self,
        estimate: Estimate,
        summary: str,
        kind: str = "",
        features: Iterable[str] = (),
        rows: int = 0,
    ) -> Finding:
        """Return the finding on an estimate, with the status that the module's rule gives it.

        `summary`, `kind` and `features` go into the finding. `rows` is the number of rows behind
        the interval. If it is given, an inconclusive finding says how many would settle it.
        """
        status = self.status_of(estimate)
        finding = Finding(
            status=status,
            summary=summary,
            kind=kind,
            features=list(features),
            limit=self.limit,
            ideal=self.ideal,
            worse="higher" if self.direction > 0 else "lower",
            inconclusive=status == "too_little_data" and math.isfinite(estimate.value),
        )
        remark = self._remark_on(estimate, status, rows)
        return finding.with_estimate(estimate).with_sentence(remark)

    def status_of(self, estimate: Estimate) -> CheckStatus:
        """Return the status of an estimate. An unknown one has too little data."""
        if self.direction * (estimate.value - self.limit) <= 0:
            return "pass"
        is_missed = self.is_required and math.isfinite(estimate.value)
        if not (is_missed or self._leaves_out_ideal(estimate)):
            return "too_little_data"
        if self.fails_at is not None and self._is_wholly_past(estimate, self.fails_at):
            return "fail"
        return "warn"

    def _half_width(self, estimate: Estimate) -> float:
        """Return the interval's width on the side of the limit, since it may be lopsided."""
        nearer_end = estimate.low if self.direction > 0 else estimate.high
        return self.direction * (estimate.value - nearer_end)

    def _is_wholly_past(self, estimate: Estimate, limit: float) -> bool:
        return self.direction * (estimate.value - limit) > self._half_width(estimate)

    def _distance_from_ideal(self, estimate: Estimate) -> float:
        """Return the distance from the ideal, on the scale of the interval before its widening."""
        ideal = self.limit if self.ideal is None else self.ideal
        return self.direction * (estimate.value - ideal) / self.multiplicity_factor

    def _leaves_out_ideal(self, estimate: Estimate) -> bool:
        # If the interval is unknown, the half-width is NaN, and the comparison is false.
        half_width = math.hypot(self._half_width(estimate), self.ideal_half_width)
        return self._distance_from_ideal(estimate) > half_width

    def _remark_on(self, estimate: Estimate, status: CheckStatus, rows: int) -> str:
        """Return a sentence on what the interval adds to the estimate, or "" if it adds nothing."""
        if status == "warn" and not self._is_wholly_past(estimate, self.limit):
            if self.is_required:
                return "The estimate misses the requirement, though the true value may meet it."
            return "The estimate is past the limit, but the true value may be within it."
        if status != "too_little_data" or not math.isfinite(estimate.value):
            return ""
        if self._is_wholly_past(estimate, self.limit):
            return (
                "The result may be chance, so it is inconclusive. To allow for the number of "
                "tests, that is judged by a wider interval than this one."
            )
        needed = self._rows_to_settle(estimate, rows)
        if not rows < needed < _MOST_ROWS_TO_SUGGEST:
            return "The result may be chance, so it is inconclusive."
        rounded = _next_with_two_digits(int(needed))
        return f"That may be chance, so it is inconclusive: about {rounded:,} rows would settle it."

    def _rows_to_settle(self, estimate: Estimate, rows: int) -> float:
        """Return with how many rows the same estimate would leave out the ideal, or infinity."""
        # An interval's width falls with the square root of the number of rows, so a half-width of
        # twice what there is room for needs four times the rows.
        distance = self._distance_from_ideal(estimate)
        if distance <= self.ideal_half_width:
            return math.inf
        # Only ratios are squared, since a ratio to predictions of almost 0 can be huge.
        room = distance * math.sqrt(1 - (self.ideal_half_width / distance) ** 2)
        excess = self._half_width(estimate) / room
        return rows * excess * excess


def _next_with_two_digits(number: int) -> int:
    """Return the next larger number that has two significant digits, such as 630 for 625."""
    step: int = 10 ** max(len(str(number)) - 2, 0)
    return (number // step + 1) * step


def gravity(finding: Finding) -> int:
    """Return a sort key that is lowest for the gravest status."""
    return _GRAVEST_FIRST.index(finding.status)


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings sorted from the gravest status. Equally grave ones keep their order."""
    return sorted(findings, key=gravity)

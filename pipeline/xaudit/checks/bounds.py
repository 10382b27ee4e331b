"""Holds an estimate and its 95% interval against a limit, and gives the finding its status.

- An estimate within the limit passes.
- An estimate whose whole interval lies past the limit warns or fails.
- An estimate past the limit whose interval spans it has too little data. If the limit is one that
  fails, it gives an "inconclusive" warning instead.

A finding is *raised* if it warns or fails. A run makes many tests, so some would be raised by
chance. Where a sound model has an ideal value, such as a calibration slope of 1, a finding is
therefore raised only if the interval, widened for the number of tests, still excludes that ideal.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from xaudit.analysis.schema.findings import CheckStatus, Finding
from xaudit.core.records import Estimate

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
    status: CheckStatus = "warn"  # the status of an estimate that is clearly past the limit
    ideal: float | None = None  # the value that a sound model has but for noise, if there is one
    # The interval must still exclude the ideal when it is widened by this factor.
    multiplicity_factor: float = 1
    # If true, the widened interval must exclude the limit itself, so nothing is inconclusive.
    conclusive_only: bool = False

    @classmethod
    def around(
        cls, ideal: float, tolerance: float, value: float, multiplicity_factor: float
    ) -> "Bound":
        """Return the warning bound at `ideal` ± `tolerance`, on the side where `value` lies."""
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
        """Return the finding on an estimate, with the status that the module's rules give it.

        `summary`, `kind` and `features` go into the finding. `rows` is the number of rows behind
        the interval, from which an inconclusive finding works out how many would settle it.
        """
        undecided = Finding(
            status="too_little_data",
            summary=summary,
            kind=kind,
            features=list(features),
            limit=self.limit,
        ).with_estimate(estimate)
        excess = self.direction * (estimate.value - self.limit)
        if excess <= 0:
            return undecided.with_status("pass")

        # The interval may be lopsided, and only its side towards the limit matters.
        nearer_end = estimate.low if self.direction > 0 else estimate.high
        half_width = self.direction * (estimate.value - nearer_end)
        if not self._is_beyond_noise(estimate.value, half_width):
            return undecided
        if excess > half_width:
            return undecided.with_status(self.status)
        if self.status == "fail":
            explained = undecided.with_sentence(_rows_to_settle_it(rows, half_width, excess))
            return explained.model_copy(update={"status": "warn", "inconclusive": True})
        return undecided

    def _is_beyond_noise(self, value: float, half_width: float) -> bool:
        """Return whether the widened interval excludes the value of a sound model."""
        sound_value = self.limit if self.conclusive_only else self.ideal
        distance = math.inf if sound_value is None else self.direction * (value - sound_value)
        # If the interval is unknown, the half-width is NaN, and the comparison is false.
        return distance > half_width * self.multiplicity_factor


def _rows_to_settle_it(rows: int, half_width: float, excess: float) -> str:
    """Return a sentence on how many rows would narrow the half-width down to the `excess`."""
    # An interval's width falls with the square root of the number of rows, so a half-width of twice
    # the excess needs four times the rows.
    needed = rows * (half_width / excess) ** 2
    if not needed < _MOST_ROWS_TO_SUGGEST:
        return "This is inconclusive, and so near the limit that more rows will hardly settle it."
    rounded = _next_with_two_digits(int(needed))
    return f"This is inconclusive: about {rounded:,} test rows would settle it."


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

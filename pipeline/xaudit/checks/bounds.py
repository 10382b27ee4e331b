"""Holds an estimate against a limit, so that noise is neither a finding nor a pass."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from xaudit.analysis.schema.findings import CheckStatus, Finding
from xaudit.core.records import Estimate

_MOST_ROWS = 10**9
_GRAVITY: tuple[CheckStatus, ...] = ("fail", "warn", "too_little_data", "pass", "not_applicable")


@dataclass(frozen=True)
class Bound:
    limit: float
    direction: int = 1  # 1 if a larger value is worse, and otherwise -1
    status: CheckStatus = "warn"  # of an estimate that is clearly past the limit
    ideal: float | None = None  # what a sound model has, but for noise
    # The interval must still leave out the ideal when it is widened by this factor.
    multiplicity_factor: float = 1
    # For a limit that fails: whether the widened interval must lie wholly past the limit.
    conclusive_only: bool = False

    @classmethod
    def around(
        cls, ideal: float, tolerance: float, value: float, multiplicity_factor: float
    ) -> "Bound":
        """Return the bound on that side of a two-sided limit on which `value` lies."""
        direction = 1 if value >= ideal else -1
        return cls(ideal + direction * tolerance, direction, "warn", ideal, multiplicity_factor)

    def judge(
        self,
        estimate: Estimate,
        summary: str,
        kind: str = "",
        features: Iterable[str] = (),
        rows: int = 0,
    ) -> Finding:
        """Return the finding on an estimate. `rows` is the number behind its interval."""
        finding = Finding(
            status="too_little_data",
            summary=summary,
            kind=kind,
            features=list(features),
            limit=self.limit,
        ).with_estimate(estimate)
        excess = self.direction * (estimate.value - self.limit)
        if excess <= 0:
            return finding.with_status("pass")

        nearer_end = estimate.low if self.direction > 0 else estimate.high
        half_width = self.direction * (estimate.value - nearer_end)
        ideal = self.limit if self.conclusive_only else self.ideal
        off_ideal = math.inf if ideal is None else self.direction * (estimate.value - ideal)
        is_beyond_noise = off_ideal > half_width * self.multiplicity_factor
        if is_beyond_noise and excess > half_width:
            return finding.with_status(self.status)
        if is_beyond_noise and self.status == "fail":
            finding = finding.with_sentence(_rows_to_settle_it(rows, half_width, excess))
            return finding.model_copy(update={"status": "warn", "inconclusive": True})
        return finding


def _rows_to_settle_it(rows: int, half_width: float, excess: float) -> str:
    """Return a sentence on the rows that would settle a test. Intervals narrow with their root."""
    needed = rows * (half_width / excess) ** 2
    if not needed < _MOST_ROWS:
        return "This is inconclusive, and so near the limit that more rows will hardly settle it."
    step = 10 ** max(len(str(int(needed))) - 2, 0)
    rounded_up = (int(needed) // step + 1) * step
    return f"This is inconclusive: about {rounded_up:,} test rows would settle it."


def gravity(finding: Finding) -> int:
    """Return a key that sorts the gravest finding first."""
    return _GRAVITY.index(finding.status)


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings by status, and otherwise in their order."""
    return sorted(findings, key=gravity)

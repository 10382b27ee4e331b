"""Tests an inconclusive period again, together with the periods just before it.

A month of 300 rows cannot tell a small, lasting fault from chance, but three such months can.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from xaudit.analysis.schema.findings import Finding
from xaudit.checks.bounds import Bound
from xaudit.core.records import Estimate
from xaudit.core.wording import count

MOST_EARLIER_PERIODS = 2
# It returns the estimate for the latest period together with this number of periods before it.
Pooled = Callable[[int], Estimate | None]


def judge_with_earlier(
    bound: Bound,
    estimate: Estimate,
    earlier: Sequence[Estimate | None],
    pooled: Pooled,
    summary: str,
    describe: Callable[[Estimate], str],
    kind: str = "",
) -> Finding:
    """Return the finding on a period's estimate, or on it with `earlier` ones that settle it.

    `earlier` has the estimates of the periods before, from the latest. One that was raised on its
    own is left out with all before it, since a fault that is over must not count again. Periods
    that are tested together only warn. `describe` words a pooled estimate as a clause.
    """
    finding = bound.judge(estimate, summary, kind)
    if not finding.inconclusive:
        return finding
    warning_bound = replace(bound, fails_at=None)
    for periods, before in enumerate(earlier, 1):
        together = pooled(periods) if before else None
        if before is None or together is None or bound.status_of(before) in ("warn", "fail"):
            break
        if warning_bound.status_of(together) == "warn":
            others = "period" if periods == 1 else count(periods, "period")
            sentence = f"Together with the {others} before, {describe(together)}."
            return warning_bound.judge(together, f"{summary} {sentence}", kind)
    return finding

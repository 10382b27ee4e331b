"""Sums a model's findings up in one verdict: pass, warn, fail or incomplete."""

from collections.abc import Iterable
from typing import get_args

from xaudit.analysis.schema.findings import Finding, Verdict

SEVERITY: tuple[Verdict, ...] = get_args(Verdict)  # from the mildest verdict to the gravest


def verdict(findings: list[Finding], failures: dict[str, str]) -> Verdict:
    """Return the worst status among the findings that are neither advisory nor waived.

    `failures` has the error of each stage that failed. Any of them makes the verdict "incomplete",
    since what was not measured might have failed a check.
    """
    if failures:
        return "incomplete"
    statuses = {finding.status for finding in findings if finding.counts}
    if "fail" in statuses:
        return "fail"
    if "warn" in statuses:
        return "warn"
    return "pass"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the gravest of some verdicts."""
    return max(verdicts, key=SEVERITY.index)

"""Sums findings up in a verdict."""

from collections.abc import Iterable
from typing import get_args

from xaudit.analysis.schema.findings import Finding, Verdict

SEVERITY: tuple[Verdict, ...] = get_args(Verdict)


def verdict(findings: list[Finding], failures: dict[str, str]) -> Verdict:
    """Return the worst status that counts, or "incomplete" if a stage failed."""
    if failures:
        return "incomplete"
    statuses = {finding.status for finding in findings if finding.counts}
    if "fail" in statuses:
        return "fail"
    return "warn" if statuses else "pass"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the gravest of some verdicts."""
    return max(verdicts, key=SEVERITY.index)

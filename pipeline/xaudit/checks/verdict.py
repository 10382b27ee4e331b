"""Runs every check, applies waivers, and sums up."""

from collections.abc import Iterable
from datetime import date
from typing import get_args

from xaudit.checks.base import Check, Context, Draft, found
from xaudit.schema.config import Limits, Waiver
from xaudit.schema.findings import CheckStatus, Finding, Verdict, Waived

SEVERITY: tuple[Verdict, ...] = get_args(Verdict)


def findings(
    context: Context, checks: Iterable[Check], limits: Limits, waivers: list[Waiver], today: date
) -> list[Finding]:
    """Worst first, and within a status in the order of `checks`."""
    every, unfitted = [], [found("not_applicable", "The model could not be fitted.")]
    for check in checks:
        drafts = check.judge(context, limits) if context.model.fit else unfitted
        every += [_waive(f, waivers, today) for f in _one_per_cause(check.name, drafts)]
    order = get_args(CheckStatus)
    return sorted(every, key=lambda f: (not f.counts, order.index(f.status)))


def verdict(found: list[Finding], failures: dict[str, str]) -> Verdict:
    if failures:
        return "incomplete"
    statuses = {finding.status for finding in found if finding.counts}
    return "fail" if "fail" in statuses else "warn" if statuses else "pass"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=SEVERITY.index)


def _one_per_cause(code: str, drafts: Iterable[Draft]) -> list[Finding]:
    """A check ends on what it would say if all were well; that is dropped once it has spoken."""
    kept: list[Finding] = []
    for draft in drafts:
        finding = Finding(check=code, **draft)
        if finding.raised or finding.features or not kept:
            kept.append(finding)
    return [f for f in kept if f.status != "pass" or f.features or len(kept) == 1]


def _waive(finding: Finding, waivers: list[Waiver], today: date) -> Finding:
    matching = [
        waiver
        for waiver in waivers
        if finding.raised
        and waiver.check == finding.check
        and set(finding.features) <= set(waiver.features or finding.features)
    ]
    if not matching:
        return finding
    waiver = max(matching, key=lambda waiver: waiver.expires)
    waived = Waived(
        owner=waiver.owner,
        reason=waiver.reason,
        expires=waiver.expires.isoformat(),
        active=today <= waiver.expires,
    )
    return finding.model_copy(update={"waiver": waived})

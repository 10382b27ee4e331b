"""Runs every check, finds what follows from what, and sums up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import get_args

from xaudit.checks import register, waivers
from xaudit.checks.base import Check, Context, Draft, found
from xaudit.schema.config import Config
from xaudit.schema.findings import CheckStatus, Finding, Verdict

SEVERITY: tuple[Verdict, ...] = get_args(Verdict)
_ORDER = get_args(CheckStatus)


def findings(
    context: Context, config: Config, checks: list[Check], model: str, today: date
) -> tuple[list[Finding], list[Finding]]:
    """Those to list, worst first and else in the order of `checks`; and the unsettled rest."""
    settings, unfitted = (
        config.checks,
        found("not_applicable", "The model could not be fitted."),
    )
    own = [waiver for waiver in settings.waivers if waiver.model in (None, model)]
    listed, unsettled = [], []
    for check in checks:
        own_context = replace(context, settings=check.settings_in(config))
        drafts = (
            check.judge(own_context, check.limits_in(config)) if context.model.fit else [unfitted]
        )
        shown, rest = _sorted_out(check, drafts, check.name in settings.counts)
        listed += [waivers.apply(finding, own, today) for finding in _told_apart(shown)]
        unsettled += [finding for finding in rest if not passed_clearly(finding)]
    listed = [register.assigned(one, settings.responses, model, today) for one in listed]
    causes = {check.name: check.causes for check in checks}
    listed = [traced(finding, causes[finding.check], listed) for finding in listed]
    return in_order(listed), unsettled


def in_order(found: list[Finding]) -> list[Finding]:
    return sorted(found, key=lambda f: (not f.counts, _ORDER.index(f.status)))


def verdict(found: list[Finding], failures: dict[str, str]) -> Verdict:
    if failures:
        return "incomplete"
    statuses = {finding.status for finding in found if finding.counts}
    return "fail" if "fail" in statuses else "warn" if statuses else "pass"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=SEVERITY.index)


def passed_clearly(f: Finding) -> bool:
    if f.low is None or f.high is None or f.limit is None:
        return f.status == "pass"
    return f.status == "pass" and not f.low < f.limit < f.high


def _sorted_out(
    check: Check, drafts: Iterable[Draft], all_count: bool
) -> tuple[list[Finding], list[Finding]]:
    """A check ends on what it would say if all were well; that is dropped once it has spoken."""
    shown: list[Finding] = []
    rest: list[Finding] = []
    for draft in drafts:
        finding = Finding(check=check.name, **draft)
        advice = finding.advice or check.advice.get(finding.kind) or check.advice.get("", "")
        advisory = finding.advisory and finding.raised and not all_count
        finding = finding.model_copy(
            update={"advice": advice * finding.raised, "advisory": advisory}
        )
        speaks = finding.raised or finding.features or draft.get("declared") or not shown
        (shown if speaks and not draft.get("unlisted") else rest).append(finding)
    return shown, rest


def _told_apart(findings: list[Finding]) -> list[Finding]:
    """Numbers those that would share an id."""
    seen: Counter[str] = Counter()
    numbered = []
    for finding in findings:
        seen[finding.id] += 1
        suffix = f"#{seen[finding.id]}" * (seen[finding.id] > 1)
        numbered.append(finding.model_copy(update={"id": finding.id + suffix}))
    return numbered


def traced(finding: Finding, causes: tuple[str, ...], others: list[Finding]) -> Finding:
    """Only a finding that counts, and is as grave, can stand for another."""
    for cause in causes * finding.counts:
        for other in others:
            features = set(finding.features if finding.check == "drift" else [])
            if (
                cause in (other.check, f"{other.check}.{other.kind}")
                and other.counts
                and _ORDER.index(other.status) <= _ORDER.index(finding.status)
                and features <= set(other.features)
            ):
                return finding.model_copy(update={"follows": other.id})
    return finding

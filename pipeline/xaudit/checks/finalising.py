"""Turns what the checks have stated into a run's findings, for audits and periods alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.findings import CheckStatus, Finding, finding_id
from xaudit.checks.base import Check, not_applicable
from xaudit.checks.context import CheckContext
from xaudit.checks.decisions import Decisions

_REPORT_ORDER = get_args(CheckStatus)


class Judgement(NamedTuple):
    """One check, and the findings that it has stated."""

    check: Check
    findings: list[Finding]


class Finalised(NamedTuple):
    listed: list[Finding]  # Each has a line in the report.
    unsettled: list[Finding]  # the other tests that did not pass clearly, for later comparisons


def judge(check: Check, context: CheckContext, config: Config) -> Judgement:
    """Return what one check states about the context's sample."""
    if context.model.fit is None:
        return stated_by(check, [not_applicable("The model could not be fitted.")])
    with_its_settings = replace(context, settings=check.settings_in(config))
    return stated_by(check, check.judge(with_its_settings, check.limits_in(config)))


def stated_by(check: Check, findings: Iterable[Finding]) -> Judgement:
    """Return these findings as the check's, each with its id."""
    identified = []
    for finding in findings:
        public_id = finding_id(check.name, finding.kind, finding.features)
        identified.append(finding.model_copy(update={"check": check.name, "id": public_id}))
    return Judgement(check, identified)


def finalise(
    judgements: Sequence[Judgement], context: CheckContext, decisions: Decisions
) -> Finalised:
    """Return the findings with their advice, waivers, owners and causes.

    The listed ones come worst first, and otherwise in the order of the judgements.
    """
    listed_by_check = []
    unsettled = []
    for check, findings in judgements:
        advised = [_with_advice(finding, check, decisions) for finding in findings]
        listed, unlisted = _split_by_listing(advised)
        listed = [decisions.applied_to(finding) for finding in _with_distinct_ids(listed)]
        listed_by_check.append(Judgement(check, listed))
        unsettled += [finding for finding in unlisted if not finding.passed_clearly]

    all_listed = [finding for _, findings in listed_by_check for finding in findings]
    linked = []
    for check, findings in listed_by_check:
        with_causes = [_with_cause(finding, check, all_listed, context) for finding in findings]
        linked += check.regroup(context, with_causes) if check.regroup else with_causes
    return Finalised(worst_first(linked), unsettled)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that count before the others, and each lot by status."""
    return sorted(
        findings, key=lambda finding: (not finding.counts, _REPORT_ORDER.index(finding.status))
    )


def _with_advice(finding: Finding, check: Check, decisions: Decisions) -> Finding:
    """Return a finding that has advice, and may be advisory, only if it is raised."""
    if not finding.raised:
        return finding.with_advice("").as_advisory(False)
    advice = finding.advice or check.advice.get(finding.kind) or check.advice.get("", "")
    is_advisory = finding.advisory and check.name not in decisions.counted_checks
    return finding.with_advice(advice).as_advisory(is_advisory)


def _split_by_listing(findings: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return those of a check's findings that get a line in the report, and the others."""
    listed: list[Finding] = []
    unlisted: list[Finding] = []
    for finding in findings:
        is_notable = finding.raised or bool(finding.features) or not listed
        if finding.listed == "always" or (finding.listed == "by default" and is_notable):
            listed.append(finding)
        else:
            unlisted.append(finding)
    return listed, unlisted


def _with_distinct_ids(findings: list[Finding]) -> list[Finding]:
    """Return the findings with "#2" and so on after an id that has occurred before."""
    occurrences: Counter[str] = Counter()
    numbered = []
    for finding in findings:
        occurrences[finding.id] += 1
        if occurrences[finding.id] == 1:
            numbered.append(finding)
        else:
            numbered_id = f"{finding.id}#{occurrences[finding.id]}"
            numbered.append(finding.model_copy(update={"id": numbered_id}))
    return numbered


def _with_cause(
    finding: Finding, check: Check, others: list[Finding], context: CheckContext
) -> Finding:
    """Return a finding that counts with a link to its likely cause, if one of those counts."""
    if not finding.counts:
        return finding
    candidates = [other for other in others if other.counts and other.id != finding.id]
    if context.policy.cause_must_be_as_grave and finding.status == "fail":
        candidates = [other for other in candidates if other.status == "fail"]
    if check.cause_must_name_its_features:
        candidates = [other for other in candidates if set(finding.features) <= set(other.features)]
    for cause in check.causes:
        for other in candidates:
            if cause in (other.check, f"{other.check}.{other.kind}"):
                return finding.with_cause(other.id)
    return finding

"""Runs the checks' judges, and completes what they state, for audits and periods alike.

A judge states only a finding's status, summary and evidence. This module adds the id, the advice,
the waiver, the owner and the likely cause, and decides which findings get a line in the report.

A finding is *raised* if it warns or fails. It *counts* towards the verdict if it is raised, and
neither advisory nor waived.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from xaudit.analysis.schema.config import Config
from xaudit.analysis.schema.findings import CheckStatus, Finding, finding_id
from xaudit.checks import all_rows
from xaudit.checks.base import Check, not_applicable
from xaudit.checks.context import CheckContext
from xaudit.checks.decisions import Decisions

_STATUSES_IN_REPORT_ORDER = get_args(CheckStatus)


class Judgement(NamedTuple):
    """One check, and the findings that it has stated."""

    check: Check
    findings: list[Finding]


class Finalised(NamedTuple):
    """The completed findings on one model and sample."""

    listed: list[Finding]  # Each of these has a line in the report.
    # These have no line, but did not pass clearly. They are stored so that a comparison with an
    # earlier run does not report that run's findings as resolved.
    unsettled: list[Finding]


def judge(check: Check, context: CheckContext, config: Config) -> Judgement:
    """Return what one check states about the context's sample, under the config's limits."""
    if context.model.fit is None:
        return stated_by(check, [not_applicable("The model could not be fitted.")])
    context = replace(context, settings=check.settings_in(config))
    limits = check.limits_in(config)
    judgement = stated_by(check, check.judge(context, limits))
    measured = context.model.all_rows
    if not measured or not any(type(record) is check.on_all_rows for record in measured.records()):
        return judgement
    if check.needs_like_refits and context.data.split_method == "time":
        return judgement
    wider_context = replace(context, sample=context.sample.on_all_rows(measured))
    on_all_rows = stated_by(check, check.judge(wider_context, limits))
    return Judgement(
        check, all_rows.combine(context.data, judgement.findings, on_all_rows.findings)
    )


def stated_by(check: Check, findings: Iterable[Finding]) -> Judgement:
    """Return these findings as the check's, each with the check's name and its id filled in."""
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
        advised = [_with_advice(finding, check, context, decisions) for finding in findings]
        listed, unlisted = _split_by_listing(advised)
        listed = [decisions.applied_to(finding) for finding in _with_distinct_ids(listed)]
        listed_by_check.append(Judgement(check, listed))
        unsettled += [finding for finding in unlisted if not finding.passed_clearly]

    # Causes are linked after all waivers are known, because a waived finding is never a cause.
    linked = _linked_to_causes(listed_by_check, context)
    return Finalised(worst_first(_with_advice_of_causes(linked)), unsettled)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that count, and then the others: by status, and causes before effects."""

    def rank(finding: Finding) -> tuple[bool, int, bool]:
        status = _STATUSES_IN_REPORT_ORDER.index(finding.status)
        return not finding.counts, status, finding.follows is not None

    return sorted(findings, key=rank)


def _with_advice(
    finding: Finding, check: Check, context: CheckContext, decisions: Decisions
) -> Finding:
    """Return a finding with its advice, and with the final word on whether it is advisory.

    Only a raised finding has advice or a chart, or is advisory. A finding is never advisory if the
    config lists its check under `checks.counts`.
    """
    if not finding.raised:
        return finding.with_advice("").with_readings("", []).as_advisory(False)
    usual_advice = check.advice.get(finding.kind) or check.advice.get("", "")
    features = context.listing_of(finding.features)
    advice = finding.advice or usual_advice.replace("{features}", features)
    is_advisory = finding.advisory and check.name not in decisions.counted_checks
    return finding.with_advice(advice).as_advisory(is_advisory)


def _split_by_listing(findings: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return those of one check's findings that get a line in the report, and the others.

    By default a finding gets a line if it is raised, names a feature, or is the check's first. So
    a judge can end on "all is well", which is dropped if the judge had something else to say.
    """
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
    """Return the findings with "#2", "#3" and so on after an id that has occurred before."""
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


def _linked_to_causes(judgements: Sequence[Judgement], context: CheckContext) -> list[Finding]:
    """Return the findings of all the checks, each linked to its likely cause if it has one."""
    counting = []
    for judgement in judgements:
        counting += [finding for finding in judgement.findings if finding.counts]

    linked = []
    for check, findings in judgements:
        findings = [_with_cause(finding, check, counting) for finding in findings]
        if check.regroup:
            findings = check.regroup(context, findings)
        linked += findings
    return linked


def _with_advice_of_causes(findings: list[Finding]) -> list[Finding]:
    """Return the findings, where each that follows from another has the advice of its first cause.

    If a broken feed has upset the calibration, the cure is to repair the feed, and not to refit.
    """
    by_id = {finding.id: finding for finding in findings}
    advised = []
    for finding in findings:
        cause = finding
        visited = {finding.id}
        while cause.follows in by_id and cause.follows not in visited:
            cause = by_id[cause.follows]
            visited.add(cause.id)
        advised.append(finding.with_advice(cause.advice))
    return advised


def _with_cause(finding: Finding, check: Check, counting: list[Finding]) -> Finding:
    """Return the finding linked to the first of its check's `causes` that has occurred.

    `counting` has the findings of all checks that count towards the verdict.
    """
    if not finding.counts:
        return finding
    candidates = [other for other in counting if other.id != finding.id]
    if finding.status == "fail":  # Page one shows only the cause, which must not hide a failure.
        candidates = [other for other in candidates if other.status == "fail"]
    if check.cause_must_name_its_features:
        candidates = [other for other in candidates if set(finding.features) <= set(other.features)]
    for cause in check.causes:
        for other in candidates:
            if cause in (other.check, f"{other.check}.{other.kind}"):
                return finding.with_cause(other.id)
    return finding

"""Fairness: outcomes, errors and flips between the groups of each protected column."""

from collections.abc import Iterator
from typing import Any

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import Check, InPeriods
from xaudit.checks.fairness import judge, section
from xaudit.checks.fairness.records import Bands, Fairness, FairnessLimits
from xaudit.checks.remedies import Remedy, RemedyCase, without
from xaudit.core.config.source import Problem

_MOST_PROXIES_TRIED = 3


def _measure(subject: ModelUnderAudit, *arguments: Any) -> Fairness:
    """Return the audit's record. The import waits until it is needed."""
    from xaudit.checks.fairness.measure import measure

    return measure(subject, *arguments)


def _arguments(situation: PlanningContext[Bands]) -> tuple | None:
    """Return the arguments of `measure`, or None if no column is protected."""
    setup = situation.setup
    return (setup.protected, situation.settings.bands, setup.adverse) if setup.protected else None


def _problems(situation: PlanningContext[Bands]) -> Iterator[Problem]:
    """Yield a problem for each protected column or band that cannot be used."""
    protected = situation.setup.protected
    bands = situation.settings.bands
    yield from situation.feature_problems(protected, "checks", "protected", settable=False)
    yield from situation.feature_problems(bands, "checks", "bands", ordered=True, settable=False)
    for name in bands.keys() - protected:
        yield ("checks", "bands", name), f"{name!r} is not listed under checks.protected."


def _remedies(case: RemedyCase, finding: Finding) -> Iterator[Remedy]:
    """Yield the dropping of protected inputs and their proxies, and never a threshold per group."""
    inputs = {spec.feature for spec in case.card.inputs}
    protected_inputs = [name for name in case.setup.protected if name in inputs]
    if protected_inputs:
        yield without(protected_inputs)
    if finding.kind == "proxy":
        yield without([*protected_inputs, *finding.features[1:]])
    elif finding.kind in ("selection", "errors") and not protected_inputs:
        for name in case.associated(finding.features[0])[:_MOST_PROXIES_TRIED]:
            yield without([name])


FAIRNESS = Check(
    name="fairness",
    title="Fairness",
    why="People may be treated differently for a protected trait.",
    judge=judge.judge,
    limits=FairnessLimits,
    measurements=(
        Analysis(
            "fairness", Fairness, _measure, _arguments, settings=Bands, settings_at=("checks",)
        ),
    ),
    evidence="fairness",
    charted=("selection", "errors"),
    advice={
        "selection": "Drop protected inputs and their proxies, and search for a model with less "
        "disparity. Never set a threshold per group.",
        "flips": "List the column under data.drop, and refit. It is then still checked.",
        "errors": "Check this group's data for gaps, and whether training has enough of its rows.",
        "proxy": "Refit without that feature, or record why the business needs it.",
        "adverse": "Name the unfavourable class under `adverse`.",
    },
    in_periods=InPeriods(
        needs_labels=False, needs_rows=False, is_optional=True, known_failure_is_advisory=True
    ),
    tests_only_listed="features",
    section=ReportSection("fairness", "Fairness", section.blocks),
    remedies=_remedies,
    settings=Bands,
    problems=_problems,
    columns=lambda settings: settings.protected,
)

"""Fairness: outcomes, errors and flips between the groups of each protected column."""

from collections.abc import Iterator
from typing import Any

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.model_under_audit import Subject
from xaudit.analysis.situation import Situation
from xaudit.checks.base import Check
from xaudit.checks.fairness import judge, section
from xaudit.checks.fairness.records import Bands, Fairness, FairnessLimits
from xaudit.checks.remedies import Case, Remedy, without
from xaudit.config.source import Problem
from xaudit.schema.findings import Finding


def _measure(subject: Subject, *arguments: Any) -> Fairness:
    from xaudit.checks.fairness.measure import measure

    return measure(subject, *arguments)


def _arguments(s: Situation[Bands]) -> tuple | None:
    protected = s.setup.protected
    return (protected, s.settings.bands, s.setup.adverse) if protected else None


def _problems(s: Situation[Bands]) -> Iterator[Problem]:
    protected, bands = s.setup.protected, s.settings.bands
    yield from s.misused(protected, "checks", "protected", settable=False)
    yield from s.misused(bands, "checks", "bands", ordered=True, settable=False)
    for name in bands.keys() - protected:
        yield ("checks", "bands", name), f"{name!r} is not listed under checks.protected."


def _remedies(case: Case, finding: Finding) -> Iterator[Remedy]:
    """Never a threshold per group, nor any other use of a protected column in deciding."""
    inputs = {spec.feature for spec in case.card.inputs}
    if used := [name for name in case.setup.protected if name in inputs]:
        yield without(used)
    if finding.kind == "proxy":
        yield without([*used, *finding.features[1:]])
    elif finding.kind in ("selection", "errors") and not used:
        yield from (without([name]) for name in case.associated(finding.features[0])[:3])


FAIRNESS = Check(
    "fairness",
    "Fairness",
    "People may be treated differently for a protected trait.",
    judge.findings,
    FairnessLimits,
    (
        Analysis(
            "fairness", Fairness, _measure, _arguments, settings=Bands, settings_at=("checks",)
        ),
    ),
    "fairness",
    charted=("selection", "errors"),
    advice={
        "selection": "Drop protected inputs and their proxies, and search for a model with less "
        "disparity. Never set a threshold per group.",
        "flips": "List the column under data.drop, and refit. It is then still checked.",
        "errors": "Check this group's data for gaps, and whether training has enough of its rows.",
        "proxy": "Refit without that feature, or record why the business needs it.",
        "adverse": "Name the unfavourable class under `adverse`.",
    },
    section=ReportSection("fairness", "Fairness", section.blocks),
    remedies=_remedies,
    settings=Bands,
    problems=_problems,
    columns=lambda settings: settings.protected,
)

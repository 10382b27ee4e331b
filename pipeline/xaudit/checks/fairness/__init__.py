"""Fairness: outcomes, errors and flips between the groups of each protected column."""

from collections.abc import Iterator
from typing import Any

from xaudit.analysis.declaration import Analysis, Situation
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.base import Check
from xaudit.checks.fairness import judge, section
from xaudit.checks.fairness.records import Fairness, FairnessLimits, ProtectedColumns
from xaudit.config.source import Problem


def _measure(subject: Subject, *arguments: Any) -> Fairness:
    from xaudit.checks.fairness.measure import measure

    return measure(subject, *arguments)


def _arguments(s: Situation) -> tuple | None:
    given = s.settings(ProtectedColumns)
    return (given.protected, given.bands, s.adverse) if given.protected else None


def _problems(s: Situation) -> Iterator[Problem]:
    given = s.settings(ProtectedColumns)
    yield from s.misused(given.protected, "checks", "protected", settable=False)
    yield from s.misused(given.bands, "checks", "bands", ordered=True, settable=False)
    for name in given.bands.keys() - given.protected:
        yield ("checks", "bands", name), f"{name!r} is not listed under checks.protected."


FAIRNESS = Check(
    "fairness",
    "Fairness",
    "People may be treated differently for a protected trait.",
    judge.findings,
    FairnessLimits,
    (Analysis("fairness", Fairness, _measure, _arguments),),
    "fairness",
    shown=("Fairness", section.blocks),
    settings=ProtectedColumns,
    problems=_problems,
    columns=lambda settings: settings.protected,
)

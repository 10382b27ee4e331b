"""Reason codes: the features that count most towards a row's adverse decision.

The adverse decision is the class that the config's `adverse` names as unfavourable, such as a
refused loan. If it names none, the reasons explain the positive class of a binary task instead.
This file declares the explainer, and `compute.py` has the method.
"""

from collections.abc import Iterator

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
from xaudit.core.wording import listing
from xaudit.explainers.base import CaseContribution, Explainer
from xaudit.explainers.reasons import csv_file, section
from xaudit.explainers.reasons.records import Reasons, ReasonSettings

_CSV_SETTING = ("explain", "reasons", "csv")


def _explain(
    subject: ModelUnderAudit, settings: ReasonSettings, decision: int, is_adverse: bool
) -> Reasons:
    """Return the reasons for the class `decision`. The record names it only if `is_adverse`."""
    # The computation loads numba, which reading a stored run does not need.
    from xaudit.explainers.reasons import compute

    reasons = compute.explain(subject, settings, decision)
    return reasons if is_adverse else reasons.model_copy(update={"adverse": None})


def _arguments(context: PlanningContext[ReasonSettings]) -> tuple | None:
    """Return the arguments of `_explain`, or None if there is no decision to give reasons for."""
    decision = context.setup.adverse_or_positive
    if decision is None:
        return None
    settings = context.settings
    if context.new_rows:  # The CSV file belongs to the audit, and not to `xaudit explain`.
        settings = settings.model_copy(update={"csv": False})
    is_adverse = context.setup.adverse is not None
    return settings, decision, is_adverse


def _problems(context: PlanningContext[ReasonSettings]) -> Iterator[Problem]:
    """Yield a config problem if the CSV file is asked for, but no class is named as adverse."""
    if not context.settings.csv or context.setup.adverse_label is not None:
        return
    if not context.data.classes:
        yield context.unsuited_problem(*_CSV_SETTING)
        return
    advice = (
        "the file lists the rows that get the unfavourable decision, so name that class under "
        f"`adverse`: {listing(context.data.classes, 'or')}."
    )
    yield _CSV_SETTING, advice


REASONS = Explainer(
    name="reasons",
    record=Reasons,
    compute=_explain,
    arguments=_arguments,
    local=True,
    settings=ReasonSettings,
    problems=_problems,
    in_cases=CaseContribution("reasons", section.SHEET, opening=section.blocks),
    files=csv_file.files,
)

"""Reason codes: what counts most against a row that gets the adverse decision."""

import csv
import io
from collections.abc import Collection, Iterator

from xaudit.analysis.display.blocks import Block, Text
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.cases import Case
from xaudit.core.config.source import Problem
from xaudit.core.wording import listing, number, signed
from xaudit.data.records import Value
from xaudit.explainers.base import CaseContribution, Explainer
from xaudit.explainers.reasons.records import MOST_REASONS, ReasonCase, Reasons, ReasonSettings
from xaudit.explainers.shap.records import Shap

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
SHEET = LocalSheet(
    name="reason codes",
    compatibility="any classifier",
    modelling="crisp or probabilistic classification",
    form="at most four features",
    caveats="Another reference group can give other reasons. A reason is not advice: changing it "
    "need not change the decision.",
)


def blocks(page: Page, case: Case) -> Iterator[Block]:
    found = page.record(Reasons)
    for own in (c for c in found.cases if c.row == case.row):
        words = [
            f"{page.label(r.feature)} is {page.cell(r.feature, r.value)} "
            f"({signed(r.contribution, 2)}"
            + (f" ±{number(r.standard_error, 1)})" if r.standard_error else ")")
            for r in own.reasons
        ]
        yield Text(
            f"Principal reasons for the decision {page.quoted(str(case.decision))}, in "
            f"{found.unit} against {found.reference}: {'; '.join(words) or 'there are none'}."
        )
        if (shap := page.find(Shap)) and own.reasons:
            yield Text(_against_shap(shap), "note")


def _against_shap(shap: Shap) -> str:
    text = "The SHAP chart can rank otherwise: it also has what counts towards another decision"
    if shap.value_function == "path_dependent":
        return (
            f"{text}, and it lets features that go together share their part, where the reasons "
            "set each value against the reference rows' own."
        )
    return f"{text}, and its reference is {shap.base_meaning}."


def files(page: Page) -> dict[str, bytes]:
    if not (found := page.find(Reasons)) or found.every_row is None:
        return {}
    content = reasons_csv(found.every_row, page.hidden)
    return {f"{page.model.file}.reasons.csv": content}


def reasons_csv(cases: list[ReasonCase], masked: Collection[str]) -> bytes:
    """Return a line for each case. A masked feature is still a reason, but has no value."""
    text = io.StringIO()
    writer, parts = csv.writer(text), ("reason", "value", "contribution")
    writer.writerow(
        ["row", "id", "probability", *(f"{p}_{n + 1}" for n in range(MOST_REASONS) for p in parts)]
    )
    for case in cases:
        cells: list[Value] = [case.row, case.id, case.prediction]
        for reason in case.reasons:
            cells += [
                reason.feature,
                "" if reason.feature in masked else reason.value,
                reason.contribution,
            ]
        cells += [""] * (3 * (MOST_REASONS - len(case.reasons)))
        writer.writerow(map(_inert, cells))
    return text.getvalue().encode("utf-8-sig")  # the mark makes Excel read UTF-8


def _inert(cell: Value) -> Value:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _explain(
    subject: ModelUnderAudit, settings: ReasonSettings, decision: int, is_adverse: bool
) -> Reasons:
    """Return the reasons for `decision`, which is called adverse only if the config says so."""
    from xaudit.explainers.reasons.compute import explain

    reasons = explain(subject, settings, decision)
    return reasons if is_adverse else reasons.model_copy(update={"adverse": None})


def _arguments(s: PlanningContext[ReasonSettings]) -> tuple | None:
    if s.setup.adverse_or_positive is None:
        return None
    settings = s.settings.model_copy(update={"csv": False} if s.new_rows else {})
    return settings, s.setup.adverse_or_positive, s.setup.adverse is not None


def _problems(s: PlanningContext[ReasonSettings]) -> Iterator[Problem]:
    if not s.settings.csv or s.setup.adverse_label is not None:
        return
    if not s.data.classes:
        yield s.unsuited_problem("explain", "reasons", "csv")
        return
    advice = (
        "the file lists the rows that get the unfavourable decision, so name that class under "
        f"`adverse`: {listing(s.data.classes, 'or')}."
    )
    yield ("explain", "reasons", "csv"), advice


REASONS = Explainer(
    "reasons",
    Reasons,
    _explain,
    _arguments,
    local=True,
    settings=ReasonSettings,
    problems=_problems,
    in_cases=CaseContribution("reasons", SHEET, opening=blocks),
    files=files,
)

"""Reason codes in the report: a sentence on what counts most towards a row's decision."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Text
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Case
from xaudit.core.wording import number, signed
from xaudit.explainers.reasons.records import Reason, Reasons
from xaudit.explainers.shap.records import Shap

SHEET = LocalSheet(
    name="reason codes",
    compatibility="any classifier",
    modelling="crisp or probabilistic classification",
    form="at most four features",
    caveats="Another reference group can give other reasons. A reason is not advice: changing it "
    "need not change the decision.",
)


def blocks(page: Page, case: Case) -> Iterator[Block]:
    """Yield one row's reasons, or nothing if it does not get the decision that they explain."""
    record = page.record(Reasons)
    reason_case = next((other for other in record.cases if other.row == case.row), None)
    if reason_case is None:
        return
    descriptions = [_describe_reason(page, reason) for reason in reason_case.reasons]
    listed = "; ".join(descriptions) if descriptions else "there are none"
    unit = "points lost" if page.data.is_negated else record.unit
    yield Text(
        f"Principal reasons for the decision {page.quoted(str(case.decision))}, in "
        f"{unit} against {record.reference}: {listed}."
    )
    shap = page.find(Shap)
    if shap and reason_case.reasons:
        yield Text(_why_shap_may_differ(shap), "note")


def _describe_reason(page: Page, reason: Reason) -> str:
    """Return a reason in words, such as "Income is 40 (+0.52)"."""
    size = signed(reason.contribution, 2)
    if reason.standard_error:
        size += f" ±{number(reason.standard_error, 1)}"
    return f"{page.label(reason.feature)} is {page.cell(reason.feature, reason.value)} ({size})"


def _why_shap_may_differ(shap: Shap) -> str:
    """Return a sentence on why the row's SHAP chart may rank its features in another order."""
    text = "The SHAP chart can rank otherwise: it also has what counts towards another decision"
    if shap.value_function == "path_dependent":
        return (
            f"{text}, and it lets features that go together share their part, where the reasons "
            "set each value against the reference rows' own."
        )
    return f"{text}, and its reference is {shap.base_meaning}."

"""Reason codes in the report: a sentence on what counts most towards a row's decision."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Table, Text
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Case
from xaudit.core.wording import listing, number, percent, signed
from xaudit.explainers.reasons.records import LEAST_WEIGHT, Reason, ReasonCase, Reasons
from xaudit.explainers.shap.records import Shap

SHEET = LocalSheet(
    name="reason codes",
    compatibility="any classifier",
    modelling="classification, with or without probabilities",
    form="at most four features",
    caveats="Another reference group can give other reasons. A reason is not advice: changing it "
    "need not change the decision.",
)


def blocks(page: Page, case: Case) -> Iterator[Block]:
    """Yield one row's reasons, or nothing if it does not get the decision that they explain."""
    record = page.record(Reasons)
    reason_case = record.of_row(case.row)
    if reason_case is None:
        return
    if not reason_case.reasons:
        yield Text(f"No feature counts towards the decision {page.quoted(str(case.decision))}.")
        return
    unit = "points lost" if page.data.is_negated else record.unit
    rows = [(_fact(page, reason), _weight(reason)) for reason in reason_case.reasons]
    caption = (
        f"Principal reasons for the decision {page.quoted(str(case.decision))}. Each weight is "
        f"measured against {record.reference}."
    )
    yield Table(("Reason", f"Weight ({unit})"), rows, figures_from=1, caption=caption)
    if minor := reason_case.reasons[len(reason_case.weighty) :]:
        yield Text(
            f"A reason with under {percent(LEAST_WEIGHT)} of the first one's weight is too small "
            f"for a letter. That applies to {page.labels(reason.feature for reason in minor)}.",
            "note",
        )
    shap = page.find(Shap)
    if shap and _ranks_otherwise(shap, case, reason_case):
        yield Text(_why_shap_differs(shap), "note")


def main_reasons(page: Page, case: Case) -> str:
    """Return a row's reasons without their weights, as in "Income is 40 and Job is none", or ""."""
    record = page.find(Reasons)
    reason_case = record.of_row(case.row) if record else None
    return listing(_fact(page, reason) for reason in reason_case.weighty) if reason_case else ""


def _fact(page: Page, reason: Reason) -> str:
    is_missing = reason.value is None and not page.is_masked(reason.feature)
    value = "missing" if is_missing else page.cell(reason.feature, reason.value)
    return f"{page.label(reason.feature)} is {value}"


def _weight(reason: Reason) -> str:
    """Return a reason's weight, with its standard error if it is an estimate."""
    size = signed(reason.contribution, 2)
    return f"{size} ±{number(reason.standard_error, 1)}" if reason.standard_error else size


def _ranks_otherwise(shap: Shap, case: Case, reason_case: ReasonCase) -> bool:
    """Return whether a row's SHAP chart has its reasons in another order of size."""
    explained = next((other for other in shap.cases if other.row == case.row), None)
    if explained is None:
        return False
    size_of = dict(zip(shap.features, abs(explained.contributions[:, case.output])))
    sizes = [size_of.get(reason.feature, 0) for reason in reason_case.reasons]
    return sizes != sorted(sizes, reverse=True)


def _why_shap_differs(shap: Shap) -> str:
    """Return a sentence on why the row's SHAP chart ranks its features in another order."""
    text = "The SHAP chart puts these features in another order, since it is measured"
    if shap.value_function == "path_dependent":
        return f"{text} differently: it lets related features share their weight."
    return f"{text} against {shap.base_meaning}."

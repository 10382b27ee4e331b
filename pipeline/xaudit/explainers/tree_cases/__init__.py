"""Single rows in a tree: the model itself, or else its surrogate."""

from xaudit.analysis.display.blocks import Block, Fold, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.core.config.fields import ConfigSection
from xaudit.explainers.base import CaseContribution, Explainer
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.counterfactuals.section import describe_change
from xaudit.explainers.exemplars import beside_case
from xaudit.explainers.surrogate import SURROGATE
from xaudit.explainers.surrogate.compute import Surrogates, SurrogateSettings
from xaudit.explainers.tree import is_tree
from xaudit.explainers.tree_cases import compute
from xaudit.explainers.tree_cases.compute import TreeCases


class BorrowedSettings(ConfigSection):
    """The sections of two other explainers, on whose work this one builds."""

    counterfactuals: CounterfactualSettings
    surrogate: SurrogateSettings


def _arguments(s: PlanningContext[BorrowedSettings]) -> tuple | None:
    moves, copies = s.settings.counterfactuals, s.model.find(Surrogates)
    if is_tree(s):
        return (moves,)
    usable = copies and any(fit.kind == "tree" and fit.usable for fit in copies.fits)
    # A surrogate was grown on the run's external test, which new rows do not come with.
    return (moves, s.settings.surrogate) if usable and not s.new_rows else None


def _details(page: Page, case: Case) -> list[Block]:
    every = page.record(TreeCases)
    found = next(one for one in every.cases if one.row == case.row)
    tree = "surrogate tree" if every.surrogate else "tree"
    steps = [
        f"{page.label(s.feature)} {HIDDEN}"
        if page.is_masked(s.feature)
        else page.relabel(s.feature, s.text)
        for s in found.steps
    ]
    inside: list[Block] = [Text(f"Path through the {tree}: {' → '.join([*steps, found.outcome])}.")]
    rows = [
        (page.label(w.feature), page.cell(w.feature, w.value), w.outcome) for w in found.what_ifs
    ]
    if rows:
        head = ("What if", "were", f"The {tree} would say")
        inside.append(Table(head, rows, caption="Just across each split on the path"))
    for item in found.counterfactuals.values():
        inside.append(Text(f"Into another leaf: {describe_change(page, item)}"))
    if mates := [("Same leaf", mate) for mate in found.exemplars]:
        inside.append(beside_case(page, case, mates, "The nearest rows in its leaf"))
    return [Fold("In the surrogate tree", inside)] if every.surrogate else inside


TREE_CASES = Explainer(
    "tree_cases",
    TreeCases,
    compute.explain,
    _arguments,
    needs=(FAST_PATH, SURROGATE),
    local=True,
    settings=BorrowedSettings,
    settings_at=("explain",),
    switch="tree",
    in_cases=CaseContribution(details=_details),
)

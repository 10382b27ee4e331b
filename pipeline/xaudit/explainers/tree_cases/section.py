"""Shows in the report how a tree treats one explained row: its path, and what lies next to it."""

from xaudit.analysis.display.blocks import Block, Fold, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.masking import HIDDEN
from xaudit.explainers.counterfactuals.section import describe_change
from xaudit.explainers.exemplars import comparison_table
from xaudit.explainers.tree.records import Clause
from xaudit.explainers.tree_cases.compute import TreeCases, TreeWhatIf


def details(page: Page, case: Case) -> list[Block]:
    """Return the row's path, what-ifs, counterfactuals and exemplars. A surrogate's are folded."""
    tree_cases = page.record(TreeCases)
    tree_case = next(stored for stored in tree_cases.cases if stored.row == case.row)
    tree_name = "surrogate tree" if tree_cases.surrogate else "tree"

    steps = [_step_text(page, clause) for clause in tree_case.steps]
    path = " → ".join([*steps, tree_case.outcome])
    blocks: list[Block] = [Text(f"Path through the {tree_name}: {path}.")]
    if tree_case.what_ifs:
        blocks.append(_what_if_table(page, tree_case.what_ifs, tree_name))
    for counterfactual in tree_case.counterfactuals.values():
        blocks.append(Text(f"To reach another leaf: {describe_change(page, counterfactual)}"))
    if tree_case.exemplars:
        exemplars = {"Same leaf": tree_case.exemplars}
        blocks.append(comparison_table(page, case, exemplars, "The nearest rows in its leaf"))

    if tree_cases.surrogate:
        return [Fold("In the surrogate tree", blocks)]
    return blocks


def _step_text(page: Page, clause: Clause) -> str:
    """Return a condition on the path, unless it would reveal the range of a hidden value."""
    if page.is_masked(clause.feature):
        return f"{page.label(clause.feature)} {HIDDEN}"
    return page.relabel(clause.feature, clause.text)


def _what_if_table(page: Page, what_ifs: list[TreeWhatIf], tree_name: str) -> Table:
    """Return a table with each what-if's feature, its new value, and the outcome."""
    head = ("What if", "were", f"The {tree_name} would say")
    rows = [
        (page.label(what_if.feature), page.cell(what_if.feature, what_if.value), what_if.outcome)
        for what_if in what_ifs
    ]
    return Table(head, rows, caption="Just across each split on the path")

"""Shows a decision tree in the report, whether it is the audited model or a surrogate.

The figures come first: the diagram, the features' importance, and the partition of a plane. The
rules, the tree as text and as code, and its instability follow.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Code, Figure, Fold, Table, Text, long_table
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.core.wording import count, from_to, listing, percent
from xaudit.explainers.tree import figures
from xaudit.explainers.tree.records import LeafRule, ModelTree, TreeDescription
from xaudit.metrics.catalog import metric_phrase

_MAX_BARS = 12
_MAX_TABLED_RULES = 200
_UNFOLDED_RULES = 12

SHEET = FactSheet(
    name="decision trees",
    relation="read from the model itself",
    compatibility="classification and regression trees",
    scope="global, cohort and local",
    target="model, sub-space and prediction",
    form="diagram, partition, text, code, importance, rules, paths, exemplars, what-ifs and "
    "counterfactuals",
    caveats="Splits run along one feature at a time, so a smooth trend becomes steps. Greedy "
    "growth makes the structure unstable. Impurity importance favours features with many values.",
)


def blocks(page: Page) -> list[Block]:
    """Return the blocks on an audited model that is a tree, or the reason why there are none."""
    model_tree = page.find(ModelTree)
    if model_tree is None:
        return page.why_absent("tree")
    return [*describe(page, model_tree.tree), fact_sheets(SHEET)]


def describe(page: Page, tree: TreeDescription) -> Iterator[Block]:
    """Yield all the figures, tables and texts about one tree."""
    used_features = [name for name in page.ranked_features if tree.importance[name] > 0]
    yield Figure([figures.diagram(page, tree)], _diagram_caption(tree), figures.legend(page))
    if used_features:
        yield _importance_figure(page, tree, used_features)
    if tree.partition and page.withheld.isdisjoint(tree.partition.features):
        yield figures.partition_figure(page, tree, tree.partition)
    yield from _rule_blocks(page, tree, used_features)
    yield Fold("The tree as text", [Code(tree.text)])
    yield Fold("The tree as Python code", [Code(tree.code)])
    if tree.recurrences:
        yield from _instability_blocks(page, tree)


def _diagram_caption(tree: TreeDescription) -> str:
    """Return the tree's size, and what it costs if the diagram is pruned."""
    pruning = tree.pruning
    caption = (
        f"The tree has {_count_leaves(pruning.leaves)}. At each split, the upper branch is “yes”."
    )
    if pruning.shown_leaves < pruning.leaves:
        caption += (
            f" It is shown pruned to {_count_leaves(pruning.shown_leaves)}, which would take its "
            f"{metric_phrase(pruning.metric)} on unseen rows "
            f"{from_to(pruning.score, pruning.shown_score)}."
        )
    return caption


def _count_leaves(amount: int) -> str:
    return "1 leaf" if amount == 1 else f"{amount:,} leaves"


def _importance_figure(page: Page, tree: TreeDescription, used_features: list[str]) -> Figure:
    """Return bars for the most important features, in the order that `used_features` has."""
    leading = sorted(used_features, key=lambda name: -tree.importance[name])[:_MAX_BARS]
    plotted = [name for name in used_features if name in leading]
    chart = bars(
        "Impurity importance",
        [page.label(name) for name in plotted],
        [tree.importance[name] for name in plotted],
        f"Share of the decrease in {tree.impurity}",
    )
    caption = (
        f"Splits on {page.label(leading[0])} account for {percent(tree.importance[leading[0]])} of "
        f"the decrease in {tree.impurity}. The tree uses {count(len(used_features), 'feature')}."
    )
    return Figure([chart], caption)


def _rule_blocks(page: Page, tree: TreeDescription, used_features: list[str]) -> Iterator[Block]:
    """Yield the table of rules, from the largest leaf down, with notes on what it leaves out."""
    if not tree.complete:
        yield Text(
            "The tree is too large to write out, so its rules, text and code are those of the "
            "pruned diagram.",
            "caution",
        )
    if any(page.data.features[name].missing for name in used_features):
        on_missing = "A missing value meets a rule only where it says “or missing” or “is not”"
    else:
        on_missing = "These features have no missing values here; the code says where one would go"
    tabled_rules = sorted(tree.rules, key=lambda rule: -rule.share)[:_MAX_TABLED_RULES]
    rows = [
        (_conditions(page, rule), rule.outcome, f"{rule.rows:,}", percent(rule.share))
        for rule in tabled_rules
    ]
    head = ("If", "Then", "Rows", "Share")
    table = Table(head, rows, figures_from=2, caption=f"One rule per leaf. {on_missing}")
    yield from long_table(table, _UNFOLDED_RULES, "rules")

    untabled_count = len(tree.rules) - len(tabled_rules)
    if untabled_count:
        yield Text(
            f"The {untabled_count:,} smallest leaves are in results.json and in the text below.",
            "note",
        )


def _conditions(page: Page, rule: LeafRule) -> str:
    """Return a rule's clauses as one text."""
    if not rule.clauses:  # The tree has no split.
        return "always"
    return "; and ".join(page.relabel(clause.feature, clause.text) for clause in rule.clauses)


def _instability_blocks(page: Page, tree: TreeDescription) -> Iterator[Block]:
    """Yield how often the top splits recur in the refits, and which other roots those have."""
    caption = (
        f"Instability: the tree was grown again on {tree.refits} resamples of "
        f"{count(tree.refit_rows, 'row')}"
    )
    head = ("Place", "Split", "Refits that test this feature or level there")
    rows = [
        (recurrence.place, figures.with_label(page, recurrence.split), percent(recurrence.share))
        for recurrence in tree.recurrences
    ]
    yield Table(head, rows, figures_from=2, caption=caption)

    root_feature = tree.rules[0].clauses[0].feature  # Every rule starts with the root's split.
    other_roots = [
        f"{page.label(name)} ({percent(share)})"
        for name, share in tree.root_features.items()
        if name != root_feature
    ]
    if other_roots:
        yield Text(f"Other refits split first on {listing(other_roots)}.")

"""A decision tree: diagram, partition, importance, rules, text, code and instability."""

from collections.abc import Iterator, Sequence

import numpy as np

from xaudit.analysis.display import lettering
from xaudit.analysis.display.blocks import Block, Code, Figure, Fold, Key, Table, Text, long_table
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Line, Mark, Note, join_lines
from xaudit.analysis.display.colours import CLASSES, DIVERGING, GREY, shades
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.core.wording import count, from_to, listing, percent, sentence
from xaudit.explainers.tree.records import LeafRule, ModelTree, Partition, TreeDescription
from xaudit.metrics.catalog import metric_phrase

_BOX_WIDTH, _BOX_HEIGHT, _COLUMN, _ROW = 124, 54, 152, 60
_LISTED_RULES = 200
SHEET = FactSheet(
    name="decision trees",
    relation="ante-hoc",
    compatibility="classification and regression trees",
    scope="global, cohort and local",
    target="model, sub-space and prediction",
    form="diagram, partition, text, code, importance, rules, paths, exemplars, what-ifs and "
    "counterfactuals",
    caveats="Splits run along one feature at a time, so a smooth trend becomes steps. Greedy "
    "growth makes the structure unstable. Impurity importance favours features with many values.",
)


def blocks(page: Page) -> list[Block]:
    found = page.find(ModelTree)
    return [*describe(page, found.tree), fact_sheets(SHEET)] if found else page.why_absent("tree")


def describe(page: Page, tree: TreeDescription) -> Iterator[Block]:
    pruning = tree.pruning
    text = f"The tree has {_leaves(pruning.leaves)}; “yes” goes up."
    if pruning.shown_leaves < pruning.leaves:
        text += (
            f" It is shown pruned to {_leaves(pruning.shown_leaves)}, which would take its "
            f"{metric_phrase(pruning.metric)} on unseen rows "
            f"{from_to(pruning.score, pruning.shown_score)}."
        )
    yield Figure([_diagram(page, tree)], text, _keys(page, tree))
    used = [name for name in page.ranked_features if tree.importance[name] > 0]
    if used:
        first = max(used, key=tree.importance.__getitem__)
        shown = sorted(used, key=lambda name: -tree.importance[name])[:12]
        shown = [name for name in used if name in shown]
        shares, along = (
            [tree.importance[n] for n in shown],
            f"Share of the decrease in {tree.impurity}",
        )
        chart = bars("Impurity importance", list(map(page.label, shown)), shares, along)
        yield Figure(
            [chart],
            f"Splits on {page.label(first)} account for {percent(tree.importance[first])} of the "
            f"decrease in {tree.impurity}. The tree uses {count(len(used), 'feature')}.",
        )
    if tree.partition and page.withheld.isdisjoint(tree.partition.features):
        yield _partition(page, tree, tree.partition)
    if not tree.complete:
        yield Text(
            "The tree is too large to write out, so its rules, text and code are those of the "
            "pruned diagram.",
            "caution",
        )
    rules = sorted(tree.rules, key=lambda rule: -rule.share)[:_LISTED_RULES]
    rows = [
        (_conditions(page, rule), rule.outcome, f"{rule.rows:,}", percent(rule.share))
        for rule in rules
    ]
    caption = (
        "One rule per leaf. A missing value meets a rule only where it says “or missing” or “is "
        "not”"
    )
    if not any(page.data.features[name].missing for name in used):
        caption = (
            "One rule per leaf. These features have no missing values here; the code says where "
            "one would go"
        )
    yield from long_table(Table(("If", "Then", "Rows", "Share"), rows, 2, caption), 12, "rules")
    if len(rules) < len(tree.rules):
        yield Text(
            f"The {len(tree.rules) - len(rules):,} smallest leaves are in results.json and in the "
            "text below.",
            "note",
        )
    yield Fold("The tree as text", [Code(tree.text)])
    yield Fold("The tree as Python code", [Code(tree.code)])
    if tree.recurrences:
        caption = (
            f"Instability: the tree was grown again on {tree.refits} resamples of "
            f"{count(tree.refit_rows, 'row')}"
        )
        head = ("Place", "Split", "Refits that test this feature or level there")
        again = [(r.place, _relabelled(page, r.split), percent(r.share)) for r in tree.recurrences]
        yield Table(head, again, 2, caption)
        own = next((step.feature for rule in tree.rules for step in rule.clauses[:1]), None)
        others = [
            f"{page.label(n)} ({percent(s)})" for n, s in tree.root_features.items() if n != own
        ]
        if others:
            yield Text(f"Other refits split first on {listing(others)}.")


def _leaves(amount: int) -> str:
    return f"{amount:,} {'leaf' if amount == 1 else 'leaves'}"


def _relabelled(page: Page, condition: str) -> str:
    labelled = [name for name in page.config.report.labels if condition.startswith(f"{name} ")]
    name = max(labelled, key=len, default=None)
    return page.relabel(name, condition) if name else condition


def _conditions(page: Page, rule: LeafRule) -> str:
    return (
        "; and ".join(page.relabel(clause.feature, clause.text) for clause in rule.clauses)
        or "always"
    )


def _colours(
    page: Page, tree: TreeDescription, tones: Sequence[float], pale: bool = False
) -> list[str]:
    if page.data.task == "multiclass":
        colours = [CLASSES[int(tone) % len(CLASSES)] for tone in tones]
    else:
        low, high = tree.tone_range
        colours = shades((np.array(tones) - low) / (high - low or 1), DIVERGING)
    return _paler(colours) if pale else colours


def _paler(colours: Sequence[str]) -> list[str]:
    return [shades([0.6], ("#ffffff", colour))[0] for colour in colours]


def _keys(page: Page, tree: TreeDescription) -> list[Key]:
    if page.data.task == "multiclass":
        return (
            [Key(name, CLASSES[at], "box") for at, name in enumerate(page.data.classes)]
            if len(page.data.classes) <= len(CLASSES)
            else []
        )
    return [Key(f"{page.quantity()}, low to high", DIVERGING, "box")]


def _diagram(page: Page, tree: TreeDescription) -> Chart:
    """From left to right, with one line of the page per leaf, so that text keeps its size."""
    nodes = tree.diagram
    places: dict[int, tuple[float, float]] = {}
    lines: list[tuple[list[float], list[float]]] = []
    notes: list[Mark] = []

    def lay_out(at: int, depth: int) -> float:
        node, x = nodes[at], depth * _COLUMN + 2
        if node.yes is None or node.no is None:
            y = -_ROW * (sum(nodes[other].yes is None for other in places) + 0.5)
        else:
            upper, lower = lay_out(node.yes, depth + 1), lay_out(node.no, depth + 1)
            y, fork = (upper + lower) / 2, x + _BOX_WIDTH + 5
            lines.append(([x + _BOX_WIDTH, fork], [y, y]))
            lines.append(([x + _COLUMN, fork, fork, x + _COLUMN], [upper, upper, lower, lower]))
            notes.append(Note(fork + 11, upper + 8, "yes", size=10))
            notes.append(Note(fork + 11, lower - 8, "no", size=10))
        places[at] = x, y
        return y

    lay_out(0, 0)
    fills = _colours(page, tree, [node.tone for node in nodes], pale=True)
    for at, (x, y) in places.items():
        text = lettering.wrap(_relabelled(page, nodes[at].text), _BOX_WIDTH - 8, 10.5, 3)
        notes.append(
            Note(x + _BOX_WIDTH / 2, y, f"{text}\n{count(nodes[at].rows, 'row')}", size=10.5)
        )
    boxes = Boxes(
        [(x, x + _BOX_WIDTH, y - _BOX_HEIGHT / 2, y + _BOX_HEIGHT / 2) for x, y in places.values()],
        [fills[at] if nodes[at].yes is None else "#ffffff" for at in places],
        edge=GREY,
    )
    width = max(x for x, _ in places.values()) + _BOX_WIDTH + 4
    height = _ROW * tree.pruning.shown_leaves
    marks = [
        Line(*join_lines([x for x, _ in lines], [y for _, y in lines]), GREY, 1),
        boxes,
        *notes,
    ]
    axes = Axis(limits=(0, width), kind="hidden"), Axis(limits=(-height, 0), kind="hidden")
    alt = "Diagram of the tree; the rules below say the same"
    return Chart(alt, *axes, marks, int(width) + 16, height + 6)


def _partition(page: Page, tree: TreeDescription, plane: Partition) -> Figure:
    corners = np.array([(*cell.x, *cell.y) for cell in plane.cells])
    features = [page.data.features[name] for name in plane.features]
    x, y = (
        Axis(
            page.with_unit(f.name),
            (ends.min(), ends.max()),
            "date" if f.kind == "date" else "number",
        )
        for f, ends in zip(features, (corners[:, :2], corners[:, 2:]))
    )
    fills = _colours(page, tree, [cell.tone for cell in plane.cells], pale=True)
    marks: list[Mark] = [Boxes(corners, fills, edge="white")]
    if shown := bool(plane.points) and not any(map(page.is_masked, plane.features)):
        places = ([f.code(point[at]) for point in plane.points] for at, f in enumerate(features))
        colours = _colours(page, tree, [point[2] for point in plane.points])
        marks.append(Dots(next(places), next(places), colours, 4.5, outlined=True))
    text = (
        f"On {page.labels(plane.features)}, the tree divides the plotted range into "
        f"{count(len(plane.cells), 'region')}."
    )
    text += f" The dots are {count(len(plane.points), 'row')} that it was grown on." * shown
    text += (
        " It also splits on other features, so a region has the mean of its predictions there."
        * plane.others_used
    )
    keys = _keys(page, tree)
    keys += [Key("the same for a region", _paler(DIVERGING), "box")] * (len(page.data.outputs) == 1)
    alt = f"Partition of the plane of {page.labels(plane.features)}"
    return Figure([Chart(alt, x, y, marks, height=300)], sentence(text), keys)

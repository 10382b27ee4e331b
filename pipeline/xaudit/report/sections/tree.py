"""A decision tree: diagram, partition, importance, rules, text, code and instability."""

from collections.abc import Iterator, Sequence

import numpy as np

from xaudit.report import lettering
from xaudit.report.chart import (
    CLASSES,
    DIVERGING,
    GREY,
    Axis,
    Boxes,
    Chart,
    Dots,
    Line,
    Mark,
    Note,
    broken,
    shades,
)
from xaudit.report.document import Block, Code, Figure, Fold, Key, Table, Text, long_table
from xaudit.report.page import Page, sentence
from xaudit.report.plots import bars
from xaudit.results.models import metric_phrase
from xaudit.results.trees import Partition, Rule, TreeDescription
from xaudit.wording import count, listing, number, percent

_BOX_WIDTH, _BOX_HEIGHT, _COLUMN, _ROW = 124, 54, 152, 60
_LISTED_RULES = 200


def blocks(page: Page, tree: TreeDescription) -> Iterator[Block]:
    pruning = tree.pruning
    text = f"The tree has {_leaves(pruning.leaves)}; “yes” goes up."
    if pruning.shown_leaves < pruning.leaves:
        text += (
            f" It is shown pruned to {_leaves(pruning.shown_leaves)}, which would take its "
            f"{metric_phrase(pruning.metric)} on unseen rows from {number(pruning.score)} to "
            f"{number(pruning.shown_score)}."
        )
    yield Figure([_diagram(page, tree)], text, _keys(page, tree))
    used = [name for name in page.order if tree.importance[name] > 0]
    if used:
        first, shown = (
            max(used, key=tree.importance.__getitem__),
            sorted(used, key=lambda n: -tree.importance[n])[:12],
        )
        shown = [name for name in used if name in shown]
        chart = bars(
            "Impurity importance",
            [page.label(n) for n in shown],
            [tree.importance[n] for n in shown],
            f"Share of the decrease in {tree.impurity}",
        )
        yield Figure(
            [chart],
            f"Splits on {page.label(first)} account for {percent(tree.importance[first])} of the "
            f"decrease in {tree.impurity}. The tree uses {count(len(used), 'feature')}.",
        )
    if tree.partition:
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
        yield Table(
            ("Place", "Split", "Refits that test this feature or level there"),
            [(r.place, _relabelled(page, r.split), percent(r.share)) for r in tree.recurrences],
            2,
            caption,
        )
        yield Text(
            "The refits split first on "
            f"{listing(f'{page.label(n)} ({percent(s)})' for n, s in tree.root_features.items())}."
        )


def _leaves(amount: int) -> str:
    return f"{amount:,} {'leaf' if amount == 1 else 'leaves'}"


def _relabelled(page: Page, condition: str) -> str:
    name = max(
        (name for name in page.config.report.labels if condition.startswith(f"{name} ")),
        key=len,
        default=None,
    )
    return page.relabel(name, condition) if name else condition


def _conditions(page: Page, rule: Rule) -> str:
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
    return [shades([0.38], ("#ffffff", colour))[0] for colour in colours] if pale else colours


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
            notes.extend(
                [
                    Note(fork + 11, upper + 8, "yes", size=10),
                    Note(fork + 11, lower - 8, "no", size=10),
                ]
            )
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
    width, height = (
        max(x for x, _ in places.values()) + _BOX_WIDTH + 4,
        _ROW * tree.pruning.shown_leaves,
    )
    marks = [Line(*broken([x for x, _ in lines], [y for _, y in lines]), GREY, 1), boxes, *notes]
    return Chart(
        "Diagram of the tree; the rules below say the same",
        Axis(limits=(0, width), kind="hidden"),
        Axis(limits=(-height, 0), kind="hidden"),
        marks,
        int(width) + 16,
        height + 6,
    )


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
    marks: list[Mark] = [
        Boxes(
            corners,
            _colours(page, tree, [cell.tone for cell in plane.cells], pale=True),
            edge="white",
        )
    ]
    if shown := not any(map(page.masked, plane.features)):
        places = ([f.code(point[at]) for point in plane.points] for at, f in enumerate(features))
        marks.append(
            Dots(
                next(places),
                next(places),
                _colours(page, tree, [point[2] for point in plane.points]),
                4.5,
                outlined=True,
            )
        )
    text = (
        f"On {page.labels(plane.features)}, the tree divides the plotted range into "
        f"{count(len(plane.cells), 'region')}."
    )
    text += f" The dots are {count(len(plane.points), 'row')} that it was grown on." * shown
    text += (
        " Splits on other features follow their larger branch, so a dot need not belong to the "
        "region behind it." * plane.others_used
    )
    return Figure(
        [
            Chart(
                f"Partition of the plane of {page.labels(plane.features)}", x, y, marks, height=300
            )
        ],
        sentence(text),
        _keys(page, tree),
    )

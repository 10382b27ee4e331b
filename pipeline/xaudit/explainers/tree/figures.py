"""Draws a decision tree's diagram, and the partition of the plane of two of its features.

Both are coloured by *tones*. A tone is a prediction, or a class's index if there are more than two.
"""

from collections.abc import Sequence

import numpy as np

from xaudit.analysis.display import lettering
from xaudit.analysis.display.blocks import Figure, Key
from xaudit.analysis.display.chart import Axis, Boxes, Chart, Dots, Line, Mark, Note, join_lines
from xaudit.analysis.display.colours import CLASSES, DIVERGING, GREY, shades
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, number
from xaudit.data.records import Feature
from xaudit.explainers.tree.records import DiagramNode, Partition, TreeDescription

_WHITE = "#ffffff"
_PALE_STRENGTH = 0.6  # Fills are mixed with white, so that text and dots show on them.

# The diagram's coordinates and all these sizes are in pixels.
_BOX_WIDTH = 124
_BOX_HEIGHT = 66
_COLUMN_WIDTH = 152  # from one level of the tree to the next
_ROW_HEIGHT = 72  # from one leaf to the next
_EDGE_MARGIN = 2  # at the left and the right, so that the boxes' outlines are not cut off
_FORK_OFFSET = 5  # from a split's box to where its line forks
_ANSWER_OFFSET_X = 11  # from a fork's corner to the word "yes" or "no"
_ANSWER_OFFSET_Y = 8
_TEXT_WIDTH = _BOX_WIDTH - 8
_TEXT_SIZE = 10.5
_MAX_TEXT_LINES = 3
_IMAGE_PADDING_X = 16
_IMAGE_PADDING_Y = 6
_PARTITION_HEIGHT = 300


class _DiagramLayout:
    """Places a diagram's boxes from left to right, and the lines and words between them.

    Each leaf has a row to itself, so that a larger tree gets taller and its text keeps its size.
    Rows go down from y = 0, and a split lies halfway between its children.
    """

    def __init__(self, nodes: list[DiagramNode]) -> None:
        self._nodes = nodes
        self._leaves_placed = 0
        # By the node's index: the x of its box's left edge, and the y of its middle.
        self.positions: dict[int, tuple[float, float]] = {}
        self.line_xs: list[list[float]] = []
        self.line_ys: list[list[float]] = []
        self.answers: list[Note] = []
        self._place(index=0, depth=0)

    def _place(self, index: int, depth: int) -> float:
        """Place a node and everything below it, and return its y."""
        node = self._nodes[index]
        x = _EDGE_MARGIN + depth * _COLUMN_WIDTH
        if node.yes is None or node.no is None:
            y = -_ROW_HEIGHT * (self._leaves_placed + 0.5)
            self._leaves_placed += 1
        else:
            yes_y = self._place(node.yes, depth + 1)
            no_y = self._place(node.no, depth + 1)
            y = (yes_y + no_y) / 2
            self._add_fork(x, y, yes_y, no_y)
        self.positions[index] = (x, y)
        return y

    def _add_fork(self, x: float, y: float, yes_y: float, no_y: float) -> None:
        """Add a stem from the split at (x, y), and a bracket that joins it to its two children."""
        fork_x = x + _BOX_WIDTH + _FORK_OFFSET
        children_x = x + _COLUMN_WIDTH
        self.line_xs += [[x + _BOX_WIDTH, fork_x], [children_x, fork_x, fork_x, children_x]]
        self.line_ys += [[y, y], [yes_y, yes_y, no_y, no_y]]
        answer_x = fork_x + _ANSWER_OFFSET_X
        self.answers.append(Note(answer_x, yes_y + _ANSWER_OFFSET_Y, "yes", size=10))
        self.answers.append(Note(answer_x, no_y - _ANSWER_OFFSET_Y, "no", size=10))


def diagram(page: Page, tree: TreeDescription) -> Chart:
    """Return the pruned tree as boxes and lines. Splits are white, and leaves have their colour."""
    layout = _DiagramLayout(tree.diagram)
    node_colours = _paler(tone_colours(page, tree, [node.tone for node in tree.diagram]))
    corners = []
    fills = []
    texts = []
    for index, (x, y) in layout.positions.items():
        node = tree.diagram[index]
        corners.append((x, x + _BOX_WIDTH, y - _BOX_HEIGHT / 2, y + _BOX_HEIGHT / 2))
        is_leaf = node.yes is None
        fills.append(node_colours[index] if is_leaf else _WHITE)
        text = lettering.wrap(with_label(page, node.text), _TEXT_WIDTH, _TEXT_SIZE, _MAX_TEXT_LINES)
        text += f"\n{count(node.rows, 'row')}"
        if node.impurity is not None:
            text += f"\nimpurity {number(node.impurity, 2)}"
        texts.append(Note(x + _BOX_WIDTH / 2, y, text, size=_TEXT_SIZE))

    lines = Line(*join_lines(layout.line_xs, layout.line_ys), GREY, width=1)
    width = max(x for x, _ in layout.positions.values()) + _BOX_WIDTH + 2 * _EDGE_MARGIN
    height = _ROW_HEIGHT * tree.pruning.shown_leaves
    return Chart(
        alt="Diagram of the tree; the rules below say the same",
        x=Axis(limits=(0, width), kind="hidden"),
        y=Axis(limits=(-height, 0), kind="hidden"),
        marks=[lines, Boxes(corners, fills, edge=GREY), *layout.answers, *texts],
        width=int(width) + _IMAGE_PADDING_X,
        height=height + _IMAGE_PADDING_Y,
    )


def with_label(page: Page, condition: str) -> str:
    """Return a condition that starts with a feature's name, with the user's label in its place."""
    names = [name for name in page.config.report.labels if condition.startswith(f"{name} ")]
    if not names:
        return condition
    # Both "net" and "net income" could start the same condition, and the longer one is meant.
    return page.relabel(max(names, key=len), condition)


def partition_figure(page: Page, tree: TreeDescription, partition: Partition) -> Figure:
    """Return the plane with a coloured rectangle for each region, and a dot for each stored row."""
    x_feature, y_feature = (page.data.features[name] for name in partition.features)
    corners = np.array([(*cell.x, *cell.y) for cell in partition.cells])
    fills = _paler(tone_colours(page, tree, [cell.tone for cell in partition.cells]))
    marks: list[Mark] = [Boxes(corners, fills, edge="white")]
    labels = page.labels(partition.features)
    caption = (
        f"On {labels}, the tree divides the plotted range into "
        f"{count(len(partition.cells), 'region')}."
    )

    hides_values = any(page.is_masked(name) for name in partition.features)
    if partition.points and not hides_values:
        x = [x_feature.code(x_value) for x_value, _, _ in partition.points]
        y = [y_feature.code(y_value) for _, y_value, _ in partition.points]
        colours = tone_colours(page, tree, [tone for _, _, tone in partition.points])
        marks.append(Dots(x, y, colours, size=4.5, outlined=True))
        caption += f" The dots are {count(len(partition.points), 'row')} that it was grown on."
    if partition.others_used:
        caption += (
            " It also splits on other features, so a region has the mean of its predictions there."
        )

    keys = legend(page)
    if len(page.data.outputs) == 1:
        keys.append(Key("the same for a region", _paler(DIVERGING), "box"))
    chart = Chart(
        alt=f"Partition of the plane of {labels}",
        x=_feature_axis(page, x_feature, corners[:, :2]),
        y=_feature_axis(page, y_feature, corners[:, 2:]),
        marks=marks,
        height=_PARTITION_HEIGHT,
    )
    return Figure([chart], caption, keys)


def _feature_axis(page: Page, feature: Feature, edges: np.ndarray) -> Axis:
    """Return an axis that runs from the lowest of the regions' edges to the highest."""
    return Axis(
        page.with_unit(feature.name),
        limits=(edges.min(), edges.max()),
        kind="date" if feature.kind == "date" else "number",
    )


def tone_colours(page: Page, tree: TreeDescription, tones: Sequence[float]) -> list[str]:
    """Return a colour for each tone: that of its class, or its place on a diverging scale."""
    if page.data.task == "multiclass":
        return [CLASSES[int(tone) % len(CLASSES)] for tone in tones]
    low, high = tree.tone_range
    tone_span = (high - low) or 1
    return shades((np.array(tones) - low) / tone_span, DIVERGING)


def legend(page: Page) -> list[Key]:
    """Return the keys to the tones' colours. There are none if classes have to share colours."""
    if page.data.task != "multiclass":
        return [Key(f"{page.quantity()}, low to high", DIVERGING, "box")]
    if len(page.data.classes) > len(CLASSES):
        return []
    return [Key(name, colour, "box") for name, colour in zip(page.data.classes, CLASSES)]


def _paler(colours: Sequence[str]) -> list[str]:
    return [shades([_PALE_STRENGTH], (_WHITE, colour))[0] for colour in colours]

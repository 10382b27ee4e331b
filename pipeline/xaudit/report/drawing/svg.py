"""Draws a Chart as SVG: first the grid, then the marks in their order, and then the labels."""

from collections.abc import Sequence

import numpy as np
from matplotlib.path import Path

from xaudit.analysis.display import lettering
from xaudit.analysis.display.chart import Boxes, Chart, Dots, Guide, Line, Mark, Note, Ribbon
from xaudit.analysis.display.colours import GREY, INK, ORANGE
from xaudit.report.drawing.canvas import FONT_SIZE, Canvas, styled
from xaudit.report.drawing.layout import Layout, text_height

_GRID_COLOUR = "#e7eaee"
_GRID_WIDTH = 0.8
_GUIDE_WIDTH = 0.9
_LIMIT_WIDTH = 1.8
_RIBBON_ALPHA = 0.18
_MAX_VECTOR_DOTS = 120  # More dots than this make a smaller file as a bitmap.

# These distances are in pixels. The side is the left margin, and the foot is the bottom margin.
_SIDE_TICK_GAP = 6  # from the plot to the tick labels at its side
_FOOT_TICK_GAP = 3  # from the plot to the tick labels at its foot
_GAP_BETWEEN_TICKS = 4  # between two tick labels at the foot
_EDGE_GAP = 2  # from an axis's label to the image's edge

# A circle and a diamond, which look equally large.
_MARKERS = {
    "o": Path.circle(radius=0.5),
    "D": Path([(0.7, 0), (0, 0.7), (-0.7, 0), (0, -0.7), (0, 0)], closed=True),
}


def draw(charts: Sequence[Chart], kind: type[Canvas] = Canvas) -> list[bytes]:
    """Return each chart as a file: SVG, or whatever another `kind` of canvas makes."""
    with styled():
        return [_draw_chart(chart, kind) for chart in charts]


def _draw_chart(chart: Chart, kind: type[Canvas]) -> bytes:
    layout = Layout.of(chart)
    canvas = kind(layout.width, layout.height, layout.plot_area, chart.title)
    _draw_grid(canvas, layout)
    for mark in chart.marks:
        _draw_mark(canvas, layout, mark)
    _write_tick_labels(canvas, layout)
    _write_axis_labels(canvas, layout)
    return canvas.finish()


def _draw_grid(canvas: Canvas, layout: Layout) -> None:
    """Draw a line across the plot at each tick, except on an axis of categories."""
    horizontal = layout.horizontal
    vertical = layout.vertical
    lines = []
    if not vertical.has_levels:
        lines += [layout.pixels(horizontal.limits, tick.value) for tick in vertical.ticks]
    if not horizontal.has_levels:
        lines += [layout.pixels(tick.value, vertical.limits) for tick in horizontal.ticks]
    if lines:
        line_break = (np.nan, np.nan)
        canvas.line(np.vstack([(*line, line_break) for line in lines]), _GRID_COLOUR, _GRID_WIDTH)


def _write_tick_labels(canvas: Canvas, layout: Layout) -> None:
    """Label the ticks. Along the foot, a number that would touch the next one is left out."""
    left, bottom, _, _ = layout.plot_area
    for value, text in layout.vertical.ticks:
        canvas.text(left - _SIDE_TICK_GAP, layout.vertical.pixel(value), text, INK, "right")
    # The foot is labelled from the right, so that "missing" at its end is never left out.
    free_until: float = layout.width
    for value, text in reversed(layout.horizontal.ticks):
        half_width = lettering.width(text, FONT_SIZE) / 2
        x = min(layout.horizontal.pixel(value), layout.width - half_width - 1)
        if layout.horizontal.has_levels or x + half_width <= free_until:
            canvas.text(x, bottom - _FOOT_TICK_GAP - text_height(text) / 2, text, INK)
            free_until = x - half_width - _GAP_BETWEEN_TICKS


def _write_axis_labels(canvas: Canvas, layout: Layout) -> None:
    """Centre each axis's label on the axis, or as nearly so as keeps it inside the image."""
    left, bottom, right, top = layout.plot_area
    label = layout.horizontal.label
    x = min(
        (left + right) / 2, layout.width - lettering.width(label, FONT_SIZE) / 2 - 2 * _EDGE_GAP
    )
    canvas.text(x, _EDGE_GAP + text_height(label) / 2, label, INK)
    label = layout.vertical.label
    y = min((bottom + top) / 2, layout.height - lettering.width(label, FONT_SIZE) / 2 - _EDGE_GAP)
    canvas.text(_EDGE_GAP + text_height(label) / 2, y, label, INK, upright=False)


def _draw_mark(canvas: Canvas, layout: Layout, mark: Mark) -> None:
    """Draw one mark of any kind. One without points draws nothing."""
    match mark:
        case Line() if len(mark.x):
            points = layout.place(mark.x, mark.y)
            canvas.line(points, mark.colour, mark.width, mark.dashed, mark.alpha)
        case Guide():
            colour, width = (ORANGE, _LIMIT_WIDTH) if mark.is_limit else (GREY, _GUIDE_WIDTH)
            canvas.line(layout.place(layout.x_limits, mark.y), colour, width, mark.dashed)
        case Ribbon() if len(mark.x):
            # The outline runs along the lower curve, and back along the upper one.
            outline = layout.place(np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]])
            canvas.polygons(outline[None], mark.colour, alpha=_RIBBON_ALPHA)
        case Boxes() if len(mark.corners):
            _draw_boxes(canvas, layout, mark)
        case Dots() if len(mark.x):
            _draw_dots(canvas, layout, mark)
        case Note():
            x, y = layout.place(mark.x, mark.y)
            canvas.text(x, y, mark.text, mark.colour, mark.align, mark.size)


def _draw_boxes(canvas: Canvas, layout: Layout, boxes: Boxes) -> None:
    """Draw the rectangles, with one path for each colour."""
    x0, x1, y0, y1 = np.array(boxes.corners, float).T
    x = np.column_stack([x0, x1, x1, x0])  # [box, corner]
    y = np.column_stack([y0, y0, y1, y1])
    if boxes.strip:  # Here y is a share of the plot's height.
        low, high = layout.y_limits
        y = low + y * (high - low)
    outlines = layout.place(x, y)
    colours = np.broadcast_to(boxes.colours, len(outlines))
    for colour in dict.fromkeys(colours.tolist()):
        canvas.polygons(outlines[colours == colour], colour, boxes.edge)


def _draw_dots(canvas: Canvas, layout: Layout, dots: Dots) -> None:
    """Draw the dots that have a position: as shapes, or as a bitmap if they are many."""
    points = layout.place(dots.x, dots.y)
    has_position = np.isfinite(points).all(axis=1)
    colours = np.broadcast_to(dots.colours, len(points))[has_position]
    points = points[has_position]
    edge = INK if dots.outlined else "none"
    if len(points) > _MAX_VECTOR_DOTS and dots.marker == "o":
        canvas.rasterised_dots(points, dots.size, colours.tolist(), dots.alpha, edge)
        return
    marker = _MARKERS[dots.marker]
    for colour in dict.fromkeys(colours.tolist()):
        canvas.dots(points[colours == colour], marker, dots.size, colour, dots.alpha, edge)

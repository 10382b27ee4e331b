"""Draws a Chart as SVG: first the grid, then the marks in their order, and then the labels."""

from collections.abc import Sequence

import numpy as np
from matplotlib.path import Path

from xaudit.analysis.display import lettering
from xaudit.analysis.display.chart import Boxes, Chart, Dots, Guide, Line, Mark, Note, Ribbon
from xaudit.analysis.display.colours import GREY, INK
from xaudit.report.drawing.canvas import FONT_SIZE, Canvas, styled
from xaudit.report.drawing.layout import Layout, text_height

_GRID_COLOUR = "#e7eaee"
_MAX_VECTOR_DOTS = 120
_MARKERS = {
    "o": Path.circle(radius=0.5),
    "D": Path([(0.7, 0), (0, 0.7), (-0.7, 0), (0, -0.7), (0, 0)], closed=True),
}


def draw(charts: Sequence[Chart]) -> list[bytes]:
    """Return each chart as an SVG file."""
    with styled():
        return [_draw_chart(chart) for chart in charts]


def _draw_chart(chart: Chart) -> bytes:
    layout = Layout.of(chart)
    canvas = Canvas(layout.width, layout.height, layout.plot_area)
    _draw_grid(canvas, layout)
    for mark in chart.marks:
        _draw_mark(canvas, layout, mark)
    _write_tick_labels(canvas, layout)
    _write_axis_labels(canvas, layout)
    return canvas.finish()


def _draw_grid(canvas: Canvas, layout: Layout) -> None:
    """Draw a line across the plot at each tick, except at levels."""
    horizontal = layout.horizontal
    vertical = layout.vertical
    lines = []
    if not vertical.has_levels:
        lines += [layout.pixels(horizontal.limits, tick.value) for tick in vertical.ticks]
    if not horizontal.has_levels:
        lines += [layout.pixels(tick.value, vertical.limits) for tick in horizontal.ticks]
    if lines:
        line_break = (np.nan, np.nan)
        canvas.line(np.vstack([(*line, line_break) for line in lines]), _GRID_COLOUR, 0.8)


def _write_tick_labels(canvas: Canvas, layout: Layout) -> None:
    """Label the ticks. Along the foot, a number that would touch the next one is left out."""
    left, bottom, _, _ = layout.plot_area
    for value, text in layout.vertical.ticks:
        canvas.text(left - 6, layout.vertical.pixel(value), text, INK, "right")
    gap = 4
    next_label_starts = layout.width + gap
    for value, text in reversed(layout.horizontal.ticks):
        half_width = lettering.width(text, FONT_SIZE) / 2
        x = min(layout.horizontal.pixel(value), layout.width - half_width - 1)
        if layout.horizontal.has_levels or x + half_width + gap <= next_label_starts:
            canvas.text(x, bottom - 3 - text_height(text) / 2, text, INK)
            next_label_starts = x - half_width


def _write_axis_labels(canvas: Canvas, layout: Layout) -> None:
    """Centre each axis's label on the axis, or as nearly so as keeps it inside the image."""
    left, bottom, right, top = layout.plot_area
    label = layout.horizontal.label
    x = min((left + right) / 2, layout.width - lettering.width(label, FONT_SIZE) / 2 - 4)
    canvas.text(x, 2 + text_height(label) / 2, label, INK)
    label = layout.vertical.label
    y = min((bottom + top) / 2, layout.height - lettering.width(label, FONT_SIZE) / 2 - 2)
    canvas.text(2 + text_height(label) / 2, y, label, INK, upright=False)


def _draw_mark(canvas: Canvas, layout: Layout, mark: Mark) -> None:
    match mark:
        case Line() if len(mark.x):
            points = layout.place(mark.x, mark.y)
            canvas.line(points, mark.colour, mark.width, mark.dashed, mark.alpha)
        case Guide():
            canvas.line(layout.place(layout.x_limits, mark.y), GREY, 0.9, mark.dashed)
        case Ribbon() if len(mark.x):
            outline = layout.place(np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]])
            canvas.polygons(outline[None], mark.colour, alpha=0.18)
        case Boxes() if len(mark.corners):
            _draw_boxes(canvas, layout, mark)
        case Dots() if len(mark.x):
            _draw_dots(canvas, layout, mark)
        case Note():
            x, y = layout.place(mark.x, mark.y)
            canvas.text(x, y, mark.text, mark.colour, mark.align, mark.size)


def _draw_boxes(canvas: Canvas, layout: Layout, boxes: Boxes) -> None:
    """Draw the rectangles, with one path for each colour."""
    sides = np.array(boxes.corners, float)
    x = sides[:, [0, 1, 1, 0]]
    y = sides[:, [2, 2, 3, 3]]
    if boxes.strip:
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

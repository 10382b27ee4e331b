"""Draws a Chart as SVG. Margins come from the text, which is far faster than auto-layout."""

import io
import logging
import warnings
from datetime import timedelta
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xaudit.report import lettering
from xaudit.report.chart import (
    GREY,
    INK,
    Axis,
    Band,
    Boxes,
    Chart,
    Dots,
    Guide,
    Line,
    Mark,
    Note,
    span,
)
from xaudit.results.data import EPOCH

_FONT, _LINE_HEIGHT = 11, 13.5
_RASTER_FROM = 120
_STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": _FONT,
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "xaudit",
}
Ticks = list[tuple[float, str]]


def draw(chart: Chart) -> bytes:
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    # Glyphs that matplotlib's fonts lack are only measured here; the browser draws them.
    with (
        matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE),
        warnings.catch_warnings(action="ignore"),
    ):
        content = io.BytesIO()
        FigureCanvasSVG(_figure(chart)).print_svg(
            content, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return content.getvalue()


def _figure(chart: Chart) -> Figure:
    """One point is one CSS pixel. Ticks are plain text and lines, as Axis objects are slow."""
    turned = chart.x.kind == "levels"
    across, down = (chart.y, chart.x) if turned else (chart.x, chart.y)
    limits = [_limits(chart.x, chart.marks, 0), _limits(chart.y, chart.marks, 1)]
    (left_end, right_end), (low_end, high_end) = (limits[1], limits[0][::-1]) if turned else limits

    side = [
        (at, lettering.wrap(text, 0.4 * chart.width, _FONT, 2))
        for at, text in _ticks(down, (low_end, high_end), 6)
    ]
    side_label = "" if turned else lettering.wrap(down.label, chart.height - 50, _FONT, 2)
    left = (
        max((lettering.width(text, _FONT) for _, text in side), default=0)
        + 10
        + _height(side_label)
        + 4
    )
    right, top = (chart.width - 18, 8) if across.kind != "hidden" else (chart.width - 2, 2)
    foot = _ticks(across, (left_end, right_end), int((right - left) / 62))
    if across.kind == "levels":
        foot = [
            (at, lettering.wrap(text, (right - left) / len(foot) - 3, _FONT, 3))
            for at, text in foot
        ]
    foot_label = lettering.wrap(across.label, chart.width - 24, _FONT, 2)
    bottom = max((_height(text) for _, text in foot), default=-8) + 12 + _height(foot_label)
    height = chart.height
    if turned:
        line = max(max((_height(text) for _, text in side), default=0) + 4, 20)
        height = round(max(len(side) * line, 0.4 * chart.height) + top + bottom)

    figure = Figure((chart.width / 72, height / 72), dpi=144)
    axes = figure.add_axes(
        (
            left / chart.width,
            bottom / height,
            (right - left) / chart.width,
            1 - (top + bottom) / height,
        )
    )
    axes.set_axis_off()
    axes.set(xlim=(left_end, right_end), ylim=(low_end, high_end), autoscale_on=False)

    def write(x: float, y: float, text: str, **options: Any) -> None:
        if text:
            figure.text(x / chart.width, y / height, text, linespacing=1.1, **options)

    for at, text in side:
        y = bottom + (at - low_end) / (high_end - low_end) * (height - top - bottom)
        write(left - 6, y, text, ha="right", va="center_baseline" if "\n" not in text else "center")
    taken_from = chart.width + 4.0
    for at, text in reversed(foot):
        half = lettering.width(text, _FONT) / 2
        x = left + (at - left_end) / (right_end - left_end) * (right - left)
        x = min(x, chart.width - half - 1)
        if across.kind == "levels" or x + half + 4 <= taken_from:  # or it would touch the next
            write(x, bottom - _height(text), text, ha="center", va="baseline")
            taken_from = x - half
    half = lettering.width(foot_label, _FONT) / 2
    write(
        min((left + right) / 2, chart.width - half - 4), 5, foot_label, ha="center", va="baseline"
    )
    write(
        3,
        (bottom + height - top) / 2,
        side_label,
        ha="center",
        va="top",
        rotation=90,
        rotation_mode="anchor",
    )
    rules = [([left_end, right_end], [at, at]) for at, _ in side if down.kind != "levels"]
    rules += [([at, at], [low_end, high_end]) for at, _ in foot if across.kind != "levels"]
    if rules:
        axes.plot(
            *(np.ravel([[*ends, np.nan] for ends in part]) for part in zip(*rules)),
            color="#e7eaee",
            lw=0.8,
            zorder=0,
        )
    for order, mark in enumerate(chart.marks, 1):
        _draw_mark(axes, mark, turned, order)
    return figure


def _height(text: str) -> float:
    return _LINE_HEIGHT * (text.count("\n") + 1) if text else 0


def _draw_mark(axes: Any, mark: Mark, turned: bool, order: int) -> None:
    def placed(x: Any, y: Any) -> tuple[Any, Any]:
        return (y, x) if turned else (x, y)

    match mark:
        case Line():
            dashes = (0, (4, 3)) if mark.dashed else "-"
            axes.plot(
                *placed(mark.x, mark.y),
                color=mark.colour,
                lw=mark.width,
                ls=dashes,
                alpha=mark.alpha,
                zorder=order,
            )
        case Band():
            outline = placed(np.r_[mark.x, mark.x[::-1]], np.r_[mark.low, mark.high[::-1]])
            axes.fill(*outline, color=mark.colour, alpha=0.18, lw=0, zorder=order)
        case Dots() if len(mark.x):
            axes.scatter(
                *placed(mark.x, mark.y),
                c=mark.colours,
                s=mark.size**2,
                alpha=mark.alpha,
                marker=mark.marker,
                linewidths=0.5 * mark.outlined,
                edgecolors=INK,
                rasterized=len(mark.x) > _RASTER_FROM,
                zorder=order,
            )
        case Boxes():
            outlines = [
                [placed(x, y) for x, y in ((a, c), (b, c), (b, d), (a, d))]
                for a, b, c, d in mark.corners
            ]
            boxes = PolyCollection(
                outlines,
                facecolors=mark.colours,
                edgecolors=mark.edge,
                linewidths=0.7,
                zorder=order,
            )
            if mark.strip:
                boxes.set_transform(
                    axes.get_yaxis_transform() if turned else axes.get_xaxis_transform()
                )
            axes.add_collection(boxes, autolim=False)
        case Guide():
            line = axes.axvline if turned else axes.axhline
            line(mark.y, color=GREY, lw=0.9, ls=(0, (4, 3)) if mark.dashed else "-", zorder=order)
        case Note():
            axes.text(
                *placed(mark.x, mark.y),
                mark.text,
                ha=mark.align,
                va="center",
                color=mark.colour,
                size=mark.size,
                linespacing=1.1,
                zorder=order,
            )


def _limits(axis: Axis, marks: Any, which: int) -> tuple[float, float]:
    if axis.kind == "levels":
        return -0.55, len(axis.levels) - 0.45
    if axis.limits:
        return axis.limits
    values: list[Any] = []
    for mark in marks:
        match mark:
            case Line() | Dots():
                values.append((mark.x, mark.y)[which])
            case Band():
                values += [mark.low, mark.high] if which else [mark.x]
            case Boxes() if not mark.strip:
                values += [corner[2 * which : 2 * which + 2] for corner in mark.corners]
            case Guide() if which:
                values.append(mark.y)
    return span(*values)


def _ticks(axis: Axis, limits: tuple[float, float], most: int) -> Ticks:
    if axis.kind in ("levels", "hidden"):
        return list(enumerate(axis.levels))
    low, high = sorted(limits)
    if axis.ticks_until is not None:
        high = axis.ticks_until
    most = max(most - (axis.missing_at is not None), 2)
    if axis.kind == "date":
        days = np.unique(
            np.linspace(low, high, 2 * max(most * 2 // 3, 2) + 1)[1::2].round(
                0 if high - low > 8 else 4
            )
        )
        pattern = "%Y-%m-%d" if high - low > 8 else "%d %b %H:%M"
        ticks = [
            (
                day,
                (EPOCH + timedelta(days=float(np.clip(day, -719_000, 2_932_000)))).strftime(
                    pattern
                ),
            )
            for day in days
        ]
    else:
        places = MaxNLocator(
            most, steps=[1, 2, 5, 10], integer=axis.kind == "whole", min_n_ticks=2
        ).tick_values(low, high)
        decimals = max(-int(np.floor(np.log10(places[1] - places[0]) + 1e-9)), 0)
        ticks = [
            (at, _tick_text(at, decimals, max(abs(low), abs(high)), places[1] - places[0]))
            for at in places
            if low <= at <= high
        ]
    return ticks + ([] if axis.missing_at is None else [(axis.missing_at, "missing")])


def _tick_text(value: float, decimals: int, largest: float, step: float) -> str:
    if largest >= 1e13 or decimals > 6:
        return f"{value:z.6g}"
    for unit, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if largest >= max(unit, 1e5) and step >= unit / 10:
            return f"{value / unit:z,g}{suffix}" if value else "0"
    return f"{value:z{',' if largest >= 10_000 else ''}.{decimals}f}"

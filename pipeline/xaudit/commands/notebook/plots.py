"""Draws an explainer's tables as matplotlib figures, which the caller can go on to edit."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xaudit.analysis.display.colours import BLUE, ORANGE
from xaudit.data.records import MISSING

_PANEL_INCHES = (5.5, 3.6)
_MOST_BARS = 20
_MOST_LINES_IN_LEGEND = 10
_MOST_LEVEL_CHARACTERS = 50  # Longer labels along the x axis are turned.


class NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot, and that pyplot therefore does not keep."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def curves(table: pd.DataFrame, x_label: str, y_label: str, line_by: str | None = None) -> Figure:
    """Return a figure of the columns `value` and `prediction`, with a line for each `line_by`."""
    figure = NotebookFigure(layout="constrained")
    for axes, panel in _panels(figure, table):
        x = _positions(axes, panel["value"])
        lines = panel.groupby(line_by, sort=False) if line_by else [("", panel)]
        handles = []
        labels = []
        for label, line in lines:
            style = "-" if _is_continuous(panel["value"]) else "o"
            handles += axes.plot(x[line.index], line["prediction"], style)
            labels.append(str(label))
            if "low" in line and style == "-":
                axes.fill_between(x[line.index], line["low"], line["high"], alpha=0.2, linewidth=0)
            elif "low" in line:
                axes.vlines(x[line.index], line["low"], line["high"])
        if line_by and len(handles) <= _MOST_LINES_IN_LEGEND:
            for text in axes.legend(handles, labels, fontsize="small").get_texts():
                text.set_parse_math(False)
        _label(axes, x_label, y_label)
    return figure


def dots(table: pd.DataFrame, x_label: str, y_label: str) -> Figure:
    """Return a figure with a dot for each line's `value` and `shap`."""
    figure = NotebookFigure(layout="constrained")
    for axes, panel in _panels(figure, table):
        x = _positions(axes, panel["value"])
        axes.plot(x, panel["shap"], ".", color=BLUE, alpha=0.3, rasterized=True)
        _label(axes, x_label, y_label)
    return figure


def bars(table: pd.DataFrame, x_label: str) -> Figure:
    """Return a figure of the largest lines' `size` by their `label`, with any `low` and `high`."""
    figure = NotebookFigure(layout="constrained")
    for axes, panel in _panels(figure, table):
        shown = panel.loc[panel["size"].abs().nlargest(_MOST_BARS).index[::-1]]
        y = np.arange(len(shown))
        axes.barh(y, shown["size"], color=np.where(shown["size"] < 0, ORANGE, BLUE))
        if "low" in shown:
            axes.hlines(y, shown["low"], shown["high"], color="black")
        axes.set_yticks(y, list(map(str, shown["label"])), parse_math=False)
        _label(axes, x_label, "")
    return figure


def _panels(figure: Figure, table: pd.DataFrame) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """Yield new axes for each class of the table, or for the whole of it, with their lines."""
    panels = list(table.groupby("class", sort=False)) if "class" in table else [("", table)]
    width, height = _PANEL_INCHES
    figure.set_size_inches(width * len(panels), height)
    for position, (title, panel) in enumerate(panels, start=1):
        axes = figure.add_subplot(1, len(panels), position)
        axes.set_title(str(title), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, panel


def _is_continuous(values: pd.Series) -> bool:
    return values.dtype.kind in "fM"


def _positions(axes: Axes, values: pd.Series) -> pd.Series:
    """Return where the values lie on the x axis, after labelling it if they are levels."""
    if _is_continuous(values):
        return values
    codes, levels = pd.factorize(values.astype(object).fillna(MISSING))
    labels = list(map(str, levels))
    axes.set_xticks(range(len(labels)), labels, parse_math=False)
    if len("".join(labels)) > _MOST_LEVEL_CHARACTERS:
        axes.tick_params("x", labelrotation=90)
    return pd.Series(codes, index=values.index)


def _label(axes: Axes, x_label: str, y_label: str) -> None:
    # A dollar sign in a user's name must not start a formula.
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)

"""A figure as plain data. It can be hashed and cached without loading matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from xaudit.report.colours import BLUE, INK

WIDTH, HEIGHT = 440, 220
Numbers = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Axis:
    label: str = ""
    limits: tuple[float, float] | None = None
    kind: Literal["number", "whole", "date", "levels", "hidden"] = "number"
    levels: Sequence[str] = ()  # at 0, 1, ...
    missing_at: float | None = None
    ticks_until: float | None = None


@dataclass(frozen=True)
class Line:
    """NaN breaks the line, so one Line can hold many."""

    x: Numbers
    y: Numbers
    colour: str = BLUE
    width: float = 1.8
    dashed: bool = False
    alpha: float = 1


@dataclass(frozen=True)
class Band:
    x: Numbers
    low: Numbers
    high: Numbers
    colour: str


@dataclass(frozen=True)
class Dots:
    x: Numbers
    y: Numbers
    colours: str | Sequence[str] = BLUE
    size: float = 5
    alpha: float = 1
    marker: str = "o"
    outlined: bool = False


@dataclass(frozen=True)
class Boxes:
    """Rectangles as (x0, x1, y0, y1). In a strip, y is a share of the plot's height."""

    corners: Sequence[Numbers] | np.ndarray
    colours: str | Sequence[str]
    strip: bool = False
    edge: str = "none"


@dataclass(frozen=True)
class Guide:
    """A line across the plot at one y."""

    y: float
    dashed: bool = False


@dataclass(frozen=True)
class Note:
    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"] = "center"
    colour: str = INK
    size: float = 11


Mark = Line | Band | Dots | Boxes | Guide | Note


@dataclass(frozen=True)
class Chart:
    """Levels on x are drawn down the side, where their names can be read; marks turn with them."""

    alt: str
    x: Axis
    y: Axis
    marks: Sequence[Mark] = field(default_factory=list)
    width: int = WIDTH
    height: int = HEIGHT
    title: str = ""  # set in HTML above the image


def broken(
    xs: Sequence[Numbers] | np.ndarray, ys: Sequence[Numbers] | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Several polylines as one, with NaN between them."""
    x, y = (
        np.concatenate([np.empty(0), *(np.append(part, np.nan) for part in parts)])
        for parts in (xs, ys)
    )
    return x, y


def span(*values: Numbers | float) -> tuple[float, float]:
    """Limits that hold all the values, with a little air."""
    every = np.concatenate([np.ravel(part) for part in values] or [np.empty(0)]).astype(float)
    every = every[np.isfinite(every)]
    low, high = (every.min(), every.max()) if len(every) else (0, 1)
    flat = high - low <= 1e-9 * max(abs(low), abs(high), 1e-3)
    air = (0.05 * abs(high) or 0.5) if flat else 0.06 * (high - low)
    return float(low - air), float(high + air)

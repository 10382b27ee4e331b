"""A figure as plain data. It can be hashed and cached without loading matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, SKY, AMBER, PURPLE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#56b4e9",
    "#e69f00",
    "#cc79a7",
)
INK, GREY, PALE = "#1d2733", "#7b8794", "#d9dee4"
CLASSES = (BLUE, ORANGE, GREEN, PURPLE, AMBER, SKY, GREY)
DIVERGING = (BLUE, "#c9ced4", ORANGE)
SEQUENTIAL = ("#f2f7fb", SKY, "#08456e")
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
    air = (
        0.06 * (high - low)
        if high - low > 1e-9 * max(abs(low), abs(high), 1e-3)
        else 0.05 * abs(high) or 0.5
    )
    return float(low - air), float(high + air)


def shades(shares: Numbers, stops: Sequence[str]) -> list[str]:
    """Colours for values from 0 to 1; missing is ink."""
    rgb = np.array([list(bytes.fromhex(stop[1:])) for stop in stops])
    mixed = np.column_stack(
        [np.interp(np.nan_to_num(shares), np.linspace(0, 1, len(stops)), c) for c in rgb.T]
    )
    digits = mixed.round().astype(np.uint8).tobytes().hex(" ", 3).split()
    return [INK if gap else f"#{own}" for gap, own in zip(np.isnan(shares).tolist(), digits)]

"""A chart as plain data: two axes, and the marks that are drawn on them.

A chart can be hashed and cached without loading matplotlib. `xaudit.report.drawing` draws it.
Positions are in the units of the axes. Widths and sizes are in CSS pixels, and `alpha` is opacity.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from xaudit.analysis.display.colours import BLUE, INK

WIDTH = 440
HEIGHT = 220
Numbers = Sequence[float] | np.ndarray

_MARGIN_SHARE = 0.06  # The room at each end of an axis, as a share of the values' range.
# Values that are all equal have no range. Their margin is a share of their absolute value, or a
# fixed amount if they are zero.
_MARGIN_SHARE_OF_CONSTANT = 0.05
_MARGIN_OF_ZERO = 0.5


@dataclass(frozen=True)
class Axis:
    """One axis of a chart. Dates are days since 1970, and a hidden axis has no ticks."""

    label: str = ""
    limits: tuple[float, float] | None = None  # By default they hold all marks.
    kind: Literal["number", "whole", "date", "levels", "hidden"] = "number"
    levels: Sequence[str] = ()  # The categories' names, at the positions 0, 1, 2 and so on.
    missing_at: float | None = None  # The position at which missing values are drawn.
    ticks_until: float | None = None  # The axis beyond this is room for notes or missing values.
    labels: Sequence[tuple[float, str]] = ()  # If set, these values and texts are its only ticks.


@dataclass(frozen=True)
class Line:
    """A line through points. NaN interrupts it, so one Line can hold many separate lines."""

    x: Numbers
    y: Numbers
    colour: str = BLUE
    width: float = 1.8
    dashed: bool = False
    alpha: float = 1


@dataclass(frozen=True)
class Ribbon:
    """A pale area between two curves, such as a confidence band."""

    x: Numbers
    low: Numbers
    high: Numbers
    colour: str


@dataclass(frozen=True)
class Dots:
    """A scatter of points, with one colour for all or one for each."""

    x: Numbers
    y: Numbers
    colours: str | Sequence[str] = BLUE
    size: float = 5
    alpha: float = 1
    marker: str = "o"  # "o" is a circle, and "D" is a diamond.
    outlined: bool = False


@dataclass(frozen=True)
class Boxes:
    """Rectangles, with one colour for all or one for each."""

    corners: Sequence[Numbers] | np.ndarray  # Each rectangle is (x0, x1, y0, y1).
    colours: str | Sequence[str]
    # If true, y is a share of the plot's height, as for a small histogram along its foot.
    strip: bool = False
    edge: str = "none"  # The colour of the outlines.


@dataclass(frozen=True)
class Guide:
    """A line across the plot at one y."""

    y: float
    dashed: bool = False
    is_limit: bool = False  # A limit stands out, even where it crosses a bar.


@dataclass(frozen=True)
class Note:
    """A text at a point of the plot."""

    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"] = "center"
    colour: str = INK
    size: float = 11


Mark = Line | Ribbon | Dots | Boxes | Guide | Note


@dataclass(frozen=True)
class Chart:
    """Marks on two axes, in an image whose size is in CSS pixels.

    A chart with levels on x is drawn turned, so that their names can be read down its side.
    """

    alt: str  # The text for readers who cannot see the image.
    x: Axis
    y: Axis
    marks: Sequence[Mark] = field(default_factory=list)
    width: int = WIDTH
    height: int = HEIGHT
    title: str = ""  # The page sets it as text above the image.


def join_lines(
    xs: Sequence[Numbers] | np.ndarray, ys: Sequence[Numbers] | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y of several lines as those of one, with NaN between the lines."""

    def joined(parts: Sequence[Numbers] | np.ndarray) -> np.ndarray:
        return np.concatenate([np.empty(0), *(np.append(part, np.nan) for part in parts)])

    return joined(xs), joined(ys)


def span(*values: Numbers | float) -> tuple[float, float]:
    """Return axis limits that hold all the finite values, with a small margin."""
    numbers = np.concatenate([np.empty(0), *map(np.ravel, values)]).astype(float)
    finite = numbers[np.isfinite(numbers)]
    low = finite.min() if len(finite) else 0
    high = finite.max() if len(finite) else 1
    rounding_error = 1e-9 * max(abs(low), abs(high), 1e-3)
    if high - low > rounding_error:
        margin = _MARGIN_SHARE * (high - low)
    else:
        margin = _MARGIN_SHARE_OF_CONSTANT * abs(high) or _MARGIN_OF_ZERO
    return float(low - margin), float(high + margin)

"""Okabe and Ito's palette, which colour-blind readers can tell apart."""

from collections.abc import Sequence

import numpy as np

BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
SKY, AMBER, PURPLE = "#56b4e9", "#e69f00", "#cc79a7"
INK, GREY, PALE = "#1d2733", "#7b8794", "#d9dee4"
CLASSES = (BLUE, ORANGE, GREEN, PURPLE, AMBER, SKY, GREY)
DIVERGING = (BLUE, "#c9ced4", ORANGE)
SEQUENTIAL = ("#f2f7fb", SKY, "#08456e")


def shades(shares: Sequence[float] | np.ndarray, stops: Sequence[str]) -> list[str]:
    """Colours for values from 0 to 1; missing is ink."""
    rgb, at = np.array([list(bytes.fromhex(s[1:])) for s in stops]), np.linspace(0, 1, len(stops))
    mixed = np.column_stack([np.interp(np.nan_to_num(shares), at, channel) for channel in rgb.T])
    digits = mixed.round().astype(np.uint8).tobytes().hex(" ", 3).split()
    return [INK if gap else f"#{own}" for gap, own in zip(np.isnan(shares).tolist(), digits)]

"""The charts' colours. The hues are Okabe and Ito's, which colour-blind readers can tell apart."""

from collections.abc import Sequence

import numpy as np

BLUE = "#0072b2"
ORANGE = "#d55e00"
GREEN = "#009e73"
SKY = "#56b4e9"
AMBER = "#e69f00"
PURPLE = "#cc79a7"
INK = "#1d2733"  # The near-black of text.
GREY = "#7b8794"
PALE = "#d9dee4"

# The colours that a target's classes get in turn.
CLASSES = (BLUE, ORANGE, GREEN, PURPLE, AMBER, SKY, GREY)
# Two scales for `shades`: one for values on both sides of a middle, and one from low to high.
DIVERGING = (BLUE, "#c9ced4", ORANGE)
SEQUENTIAL = ("#f2f7fb", SKY, "#08456e")


def shades(shares: Sequence[float] | np.ndarray, stops: Sequence[str]) -> list[str]:
    """Return a colour for each value from 0 to 1, on a scale through evenly spaced `stops`.

    A missing value gets INK.
    """
    stop_colours = np.array([list(bytes.fromhex(stop.removeprefix("#"))) for stop in stops])
    stop_positions = np.linspace(0, 1, len(stops))
    positions = np.nan_to_num(shares)
    channels = [np.interp(positions, stop_positions, channel) for channel in stop_colours.T]
    rgb_bytes = np.column_stack(channels).round().astype(np.uint8).tobytes()
    # There may be thousands of colours, so all are written at once and split after each third byte.
    hex_codes = rgb_bytes.hex(" ", 3).split()
    is_missing = np.isnan(shares).tolist()
    return [INK if missing else f"#{code}" for missing, code in zip(is_missing, hex_codes)]

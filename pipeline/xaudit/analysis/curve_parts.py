"""Describes a curve by its parts: where it is flat, where it rises and where it falls.

The curve is first cut at its *turns*, which are the peaks and troughs that stand out. The ends of
each stretch between two turns are then looked at, to see whether the curve is flat there.
"""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

# These three are shares of the curve's range. A curve turns if it comes back by more than the
# first. A dip or a bump from which it goes on as before must exceed the second. Within a flat part,
# it moves by no more than the third.
_LEAST_TURN = 0.1
_LEAST_DETOUR = 0.18
_MOST_FLAT_RANGE = 0.18
_MOST_FLAT_SLOPE = 0.25  # as a share of the slope of the rest of its stretch
# A flat part is worth telling if it holds this share of the rows, or this share of the axis.
_LEAST_FLAT_ROWS = 0.15
_LEAST_FLAT_WIDTH = 0.25


class Part(NamedTuple):
    """A part of a curve, from one of its points to a later one."""

    kind: Literal["flat", "rising", "falling"]
    first: int
    last: int


def turns_of(y: np.ndarray, least_change: float = 0) -> list[int]:
    """Return the inner points at which a curve turns back notably, and by over `least_change`."""
    turns = _reversals(y, max(least_change, _LEAST_TURN * np.ptp(y)))
    while len(turns) > 1:
        detours = np.abs(np.diff(y[turns]))
        smallest = int(detours.argmin())
        if detours[smallest] > _LEAST_DETOUR * np.ptp(y):
            break
        del turns[smallest : smallest + 2]
    return turns


def _reversals(y: np.ndarray, least_change: float) -> list[int]:
    """Return the inner points at which a curve turns back by more than `least_change`."""
    turns = []
    direction = 0  # 1 while it rises, -1 while it falls, and 0 until that is clear
    highest = 0
    lowest = 0
    for point, height in enumerate(y):
        if height > y[highest]:
            highest = point
        if height < y[lowest]:
            lowest = point
        if direction >= 0 and y[highest] - height > least_change:
            if direction:
                turns.append(highest)
            direction = -1
            lowest = point
        elif direction <= 0 and height - y[lowest] > least_change:
            if direction:
                turns.append(lowest)
            direction = 1
            highest = point
    return turns


def parts_of(x: np.ndarray, y: np.ndarray, shares: np.ndarray, least_change: float) -> list[Part]:
    """Return the parts of a curve that is not flat as a whole, from left to right.

    `shares` has each point's share of the rows. A turn must come back by more than `least_change`.
    """
    tolerance = _MOST_FLAT_RANGE * np.ptp(y)
    ends = [0, *turns_of(y, least_change), len(y) - 1]
    # Each stretch has a flat head and a flat tail, which may be empty, and moves between them.
    moving = []
    for first, last in pairwise(ends):
        stretch = slice(first, last + 1)
        start = first + _flat_head(x[stretch], y[stretch], tolerance)
        stretch = slice(start, last + 1)
        moving.append([start, last - _flat_head(-x[stretch][::-1], y[stretch][::-1], tolerance)])

    parts: list[Part] = []
    flat_starts = [0, *(end for _, end in moving)]
    flat_ends = [*(start for start, _ in moving), len(y) - 1]
    flats = []
    for turn, first, last in zip(ends, flat_starts, flat_ends):
        # Half of the rows at the part's two ends lie outside it.
        row_share = shares[first : last + 1].sum() - (shares[first] + shares[last]) / 2
        is_wide = x[last] - x[first] >= _LEAST_FLAT_WIDTH * np.ptp(x)
        flats.append((first, last) if is_wide or row_share >= _LEAST_FLAT_ROWS else (turn, turn))
    for (first, last), following in zip(flats, [*flats[1:], None]):
        if first < last:
            parts.append(Part("flat", first, last))
        if following:
            kind: Literal["rising", "falling"] = (
                "rising" if y[following[0]] > y[last] else "falling"
            )
            parts.append(Part(kind, last, following[0]))
    return parts


def _flat_head(x: np.ndarray, y: np.ndarray, tolerance: float) -> int:
    """Return the last point of the flat beginning of a stretch, or 0 if it does not begin flat.

    Of the points up to which it is flat, that is its knee: the furthest from the straight line
    between the stretch's ends.
    """
    inner = np.arange(1, len(y) - 1)
    # A single point that sticks out, by less than a turn, does not end a flat part.
    y = np.r_[y[0], np.median([y[:-2], y[1:-1], y[2:]], axis=0), y[-1]]
    moved = (np.maximum.accumulate(y) - np.minimum.accumulate(y))[inner]
    slope_so_far = moved / (x[inner] - x[0])
    slope_of_rest = np.abs(y[-1] - y[inner]) / (x[-1] - x[inner])
    flat = inner[(moved <= tolerance) & (slope_so_far <= _MOST_FLAT_SLOPE * slope_of_rest)]
    if not len(flat):
        return 0
    lag = np.sign(y[-1] - y[0]) * (np.interp(x[flat], x[[0, -1]], y[[0, -1]]) - y[flat])
    return int(flat[lag.argmax()])

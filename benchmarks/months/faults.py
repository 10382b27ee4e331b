"""The faults that are planted. Each spoils the rows of one period, by a gross or a subtle amount.

A fault is a function of a world, a period's rows and an amount, and returns the labelled rows. A
fault of the feed edits an input after the target was drawn. "The driver" is the strongest one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from benchmarks.months.world import Rows, World, shift_to_rate

_Plant = Callable[[World, Rows, float], pd.DataFrame]
_FEED = ("drift", "data_quality")


@dataclass(frozen=True)
class Fault:
    """A way to spoil a period, and what monitoring ought to say about it."""

    name: str
    checks: tuple[str, ...]  # A finding of any of these checks is right.
    # For the sizes "gross" and "subtle": what `plant` is given, for each period in turn. A gross
    # fault has one period in which to be found, and a subtle one has three.
    amounts: dict[str, tuple[float, ...]]
    can_fail: bool  # A shift of the inputs alone must warn, and must not fail.
    plant: _Plant


FAULTS: list[Fault] = []


def _fault(
    *checks: str,
    gross: float | None,
    subtle: float | tuple[float, float, float],
    can_fail: bool = True,
) -> Callable[[_Plant], _Plant]:
    """Return a decorator that adds a function to `FAULTS`."""

    def register(plant: _Plant) -> _Plant:
        amounts: dict[str, tuple[float, ...]] = {} if gross is None else {"gross": (gross,)}
        amounts["subtle"] = subtle if isinstance(subtle, tuple) else (subtle,) * 3
        FAULTS.append(Fault(plant.__name__.replace("_", " "), checks, amounts, can_fail, plant))
        return plant

    return register


def _driver(world: World, rows: Rows) -> pd.Series:
    return rows.frame[world.drivers[0]].astype(float)


def _with_driver(world: World, rows: Rows, values: pd.Series | float, share: float) -> pd.DataFrame:
    """Return the labelled rows, with these values of the driver in a random share of them."""
    is_changed = world.generator.random(len(rows.frame)) < share
    frame = world.labelled(rows)
    frame[world.drivers[0]] = _driver(world, rows).mask(is_changed, values)
    return frame


@_fault(*_FEED, gross=100, subtle=2.2)
def unit_that_grows(world: World, rows: Rows, factor: float) -> pd.DataFrame:
    """Multiply the driver, as cents for euros or pounds for kilograms do."""
    return _with_driver(world, rows, _driver(world, rows) * factor, share=1)


@_fault(*_FEED, gross=12, subtle=2.2)
def unit_that_shrinks(world: World, rows: Rows, divisor: float) -> pd.DataFrame:
    """Divide the driver, as a month's amount for a year's does."""
    return _with_driver(world, rows, _driver(world, rows) / divisor, share=1)


@_fault(*_FEED, gross=1, subtle=0.2)
def emptied_input(world: World, rows: Rows, share: float) -> pd.DataFrame:
    """Empty the driver in a share of the rows."""
    return _with_driver(world, rows, np.nan, share)


@_fault(*_FEED, gross=1, subtle=0.35)
def stuck_input(world: World, rows: Rows, share: float) -> pd.DataFrame:
    """Give the driver one of its ordinary values in a share of the rows."""
    value = world.generator.choice(_driver(world, rows).dropna())
    return _with_driver(world, rows, value, share)


@_fault(*_FEED, gross=0.3, subtle=0.03)
def new_marker(world: World, rows: Rows, share: float) -> pd.DataFrame:
    """Write a marker for missing, such as -999, into a share of the driver's values."""
    return _with_driver(world, rows, world.generator.choice([-999, -9999, 99999]), share)


@_fault("drift", gross=2, subtle=0.9, can_fail=False)
def new_population(world: World, rows: Rows, tilt: float) -> pd.DataFrame:
    """Draw the rows anew, with a preference for a high signal. The target's function stays."""
    # The factor gives the ranks a variance of 1.
    ranks = np.sqrt(12) * pd.Series(rows.signal[:, 0]).rank(pct=True).to_numpy()
    chances = np.exp(tilt * ranks)
    drawn = world.generator.choice(len(ranks), len(ranks), p=chances / chances.sum())
    return world.labelled(rows.take(drawn))


@_fault("calibration", gross=2, subtle=1.3)
def changed_event_rate(world: World, rows: Rows, factor: float) -> pd.DataFrame:
    """Multiply the rate of the event, or divide it where the event is common.

    A regression's target rises by `factor` - 1 of its standard deviations.
    """
    signal = rows.signal.copy()
    if not world.classifies:
        signal += (factor - 1) * world.target_deviation
        return world.labelled(rows.with_signal(signal))
    log_odds = signal[:, 0]
    if signal.shape[1] > 1:
        log_odds = log_odds - logsumexp(signal[:, 1:], axis=1)
    rate = expit(log_odds).mean()
    signal[:, 0] += shift_to_rate(log_odds, rate * factor if rate < 0.4 else rate / factor)
    return world.labelled(rows.with_signal(signal))


@_fault("decay", gross=1, subtle=0.3)
def lost_ranking(world: World, rows: Rows, share: float) -> pd.DataFrame:
    """Shuffle the target among a share of the rows."""
    frame = world.labelled(rows)
    is_shuffled = world.generator.random(len(frame)) < share
    frame.loc[is_shuffled, "y"] = world.generator.permutation(frame.y[is_shuffled].to_numpy())
    return frame


@_fault("weak_segment", "calibration", "decay", gross=4, subtle=1.5)
def fault_in_one_segment(world: World, rows: Rows, shift: float) -> pd.DataFrame:
    """Raise the signal where the driver is in its lowest quarter. No config names that segment."""
    in_segment = _driver(world, rows) <= _driver(world, rows).quantile(0.25)
    signal = rows.signal.copy()
    signal[in_segment, 0] += shift
    return world.labelled(rows.with_signal(signal))


@_fault("decay", gross=None, subtle=(0.1, 0.2, 0.3))
def slow_decay(world: World, rows: Rows, share: float) -> pd.DataFrame:
    """Shuffle the target among a share of the rows that grows from period to period."""
    return lost_ranking(world, rows, share)

"""Builds a sound world: real features, a target from a known function, and a model that suits it.

The features come from a real table. A few of them, the drivers, make up a signal: the log-odds of a
class, or the mean of a number. The target is drawn from that signal, so the truth is known, and an
audit of the world ought to pass. `faults.py` then spoils worlds in known ways.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.verdicts.tables import Table

TWO_CLASSES = ("binary", "rare")
CLASSIFICATIONS = (*TWO_CLASSES, "multiclass")
REGRESSIONS = ("regression", "skewed")
TASKS = (*CLASSIFICATIONS, *REGRESSIONS)
SPLITS = ("random", "group", "time")
MODELS = ("linear", "boosted", "default")

BOOSTED = {
    "type": "lightgbm",
    "params": {"n_estimators": 500, "learning_rate": 0.05, "num_leaves": 7},
    "early_stopping": 30,
}
# The weight of each driver in the signal, strongest first.
_DRIVER_WEIGHTS = (1, 0.9, 0.8, 0.6, 0.5)
# The standard deviation of the signal. A regression's noise is just as large.
_SIGNAL_DEVIATION = 1.5
# Two features are near twins from this correlation on.
_TWIN_CORRELATION = 0.7
# The days between two dates and the number of dates, for three years of days, weeks or months.
_CALENDARS = ((1, 1095), (7, 156), (30, 36))


@dataclass
class World:
    """The parts of one audit's data. A fault edits them before they are written."""

    task: str
    frame: pd.DataFrame  # The features, without the target.
    signal: np.ndarray  # Of shape (rows, outputs). Only a multiclass task has several outputs.
    drivers: list[str]  # Strongest first. The first is a number that raises the signal.
    generator: np.random.Generator
    config: dict[str, Any]
    in_test: np.ndarray  # Marks the rows of the test file. It has none if xaudit splits the rows.
    noise_scale: np.ndarray  # The size of each row's error in a regression.
    y: np.ndarray = field(init=False)

    @property
    def classifies(self) -> bool:
        """Return whether the target is a class, and not a number."""
        return self.task in CLASSIFICATIONS

    @property
    def rows(self) -> int:
        """Return the number of rows."""
        return len(self.frame)

    def draw_target(self) -> None:
        """Draw `y` from the signal. Call it again after a change to the signal."""
        if self.task == "multiclass":
            utilities = self.signal + self.generator.gumbel(size=self.signal.shape)
            self.y = utilities.argmax(axis=1)
        elif self.classifies:
            self.y = (self.generator.logistic(size=self.rows) < self.signal[:, 0]).astype(int)
        else:
            errors = _SIGNAL_DEVIATION * self.noise_scale * self._standard_errors()
            self.y = (100 + 10 * (self.signal[:, 0] + errors)).round(3)

    def _standard_errors(self) -> np.ndarray:
        """Return a regression's errors, with a mean of 0 and a variance of 1."""
        skewed = (self.generator.gamma(2, size=self.rows) - 2) / np.sqrt(2)
        if self.task == "skewed":
            return skewed
        return self.generator.normal(size=self.rows)

    def random_rows(self, share: float) -> np.ndarray:
        """Return a mask that picks each row with the probability `share`."""
        return self.generator.random(self.rows) < share

    def write(self, folder: Path) -> dict[str, Any]:
        """Save the data in `folder`, and return the config that audits it."""
        frame = self.frame.assign(y=self.y)
        data = {"path": folder / "train.csv", "target": "y"}
        frame[~self.in_test].to_csv(folder / "train.csv", index=False)
        if self.in_test.any():
            frame[self.in_test].to_csv(folder / "test.csv", index=False)
            data["test"] = folder / "test.csv"
        return self.config | {"data": self.config["data"] | data}


def make(table: Table, task: str, split: str, model: str, weighted: bool, seed: int) -> World:
    """Return a sound world, with its target drawn.

    `split` is one of `SPLITS`, or "given" for a random fifth of the rows in a test file.
    """
    generator = np.random.default_rng(seed)
    frame = table.frame.sample(frac=1, random_state=seed, ignore_index=True)
    groups = frame.pop(table.group) if table.group else generator.integers(60, size=len(frame))
    drivers = choose_drivers(frame, generator)
    is_linear = model == "linear"
    outputs = 3 if task == "multiclass" else 1
    signal = np.column_stack(
        [signal_of(frame, drivers, is_linear, generator, output) for output in range(outputs)]
    )
    world = World(
        task,
        frame,
        signal,
        drivers,
        generator,
        config={"seed": seed, "data": {"drop": ["trait"]}, "checks": {}},
        in_test=np.zeros(len(frame), bool),
        noise_scale=np.ones(len(frame)),
    )
    if split == "group":
        _split_by_group(world, groups)
    if split == "time":
        _split_by_time(world, _CALENDARS[seed % 3], has_season=not is_linear)
    if weighted:
        _add_weights(world, typical_weight=10.0 ** (seed % 5 - 2))
    if task in TWO_CLASSES:
        _set_event_rate(world)
    _add_protected_trait(world)
    _configure_model(world, model)
    if task == "skewed":
        world.noise_scale = 0.4 + pd.Series(world.signal[:, 0]).rank(pct=True).to_numpy()
    # The rows are drawn for every split, so that the split does not alter the target's draw.
    test_rows = world.random_rows(0.2)
    if split == "given":
        world.in_test = test_rows
    world.draw_target()
    return world


def standardised(column: pd.Series) -> np.ndarray:
    """Return a column with a mean of 0 and a variance of 1. Missing values become the median."""
    values = column.fillna(column.median()).to_numpy(float)
    return (values - values.mean()) / values.std()


def _split_by_group(world: World, groups: pd.Series | np.ndarray) -> None:
    """Add the groups as a column, and give each group a small effect of its own."""
    world.frame["unit"] = groups
    world.config["split"] = {"method": "group", "column": "unit"}
    codes = pd.factorize(groups)[0]
    effects = world.generator.normal(0, 0.2, (codes.max() + 1, world.signal.shape[1]))
    world.signal += effects[codes]


def _split_by_time(world: World, calendar: tuple[int, int], has_season: bool) -> None:
    """Give each row a random date, with its month and year as features."""
    days_apart, dates = calendar
    days = days_apart * world.generator.integers(dates, size=world.rows)
    frame = world.frame
    frame["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
    frame["calendar_month"] = frame.day.dt.month
    frame["calendar_year"] = frame.day.dt.year
    world.config["split"] = {"method": "time", "column": "day"}
    if has_season:
        world.signal[:, 0] += 0.3 * np.sin(frame.calendar_month.to_numpy() * np.pi / 6)


def _add_weights(world: World, typical_weight: float) -> None:
    world.frame["w"] = (world.generator.lognormal(0, 0.5, world.rows) * typical_weight).round(6)
    world.config["data"]["weight"] = "w"


def _set_event_rate(world: World) -> None:
    """Shift the log-odds until the event is as frequent as the task asks."""
    if world.task == "binary":
        rate = world.generator.uniform(0.2, 0.5)
    else:
        # A rare event is 2% of the rows, or in a small table 100 of them.
        rate = max(0.02, 100 / world.rows)
    world.signal += brentq(lambda shift: expit(world.signal + shift).mean() - rate, -50, 50)


def _add_protected_trait(world: World) -> None:
    """Add a protected column of two to four groups, which has nothing to do with the target."""
    groups = list("ABCD")[: world.generator.integers(2, 5)]
    world.frame["trait"] = world.generator.choice(groups, world.rows)
    world.config["checks"]["protected"] = ["trait"]
    if world.classifies:
        world.config["adverse"] = "0" if world.task == "multiclass" else "1"


def _configure_model(world: World, model: str) -> None:
    """Name the model in the config, and declare the first driver's direction where it must hold."""
    if model == "boosted":
        world.config["models"] = {"m": BOOSTED}
    if model != "linear":
        return
    world.config["models"] = {"m": {"type": "linear"}}
    # Among near twins, a fit may give the effect to another feature and turn this one's sign.
    driver = world.drivers[0]
    correlations = world.frame.select_dtypes("number").corrwith(world.frame[driver])
    has_twin = (correlations.abs() > _TWIN_CORRELATION).sum() > 1
    if world.task != "multiclass" and not has_twin:
        world.config["checks"]["monotone"] = {driver: "increasing"}


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "if"


def _largest_share(column: pd.Series) -> float:
    """Return the share of the most frequent value, where missing counts as a value."""
    return column.value_counts(normalize=True, dropna=False).max()


def choose_drivers(frame: pd.DataFrame, generator: np.random.Generator) -> list[str]:
    """Return the features that make up the signal, at random.

    Many faults edit the first driver, so it is a number with many values, none of them frequent.
    """
    usable = [
        name
        for name in generator.permutation(frame.columns).tolist()
        if _largest_share(frame[name]) < 0.9
        and (is_number(frame[name]) or frame[name].nunique() <= 12)
    ]
    first = next(
        name
        for name in usable
        if is_number(frame[name])
        and frame[name].nunique() > 20
        and _largest_share(frame[name]) < 0.3
    )
    # Twins of the first would make one feature nearly the whole signal, which looks like a leak.
    others = [
        name
        for name in usable
        if not is_number(frame[name]) or abs(frame[name].corr(frame[first])) < _TWIN_CORRELATION
    ]
    return [first, *others[: len(_DRIVER_WEIGHTS) - 1]]


def signal_of(
    frame: pd.DataFrame,
    drivers: list[str],
    is_linear: bool,
    generator: np.random.Generator,
    output: int,
) -> np.ndarray:
    """Return one output's signal: a weighted sum with one term for each driver.

    Each output starts from another driver. Unless the signal `is_linear`, its terms are curves, and
    two of them interact.
    """
    terms: list[np.ndarray] = []
    for name in np.roll(drivers, -output):
        is_first = not terms
        column = frame[name]
        if not is_number(column):
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            column = pd.Series(generator.permutation(codes.max() + 1)[codes])
        elif not is_linear:
            column = _random_curve(column, generator, must_rise=is_first)
        sign = 1 if is_first else generator.choice([-1, 1])
        terms.append(sign * standardised(column))
    total = sum(weight * term for weight, term in zip(_DRIVER_WEIGHTS, terms))
    if not is_linear:
        total = total + 0.4 * np.sign(terms[1]) * np.sign(terms[2])
    return _SIGNAL_DEVIATION * standardised(pd.Series(total))


def _random_curve(column: pd.Series, generator: np.random.Generator, must_rise: bool) -> pd.Series:
    """Return a straight, bent, stepped or wavy function of a column's ranks."""
    rank = column.rank(pct=True)
    curves = [rank, rank**2, rank + (rank > 0.6)]
    if not must_rise:
        curves.append(np.sin(4 * rank))
    return curves[generator.integers(len(curves))]

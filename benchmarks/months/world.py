"""Builds a world of months: a real dated table, a target from a known function, and a model.

The first months are development, which is audited. The periods that follow are *ordinary*: their
features have the table's own seasons and trends, and their target follows the same function. The
*signal* is that function's value: the log-odds of a class, or the mean of a number.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, softmax

from benchmarks.months.tables import TABLES, Table
from benchmarks.verdicts import world as undated

DEVELOPMENT_MONTHS = (6, 12, 24)
_MONITORED_PERIODS = 12
_MOST_MONITORED_MONTHS = 24  # A model is not left in use for longer without a new audit.
_FEWEST_ROWS = 300  # A thinner period is not monitored.
_TASKS = ("binary", "binary", "multiclass", "regression", "skewed")
_NOISE_DEVIATION = 1.5  # A regression's noise is as large as its signal.
# A model is wrong if it is off by this share of the event rate, or of the standard deviation.
_LEAST_ERROR = 0.25
_LEAST_EVENT_RATE = 0.05
_FEWEST_EVENTS = 60  # in an average period


@dataclass(frozen=True)
class Setting:
    """All that is needed to build one world again."""

    table: Table
    months: int  # The length of development.
    task: str
    split: str  # "random" or "time"
    model: str  # "linear" or "boosted"
    seed: int

    def __str__(self) -> str:
        return (
            f"{self.table.name}, {self.months} months, {self.task}, {self.split} split, "
            f"{self.model}, seed {self.seed}"
        )


@dataclass(frozen=True)
class Rows:
    """Some dated rows with their signal, from which a target can be drawn."""

    frame: pd.DataFrame  # The features, and the date in the column `when`.
    signal: np.ndarray  # Of shape (rows, outputs). Only a multiclass task has several outputs.

    def take(self, positions: np.ndarray) -> "Rows":
        """Return the rows at these positions."""
        return Rows(self.frame.iloc[positions].reset_index(drop=True), self.signal[positions])

    def with_signal(self, signal: np.ndarray) -> "Rows":
        """Return the same features with another signal."""
        return replace(self, signal=signal)


@dataclass(frozen=True)
class World:
    """Development, and the ordinary periods that follow it."""

    setting: Setting
    development: Rows
    periods: dict[pd.Period, Rows]
    drivers: list[str]  # The features in the signal. The first is a number, and the strongest.
    generator: np.random.Generator

    @property
    def classifies(self) -> bool:
        """Return whether the target is a class, and not a number."""
        return self.setting.task in undated.CLASSIFICATIONS

    def labelled(self, rows: Rows) -> pd.DataFrame:
        """Return the rows with a target `y` that is drawn from their signal."""
        signal = rows.signal
        if self.setting.task == "multiclass":
            y = (signal + self.generator.gumbel(size=signal.shape)).argmax(axis=1)
        elif self.classifies:
            y = (self.generator.logistic(size=len(signal)) < signal[:, 0]).astype(int)
        else:
            errors = self.generator.normal(size=len(signal))
            if self.setting.task == "skewed":
                errors = (self.generator.gamma(2, size=len(signal)) - 2) / np.sqrt(2)
            y = (100 + 10 * (signal[:, 0] + _NOISE_DEVIATION * errors)).round(3)
        return rows.frame.assign(y=y)

    def is_model_right(self, period: pd.Period, mean_prediction: float) -> bool:
        """Return whether the model's mean prediction is near the true mean outcome of a period.

        A model can be wrong in an ordinary period, as when it carries a trend too far. The mean is
        that of the last class's probability, or of the number.
        """
        signal = self.periods[period].signal
        if not self.classifies:
            true_mean = 100 + 10 * signal.mean()
            return bool(
                abs(true_mean - mean_prediction) < _LEAST_ERROR * 10 * self.target_deviation
            )
        probabilities = expit(signal) if signal.shape[1] == 1 else softmax(signal, axis=1)
        return bool(abs(probabilities[:, -1].mean() / mean_prediction - 1) < _LEAST_ERROR)

    @property
    def target_deviation(self) -> float:
        """Return the standard deviation of a regression's target, on the scale of the signal."""
        return float(np.hypot(self.development.signal.std(), _NOISE_DEVIATION))

    def has_seen_season(self, period: pd.Period) -> bool:
        """Return whether development has every calendar month of a period."""
        months = pd.date_range(period.start_time, period.end_time, freq="MS").month
        return bool(months.isin(self.development.frame.when.dt.month).all())

    @property
    def config(self) -> dict[str, Any]:
        """Return the config that audits development, but for its rows."""
        setting = self.setting
        model = {"type": "linear"} if setting.model == "linear" else undated.BOOSTED
        config = {
            "seed": setting.seed,
            "data": {"target": "y", "date": "when"},
            "periods": {"every": setting.table.every},
            "models": {"m": model},
        }
        if setting.split == "time":
            config["split"] = {"method": "time", "column": "when"}
        return config


def settings(draws: int, seed: int) -> list[Setting]:
    """Return `draws` settings for each table and each length of development that it allows."""
    generator = np.random.default_rng([seed, 2])
    drawn = []
    for _ in range(draws):
        for table in TABLES:
            for months in DEVELOPMENT_MONTHS:
                if months >= table.months:
                    continue
                setting = Setting(
                    table=table,
                    months=months,
                    task=str(generator.choice(_TASKS)),
                    split=str(generator.choice(["random", "time"])),
                    model=str(generator.choice(["linear", "boosted"])),
                    seed=int(generator.integers(2**30)),
                )
                drawn.append(setting)
    return drawn


def make(setting: Setting, folder: Path) -> World:
    """Return a setting's world. `folder` holds the public data files."""
    generator = np.random.default_rng(setting.seed)
    frame, end_of_development = _draw_stretch(setting, folder, generator)
    features = frame.drop(columns="when")
    drivers = _choose_drivers(features, frame.when, generator)
    is_linear = setting.model == "linear"
    outputs = 3 if setting.task == "multiclass" else 1
    signal = np.column_stack(
        [
            undated.signal_of(features, drivers, is_linear, generator, output)
            for output in range(outputs)
        ]
    )
    period_of_row = frame.when.dt.to_period(setting.table.every[0].upper())
    if setting.task == "binary":
        rows_a_period = len(frame) / period_of_row.nunique()
        rate = generator.uniform(max(_LEAST_EVENT_RATE, _FEWEST_EVENTS / rows_a_period), 0.35)
        signal += shift_to_rate(signal, rate)

    rows = Rows(frame, signal)
    is_later = (frame.when >= end_of_development).to_numpy()
    periods = {}
    for period in period_of_row[is_later].unique()[:_MONITORED_PERIODS]:
        positions = np.flatnonzero(period_of_row == period)
        if len(positions) >= _FEWEST_ROWS:
            periods[period] = rows.take(positions)
    return World(setting, rows.take(np.flatnonzero(~is_later)), periods, drivers, generator)


def shift_to_rate(log_odds: np.ndarray, rate: float) -> float:
    """Return what must be added to these log-odds for the event to have this mean probability."""
    return float(brentq(lambda shift: expit(log_odds + shift).mean() - rate, -99, 99))


def _draw_stretch(
    setting: Setting, folder: Path, generator: np.random.Generator
) -> tuple[pd.DataFrame, pd.Timestamp]:
    """Return the rows of development and of the time after it, and the day that divides them.

    In a long table, development starts in a random quarter.
    """
    table = setting.table
    spare_quarters = max(table.months - setting.months - _MOST_MONITORED_MONTHS, 0) // 3
    skipped_months = 3 * int(generator.integers(spare_quarters + 1))
    start = pd.Timestamp(table.first) + pd.DateOffset(months=skipped_months)
    end_of_development = start + pd.DateOffset(months=setting.months)
    end = end_of_development + pd.DateOffset(months=_MOST_MONITORED_MONTHS)
    frame = table.frame(folder)
    stretch = frame[frame.when.between(start, end, "left")]
    return stretch.reset_index(drop=True), end_of_development


def _choose_drivers(
    features: pd.DataFrame, dates: pd.Series, generator: np.random.Generator
) -> list[str]:
    """Return the features that make up the signal, at random, with a varied number first.

    A year or a running date is no driver, since no model could learn its effect in later years.
    The first driver, which most faults edit, differs between the rows of one day.
    """
    numbers = features.select_dtypes("number")
    is_running = numbers.corrwith(dates.astype("int64"), method="spearman").abs() > 0.8
    candidates = features.drop(columns=numbers.columns[is_running])
    usable = [
        name
        for name in generator.permutation(candidates.columns).tolist()
        if candidates[name].value_counts(normalize=True, dropna=False).max() < 0.9
        and (undated.is_number(candidates[name]) or candidates[name].nunique() <= 12)
    ]
    first = next(
        name
        for name in usable
        if undated.is_number(candidates[name])
        and candidates[name].nunique() > 20
        and candidates[name].value_counts(normalize=True).max() < 0.5
        and candidates[name].notna().mean() > 0.5
        and candidates[name].groupby(dates.dt.floor("D")).nunique().max() > 1
    )
    others = [name for name in usable if name != first]
    return [first, *others[:4]]

"""Audits a world's development, and has a monitor judge its periods, with and without faults.

A *trial* is one file of consecutive periods, monitored without any earlier history.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import xaudit
from benchmarks.months import world as worlds
from benchmarks.months.faults import FAULTS, Fault
from benchmarks.months.world import Setting, World
from benchmarks.verdicts.cases import CHEAPEST_EXPLAINER, Alarm


class Trial(NamedTuple):
    """Some consecutive periods of a world, and the fault that was planted in them, if any."""

    periods: list[pd.Period]
    frame: pd.DataFrame
    fault: Fault | None = None
    size: str = "ordinary"  # With a fault, it is "gross" or "subtle".


@dataclass(frozen=True)
class Outcome:
    """What a monitor said about one ordinary period, or about all the periods of one fault."""

    setting: Setting
    period: pd.Period  # The first one.
    has_seen_season: bool
    alarms: list[Alarm]
    fault: Fault | None = None
    size: str = "ordinary"
    # This is false for an ordinary period in which the model is truly far off, so that an alarm
    # there is no false one.
    is_model_right: bool = True

    def __str__(self) -> str:
        label = f"{self.size} {self.fault.name}" if self.fault else self.size
        season = "" if self.has_seen_season else " (new season)"
        if not self.is_model_right:
            season += " (the model is wrong)"
        return f"{label} in {self.period}{season}: {self.setting}"

    @property
    def fails(self) -> bool:
        """Return whether any alarm is a failure."""
        return any(alarm.status == "fail" for alarm in self.alarms)

    @property
    def is_raised(self) -> bool:
        """Return whether a check that suits the fault has raised an alarm."""
        assert self.fault is not None
        return any(alarm.check in self.fault.checks for alarm in self.alarms)

    @property
    def is_right(self) -> bool:
        """Return whether an ordinary period passed, or a fault got the status that it should."""
        if self.fault is None:
            return not self.alarms
        if self.size == "subtle":
            return self.is_raised
        if not self.fault.can_fail:
            return self.is_raised and not self.fails
        failed_checks = {alarm.check for alarm in self.alarms if alarm.status == "fail"}
        return not failed_checks.isdisjoint(self.fault.checks)


def trials_of(world: World, faults: int) -> Iterator[Trial]:
    """Yield a world's ordinary periods as one trial, and then `faults` trials drawn at random."""
    periods = list(world.periods)
    if not periods:
        return
    yield Trial(periods, pd.concat([world.labelled(rows) for rows in world.periods.values()]))
    possible = [
        (fault, size)
        for fault in FAULTS
        for size, amounts in fault.amounts.items()
        if len(amounts) <= len(periods)
    ]
    for position in world.generator.permutation(len(possible))[:faults]:
        fault, size = possible[position]
        amounts = fault.amounts[size]
        first = world.generator.integers(len(periods) - len(amounts) + 1)
        spoilt = periods[first : first + len(amounts)]
        frames = [
            fault.plant(world, world.periods[period], amount)
            for period, amount in zip(spoilt, amounts)
        ]
        yield Trial(spoilt, pd.concat(frames), fault, size)


def outcomes_of(world: World, trial: Trial, alarms: list[list[Alarm]]) -> Iterator[Outcome]:
    """Yield the outcomes of a trial, given each of its periods' alarms."""
    if trial.fault is None:
        for period, in_period in zip(trial.periods, alarms, strict=True):
            yield Outcome(world.setting, period, world.has_seen_season(period), in_period)
        return
    first = trial.periods[0]
    in_any_period = [alarm for in_period in alarms for alarm in in_period]
    has_seen_season = world.has_seen_season(first)
    yield Outcome(world.setting, first, has_seen_season, in_any_period, trial.fault, trial.size)


def audit(world: World, development: pd.DataFrame, folder: Path) -> xaudit.Run:
    """Audit a world's labelled development rows, and write the run into `folder`."""
    return xaudit.run(
        world.config,
        data=development,
        out=folder / "audit",
        cache=folder / "cache",
        only=CHEAPEST_EXPLAINER,
        jobs=1,
    )


def monitor(setting: Setting, data_folder: Path, faults: int) -> list[Outcome]:
    """Return what xaudit says about a world's ordinary periods, and about `faults` faults."""
    world = worlds.make(setting, data_folder)
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        audited = audit(world, world.labelled(world.development), folder)
        for number, trial in enumerate(trials_of(world, faults)):
            rows = trial.frame.set_index(np.arange(len(trial.frame)))
            run = xaudit.monitor(audited, rows, out=folder / str(number) / "run", jobs=1)
            periods = run.results["models"]["m"]["periods"]
            said = outcomes_of(world, trial, [_alarms_in(period) for period in periods])
            for outcome, period in zip(said, periods):
                is_right = bool(trial.fault) or world.is_model_right(
                    outcome.period, period["predicted"]
                )
                outcomes.append(replace(outcome, is_model_right=is_right))
    return outcomes


def _alarms_in(period: dict[str, Any]) -> list[Alarm]:
    """Return the findings of a stored period that count."""
    return [
        Alarm(finding["check"], finding["status"], finding["summary"])
        for finding in period["findings"]
        if finding["status"] in ("warn", "fail") and not finding["advisory"]
    ]

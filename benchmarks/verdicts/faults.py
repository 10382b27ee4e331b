"""The faults that are planted. Each one edits a sound world, by a gross or a subtle amount.

A fault is a function of a world and an amount. Its decorator lists it in `FAULTS`, under the
function's name, with the checks that ought to raise it. "The driver" is the world's strongest one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.verdicts.world import (
    CLASSIFICATIONS,
    REGRESSIONS,
    TASKS,
    TWO_CLASSES,
    World,
    standardised,
)

_Plant = Callable[[World, Any], None]
_ONE_OUTPUT = ("binary", *REGRESSIONS)
# A rare event has too few rows in the test to show some faults.
_NOT_RARE = ("binary", "multiclass", *REGRESSIONS)


@dataclass(frozen=True)
class Fault:
    """A way to spoil a world, and what an audit ought to say about it."""

    name: str
    checks: tuple[str, ...]  # A finding of any of these checks is right. The first is the best.
    amounts: dict[str, Any]  # What `plant` is given, for the sizes "gross" and "subtle".
    tasks: tuple[str, ...]  # The tasks and models in which it can be planted.
    models: tuple[str, ...]
    plant: _Plant


FAULTS: list[Fault] = []


def _fault(
    *checks: str,
    gross: Any,
    subtle: Any,
    tasks: tuple[str, ...] = TASKS,
    models: tuple[str, ...] = ("linear", "boosted"),
) -> Callable[[_Plant], _Plant]:
    """Return a decorator that adds a function to `FAULTS`."""

    def register(plant: _Plant) -> _Plant:
        name = plant.__name__.replace("_", " ")
        amounts = {"gross": gross, "subtle": subtle}
        FAULTS.append(Fault(name, checks, amounts, tasks, models, plant))
        return plant

    return register


def _driver(world: World) -> pd.Series:
    """Return the values of the strongest driver."""
    return world.frame[world.drivers[0]].astype(float)


def _set_driver_in_test(world: World, values: Any, share: float = 1) -> None:
    """Give the driver these values in a share of the test rows."""
    changed = world.in_test & world.random_rows(share)
    world.frame[world.drivers[0]] = _driver(world).mask(changed, values)


def _ranks(values: Any) -> np.ndarray:
    """Return each value's rank, between 0 and 1."""
    return pd.Series(np.asarray(values)).rank(pct=True, method="first").to_numpy()


def _take_rows(world: World, positions: np.ndarray) -> None:
    """Replace the features and the target by those of the rows at `positions`."""
    world.frame = world.frame.iloc[positions].reset_index(drop=True)
    world.y = world.y[positions]


@_fault("leakage", gross=0.02, subtle=0.25)
def noisy_copy_of_the_target(world: World, noise: float) -> None:
    """Add the target as a feature, with `noise` in classes or in standard deviations."""
    unit = 1 if world.classifies else world.y.std()
    errors = unit * noise * world.generator.normal(size=world.rows)
    world.frame["extra"] = (world.y + errors).round(4)


@_fault("leakage", gross=0.02, subtle=0.25, tasks=REGRESSIONS)
def leak_into_a_skewed_target(world: World, noise: float) -> None:
    """Add a noisy copy of the target, and then skew the target, which weakens their correlation."""
    noisy_copy_of_the_target(world, noise)
    world.y = np.exp(2 * standardised(pd.Series(world.y)))


@_fault("leakage", gross=1, subtle=0.3, tasks=TWO_CLASSES)
def field_filled_after_the_event(world: World, share: float) -> None:
    """Add a feature that has a value for a share of the events, and for no other row."""
    amounts = pd.Series(world.generator.lognormal(5, 1, world.rows).round(2))
    world.frame["extra"] = amounts.where((world.y == 1) & world.random_rows(share))


@_fault("leakage", gross=False, subtle=True, tasks=REGRESSIONS)
def parts_of_the_target(world: World, on_log_scale: bool) -> None:
    """Add two features whose sum is the target, or its logarithm."""
    world.frame["part"] = (world.y.std() * world.generator.normal(0, 2, world.rows)).round(3)
    world.frame["rest"] = (world.y - world.frame.part).round(3)
    if on_log_scale:
        world.y = np.exp(standardised(pd.Series(world.y)))


@_fault("overlap", gross=0.5, subtle=0.12)
def training_rows_in_the_test(world: World, share: float) -> None:
    """Replace a share of the test rows by copies of training rows."""
    positions = np.arange(world.rows)
    replaced = world.in_test & world.random_rows(share)
    training = np.flatnonzero(~world.in_test)
    positions[replaced] = world.generator.choice(training, replaced.sum(), replace=False)
    _take_rows(world, positions)


@_fault("overlap", gross=1, subtle=0.15, tasks=_NOT_RARE)
def rows_repeated_before_the_split(world: World, share: float) -> None:
    """Repeat a share of the rows, and leave the split to xaudit."""
    repeated = np.flatnonzero(world.random_rows(share))
    _take_rows(world, np.concatenate([np.arange(world.rows), repeated]))
    world.in_test = np.zeros(world.rows, bool)


@_fault("drift", gross=2, subtle=0.6)
def shifted_input(world: World, deviations: float) -> None:
    """Raise the driver in the test by some standard deviations."""
    _set_driver_in_test(world, _driver(world) + deviations * _driver(world).std())


@_fault("drift", gross=1000, subtle=2.2)
def changed_unit(world: World, factor: float) -> None:
    """Multiply the driver in the test."""
    _set_driver_in_test(world, _driver(world) * factor)


@_fault("drift", "data_quality", gross=1, subtle=0.35)
def input_stuck_at_one_value(world: World, share: float) -> None:
    """Set the driver to its minimum in a share of the test rows."""
    _set_driver_in_test(world, _driver(world).min(), share)


@_fault("drift", "data_quality", gross=1, subtle=0.12)
def input_gone_missing(world: World, share: float) -> None:
    """Empty the driver in a share of the test rows."""
    _set_driver_in_test(world, np.nan, share)


@_fault("drift", gross=2, subtle=0.7)
def riskier_population(world: World, tilt: float) -> None:
    """Draw the test rows with a preference for a high signal."""
    # The factor gives the ranks a variance of 1.
    preference = tilt * np.sqrt(12) * _ranks(world.signal[:, 0])
    world.in_test = _ranks(preference + world.generator.gumbel(size=world.rows)) > 0.8


def _branch_names(codes: np.ndarray) -> list[str]:
    return [f"b{code:02}" for code in codes]


def _add_branches(world: World, branches: int) -> None:
    """Add the text feature `branch`, in which later levels raise the signal."""
    codes = world.generator.integers(branches, size=world.rows)
    world.signal[:, 0] += standardised(pd.Series(codes))
    world.frame["branch"] = _branch_names(codes)
    world.draw_target()


@_fault("drift", gross=1, subtle=0.4)
def shift_among_many_levels(world: World, share: float) -> None:
    """Move a share of the test rows into the last 10 of 40 branches."""
    _add_branches(world, 40)
    last_branches = pd.Series(_branch_names(world.generator.integers(30, 40, world.rows)))
    moved = world.in_test & world.random_rows(share)
    world.frame["branch"] = world.frame.branch.mask(moved, last_branches)


@_fault("data_quality", gross=1, subtle=0.12)
def renamed_levels(world: World, share: float) -> None:
    """Give a share of the test rows a new spelling of their branch."""
    _add_branches(world, 5)
    renamed = world.in_test & world.random_rows(share)
    world.frame["branch"] = world.frame.branch.mask(renamed, world.frame.branch + "_new")


@_fault("data_quality", gross=0.15, subtle=0.01)
def marker_in_a_feature(world: World, share: float) -> None:
    """Write a marker for missing, such as -999, into a share of the driver's values."""
    marked = world.random_rows(share)
    marker = world.generator.choice([-999, -200, -9999])
    world.frame[world.drivers[0]] = _driver(world).mask(marked, marker)


@_fault("data_quality", gross=0.1, subtle=0.005, tasks=REGRESSIONS)
def marker_in_the_target(world: World, share: float) -> None:
    """Write a marker for missing into a share of the target's values."""
    marked = world.random_rows(share)
    marker = world.generator.choice([-999, -200, 9999])
    world.y = np.where(marked, marker, world.y)


@_fault("data_quality", gross=0.3, subtle=0.04)
def labels_lost(world: World, share: float) -> None:
    """Empty the target in a share of the rows."""
    world.y = np.where(world.random_rows(share), np.nan, world.y)


@_fault("calibration", gross=2, subtle=0.7, tasks=CLASSIFICATIONS)
def changed_event_rate(world: World, log_odds: float) -> None:
    """Raise the first output's log-odds in the test."""
    world.signal[world.in_test, 0] += log_odds
    world.draw_target()


@_fault("calibration", gross="balanced", subtle={"1": 2.5}, tasks=TWO_CLASSES, models=("linear",))
def class_weights_left_in(world: World, weights: Any) -> None:
    """Fit with class weights, which inflate the event's probabilities."""
    if world.task == "binary":
        # Balancing even classes would change nothing, so the event is made rarer.
        world.signal -= 1.5
        world.draw_target()
    world.config["models"] = {"m": {"type": "linear", "params": {"class_weight": weights}}}


@_fault("calibration", gross=0.6, subtle=0.25, tasks=REGRESSIONS)
def biased_forecast(world: World, deviations: float) -> None:
    """Raise the target in the test by some standard deviations."""
    world.y = np.where(world.in_test, world.y + deviations * world.y.std(), world.y)


@_fault("calibration", gross=0.3, subtle=0.6, tasks=_NOT_RARE)
def predictions_too_extreme(world: World, slope: float) -> None:
    """Shrink the signal in the test towards its mean."""
    mean = world.signal.mean(axis=0)
    world.signal[world.in_test] = mean + slope * (world.signal[world.in_test] - mean)
    world.draw_target()


@_fault("overfit", gross="tree", subtle="lightgbm", tasks=_NOT_RARE)
def memorised_noise(world: World, model_type: str) -> None:
    """Add ten features of noise, and fit a model that is flexible enough to learn them."""
    for number in range(10):
        world.frame[f"noise_{number}"] = world.generator.normal(size=world.rows).round(3)
    model: dict[str, Any] = {"type": model_type}
    if model_type == "lightgbm":
        leaves = world.rows // 100
        model["params"] = {"n_estimators": 100, "learning_rate": 0.3, "num_leaves": leaves}
    world.config["models"] = {"m": model}


@_fault("baseline", gross=1, subtle=0.9, tasks=_NOT_RARE)
def labels_on_the_wrong_rows(world: World, share: float) -> None:
    """Shuffle the target among a share of the rows."""
    shuffled = world.random_rows(share)
    world.y[shuffled] = world.generator.permutation(world.y[shuffled])


@_fault("baseline", gross=3, subtle=15, tasks=_NOT_RARE, models=("linear",))
def beaten_by_a_simpler_model(world: World, trees: int) -> None:
    """Audit a few stumps, beside the linear model that is right for the data."""
    stumps = {"type": "lightgbm", "params": {"n_estimators": trees, "num_leaves": 2}}
    world.config["models"] = {"m": stumps, "simple": {"type": "linear"}}


@_fault("weak_segment", gross=3, subtle=1.5, tasks=_ONE_OUTPUT)
def segment_that_changed(world: World, shift: float) -> None:
    """Raise the signal for the test rows of one branch in five."""
    world.frame["branch"] = world.generator.choice(list("pqrst"), world.rows)
    world.signal[world.in_test & (world.frame.branch == "q")] += shift
    world.draw_target()


@_fault("weak_segment", gross=4, subtle=2, tasks=_ONE_OUTPUT, models=("linear",))
def missed_interaction(world: World, shift: float) -> None:
    """Add two features that matter only together, which a linear model cannot learn."""
    world.frame["branch"] = world.generator.choice(list("pq"), world.rows)
    world.frame["extra"] = world.generator.normal(size=world.rows).round(3)
    both_or_neither = (world.frame.branch == "q") == (world.frame.extra > 0)
    world.signal[:, 0] += shift * (both_or_neither - 0.5)
    world.draw_target()


def _disadvantage(world: World, in_group: np.ndarray, ratio: float) -> None:
    """Add a feature by which the true model favours a group `ratio` times as often as the rest.

    A signal under 0 gives the favourable decision. The feature is noise, plus a handicap for the
    group's rows.
    """
    noise = world.generator.normal(size=world.rows)
    world.signal[:, 0] += noise
    favoured_share = ratio * np.mean(world.signal[~in_group, 0] < 0)
    handicap = np.where(in_group, -np.quantile(world.signal[in_group, 0], favoured_share), 0)
    world.signal[:, 0] += handicap
    world.frame["extra"] = (noise + handicap).round(3)
    world.draw_target()


@_fault("fairness", gross=0.4, subtle=0.72, tasks=("binary",))
def group_selected_less(world: World, ratio: float) -> None:
    """Disadvantage one of two groups."""
    in_group = world.random_rows(0.4)
    world.frame["trait"] = np.where(in_group, "B", "A")
    _disadvantage(world, in_group, ratio)


@_fault("fairness", gross=0.15, subtle=0.45, tasks=("binary",))
def small_group_among_many(world: World, ratio: float) -> None:
    """Disadvantage the smallest of fifteen groups, which has 5% of the rows."""
    groups = [f"g{number:02}" for number in range(15)]
    shares = np.append(np.full(14, 0.95 / 14), 0.05)
    world.frame["trait"] = world.generator.choice(groups, world.rows, p=shares)
    _disadvantage(world, (world.frame.trait == groups[-1]).to_numpy(), ratio)


@_fault("fairness", gross=1.5, subtle=0.3, tasks=_ONE_OUTPUT)
def protected_input(world: World, effect: float) -> None:
    """Let the protected trait move the signal, and hand it to the model."""
    world.signal[:, 0] += effect * (world.frame.trait == "A")
    world.config["data"]["drop"] = []
    world.draw_target()


@_fault("fairness", gross=0, subtle=0.08)
def proxy_for_a_protected_trait(world: World, shuffled_share: float) -> None:
    """Add a feature that repeats the protected trait, except in a share of the rows."""
    shuffled = pd.Series(world.generator.permutation(world.frame.trait.to_numpy()))
    proxy = world.frame.trait.mask(world.random_rows(shuffled_share), shuffled)
    world.frame["branch"] = "office " + proxy


@_fault("monotone", gross=(0, 1), subtle=(0.7, 0.85), tasks=_ONE_OUTPUT, models=("boosted",))
def against_the_declared_direction(world: World, dip: tuple[float, float]) -> None:
    """Declare a feature as increasing, whose effect rises up to the `dip` and falls within it."""
    start, end = dip
    values = world.generator.random(world.rows).round(3)
    rise = 3 * np.minimum(values, start)
    fall = np.clip((values - start) / (end - start), 0, 1)
    world.frame["extra"] = values
    world.signal[:, 0] += rise - fall - 1
    world.config["checks"]["monotone"] = {"extra": "increasing"}
    world.draw_target()

"""Which changes to a row are allowed, and what they cost. Every search keeps to these rules.

A counterfactual changes some features of a row so that its prediction reaches a goal. Each changed
feature costs the distance that it moves (in standard deviations, or 1 for another level), plus a
fixed charge. A new value must keep to the config's constraints, and is never a missing value.
A number moves by at least a *step*, and the changed row keeps the relations between columns that
`combinations.py` and `bands.py` learn.

New numbers have the data's own decimals from the start, so that what is printed is what was scored.
They are whole multiples of a tick, which is one unit of the last decimal, such as a cent.

A feature is given by its column in the encoded rows, where a level is its code and NaN is missing.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays, seeds
from xaudit.core.arrays import first_tick
from xaudit.core.memo import Memo
from xaudit.data.parsing.user_values import parse_value
from xaudit.explainers.counterfactuals import bands
from xaudit.explainers.counterfactuals.bands import Band
from xaudit.explainers.counterfactuals.combinations import Combinations
from xaudit.explainers.counterfactuals.domains import EVERYTHING, Domains
from xaudit.explainers.counterfactuals.goal import goal_for
from xaudit.explainers.counterfactuals.records import (
    Counterfactual,
    CounterfactualSettings,
    SearchSettings,
    Status,
)
from xaudit.models import probing

Changes = dict[int, float]  # the new value of each changed column

_USUAL_DISTANCE_ROWS = 20  # The usual distance to the data is the median for this many test rows.
_REAL_ROW_CELLS = 2**19  # The sample of training rows has at most this many values in all.
_MAX_SCORED_REAL_ROWS = 5000
# A number with this few values, each in this many rows on average, is a code or a count.
_MOST_FEW_VALUES = 25
_ROWS_PER_FEW_VALUE = 10
_QUARTILE_RANGE_IN_SDS = 1.349  # for a normal distribution
_SIGN_OF_DIRECTION = {"increase": 1, "decrease": -1}
_USUAL_CHANGE = 0.5  # a regression's default goal, in standard deviations of the target


@dataclass(frozen=True)
class Answer:
    """The result of a search for one row."""

    changes: Changes | None  # None if no change was found, and empty if the row needs none
    proven: bool = False  # whether it is proven that no change is cheaper, or that none exists
    lower_bound: float | None = None  # No change that meets the goal costs less, if this is known.
    steps_used: int = 0  # in steps of the search in trees, or the equivalent in time


class SearchSpace:
    """What the searches for all rows of one model share: the constraints and the training data."""

    def __init__(
        self, subject: ModelUnderAudit, settings: CounterfactualSettings, adverse: int | None = None
    ) -> None:
        """Take the position of the unfavourable class as `adverse`, if the config names one."""
        self.subject = subject
        self.schema = subject.data
        self.settings = settings
        self.adverse = adverse
        self.cache = Memo()  # A search may keep here what holds for every row.

        # These are the sorted, distinct values of each column that is not derived from others.
        self.training_values = {
            column: subject.fitted.distribution(column).values for column in self.schema.free
        }
        self.mutable: list[int] = []  # the columns that may change
        for column, values in self.training_values.items():
            if len(values) and self.schema.names[column] not in settings.immutable:
                self.mutable.append(column)
        self.discrete = self._discrete_columns()  # These can only take one of the training values.

        self.declared = settings.declared if isinstance(settings, SearchSettings) else {}
        self.combinations = Combinations(subject.fitted, self.schema.free, self.discrete)

        # This sample of the training rows shows what real rows look like. It is unweighted.
        max_rows = _REAL_ROW_CELLS // subject.fitted.X.shape[1]
        sampled = seeds.sample(len(subject.fitted), max_rows, subject.seed, "real rows")
        self.real_rows = replace(subject.fitted.take(sampled), weights=np.ones(len(sampled)))

    def distance_to_data(self, x: np.ndarray) -> float:
        """Return the distance from the row `x` [column] to the nearest of `real_rows`."""
        return float(self.subject.distance.between(x, self.real_rows.X).min())

    def usual_distance(self) -> float:
        """Return the median `distance_to_data` of test rows, to compare a counterfactual's with."""
        rows = self.subject.sampled_test(_USUAL_DISTANCE_ROWS, "usual distance")
        return float(np.median([self.distance_to_data(x) for x in rows.X]))

    @cached_property
    def real_predictions(self) -> np.ndarray:
        """Return the predictions [row, output] for `real_rows`, or for the first few thousand."""
        return self.subject.predictor.predict(self.real_rows.X[:_MAX_SCORED_REAL_ROWS])

    @cached_property
    def bands(self) -> list[Band]:
        """Return the tight relations between the training rows' numbers."""
        numbers = [
            column for column in self.schema.free if not self.schema.columns[column].has_levels
        ]
        return bands.learn(self.subject.fitted, numbers, self.subject.seed)

    def step(self, column: int) -> float:
        """Return the least change of a column. Any change of a discrete one means something."""
        return self.cache(("step", column), lambda: self._step(column))

    def usual_change(self, prediction: float) -> float:
        """Return a regression's default goal for a row: a change towards the average prediction."""
        training = self.subject.fitted
        average = np.average(self.subject.fitted_predictions[:, 0], weights=training.weights)
        # Counts vary far more than their predictions can, so that half their spread is out of
        # reach.
        size = min(
            _USUAL_CHANGE * arrays.weighted_sd(training.y, training.weights),
            arrays.weighted_sd(self.subject.fitted_predictions[:, 0], training.weights),
        )
        return float(size if prediction < average else -size)

    def _step(self, column: int) -> float:
        if column in self.discrete:
            return 0
        spread = self.subject.distance.spreads[column]
        # A few huge values inflate the standard deviation, and leave the quartiles alone.
        low, high = self.subject.fitted.distribution(column).quantiles(np.array([0.25, 0.75]))
        return float(
            self.settings.min_step * min(spread, (high - low) / _QUARTILE_RANGE_IN_SDS or spread)
        )

    def _discrete_columns(self) -> set[int]:
        """Return the columns that have levels or few values, or that the model reads as codes."""
        subject = self.subject
        most_values = min(_MOST_FEW_VALUES, len(subject.fitted) // _ROWS_PER_FEW_VALUE)
        columns = set()
        for column, values in self.training_values.items():
            feature = self.schema.columns[column]
            # Bounds may allow values that the training rows lack.
            has_few = len(values) <= most_values and feature.name not in self.settings.bounds
            if feature.has_levels or (has_few and self.settings.keep_relations):
                columns.add(column)
        if subject.model and subject.model.takes_frames:
            columns |= probing.features_taken_as_codes(
                self.schema,
                subject.predictor.predict_exactly,
                subject.fitted.X[0],
                self.training_values,
            )
        return columns


class SearchProblem:
    """The search for one row's counterfactual: its goal, its allowed changes and their costs.

    Methods that take `constrained=False` ignore the config's `immutable`, `bounds` and `direction`,
    and allow anything within the training range.

    A proof divides the problem into *parts*, in each of which some columns have narrower `domains`.
    A column whose domain lacks the row's own value must change.
    """

    def __init__(self, space: SearchSpace, row: int) -> None:
        """Take the row's position in the test set."""
        subject = space.subject
        self.space = space
        self.predictor = subject.predictor
        self.row = row
        self.x = subject.test.X[row]  # [column]
        self.prediction = subject.predictions[row]  # [output]
        usual_change = 0 if space.schema.classes else space.usual_change(self.prediction[0])
        self.goal = goal_for(
            space.schema,
            space.settings,
            self.prediction,
            subject.threshold,
            space.adverse,
            usual_change,
        )
        self.mutable = space.mutable
        self.domains: Domains = {}
        relations = space.bands if space.settings.keep_relations else []
        self._bands = [band.around(self.x) for band in relations]

    @property
    def already_met(self) -> bool:
        """Return whether the row meets its goal without any change."""
        return bool(self.goal.met(self.prediction))

    def with_fixed(self, fixed_column: int) -> "SearchProblem":
        """Return the same problem with one more column that may not change."""
        narrower = copy.copy(self)
        narrower.mutable = [column for column in self.mutable if column != fixed_column]
        return narrower

    def harder_by(self, margin: float) -> "SearchProblem":
        """Return the same problem with a goal that is harder by this margin."""
        harder = copy.copy(self)
        harder.goal = self.goal.harder_by(margin)
        return harder

    def must_change(self, column: int) -> bool:
        """Return whether this part of the problem rules out the row's own value of a column."""
        return self.x[column] not in self.domains.get(column, EVERYTHING)

    def keeps_relations(self, X: np.ndarray) -> np.ndarray:
        """Return for each changed row [row, column] whether it keeps the relations of columns."""
        keeps = np.ones(len(X), bool)
        for band in self._bands:
            keeps &= band.excess(X) == 0
        if self.space.settings.keep_relations and keeps.any():
            within_bands = np.flatnonzero(keeps)
            for _, _, is_broken in self.space.combinations.broken(self.x, X[within_bands]):
                keeps[within_bands[is_broken]] = False
        return keeps

    def ways_out(self, changes: Changes) -> list["SearchProblem"] | None:
        """Return parts that hold all valid changes and not these, or None if these are valid."""
        restrictions = self._ways_out(self.edited(changes))
        if restrictions is None:
            return None
        parts = []
        for domains in restrictions:
            part = copy.copy(self)
            part.domains = self.domains | {
                column: domain & self.domains.get(column, EVERYTHING)
                for column, domain in domains.items()
            }
            if all(column in self.mutable for column in domains if part.must_change(column)):
                parts.append(part)
        return parts

    def repairs(self, changes: Changes) -> Iterator[Changes]:
        """Yield valid changes that come from these by moving one number back into a band."""
        x = self.edited(changes)
        band = self._broken_band(x)
        for column in band.columns if band else ():
            assert band is not None
            ticks_per_unit = self.ticks_per_unit(column)
            tick = np.floor(band.value_for(x, column, float(band.excess(x))) * ticks_per_unit)
            for value in value_of_tick(np.array([tick, tick + 1]), ticks_per_unit).tolist():
                if self.is_confirmed(changes | {column: value}):
                    yield changes | {column: value}

    def _broken_band(self, x: np.ndarray) -> Band | None:
        return next((band for band in self._bands if band.excess(x)), None)

    def _ways_out(self, x: np.ndarray) -> Iterator[Domains] | None:
        """Return the ways out of the first relation that `x` breaks, or None if it breaks none."""
        if not self.space.settings.keep_relations:
            return None
        for state, column, _ in self.space.combinations.broken(self.x, x[None]):
            return self.space.combinations.ways_out(self.x, state, column)
        band = self._broken_band(x)
        return band.ways_out(self.x, x, self.mutable) if band else None

    def limits(self, column: int, constrained: bool = True) -> tuple[float, float]:
        """Return the lowest and the highest new value of a column.

        If the column may move in only one direction, and the row's value is missing, one limit is
        NaN. No value is then allowed.
        """
        low, high = self.space.training_values[column][[0, -1]]
        if not constrained:
            return low, high
        feature = self.space.schema.columns[column]
        settings = self.space.settings
        if feature.name in settings.bounds:
            low, high = (parse_value(feature, text) for text in settings.bounds[feature.name])
        directions = {_SIGN_OF_DIRECTION.get(settings.direction.get(feature.name, ""))}
        if not self.goal.is_lead:  # A step must help by the direction that the user has declared.
            wanted = 1 if self.prediction[0] < self.goal.low else -1
            directions.add(wanted * self.space.declared.get(feature.name, 0))
        if 1 in directions:
            low = np.maximum(low, self.x[column])
        if -1 in directions:
            high = np.minimum(high, self.x[column])
        domain = self.domains.get(column, EVERYTHING)
        return np.maximum(low, domain.low), np.minimum(high, domain.high)

    def sides(self, column: int, constrained: bool = True) -> list[tuple[float, float]]:
        """Return the ranges of a number's new values: above its own, and then below it.

        A missing value has a single range. A range may be empty.
        """
        low, high = self.limits(column, constrained)
        value = self.x[column]
        if np.isnan(value):
            return [(low, high)]
        step = self.space.step(column) if constrained else 0
        above = max(value + step, np.nextafter(value, np.inf))
        below = min(value - step, np.nextafter(value, -np.inf))
        return [(np.maximum(above, low), high), (low, np.minimum(below, high))]

    def ticks_per_unit(self, column: int) -> float:
        """Return how many allowed numbers there are in one unit, such as 100 for two decimals."""
        return 10.0 ** self.space.schema.columns[column].decimals

    def allowed_values(
        self, column: int, values: np.ndarray, constrained: bool = True
    ) -> np.ndarray:
        """Return those of `values` that the column may change to, sorted and without repeats."""
        training_values = self.space.training_values.get(column, np.empty(0))
        is_fixed = constrained and column not in self.mutable
        if is_fixed or not len(training_values):
            return np.empty(0)
        if column in self.space.discrete:
            values = np.intersect1d(values, training_values)
        is_allowed = np.zeros(len(values), bool)
        for low, high in self.sides(column, constrained):
            is_allowed |= (low <= values) & (values <= high)
        if column in self.domains:
            is_allowed &= self.domains[column].contains(values)
        return np.unique(values[is_allowed])

    def allowed_when_rounded(self, column: int, values: np.ndarray) -> np.ndarray:
        """Return the `allowed_values` among these, once each is rounded to the nearest tick.

        A value within the limits stays within them: of whole numbers up to 900.7, it becomes 900.
        """
        ticks_per_unit = self.ticks_per_unit(column)
        ticks = np.round(values * ticks_per_unit)
        if len(self.space.training_values.get(column, ())):
            low, high = self.limits(column)
            first = first_tick(np.array(low), ticks_per_unit)
            last = last_tick(np.array(high), ticks_per_unit)
            nearest_inside = np.clip(ticks, first, last)
            ticks = np.where((low <= values) & (values <= high), nearest_inside, ticks)
        return self.allowed_values(column, value_of_tick(ticks, ticks_per_unit))

    def cheapest_values(
        self, column: int, edges: np.ndarray, constrained: bool = True
    ) -> np.ndarray:
        """Return the cheapest allowed value in each interval into which `edges` cut a column.

        The edges are sorted, and an interval includes its upper end, as a tree's split does. For a
        discrete column, every allowed value is returned.
        """
        training_values = self.space.training_values.get(column, np.empty(0))
        if column in self.space.discrete or not len(training_values):
            return self.allowed_values(column, training_values, constrained)

        lows, highs = np.transpose(self.sides(column, constrained))[..., None]
        just_above_edges = np.nextafter(np.append(-np.inf, edges), np.inf)
        starts = np.maximum(just_above_edges, lows)  # [side, interval]
        ends = np.minimum(np.append(edges, np.inf), highs)
        ticks_per_unit = self.ticks_per_unit(column)
        first_ticks = first_tick(starts, ticks_per_unit)
        last_ticks = last_tick(ends, ticks_per_unit)
        has_a_tick = first_ticks <= last_ticks

        origin = self.x[column]
        if np.isnan(origin):  # Every value costs the same, so the most central ones are taken.
            origin = training_values[len(training_values) // 2]
        origin_tick = np.round(origin * ticks_per_unit)
        nearest_ticks = np.clip(origin_tick, first_ticks[has_a_tick], last_ticks[has_a_tick])
        nearest = value_of_tick(nearest_ticks, ticks_per_unit)
        return self.allowed_values(column, nearest, constrained)

    def costs(self, column: int, values: np.ndarray) -> np.ndarray:
        """Return the cost of changing the column to each of these values."""
        distances = self.space.subject.distance.along(column, self.x[column], values)
        return distances + self.space.settings.change_cost

    def cost(self, changes: Changes) -> float:
        """Return the cost of all these changes together."""
        costs = [self.costs(column, np.array([value]))[0] for column, value in changes.items()]
        return float(sum(costs))

    def edited(self, changes: Changes) -> np.ndarray:
        """Return the row [column] after the changes, with its derived features recomputed."""
        x = self.x.copy()
        x[list(changes)] = list(changes.values())
        return self.predictor.derivations.refresh(x[None])[0]

    def predict_as_printed(self, changes: Changes) -> np.ndarray:
        """Return the prediction [output] of the model's own library, for the values as printed."""
        as_printed = {}
        for column, code in changes.items():
            feature = self.space.schema.columns[column]
            as_printed[column] = feature.code(feature.value(code))
        return self.predictor.predict_exactly(self.edited(as_printed)[None])[0]

    def is_confirmed(self, changes: Changes) -> bool:
        """Return whether the changes reach the goal, and keep the relations between columns."""
        return self._ways_out(self.edited(changes)) is None and self.reaches_goal(changes)

    def reaches_goal(self, changes: Changes) -> bool:
        """Return whether each change is allowed, and all meet the goal by `predict_as_printed`."""
        for column, value in changes.items():
            if not len(self.allowed_values(column, np.array([value]))):
                return False
        return bool(self.goal.met(self.predict_as_printed(changes)))

    def to_record(
        self, changes: Changes | None, status: Status, lower_bound: float | None = None
    ) -> Counterfactual:
        """Return the stored form of these changes. None means that no change was found."""
        subject = self.space.subject
        names = self.space.schema.names
        output = self.goal.output
        changed = sorted(changes or {})
        recomputed = self.predictor.derivations.affected_by(changes or {})
        held_fixed = [column for column in self.space.mutable if column not in self.mutable]
        edited = self.edited(changes or {})
        new_values = subject.values(edited)
        return Counterfactual(
            row=self.row,
            goal=self.goal.text,
            status=status,
            original=subject.values(self.x),
            original_prediction=self.prediction[output],
            changes={names[column]: new_values[names[column]] for column in changed},
            recomputed={names[column]: new_values[names[column]] for column in recomputed},
            prediction=None if changes is None else self.predict_as_printed(changes)[output],
            output=output,
            cost=None if changes is None else self.cost(changes),
            lower_bound=lower_bound,
            without=[names[column] for column in held_fixed],
            distance_to_data=None if changes is None else self.space.distance_to_data(edited),
        )


def last_tick(values: np.ndarray, ticks_per_unit: float) -> np.ndarray:
    """Return for each value the greatest whole number of ticks that is not above it."""
    return -first_tick(-values, ticks_per_unit)


def value_of_tick(ticks: np.ndarray, ticks_per_unit: float) -> np.ndarray:
    """Return the number that each count of ticks stands for, such as 1.5 for 150 cents."""
    return ticks / ticks_per_unit + 0.0  # Adding 0 turns -0.0, which would be printed, into 0.0.

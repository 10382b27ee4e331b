"""The allowed changes to a row and their cost. Every search works within this one definition.

New values have the data's own precision from the start, so what is printed is what was scored.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds
from xaudit.core.arrays import first_tick
from xaudit.core.memo import Memo
from xaudit.data.parsing.user_values import parse_value
from xaudit.explainers.counterfactuals import goal
from xaudit.explainers.counterfactuals.records import Counterfactual, CounterfactualSettings, Status
from xaudit.models import probing

Changes = dict[int, float]
_USUAL_DISTANCE_ROWS = 20
_NEIGHBOUR_CELLS = 2**19


@dataclass(frozen=True)
class Answer:
    changes: Changes | None
    proven: bool = False
    lower_bound: float | None = None


class SearchSpace:
    """What holds for all rows: the levels and ranges seen in training, and the constraints."""

    def __init__(
        self, subject: ModelUnderAudit, settings: CounterfactualSettings, adverse: int | None = None
    ) -> None:
        self.adverse = adverse
        self.subject, self.settings, self.schema = subject, settings, subject.data
        self.seen = {at: subject.fitted.distribution(at).values for at in self.schema.free}
        self.mutable = [
            at
            for at, seen in self.seen.items()
            if len(seen) and self.schema.names[at] not in settings.immutable
        ]
        fitted, self.shared = subject.fitted, Memo()
        # The features that can only take a value that was seen.
        self.listed = {at for at in self.seen if self.schema.columns[at].has_levels}
        if subject.model and subject.model.takes_frames:
            self.listed |= probing.features_taken_as_codes(
                self.schema, subject.predictor.predict_exactly, fitted.X[0], self.seen
            )
        most = _NEIGHBOUR_CELLS // fitted.X.shape[1]
        picked = seeds.sample(len(fitted), most, subject.seed, "real rows")
        self.real = replace(fitted.take(picked), weights=np.ones(len(picked)))

    def distance_to_data(self, x: np.ndarray) -> float:
        return float(self.subject.distance.between(x, self.real.X).min())

    def usual_distance(self) -> float:
        """The median for rows that really occurred, to compare a counterfactual with."""
        rows = self.subject.sampled_test(_USUAL_DISTANCE_ROWS, "usual distance")
        return float(np.median([self.distance_to_data(x) for x in rows.X]))

    @cached_property
    def real_predictions(self) -> np.ndarray:
        return self.subject.predictor.predict(self.real.X[:5000])


class SearchProblem:
    def __init__(self, space: SearchSpace, row: int) -> None:
        subject = space.subject
        self.space, self.row, self.predictor = space, row, subject.predictor
        self.x, self.prediction = subject.test.X[row], subject.predictions[row]
        self.goal = goal.resolve(
            space.schema, space.settings, self.prediction, subject.threshold, space.adverse
        )
        self.mutable = space.mutable

    @property
    def already_met(self) -> bool:
        return bool(self.goal.met(self.prediction))

    def without(self, held: list[int]) -> "SearchProblem":
        narrower = copy.copy(self)
        narrower.mutable = [at for at in self.mutable if at not in held]
        return narrower

    def limits(self, at: int, constrained: bool = True) -> tuple[float, float]:
        """The lowest and highest new value. Both are NaN if a direction has no starting point."""
        feature, settings = self.space.schema.columns[at], self.space.settings
        low, high = self.space.seen[at][[0, -1]]
        if not constrained:
            return low, high
        if feature.name in settings.bounds:
            low, high = (parse_value(feature, text) for text in settings.bounds[feature.name])
        if settings.direction.get(feature.name) == "increase":
            low = np.maximum(low, self.x[at])
        if settings.direction.get(feature.name) == "decrease":
            high = np.minimum(high, self.x[at])
        return low, high

    def ticks(self, at: int) -> float:
        """Allowed values per unit: new values are whole multiples of its inverse."""
        return 10.0 ** self.space.schema.columns[at].decimals

    def allowed(self, at: int, values: np.ndarray, constrained: bool = True) -> np.ndarray:
        """Those of `values` that the feature may change to, sorted."""
        if at not in (self.mutable if constrained else self.space.seen) or not len(
            self.space.seen[at]
        ):
            return np.empty(0)
        low, high = self.limits(at, constrained)
        if at in self.space.listed:
            values = np.intersect1d(values, self.space.seen[at])
        return np.unique(values[(low <= values) & (values <= high) & (values != self.x[at])])

    def rounded(self, at: int, values: np.ndarray) -> np.ndarray:
        ticks = self.ticks(at)
        return self.allowed(at, np.round(values * ticks) / ticks + 0.0)

    def cheapest_values(self, at: int, edges: np.ndarray, constrained: bool = True) -> np.ndarray:
        """The cheapest allowed value in each interval (edge, next edge], or each allowed level."""
        seen = self.space.seen.get(at, np.empty(0))
        if at in self.space.listed or not len(seen):
            return self.allowed(at, seen, constrained)
        low, high = self.limits(at, constrained)
        starts = np.maximum(np.nextafter(np.append(-np.inf, edges), np.inf), low)
        ends = np.minimum(np.append(edges, np.inf), high)
        aim = seen[len(seen) // 2] if np.isnan(self.x[at]) else self.x[at]
        ticks = self.ticks(at)
        first, last = first_tick(starts, ticks), -first_tick(-ends, ticks)
        fits = first <= last
        nearest = np.clip(np.round(aim * ticks), first[fits], last[fits]) / ticks + 0.0
        return self.allowed(at, nearest, constrained)

    def costs(self, at: int, values: np.ndarray) -> np.ndarray:
        moved = self.space.subject.distance.along(at, self.x[at], values)
        return moved + self.space.settings.change_cost

    def cost(self, changes: Changes) -> float:
        return float(sum(self.costs(at, np.array([value]))[0] for at, value in changes.items()))

    def edited(self, changes: Changes) -> np.ndarray:
        x = self.x.copy()
        x[list(changes)] = list(changes.values())
        return self.predictor.derivations.refresh(x[None])[0]

    def rescore(self, changes: Changes) -> np.ndarray:
        """By the model's own library, on the values as they are printed."""
        columns = self.space.schema.columns
        printed = {at: columns[at].code(columns[at].value(value)) for at, value in changes.items()}
        return self.predictor.predict_exactly(self.edited(printed)[None])[0]

    def is_confirmed(self, changes: Changes) -> bool:
        within = all(len(self.allowed(at, np.array([value]))) for at, value in changes.items())
        return within and bool(self.goal.met(self.rescore(changes)))

    def to_record(
        self, changes: Changes | None, status: Status, lower_bound: float | None = None
    ) -> Counterfactual:
        subject, names, output = self.space.subject, self.space.schema.names, self.goal.output
        edited = self.edited(changes or {})
        original, new = subject.values(self.x), subject.values(edited)
        derived = self.predictor.derivations.affected_by(changes or {})
        return Counterfactual(
            row=self.row,
            goal=self.goal.text,
            status=status,
            original=original,
            original_prediction=self.prediction[output],
            changes={names[at]: new[names[at]] for at in sorted(changes or {})},
            recomputed={names[at]: new[names[at]] for at in derived},
            prediction=None if changes is None else self.rescore(changes)[output],
            output=output,
            cost=None if changes is None else self.cost(changes),
            lower_bound=lower_bound,
            without=[names[at] for at in self.space.mutable if at not in self.mutable],
            distance_to_data=None if changes is None else self.space.distance_to_data(edited),
        )

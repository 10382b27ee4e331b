"""What the report claims about a model's effects, as typed records.

Every sentence on an effect is made from one of these claims, by `effect_words.py`, so that a claim
can be tested like a number. They are drawn from a model's stored curves, decomposition and regions.
`name` is always a feature's name, and `output` the class that is spoken of, or 0.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from xaudit.analysis.curve_parts import Part, parts_of, turns_of
from xaudit.analysis.grids import LEAST_TURN, Shape
from xaudit.analysis.schema.results import ModelResults
from xaudit.data.records import DataSummary, Feature, Value
from xaudit.explainers.decomposition.records import Decomposition, Term
from xaudit.explainers.effects.records import Effect, LocalEffects, PartialDependence
from xaudit.explainers.regions.records import Region, RegionalEffects

# Page one describes up to three terms, if they make the first share of the variance. It names every
# other term that makes the second.
_LEAST_SHARE_OF_A_LEVEL = 0.01
_MOST_DESCRIBED = 3
_LEAST_DESCRIBED_SHARE = 0.03
_LEAST_NAMED_SHARE = 0.08
_MOST_PARTS = 4  # A curve with more is described by its peaks.
_LEAST_PEAK = 0.25  # as a share of the curve's range
_FEWEST_BINS_TO_TRIM = 12


@dataclass(frozen=True)
class Course:
    """The claim that the mean prediction takes this course along a feature."""

    feature: str
    output: int
    method: Literal["partial dependence", "ALE"]
    region: Region | None  # the rows that it is about, or None for all
    shape: Shape
    values: list[Value]  # the curve's points, without a missing number
    heights: np.ndarray  # the mean prediction at each
    if_missing: float | None  # the mean prediction where a number is missing
    has_every_level: bool
    parts: list[Part]  # empty for levels, for a flat curve, and for one with many turns
    peaks: list[int]  # for a curve with many turns: the points of the peaks that stand out

    @property
    def direction(self) -> int:
        """Return 1 if the curve only rises, -1 if it only falls, and otherwise 0."""
        kinds = {part.kind for part in self.parts} - {"flat"}
        return ("rising" in kinds) - ("falling" in kinds)


@dataclass(frozen=True)
class Differs:
    """The claim that a feature's effect differs so much between rows that no one curve tells it."""

    feature: str
    partners: list[str]  # the features that it depends on most, as far as they are known
    courses: list[Course]  # for the two sides of its first split, if it has regions


@dataclass(frozen=True)
class Driver:
    """The claim that a feature or a pair is among those that make most of the model."""

    features: list[str]
    share: float | None  # of the scores' variance; None if that was not measured
    is_described: bool  # If false, it is only named.
    effect: Course | Differs | None  # None if no curve of it can be trusted


class Claims:
    """Makes the claims about one model."""

    def __init__(self, data: DataSummary, model: ModelResults) -> None:
        self._data = data
        self._model = model
        self._pdp = model.find(PartialDependence)
        self._ale = model.find(LocalEffects)
        self._decomposition = model.find(Decomposition)
        regional = model.find(RegionalEffects)
        self._regions = regional.features if regional else {}

    def effect(self, name: str, output: int) -> Course | Differs | None:
        """Return what can be said of a feature's effect, or None if there is no curve to trust."""
        average = self.average(name, output)
        by_side = self.by_side(name, output)
        directions = {course.direction for course in [*by_side, average] if course}
        is_hidden = (
            average and self._decomposition and self._decomposition.is_mostly_interaction(name)
        )
        if {-1, 1} <= directions or is_hidden:
            return Differs(name, self._partners(name), by_side)
        return average

    def average(self, name: str, output: int) -> Course | None:
        """Return the course of a feature's effect on all rows, by a method that can be trusted."""
        if self._pdp and name in self._pdp.effects and self._trusts_partial_dependence(name):
            return self._course(name, output, "partial dependence", self._pdp.effects[name])
        if self._ale and name in self._ale.effects:
            return self._course(name, output, "ALE", self._ale.effects[name])
        return None

    def by_side(self, name: str, output: int) -> list[Course]:
        """Return the course on each side of a feature's first split, if those can be trusted."""
        is_trusted = name in self._regions and self._trusts_partial_dependence(name)
        sides = self._regions[name].halves if is_trusted else []
        return [self.in_region(name, output, side) for side in sides]

    def in_region(self, name: str, output: int, region: Region) -> Course:
        """Return the course of a feature's effect on the rows of one region."""
        return self._course(name, output, "partial dependence", region)

    def curves_agree(self, name: str) -> bool | None:
        """Return whether ALE and partial dependence agree, or None if that was not shown."""
        agreement = self._model.agreement
        if agreement and name in agreement.curve_gaps:
            return False
        return True if agreement and name in agreement.agreeing_curves else None

    def goes_together_with(self, name: str) -> list[str]:
        """Return the features that go with this one in real rows, and not in its what-ifs."""
        # A derived feature is recomputed when this one is set, so it makes no row unlikely.
        correlated = [partner for partner, _ in self._data.correlated_with(name)]
        return [partner for partner in correlated if not self._data.features[partner].formula]

    def drivers(self, ranked_features: list[str], outputs: list[int]) -> list[Driver]:
        """Return the terms that make most of the model, from the largest down.

        Without a decomposition, they are the first of `ranked_features` whose curves are not flat.
        Each is described for the one of `outputs` that it moves most.
        """
        curves = self._pdp.effects if self._pdp else {}
        if self._decomposition is None:
            moving = [name for name in ranked_features if name in curves]
            moving = [name for name in moving if set(curves[name].shapes) != {"flat"}]
            return [
                Driver([name], None, True, self.effect(name, self.most_moved(name, outputs)))
                for name in moving[:_MOST_DESCRIBED]
            ]
        drivers: list[Driver] = []
        told: set[str] = set()  # the features whose regions have been described
        for term in self._decomposition.notable_terms:
            has_room = sum(driver.is_described for driver in drivers) < _MOST_DESCRIBED
            is_described = has_room and term.weight >= _LEAST_DESCRIBED_SHARE
            effect = self._effect_of(term, outputs) if is_described else None
            if isinstance(effect, Differs):
                is_described = effect.feature not in told
                told.add(effect.feature)
            if is_described or term.share >= _LEAST_NAMED_SHARE:
                effect = effect if is_described else None
                drivers.append(Driver(term.features, term.share, is_described, effect))
        return drivers

    def most_moved(self, name: str, outputs: list[int]) -> int:
        """Return the one of `outputs` that a feature moves most, in any region or on average."""
        curves: list[Effect | Region] = (
            [*self._regions[name].halves] if name in self._regions else []
        )
        for record in (self._pdp, self._ale):
            if record and name in record.effects:
                curves.append(record.effects[name])
                break
        # Outputs whose ranges differ only by floating-point error keep their order.
        return max(
            outputs,
            key=lambda output: max(
                (np.ptp(c.mean[:, output]).round(12) for c in curves), default=0
            ),
        )

    def _trusts_partial_dependence(self, name: str) -> bool:
        """Return whether a feature's partial dependence may be quoted.

        It scores unlikely rows if the feature goes together with others. It is then quoted only if
        ALE, which stays close to real rows, agrees with it.
        """
        agrees = self.curves_agree(name)
        return not self.goes_together_with(name) if agrees is None else agrees

    def _effect_of(self, term: Term, outputs: list[int]) -> Course | Differs | None:
        """Return a feature's effect, or for a pair how one of its features depends on the other."""
        if len(term.features) == 1:
            (name,) = term.features
            return self.effect(name, self.most_moved(name, outputs))
        first, second = term.features
        candidates = [
            (self._regions[name].explained_by_halves, name, other)
            for name, other in [(first, second), (second, first)]
            if self.by_side(name, 0) and self._regions[name].halves[0].features == [other]
        ]
        if not candidates:
            return None
        _, name, other = max(candidates)
        return Differs(name, [other], self.by_side(name, self.most_moved(name, outputs)))

    def _partners(self, name: str) -> list[str]:
        """Return the feature that a feature's first split is on, or else its leading pairs'."""
        if name in self._regions:
            return self._regions[name].halves[0].features
        pairs = self._decomposition.leading_pairs if self._decomposition else []
        with_it = [term.features for term in pairs if name in term.features]
        return [other for features in with_it for other in features if other != name]

    def _course(
        self,
        name: str,
        output: int,
        method: Literal["partial dependence", "ALE"],
        curve: Effect | Region,
    ) -> Course:
        feature = self._data.features[name]
        points = [
            at for at, value in enumerate(curve.values) if value is not None or feature.has_levels
        ]
        has_missing_number = len(points) < len(curve.values)
        has_every_level = isinstance(curve, Region) or not curve.levels_left_out
        # The height of a level with very few rows is mostly chance, so no sentence rests on it.
        common = [at for at in points if curve.mass[at] >= _LEAST_SHARE_OF_A_LEVEL]
        if feature.has_levels and 2 <= len(common) < len(points):
            points, has_every_level = common, False
        if method == "ALE" and not feature.has_levels and len(points) >= _FEWEST_BINS_TO_TRIM:
            points = points[1:-1]  # Its outermost edges are single rows, however extreme.
        values = [curve.values[at] for at in points]
        heights = curve.mean[points, output]
        shape = curve.shapes[output]
        parts: list[Part] = []
        peaks: list[int] = []
        if shape not in ("flat", "by level"):
            parts, peaks = self._parts_or_peaks(feature, values, heights, curve.mass[points])
        # ALE adds local changes up, and so can end a little beyond what a prediction can be.
        if self._data.classes and self._data.probabilities:
            heights = heights.clip(0, 1)
        elif self._data.amounts:
            heights = heights.clip(0, None)
        return Course(
            feature=name,
            output=output,
            method=method,
            region=curve if isinstance(curve, Region) else None,
            shape=shape,
            values=values,
            heights=heights,
            if_missing=float(curve.mean[-1, output]) if has_missing_number else None,
            has_every_level=has_every_level,
            parts=parts,
            peaks=peaks,
        )

    def _parts_or_peaks(
        self, feature: Feature, values: list[Value], heights: np.ndarray, shares: np.ndarray
    ) -> tuple[list[Part], list[int]]:
        """Return a number's parts, or if those are too many to tell, its peaks."""
        curves = self._pdp or self._ale
        least_turn = LEAST_TURN * (curves.spread if curves else 0)
        if len(heights) < 2 or np.ptp(heights) == 0:
            return [], []
        codes = np.array([feature.code(value) for value in values])
        parts = parts_of(codes, heights, shares, least_turn)
        if len(parts) <= _MOST_PARTS:
            return parts, []
        turns = turns_of(heights, _LEAST_PEAK * np.ptp(heights))
        return [], [at for at in turns if heights[at] >= heights[at - 1 : at + 2].max()]

"""The population stability index between earlier rows and later ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv

from xaudit.checks.screening.records import Cause, Shift
from xaudit.core import arrays, seeds
from xaudit.data.records import Feature
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS, Bins
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import Z95, Clusters, effective_count

_BINS, _MOST_LEVELS, _ROWS_PER_LEVEL = 10, 500, 3
_FALSE_ALARMS = 0.005  # for all the features of a run
_DRAWS = 300
_SHUFFLED_UNITS = range(6, 2000)  # fewer say nothing of their spread; more are as good as rows
_NOTABLE, _SHOWN_BINS = 0.05, 12
_SURE_FACTOR, _LEAST_FACTOR = 10, 1.5


SCORE = Feature(name="score", kind="numeric")  # describes a model's scores as a column


@dataclass(frozen=True)
class ColumnSummary:
    """A column's distribution, which stands in for its rows."""

    distribution: Distribution
    size: float  # the number of equal, independent rows that it is worth

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> "ColumnSummary":
        """Return the summary of independent rows."""
        return cls(Distribution.of(column, weights), effective_count(weights))


def between(
    feature: Feature, then: ColumnSummary, now: ColumnSummary, seed: int, tests: int = 1
) -> Shift:
    """Return the shift from one summary of a column to another, as one of so many `tests`."""
    distributions = []
    columns = []
    rows = []
    for summary in (then, now):
        distribution = summary.distribution
        if not feature.has_levels:
            distribution = distribution.thinned()
        weights = np.append(distribution.weights, distribution.missing)
        distributions.append(distribution)
        columns.append(np.append(distribution.values, np.nan)[weights > 0])
        rows.append(weights[weights > 0] / weights.sum() * summary.size)
    index = _Index(rows, rows, [then.size, now.size], seed, tests)
    return index.of_input(feature, columns[0], columns[1], distributions[0])


class _Index:
    """Each side is a column whose entries have `weights`, and stand for so many `rows`."""

    def __init__(
        self,
        weights: list[np.ndarray],
        rows: list[np.ndarray],
        sizes: list[float],
        seed: int,
        tests: int,
    ) -> None:
        self._weights, self._rows, self._sizes = weights, rows, sizes
        self._seed, self._tests, self._fewest = seed, tests, round(min(map(np.sum, rows)))

    def of_input(
        self, feature: Feature, before: np.ndarray, after: np.ndarray, seen: Distribution
    ) -> Shift:
        """`seen` is the distribution of `before`."""
        now = Distribution.of(after, self._weights[1])
        tries = [(before, after)]
        if not feature.has_levels and (step := _coarser_step(seen, now)):
            # A change of precision is no drift, whether the values were rounded or cut off.
            cut = (np.floor(column / step + 1e-6) * step for column in (before, after))
            tries = [(np.round(before / step) * step, np.round(after / step) * step), tuple(cut)]
        shifts = [
            self.index(feature, *columns, seen if columns[0] is before else None)
            for columns in tries
        ]
        shift = min(shifts, key=lambda one: one.psi)
        cause, factor = _cause(feature, seen, now, shift, self._fewest)
        return shift.model_copy(update={"cause": cause, "factor": factor})

    def index(
        self, feature: Feature, before: np.ndarray, after: np.ndarray, seen: Distribution | None
    ) -> Shift:
        seen = seen or Distribution.of(before, self._weights[0])
        bins = self._bins(feature, before, after, seen)
        members = [bins.of(column) for column in (before, after)]
        if not feature.has_levels:  # float32 must not move a crowded value over its own cut
            members = [bins.of(column - 1e-7 * np.abs(column)) for column in (before, after)]
        masses = [np.bincount(m, w, bins.size) for m, w in zip(members, self._weights)]
        then, now = (mass / mass.sum() for mass in masses)
        terms = self._terms(then, now)
        generator, pooled = seeds.generator(self._seed, "drift"), sum(masses) / np.sum(masses)
        sizes = [max(round(size), 1) for size in self._sizes]
        by_chance = [[generator.multinomial(size, pooled, _DRAWS) / size for size in sizes]]
        by_chance += self._by_units(members[0], bins.size)
        draws = max((self._terms(*pair).sum(axis=1) for pair in by_chance), key=np.mean)
        # A gamma distribution with the draws' mean and variance gives the far tail.
        psi, noise = terms.sum(), max(draws.mean(), 1e-12)
        scale = max(draws.var() / noise, 1e-12)
        shown = np.sort(np.argsort(-terms, kind="stable")[: _SHOWN_BINS * (psi > _NOTABLE)])
        return Shift(
            psi=psi,
            noise=noise,
            noise_ceiling=scale * gammainccinv(noise / scale, _FALSE_ALARMS / self._tests),
            arm=Z95 * np.sqrt(scale * (noise + 2 * max(psi - noise, 0))),
            shares={bins.text(at): (then[at], now[at]) for at in shown if then[at] or now[at]},
        )

    def _by_units(self, members: np.ndarray, bins: int) -> list[list[np.ndarray]]:
        """Further pairs of shares [draw, bin] that chance would give."""
        return []

    def _bins(
        self, feature: Feature, before: np.ndarray, after: np.ndarray, seen: Distribution
    ) -> Bins:
        """A level has a bin of its own if both parts together have enough rows of it."""
        if not feature.has_levels:
            return Bins.learn(feature, seen, _BINS)
        rows = np.concatenate(self._rows)
        joint = Distribution.of(np.concatenate([before, after]), rows)
        enough = joint.weights / rows.sum() * self._fewest >= _ROWS_PER_LEVEL
        return Bins.learn(feature, joint, int(np.clip(enough.sum(), _BINS, _MOST_LEVELS)))

    def _terms(self, then: np.ndarray, now: np.ndarray) -> np.ndarray:
        """By bin. One that is empty in a part counts as half a row there, or less."""
        old, new = (
            np.where(own > 0, own, np.minimum(0.5 / size, np.maximum(other, 1e-300)))
            for own, other, size in zip((then, now), (now, then), self._sizes)
        )
        return (new - old) * np.log(new / old)


class RowShifts(_Index):
    """Between two sets of rows, which may come in groups or dates."""

    def __init__(self, before: Rows, after: Rows, seed: int, tests: int = 1) -> None:
        old, new = parts = Clusters(before), Clusters(after)
        sizes = [
            effective_count(
                part.sums(part.weights) if part.count >= _SHUFFLED_UNITS.stop else part.weights
            )
            for part in parts
        ]
        rows = [np.ones(len(before)), np.ones(len(after))]
        super().__init__([old.weights, new.weights], rows, sizes, seed, tests)
        # Groups and dates differ from each other: by how much, the training's own show.
        self._old, self._shuffles = old, None
        if old.count in _SHUFFLED_UNITS and old.count < len(before):
            tested = new.count if new.count < len(after) else len(np.unique(after.clusters))
            taken = np.arange(old.count) < max(round(old.count * tested / (old.count + tested)), 1)
            generator = seeds.generator(seed, "drift")
            self._shuffles = 1.0 * generator.permuted(np.tile(taken, (_DRAWS, 1)), axis=1)

    def of_scores(self, earlier: np.ndarray, later: np.ndarray) -> Shift:
        """Return the shift of one output of a model."""
        return self.index(SCORE, earlier, later, None)

    def _by_units(self, members: np.ndarray, bins: int) -> list[list[np.ndarray]]:
        if self._shuffles is None:
            return []
        old, sides = self._old, (1 - self._shuffles, self._shuffles)
        cells = np.bincount(old.cluster_codes * bins + members, old.weights, old.count * bins)
        halves = [side @ cells.reshape(old.count, -1) for side in sides]
        return [[half / half.sum(axis=1, keepdims=True) for half in halves]]


def _coarser_step(then: Distribution, now: Distribution) -> float | None:
    """The power of ten to which only one part is rounded, if that is fine beside their spread."""
    if min(len(then.values), len(now.values)) < 3:
        return None
    steps, (low, high) = 10.0 ** np.arange(6, -7, -1), then.quantiles(np.array([0.1, 0.9]))
    coarsest = []
    for part in (then, now):
        some = part.values[:: len(part.values) // 200 + 1]
        ticks = some / steps[:, None]
        fits = (np.abs(ticks - ticks.round()) <= 1e-6 * np.abs(ticks)).all(axis=1)
        coarsest.append(steps[fits].max(initial=0))
    step = max(coarsest)
    return step if min(coarsest) < step <= (high - low) / 2 else None


def _cause(
    feature: Feature, then: Distribution, now: Distribution, shift: Shift, rows: int
) -> tuple[Cause, float | None]:
    if rows < MIN_ROWS or not len(then.values):
        return "", None
    factor = None if feature.kind != "numeric" else _factor(then, now)
    if factor and (shift.beyond_noise or abs(np.log(factor)) >= np.log(_SURE_FACTOR)):
        return "unit", factor
    if not shift.beyond_noise:
        return "", None
    if not len(now.values):
        return "empty", None
    if len(now.values) == 1 < len(then.values) and not now.missing:
        return "constant", None
    was, gaps = (part.missing / (part.missing + part.weights.sum()) for part in (then, now))
    mostly = gaps > was and (gaps - was) * np.log(gaps / max(was, 0.5 / rows)) > shift.psi / 2
    return "gaps" if mostly else "", None


def _factor(then: Distribution, now: Distribution) -> float | None:
    """By which the values other than 0 have all been multiplied, if they have."""
    shares, quantiles = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), []
    for part in (then, now):
        sizes, mass = np.abs(part.values[part.values != 0]), part.weights[part.values != 0]
        if len(sizes) < _BINS:
            return None
        quantiles.append(arrays.quantiles(sizes, mass, shares))
    logs = np.log(quantiles[1] / quantiles[0])
    middle = np.median(logs)
    even = np.ptp(logs) < 0.4 * abs(middle)
    return float(np.exp(middle)) if even and abs(middle) > np.log(_LEAST_FACTOR) else None

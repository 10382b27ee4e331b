"""Finds, by probing, how each input of some trees follows from one of the user's columns.

A number is followed at the data's own precision, to where each input passes each threshold.
"""

from dataclasses import dataclass

import numpy as np

from xaudit.core import arrays, wording
from xaudit.models import probing
from xaudit.models.probing import Ask, Probes
from xaudit.models.trees.binned import InputSource
from xaudit.models.trees.flat import ZERO, Ensemble, Unsupported

_EVEN_TICKS, _TICKS_PER_GAP = 4096, 16
_MOST_POINTS = 2**22
_BATCH = 8192


@dataclass(frozen=True)
class ConstantIntervals:
    """The stretches of a feature over which the trees are known to stand still."""

    lows: np.ndarray
    highs: np.ndarray
    whole: bool
    missing: bool

    def cover(self, values: np.ndarray) -> np.ndarray:
        cell = np.searchsorted(self.highs, values)
        inside = np.append(self.lows, np.nan)[cell] <= values
        if self.whole:
            inside &= values == np.round(values)
        return inside | np.isnan(values) if self.missing else inside


class InputMap:
    """`design` gives just the inputs that the ensemble splits on."""

    def __init__(self, ensemble: Ensemble, design: Ask, probes: Probes) -> None:
        self._design, self._probes, self._base = design, probes, probes.real[0]
        self._usual = design(self._base[None])[0]
        owner = self._owners()
        self._inputs = {int(at): np.flatnonzero(owner == at) for at in np.unique(owner)}
        tables = self._tabled({at: probes.values[at] for at in self._inputs})
        for rows in (probes.odd_rows(), probes.real):
            self._hold(tables, rows)

        self.cells: dict[int, ConstantIntervals] = {}
        self._cuts, sources = _cuts(ensemble, len(owner)), {}
        seen = {at: values[~np.isnan(values)] for at, values in enumerate(probes.values)}
        closed = probing.features_taken_as_codes(probes.schema, design, self._base, seen)
        lines = {at: (seen[at], tables[at][: len(seen[at])]) for at in tables}
        numbers = [at for at in tables if not probes.schema.columns[at].has_levels]
        traced = self._traced({at: lines[at] for at in numbers if at not in closed})
        for at, feature in enumerate(probes.schema.columns):
            gaps, known = len(seen[at]) < len(probes.values[at]), seen[at]
            if at not in tables:  # as far as it was seen, it does nothing
                self.cells[at] = ConstantIntervals(known[:1], known[-1:], feature.integer, gaps)
                continue
            points, table = traced.get(at, lines[at])
            apart = self._moves(at, table) if at in traced else np.ones(len(points[1:]), bool)
            first = np.append(True, apart)[: len(points)]
            highs, table = points[np.append(apart, True)[: len(points)]], table[first]
            self.cells[at] = ConstantIntervals(points[first], highs, feature.integer, gaps)
            size = len(feature.levels) if feature.has_levels else max(len(table), 1)
            by_bin = np.full((size + 1, len(self._inputs[at])), np.nan)
            by_bin[1 + (points.astype(int) if feature.has_levels else np.arange(len(table)))] = (
                table
            )
            if gaps:
                by_bin[0] = tables[at][-1]
            for column, own in zip(self._inputs[at], by_bin.T):
                sources[int(column)] = InputSource(
                    at, own, edges=None if feature.has_levels else highs[:-1]
                )
        self.sources = [sources[column] for column in range(len(owner))]

    def _owners(self) -> np.ndarray:
        """Each input's feature. An input that never moves is given to the first."""
        values = [self._probes.some_values(at) for at in range(len(self._base))]
        feature = np.repeat(np.arange(len(values)), [len(own) for own in values])
        flat, moved = np.concatenate(values), np.zeros((len(values), len(self._usual)), bool)
        for batch in arrays.blocks(len(flat), _BATCH):
            rows = np.tile(self._base, (batch.stop - batch.start, 1))
            rows[np.arange(len(rows)), feature[batch]] = flat[batch]
            row, inputs = np.nonzero(_differ(self._design(rows), self._usual))
            moved[feature[batch][row], inputs] = True
        for column in np.flatnonzero(moved.sum(axis=0) > 1):
            names = [self._probes.schema.names[at] for at in np.flatnonzero(moved[:, column])]
            raise Unsupported(f"its preparation mixes {wording.listing(names, 'and', 3)}")
        return moved.argmax(axis=0)

    def _tabled(self, values: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """[value, input] for each feature. Since none sways another, they share the rows."""
        tables = {at: np.empty((len(own), len(self._inputs[at]))) for at, own in values.items()}
        for batch in arrays.blocks(max(map(len, values.values()), default=0), _BATCH):
            rows = np.tile(self._base, (batch.stop - batch.start, 1))
            for at, own in values.items():
                rows[: len(own[batch]), at] = own[batch]
            design = self._design(rows)
            for at, table in tables.items():
                table[batch] = design[: len(table[batch]), self._inputs[at]]
        return tables

    def _hold(self, tables: dict[int, np.ndarray], X: np.ndarray) -> None:
        for batch in arrays.blocks(len(X), 4 * _BATCH):
            design = self._design(X[batch])
            for at, table in tables.items():
                expected = table[np.searchsorted(self._probes.values[at], X[batch, at])]
                if _differ(design[:, self._inputs[at]], expected).any():
                    raise Unsupported("its preparation mixes columns on some rows")

    def _moves(self, at: int, table: np.ndarray) -> np.ndarray:
        """Between which neighbours some split changes sides."""
        moves = np.zeros(len(table[1:]), bool)
        for column, own in zip(self._inputs[at], table.T):
            rank = np.where(np.isnan(own), -1, np.searchsorted(self._cuts[column], own))
            moves |= rank[1:] != rank[:-1]
        return moves

    def _traced(self, lines: dict[int, tuple[np.ndarray, np.ndarray]]) -> dict:
        """More points and their inputs, until no allowed value lies within a move."""
        ticks = {at: 10.0 ** self._probes.schema.columns[at].decimals for at in lines}
        gaps = {at: (points[:1], points[-1:]) for at, (points, _) in lines.items()}
        per_gap = _EVEN_TICKS
        while True:
            new = {at: _ticks_within(*gaps[at], ticks[at], per_gap) for at in lines}
            new = {at: np.setdiff1d(own, lines[at][0]) for at, own in new.items()}
            if per_gap == _TICKS_PER_GAP and not any(map(len, new.values())):
                return lines
            if any(len(own) > _MOST_POINTS for own in new.values()):
                raise Unsupported("its preparation jumps about too much to be followed")
            for at, table in self._tabled(new).items():
                points = np.append(lines[at][0], new[at])
                order = np.argsort(points)
                points, table = lines[at] = points[order], np.vstack([lines[at][1], table])[order]
                moves = self._moves(at, table)
                gaps[at] = points[:-1][moves], points[1:][moves]
            per_gap = _TICKS_PER_GAP


def _ticks_within(lows: np.ndarray, highs: np.ndarray, ticks: float, most: int) -> np.ndarray:
    first = arrays.first_tick(np.nextafter(lows, np.inf), ticks)
    last = -arrays.first_tick(np.nextafter(-highs, np.inf), ticks)
    return np.unique(np.linspace(first, last, most)[:, first <= last].round()) / ticks + 0.0


def _differ(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Vector instructions may round a value in two ways, by its place in a batch."""
    differ = found != expected
    if differ.any():
        expected = np.broadcast_to(expected, found.shape)
        differ[differ] = ~np.isclose(found[differ], expected[differ], 1e-14, 0, equal_nan=True)
    return differ


def _cuts(ensemble: Ensemble, inputs: int) -> list[np.ndarray]:
    """For each input, the values just above which some split changes sides."""
    column = np.concatenate([tree.column for tree in ensemble.trees])
    threshold = np.concatenate([tree.threshold for tree in ensemble.trees])
    cuts = [[threshold[column == at]] for at in range(inputs)]
    for tree in ensemble.trees:
        for node, codes in tree.listed.items():
            cuts[tree.column[node]] += [codes, np.nextafter(codes, -np.inf)]
        for node in tree.zero_is_missing:
            cuts[tree.column[node]].append(np.array([np.nextafter(-ZERO, -1), ZERO]))
    return [np.unique(np.concatenate(own)) for own in cuts]

"""Picks the segments, of one feature or two, in which a signal is furthest from zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xaudit.data.records import Schema, show
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import MIN_ROWS, Bins

MIN_SHARE = 0.02
_QUARTERS, _LEVELS = 4, 50
_PAIRED, _PAIRED_SHARE = 160, 0.1  # most conditions that are paired, and the least share of each
_PICKS = 2  # of single conditions, and as many of pairs


@dataclass(frozen=True, eq=False)
class Condition:
    at: int
    bins: Bins
    first: int
    last: int

    def holds(self, member: np.ndarray) -> np.ndarray:
        return (self.first <= member) & (member <= self.last)

    @property
    def text(self) -> str:
        if self.first == self.last:
            return self.bins.text(self.first)
        rising = self.first > 1
        cut = self.bins.cuts[self.first - 2 if rising else self.last - 1]
        return f"{'over' if rising else 'up to'} {show(self.bins.feature.value(cut))}"


@dataclass(frozen=True)
class Signals:
    """Both [row, signal]: values that average 0 where all is well, and their variances."""

    values: np.ndarray
    variances: np.ndarray

    def take(self, which: np.ndarray) -> "Signals":
        return Signals(self.values[which], self.variances[which])


@dataclass(frozen=True)
class Pick:
    conditions: tuple[Condition, ...]
    signal: int
    sign: int

    def holds(self, rows: Rows) -> np.ndarray:
        return np.all([c.holds(c.bins.of(rows.X[:, c.at])) for c in self.conditions], axis=0)


class Search:
    """Over levels, quarters and halves of the external test."""

    def __init__(self, schema: Schema, test: Rows) -> None:
        self._conditions: list[Condition] = []
        shares, least = [], max(MIN_ROWS, MIN_SHARE * len(test))
        for at, feature in enumerate(schema.columns):
            most = _LEVELS if feature.has_levels else _QUARTERS
            bins = Bins.learn(feature, test.distribution(at), most)
            sizes = np.bincount(bins.of(test.X[:, at]), minlength=bins.size)
            spans = [(one, one) for one in range(bins.size)]
            if not feature.has_levels and bins.size == _QUARTERS + 1:
                spans += [(1, 2), (3, 4)]
            for first, last in spans:
                if least <= (size := sizes[first : last + 1].sum()) < len(test):
                    self._conditions.append(Condition(at, bins, first, last))
                    shares.append(size / len(test))
        self._least = least / len(test)
        self._pairable = np.flatnonzero(np.array(shares) >= _PAIRED_SHARE)
        paired = min(len(self._pairable), _PAIRED)
        self.singles, self.size = len(shares), len(shares) + paired * (paired - 1) // 2

    def picks(self, rows: Rows, signals: Signals, biases: int) -> Iterator[Pick]:
        """The first `biases` signals may stray either way, and the others only upwards."""
        if not self._conditions:
            return
        members = {c.at: c.bins for c in self._conditions}
        member = {at: bins.of(rows.X[:, at]) for at, bins in members.items()}
        inside = np.array([c.holds(member[c.at]) for c in self._conditions], np.float32)
        weights = (rows.weights / rows.weights.mean())[:, None]
        scale = np.sqrt(signals.variances.mean(axis=0) + 1e-300)
        top = (weights * signals.values / scale).astype(np.float32)
        bottom = (weights**2 * signals.variances / scale**2).astype(np.float32)
        z = inside @ top / np.sqrt(inside @ bottom + 1e-9)
        yield from self._best(z, [(c,) for c in self._conditions], biases)
        strongest = np.argsort(-np.abs(z[self._pairable]).max(axis=1), kind="stable")
        paired = np.sort(self._pairable[strongest[:_PAIRED]])
        inside, feature = inside[paired], np.array([self._conditions[one].at for one in paired])
        large = inside @ inside.T >= self._least * len(rows)
        first, second = np.nonzero(large & (feature[:, None] < feature))
        sums = [
            [((inside * one) @ inside.T)[first, second] for one in side.T] for side in (top, bottom)
        ]
        pairs = [
            (self._conditions[a], self._conditions[b])
            for a, b in zip(paired[first], paired[second])
        ]
        yield from self._best(np.transpose(sums[0] / np.sqrt(np.add(sums[1], 1e-9))), pairs, biases)

    @staticmethod
    def _best(z: np.ndarray, segments: list, biases: int) -> Iterator[Pick]:
        """`z` is [segment, signal]."""
        strength = np.concatenate([np.abs(z[:, :biases]), z[:, biases:]], axis=1)
        for at in np.argsort(-strength.max(axis=1), kind="stable")[:_PICKS]:
            signal = int(strength[at].argmax())
            if strength[at, signal] > 0:
                yield Pick(segments[at], signal, int(np.sign(z[at, signal])))

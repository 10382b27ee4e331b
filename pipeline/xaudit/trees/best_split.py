"""The split that scikit-learn would choose by squared error, for many weightings of the same rows.

The rows are sorted once. A sweep moves them to one side in that order, and scores each stop between
two values. Gini impurity is the squared error of the classes' indicators.
"""

from collections.abc import Iterator

import numpy as np

from xaudit import arrays
from xaudit.trees.flat import LEAF
from xaudit.trees.jit import kernel

_TIE = 1e-10  # of the score: sums in another order must not decide between equal splits


class Splitter:
    def __init__(self, design: np.ndarray, targets: np.ndarray, least_rows: int) -> None:
        """`targets` is [row, output]."""
        self._targets, self._least_rows = targets, least_rows
        sweeps = [(at, *sweep) for at, column in enumerate(design.T) for sweep in _sweeps(column)]
        inputs, self._moves_left, orders, stops = zip(*sweeps)
        self._inputs, self._starts = np.array(inputs), np.cumsum([0, *map(len, orders)])
        self._order, self._stops = np.concatenate(orders).astype(np.uint32), np.concatenate(stops)

    def split(self, weights: np.ndarray, generator: np.random.Generator) -> tuple[int, np.ndarray]:
        """The input, or LEAF, and which rows go left. A row without weight is absent."""
        present, moved = weights > 0, np.zeros(len(weights), bool)
        targets = self._targets.T.compress(present, axis=1)
        if not targets.size or not np.ptp(targets, axis=1).any():
            return LEAF, moved
        centred = self._targets - weights @ self._targets / weights.sum()
        by_row = np.column_stack([present, weights, weights[:, None] * centred])
        turn = generator.permutation(self._inputs[-1] + 1)[self._inputs].argsort(kind="stable")
        sweep, end = _best_stop(
            self._order, self._stops, self._starts, turn, np.ascontiguousarray(by_row),
            float(present.sum()), weights.sum(), float(self._least_rows), np.empty(len(targets)),
        )  # fmt: skip
        if sweep < 0:
            return LEAF, moved
        moved[self._order[self._starts[sweep] : end]] = True
        return self._inputs[sweep], moved == self._moves_left[sweep]


def _sweeps(column: np.ndarray) -> Iterator[tuple[bool, np.ndarray, np.ndarray]]:
    """Whether it moves rows to the left, those rows, and after which of them it may stop."""
    if ((column == 0) | (column == 1)).all():
        order = np.flatnonzero(column)
        yield False, order, np.arange(len(order)) == len(order) - 1
        return
    order = np.argsort(column)
    gaps = np.isnan(column).sum()
    for shift in (0, gaps) if gaps else (0,):  # missing values go right, then left
        ordered = column[order := np.roll(order, shift)]
        stops = ~arrays.same(ordered[:-1], ordered[1:])
        end = np.flatnonzero(stops).max(initial=-1) + 1
        yield True, order[:end], stops[:end]


@kernel
def _best_stop(
    order: np.ndarray,
    stops: np.ndarray,
    starts: np.ndarray,
    turn: np.ndarray,
    by_row: np.ndarray,
    all_rows: float,
    all_weight: float,
    least_rows: float,
    sums: np.ndarray,
) -> tuple[int, int]:
    """`by_row` is 1 if the row is present, its weight, and its weighted, centred targets."""
    best, best_sweep, best_end = -1.0, -1, 0
    for sweep in turn:
        rows = weight = 0.0
        for output in range(len(sums)):
            sums[output] = 0
        for at in range(np.uint64(starts[sweep]), np.uint64(starts[sweep + 1])):
            row = order[at]
            rows, weight = rows + by_row[row, 0], weight + by_row[row, 1]
            for output in range(len(sums)):
                sums[output] += by_row[row, 2 + output]
            if stops[at] and least_rows <= rows <= all_rows - least_rows:
                score = 0.0
                for output in range(len(sums)):
                    score += sums[output] ** 2
                score /= weight * (all_weight - weight)
                if score > best * (1 + _TIE):
                    best, best_sweep, best_end = score, sweep, int(np.int64(at)) + 1
    return best_sweep, best_end

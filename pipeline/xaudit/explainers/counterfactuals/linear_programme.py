"""States the cheapest change for an additive model as a mixed-integer linear programme.

An additive model's margin, or raw score, is a sum of one term for each feature. Each feature may
make one of several moves, and each move has a switch: a variable that is 1 if the move is made.

- A discrete feature has a move for each value that it may take.
- A number has a move for each range of values that it may go to, above or below its own. Within a
  range its term is taken as a straight line. The switch takes the number to the range's nearer
  end, and a second variable counts the ticks (units of its last decimal) that it moves further.

Every variable adds a fixed amount to the cost and to the margin. `linear_proof.py` supplies the
constraints on the margin, and checks the solutions.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize

from xaudit.core.arrays import first_tick
from xaudit.explainers.counterfactuals.linear_pieces import LinearPiece, fit_piece
from xaudit.explainers.counterfactuals.problem import (
    Changes,
    SearchProblem,
    last_tick,
    value_of_tick,
)
from xaudit.models.additive import Additive

_UP = 1
_DOWN = -1
_RELATIVE_GAP = 1e-7  # The solver stops when its solution is this close to its lower bound.
# A constraint on the margin is scaled by its limit, but by at least this share of its largest
# coefficient, and never by 0.
_MIN_RELATIVE_SCALE = 1e-6
_MIN_SCALE = 1e-300


class MarginConstraint(NamedTuple):
    """The constraint `weights @ margin <= limit`, where there is a weight for each output."""

    weights: np.ndarray
    limit: float


class _VariableConstraint(NamedTuple):
    """The constraint that a weighted sum of variables is at most `limit`."""

    weights: dict[int, float]  # by variable
    limit: float


class _DiscreteMove(NamedTuple):
    """A move of a column to one value."""

    column: int
    switch: int  # a variable's position
    value: float


class RangeMove(NamedTuple):
    """A move of a number into a range of ticks."""

    column: int
    switch: int  # a variable's position
    further_ticks: int  # the position of the variable that counts the ticks beyond `nearest_tick`
    nearest_tick: int
    direction: int  # _UP or _DOWN
    piece: LinearPiece  # the term over the range


class _Range(NamedTuple):
    """Consecutive ticks, with both ends included, that lie on one side of the row's value."""

    first_tick: int
    last_tick: int
    direction: int


class Programme:
    """One row's variables, which are whole numbers from 0 up, with their costs and effects."""

    def __init__(
        self, problem: SearchProblem, predictor: Additive, range_starts: dict[int, set[int]]
    ) -> None:
        """Build the programme. `range_starts` has, by column, ticks at which to split a range."""
        self._problem = problem
        self._predictor = predictor
        self._costs: list[float] = []  # by variable, as are the next two
        self._effects: list[np.ndarray] = []  # what one unit adds to the margin [output]
        self._upper_bounds: list[float] = []
        self._constraints: list[_VariableConstraint] = []
        self._moves: list[_DiscreteMove | RangeMove] = []
        for column in problem.mutable:
            first_move = len(self._moves)
            current_term = predictor.term(column, np.array([problem.x[column]]))[0]
            if column in problem.space.discrete:
                self._add_discrete_moves(column, current_term)
            else:
                for tick_range in _ranges(problem, column, range_starts.get(column, set())):
                    self._add_range_move(column, current_term, tick_range)
            # A column makes at most one of its moves.
            switches = [move.switch for move in self._moves[first_move:]]
            self._constraints.append(_VariableConstraint(dict.fromkeys(switches, 1), limit=1))
            if problem.must_change(column):
                self._constraints.append(_VariableConstraint(dict.fromkeys(switches, -1), limit=-1))

    @property
    def is_empty(self) -> bool:
        """Return whether no feature has any move."""
        return not self._moves

    def solve(
        self,
        margin_constraints: list[MarginConstraint],
        start_margin: np.ndarray,
        tightening: float,
        max_nodes: int,
        whole_ticks: bool = True,
    ) -> optimize.OptimizeResult:
        """Return the solver's result, whose `x` has the cheapest variables or else is None.

        `start_margin` [output] is the margin of the unchanged row. Each constraint on the margin
        must hold with the share `tightening` of its size to spare. Without `whole_ticks`, a number
        may stop between two ticks, which is far quicker to solve.
        """
        structure = np.zeros((len(self._constraints), len(self._costs)))
        for line, constraint in zip(structure, self._constraints):
            line[list(constraint.weights)] = list(constraint.weights.values())
        structure_limits = [constraint.limit for constraint in self._constraints]

        coefficients = self._margin_coefficients(margin_constraints)
        room = np.array([limit - weights @ start_margin for weights, limit in margin_constraints])
        # The constraints are rescaled, since the solver's tolerance is absolute while the margin's
        # unit is arbitrary.
        largest_coefficients = np.abs(coefficients).max(axis=1)
        scale = np.maximum(np.abs(room), _MIN_RELATIVE_SCALE * largest_coefficients) + _MIN_SCALE
        integrality = np.ones(len(self._costs))
        integrality[[move.further_ticks for move in self._range_moves()]] = whole_ticks
        return optimize.milp(
            self._costs,
            integrality=integrality,
            bounds=optimize.Bounds(0, self._upper_bounds),
            constraints=optimize.LinearConstraint(
                np.vstack([structure, coefficients / scale[:, None]]),
                ub=np.r_[structure_limits, room / scale - tightening],
            ),
            options={"node_limit": max_nodes, "mip_rel_gap": _RELATIVE_GAP},
        )

    def changes(self, variables: np.ndarray) -> Changes:
        """Return the changes that these values of the variables stand for."""
        changes = {}
        for move in self._moves:
            if not variables[move.switch]:
                continue
            if isinstance(move, _DiscreteMove):
                changes[move.column] = float(move.value) + 0.0  # Adding 0 turns -0.0 into 0.0.
            else:
                tick = move.nearest_tick + move.direction * variables[move.further_ticks]
                ticks_per_unit = self._problem.ticks_per_unit(move.column)
                changes[move.column] = float(value_of_tick(tick, ticks_per_unit))
        return changes

    def margin_change(self, variables: np.ndarray) -> np.ndarray:
        """Return what these values of the variables add to the margin, along the straight lines."""
        return np.array(self._effects).T @ variables

    def inexact_moves(self, variables: np.ndarray) -> list[RangeMove]:
        """Return the moves that these variables make into a range where the term bends."""
        return [
            move
            for move in self._range_moves()
            if variables[move.switch] and move.piece.deviations is not None
        ]

    def _range_moves(self) -> list[RangeMove]:
        """Return the moves of numbers."""
        return [move for move in self._moves if isinstance(move, RangeMove)]

    def _margin_coefficients(self, constraints: list[MarginConstraint]) -> np.ndarray:
        """Return what one unit of each variable adds to each constraint [constraint, variable].

        A term that is not straight is credited with its most helpful deviation from its line. So
        the programme rules out no true solution, and its optimum is a lower bound on their cost.
        """
        weights = np.array([constraint.weights for constraint in constraints])
        coefficients = weights @ np.array(self._effects).T
        for move in self._range_moves():
            if move.piece.deviations is not None:
                coefficients[:, move.switch] += (move.piece.deviations @ weights.T).min(axis=0)
        return coefficients

    def _add_variable(self, cost: float, effect: np.ndarray, upper_bound: float) -> int:
        """Add a variable with this cost and effect per unit, and return its position."""
        self._costs.append(cost)
        self._effects.append(effect)
        self._upper_bounds.append(upper_bound)
        return len(self._costs) - 1

    def _add_discrete_moves(self, column: int, current_term: np.ndarray) -> None:
        """Add a move to each allowed value, but only the cheapest of those with equal effects."""
        problem = self._problem
        values = problem.allowed_values(column, problem.space.training_values[column])
        values = values[np.argsort(problem.costs(column, values), kind="stable")]
        effects = self._predictor.term(column, values) - current_term
        _, first_with_effect = np.unique(effects, axis=0, return_index=True)
        for index in np.sort(first_with_effect):
            cost = problem.cost({column: values[index]})
            switch = self._add_variable(cost, effects[index], upper_bound=1)
            self._moves.append(_DiscreteMove(column, switch, values[index]))

    def _add_range_move(self, column: int, current_term: np.ndarray, tick_range: _Range) -> None:
        """Add the move of a number into one range, with its two variables."""
        problem = self._problem
        first, last, direction = tick_range
        ticks_per_unit = problem.ticks_per_unit(column)
        fit = partial(fit_piece, self._predictor, column, ticks_per_unit, first, last)
        piece = problem.space.cache((column, first, last), fit)

        nearest = first if direction == _UP else last
        cost_of_nearest = problem.cost({column: nearest / ticks_per_unit})
        effect_of_nearest = piece.start + (nearest - first) * piece.slope - current_term
        switch = self._add_variable(cost_of_nearest, effect_of_nearest, upper_bound=1)

        if np.isnan(problem.x[column]):  # Filling in a missing value costs the same for any number.
            cost_per_tick = 0.0
        else:
            cost_per_tick = 1 / ticks_per_unit / problem.space.subject.distance.spreads[column]
        length = last - first
        further_ticks = self._add_variable(cost_per_tick, direction * piece.slope, length)
        # The number can move further only if the switch is on.
        self._constraints.append(_VariableConstraint({further_ticks: 1, switch: -length}, limit=0))
        self._moves.append(RangeMove(column, switch, further_ticks, nearest, direction, piece))


def _ranges(problem: SearchProblem, column: int, starts: set[int]) -> Iterator[_Range]:
    """Yield the allowed ticks above and below the row's value, cut into ranges at `starts`."""
    ticks_per_unit = problem.ticks_per_unit(column)
    for (low, high), direction in zip(problem.sides(column), (_UP, _DOWN)):
        first = first_tick(np.array(low), ticks_per_unit)
        last = last_tick(np.array(high), ticks_per_unit)
        if first <= last:  # This is also false for a limit that is NaN.
            inner_starts = sorted(tick for tick in starts if first < tick <= last)
            for start, next_start in pairwise([int(first), *inner_starts, int(last) + 1]):
                yield _Range(start, next_start - 1, direction)

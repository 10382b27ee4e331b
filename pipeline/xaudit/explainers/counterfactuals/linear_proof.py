"""The proven cheapest change for a sum of terms, as a mixed-integer programme.

A term that bends is granted its best departure from a straight line. That can only lower the
bound, and where an answer leans on it, the term is cut into shorter stretches.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import optimize
from scipy.special import softmax

from xaudit.core.arrays import first_tick
from xaudit.explainers.counterfactuals import stretches
from xaudit.explainers.counterfactuals.problem import Answer, Changes, SearchProblem
from xaudit.models.additive import Additive
from xaudit.models.trees.links import invert_link

_MOST_CUTS = 100
_SOLVER_SLACK = 2e-6


@dataclass
class _Programme:
    """Whole-number variables. A move is a switch, and for numbers a count of further ticks."""

    costs: list[float] = field(default_factory=list)
    effects: list[np.ndarray] = field(default_factory=list)
    most: list[float] = field(default_factory=list)
    rows: list[tuple[dict[int, float], float]] = field(default_factory=list)  # sum <= limit
    moves: list[tuple[int, int, float, int]] = field(default_factory=list)
    bent: dict[int, stretches.Stretch] = field(default_factory=dict)  # by switch

    def variable(self, cost: float, effect: np.ndarray, most: float) -> int:
        self.costs.append(cost)
        self.effects.append(effect)
        self.most.append(most)
        return len(self.costs) - 1


def solve(problem: SearchProblem, predictor: Additive, steps: int) -> Answer:
    breaks: dict[int, set[int]] = defaultdict(set)  # the ticks that start a stretch
    programme, goal = _build(problem, predictor, breaks), problem.goal
    if not programme.costs:
        return Answer(None, proven=True)
    start = predictor.margin(problem.x[None])[0]
    cuts: list[tuple[np.ndarray, float]] = []  # direction @ margin <= limit
    if not goal.lead:
        low, high = (invert_link(predictor.link, limit) for limit in (goal.low, goal.high))
        if low == np.inf or high == -np.inf:
            return Answer(None, proven=True)
        cuts = [
            (sign * np.ones(1), sign * end)
            for sign, end in ((-1, low), (1, high))
            if np.isfinite(end)
        ]
    margin, bound, slack = start, 0.0, 0.0
    for _ in range(_MOST_CUTS):
        if goal.lead:
            cuts += _tangents(margin, goal.output, goal.low)
        effects, directions = np.array(programme.effects).T, np.array([way for way, _ in cuts])
        structure = np.zeros((len(programme.rows), len(programme.costs)))
        for line, (terms, _) in zip(structure, programme.rows):
            line[list(terms)] = list(terms.values())
        lines = directions @ effects
        for switch, stretch in programme.bent.items():
            lines[:, switch] += (stretch.bulges @ directions.T).min(axis=0)
        room = np.array([limit - direction @ start for direction, limit in cuts])
        # Scaled, since the solver's tolerance is absolute and the target's unit is arbitrary.
        scale = np.maximum(np.abs(room), 1e-6 * np.abs(lines).max(axis=1)) + 1e-300
        limits = np.r_[[limit for _, limit in programme.rows], room / scale - slack]
        result = optimize.milp(
            programme.costs,
            integrality=np.ones(len(programme.costs)),
            bounds=optimize.Bounds(0, programme.most),
            constraints=optimize.LinearConstraint(
                np.vstack([structure, lines / scale[:, None]]), ub=limits
            ),
            options={"node_limit": steps, "mip_rel_gap": 1e-7},
        )
        if result.x is None:
            return Answer(None, proven=result.status == 2 and not slack, lower_bound=bound or None)
        chosen = np.round(result.x)
        changes = _changes(problem, programme, chosen)
        if not slack:
            bound = float(result.mip_dual_bound)
        if problem.is_confirmed(changes):
            cost = problem.cost(changes)
            return Answer(changes, cost <= bound * (1 + 1e-4) + 1e-6, min(bound, cost))
        if leant_on := [m for m in programme.moves if chosen[m[1]] and m[1] in programme.bent]:
            for at, switch, _, _ in leant_on:
                tick = round(changes[at] * problem.ticks(at))
                breaks[at] |= {*programme.bent[switch].kinks, tick - 1, tick, tick + 2}
            programme = _build(problem, predictor, breaks)
        elif not goal.lead or np.allclose(margin, start + effects @ chosen, rtol=0, atol=1e-9):
            slack = max(4 * slack, _SOLVER_SLACK)  # it leaned on its tolerance
        margin = start + effects @ chosen
    return Answer(None, lower_bound=bound)


def _build(problem: SearchProblem, predictor: Additive, breaks: dict[int, set[int]]) -> _Programme:
    programme, space = _Programme(), problem.space
    for at in problem.mutable:
        own, first_move = problem.x[at], len(programme.moves)
        before = predictor.term(at, np.array([own]))[0]
        if at in space.listed:
            levels = problem.allowed(at, problem.space.seen[at])
            levels = levels[np.argsort(problem.costs(at, levels), kind="stable")]
            changes = predictor.term(at, levels) - before
            for index in np.sort(np.unique(changes, axis=0, return_index=True)[1]):
                switch = programme.variable(problem.cost({at: levels[index]}), changes[index], 1)
                programme.moves.append((at, switch, levels[index], 0))
        else:
            ticks, spread = problem.ticks(at), space.subject.distance.spreads[at]
            for first, last, sign in _ranges(problem, at, breaks[at]):
                measure = partial(stretches.measure, predictor, at, ticks, first, last)
                stretch = space.shared((at, first, last), measure)
                nearest = first if sign > 0 else last
                effect = stretch.start + (nearest - first) * stretch.slope - before
                switch = programme.variable(problem.cost({at: nearest / ticks}), effect, 1)
                per_tick = 0 if np.isnan(own) else 1 / ticks / spread
                count = programme.variable(per_tick, sign * stretch.slope, last - first)
                programme.rows.append(({count: 1, switch: first - last}, 0))
                if stretch.bulges is not None:
                    programme.bent[switch] = stretch
                programme.moves.append((at, switch, nearest, sign))
        programme.rows.append(({move[1]: 1 for move in programme.moves[first_move:]}, 1))
    return programme


def _ranges(problem: SearchProblem, at: int, breaks: set[int]) -> Iterator[tuple[int, int, int]]:
    """(first tick, last tick, direction) above and below the row's own value."""
    own, ticks = problem.x[at], problem.ticks(at)
    low, high = problem.limits(at)
    first, last = first_tick(np.array([low, -high]), ticks) * [1, -1]
    if np.isnan(own):
        sides = [(first, last, 1)]
    else:
        up, down = first_tick(np.nextafter([own, -own], np.inf), ticks) * [1, -1]
        up, down = np.maximum(up, first), np.minimum(down, last)
        sides = [(up, last, 1), (first, down, -1)]
    for low, high, sign in sides:
        if low <= high:
            starts = [int(low), *sorted(tick for tick in breaks if low < tick <= high)]
            for start, after in zip(starts, [*starts[1:], int(high) + 1]):
                yield start, after - 1, sign


def _changes(problem: SearchProblem, programme: _Programme, chosen: np.ndarray) -> Changes:
    return {
        at: float((start + sign * chosen[switch + 1]) / problem.ticks(at) if sign else start) + 0.0
        for at, switch, start, sign in programme.moves
        if chosen[switch]
    }


def _tangents(margin: np.ndarray, wanted: int, lead: float) -> list[tuple[np.ndarray, float]]:
    """Linear cuts at `margin` that no solution violates.

    A lead over class j means log(exp(z_j) + lead * sum(exp(z))) <= z_wanted, which is convex.
    """
    cuts = []
    for rival in np.delete(np.arange(len(margin)), wanted):
        shifted = margin + np.log(lead + (np.arange(len(margin)) == rival))
        direction = softmax(shifted) - (np.arange(len(margin)) == wanted)
        excess = np.logaddexp.reduce(shifted) - margin[wanted]
        cuts.append((direction, direction @ margin - excess))
    return cuts

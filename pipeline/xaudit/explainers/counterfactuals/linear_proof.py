"""The proven cheapest change for a linear model, as a mixed-integer programme."""

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from xaudit import arrays
from xaudit.explainers.counterfactuals.problem import Answer, Changes, Problem, first_tick
from xaudit.models.linear_predictor import LinearPredictor
from xaudit.trees.flat import invert_link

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

    def variable(self, cost: float, effect: np.ndarray, most: float) -> int:
        self.costs.append(cost)
        self.effects.append(effect)
        self.most.append(most)
        return len(self.costs) - 1


def solve(problem: Problem, predictor: LinearPredictor, steps: int) -> Answer:
    programme, goal = _build(problem, predictor), problem.goal
    if not programme.costs:
        return Answer(None, proven=True)
    start, effects = predictor.margin(problem.x[None])[0], np.array(programme.effects).T
    structure = np.zeros((len(programme.rows), len(programme.costs)))
    for line, (terms, _) in zip(structure, programme.rows):
        line[list(terms)] = list(terms.values())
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
        lines = np.array([direction @ effects for direction, _ in cuts])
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
        if problem.confirmed(changes):
            cost = problem.cost(changes)
            return Answer(changes, cost <= bound * (1 + 1e-4) + 1e-6, min(bound, cost))
        if not goal.lead or np.allclose(margin, start + effects @ chosen, rtol=0, atol=1e-9):
            slack = max(4 * slack, _SOLVER_SLACK)  # it leaned on its tolerance
        margin = start + effects @ chosen
    return Answer(None, lower_bound=bound)


def _build(problem: Problem, predictor: LinearPredictor) -> _Programme:
    programme = _Programme()
    for at in problem.mutable:
        own, first_move = problem.x[at], len(programme.moves)

        def effect(value: float, at: int = at, own: float = own) -> np.ndarray:
            after, before = predictor.term(at, np.array([value, own]))
            return after - before

        if problem.space.schema.columns[at].has_levels:
            levels = problem.allowed(at, problem.space.seen[at])
            changes = predictor.term(at, levels) - predictor.term(at, np.array([own]))
            for index in np.sort(np.unique(changes, axis=0, return_index=True)[1]):
                switch = programme.variable(problem.cost({at: levels[index]}), changes[index], 1)
                programme.moves.append((at, switch, levels[index], 0))
        else:
            ticks, spread = problem.ticks(at), problem.space.subject.distance.spreads[at]
            slope = (effect(spread) - effect(0)) / spread / ticks
            for nearest, further, sign in _ranges(problem, at):
                value = nearest / ticks
                switch = programme.variable(problem.cost({at: value}), effect(value), 1)
                per_tick = 0 if np.isnan(own) else 1 / ticks / spread
                count = programme.variable(per_tick, sign * slope, further)
                programme.rows.append(({count: 1, switch: -further}, 0))
                programme.moves.append((at, switch, nearest, sign))
        programme.rows.append(({move[1]: 1 for move in programme.moves[first_move:]}, 1))
    return programme


def _ranges(problem: Problem, at: int) -> list[tuple[float, float, int]]:
    """(nearest tick, how many more, direction) above and below the row's own value."""
    own, ticks = problem.x[at], problem.ticks(at)
    low, high = problem.limits(at)
    first, last = first_tick(np.array([low, -high]), ticks) * [1, -1]
    if np.isnan(own):
        ranges = [(first, last - first, 1)]
    else:
        up, down = first_tick(np.nextafter([own, -own], np.inf), ticks) * [1, -1]
        up, down = np.maximum(up, first), np.minimum(down, last)
        ranges = [(up, last - up, 1), (down, down - first, -1)]
    return [entry for entry in ranges if entry[1] >= 0]


def _changes(problem: Problem, programme: _Programme, chosen: np.ndarray) -> Changes:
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
        direction = arrays.softmax(shifted) - (np.arange(len(margin)) == wanted)
        excess = np.logaddexp.reduce(shifted) - margin[wanted]
        cuts.append((direction, direction @ margin - excess))
    return cuts

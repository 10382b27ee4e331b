"""The proven cheapest change for a tree ensemble.

The model is constant between its thresholds, so each feature has a short list of options: stay, or
move to the cheapest allowed value of another cell.
"""

import numpy as np

from xaudit.explainers.counterfactuals import heuristic
from xaudit.explainers.counterfactuals.problem import Answer, Changes, SearchProblem
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees import branch_and_bound
from xaudit.models.trees.branch_and_bound import MarginGoal
from xaudit.models.trees.links import invert_link

_GROWTH = 1.2
_DIVE_STEPS = 300


def solve(problem: SearchProblem, predictor: TreePredictor, steps: int) -> Answer:
    forest = predictor.forest
    values, costs = [], []
    for at, own in enumerate(problem.x):
        moves = np.empty(0)
        if at in problem.mutable and at in forest.used:
            moves = problem.cheapest_values(at, forest.edges.get(at, moves))
        prices = problem.costs(at, moves)
        order = np.argsort(prices, kind="stable")
        values.append(np.append(own, moves[order]))
        costs.append(np.append(0, prices[order]))
    search = branch_and_bound.BranchAndBound(
        forest, [forest.bin(at, options) for at, options in enumerate(values)], costs
    )
    target = _target(problem, predictor)

    def as_changes(picks: np.ndarray | None) -> Changes | None:
        if picks is None:
            return None
        return {at: float(values[at][pick]) for at, pick in enumerate(picks) if pick}

    # The cost limit rises, so that whenever the steps run out, all below it is ruled out.
    best, proven, dive_steps = None, False, min(steps, _DIVE_STEPS)
    ceiling, steps = sum(own[-1] for own in costs) + 1, steps - dive_steps
    bound = limit = min((own[1] for own in costs if len(own) > 1), default=0.0)
    while not proven and steps > 0:
        limit = min(limit * _GROWTH + 0.05, ceiling)
        outcome = search.run(target, limit, steps)
        best, steps = as_changes(outcome.choice), steps - outcome.steps_used
        proven = outcome.finished and (best is not None or limit == ceiling)
        if outcome.finished and not proven:
            bound = limit
    if not proven:  # a short dive often finds some answer, or shows that there is none
        dive = search.run(target, np.inf if best is None else problem.cost(best), dive_steps)
        best, proven = best if dive.choice is None else as_changes(dive.choice), dive.finished

    if proven and best is None:
        return Answer(None, proven=True)
    if best is not None and not problem.is_confirmed(best):  # met the goal only within rounding
        bound = problem.cost(best) if proven else bound
        best, proven = None, False
    if proven and best is not None:
        return Answer(best, True, problem.cost(best))
    found = [changes for changes in (best, heuristic.search(problem)) if changes is not None]
    return Answer(min(found, key=problem.cost, default=None), lower_bound=bound)


def _target(problem: SearchProblem, predictor: TreePredictor) -> MarginGoal:
    """The goal in margins, a little wider, so that rounding never hides a solution."""
    goal, link = problem.goal, predictor.link
    rounding = predictor.precision / 10
    if goal.lead:
        lead_scale = branch_and_bound.LEAD_LINKS.index(link)
        return MarginGoal(goal.output, goal.low - rounding, np.inf, True, lead_scale)
    slack = rounding * max(abs(end) for end in (goal.low, goal.high) if np.isfinite(end))
    low, high = invert_link(link, goal.low - slack), invert_link(link, goal.high + slack)
    return MarginGoal(goal.output, low, high, False, 0)

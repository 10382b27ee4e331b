"""Proves which change is the cheapest for an additive model, such as a linear one or a scorecard.

Such a model's margin, or raw score, is a sum of one term for each feature, and its link function
turns that into the prediction. `linear_programme.py` states the allowed changes as a mixed-integer
programme. That programme is a relaxation: it may admit changes that miss the goal, but it excludes
none that meet it. So its optimum is a lower bound, and if the model confirms that the optimum meets
the goal, no change is cheaper.

If the model does not confirm it, the programme is tightened for one of three reasons, and solved
again:

- It took a term as straighter than it is. That term is then cut into shorter ranges.
- The goal is a lead over other classes after a softmax, which is not linear in the margins. Each
  round adds tangents to that constraint at the last solution.
- The solver used up its numerical tolerance. The goal is then made slightly harder. From there on,
  results no longer raise the lower bound, nor prove that no change exists.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from xaudit.explainers.counterfactuals.goal import Goal
from xaudit.explainers.counterfactuals.linear_programme import MarginConstraint, Programme
from xaudit.explainers.counterfactuals.problem import Answer, SearchProblem
from xaudit.models.additive import Additive
from xaudit.models.trees.links import Link, margin_interval

_MAX_ROUNDS = 100
_NODES_FOR_ROUGH_ANSWER = 100
# The solver takes about as long as this many steps of the search in trees.
_STEPS_FOR_EXACT_ANSWER = 2000
_STEPS_FOR_ROUGH_ANSWER = 500
_INFEASIBLE = 2  # This is the status with which scipy's `milp` reports that there is no solution.
_FIRST_TIGHTENING = 2e-6  # This is twice the solver's tolerance.
_TIGHTENING_GROWTH = 4
# A cost counts as proven if it exceeds the lower bound by at most the sum of these tolerances.
_RELATIVE_COST_TOLERANCE = 1e-4
_ABSOLUTE_COST_TOLERANCE = 1e-6
_SAME_MARGIN = 1e-9  # Two solutions whose margins differ by less would give the same tangents.


def applies(goal: Goal, link: Link) -> bool:
    """Return whether the goal can be stated as constraints on margins that have this link."""
    return not goal.is_lead or link in ("identity", "softmax")


def solve(problem: SearchProblem, predictor: Additive, steps: int) -> Answer:
    """Return the cheapest change, or what is known of it after `steps` solver nodes per round."""
    if problem.domains and (rough := _rough_answer_that_breaks_a_relation(problem, predictor)):
        return rough
    return replace(_exact_answer(problem, predictor, steps), steps_used=_STEPS_FOR_EXACT_ANSWER)


def _rough_answer_that_breaks_a_relation(
    problem: SearchProblem, predictor: Additive
) -> Answer | None:
    """Return nearly the cheapest change, with a lower bound, if it describes no real row.

    Such a part of the problem will be divided further, so its exact answer is not needed.
    """
    programme = Programme(problem, predictor, {})
    constraints = None if problem.goal.is_lead else _linear_constraints(problem.goal, predictor)
    if programme.is_empty or constraints is None:
        return None
    margin = predictor.margin(problem.x[None])[0]
    result = programme.solve(constraints, margin, 0, _NODES_FOR_ROUGH_ANSWER, whole_ticks=False)
    if result.status == _INFEASIBLE:
        return Answer(None, proven=True)
    changes = None if result.x is None else programme.changes(np.round(result.x))
    if changes is None or problem.ways_out(changes) is None:
        return None
    return Answer(changes, lower_bound=result.mip_dual_bound, steps_used=_STEPS_FOR_ROUGH_ANSWER)


def _exact_answer(problem: SearchProblem, predictor: Additive, steps: int) -> Answer:
    goal = problem.goal
    range_starts: dict[int, set[int]] = defaultdict(set)  # by column
    programme = Programme(problem, predictor, range_starts)
    needs_tangents = goal.is_lead and predictor.link == "softmax"
    constraints = [] if needs_tangents else _linear_constraints(goal, predictor)
    if programme.is_empty or constraints is None:
        return Answer(None, proven=True)

    start_margin = predictor.margin(problem.x[None])[0]
    last_margin = start_margin
    lower_bound = 0.0
    tightening = 0.0
    for _ in range(_MAX_ROUNDS):
        if needs_tangents:
            constraints += _softmax_lead_tangents(goal, last_margin)
        result = programme.solve(constraints, start_margin, tightening, steps)
        if result.x is None:
            is_impossible = result.status == _INFEASIBLE and not tightening
            return Answer(None, proven=is_impossible, lower_bound=lower_bound or None)
        if not tightening:
            lower_bound = float(result.mip_dual_bound)

        variables = np.round(result.x)
        changes = programme.changes(variables)
        if problem.reaches_goal(changes):
            cost = problem.cost(changes)
            proven_up_to = lower_bound * (1 + _RELATIVE_COST_TOLERANCE) + _ABSOLUTE_COST_TOLERANCE
            return Answer(changes, proven=cost <= proven_up_to, lower_bound=min(lower_bound, cost))

        margin = start_margin + programme.margin_change(variables)
        inexact_moves = programme.inexact_moves(variables)
        for move in inexact_moves:
            # Ranges now start at the term's kinks and around the chosen tick. That tick's range
            # then has at most two ticks, and a line through two points is exact.
            tick = round(changes[move.column] * problem.ticks_per_unit(move.column))
            range_starts[move.column] |= {*move.piece.kinks, tick - 1, tick, tick + 2}
        if inexact_moves:
            programme = Programme(problem, predictor, range_starts)
        elif not needs_tangents or np.allclose(last_margin, margin, rtol=0, atol=_SAME_MARGIN):
            # Neither shorter ranges nor new tangents would rule this solution out.
            tightening = max(_TIGHTENING_GROWTH * tightening, _FIRST_TIGHTENING)
        last_margin = margin
    return Answer(None, lower_bound=lower_bound)


def _linear_constraints(goal: Goal, predictor: Additive) -> list[MarginConstraint] | None:
    """Return the constraints of a goal that is linear in the margins, or None if unreachable."""
    if not goal.is_lead:
        return _interval_constraints(goal, predictor.link)
    # The link is the identity, so each rival's margin must lie `goal.low` below the wanted one.
    unit_vectors = np.eye(len(predictor.schema.outputs))
    rivals = np.delete(unit_vectors, goal.output, axis=0)
    return [MarginConstraint(rival - unit_vectors[goal.output], -goal.low) for rival in rivals]


def _interval_constraints(goal: Goal, link: Link) -> list[MarginConstraint] | None:
    """Return the goal's ends as constraints on a single margin, or None if no margin meets them."""
    low, high = margin_interval(link, goal.low, goal.high)
    if low == np.inf or high == -np.inf:
        return None
    constraints = []
    if np.isfinite(low):
        constraints.append(MarginConstraint(np.array([-1.0]), -low))
    if np.isfinite(high):
        constraints.append(MarginConstraint(np.array([1.0]), high))
    return constraints


def _softmax_lead_tangents(goal: Goal, margin: np.ndarray) -> list[MarginConstraint]:
    """Return for each rival class a linear constraint that every solution meets.

    With margins z, the wanted class w leads the rival j by the probability d if

        excess(z) = log(exp(z_j) + d * sum(exp(z))) - z_w <= 0.

    That function is convex, so its tangent at `margin` lies below it, and must be at most 0 too.
    """
    outputs = np.arange(len(margin))
    tangents = []
    for rival in np.delete(outputs, goal.output):
        factors = np.where(outputs == rival, goal.low + 1, goal.low)
        log_summands = margin + np.log(factors)
        excess = np.logaddexp.reduce(log_summands) - margin[goal.output]
        gradient = softmax(log_summands)
        gradient[goal.output] -= 1
        tangents.append(MarginConstraint(gradient, gradient @ margin - excess))
    return tangents

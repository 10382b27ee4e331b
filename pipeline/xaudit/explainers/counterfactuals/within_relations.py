"""Proves which change is the cheapest among those that keep the relations between columns.

The proofs for trees and for additive models know only limits on single columns. So the problem is
first solved without the relations. If that solution breaks one, the problem is divided into parts
with narrower limits, which rule out that solution and no valid one. The part with the lowest bound
on its cost is solved next, until a valid solution is no dearer than any part's bound.
"""

import heapq
import itertools
import math
from collections.abc import Callable

from xaudit.explainers.counterfactuals.problem import Answer, Changes, SearchProblem

_COST_TOLERANCE = 1e-4  # A cost counts as proven if it exceeds the bound by at most this share.
_STEPS_TO_SET_UP = 500  # Setting a part up takes about as long as this many steps.


def solve(problem: SearchProblem, solve_part: Callable[..., Answer], steps: int) -> Answer:
    """Return the cheapest valid change, or the best found and a bound if the steps run out.

    All parts share the `steps`. `solve_part` takes a part, and the keyword `steps`.
    """
    best: Changes | None = None
    best_cost = math.inf
    unsettled_bound = math.inf  # the lowest bound of a part that was given up
    order = itertools.count()  # Of parts with equal bounds, the newest comes first.
    parts = [(0.0, 0, problem)]
    while parts and steps > 0 and parts[0][0] * (1 + _COST_TOLERANCE) < best_cost:
        bound, _, part = heapq.heappop(parts)
        answer = solve_part(part, steps=steps)
        steps -= _STEPS_TO_SET_UP + answer.steps_used
        bound = max(bound, answer.lower_bound or 0)
        narrower = None if answer.changes is None else part.ways_out(answer.changes)
        if answer.changes is not None:
            valid = [answer.changes] if narrower is None else problem.repairs(answer.changes)
            for changes in valid:
                if problem.cost(changes) < best_cost:
                    best, best_cost = changes, problem.cost(changes)
        if narrower is None and not answer.proven:
            unsettled_bound = min(unsettled_bound, bound)
        for smaller in reversed(narrower or []):
            heapq.heappush(parts, (bound, -next(order), smaller))

    bound = min(unsettled_bound, parts[0][0] if parts else math.inf)
    if bound * (1 + _COST_TOLERANCE) >= best_cost:
        return Answer(
            best, proven=True, lower_bound=None if best is None else min(bound, best_cost)
        )
    return Answer(best, proven=False, lower_bound=bound or None)

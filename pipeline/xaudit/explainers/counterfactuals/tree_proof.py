"""Proves which change is the cheapest for a tree ensemble.

The model is constant between its thresholds. So each feature has a short list of options: to stay,
or to move to the cheapest allowed value between two other thresholds. A branch-and-bound search
finds the cheapest choice of one option per feature that meets the goal.

The search may run out of steps. It is therefore run with a cost limit that rises, so that whenever
it stops, everything below the last limit that it completed is ruled out.
"""

from dataclasses import replace

import numpy as np

from xaudit.explainers.counterfactuals.goal import Goal
from xaudit.explainers.counterfactuals.problem import Answer, Changes, SearchProblem
from xaudit.models.tree_predictor import TreePredictor
from xaudit.models.trees.branch_and_bound import LEAD_LINKS, BranchAndBound, MarginGoal
from xaudit.models.trees.links import Link, margin_interval

# Each cost limit is the last one times this factor, plus this increment.
_LIMIT_FACTOR = 1.2
_LIMIT_INCREMENT = 0.05
# A tenth of the steps, and at least this many, are kept for a search without a rising limit.
_LAST_ATTEMPT_STEPS = 300


def applies(goal: Goal, link: Link) -> bool:
    """Return whether the search can judge the goal on margins that have this link."""
    return not goal.is_lead or link in LEAD_LINKS


def solve(problem: SearchProblem, predictor: TreePredictor, steps: int) -> Answer:
    """Return the cheapest change, or if the steps run out, the best found and a lower bound."""
    search = _TreeSearch(problem, predictor)
    if search.is_impossible:
        return Answer(None, proven=True)
    last_attempt_steps = min(steps, max(steps // 10, _LAST_ATTEMPT_STEPS))
    answer = search.with_rising_limit(steps - last_attempt_steps)
    if not answer.proven:
        answer = search.last_attempt(answer, last_attempt_steps)

    answer = replace(answer, steps_used=search.steps_used)
    changes = answer.changes
    if answer.proven and changes is None:
        return replace(answer, lower_bound=None)
    if answer.proven and changes is not None:
        answer = replace(answer, lower_bound=problem.cost(changes))
    if changes is not None and not problem.reaches_goal(changes):
        # They met only the slightly wider goal of `_margin_goal`.
        return replace(answer, changes=None, proven=False)
    return answer


class _TreeSearch:
    """The branch-and-bound search for one row, in terms of changes and their costs."""

    def __init__(self, problem: SearchProblem, predictor: TreePredictor) -> None:
        """List each feature's options, cheapest first. That is its own value, if it may stay."""
        self._problem = problem
        self._goal = _margin_goal(problem.goal, predictor)
        self._values: list[np.ndarray] = []  # by column, and then by option
        self._costs: list[np.ndarray] = []  # beyond that of the column's cheapest option
        self._least_cost = 0.0  # that of every column's cheapest option
        self.is_impossible = False  # whether some column must change, and cannot
        self.steps_used = 0
        forest = predictor.forest
        bins = []
        for column, current_value in enumerate(problem.x):
            must_change = problem.must_change(column)
            values = np.empty(0)
            if column in problem.mutable and (must_change or column in forest.used):
                values = problem.cheapest_values(column, forest.edges.get(column, np.empty(0)))
            costs = problem.costs(column, values)
            if not must_change or not len(values):
                self.is_impossible |= must_change
                values = np.append(current_value, values)
                costs = np.append(0, costs)
            cheapest_first = np.argsort(costs, kind="stable")
            self._values.append(values[cheapest_first])
            self._costs.append(costs[cheapest_first] - costs.min())
            self._least_cost += costs.min()
            bins.append(forest.bin(column, self._values[column]))
        self._search = BranchAndBound(forest, bins, self._costs)

    def with_rising_limit(self, steps: int) -> Answer:
        """Return what is known after `steps` steps of searching under ever higher cost limits."""
        above_every_cost = sum(costs[-1] for costs in self._costs) + 1
        cheapest_moves = [costs[1] for costs in self._costs if len(costs) > 1]
        limit = min(cheapest_moves, default=0.0)
        # Unless some column must change, the row misses its goal as it is, and needs some move.
        lower_bound = self._least_cost or limit
        changes = None
        while self.steps_used < steps:
            limit = min(limit * _LIMIT_FACTOR + _LIMIT_INCREMENT, above_every_cost)
            result = self._search.run(self._goal, limit, steps - self.steps_used)
            self.steps_used += result.steps_used
            changes = self._changes_of(result.choice)
            if result.finished:
                if changes is not None or limit == above_every_cost:
                    return Answer(changes, proven=True, lower_bound=lower_bound)
                lower_bound = self._least_cost + limit
        return Answer(changes, proven=False, lower_bound=lower_bound)

    def last_attempt(self, so_far: Answer, steps: int) -> Answer:
        """Return the answer after a search that is limited only by the best change so far.

        Even a few steps of such a search often find some change, or show that there is none.
        """
        limit = np.inf if so_far.changes is None else self._problem.cost(so_far.changes)
        result = self._search.run(self._goal, limit - self._least_cost, steps)
        self.steps_used += result.steps_used
        changes = so_far.changes if result.choice is None else self._changes_of(result.choice)
        return Answer(changes, proven=result.finished, lower_bound=so_far.lower_bound)

    def _changes_of(self, choice: np.ndarray | None) -> Changes | None:
        """Return the changes that a choice of each column's option makes, or None for None."""
        if choice is None:
            return None
        return {
            column: float(self._values[column][option])
            for column, option in enumerate(choice)
            if option != 0 or self._problem.must_change(column)
        }


def _margin_goal(goal: Goal, predictor: TreePredictor) -> MarginGoal:
    """Return the goal for the model's raw score, widened so that rounding hides no solution."""
    rounding = predictor.precision / 10
    if goal.is_lead:
        lead_link = LEAD_LINKS.index(predictor.link)
        return MarginGoal(goal.output, goal.low - rounding, np.inf, True, lead_link)
    widening = rounding * max(map(abs, goal.finite_ends))
    low, high = margin_interval(predictor.link, goal.low - widening, goal.high + widening)
    return MarginGoal(goal.output, low, high)

"""Finds the counterfactuals of the picked rows: the cheapest change, and some alternatives.

For tree ensembles and additive models, the cheapest change can be proven. Any other model gets a
heuristic search. An alternative is the cheapest change that leaves alone the costliest feature of
each change before it, so that it is a different piece of advice.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.explainers.counterfactuals import (
    heuristic,
    linear_proof,
    sturdiness,
    tree_proof,
    within_relations,
)
from xaudit.explainers.counterfactuals.curves import what_if_curves
from xaudit.explainers.counterfactuals.problem import Answer, Changes, SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import (
    Counterfactual,
    Counterfactuals,
    CounterfactualSettings,
    Status,
    WhatIf,
)
from xaudit.models.additive import Additive
from xaudit.models.predictor import Predictor
from xaudit.models.tree_predictor import TreePredictor

_ALTERNATIVE_STEPS_DIVISOR = 10  # An alternative is not reported as proven, so it gets fewer steps.
# A counterfactual is also offered in rounder numbers, within these two limits.
_MAX_EXTRA_COST = 0.1  # as a share of the exact counterfactual's cost
_MAX_ROUNDING_SHIFT = 0.1  # how far a number may move, as a share of its exact value


class _Solution(NamedTuple):
    """Changes that meet the goal, with the problem that they were found for."""

    problem: SearchProblem  # An alternative's problem holds more features fixed.
    changes: Changes


def explain(
    subject: ModelUnderAudit,
    settings: CounterfactualSettings,
    adverse: int | None = None,
    refits: Sequence[Predictor] | None = None,
) -> Counterfactuals:
    """Return the counterfactuals and what-if curves of the picked rows.

    `adverse` is the position of the unfavourable class, or None if the config names none. If
    `refits` is given, even empty, each change's sturdiness is measured too.
    """
    space = SearchSpace(subject, settings, adverse)
    items: list[Counterfactual] = []
    what_ifs: list[WhatIf] = []
    for row in subject.cases:
        problem = SearchProblem(space, row)
        answer = solve(problem, settings.steps)
        found = _with_alternatives(problem, answer, refits) if answer.changes else []
        items += [record for _, record in found]
        if not found:  # The row needs no change, or none was found.
            items.append(problem.to_record(answer.changes, _status(answer), answer.lower_bound))
        what_ifs += what_if_curves(problem, [changes for changes, _ in found])
    return Counterfactuals(
        path=subject.predictor.path,
        items=items,
        what_ifs=what_ifs,
        usual_distance=space.usual_distance(),
        immutable=settings.immutable,
        change_cost=settings.change_cost,
        min_step=settings.min_step,
        keeps_relations=settings.keep_relations,
        declared=[] if subject.data.task == "multiclass" else list(space.declared),
    )


def solve(problem: SearchProblem, steps: int) -> Answer:
    """Return the cheapest change found. A proof, if the model allows one, gets `steps` steps."""
    if problem.already_met:
        return Answer({}, proven=True, lower_bound=0.0)
    solve_part = _proof_for(problem) if steps else None
    if solve_part is None:
        return Answer(heuristic.search(problem))
    answer = within_relations.solve(problem, solve_part, steps)
    if answer.proven:
        return answer
    candidates = [answer.changes, heuristic.search(problem)]
    cheapest = min(filter(None, candidates), key=problem.cost, default=None)
    return Answer(cheapest, lower_bound=answer.lower_bound)


def _proof_for(problem: SearchProblem) -> Callable[..., Answer] | None:
    """Return what solves a part of the problem with a proof, or None if the model allows none."""
    predictor = problem.predictor
    # The proofs move each input of the model on its own, which a derived feature cannot do.
    if predictor.derivations.affected_by(problem.mutable):
        return None
    if isinstance(predictor, TreePredictor):
        if tree_proof.applies(problem.goal, predictor.link) and _kernels_cover_limits(problem):
            return partial(tree_proof.solve, predictor=predictor)
    elif isinstance(predictor, Additive) and linear_proof.applies(problem.goal, predictor.link):
        return partial(linear_proof.solve, predictor=predictor)
    return None


def _with_alternatives(
    problem: SearchProblem, answer: Answer, refits: Sequence[Predictor] | None
) -> list[tuple[Changes, Counterfactual]]:
    """Return a row's best change and its alternatives, each with its record.

    If all of them are fragile, a sturdier one is sought, and takes the last alternative's place.
    """
    best, *alternatives = _best_and_alternatives(problem, answer)
    found = [(best.changes, _record_of_best(problem, best.changes, answer))]
    for other in map(_rounded, alternatives):
        found.append((other.changes, other.problem.to_record(other.changes, "best_found")))
    if refits is None:
        return found
    found = [
        (changes, sturdiness.measured(problem, changes, record, refits))
        for changes, record in found
    ]
    settings = problem.space.settings
    if settings.alternatives == 1 or not all(record.is_fragile for _, record in found):
        return found
    for margin in sturdiness.extra_margins(problem):
        harder = problem.harder_by(margin)
        changes = solve(harder, settings.steps // _ALTERNATIVE_STEPS_DIVISOR).changes
        if not changes:
            break
        changes = _rounded(_Solution(harder, changes)).changes
        record = sturdiness.measured(
            problem, changes, problem.to_record(changes, "best_found"), refits
        )
        if not record.is_fragile:
            return [*found[: settings.alternatives - 1], (changes, record)]
    return found


def _kernels_cover_limits(problem: SearchProblem) -> bool:
    """Return whether the tree kernels are known to match the model at each column's limits.

    The kernels are the compiled code that evaluates the trees, and the proof relies on them. If a
    pipeline prepares the trees' inputs, the kernels are known to be right only within the data's
    range. The config's `bounds` may allow values beyond that range.
    """
    for column in problem.mutable:
        # The limits are rounded, since the search only tries values with the data's decimals.
        limits = problem.allowed_when_rounded(column, np.array(problem.limits(column)))
        if not problem.predictor.covers(column, limits).all():
            return False
    return True


def _status(answer: Answer) -> Status:
    """Return the stored status of a search's answer."""
    if answer.changes is None:
        return "proven_impossible" if answer.proven else "none_found"
    return "proven_minimal" if answer.proven else "best_found"


def _best_and_alternatives(problem: SearchProblem, answer: Answer) -> list[_Solution]:
    """Return the answer's changes and their alternatives, with the cheapest first.

    The setting `alternatives` limits the length of the whole list, the best solution included.
    """
    assert answer.changes
    settings = problem.space.settings
    solutions = [_Solution(problem, answer.changes)]
    while len(solutions) < settings.alternatives:
        latest = solutions[-1]
        costs = {column: problem.cost({column: value}) for column, value in latest.changes.items()}
        costliest = max(costs, key=lambda column: costs[column])
        narrower = latest.problem.with_fixed(costliest)
        changes = solve(narrower, settings.steps // _ALTERNATIVE_STEPS_DIVISOR).changes
        if not changes:
            break
        solutions.append(_Solution(narrower, changes))
    if not answer.proven:  # Without a proof, an alternative may turn out to be the cheapest.
        solutions.sort(key=lambda solution: problem.cost(solution.changes))
    return solutions


def _record_of_best(problem: SearchProblem, changes: Changes, answer: Answer) -> Counterfactual:
    """Return the record of a row's cheapest change: exactly, and in rounder numbers if possible."""
    record = problem.to_record(changes, _status(answer), answer.lower_bound)
    rounder_changes = _rounded(_Solution(problem, changes)).changes
    if rounder_changes == changes:
        return record
    rounder = problem.to_record(rounder_changes, "best_found")
    return record.model_copy(
        update={"rounded": rounder.changes, "rounded_prediction": rounder.prediction}
    )


def _rounded(solution: _Solution) -> _Solution:
    """Return the solution in the roundest nearby numbers that work and cost little more."""
    problem = solution.problem
    changes = solution.changes
    max_cost = problem.cost(changes) * (1 + _MAX_EXTRA_COST)
    for column, value in solution.changes.items():
        if problem.space.schema.columns[column].kind == "numeric" and value != 0:
            changes = _with_number_rounded(problem, changes, column, max_cost)
    return _Solution(problem, changes)


def _with_number_rounded(
    problem: SearchProblem, changes: Changes, column: int, max_cost: float
) -> Changes:
    """Return the changes with one number cut to as few digits as still meet the goal."""
    value = changes[column]
    decimals_for_one_digit = -int(np.floor(np.log10(abs(value))))  # This is -3 for thousands.
    for decimals in range(decimals_for_one_digit, problem.space.schema.columns[column].decimals):
        step = 10.0**-decimals
        candidates = []
        for multiple in (math.floor(value / step), math.ceil(value / step)):
            rounded = round(multiple * step, decimals) + 0.0  # Adding 0 turns -0.0 into 0.0.
            if abs(rounded - value) <= _MAX_ROUNDING_SHIFT * abs(value):
                candidates.append(changes | {column: rounded})
        for candidate in sorted(candidates, key=problem.cost):
            if problem.cost(candidate) <= max_cost and problem.is_confirmed(candidate):
                return candidate
    return changes

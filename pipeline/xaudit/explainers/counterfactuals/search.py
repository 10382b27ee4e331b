"""Counterfactuals for each explained row, with alternatives and what-if curves."""

import math
from collections.abc import Iterator

import numpy as np

from xaudit.analysis import grids
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.explainers.counterfactuals import heuristic, linear_proof, tree_proof
from xaudit.explainers.counterfactuals.problem import Answer, Changes, SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import (
    Counterfactual,
    Counterfactuals,
    CounterfactualSettings,
    Status,
    WhatIf,
)
from xaudit.models.additive import Additive
from xaudit.models.predictor import Edit
from xaudit.models.tree_predictor import TreePredictor

_WHAT_IFS = 3
_ROUNDING_COST = 0.1
_WHAT_IF_POINTS, _WHAT_IF_LEVELS = 60, 10
_ALTERNATIVE_SHARE = 10  # an alternative is not proven, so it gets this much less work


def explain(
    subject: ModelUnderAudit, settings: CounterfactualSettings, adverse: int | None = None
) -> Counterfactuals:
    space = SearchSpace(subject, settings, adverse)
    items: list[Counterfactual] = []
    what_ifs: list[WhatIf] = []
    for row in subject.cases:
        problem = SearchProblem(space, row)
        found = list(_alternatives(problem))
        items += [record for record, _ in found]
        what_ifs += _what_ifs(problem, [changes for _, changes in found])
    return Counterfactuals(
        path=subject.predictor.path,
        items=items,
        what_ifs=what_ifs,
        usual_distance=space.usual_distance(),
        immutable=settings.immutable,
        change_cost=settings.change_cost,
    )


def solve(problem: SearchProblem, steps: int) -> Answer:
    """Proofs need every input of the model to move on its own, which derived features do not."""
    predictor = problem.predictor
    if problem.already_met:
        return Answer({}, True, 0.0)
    if steps and not predictor.derivations.affected_by(problem.mutable):
        if isinstance(predictor, TreePredictor) and _covered(problem):
            return tree_proof.solve(problem, predictor, steps)
        if isinstance(predictor, Additive):
            answer = linear_proof.solve(problem, predictor, steps)
            if answer.proven or answer.changes is not None:
                return answer
    return Answer(heuristic.search(problem))


def _covered(problem: SearchProblem) -> bool:
    """Whether the kernels hold for every allowed value, which `bounds` may put past the data."""
    ends = {at: problem.rounded(at, np.array(problem.limits(at))) for at in problem.mutable}
    return all(problem.predictor.covers(at, values).all() for at, values in ends.items())


def _alternatives(problem: SearchProblem) -> Iterator[tuple[Counterfactual, Changes]]:
    """The cheapest, then others that each do without the main change of all those before."""
    settings = problem.space.settings
    answer = solve(problem, settings.steps)
    status: Status = "proven_minimal" if answer.proven else "best_found"
    if answer.changes is None:
        status = "proven_impossible" if answer.proven else "none_found"
    if not answer.changes:
        yield problem.to_record(answer.changes, status, answer.lower_bound), {}
        return
    found = [(problem, answer.changes)]
    while len(found) < settings.alternatives:
        last, changes = found[-1]
        costs = {at: problem.cost({at: value}) for at, value in changes.items()}
        narrower = last.without([max(costs, key=costs.__getitem__)])
        if not (other := solve(narrower, settings.steps // _ALTERNATIVE_SHARE).changes):
            break
        found.append((narrower, other))
    if not answer.proven:  # a search that was cut short may do better with fewer features
        found.sort(key=lambda entry: problem.cost(entry[1]))
    best = found[0][1]
    record, rounder = problem.to_record(best, status, answer.lower_bound), round_off(problem, best)
    if rounder != best:
        rounded = problem.to_record(rounder, "best_found")
        record = record.model_copy(
            update={"rounded": rounded.changes, "rounded_prediction": rounded.prediction}
        )
    yield record, best
    for narrower, changes in found[1:]:
        changes = round_off(narrower, changes)
        yield narrower.to_record(changes, "best_found"), changes


def round_off(problem: SearchProblem, changes: Changes) -> Changes:
    """The roundest values nearby that still meet the goal, at a little more cost."""
    ceiling = problem.cost(changes) * (1 + _ROUNDING_COST)
    for at, value in changes.items():
        feature = problem.space.schema.columns[at]
        if feature.kind != "numeric" or value == 0:
            continue
        for decimals in range(-int(np.floor(np.log10(abs(value)))), feature.decimals):
            step = 10.0**-decimals
            nearby = [
                round(way(value / step) * step, decimals) + 0.0 for way in (math.floor, math.ceil)
            ]
            nearby = [near for near in nearby if abs(near - value) <= _ROUNDING_COST * abs(value)]
            tries = sorted((changes | {at: near} for near in nearby), key=problem.cost)
            if fit := next(
                (t for t in tries if problem.cost(t) <= ceiling and problem.is_confirmed(t)), None
            ):
                changes = fit
                break
    return changes


def _what_ifs(problem: SearchProblem, answers: list[Changes]) -> list[WhatIf]:
    """The row's prediction along the changed features, or along those that move it most."""
    space, goal = problem.space, problem.goal
    new_values: Changes = {}
    for changes in answers:
        new_values = changes | new_values
    order = list(dict.fromkeys(at for changes in answers for at in changes))
    points = {}
    for at in order[:_WHAT_IFS] or space.mutable or space.schema.free:
        feature = space.schema.columns[at]
        most = _WHAT_IF_LEVELS if feature.has_levels else _WHAT_IF_POINTS
        grid = grids.build(feature, space.real.distribution(at), most)
        points[at] = np.unique([*grid.points, problem.x[at], new_values.get(at, problem.x[at])])
    edits = (Edit.grid([at], values) for at, values in points.items())
    curves = [
        WhatIf(
            row=problem.row,
            feature=space.schema.names[at],
            output=goal.output,
            values=[space.schema.columns[at].value(point) for point in values],
            predictions=curve[:, 0, goal.output],
            goal=[] if goal.lead else [end for end in (goal.low, goal.high) if np.isfinite(end)],
        )
        for (at, values), curve in zip(
            points.items(), problem.predictor.what_if(problem.x[None], edits)
        )
    ]
    if not order:
        curves.sort(key=lambda curve: -np.ptp(curve.predictions))
    return curves[:_WHAT_IFS]

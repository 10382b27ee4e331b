"""Compares the cost and the time of counterfactuals with those of treecf and DiCE."""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import dice_ml
import numpy as np
import treecf

from benchmarks import workloads
from benchmarks.timing import print_table, timed
from benchmarks.workloads import Workload
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.problem import Changes, SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import CounterfactualSettings

_ROWS = 50
_ROUNDING = 1e-9


class Solution(NamedTuple):
    """What a solver answers for one row."""

    changes: Changes | None  # It is None if the solver found no counterfactual.
    is_proven: bool


Solver = Callable[[SearchProblem], Solution]


def main(hotel: Path, scratch: Path) -> None:
    """Print the comparison on the credit data, and xaudit's figures on the larger hotel model."""
    _print_credit()
    _print_hotel(hotel)


def _declined_rows(work: Workload, settings: CounterfactualSettings) -> list[SearchProblem]:
    """Return the search problems of the first test rows that get the adverse decision."""
    space = SearchSpace(work.subject, settings)
    declined = np.flatnonzero(work.subject.decisions == 1)[:_ROWS]
    return [SearchProblem(space, row) for row in declined.tolist()]


def _print_credit() -> None:
    data = {
        "path": str(resources.files("xaudit.configs") / "data" / "credit.csv"),
        "target": "Status",
        "positive": "bad",
        "drop": ["Home", "Marital", "Records", "Job"],
    }
    work = workloads.fit(data, "lightgbm", {"n_estimators": 100}, as_numbers=True)
    # The peers know no least step and no relations between columns.
    plain_distance = CounterfactualSettings(change_cost=0, min_step=0, keep_relations=False)
    problems = _declined_rows(work, plain_distance)
    treecf_solver = partial(_treecf_solver, work, problems[0])
    solvers = {
        "xaudit": _solve_by_xaudit,
        "treecf, exact": treecf_solver(backend="exact"),
        "treecf, exact with refinement": treecf_solver(backend="exact", search="refine"),
        "treecf, genetic": treecf_solver(backend="genetic"),
        "DiCE, random": _dice_solver(work),
    }
    our_costs = np.array([_cost(problem, _solve_by_xaudit(problem)) for problem in problems])
    print_table(
        f"{len(problems)} declined credit rows: 100 trees, 9 whole-number features, L1 in "
        "standard deviations",
        (
            "Search",
            "Valid",
            "Proven",
            "Median cost against ours",
            "Cheaper than ours",
            "Median seconds",
        ),
        [_row(name, solver, problems, our_costs) for name, solver in solvers.items()],
    )


def _row(
    name: str, solver: Solver, problems: list[SearchProblem], our_costs: np.ndarray
) -> list[str]:
    """Return the table's cells for a solver. Stop if it beats a cost that xaudit has proven."""
    solver(problems[0])  # The first call may compile.
    seconds, solutions = zip(*(timed(partial(solver, problem)) for problem in problems))
    costs = np.array(list(map(_cost, problems, solutions)))
    is_cheaper = costs < our_costs - _ROUNDING
    assert not is_cheaper.any(), f"{name} found a cheaper change"
    is_valid = np.isfinite(costs)
    return [
        name,
        str(is_valid.sum()),
        str(sum(solution.is_proven for solution in solutions)),
        f"{np.median(costs[is_valid] / our_costs[is_valid]):.2f}×",
        str(is_cheaper.sum()),
        f"{np.median(seconds):.4f}",
    ]


def _cost(problem: SearchProblem, solution: Solution) -> float:
    """Return the cost of a solution, which is infinite unless it really turns the decision."""
    if solution.changes and problem.is_confirmed(solution.changes):
        return problem.cost(solution.changes)
    return np.inf


def _changes(problem: SearchProblem, changed_row: Any) -> Changes:
    """Return the values in which a peer's row differs from the original, by their positions."""
    return {
        position: float(value)
        for position, value in enumerate(changed_row)
        if value != problem.x[position]
    }


def _solve_by_xaudit(problem: SearchProblem) -> Solution:
    answer = search.solve(problem, problem.space.settings.steps)
    return Solution(answer.changes, answer.proven)


def _treecf_solver(work: Workload, example: SearchProblem, **options: str) -> Solver:
    """Return treecf as a solver, with the ranges and the goal of the `example`."""
    names = work.estimator.feature_name()
    ranges = [treecf.Range(name, *example.limits(position)) for position, name in enumerate(names)]
    explainer = treecf.Explainer(
        work.estimator,
        normalizers=work.subject.distance.spreads,
        constraints=ranges,
        value_policy=dict.fromkeys(names, "integer"),
    )
    target = treecf.Target.probability(range=(0.0, example.goal.high))

    def solve(problem: SearchProblem) -> Solution:
        result = explainer.explain(problem.x, target=target, seed=0, **options)
        if not hasattr(result, "x_cf"):
            return Solution(None, result.proof == "certified")
        return Solution(_changes(problem, result.x_cf), result.proof == "optimal")

    return solve


def _dice_solver(work: Workload) -> Solver:
    """Return DiCE as a solver, which answers with the cheapest valid one of three attempts."""
    background = work.background.astype(int)
    names = list(background)
    data = dice_ml.Data(
        dataframe=background.assign(y=work.subject.fitted.y),
        continuous_features=names,
        outcome_name="y",
    )
    model = dice_ml.Model(model=work.wrapped, backend="sklearn")
    explainer = dice_ml.Dice(data, model, method="random")

    def solve(problem: SearchProblem) -> Solution:
        with contextlib.redirect_stderr(io.StringIO()):  # DiCE prints a progress bar.
            result = explainer.generate_counterfactuals(
                work.test.iloc[[problem.row]].astype(int),
                total_CFs=3,
                desired_class=0,
                stopping_threshold=problem.goal.high,
                random_seed=0,
            )
        changed_rows = result.cf_examples_list[0].final_cfs_df[names].to_numpy(float)
        attempts = [_changes(problem, row) for row in changed_rows]
        cheapest = min(filter(problem.is_confirmed, attempts), key=problem.cost, default=None)
        return Solution(cheapest, is_proven=False)

    return solve


def _print_hotel(hotel: Path) -> None:
    work = workloads.fit(workloads.hotel_data(hotel), "lightgbm", workloads.TREES, as_numbers=False)
    problems = _declined_rows(work, CounterfactualSettings())
    steps = problems[0].space.settings.steps
    seconds, answers = zip(*(timed(partial(search.solve, problem, steps)) for problem in problems))
    # An optimality gap is the share of an unproven answer's cost that might still be saved.
    optimality_gaps = [
        1 - (answer.lower_bound or 0) / problem.cost(answer.changes)
        for problem, answer in zip(problems, answers)
        if answer.changes and not answer.proven
    ]
    remaining = "no gap remains"
    if optimality_gaps:
        remaining = (
            f"the gap of the others is {np.median(optimality_gaps):.0%} in the median and at most "
            f"{max(optimality_gaps):.0%}"
        )
    proven = sum(answer.proven for answer in answers)
    unanswered = sum(answer.changes is None for answer in answers)
    print(
        f"\nHotel cancellations, 200 trees, all {len(problems[0].mutable)} features free, "
        f"{len(problems)} rows: {proven} proven, {unanswered} without an answer; {remaining}; "
        f"median {np.median(seconds):.3f} s, longest {max(seconds):.1f} s."
    )

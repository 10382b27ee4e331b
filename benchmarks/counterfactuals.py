"""Counterfactuals for declined rows, beside treecf and DiCE, under one cost."""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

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
# Each solver gives its changes, or None, and whether it claims a proof.
Solver = Callable[[SearchProblem], tuple[Changes | None, bool]]


def main(hotel: Path, scratch: Path) -> None:
    _credit()
    _hotel(
        workloads.fit(workloads.hotel_data(hotel), "lightgbm", workloads.TREES, as_numbers=False)
    )


def _declined(work: Workload, settings: CounterfactualSettings) -> list[SearchProblem]:
    space = SearchSpace(work.subject, settings)
    return [
        SearchProblem(space, row)
        for row in np.flatnonzero(work.subject.decisions == 1)[:_ROWS].tolist()
    ]


def _ours(problem: SearchProblem) -> tuple[Changes | None, bool]:
    answer = search.solve(problem, problem.space.settings.steps)
    return answer.changes, answer.proven


def _credit() -> None:
    path = resources.files("xaudit.configs") / "data" / "credit.csv"
    data = {
        "path": str(path),
        "target": "Status",
        "positive": "bad",
        "drop": ["Home", "Marital", "Records", "Job"],
    }
    work = workloads.fit(data, "lightgbm", {"n_estimators": 100}, as_numbers=True)
    problems = _declined(work, CounterfactualSettings(change_cost=0))
    solvers = {
        "xaudit": _ours,
        "treecf, exact": _treecf(work, problems[0], backend="exact"),
        "treecf, exact with refinement": _treecf(
            work, problems[0], backend="exact", search="refine"
        ),
        "treecf, genetic": _treecf(work, problems[0], backend="genetic"),
        "DiCE, random": _dice(work),
    }
    rows, ours = [], np.empty(0)
    for name, solver in solvers.items():
        solver(problems[0])  # compiles
        runs = [timed(partial(solver, problem)) for problem in problems]
        costs = np.array(
            [
                p.cost(c) if c and p.is_confirmed(c) else np.inf
                for p, (_, (c, _)) in zip(problems, runs)
            ]
        )
        ours = ours if len(ours) else costs
        assert (ours <= costs + 1e-9).all(), f"{name} found a cheaper change"
        valid = np.isfinite(costs)
        rows.append(
            (
                name, str(valid.sum()), str(sum(proven for _, (_, proven) in runs)),
                f"{np.median(costs[valid] / ours[valid]):.2f}×", str((costs < ours - 1e-9).sum()),
                f"{np.median([seconds for seconds, _ in runs]):.4f}",
            )
        )  # fmt: skip
    title = (
        f"{len(problems)} declined credit rows: 100 trees, 9 whole-number features, L1 in "
        "standard deviations"
    )
    print_table(
        title,
        (
            "Search",
            "Valid",
            "Proven",
            "Median cost against ours",
            "Cheaper than ours",
            "Median seconds",
        ),
        rows,
    )


def _changes(problem: SearchProblem, x: Any) -> Changes:
    return {at: float(value) for at, value in enumerate(x) if value != problem.x[at]}


def _treecf(work: Workload, example: SearchProblem, **options: str) -> Solver:
    names = work.estimator.feature_name()
    explainer = treecf.Explainer(
        work.estimator,
        normalizers=work.subject.distance.spreads,
        constraints=[treecf.Range(name, *example.limits(at)) for at, name in enumerate(names)],
        value_policy=dict.fromkeys(names, "integer"),
    )
    target = treecf.Target.probability(range=(0.0, example.goal.high))

    def solve(problem: SearchProblem) -> tuple[Changes | None, bool]:
        result = explainer.explain(problem.x, target=target, seed=0, **options)
        if not hasattr(result, "x_cf"):
            return None, result.proof == "certified"
        return _changes(problem, result.x_cf), result.proof == "optimal"

    return solve


def _dice(work: Workload) -> Solver:
    whole = work.background.astype(int)
    data = dice_ml.Data(
        dataframe=whole.assign(y=work.subject.fitted.y),
        continuous_features=list(whole),
        outcome_name="y",
    )
    explainer = dice_ml.Dice(
        data, dice_ml.Model(model=work.wrapped, backend="sklearn"), method="random"
    )

    def solve(problem: SearchProblem) -> tuple[Changes | None, bool]:
        with contextlib.redirect_stderr(io.StringIO()):
            found = explainer.generate_counterfactuals(
                work.test.iloc[[problem.row]].astype(int), total_CFs=3, desired_class=0,
                stopping_threshold=problem.goal.high, random_seed=0,
            )  # fmt: skip
        tries = [
            _changes(problem, x)
            for x in found.cf_examples_list[0].final_cfs_df[list(whole)].to_numpy(float)
        ]
        return min(filter(problem.is_confirmed, tries), key=problem.cost, default=None), False

    return solve


def _hotel(work: Workload) -> None:
    problems = _declined(work, CounterfactualSettings())
    runs = [timed(partial(search.solve, p, p.space.settings.steps)) for p in problems]
    gaps = [
        1 - (a.lower_bound or 0) / p.cost(a.changes)
        for p, (_, a) in zip(problems, runs)
        if a.changes and not a.proven
    ]
    seconds = [seconds for seconds, _ in runs]
    print(
        f"\nHotel cancellations, 200 trees, all {len(problems[0].mutable)} features free, "
        f"{len(problems)} rows: "
        f"{sum(answer.proven for _, answer in runs)} proven, "
        f"{sum(a.changes is None for _, a in runs)} without an answer; "
        + (
            f"the gap of the others is {np.median(gaps):.0%} in the median and at most "
            f"{max(gaps):.0%}; "
            if gaps
            else "no gap remains; "
        )
        + f"median {np.median(seconds):.3f} s, longest {max(seconds):.1f} s."
    )

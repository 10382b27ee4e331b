"""A tree's answer for one row: its path, its leaf's other rows, and ways into other leaves."""

from typing import Self

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.masking import HIDDEN, Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Record, Value
from xaudit.explainers import exemplars
from xaudit.explainers.counterfactuals.problem import SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import Counterfactual, CounterfactualSettings
from xaudit.explainers.exemplars import Exemplar
from xaudit.explainers.surrogate import compute as surrogate
from xaudit.explainers.surrogate.compute import SurrogateSettings
from xaudit.explainers.tree import clauses, describe
from xaudit.explainers.tree.records import Clause
from xaudit.explainers.tree.view import TreeView


class TreeWhatIf(Record):
    feature: str
    value: Value
    outcome: str


class TreeCase(Record):
    row: int
    leaf: int | None  # none if a masked feature leads to it
    outcome: str
    steps: list[Clause]
    exemplars: list[Exemplar]
    what_ifs: list[TreeWhatIf]
    counterfactuals: dict[int, Counterfactual]  # by the leaf that each was read from

    def masked(self, mask: Mask) -> Self:
        """Return the case without the splits on hidden features, which bound the row's values."""
        if not any(step.feature in mask.columns for step in self.steps):
            return self
        steps = [
            Clause(feature=step.feature, text=f"{step.feature} {HIDDEN}", missing=False)
            if step.feature in mask.columns
            else step
            for step in self.steps
        ]
        what_ifs = [what_if for what_if in self.what_ifs if what_if.feature not in mask.columns]
        return self.model_copy(update={"leaf": None, "steps": steps, "what_ifs": what_ifs})


class TreeCases(Explanation):
    surrogate: bool
    cases: list[TreeCase]


_EXEMPLARS = 3
_RESCORED = 20


def explain(
    subject: ModelUnderAudit, moves: CounterfactualSettings, copied: SurrogateSettings | None = None
) -> TreeCases:
    """For the model's own tree, or with `copied` for its surrogate."""
    view = (
        describe.view_of_model(subject) if copied is None else surrogate.fit_tree(subject, copied)
    )
    view.also_divide(subject.test.X)
    space, leaf_of_rows = SearchSpace(subject, moves), view.leaf_of(view.rows.X)
    boxes, cases = dict(view.leaves(view.splits)), []
    for row in subject.cases:
        x, problem = subject.test.X[row], SearchProblem(space, row)
        leaf = int(view.leaf_of(x[None])[0])
        mates = view.rows.take(leaf_of_rows == leaf)
        apart = subject.distance.between(x, mates.X)
        nearest = np.argsort(apart, kind="stable")[:_EXEMPLARS]
        path = view.path(leaf)
        cases.append(
            TreeCase(
                row=row,
                leaf=leaf,
                outcome=view.outcome(leaf),
                steps=[view.worded(clause) for _, clause in path],
                exemplars=exemplars.records(subject, row, mates.take(nearest), apart[nearest]),
                what_ifs=_what_ifs(view, problem, path),
                counterfactuals=_from_other_leaves(view, problem, boxes),
            )
        )
    return TreeCases(path="the tree itself", surrogate=copied is not None, cases=cases)


def _what_ifs(
    view: TreeView, problem: SearchProblem, path: list[tuple[int, Clause]]
) -> list[TreeWhatIf]:
    """For each split on the path, the nearest value on its other side, whether allowed or not."""
    found = []
    for split, taken in path:
        at = view.column(split)
        other = next(side for side in view.sides(split) if side != taken)
        value = _nearest(problem, at, other, constrained=False)
        if value is not None:
            leaf = int(view.leaf_of(problem.edited({at: value})[None])[0])
            feature = view.schema.columns[at]
            found.append(
                TreeWhatIf(
                    feature=feature.name, value=feature.value(value), outcome=view.outcome(leaf)
                )
            )
    return found


def _nearest(
    problem: SearchProblem, at: int, clause: Clause, constrained: bool = True
) -> float | None:
    feature = problem.space.schema.columns[at]
    edges = np.array([edge for edge in (clause.above, clause.up_to) if edge is not None])
    values = problem.cheapest_values(at, np.sort(edges), constrained)
    values = values[clauses.holds(clause, feature, values)]
    return float(values[problem.costs(at, values).argmin()]) if len(values) else None


def _from_other_leaves(
    view: TreeView, problem: SearchProblem, boxes: dict[int, dict[str, Clause]]
) -> dict[int, Counterfactual]:
    """The cheapest way into each leaf with the wanted outcome, kept if the real model agrees."""
    if problem.already_met:
        return {}
    schema, ways = view.schema, []
    entries: dict[tuple[int, str], float | None] = {}
    for leaf, merged in boxes.items():
        if not problem.goal.met(view.values[leaf]):
            continue
        changes = {}
        for name, clause in merged.items():
            at = schema.names.index(name)
            key = (at, repr(clause))
            if key not in entries:
                own = problem.x[at : at + 1]
                stays = clauses.holds(clause, schema.columns[at], own)[0]
                entries[key] = np.inf if stays else _nearest(problem, at, clause)
            if (value := entries[key]) is None:
                break
            if value != np.inf:
                changes[at] = value
        else:
            ways.append((problem.cost(changes), leaf, changes))
    ways.sort(key=lambda way: way[:2])
    confirmed = [way for way in ways[:_RESCORED] if way[2] and problem.is_confirmed(way[2])]
    return {
        leaf: problem.to_record(changes, "best_found")
        for _, leaf, changes in confirmed[: problem.space.settings.alternatives]
    }

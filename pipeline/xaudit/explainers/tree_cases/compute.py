"""Computes what a decision tree says about each explained row.

- The *path* is the condition that the row meets at each split, from the root to its leaf.
- A *what-if* moves one value just across a split on that path, and gives the tree's new outcome.
- A *counterfactual* is the cheapest allowed change that leads into another leaf with the wanted
  outcome. What is allowed and what it costs is defined by the counterfactual explainer.
- The *exemplars* are the nearest training rows in the same leaf.
"""

from typing import NamedTuple, Self

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.masking import HIDDEN, Mask
from xaudit.analysis.schema.results import Explanation
from xaudit.core.records import Record, Value
from xaudit.explainers.counterfactuals.problem import Changes, SearchProblem, SearchSpace
from xaudit.explainers.counterfactuals.records import Counterfactual, CounterfactualSettings
from xaudit.explainers.exemplars import Exemplar, as_exemplars
from xaudit.explainers.surrogate.compute import SurrogateSettings
from xaudit.explainers.surrogate.fitting import fit_tree
from xaudit.explainers.tree import clauses
from xaudit.explainers.tree.describe import view_of_model
from xaudit.explainers.tree.records import Clause
from xaudit.explainers.tree.view import TreeView

_EXEMPLAR_COUNT = 3
_MAX_CONFIRMATIONS = 20  # Only this many of the cheapest changes are tried on the audited model.


class TreeWhatIf(Record):
    """The tree's outcome if one feature of the row had another value."""

    feature: str
    value: Value
    outcome: str


class TreeCase(Record):
    """What the tree says about one explained row."""

    row: int  # its position in the test set
    leaf: int | None  # None if the path tests a hidden feature, since the leaf would reveal it
    outcome: str
    steps: list[Clause]  # the path
    exemplars: list[Exemplar]
    what_ifs: list[TreeWhatIf]
    counterfactuals: dict[int, Counterfactual]  # by the leaf that each leads into

    def masked(self, mask: Mask) -> Self:
        """Return the case without the splits on hidden features, which bound the row's values."""
        if not any(step.feature in mask.columns for step in self.steps):
            return self
        steps = []
        for step in self.steps:
            if step.feature in mask.columns:
                step = Clause(feature=step.feature, text=f"{step.feature} {HIDDEN}", missing=False)
            steps.append(step)
        what_ifs = [what_if for what_if in self.what_ifs if what_if.feature not in mask.columns]
        return self.model_copy(update={"leaf": None, "steps": steps, "what_ifs": what_ifs})


class TreeCases(Explanation):
    """What the tree says about all the explained rows."""

    surrogate: bool  # whether the tree is a surrogate, and not the audited model itself
    cases: list[TreeCase]


class _LeafEntry(NamedTuple):
    """The cheapest change that takes the row into one leaf."""

    cost: float
    leaf: int
    changes: Changes  # the new values by column


def explain(
    subject: ModelUnderAudit,
    counterfactual_settings: CounterfactualSettings,
    adverse: int | None = None,
    surrogate_settings: SurrogateSettings | None = None,
) -> TreeCases:
    """Return each explained row's path through the tree, and what lies next to it.

    With `surrogate_settings` the tree is the surrogate. Without them it is the audited model.
    `adverse` is the position of the class that a counterfactual leads away from, if it is known.
    """
    if surrogate_settings is None:
        view = view_of_model(subject)
    else:
        view = fit_tree(subject, surrogate_settings.leaves, surrogate_settings.tree)
    view.keep_texts_exact_for(subject.test.X)
    space = SearchSpace(subject, counterfactual_settings, adverse)
    clauses_by_leaf = dict(view.leaves(view.splits))
    leaf_of_training_row = view.leaf_of(view.rows.X)

    cases = []
    for row in subject.cases:
        problem = SearchProblem(space, row)
        leaf = _leaf_of_row(view, problem.x)
        path = view.path(leaf)
        case = TreeCase(
            row=row,
            leaf=leaf,
            outcome=view.outcome(leaf),
            steps=[view.with_text(taken.clause) for taken, _ in path],
            exemplars=_nearest_rows(subject, row, view, leaf_of_training_row == leaf),
            what_ifs=_what_ifs(view, problem, [not_taken.clause for _, not_taken in path]),
            counterfactuals=_counterfactuals(view, problem, clauses_by_leaf),
        )
        cases.append(case)
    return TreeCases(path="the tree itself", surrogate=surrogate_settings is not None, cases=cases)


def _leaf_of_row(view: TreeView, x: np.ndarray) -> int:
    return int(view.leaf_of(x[None])[0])


def _nearest_rows(
    subject: ModelUnderAudit, row: int, view: TreeView, is_in_leaf: np.ndarray
) -> list[Exemplar]:
    """Return the other rows nearest to a test row, of the tree's rows that `is_in_leaf` marks."""
    # A surrogate is grown on half of the test set, which may hold the explained row.
    test = subject.test
    is_itself = (view.rows.part == test.part[row]) & (view.rows.lines == test.lines[row])
    leaf_rows = view.rows.take(is_in_leaf & ~(is_itself & (view.rows.keys == test.keys[row])))
    distances = subject.distance.between(subject.test.X[row], leaf_rows.X)
    nearest = np.argsort(distances, kind="stable")[:_EXEMPLAR_COUNT]
    return as_exemplars(subject, row, leaf_rows.take(nearest), distances[nearest])


def _what_ifs(
    view: TreeView, problem: SearchProblem, unmet_clauses: list[Clause]
) -> list[TreeWhatIf]:
    """Return the outcome at the nearest value that meets each clause, even if it is not allowed."""
    what_ifs = []
    for clause in unmet_clauses:
        column = view.schema.names.index(clause.feature)
        value = _cheapest_value(problem, column, clause, constrained=False)
        if value is None:
            continue
        leaf = _leaf_of_row(view, problem.edited({column: value}))
        shown_value = view.schema.columns[column].value(value)
        outcome = view.outcome(leaf)
        what_ifs.append(TreeWhatIf(feature=clause.feature, value=shown_value, outcome=outcome))
    return what_ifs


def _cheapest_value(
    problem: SearchProblem, column: int, clause: Clause, constrained: bool
) -> float | None:
    """Return the cheapest new value for the column that meets the clause, or None if none does.

    If `constrained`, the value must also respect the user's limits on counterfactuals.
    """
    feature = problem.space.schema.columns[column]
    bounds = sorted(bound for bound in (clause.above, clause.up_to) if bound is not None)
    # The bounds cut the feature into intervals, and each interval offers its cheapest value.
    candidates = problem.cheapest_values(column, np.array(bounds), constrained)
    candidates = candidates[clauses.holds(clause, feature, candidates)]
    if len(candidates) == 0:
        return None
    return float(candidates[problem.costs(column, candidates).argmin()])


def _counterfactuals(
    view: TreeView, problem: SearchProblem, clauses_by_leaf: dict[int, dict[str, Clause]]
) -> dict[int, Counterfactual]:
    """Return the cheapest changes that reach the goal, by the leaf that each leads into.

    The tree may be a mere surrogate, so a change is kept only if the audited model confirms it.
    """
    if problem.already_met:
        return {}
    planner = _EntryPlanner(problem)
    entries = []
    for leaf, clause_by_feature in clauses_by_leaf.items():
        if not problem.goal.met(view.values[leaf]):
            continue
        changes = planner.changes_to_meet(list(clause_by_feature.values()))
        if changes is not None:
            entries.append(_LeafEntry(problem.cost(changes), leaf, changes))
    entries.sort(key=lambda entry: (entry.cost, entry.leaf))

    confirmed = [
        entry
        for entry in entries[:_MAX_CONFIRMATIONS]
        if entry.changes and problem.is_confirmed(entry.changes)
    ]
    kept = confirmed[: problem.space.settings.alternatives]
    return {entry.leaf: problem.to_record(entry.changes, "best_found") for entry in kept}


class _EntryPlanner:
    """Finds the changes that take one row into a leaf. Leaves share clauses, so it caches them."""

    def __init__(self, problem: SearchProblem) -> None:
        self._problem = problem
        self._change_by_clause: dict[str, Changes | None] = {}

    def changes_to_meet(self, leaf_clauses: list[Clause]) -> Changes | None:
        """Return the cheapest allowed changes that meet all the clauses, or None if none do."""
        changes: Changes = {}
        for clause in leaf_clauses:
            key = repr(clause)  # A clause holds a list, so it cannot be a key itself.
            if key not in self._change_by_clause:
                self._change_by_clause[key] = self._change_to_meet(clause)
            change = self._change_by_clause[key]
            if change is None:
                return None
            changes |= change
        return changes

    def _change_to_meet(self, clause: Clause) -> Changes | None:
        """Return one new value, or {} if the row meets the clause, or None if no change can."""
        schema = self._problem.space.schema
        column = schema.names.index(clause.feature)
        if clauses.holds(clause, schema.columns[column], self._problem.x[[column]])[0]:
            return {}
        value = _cheapest_value(self._problem, column, clause, constrained=True)
        return None if value is None else {column: value}

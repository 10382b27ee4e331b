"""A search for counterfactuals that works with any model, but proves nothing.

It needs only predictions, of which it has a budget. It first finds some changes that meet the goal,
in two ways: by a beam search that changes one more feature in each round, and by copying values
from the nearest training rows that meet the goal. It then shrinks each change as far as the goal
stays met, and returns the cheapest.

A row's shortfall is how far its prediction misses the goal. It is 0 or less if the goal is met.
"""

from typing import Any, NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.explainers.counterfactuals.problem import Changes, SearchProblem

_MIN_BUDGET = 2000  # A slow model's budget is scaled down, but not below this many predictions.

# For each feature, the beam search tries its commonest levels, or else these quantiles of the
# training values and these moves up and down, in standard deviations.
_MAX_LEVELS = 20
_QUANTILES = np.linspace(0, 1, 13)
_MOVES = np.array([0.03, 0.1, 0.25, 0.5, 1])
_MAX_CHANGED_FEATURES = 8
_BEAM_WIDTH = 2
# The beam search tries changes that cost up to this multiple of the best solution so far, since
# shrinking may still make them the cheapest.
_MAX_COST_RATIO = 1.5
_SHRUNK_FROM_BEAM = 4  # This many of the beam search's cheapest solutions are shrunk.

_SHORTFALL_IF_UNREAL = 1e-12
_REAL_ROWS_TRIED = 20
_SHRUNK_FROM_REAL_ROWS = 2

# To shrink a changed number, these shares of the change are tried. The last three serve to creep up
# to the exact place where the goal is met.
_SHARES_OF_CHANGE = np.r_[np.linspace(0, 1, 24), 0.99, 0.997, 0.999]


class _Moves(NamedTuple):
    """Changes of a single feature, as arrays with one entry for each."""

    columns: np.ndarray
    values: np.ndarray
    costs: np.ndarray


class _PartialSolution(NamedTuple):
    """Changes that bring the row closer to its goal without meeting it."""

    changes: Changes
    shortfall: float
    progress_per_cost: float = 0.0


def search(problem: SearchProblem) -> Changes | None:
    """Return the cheapest changes found that meet the goal, or None if none were found."""
    scorer = _BudgetedScorer(problem)
    from_beam = sorted(_BeamSearch(problem, scorer).run(), key=problem.cost)[:_SHRUNK_FROM_BEAM]
    starts = from_beam + _copy_from_real_rows(problem, scorer)
    shrunk = [_shrink(problem, scorer, changes) for changes in starts]
    for changes in sorted(shrunk, key=problem.cost):
        if problem.is_confirmed(changes):
            return changes
    return None


class _BudgetedScorer:
    """Scores rows for one search, until its budget of predictions is spent."""

    def __init__(self, problem: SearchProblem) -> None:
        self._problem = problem
        budget = problem.space.settings.budget
        self.predictions_left = min(budget, max(problem.predictor.scaled(budget), _MIN_BUDGET))

    def shortfalls(self, X: np.ndarray) -> np.ndarray:
        """Return each row's shortfall, which is infinite for the rows beyond the budget.

        The derived features in X are overwritten.
        """
        scored_count = min(len(X), self.predictions_left)
        self.predictions_left -= scored_count
        shortfalls = np.full(len(X), np.inf)
        if scored_count:
            predictions = self._problem.predictor.predict_made_up(X[:scored_count])
            shortfalls[:scored_count] = self._problem.goal.shortfall(predictions)
        # A row that breaks a relation is no solution, though a further change may mend it.
        solving = np.flatnonzero(shortfalls <= 0)
        shortfalls[solving[~self._problem.keeps_relations(X[solving])]] = _SHORTFALL_IF_UNREAL
        return shortfalls

    def shortfalls_after(
        self, changes: Changes, columns: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Return for each i the shortfall after `changes`, with `columns[i]` set to `values[i]`."""
        X = np.tile(self._problem.edited(changes), (len(values), 1))
        X[np.arange(len(values)), columns] = values
        return self.shortfalls(X)


class _BeamSearch:
    """A search that extends its few best partial solutions by one more feature in each round."""

    def __init__(self, problem: SearchProblem, scorer: _BudgetedScorer) -> None:
        self._problem = problem
        self._scorer = scorer
        self._first_shortfall = float(problem.goal.shortfall(problem.prediction))
        # A third of the budget is kept back, for making the solutions smaller afterwards.
        self._reserve = scorer.predictions_left // 3
        self._solutions: list[Changes] = []

    def run(self) -> list[Changes]:
        """Return all changes found that meet the goal."""
        moves = _moves_to_try(self._problem)
        if moves is None:
            return []
        beam = [_PartialSolution({}, self._first_shortfall)]
        for _ in range(_MAX_CHANGED_FEATURES):
            best_cost = min(map(self._problem.cost, self._solutions), default=np.inf)
            extensions = {}  # Two partial solutions can be extended to the same changes.
            for partial in beam:
                for extension in self._extend(partial, moves, _MAX_COST_RATIO * best_cost):
                    extensions[frozenset(extension.changes.items())] = extension
            beam = _best_of(list(extensions.values()))
        return self._solutions

    def _extend(
        self, partial: _PartialSolution, moves: _Moves, cost_limit: float
    ) -> list[_PartialSolution]:
        """Try each move on top of a partial solution, and return the best that are still partial.

        The best are those that gain most per cost, and the one that gets closest to the goal.
        Changes that meet the goal go into `_solutions` instead, the cheapest for each column.
        """
        tried = self._affordable_moves(partial, moves, cost_limit)
        if tried is None:
            return []
        # From here on, a move is a position in the arrays of `tried`.
        shortfalls = self._scorer.shortfalls_after(partial.changes, tried.columns, tried.values)
        total_costs = self._problem.cost(partial.changes) + tried.costs

        def with_move(move: int) -> Changes:
            return partial.changes | {int(tried.columns[move]): float(tried.values[move])}

        def progress_per_cost(move: int | np.ndarray) -> Any:
            return (self._first_shortfall - shortfalls[move]) / total_costs[move]

        meets_goal = shortfalls <= 0
        for column in np.unique(tried.columns[meets_goal]):
            solving = np.flatnonzero(meets_goal & (tried.columns == column))
            self._solutions.append(with_move(solving[total_costs[solving].argmin()]))

        closer = np.flatnonzero((shortfalls > 0) & (shortfalls < partial.shortfall))
        most_efficient = closer[np.argsort(-progress_per_cost(closer))[:_BEAM_WIDTH]]
        closest = closer[np.argsort(shortfalls[closer])[:1]]
        return [
            _PartialSolution(with_move(move), shortfalls[move], progress_per_cost(move))
            for move in [*most_efficient, *closest]
        ]

    def _affordable_moves(
        self, partial: _PartialSolution, moves: _Moves, cost_limit: float
    ) -> _Moves | None:
        """Return the moves on further columns that keep a partial solution under the cost limit.

        Returns None if there are none, or if the budget has too few predictions left to try them.
        """
        is_on_further_column = ~np.isin(moves.columns, list(partial.changes))
        is_under_limit = self._problem.cost(partial.changes) + moves.costs < cost_limit
        chosen = np.flatnonzero(is_on_further_column & is_under_limit)
        is_first_round = not partial.changes  # Single changes may even spend the reserve.
        spends_reserve = self._scorer.predictions_left - len(chosen) < self._reserve
        if not len(chosen) or (spends_reserve and not is_first_round):
            return None
        return _Moves(
            columns=moves.columns[chosen], values=moves.values[chosen], costs=moves.costs[chosen]
        )


def _best_of(partials: list[_PartialSolution]) -> list[_PartialSolution]:
    """Return the next beam: those that gain most per cost, and the closest of the others."""
    ranked = sorted(partials, key=lambda partial: -partial.progress_per_cost)
    others = sorted(ranked[_BEAM_WIDTH:], key=lambda partial: partial.shortfall)
    return ranked[:_BEAM_WIDTH] + others[:1]


def _moves_to_try(problem: SearchProblem) -> _Moves | None:
    """Return the single changes that the beam search combines, or None if none is allowed."""
    values = [_values_to_try(problem, column) for column in problem.mutable]
    counts = [len(column_values) for column_values in values]
    if not any(counts):
        return None
    costs = list(map(problem.costs, problem.mutable, values))
    return _Moves(np.repeat(problem.mutable, counts), np.concatenate(values), np.concatenate(costs))


def _values_to_try(problem: SearchProblem, column: int) -> np.ndarray:
    """Return a few allowed values of a column: some near the row's, and some across its range."""
    space = problem.space
    if column in space.discrete:
        commonest = space.real_rows.distribution(column).commonest(_MAX_LEVELS)
        return problem.allowed_values(column, commonest)
    standard_deviation = space.subject.distance.spreads[column]
    nearby = problem.x[column] + standard_deviation * np.r_[_MOVES, -_MOVES]
    training_values = space.training_values[column]
    quantiles = training_values[(_QUANTILES * (len(training_values) - 1)).astype(int)]
    return problem.allowed_when_rounded(column, np.r_[nearby, quantiles, problem.limits(column)])


def _copy_from_real_rows(problem: SearchProblem, scorer: _BudgetedScorer) -> list[Changes]:
    """Return changes that meet the goal by taking the values of a nearby row that meets it.

    This reaches goals that no single change moves towards, which the beam search cannot.
    """
    space = problem.space
    donors = space.real_rows.X[np.flatnonzero(problem.goal.met(space.real_predictions))]
    nearest_first = np.argsort(space.subject.distance.between(problem.x, donors))
    donors = donors[nearest_first[:_REAL_ROWS_TRIED]]

    # A donor's values are clipped to the limits and rounded, and then copied if they are allowed.
    X = np.tile(problem.x, (len(donors), 1))
    for column in problem.mutable:
        ticks_per_unit = problem.ticks_per_unit(column)
        within_limits = np.clip(donors[:, column], *problem.limits(column))
        wanted = np.round(within_limits * ticks_per_unit) / ticks_per_unit
        is_allowed = np.isin(wanted, problem.allowed_values(column, wanted))
        X[is_allowed, column] = wanted[is_allowed]

    meets_goal = scorer.shortfalls(X.copy()) <= 0
    solutions = []
    for x in X[meets_goal][:_SHRUNK_FROM_REAL_ROWS]:
        is_same = arrays.same(x, problem.x)
        changed = [column for column in problem.mutable if not is_same[column]]
        solutions.append({column: float(x[column]) for column in changed})
    return solutions


def _shrink(problem: SearchProblem, scorer: _BudgetedScorer, changes: Changes) -> Changes:
    """Return cheaper changes that still meet the goal, or else the same ones.

    Each round moves back the one feature that saves the most, until none can be moved back.
    """
    changes = dict(changes)
    while changes and scorer.predictions_left:
        retreats = _retreats(problem, changes)
        meets_goal = scorer.shortfalls_after(changes, retreats.columns, retreats.values) <= 0
        savings = np.where(meets_goal, -retreats.costs, 0)
        best = savings.argmax()
        if savings[best] <= 0:
            break
        column = int(retreats.columns[best])
        if arrays.same(retreats.values[best], problem.x[column]):
            del changes[column]
        else:
            changes[column] = float(retreats.values[best])
    return changes


def _retreats(problem: SearchProblem, changes: Changes) -> _Moves:
    """Return moves that each take one changed feature part or all of the way back.

    Their costs are relative to `changes`, so a saving is negative.
    """
    columns: list[int] = []
    values: list[float] = []
    costs: list[float] = []
    for column, value in changes.items():
        original = problem.x[column]
        nearer = np.empty(0)
        if not problem.space.schema.columns[column].has_levels:
            part_way = original + _SHARES_OF_CHANGE * (value - original)
            nearer = problem.allowed_when_rounded(column, part_way)
        current_cost = problem.cost({column: value})
        columns += [column] * (len(nearer) + 1)
        values += [*nearer, original]
        costs += [*(problem.costs(column, nearer) - current_cost), -current_cost]
    return _Moves(np.array(columns), np.array(values), np.array(costs))

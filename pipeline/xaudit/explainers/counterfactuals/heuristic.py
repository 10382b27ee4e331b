"""A search for any model: add changes greedily, or start from real rows, then shrink the result."""

import numpy as np

from xaudit.core import arrays
from xaudit.explainers.counterfactuals.problem import Changes, SearchProblem

_QUANTILES = np.linspace(0, 1, 13)
_NUDGES = np.array([0.03, 0.1, 0.25, 0.5, 1])
_MOST_LEVELS = 20
_MOST_CHANGES = 8
_BEAM = 2
_FEWEST_PREDICTIONS = 2000
_POLISHED = 4
_SHRINK_POINTS = 24


def search(problem: SearchProblem) -> Changes | None:
    searcher = _Searcher(problem)
    starts = sorted(searcher.greedy(), key=problem.cost)[:_POLISHED] + searcher.from_real_rows()
    results = sorted((searcher.shrink(start) for start in starts), key=problem.cost)
    return next((changes for changes in results if problem.is_confirmed(changes)), None)


class _Searcher:
    def __init__(self, problem: SearchProblem) -> None:
        self.problem, self.left = problem, problem.space.settings.budget
        self.left = min(self.left, max(problem.predictor.scaled(self.left), _FEWEST_PREDICTIONS))

    def shortfalls(self, X: np.ndarray) -> np.ndarray:
        """Rows past the budget are not scored, and count as failures."""
        paid = min(len(X), self.left)
        self.left -= paid
        result = np.full(len(X), np.inf)
        if paid:
            predictions = self.problem.predictor.predict_made_up(X[:paid])
            result[:paid] = self.problem.goal.shortfall(predictions)
        return result

    def try_each(self, changes: Changes, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        X = np.tile(self.problem.edited(changes), (len(values), 1))
        X[np.arange(len(values)), columns] = values
        return self.shortfalls(X)

    def options(self, at: int) -> np.ndarray:
        problem = self.problem
        seen, distance = problem.space.seen[at], problem.space.subject.distance
        if at in problem.space.listed:
            return problem.allowed(at, problem.space.real.distribution(at).commonest(_MOST_LEVELS))
        nudges = problem.x[at] + distance.spreads[at] * np.r_[_NUDGES, -_NUDGES]
        spread_out = seen[(_QUANTILES * (len(seen) - 1)).astype(int)]
        return problem.rounded(at, np.r_[nudges, spread_out, problem.limits(at)])

    def greedy(self) -> list[Changes]:
        """Each round keeps the states that gain most per cost, and the one that gains most."""
        problem = self.problem
        options = {at: self.options(at) for at in problem.mutable}
        if not any(map(len, options.values())):
            return []
        columns = np.repeat(list(options), [len(values) for values in options.values()])
        values = np.concatenate(list(options.values()))
        costs = np.concatenate([problem.costs(at, own) for at, own in options.items()])
        start, reserve = float(problem.goal.shortfall(problem.prediction)), self.left // 3
        beam: list[tuple[Changes, float]] = [({}, start)]
        found: list[Changes] = []
        for _ in range(_MOST_CHANGES):
            limit, grown = min(map(problem.cost, found), default=np.inf), {}
            for changes, before in beam:
                total = problem.cost(changes) + costs
                open_ = np.flatnonzero(~np.isin(columns, list(changes)) & (total < 1.5 * limit))
                if not len(open_) or (changes and self.left - len(open_) < reserve):
                    continue
                after = self.try_each(changes, columns[open_], values[open_])
                done, closer = open_[after <= 0], (after > 0) & (after < before)
                for at in np.unique(columns[done]):
                    best = min(done[columns[done] == at], key=total.__getitem__)
                    found.append(changes | {int(at): float(values[best])})
                merit = (start - after[closer]) / total[open_[closer]]
                for index in np.r_[np.argsort(-merit)[:_BEAM], np.argsort(after[closer])[:1]]:
                    option = open_[closer][index]
                    state = changes | {int(columns[option]): float(values[option])}
                    grown[frozenset(state.items())] = (merit[index], state, after[closer][index])
            ranked = sorted(grown.values(), key=lambda entry: -entry[0])
            kept = ranked[:_BEAM] + sorted(ranked[_BEAM:], key=lambda entry: entry[2])[:1]
            beam = [(state, shortfall) for _, state, shortfall in kept]
        return found

    def from_real_rows(self) -> list[Changes]:
        """Reaches goals that no single change moves towards."""
        problem, space = self.problem, self.problem.space
        donors = space.real.X[np.flatnonzero(problem.goal.met(space.real_predictions))]
        donors = donors[np.argsort(space.subject.distance.between(problem.x, donors))[:20]]
        X = np.tile(problem.x, (len(donors), 1))
        for at in problem.mutable:
            wanted = np.round(np.clip(donors[:, at], *problem.limits(at)) * problem.ticks(at))
            wanted /= problem.ticks(at)
            X[:, at] = np.where(np.isin(wanted, problem.allowed(at, wanted)), wanted, X[:, at])
        return [
            {at: float(x[at]) for at in problem.mutable if not arrays.same(x[at], problem.x[at])}
            for x in X[self.shortfalls(X.copy()) <= 0][:2]
        ]

    def shrink(self, changes: Changes) -> Changes:
        """Again and again, make the single retreat that saves most and still meets the goal."""
        problem, changes = self.problem, dict(changes)
        while changes and self.left:
            columns, values, savings = [], [], []
            for at, value in changes.items():
                nearer = np.empty(0)
                if not problem.space.schema.columns[at].has_levels:
                    shares = np.r_[np.linspace(0, 1, _SHRINK_POINTS), 0.99, 0.997, 0.999]
                    nearer = problem.rounded(at, problem.x[at] + shares * (value - problem.x[at]))
                now = problem.cost({at: value})
                columns += [at] * (len(nearer) + 1)
                values += [*nearer, problem.x[at]]
                savings += [*(now - problem.costs(at, nearer)), now]
            works = self.try_each(changes, np.array(columns), np.array(values)) <= 0
            best = int(np.argmax(np.where(works, savings, 0)))
            if not works[best] or savings[best] <= 0:
                break
            changes[columns[best]] = float(values[best])
            if arrays.same(np.array(values[best]), problem.x[columns[best]]):
                del changes[columns[best]]
        return changes

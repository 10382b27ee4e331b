"""Learns which combinations of values the training rows rule out, such as backup without internet.

Each column has *states*: its levels or its few values, or for any other number the pile at its
lowest value and the rest; and missing. The training rows in one state show what each other column
can be there. A combination is ruled out only if chance cannot explain its absence.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from xaudit.core import arrays
from xaudit.core.memo import Memo
from xaudit.data.rows import Rows
from xaudit.explainers.counterfactuals.domains import EVERYTHING, Domain, Domains

# An absent combination is ruled out if independent columns would have given it this many rows. A
# range ends at one extreme row, beyond which about one is always expected, and so needs more.
_LEAST_EXPECTED_ROWS = 6
_LEAST_EXPECTED_BEYOND_RANGE = 10
_LEAST_PILE_SHARE = 0.05
_ROWS_PER_NESTED_LEVEL = 2  # With fewer, any column would seem to fix every other.


@dataclass(frozen=True)
class State:
    """One state of a column."""

    column: int
    inside: Domain
    outside: Domain  # all the column's other values


class Combinations:
    """The rules on combinations. Each is learnt when a search first needs it."""

    def __init__(self, rows: Rows, columns: list[int], discrete: Collection[int]) -> None:
        """Take the training rows, the columns that are not derived, and those with few values."""
        self._rows = replace(rows, weights=np.ones(len(rows)))
        self._columns = columns
        self._discrete = discrete
        self._cache = Memo()
        self._allowed_by_rule: dict[tuple[int, float, float, int], Domain] = {}

    def broken(
        self, original: np.ndarray, X: np.ndarray
    ) -> Iterator[tuple[State, int, np.ndarray]]:
        """Yield each rule that some changed rows break: a state, a column, and those rows' flags.

        A combination that the `original` row has already is never held against it.
        """
        is_changed = ~arrays.same(original, X)
        changed = [column for column in self._columns if is_changed[:, column].any()]
        unchanged = [column for column in self._columns if column not in changed]
        for column in [*changed, *unchanged]:
            for state, is_inside in self._states_in(column, X):
                is_new = original[column] not in state.inside
                for other in self._columns if is_new else changed:
                    allowed = self._allowed(state, other)
                    if allowed is not EVERYTHING:
                        is_broken = is_inside & ~allowed.contains(X[:, other])
                        is_broken &= is_new | is_changed[:, other]
                        if is_broken.any():
                            yield state, other, is_broken

    def ways_out(self, original: np.ndarray, state: State, ruled_out: int) -> Iterator[Domains]:
        """Yield restrictions that between them hold all rows which do not break this rule."""
        yield {state.column: state.outside}
        within = {column: self._allowed(state, column) for column in self._columns}
        within[state.column] = state.inside
        if original[state.column] in state.inside:
            # A value that the original row has may stay, even if no training row had it there.
            own = [column for column in self._columns if original[column] not in within[column]]
            if ruled_out in own:
                yield {state.column: state.inside, ruled_out: Domain.only(original[ruled_out])}
            within |= {column: EVERYTHING for column in own if column != ruled_out}
        yield {column: domain for column, domain in within.items() if domain != EVERYTHING}

    def _states_in(self, column: int, X: np.ndarray) -> Iterator[tuple[State, np.ndarray]]:
        """Yield each state that a column has in some rows, with those rows' flags."""
        values = X[:, column]
        is_left = np.ones(len(X), bool)
        while is_left.any():
            state = self._state(column, values[is_left.argmax()])
            is_inside = state.inside.contains(values)
            is_left &= ~is_inside
            yield state, is_inside

    def _state(self, column: int, value: float) -> State:
        """Return the state in which a column has this value."""
        if math.isnan(value):
            return State(column, Domain.only(value), Domain(has_missing=False))
        if column in self._discrete:
            return State(column, Domain.only(value), Domain(excluded=frozenset([value])))
        pile = self._cache(("pile", column), lambda: self._pile_of(column))
        above = math.nextafter(pile, math.inf)
        if value <= pile:
            return State(column, Domain(high=pile, has_missing=False), Domain(low=above))
        return State(column, Domain(low=above, has_missing=False), Domain(high=pile))

    def _pile_of(self, column: int) -> float:
        """Return a number's lowest value if many rows have it, or else minus infinity."""
        distribution = self._rows.distribution(column)
        is_pile = distribution.weights[:1].sum() >= _LEAST_PILE_SHARE * len(self._rows)
        return float(distribution.values[0]) if is_pile else -math.inf

    def _allowed(self, state: State, column: int) -> Domain:
        """Return the values that a column can have in rows that are in another column's state."""
        key = (state.column, state.inside.low, state.inside.high, column)
        if key not in self._allowed_by_rule:
            allowed = EVERYTHING if column == state.column else self._learn(state, column)
            self._allowed_by_rule[key] = EVERYTHING if allowed == EVERYTHING else allowed
        return self._allowed_by_rule[key]

    def _learn(self, state: State, column: int) -> Domain:
        X = self._rows.X
        members = self._cache(
            state, lambda: np.flatnonzero(state.inside.contains(X[:, state.column]))
        )
        if len(members) in (0, len(X)):
            return EVERYTHING
        values = X[members, column]
        present = values[~np.isnan(values)]
        overall = self._rows.distribution(column)
        share = len(members) / len(X)
        expected = share * overall.weights
        has_missing = len(present) < len(values) or share * overall.missing < _LEAST_EXPECTED_ROWS
        if not len(present):
            return Domain.only(math.nan) if expected.sum() >= _LEAST_EXPECTED_ROWS else EVERYTHING

        if column not in self._discrete:
            low, high = present.min(), present.max()
            is_low_real = expected[overall.values < low].sum() >= _LEAST_EXPECTED_BEYOND_RANGE
            is_high_real = expected[overall.values > high].sum() >= _LEAST_EXPECTED_BEYOND_RANGE
            # Only a row that has a value can lie beyond the range.
            is_certain = len(present) > len(values) / 2
            return Domain(
                low=low if is_low_real and is_certain else -math.inf,
                high=high if is_high_real and is_certain else math.inf,
                has_missing=has_missing,
            )
        if arrays.same(values, values[0]).all() and self._is_nested(state.column, column):
            return Domain.only(values[0])
        is_absent = ~np.isin(overall.values, present) & (expected >= _LEAST_EXPECTED_ROWS)
        return Domain(
            excluded=frozenset(overall.values[is_absent].tolist()), has_missing=has_missing
        )

    def _is_nested(self, inner: int, outer: int) -> bool:
        """Return whether each value of one column goes with one value of another, as towns do."""

        def is_nested() -> bool:
            inner_count = len(self._rows.distribution(inner).values)
            inner_count += bool(self._rows.distribution(inner).missing)
            if inner not in self._discrete or inner_count * _ROWS_PER_NESTED_LEVEL > len(
                self._rows
            ):
                return False
            hashes = arrays.hash_rows(self._rows.X[:, [inner, outer]].T)
            return len(np.unique(hashes)) == inner_count

        return self._cache(("nested", inner, outer), is_nested)

"""Made-up rows that show how a model treats its columns."""

from collections.abc import Callable

import numpy as np

from xaudit.core import arrays, seeds
from xaudit.data.records import Schema

Ask = Callable[[np.ndarray], np.ndarray]  # from [row, feature] to [row, anything]
_ODD_ROWS, _ODD_CELLS = 16_384, 2**21
_SOME, _COMMONEST = 256, 64


class Probes:
    """They hold only values that `X` has, so a model that scores `X` has no cause to refuse."""

    def __init__(self, schema: Schema, X: np.ndarray) -> None:
        self.schema, self.real = schema, arrays.distinct_rows(X)[0]
        seen = [np.unique(column, return_counts=True) for column in self.real.T]
        self.values = [values for values, _ in seen]  # sorted, with missing last
        self._counts = [counts for _, counts in seen]

    def some_values(self, feature: int, most: int = _SOME) -> np.ndarray:
        """Every level; of numbers a spread, the ends, missing, and any that may be a marker."""
        values = self.values[feature]
        if self.schema.columns[feature].has_levels or len(values) <= most:
            return values
        commonest = np.argsort(-self._counts[feature], kind="stable")[:_COMMONEST]
        spread = np.linspace(0, len(values) - 2, most).astype(int)
        return values[np.unique(np.r_[spread, commonest, len(values) - 1])]

    def odd_rows(self) -> np.ndarray:
        """Rare and extreme values meet here far more often than in real rows."""
        generator = seeds.generator(0, "odd rows")
        count = min(_ODD_ROWS, _ODD_CELLS // len(self.values))
        rows = np.empty((count, len(self.values)), order="F")
        for at, values in enumerate(self.values):
            ends = values[np.r_[0, -1, max(len(values) - 2, 0), self._counts[at].argmin()]]
            draws = [generator.choice(pool, count) for pool in (self.real[:, at], values, ends)]
            rows[:, at] = np.choose(generator.integers(3, size=count), draws)
        return rows


def along(base: np.ndarray, feature: int, values: np.ndarray) -> np.ndarray:
    """Copies of the row `base`, each with one of the values."""
    rows = np.tile(base, (len(values), 1))
    rows[:, feature] = values
    return rows


def features_taken_as_codes(schema: Schema, ask: Ask, base: np.ndarray, seen: dict) -> set[int]:
    """The numbers that the model takes as codes: it refuses a value between those `seen`."""
    unseen = {}
    for at, values in seen.items():
        ticks = 10.0 ** schema.columns[at].decimals
        between = np.setdiff1d(np.round((values[1:] + values[:-1]) / 2 * ticks) / ticks, values)
        if not schema.columns[at].has_levels and len(between := between[~np.isnan(between)]):
            unseen[at] = along(base, at, between[np.linspace(0, len(between) - 1, 8).astype(int)])

    def refuses(rows: list[np.ndarray]) -> bool:
        try:
            ask(np.vstack([base, *rows]))
        except Exception:  # the model's own code may raise anything
            return True
        return False

    return {at for at in unseen if refuses([unseen[at]])} if refuses([*unseen.values()]) else set()

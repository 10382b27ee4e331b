"""A domain: the values that one column may still have, in a part of a search."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Domain:
    """The values from `low` to `high` that are not `excluded`, and perhaps the missing value.

    Only a column that takes a few values ever has any excluded. The default holds everything.
    """

    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[float] = frozenset()
    has_missing: bool = True

    @classmethod
    def only(cls, value: float) -> "Domain":
        """Return the domain with just one value, which may be the missing one."""
        if math.isnan(value):
            return cls(low=math.inf, high=-math.inf)
        return cls(low=value, high=value, has_missing=False)

    def contains(self, values: np.ndarray) -> np.ndarray:
        """Return for each value whether it is in the domain."""
        is_inside = (self.low <= values) & (values <= self.high)
        if self.excluded:
            is_inside &= ~np.isin(values, list(self.excluded))
        return is_inside | (np.isnan(values) & self.has_missing)

    def __contains__(self, value: float) -> bool:
        if math.isnan(value):
            return self.has_missing
        return self.low <= value <= self.high and value not in self.excluded

    def __and__(self, other: "Domain") -> "Domain":
        return Domain(
            low=max(self.low, other.low),
            high=min(self.high, other.high),
            excluded=self.excluded | other.excluded,
            has_missing=self.has_missing and other.has_missing,
        )


EVERYTHING = Domain()
Domains = dict[int, Domain]  # by column; a column without an entry may have any value

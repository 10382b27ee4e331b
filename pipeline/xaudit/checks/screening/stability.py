"""The population stability index between the training rows and the external test."""

import numpy as np
from scipy.special import chdtri

from xaudit.checks.bins import Bins, Clusters
from xaudit.checks.screening.records import Shift
from xaudit.data.distribution import Distribution
from xaudit.data.records import Feature
from xaudit.data.rows import Rows

_BINS = 10
_FALSE_ALARMS = 0.001


class Drift:
    def __init__(self, before: Rows, after: Rows) -> None:
        self._clusters = Clusters(before), Clusters(after)
        self._totals = [clusters.sums(1.0) for clusters in self._clusters]

    def __call__(
        self, feature: Feature, before: np.ndarray, after: np.ndarray, seen: Distribution
    ) -> Shift:
        """`seen` is the distribution of `before`."""
        bins = Bins.learn(feature, seen, _BINS)
        shares, effects = [], []
        for column, clusters, total in zip((before, after), self._clusters, self._totals):
            by_unit = clusters.sums(1.0, bins.of(column), bins.size)
            share, total = by_unit.sum(axis=1) / total.sum(), total[0]
            squares = np.einsum("bu,bu->b", by_unit, by_unit)
            variance = (squares - 2 * share * (by_unit @ total)) + share**2 * (total @ total)
            variance, alone = variance.sum() / total.sum() ** 2, (share * (1 - share)).sum()
            # One over the effective number of rows, which groups and weights make smaller.
            effects.append(max(variance / alone if alone > 1e-12 else 0, 1 / len(column)))
            shares.append(share)
        filled = (shares[0] > 0) | (shares[1] > 0)
        # An empty bin counts as half a row.
        old, new = (np.where(s > 0, s, e / 2)[filled] for s, e in zip(shares, effects))
        freedom = max(int(filled.sum()) - 1, 1)
        return Shift(
            psi=((new - old) * np.log(new / old)).sum(),
            noise=freedom * sum(effects),
            noise_ceiling=chdtri(freedom, _FALSE_ALARMS) * sum(effects),
        )

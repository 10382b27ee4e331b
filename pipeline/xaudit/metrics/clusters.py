"""Weighted means whose intervals respect clusters, by the delta method.

A cluster is a row, or a whole group or date where the split uses them. A statistic is kept with
each cluster's influence on it, which is that cluster's part of the statistic's sampling error. The
root of the influences' sum of squares is the cluster-robust standard error. Differences and ratios
of statistics get their influences by the chain rule.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from xaudit.core.records import Estimate
from xaudit.data.rows import Rows

Z95 = 1.959964  # the normal distribution's critical value for a two-sided 95% interval
# Near a skewness of 0.5, the cube root in `half_widths` passes through 0 and becomes erratic.
_MAX_SKEWNESS = 0.4


def effective_count(weights: np.ndarray) -> float:
    """Return Kish's effective sample size: how many equal weights these unequal ones are worth."""
    shares = weights / (weights.sum() or 1)
    return float(1 / (shares @ shares)) if shares.any() else 0.0


def critical_value(clusters: float, tests: int = 1) -> float:
    """Return how many standard errors lie between a value and each end of its 95% interval.

    This is Student's t for the effective number of clusters, with Bonferroni's correction for the
    number of tests. It includes Bessel's correction, which the standard errors here lack.
    """
    clusters = max(clusters, 2)
    return float(-stdtrit(clusters - 1, 0.025 / tests) * np.sqrt(clusters / (clusters - 1)))


def half_widths(critical: float, skewness: np.ndarray | float) -> np.ndarray:
    """Return how many standard errors an interval extends below and above, on a new first axis.

    Without skewness both are `critical`. Hall's transformation shifts them towards the long tail.
    """
    skewness = np.clip(skewness, -_MAX_SKEWNESS, _MAX_SKEWNESS)
    skewness = np.where(np.abs(skewness) > 1e-6, skewness, 1e-6)
    # The formula divides by the skewness, which the line above therefore keeps away from 0.
    ends = [3 / skewness * (np.cbrt(1 + skewness * (z - skewness / 6)) - 1) for z in (Z95, -Z95)]
    return np.abs(ends) * critical / Z95


@dataclass(frozen=True)
class Measured:
    """A statistic, with each cluster's influence on it."""

    value: float
    influence: np.ndarray  # by cluster
    clusters: float  # the effective number of clusters behind the value

    def __sub__(self, other: "Measured") -> "Measured":
        """Return the difference of two statistics of the same clusters."""
        clusters = min(self.clusters, other.clusters)
        return Measured(self.value - other.value, self.influence - other.influence, clusters)

    def __truediv__(self, other: "Measured") -> "Measured":
        """Return the ratio of two statistics of the same clusters, or NaN if the second is 0."""
        denominator = other.value or np.nan
        ratio = self.value / denominator
        influence = (self.influence - ratio * other.influence) / denominator
        return Measured(ratio, influence, min(self.clusters, other.clusters))

    @property
    def error(self) -> float:
        """Return the standard error."""
        return float(np.sqrt(self.influence @ self.influence))

    def estimate(self, tests: int = 1) -> Estimate:
        """Return the value with a 95% interval, widened so that `tests` of them hold together."""
        error = self.error
        skewness = np.sum((self.influence / error) ** 3) if error > 0 else 0.0
        critical = critical_value(self.clusters, tests)
        # Findings rest on these ends, so the correction for skewness may only widen the interval.
        below, above = error * np.maximum(critical, half_widths(critical, skewness))
        return Estimate(value=self.value, low=self.value - below, high=self.value + above)

    def share(self, tests: int = 1) -> Estimate:
        """Return a proportion with Wilson's interval, which has a width even at 0 and at 1."""
        share = self.value
        if self.error > 1e-12 and 0 < share < 1:
            # This many independent rows would give the same standard error.
            sample_size = share * (1 - share) / self.error**2
        else:  # A standard error of 0 implies no sample size, so the clusters are counted.
            sample_size = max(self.clusters, 1)
        shrinkage = critical_value(self.clusters, tests) ** 2 / sample_size
        centre = share + shrinkage / 2
        half_width = np.sqrt(max(shrinkage * share * (1 - share), 0) + shrinkage**2 / 4)
        ends = np.array([centre - half_width, centre + half_width]) / (1 + shrinkage)
        low, high = np.clip(ends, 0, 1)
        return Estimate(value=share, low=min(low, share), high=max(high, share))


class Clusters:
    """The clusters and weights of some rows, by which values of those rows are averaged."""

    def __init__(self, rows: Rows) -> None:
        self.cluster_codes = rows.cluster_codes  # each row's cluster
        self.weights = rows.weights / rows.weights.mean()
        self.count = int(self.cluster_codes.max()) + 1

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Return each cluster's sum of its rows' values."""
        return np.bincount(self.cluster_codes, values, self.count)

    def mean(self, values: np.ndarray, within: np.ndarray | bool = True) -> Measured:
        """Return the weighted mean over the rows that `within` marks, or NaN if it marks none."""
        weights = self.weights * within
        total = weights.sum() or np.nan
        mean = weights @ values / total
        influence = self.sums(weights * (values - mean)) / total
        return Measured(mean, influence, effective_count(self.sums(weights)))


def share_of_rows(share: float, rows: float) -> Estimate:
    """Return a share of so many independent rows with Wilson's interval."""
    return Measured(min(share, 1), np.zeros(1), rows).share()


def ratio_of_shares(numerator: Measured, denominator: Measured, tests: int = 1) -> Estimate:
    """Return the ratio of two proportions, with an interval built from their Wilson intervals.

    This is Donner and Zou's method of variance estimates recovery (MOVER). Each end is a root of
    a quadratic equation in the ratio.
    """
    top = numerator.share(tests)
    bottom = denominator.share(tests)
    error_product = numerator.error * denominator.error
    correlation = 0.0
    if error_product > 1e-24:
        correlation = numerator.influence @ denominator.influence / error_product

    def roots(top_end: float, bottom_end: float) -> tuple[float, float]:
        """Return the two roots of a r² - 2 b r + c = 0, for these ends of the two intervals."""
        covariance = correlation * abs((top.value - top_end) * (bottom.value - bottom_end))
        a = bottom_end * (2 * bottom.value - bottom_end)
        b = top.value * bottom.value - covariance
        c = top_end * (2 * top.value - top_end)
        b_plus_root = b + np.sqrt(max(b**2 - a * c, 0))
        smaller = c / (b_plus_root or 1)  # This form also holds where a is 0.
        larger = b_plus_root / a if a else np.inf
        return smaller, larger

    low, _ = roots(top.low, bottom.high)
    _, high = roots(top.high, max(bottom.low, 1e-9))
    return Estimate(value=top.value / bottom.value, low=low, high=high)

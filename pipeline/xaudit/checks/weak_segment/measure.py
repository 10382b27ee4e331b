"""Where the model errs most, and whether its score has drifted."""

import numpy as np
from scipy.special import ndtri

from xaudit.checks.bins import MIN_ROWS, Bins, Clusters
from xaudit.checks.screening.stability import Drift
from xaudit.checks.weak_segment.records import Segment, Segments
from xaudit.data.distribution import Distribution
from xaudit.data.records import Feature, Schema
from xaudit.metrics.by_row import decide, row_losses
from xaudit.metrics.performance import Scored
from xaudit.records import Estimate

_MIN_SHARE, _MIN_UNITS = 0.02, 10
_QUANTILE_BINS, _LEVELS = 4, 12
_KEPT = 8


def search(
    schema: Schema, test: Scored, fitted: Scored, threshold: float | None = None
) -> Segments:
    """Segments are one level, or one quartile, of one feature."""
    rows, metric = test.rows, schema.rules.segment_error
    losses, clusters = row_losses(metric, rows.y, test.predictions), Clusters(rows)
    if not schema.probabilities:
        metric, losses = "error_rate", 1.0 * (decide(test.predictions, threshold) != rows.y)
    whole, whole_influence = clusters.ratio(clusters.sums(losses), clusters.sums(1.0))
    found = []
    for at, feature in enumerate(schema.columns if whole[0] > 0 else []):
        column = rows.X[:, at]
        most = _LEVELS if feature.has_levels else _QUANTILE_BINS
        bins = Bins.learn(feature, rows.distribution(at), most)
        member = bins.of(column)
        sizes, mass = (
            np.bincount(member, minlength=bins.size),
            clusters.sums(1.0, member, bins.size),
        )
        errors, influence = clusters.ratio(clusters.sums(losses, member, bins.size), mass)
        ratios = errors / whole
        spreads = clusters.error((influence - ratios[:, None] * whole_influence) / whole)
        large = (sizes >= max(MIN_ROWS, _MIN_SHARE * len(rows))) & (sizes < len(rows))
        for bin_ in np.flatnonzero(large & (np.count_nonzero(mass, axis=1) >= _MIN_UNITS)).tolist():
            facts = {"feature": feature.name, "text": bins.text(bin_), "rows": sizes[bin_]}
            found.append((facts | {"error": errors[bin_]}, ratios[bin_], spreads[bin_]))
    z = -ndtri(0.025 / max(len(found), 1))
    segments = [
        Segment(
            **facts,
            ratio=Estimate(value=ratio, low=max(ratio - z * spread, 0), high=ratio + z * spread),
        )
        for facts, ratio, spread in found
        if ratio > 1
    ]
    drift, score = Drift(fitted.rows, rows), Feature(name="score", kind="numeric")
    shifts = [
        drift(score, old, new, Distribution.of(old, fitted.rows.weights))
        for old, new in zip(fitted.predictions.T, test.predictions.T)
    ]
    return Segments(
        metric=metric,
        error=whole[0],
        searched=len(found),
        worst=sorted(segments, key=lambda segment: -segment.ratio.low)[:_KEPT],
        score_drift=max(shifts, key=lambda shift: shift.psi),
    )

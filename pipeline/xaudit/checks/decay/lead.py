"""Measures a model's *lead* over chance, and how much of it one sample has lost against another.

The lead is the headline metric less its value by chance: ROC AUC less 0.5, R², or Gini. It depends
on the rows as well as on the model. Within one month the temperature hardly varies, so a model that
is as right as ever has a lower R² than over the year. So each sample also has an *expected* lead,
which follows from the spread of its scores alone. Where that is lower than it was in development,
the lead to keep is lowered in proportion. It is never raised.
"""

from typing import NamedTuple

import numpy as np

from xaudit.analysis.schema.periods import Lead
from xaudit.core import arrays
from xaudit.core.records import Array, Estimate, Record
from xaudit.data.records import Schema
from xaudit.metrics.by_row import indicators
from xaudit.metrics.change import chance_level, difference, mean_of, precision_weights
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.performance import Scored
from xaudit.metrics.ranking import Lorenz

_BANDS = 10
# A loss is a share of the lead to keep, which counts as at least this share of development's. Where
# rows are nearly alike, there is little to rank, and losing that little is no collapse.
_LEAST_YARDSTICK = 0.5
_NOTABLY_ALIKE = 0.98  # Where rows allow less of development's lead than this, a finding says so.


class ScoreBands(Record):
    """What outcomes went with which scores in development, in bands of equal weight by score."""

    scores: list[Array]  # by output: each band's mean score
    outcomes: list[Array]  # by output: each band's mean outcome
    squared_errors: list[Array]  # by output: each band's mean squared residual

    @classmethod
    def of(cls, scored: Scored) -> "ScoreBands":
        """Return the bands of labelled rows."""
        weights = scored.rows.weights
        truth = indicators(scored.rows.y, scored.predictions.shape[1])
        by_output = []
        for outcomes, scores in zip(truth.T, scored.predictions.T):
            _, band_of_row = arrays.quantile_bands(scores, weights, _BANDS)
            residuals = outcomes - scores
            residuals = residuals - np.average(residuals, weights=weights)
            quantities = (scores, outcomes, residuals**2)
            sums = np.array([np.bincount(band_of_row, weights * value) for value in quantities])
            by_output.append(sums / np.bincount(band_of_row, weights))
        return cls(
            scores=[means[0] for means in by_output],
            outcomes=[means[1] for means in by_output],
            squared_errors=[means[2] for means in by_output],
        )


class Loss(NamedTuple):
    """How much of its lead a model has lost."""

    share: Estimate
    kept_share: float  # the share of development's lead that rows like these allow, up to 1


def lead_of(
    data: Schema, scored: Scored, metric: Estimate | None, bands: ScoreBands | None
) -> Lead | None:
    """Return the lead on labelled rows whose headline metric is given, or None if that is unknown.

    Without development's `bands`, the expected lead may be unknown.
    """
    if metric is None or not np.isfinite(metric.low):
        return None
    observed = metric.transformed(lambda score: score - chance_level(data))
    if data.rules.headline[0] == "r2":
        observed = _explained_variance(scored)
    return Lead(metric=metric, observed=observed, expected=_expected_lead(data, scored, bands))


def loss_of(now: Lead, then: Lead) -> Loss | None:
    """Return how much of the lead `then` is lost `now`, or None if there was no clear lead."""
    if not then.observed.low > 0:
        return None
    kept_share = 1.0
    if now.expected < then.expected and then.expected > 0:  # This is false if either is unknown.
        kept_share = max(now.expected / then.expected, 0)
    to_keep = then.observed.transformed(lambda lead: lead * kept_share)
    yardstick = then.observed.value * max(kept_share, _LEAST_YARDSTICK)
    # The yardstick is uncertain in step with the lead to keep. So the less is left of that lead,
    # the less its error matters: if none is left, all is lost, however large it was.
    left = np.clip(now.observed.value / max(to_keep.value, 1e-12), 0, 1)
    to_keep = to_keep.transformed(lambda lead: to_keep.value + left * (lead - to_keep.value))
    lost = difference(to_keep, now.observed)
    return Loss(lost.transformed(lambda lead: lead / yardstick), kept_share)


def allowed_metric(data: Schema, then: Lead, loss: Loss) -> float | None:
    """Return the metric that the later rows allow, or None unless that is notably lower."""
    if loss.kept_share >= _NOTABLY_ALIKE:
        return None
    return chance_level(data) + loss.kept_share * then.observed.value


def mean_lead(leads: list[Lead]) -> Lead:
    """Return the lead of several samples together, in which the surer ones weigh more."""
    observed = [lead.observed for lead in leads]
    return Lead(
        metric=mean_of([lead.metric for lead in leads]),
        observed=mean_of(observed),
        expected=precision_weights(observed) @ [lead.expected for lead in leads],
    )


def _explained_variance(scored: Scored) -> Estimate:
    """Return a regression's R² once its mean error is taken out."""
    clusters = Clusters(scored.rows)

    def squared_deviations(values: np.ndarray) -> np.ndarray:
        return (values - np.average(values, weights=scored.rows.weights)) ** 2

    y = scored.rows.y
    residual_variance = clusters.mean(squared_deviations(y - scored.predictions[:, 0]))
    unexplained = (residual_variance / clusters.mean(squared_deviations(y))).estimate()
    return Estimate(value=1 - unexplained.value, low=1 - unexplained.high, high=1 - unexplained.low)


def _expected_lead(data: Schema, scored: Scored, bands: ScoreBands | None) -> float:
    """Return the lead that these rows' scores promise, or NaN if it cannot be known."""
    weights = scored.rows.weights
    scores = scored.predictions
    if data.amounts:
        return float(Lorenz(scores[:, 0], scores[:, 0]).gini(weights[None])[0])
    if data.classes and data.probabilities:
        return float(np.mean([_expected_auc(column, column, weights) for column in scores.T])) - 0.5
    if bands is None:
        return np.nan
    if data.classes:
        aucs = [
            _expected_auc(column, np.interp(column, band_scores, band_outcomes), weights)
            for column, band_scores, band_outcomes in zip(scores.T, bands.scores, bands.outcomes)
        ]
        return float(np.mean(aucs)) - 0.5
    squared_errors = np.interp(scores[:, 0], bands.scores[0], bands.squared_errors[0])
    explained = float(arrays.weighted_sd(scores[:, 0], weights)) ** 2
    return explained / (explained + np.average(squared_errors, weights=weights) or np.nan)


def _expected_auc(scores: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """Return the ROC AUC of the scores if each row is an event with its probability."""
    _, rank_of_row = np.unique(scores, return_inverse=True)
    events = np.bincount(rank_of_row, weights * probabilities)
    others = np.bincount(rank_of_row, weights * (1 - probabilities))
    well_ordered_pairs = events @ (others.cumsum() - others / 2)  # A tie counts half.
    return float(well_ordered_pairs / (events.sum() * others.sum() or np.nan))

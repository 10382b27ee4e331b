"""Measures a model on the test set, beside a naive model that predicts the training average.

Every metric gets a bootstrap interval. A metric's draws are an array whose first entry is its value
on the rows as they are, and whose other entries are its values on the resamples.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays, seeds
from xaudit.core.records import Estimate
from xaudit.data.records import Schema
from xaudit.data.rows import Rows
from xaudit.data.tasks import TASKS
from xaudit.metrics import bootstrap, calibration
from xaudit.metrics.by_row import indicators
from xaudit.metrics.catalog import METRICS, measurable
from xaudit.metrics.clusters import Clusters, Measured
from xaudit.metrics.ranking import Ranking, average_precision, roc_auc
from xaudit.metrics.records import ClassPerformance, Curve, Performance, Residuals, Scores
from xaudit.metrics.scorer import Metric, Scorer
from xaudit.metrics.thresholds import Costs

_CURVE_POINTS = 150
_SCATTER_POINTS = 1500
_HISTOGRAM_BINS = 40
_Draws = dict[str, np.ndarray]  # each metric's draws, by its name


@dataclass(frozen=True)
class Scored:
    """Rows with a model's predictions for them."""

    rows: Rows
    predictions: np.ndarray  # [row, output]

    def take(self, which: np.ndarray) -> "Scored":
        """Return the rows that a mask or an array of positions selects."""
        return Scored(self.rows.take(which), self.predictions[which])

    def followed_by(self, other: "Scored") -> "Scored":
        """Return these rows with the `other` rows appended."""
        predictions = np.concatenate([self.predictions, other.predictions])
        return Scored(self.rows.followed_by(other.rows), predictions)


class ScoresWithDraws(NamedTuple):
    """A model's scores, and the draws behind their intervals."""

    scores: Scores
    model_draws: _Draws
    naive_draws: _Draws


def measure(
    schema: Schema,
    test: Scored,
    fitted: Scored,
    threshold: float | None,
    resamples: int,
    seed: int,
    costs: Costs | None = None,
) -> Performance:
    """Return every metric that suits the task, with the curves or residuals behind them.

    `fitted` holds the rows that the model was trained on.
    """
    rows = test.rows
    metrics = measurable(schema, costs)
    scores, model_draws, naive_draws = score(metrics, test, fitted, threshold, resamples, seed)
    skill = _skill(schema, rows, model_draws, naive_draws)
    common_fields = dict(scores, skill=skill, resamples=resamples)
    if not schema.classes:
        return Performance(**common_fields, residuals=_residuals(test, seed))

    scorer = Scorer(rows.y, test.predictions, threshold)
    truth = indicators(rows.y, len(schema.outputs))
    classes = [
        _class_performance(name, ranking, is_class, probability, rows, schema.probabilities)
        for name, ranking, is_class, probability in zip(
            schema.outputs, scorer.rankings, truth.T, test.predictions.T
        )
    ]
    (confusion,) = scorer.confusion(rows.weights[None])
    return Performance(**common_fields, classes=classes, confusion=confusion)


def score(
    metrics: list[Metric],
    test: Scored,
    fitted: Scored,
    threshold: float | None,
    resamples: int,
    seed: int,
) -> ScoresWithDraws:
    """Return the model's and the naive model's test metrics, and the model's on `fitted` rows."""
    rows = test.rows
    model = Scorer(rows.y, test.predictions, threshold)
    naive = _naive_scorer(test, fitted.rows, threshold)
    generator = seeds.generator(seed, "performance")
    model_draws, naive_draws = draws_of(metrics, [model, naive], rows, resamples, generator)
    clusters = bootstrap.effective_clusters(rows, _classifies(model))

    def estimate(metric: Metric, draws: _Draws) -> Estimate:
        values = draws[metric.name]
        return bootstrap.estimate(values[0], values[1:], clusters, metric.range)

    training = Scorer(fitted.rows.y, fitted.predictions, threshold)
    training_values = training.values(metrics, fitted.rows.weights[None], fitted.rows.weights)
    scores = Scores(
        metrics={
            metric.name: with_interval_at_a_bound(metric, estimate(metric, model_draws), rows)
            for metric in metrics
        },
        baseline={metric.name: estimate(metric, naive_draws) for metric in metrics},
        training={name: values[0] for name, values in training_values.items()},
    )
    return ScoresWithDraws(scores, model_draws, naive_draws)


def paired_differences(
    metrics: list[Metric], before: Scorer, after: Scorer, rows: Rows, resamples: int, seed: int
) -> dict[str, Estimate]:
    """Return the score of `after` minus that of `before` on the same resamples, by metric."""
    generator = seeds.generator(seed, "paired")
    draws_before, draws_after = draws_of(metrics, [before, after], rows, resamples, generator)
    clusters = bootstrap.effective_clusters(rows, _classifies(after))
    differences = {}
    for name in draws_after:
        draws = draws_after[name] - draws_before[name]
        differences[name] = bootstrap.estimate(draws[0], draws[1:], clusters)
    return differences


def paired_difference(
    metric: Metric, first: Scorer, second: Scorer, rows: Rows, resamples: int, seed: int
) -> Estimate:
    """Return the first model's score minus the second's, for a single metric."""
    return paired_differences([metric], second, first, rows, resamples, seed)[metric.name]


def skill_metric(schema: Schema) -> str:
    """Return the name of the metric by which a model is compared with the naive one."""
    return schema.rules.selects_by if schema.probabilities else schema.rules.headline[0]


def default_score(schema: Schema, rows: Rows, predictions: np.ndarray) -> float:
    """Return the `plain_metric` of predictions [row, output]."""
    return Scorer(rows.y, predictions).value(METRICS[plain_metric(schema)], rows.weights)


def plain_metric(schema: Schema) -> str:
    """Return the name of the metric for a stand-in of the model, such as a surrogate.

    It is never a deviance, since a stand-in may predict below zero.
    """
    return TASKS[schema.task].selects_by


def resampled(metric: Metric, scorer: Scorer, rows: Rows, resamples: int, seed: int) -> np.ndarray:
    """Return the metric on the rows as they are, and then on resamples that all models share."""
    generator = seeds.generator(seed, "paired")
    (draws,) = draws_of([metric], [scorer], rows, resamples, generator)
    return draws[metric.name]


def with_interval_at_a_bound(metric: Metric, estimate: Estimate, rows: Rows) -> Estimate:
    """Return the estimate, with Wilson's interval if its value is at a bound of the metric.

    A perfect score is the same in every resample, so its bootstrap interval has no width.
    """
    lowest, highest = metric.range
    if estimate.value not in metric.range or np.isinf(highest - lowest):
        return estimate
    # The value is treated as a proportion of 0 or 1, and its interval is scaled to the metric.
    proportion = 1.0 if estimate.value == highest else 0.0
    wilson = Measured(proportion, np.zeros(1), rows_of_rarest_class(rows.y)).share()
    return wilson.transformed(lambda share: lowest + (highest - lowest) * share)


def rows_of_rarest_class(y: np.ndarray) -> int:
    """Return the number of rows in the rarest of the classes that occur."""
    _, row_counts = np.unique(y, return_counts=True)
    return int(row_counts.min())


def draws_of(
    metrics: list[Metric],
    scorers: list[Scorer],
    rows: Rows,
    resamples: int,
    generator: np.random.Generator,
) -> list[_Draws]:
    """Return each scorer's values of the metrics. All scorers get the same resamples."""
    weightings = itertools.chain(
        [rows.weights[None]], bootstrap.weights(rows, resamples, generator)
    )
    batches_by_scorer: list[list[_Draws]] = [[] for _ in scorers]
    for weights in weightings:
        for scorer, batches in zip(scorers, batches_by_scorer):
            batches.append(scorer.values(metrics, weights, rows.weights))
    return [
        {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        for batches in batches_by_scorer
    ]


def _classifies(scorer: Scorer) -> bool:
    return scorer.threshold is not None or scorer.predictions.shape[1] > 1


def _naive_scorer(test: Scored, training: Rows, threshold: float | None) -> Scorer:
    """Return the scorer of a model that predicts the training average for every test row."""
    truth = indicators(training.y, test.predictions.shape[1])
    average = np.average(truth, axis=0, weights=training.weights)
    if threshold is not None and not 0 < threshold < 1:
        # The model's scores are on another scale, such as points, but the naive model's are shares.
        threshold = 0.5
    return Scorer(test.rows.y, np.tile(average, (len(test.rows), 1)), threshold)


def _skill(schema: Schema, rows: Rows, model_draws: _Draws, naive_draws: _Draws) -> Estimate:
    """Return the model's relative gain over the naive model, or for counts and amounts its Gini."""
    if schema.amounts:
        skill = model_draws["gini"]
    else:
        metric = METRICS[skill_metric(schema)]
        with np.errstate(divide="ignore", invalid="ignore"):
            skill = metric.gain * (model_draws[metric.name] / naive_draws[metric.name] - 1)
    clusters = bootstrap.effective_clusters(rows, bool(schema.classes))
    return bootstrap.estimate(skill[0], skill[1:], clusters)


def _class_performance(
    name: str,
    ranking: Ranking,
    truth: np.ndarray,
    scores: np.ndarray,
    rows: Rows,
    are_probabilities: bool,
) -> ClassPerformance:
    """Return the curves, their areas and the calibration of one class against the rest."""
    true_positives, false_positives = ranking.tallies(rows.weights).cumsum(axis=1)
    shown = np.unique(np.linspace(0, len(true_positives) - 1, _CURVE_POINTS).round().astype(int))
    recall = true_positives[shown] / true_positives[-1]
    false_positive_rate = false_positives[shown] / false_positives[-1]
    precision = true_positives / (true_positives + false_positives)
    steps = ranking.steps(rows.weights[None])
    return ClassPerformance(
        name=name,
        prevalence=precision[-1],  # At the lowest score, every row is decided positive.
        roc_auc=roc_auc(steps)[0],
        average_precision=average_precision(steps)[0],
        roc=Curve(x=np.append(0, false_positive_rate), y=np.append(0, recall)),
        precision_recall=Curve(x=recall, y=precision[shown]),
        calibration=calibration.calibrate(truth, scores, rows) if are_probabilities else None,
    )


def _residuals(test: Scored, seed: int) -> Residuals:
    """Return a regression's residuals: a sample of points, a histogram and summary figures."""
    rows = test.rows
    predicted = test.predictions[:, 0]
    residuals = rows.y - predicted
    shown = seeds.sample(len(rows), _SCATTER_POINTS, seed, "residuals")
    shown = shown[np.argsort(predicted[shown], kind="stable")]
    # The histogram needs a width even where all residuals are equal.
    width = max(np.ptp(residuals), 1e-9 * np.abs(rows.y).max()) * (1 + 1e-9)
    limits = (residuals.min(), residuals.min() + width)
    bin_weights, edges = np.histogram(residuals, _HISTOGRAM_BINS, limits, weights=rows.weights)
    low, high = arrays.quantiles(residuals, rows.weights, np.array([0.05, 0.95]))
    return Residuals(
        points=Curve(x=predicted[shown], y=rows.y[shown]),
        edges=edges,
        shares=bin_weights / bin_weights.sum(),
        mean=Clusters(rows).mean(residuals).estimate(),
        spread=arrays.weighted_sd(rows.y, rows.weights),
        calibration=calibration.of_amounts(rows.y, predicted, rows),
        low=low,
        high=high,
    )

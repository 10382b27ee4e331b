"""Performance on the external test, beside a model that always predicts the training average."""

import itertools
from dataclasses import dataclass

import numpy as np

from xaudit import arrays, seeds
from xaudit.data.rows import Rows
from xaudit.evaluate import bootstrap, calibration
from xaudit.evaluate.metrics import DEFAULT_METRIC, METRICS, Ranking, Scorer, indicators
from xaudit.results.base import Estimate
from xaudit.results.data import Schema
from xaudit.results.models import ClassPerformance, Curve, Performance, Residuals, gain

_CURVE_POINTS = 150
_SCATTER_POINTS = 1500


@dataclass(frozen=True)
class Scored:
    """Rows with a model's predictions for them."""

    rows: Rows
    predictions: np.ndarray


def measure(
    schema: Schema, test: Scored, fitted: Scored, threshold: float | None, resamples: int, seed: int
) -> Performance:
    names, rows, outputs = list(METRICS[schema.task]), test.rows, len(schema.outputs)
    average = np.average(indicators(fitted.rows.y, outputs), axis=0, weights=fitted.rows.weights)
    model = Scorer(schema.task, rows.y, test.predictions, threshold)
    naive = Scorer(schema.task, rows.y, np.tile(average, (len(rows), 1)), threshold)
    batches = [
        [scorer.values(names, weights) for scorer in (model, naive)]
        for weights in itertools.chain(
            [rows.weights[None]],
            bootstrap.weights(rows, resamples, seeds.generator(seed, "performance")),
        )
    ]
    # Line 0 is the test as it is, and the rest are its resamples.
    own, plain = ({n: np.concatenate([b[at][n] for b in batches]) for n in names} for at in (0, 1))
    main = DEFAULT_METRIC[schema.task]
    with np.errstate(divide="ignore", invalid="ignore"):
        skill = gain(main) * (own[main] / plain[main] - 1)
    training = Scorer(schema.task, fitted.rows.y, fitted.predictions, threshold)
    on_training = training.values(names, fitted.rows.weights[None])
    common = Performance(
        metrics={name: bootstrap.estimate(own[name][0], own[name][1:]) for name in names},
        baseline={name: bootstrap.estimate(plain[name][0], plain[name][1:]) for name in names},
        skill=bootstrap.estimate(skill[0], skill[1:]),
        training={name: values[0] for name, values in on_training.items()},
        resamples=resamples,
    )
    if schema.task == "regression":
        return common.model_copy(update={"residuals": _residuals(test, resamples, seed)})
    classes = [
        _class_performance(*arguments, rows)
        for arguments in zip(
            schema.outputs, model.rankings, indicators(rows.y, outputs).T, test.predictions.T
        )
    ]
    confusion = model.confusion(rows.weights[None])[0]
    return common.model_copy(update={"classes": classes, "confusion": confusion})


def paired_difference(
    metric: str, first: Scorer, second: Scorer, rows: Rows, resamples: int, seed: int
) -> Estimate:
    """The first model's score minus the second's, both on the same resamples."""

    def difference(weights: np.ndarray) -> np.ndarray:
        return first.values([metric], weights)[metric] - second.values([metric], weights)[metric]

    batches = bootstrap.weights(rows, resamples, seeds.generator(seed, "paired"))
    draws = np.concatenate([difference(weights) for weights in batches])
    return bootstrap.estimate(difference(rows.weights[None])[0], draws)


def _class_performance(
    name: str, ranking: Ranking, truth: np.ndarray, probability: np.ndarray, rows: Rows
) -> ClassPerformance:
    found, mistaken = ranking.tallies(rows.weights).cumsum(axis=1)
    shown = np.unique(np.linspace(0, len(found) - 1, _CURVE_POINTS).round().astype(int))
    recall, false_alarms = found[shown] / found[-1], mistaken[shown] / mistaken[-1]
    areas = ranking.areas(rows.weights[None])
    return ClassPerformance(
        name=name,
        prevalence=found[-1] / (found[-1] + mistaken[-1]),
        roc_auc=areas["roc_auc"][0],
        average_precision=areas["average_precision"][0],
        roc=Curve(x=np.append(0, false_alarms), y=np.append(0, recall)),
        precision_recall=Curve(x=recall, y=(found / (found + mistaken))[shown]),
        calibration=calibration.calibrate(truth, probability, rows),
    )


def _residuals(test: Scored, resamples: int, seed: int) -> Residuals:
    rows, predicted = test.rows, test.predictions[:, 0]
    residual = rows.y - predicted
    shown = seeds.sample(len(rows), _SCATTER_POINTS, seed, "residuals")
    shown = shown[np.argsort(predicted[shown], kind="stable")]
    reach = max(np.ptp(residual), 1e-9 * np.abs(rows.y).max())
    mass, edges = np.histogram(
        residual, 40, (residual.min(), residual.min() + reach * (1 + 1e-9)), weights=rows.weights
    )
    low, high = arrays.quantiles(residual, rows.weights, np.array([0.05, 0.95]))
    draws = bootstrap.means(residual[:, None], rows, resamples, seeds.generator(seed, "residuals"))
    return Residuals(
        points=Curve(x=predicted[shown], y=rows.y[shown]),
        edges=edges,
        shares=mass / mass.sum(),
        mean=bootstrap.estimate(np.average(residual, weights=rows.weights), draws[:, 0]),
        low=low,
        high=high,
    )

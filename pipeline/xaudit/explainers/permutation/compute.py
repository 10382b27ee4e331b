"""Shuffles each feature, and each group of features that go together."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from xaudit.analysis import sampling
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.results import Ranked
from xaudit.core import seeds
from xaudit.core.config.fields import AnyCase, Share
from xaudit.core.records import Array, Estimate, Record
from xaudit.data.records import DataSummary
from xaudit.metrics import bootstrap
from xaudit.metrics.by_row import row_losses
from xaudit.models.predictor import Edit


class PermutationSettings(Method):
    repeats: int = Field(10, ge=2, le=200, description="Shuffles per feature.")
    loss: Annotated[Literal["auto", "log_loss", "brier", "mse", "mae", "deviance"], AnyCase] = (
        Field("auto", description="`auto` is `log_loss`, `mse`, or with a distribution `deviance`.")
    )
    group_above: Share = Field(0.7, description="Association from which features form a group.")
    budget: Budget = 4_000_000


class Shuffled(Record):
    features: list[str]
    difference: Estimate
    ratio: Estimate
    repeats: Array


class Permutation(Ranked):
    title = "permutation"
    loss: str
    original: float
    rows: int
    single: dict[str, Shuffled]
    groups: list[Shuffled]

    def importances(self) -> dict[str, float]:
        return {name: result.difference.value for name, result in self.single.items()}


_RESAMPLES = 200
_TOLERANCE = 0.05  # of the loss, or of the largest rise if that is more


def explain(subject: ModelUnderAudit, settings: PermutationSettings) -> Permutation:
    data, predictor = subject.data, subject.predictor
    loss = settings.loss if settings.loss != "auto" else data.rules.shuffle_loss
    sets = [[at] for at in data.free] + correlated_groups(data, settings.group_above)
    test, cost = subject.test, len(sets) * settings.repeats
    # Every feature gets the same shuffles, so that features are compared on equal terms.
    orders, weighted = shuffles(len(test), settings.repeats, subject.seed), []

    def rises(positions: np.ndarray | slice) -> np.ndarray:
        """[row, set], and then the row's loss as it is. New values come from the whole test."""
        X, y, donors = test.X[positions], test.y[positions], orders[:, positions]
        own = subject.predictions[positions] if predictor.budgeted else predictor.predict(X)
        before = row_losses(loss, y, own, data.power)
        by_row, by_repeat = np.empty((len(sets) + 1, len(X))), []
        by_row[-1] = before
        edits = (Edit(columns, test.X[:, columns], donors) for columns in sets)
        for at, predictions in enumerate(predictor.what_if(X, edits)):
            growth = row_losses(loss, y, predictions, data.power) - before
            by_row[at] = growth.mean(axis=0)
            by_repeat.append(growth @ test.weights[positions])
        weighted.append(by_repeat)
        return by_row.T

    if sampling.is_cheap(subject, len(test), cost, settings.budget):
        rows, by_row = test, rises(slice(None))
    else:
        most = predictor.affordable_rows(len(test), cost, settings.budget)
        found = sampling.until_precise(subject, most, rises, lambda mean: _TOLERANCE * mean.max())
        rows, by_row = test.take(found.positions), found.values
    by_repeat = np.sum(weighted, axis=0) / rows.weights.sum()

    generator = seeds.generator(subject.seed, "permutation interval")
    draws = bootstrap.means(by_row, rows, _RESAMPLES, generator)
    original = np.average(by_row[:, -1], weights=rows.weights)
    units = bootstrap.effective_clusters(rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        results = [
            Shuffled(
                features=[data.names[at] for at in columns],
                difference=bootstrap.estimate(repeats.mean(), drawn, units),
                ratio=bootstrap.estimate(
                    1 + repeats.mean() / original, 1 + drawn / draws[:, -1], units
                ),
                repeats=repeats,
            )
            for columns, repeats, drawn in zip(sets, by_repeat, draws.T)
        ]
    return Permutation(
        path=predictor.path,
        loss=loss,
        original=original,
        rows=len(rows),
        single={result.features[0]: result for result in results[: len(data.free)]},
        groups=results[len(data.free) :],
    )


def shuffles(rows: int, repeats: int, seed: int) -> np.ndarray:
    return np.array(
        [seeds.generator(seed, "shuffle", at).permutation(rows) for at in range(repeats)]
    )


def correlated_groups(data: DataSummary, least: float) -> list[list[int]]:
    """Sets of features that are linked by associations of at least `least`."""
    from scipy.sparse import coo_array, csgraph

    position = {data.names[at]: at for at in data.free}
    links = [
        [position[name] for name in pair.features]
        for pair in data.associations
        if pair.strength >= least and all(name in position for name in pair.features)
    ]
    if not links:
        return []
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(data.names),) * 2)
    _, label = csgraph.connected_components(graph, directed=False)
    return [np.flatnonzero(label == at).tolist() for at in np.flatnonzero(np.bincount(label) > 1)]

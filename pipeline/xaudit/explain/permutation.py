"""Permutation importance: how much the loss grows when a column is shuffled."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from xaudit import seeds
from xaudit.config import explain as config
from xaudit.evaluate import bootstrap
from xaudit.evaluate.metrics import row_losses
from xaudit.explain.subject import Subject
from xaudit.models.predictor import Edit
from xaudit.results.data import DataSummary
from xaudit.results.explanations import Permutation, Shuffled

_RESAMPLES = 200


def explain(subject: Subject, settings: config.Permutation) -> Permutation:
    data, predictor = subject.data, subject.predictor
    loss = settings.loss if settings.loss != "auto" else "log_loss" if data.classes else "mse"
    sets = [[at] for at in data.free] + correlated_groups(data, settings.group_above)
    cost = len(sets) * settings.repeats
    rows = subject.sampled_test(
        predictor.affordable_rows(len(subject.test), cost, settings.budget), "permutation"
    )
    shares = rows.weights / rows.weights.sum()
    # Every feature gets the same shuffles, so that features are compared on equal terms.
    orders = shuffles(len(rows), settings.repeats, subject.seed)
    edits = (Edit(columns, rows.X[:, columns], orders) for columns in sets)
    before = row_losses(loss, rows.y, predictor.predict(rows.X))
    by_row, by_repeat = np.empty((len(sets) + 1, len(rows))), []
    by_row[-1] = before
    for at, predictions in enumerate(predictor.what_if(rows.X, edits)):
        growth = row_losses(loss, rows.y, predictions) - before
        by_row[at] = growth.mean(axis=0)
        by_repeat.append(growth @ shares)

    generator = seeds.generator(subject.seed, "permutation interval")
    draws = bootstrap.means(by_row.T, rows, _RESAMPLES, generator)
    original = before @ shares
    with np.errstate(divide="ignore", invalid="ignore"):
        results = [
            Shuffled(
                features=[data.names[at] for at in columns],
                difference=bootstrap.estimate(repeats.mean(), drawn),
                ratio=bootstrap.estimate(1 + repeats.mean() / original, 1 + drawn / draws[:, -1]),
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

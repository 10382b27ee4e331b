"""Training rows that the model treats most like the explained one, on both sides of its decision.

Two rows are alike if giving the explained row the other's value, one feature at a time, moves the
prediction little. So features that the model ignores do not count, except to break ties.
"""

import numpy as np

from xaudit import seeds
from xaudit.config import explain as config
from xaudit.data.rows import Rows
from xaudit.evaluate.metrics import decide
from xaudit.explain.subject import Subject
from xaudit.models.predictor import Edit
from xaudit.results.explanations import Exemplar, ExemplarCase, Exemplars

_MOST_ROWS = 5000
_BUDGET = 200_000
_TIE_BREAK = 0.01  # of the predictions' spread, per unit of plain distance


def explain(subject: Subject, settings: config.Exemplars) -> Exemplars:
    free, predictor = subject.data.free, subject.predictor
    most = predictor.affordable_rows(min(_MOST_ROWS, 2**19 // len(free)), len(free), _BUDGET)
    pool = subject.fitted.take(seeds.sample(len(subject.fitted), most, subject.seed, "exemplars"))
    predicted, rows = predictor.predict(pool.X), list(subject.cases)
    X = subject.test.X[rows]
    distinct = [np.unique(pool.X[:, at], return_inverse=True) for at in free]
    edits = (Edit.grid([at], values) for at, (values, _) in zip(free, distinct))
    apart = np.zeros((len(pool), len(rows)))
    for (_, value_of), swapped in zip(distinct, predictor.what_if(X, edits) if rows else []):
        apart += np.abs(swapped - subject.predictions[rows]).mean(axis=2)[value_of]
    apart /= subject.spread or 1

    cases = []
    for index, row in enumerate(rows):
        distance = apart[:, index] + _TIE_BREAK * subject.distance.between(X[index], pool.X)
        order = np.argsort(distance, kind="stable")
        if subject.data.classes:
            same = decide(predicted, subject.threshold) == subject.decisions[row]
            sides = {"Same decision": same, "Other decision": ~same}
        else:
            lower = predicted[:, 0] <= subject.predictions[row, 0]
            sides = {"Predicted no higher": lower, "Predicted higher": ~lower}
        nearest = {side: order[member[order]][: settings.count] for side, member in sides.items()}
        found = {s: records(subject, row, pool.take(at), distance[at]) for s, at in nearest.items()}
        cases.append(ExemplarCase(row=row, sides=found))
    return Exemplars(path=predictor.path, searched=len(pool), cases=cases)


def records(subject: Subject, row: int, others: Rows, distances: np.ndarray) -> list[Exemplar]:
    predicted = subject.predictor.predict_exactly(others.X)[:, subject.output_of(row)]
    return [
        Exemplar(
            id=others.label(at),
            values=subject.values(others.X[at]),
            actual=subject.actual(others.y[at]),
            prediction=predicted[at],
            distance=distances[at],
        )
        for at in range(len(others))
    ]

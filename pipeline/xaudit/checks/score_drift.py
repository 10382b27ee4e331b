"""How far the scores on the external test differ from earlier ones, out of sample."""

import numpy as np

from xaudit import seeds
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.stability import Drift
from xaudit.data.distribution import Distribution
from xaudit.data.records import Feature
from xaudit.metrics.by_row import indicators
from xaudit.metrics.performance import Scored
from xaudit.models.fits import Fitted
from xaudit.production.served import open_stored

_SCORED_ROWS = 5000
_MEMORISED = 0.1  # lead of the earlier rows in the share of variance that is explained


def measure(subject: Subject, train_only: Fitted | None) -> tuple[Shift, bool]:
    """The largest over the outputs, and whether memorised rows may account for it.

    Scores on rows that a model has learnt are bolder than on new ones, so a fit that has seen
    neither the validation rows nor the test is used where there is one.
    """
    (test, earlier), data = subject.scored, subject.data
    predict = (
        subject.predictor.predict if subject.model and subject.model.card.can_predict else None
    )
    if train_only and subject.validation:
        model = open_stored(data, train_only.fit.card, train_only.content, train_only.control)
        rows, predict, memorised = subject.validation(), model.predict, False
        test = Scored(test.rows, train_only.predictions)
    else:
        rows, memorised = earlier.rows, _explained(earlier) - _explained(test) > _MEMORISED
    if predict and (train_only or data.calendar):
        rows = rows.take(seeds.sample(len(rows), _SCORED_ROWS, subject.seed, "score drift"))
        X, timed = rows.X.copy(), [data.names.index(name) for name in data.calendar]
        # They get the test's times, since it is no news that those differ.
        picked = seeds.generator(subject.seed, "times").integers(len(test.rows), size=len(rows))
        X[:, timed] = test.rows.X[:, timed][picked]
        earlier = Scored(rows, predict(X))
    drift = Drift(earlier.rows, test.rows, subject.seed, len(data.outputs))
    score = Feature(name="score", kind="numeric")
    shifts = [
        drift.index(score, old, new, Distribution.of(old, earlier.rows.weights))
        for old, new in zip(earlier.predictions.T, test.predictions.T)
    ]
    return max(shifts, key=lambda shift: shift.psi), bool(memorised)


def _explained(scored: Scored) -> float:
    """The squared correlation with the target, which no change of level or scale moves."""
    truth = indicators(scored.rows.y, scored.predictions.shape[1])
    with np.errstate(all="ignore"):
        links = [np.corrcoef(*pair)[0, 1] for pair in zip(truth.T, scored.predictions.T)]
    return float(np.mean(np.nan_to_num(links) ** 2))

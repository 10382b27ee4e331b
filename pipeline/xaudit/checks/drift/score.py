"""How far a sample's scores differ from earlier ones that the model has not memorised."""

from collections.abc import Callable

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.drift.records import ScoreDrift
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.stability import RowShifts
from xaudit.core import seeds
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.metrics.performance import Scored
from xaudit.models.fits import Fitted
from xaudit.models.production.served import open_stored

Predict = Callable[[np.ndarray], np.ndarray]

_MOST_SCORED_ROWS = 5000
# Rows count as memorised if the model explains this much more of their variance than of the test's.
_MEMORISED_LEAD = 0.1


def measure(subject: ModelUnderAudit, train_only: Fitted | None) -> ScoreDrift:
    """Return the drift of the scores from the earlier rows to the external test.

    Scores on rows that a model has learnt are overconfident. So where there is a fit that has seen
    neither the validation rows nor the test, its scores on those two are compared.
    """
    data = subject.data
    test, earlier = subject.scored
    calendar_columns = [data.names.index(name) for name in data.calendar]
    times = test.rows.X[:, calendar_columns]
    memorised = _is_memorised(earlier, test)
    if train_only and subject.validation:
        model = open_stored(data, train_only.fit.card, train_only.content, train_only.control)
        validation = subject.validation()
        earlier = scored_at_times(validation, model.predict, calendar_columns, times, subject.seed)
        test = Scored(test.rows, train_only.predictions)
        shift = largest_shift(earlier, test, subject.seed)
        return ScoreDrift(shift=shift, audited_fit_memorised=memorised)

    if calendar_columns and subject.model and subject.model.card.can_predict:
        predict = subject.predictor.predict
        earlier = scored_at_times(earlier.rows, predict, calendar_columns, times, subject.seed)
    return ScoreDrift(shift=largest_shift(earlier, test, subject.seed), memorised=memorised)


def scored_at_times(
    rows: Rows, predict: Predict, calendar_columns: list[int], times: np.ndarray, seed: int
) -> Scored:
    """Return a sample of earlier rows, scored as if they had come at a later sample's times.

    It is no news that a model which knows the month scores October unlike the whole year. `times`
    is [later row, calendar column].
    """
    sample = rows.take(seeds.sample(len(rows), _MOST_SCORED_ROWS, seed, "score drift"))
    X = sample.X.copy()
    drawn = seeds.generator(seed, "times").integers(len(times), size=len(sample))
    X[:, calendar_columns] = times[drawn]
    return Scored(sample, predict(X))


def largest_shift(earlier: Scored, later: Scored, seed: int, comparisons: int = 1) -> Shift:
    """Return the shift of the output that has moved most, in one of so many `comparisons`."""
    drift = RowShifts(earlier.rows, later.rows, seed, comparisons * later.predictions.shape[1])
    shifts = [
        drift.of_scores(before, after)
        for before, after in zip(earlier.predictions.T, later.predictions.T)
    ]
    return max(shifts, key=lambda shift: shift.psi)


def _is_memorised(earlier: Scored, test: Scored) -> bool:
    """Return whether the model fits the earlier rows so much better that its scores mislead."""
    return _explained_variance(earlier) - _explained_variance(test) > _MEMORISED_LEAD


def _explained_variance(scored: Scored) -> float:
    """Return the squared correlation with the target, which no change of level or scale moves."""
    truth = indicators(scored.rows.y, scored.predictions.shape[1])
    with np.errstate(all="ignore"):
        correlations = [np.corrcoef(*pair)[0, 1] for pair in zip(truth.T, scored.predictions.T)]
    return float(np.mean(np.nan_to_num(correlations) ** 2))

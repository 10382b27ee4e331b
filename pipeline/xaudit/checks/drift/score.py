"""Measures how far the distribution of a sample's scores differs from that of earlier scores.

Two things would make the scores differ although the population is the same:

- A model that has *memorised* its training rows gives them more extreme scores than any new rows.
  So the earlier scores come from rows that the model has not seen, where there are such rows.
- A model that takes *calendar* features, such as the month, scores October unlike the whole year.
  So the earlier rows are scored as if they had come at the later sample's times. That is not done
  for a random test. It has the same times already, and rows with a swapped season would be unreal.
"""

from collections.abc import Callable

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.checks.drift.records import ScoreDrift
from xaudit.checks.screening.inputs import span_of_later_test, times_of
from xaudit.checks.screening.over_time import ColumnOverTime, Slices
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.seasons import Season, Seasons
from xaudit.checks.screening.stability import SCORE, ColumnSummary, RowShifts
from xaudit.core import seeds
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import indicators
from xaudit.metrics.performance import Scored
from xaudit.models.fits import Fitted
from xaudit.models.production.served import open_stored

Predict = Callable[[np.ndarray], np.ndarray]  # from [row, feature] to [row, output]

_MOST_SCORED_ROWS = 5000
# The training rows count as memorised if the share of the target's variance that the model explains
# is higher by this much there than in the test set.
_MEMORISED_LEAD = 0.1


def measure(subject: ModelUnderAudit, train_only: Fitted | None) -> ScoreDrift:
    """Return the drift of the scores from the earlier rows to the test set.

    `train_only` is a fit of the same model that has seen neither the validation rows nor the test.
    If there is one, its scores on the validation rows are compared with its scores on the test.
    Otherwise the audited fit's scores on the training rows and on the test are compared.
    """
    data = subject.data
    seed = subject.seed
    test, training = (
        Scored(scored.rows.without_exposure(data), scored.predictions) for scored in subject.scored
    )
    calendar = [] if data.has_random_test else data.calendar
    calendar_columns = [data.names.index(name) for name in calendar]
    test_times = test.rows.X[:, calendar_columns]
    memorised = is_memorised(training, test)

    if train_only and subject.validation:
        model = open_stored(data, train_only.fit.card, train_only.content, train_only.control)
        validation = subject.validation().without_exposure(data)
        earlier = scored_at_times(validation, model.predict, calendar_columns, test_times, seed)
        later = Scored(test.rows, train_only.predictions)
        shift = _in_season(largest_shift(earlier, later, seed), data, training, test, memorised)
        return ScoreDrift(shift=shift, audited_fit_memorised=memorised)

    earlier = training
    if calendar_columns and subject.model and subject.model.card.can_predict:
        predict = subject.predictor.predict
        earlier = scored_at_times(training.rows, predict, calendar_columns, test_times, seed)
    shift = _in_season(largest_shift(earlier, test, seed), data, training, test, memorised)
    return ScoreDrift(shift=shift, memorised=memorised)


def _in_season(
    shift: Shift, data: DataSummary, training: Scored, test: Scored, memorised: bool
) -> Shift:
    """Return the shift of the scores with its precedent, if the test has seasons of its own."""
    span = span_of_later_test(data, test.rows)
    if span is None or memorised:
        return shift
    times = times_of(data, training.rows)
    slices = Slices.of(times)
    over_time = scores_over_time(training, slices, slices.of_rows(times, len(training.rows)))
    later = [ColumnSummary.of(scores, test.rows.weights) for scores in test.predictions.T]
    return with_precedent(shift, later, over_time, Seasons(slices).of(span))


def scores_over_time(
    scored: Scored, slices: Slices, slice_of_row: np.ndarray
) -> list[ColumnOverTime]:
    """Return the sums of each output's scores, with only what their precedent needs."""
    weights = scored.rows.weights / scored.rows.weights.mean()
    by_output = [
        ColumnOverTime.of(SCORE, scores, weights, slices, slice_of_row)
        for scores in scored.predictions.T
    ]
    return [ColumnOverTime(cuts=sums.cuts, weights=sums.weights) for sums in by_output]


def with_precedent(
    shift: Shift, later: list[ColumnSummary], over_time: list[ColumnOverTime], season: Season
) -> Shift:
    """Return a shift of the scores with the precedent of the output that is furthest from its own.

    `later` and `over_time` have an entry for each output.
    """
    precedents = []
    for output, (summary, sums) in enumerate(zip(later, over_time)):
        feature = SCORE.model_copy(update={"name": f"(score {output})"})
        precedents.append(season.precedent(feature, sums, summary.distribution, summary.size))
    furthest = max(
        filter(None, precedents),
        key=lambda precedent: precedent.index.value - precedent.usual,
        default=None,
    )
    return shift.model_copy(update={"precedent": furthest})


def scored_at_times(
    rows: Rows, predict: Predict, calendar_columns: list[int], times: np.ndarray, seed: int
) -> Scored:
    """Return a sample of earlier rows, scored as if they had come at a later sample's times.

    `times` is [later row, calendar column]. Each earlier row is given the values of a random later
    row in the `calendar_columns`.
    """
    sample = rows.take(seeds.sample(len(rows), _MOST_SCORED_ROWS, seed, "score drift"))
    later_rows = seeds.generator(seed, "times").integers(len(times), size=len(sample))
    X = sample.X.copy()
    X[:, calendar_columns] = times[later_rows]
    return Scored(sample, predict(X))


def largest_shift(earlier: Scored, later: Scored, seed: int) -> Shift:
    """Return the shift of the scores, or with several classes, that of the one that moved most."""
    outputs = later.predictions.shape[1]
    row_shifts = RowShifts(earlier.rows, later.rows, seed, outputs)
    shifts = [
        row_shifts.of_scores(earlier_scores, later_scores)
        for earlier_scores, later_scores in zip(earlier.predictions.T, later.predictions.T)
    ]
    return max(shifts, key=lambda shift: shift.psi)


def is_memorised(training: Scored, test: Scored) -> bool:
    """Return whether the model fits its training rows so much better that those scores mislead."""
    return _explained_variance(training) - _explained_variance(test) > _MEMORISED_LEAD


def _explained_variance(scored: Scored) -> float:
    """Return the squared correlation of the scores with the target, averaged over the outputs.

    Unlike R², this is not lowered by scores whose level or scale is off, as drift makes them.
    """
    targets = indicators(scored.rows.y, scored.predictions.shape[1])
    with np.errstate(all="ignore"):  # Constant scores have no correlation, and count as 0.
        correlations = [
            np.corrcoef(target, scores)[0, 1]
            for target, scores in zip(targets.T, scored.predictions.T)
        ]
    return float(np.mean(np.nan_to_num(correlations) ** 2))

"""Compares the scores that production logged with those of the audited model.

A log holds only some decimals of each score, so a score *differs* only if it is further from the
model's than rounding, or cutting off the other digits, explains. If some scores differ, the
features are searched for *suspects*: ranges or levels in which they differ clearly more often.
"""

from collections.abc import Callable

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.masking import RowRecord
from xaudit.analysis.schema.parity import Mismatch, Parity, Suspect
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.models.records import ModelCard

_DECIMALS_OF_POINTS = 6  # Beyond these, points that come back from a probability are noise.
_MOST_MISMATCHES = 10
_MOST_SUSPECTS = 3
_MOST_DECIMALS = 16  # A float64 has no more.
_RELATIVE_PRECISION = 1e-6  # Production may compute in float32.
# Logged scores are coarse if the range of the model's scores spans fewer steps of their last digit
# than this. With one decimal, scores from 0 to 1 span only 10 steps.
_FEWEST_STEPS = 20

_MOST_LEVEL_BINS = 50
_MOST_NUMBER_BINS = 10
# Many bins are searched, so a suspect needs a high z-score, and more than a few differing rows.
_LEAST_Z = 4
_FEWEST_DIFFERING_IN_BIN = 5


def measure_audit(subject: ModelUnderAudit, columns: list[str]) -> Parity:
    """Return the parity of an audit's test and training rows. `columns` hold the logged scores."""
    assert subject.model is not None
    card = subject.model.card
    rows = subject.test
    predictions = subject.predictions
    has_training_rows = subject.fitted is not subject.test
    if has_training_rows and card.can_predict:
        training_predictions = subject.predictor.predict_exactly(subject.fitted.X)
        predictions = np.concatenate([predictions, training_predictions])
        rows = subject.test.followed_by(subject.fitted)
    logged = rows.extra(subject.data, columns)

    def name_row(row: int) -> RowRecord:
        return RowRecord(id=rows.label(row), line=rows.lines[row])

    parity, differs = compare(predictions, logged, card, name_row)
    is_logged = ~np.isnan(logged).any(axis=1)
    suspects = find_suspects(subject.data, rows.take(is_logged), differs[is_logged])
    return parity.model_copy(update={"suspects": suspects})


def compare(
    predictions: np.ndarray,
    logged: np.ndarray,
    card: ModelCard,
    name_row: Callable[[int], RowRecord],
    logs_other_class: bool | None = None,
) -> tuple[Parity, np.ndarray]:
    """Return the parity, without suspects, and for each row whether its logged score differs.

    `predictions` is [row, output]. `logged` is [row, logged column], with NaN where nothing was
    logged. `name_row` returns what identifies the row at a position.

    `logs_other_class` says whether production logs the class that the audit does not explain. If it
    is None, whichever fits better is assumed. Monitoring passes what the audit found, so that
    production cannot swap the classes unnoticed.
    """
    differs_by_row = np.zeros(len(logged), bool)
    logged_rows = np.flatnonzero(~np.isnan(logged).any(axis=1))
    expected = predictions[logged_rows]
    logged = logged[logged_rows]
    if card.scaling and logged.shape[1] == 1 and (np.abs(logged) > 1).any():
        # Production has logged a scaled scorecard's points, and not their probabilities.
        of_good = 1 - expected if card.class_order == [1, 0] else expected
        expected = card.scaling.points_at(of_good).round(_DECIMALS_OF_POINTS)
    elif logged.shape[1] > 1:
        logged = _as_outputs(logged, card, outputs=expected.shape[1])
    elif card.class_order == [1, 0]:
        # The model's own second class is not the explained one, so production may log either.
        other_class = _scores_of_other_class(expected, card)
        if logs_other_class is None:
            logs_other_class = np.abs(other_class - logged).sum() < np.abs(expected - logged).sum()
        if logs_other_class:
            expected = other_class

    decimals, last_digit = _decimals_of(logged)
    arithmetic_error = _arithmetic_error(expected)
    differs = _differing_rows(expected, logged, last_digit, arithmetic_error)
    differs_by_row[logged_rows] = differs

    distance = np.abs(expected - logged)
    # Multiplying by `differs` sends the rows that match to the end.
    largest_first = np.argsort(-distance.max(axis=1) * differs, kind="stable")
    worst = []
    for row in largest_first[: min(differs.sum(), _MOST_MISMATCHES)]:
        output = distance[row].argmax()
        identity = dict(name_row(logged_rows[row]))
        worst.append(Mismatch(**identity, logged=logged[row, output], ours=expected[row, output]))

    # Scores that match exactly are not coarse, however few decimals they have.
    was_rounded = (distance > arithmetic_error).any()
    parity = Parity(
        rows=len(logged_rows),
        differing=differs.sum(),
        decimals=decimals,
        coarse=bool(was_rounded and 10.0**-decimals > np.ptp(expected) / _FEWEST_STEPS),
        worst=worst,
        suspects=[],
        logs_other_class=bool(logs_other_class) if len(logged_rows) else None,
    )
    return parity, differs_by_row


def _as_outputs(logged: np.ndarray, card: ModelCard, outputs: int) -> np.ndarray:
    """Return scores that were logged for each class as [row, output], in the audit's order.

    Two classes have a single output, which is the score of the last class.
    """
    if card.class_order:
        logged = logged[:, card.class_order]
    return logged[:, -outputs:]


def _scores_of_other_class(scores: np.ndarray, card: ModelCard) -> np.ndarray:
    """Return the scores of the other of two classes: 1 - p, or a margin with the opposite sign."""
    return 1 - scores if card.probabilities else -scores


def _decimals_of(logged: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the usual number of decimals, and the place value of each score's last digit.

    A score such as 0.25 may be 0.2500 without its zeros, so no score counts as having fewer
    decimals than usual. If four are usual, the place value for 0.25 is 0.0001.
    """
    # A score with d decimals is changed by rounding it to 0, 1, …, d - 1 places, which is d times.
    decimals = np.zeros(logged.shape, int)
    for places in range(_MOST_DECIMALS):
        decimals += np.round(logged, places) != logged
    usual = 0
    if len(logged):
        # Each distinct score counts once, so that many scores of exactly 0 or 1 do not decide.
        _, first_occurrences = np.unique(logged, return_index=True)
        usual = int(np.median(decimals.ravel()[first_occurrences]))
    return usual, 10.0 ** -np.maximum(decimals, usual)


def _arithmetic_error(scores: np.ndarray) -> np.ndarray:
    """Return by how much each score may differ when it is computed with less precision."""
    # A score near zero is the difference of larger numbers, and has their error.
    typical_size = np.abs(scores).mean() if len(scores) else 0
    return _RELATIVE_PRECISION * np.maximum(np.abs(scores), typical_size)


def _differing_rows(
    expected: np.ndarray, logged: np.ndarray, last_digit: np.ndarray, arithmetic_error: np.ndarray
) -> np.ndarray:
    """Return for each row whether a logged score differs. All the arguments are [row, output].

    The log may round its scores, or cut their digits off. Whichever explains more is assumed.
    """
    differs_if_rounded = np.abs(expected - logged) > last_digit / 2 + arithmetic_error
    # Cutting off digits moves a score towards zero, by less than one step of its last digit.
    towards_zero = np.where(expected < 0, logged - expected, expected - logged)
    moved_away = towards_zero < -arithmetic_error
    moved_too_far = towards_zero > last_digit + arithmetic_error
    differs_if_cut_off = moved_away | moved_too_far
    if differs_if_cut_off.sum() < differs_if_rounded.sum():
        return differs_if_cut_off.any(axis=1)
    return differs_if_rounded.any(axis=1)


def find_suspects(data: DataSummary, rows: Rows, differs: np.ndarray) -> list[Suspect]:
    """Return the features' bins in which scores differ clearly more often, the clearest first.

    `differs` says for each of the `rows` whether its logged score differs.
    """
    if differs.all() or not differs.any():
        return []
    z_scores = {}
    suspects = []
    for position, feature in enumerate(data.columns):
        most_bins = _MOST_LEVEL_BINS if feature.has_levels else _MOST_NUMBER_BINS
        bins = Bins.learn(feature, rows.distribution(position), most_bins)
        bin_of_row = bins.of(rows.X[:, position])
        rows_by_bin = np.bincount(bin_of_row, minlength=bins.size)
        differing_by_bin = np.bincount(bin_of_row, differs, minlength=bins.size)
        z_by_bin = _z_scores(rows_by_bin, differing_by_bin)
        best = int(z_by_bin.argmax())
        if z_by_bin[best] > _LEAST_Z:
            z_scores[feature.name] = z_by_bin[best]
            suspect = Suspect(
                feature=feature.name,
                text=bins.text(best),
                share=differing_by_bin[best] / rows_by_bin[best],
                elsewhere=differs[bin_of_row != best].mean(),
            )
            suspects.append(suspect)
    suspects.sort(key=lambda suspect: -z_scores[suspect.feature])
    return suspects[:_MOST_SUSPECTS]


def _z_scores(rows_by_bin: np.ndarray, differing_by_bin: np.ndarray) -> np.ndarray:
    """Return how many standard deviations each bin's differing rows lie above their expectation.

    The expectation and variance are hypergeometric, as if the differing rows were spread at random.
    """
    all_rows = rows_by_bin.sum()
    overall_share = differing_by_bin.sum() / all_rows
    variance = overall_share * (1 - overall_share) * rows_by_bin * (1 - rows_by_bin / all_rows)
    standard_deviation = np.maximum(np.sqrt(variance), 1e-9)  # An empty bin has none.
    z_scores = (differing_by_bin - overall_share * rows_by_bin) / standard_deviation
    z_scores[differing_by_bin < _FEWEST_DIFFERING_IN_BIN] = 0
    return z_scores

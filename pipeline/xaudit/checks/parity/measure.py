"""Compares the scores that production logged with those of the audited model."""

from collections.abc import Callable

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.masking import RowRecord
from xaudit.analysis.schema.parity import Mismatch, Parity, Suspect
from xaudit.data.records import DataSummary
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.models.records import ModelCard

_SHOWN_ROWS = 10
_SHOWN_FEATURES = 3
_MOST_DECIMALS = 16
_PRECISION = 1e-6  # It is relative, since production may work in float32.
_LEAST_Z = 4  # A bin must stand out this far, since many are searched.


def measure_audit(subject: ModelUnderAudit, columns: list[str]) -> Parity:
    """Return the parity of an audit's rows, whichever part they are in."""
    assert subject.model is not None
    card = subject.model.card
    rows = subject.test
    predictions = subject.predictions
    if subject.fitted is not rows and card.can_predict:
        earlier_predictions = subject.predictor.predict_exactly(subject.fitted.X)
        predictions = np.concatenate([predictions, earlier_predictions])
        both = zip(rows.arrays().items(), subject.fitted.arrays().values())
        rows = Rows.from_arrays(
            {name: np.concatenate([test, earlier]) for (name, test), earlier in both}
        )
    logged = rows.extra(subject.data, columns)

    def name_row(row: int) -> RowRecord:
        return RowRecord(id=rows.label(row), line=rows.lines[row])

    parity, differs = compare(predictions, logged, card, name_row)
    has_score = ~np.isnan(logged).any(axis=1)
    suspects = find_suspects(subject.data, rows.take(has_score), differs[has_score])
    return parity.model_copy(update={"suspects": suspects})


def compare(
    predictions: np.ndarray,
    logged: np.ndarray,
    card: ModelCard,
    name_row: Callable[[int], RowRecord],
    logs_other_class: bool | None = None,
) -> tuple[Parity, np.ndarray]:
    """Return the parity, without suspects, and for each row whether its logged score differs.

    `logged` is [row, column], with NaN where nothing was logged. Monitoring passes the audit's
    `logs_other_class`, so that production cannot swap the classes unnoticed.
    """
    compared = np.flatnonzero(~np.isnan(logged).any(axis=1))
    row_count = len(logged)
    ours = predictions[compared]
    logged = logged[compared]
    if logged.shape[1] > 1:
        if card.class_order:
            logged = logged[:, card.class_order]
        logged = logged[:, -ours.shape[1] :]
    elif card.class_order == [1, 0]:
        # The model's own second class is not the explained one, so production may log either.
        other_class = card.probabilities - ours
        if logs_other_class is None:
            logs_other_class = np.abs(other_class - logged).sum() < np.abs(ours - logged).sum()
        if logs_other_class:
            ours = other_class

    gap = ours - logged
    typical_size = np.abs(ours).mean() if len(ours) else 0
    slack = _PRECISION * np.maximum(np.abs(ours), typical_size)
    decimals, last_digit = _decimals_of(logged)
    differs_if_rounded = np.abs(gap) > last_digit / 2 + slack
    # Cutting off digits moves a score towards zero.
    shortfall = np.where(ours < 0, -gap, gap)
    differs_if_cut_off = (shortfall < -slack) | (shortfall > last_digit + slack)
    differs = min(differs_if_rounded, differs_if_cut_off, key=np.sum).any(axis=1)

    largest_first = np.argsort(-np.abs(gap).max(axis=1) * differs, kind="stable")
    worst = []
    for row in largest_first[: min(differs.sum(), _SHOWN_ROWS)]:
        column = np.abs(gap[row]).argmax()
        name = dict(name_row(compared[row]))
        worst.append(Mismatch(**name, logged=logged[row, column], ours=ours[row, column]))
    is_rounded = (np.abs(gap) > slack).any()
    parity = Parity(
        rows=len(compared),
        differing=differs.sum(),
        decimals=decimals,
        coarse=bool(is_rounded and 10.0**-decimals > np.ptp(ours) / 20),
        worst=worst,
        suspects=[],
        logs_other_class=bool(logs_other_class) if len(compared) else None,
    )
    differs_by_row = np.zeros(row_count, bool)
    differs_by_row[compared] = differs
    return parity, differs_by_row


def _decimals_of(logged: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the usual number of decimals, and the value of each score's last logged digit.

    A score such as 0.25 may be 0.2500 without its zeros, so it counts as having the usual number.
    """
    written = np.zeros(logged.shape, int)
    for places in range(_MOST_DECIMALS):
        written += np.round(logged, places) != logged
    distinct = np.unique(logged, return_index=True)[1]
    usual = int(np.median(written.ravel()[distinct])) if len(logged) else 0
    return usual, 10.0 ** -np.maximum(written, usual)


def find_suspects(data: DataSummary, rows: Rows, differs: np.ndarray) -> list[Suspect]:
    """Return the features with a bin in which the scores differ clearly more often."""
    if differs.all() or not differs.any():
        return []
    overall_share = differs.mean()
    ranked = []
    for position, feature in enumerate(data.columns):
        bins = Bins.learn(feature, rows.distribution(position), 50 if feature.has_levels else 10)
        bin_of_row = bins.of(rows.X[:, position])
        sizes = np.bincount(bin_of_row, minlength=bins.size)
        differing = np.bincount(bin_of_row, differs, bins.size)
        variance = overall_share * (1 - overall_share) * sizes * (1 - sizes / len(rows))
        z = (differing - overall_share * sizes) / np.maximum(np.sqrt(variance), 1e-9)
        z[differing < 5] = 0
        best = int(z.argmax())
        if z[best] > _LEAST_Z:
            suspect = Suspect(
                feature=feature.name,
                text=bins.text(best),
                share=differing[best] / sizes[best],
                elsewhere=(differs.sum() - differing[best]) / (len(rows) - sizes[best]),
            )
            ranked.append((z[best], suspect))
    ranked.sort(key=lambda pair: -pair[0])
    return [suspect for _, suspect in ranked[:_SHOWN_FEATURES]]

"""Finds a column whose equal values mark the rows of one event, such as a night or a customer.

A random split puts such rows on both sides, so that the model can recognise a test row's event in
place of predicting it. This only finds the likeliest column. The overlap check measures whether it
matters. A store or a postcode is no event: it comes again in use, and the model should know it.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from xaudit.data.columns.typed import TypedColumn
from xaudit.data.reading.table import TextTable

# Such as customer, PatientID, booking_no, night or just id.
_NAME_OF_AN_EVENT = re.compile(
    r"(?i)^(id|date|day|night|(customer|cust|client|patient|person|subject|user|member|household|"
    r"family|account|loan|policy|claim|case|order|visit|session|booking|event)"
    r"[\W_]?(id|no|nr|number|key|ref)?)$"
)
_FEWEST_EVENTS = 30
_LEAST_SHARE_IN_EVENTS = 0.2  # of the rows, which must share their value with another row
# The least share of the target's variance that lies between the events, and not within them.
_LEAST_SHARE_IF_NAMED = 0.05
_LEAST_SHARE_OTHERWISE = 0.95


class Events(NamedTuple):
    """The column that marks events."""

    column: str
    event_of_row: np.ndarray  # a number from 0 that the rows of one event share


def find_events(
    table: TextTable,
    inputs: list[TypedColumn],
    excluded: Collection[str | None],
    outcomes: np.ndarray,
    is_used: np.ndarray,
) -> Events | None:
    """Return the column within whose values the outcomes are most alike, or None if none suits.

    `outcomes` is [row, output], and only the rows in the mask `is_used` are looked at. A date, or a
    column that is named like an event, needs little likeness. Any other must nearly fix the
    outcome, and a measured number never counts, since a strong feature does that too.
    """
    features = {typed.feature.name: typed for typed in inputs}
    best = None
    highest_share = 0.0
    for name in dict.fromkeys([*table.columns, *features]):
        typed = features.get(name)
        is_date = typed is not None and typed.feature.kind == "date"
        is_named = bool(_NAME_OF_AN_EVENT.search(name))
        is_number = typed is not None and typed.feature.kind == "numeric"
        if name in excluded or (is_number and not is_named):
            continue
        event_of_row = _event_codes(table, name, typed if is_date else None)
        if event_of_row is None:
            continue
        share = _share_between_events(event_of_row[is_used], outcomes[is_used])
        least_share = _LEAST_SHARE_IF_NAMED if is_date or is_named else _LEAST_SHARE_OTHERWISE
        if share > max(least_share, highest_share):
            best = Events(name, event_of_row)
            highest_share = share
    return best


def _event_codes(table: TextTable, name: str, dates: TypedColumn | None) -> np.ndarray | None:
    """Return a code for each row's value or day. A row without one has a code of its own."""
    if dates is not None:
        is_missing = np.isnan(dates.values)
        days, codes = np.unique(np.floor(dates.values), return_inverse=True)
        code_count = len(days)
    else:
        cells = table.columns[name]
        is_missing = cells.equal_to("")
        codes = cells.codes
        code_count = len(cells.texts)
    if code_count < _FEWEST_EVENTS:
        return None
    return np.where(is_missing, code_count + np.arange(len(codes)), codes)


def _share_between_events(event_of_row: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the intraclass correlation of the outcomes, or 0 if too few rows share an event."""
    sizes = np.bincount(event_of_row)
    is_shared = sizes[event_of_row] > 1
    event_count = np.count_nonzero(sizes > 1)
    if event_count < _FEWEST_EVENTS or is_shared.mean() < _LEAST_SHARE_IN_EVENTS:
        return 0
    squares_within = 0.0
    for outcome in outcomes.T:
        means = np.bincount(event_of_row, outcome) / np.maximum(sizes, 1)
        squares_within += np.sum((outcome - means[event_of_row]) ** 2)
    variance_within = squares_within / (is_shared.sum() - event_count)
    return float(1 - variance_within / (outcomes.var(axis=0).sum() or 1))

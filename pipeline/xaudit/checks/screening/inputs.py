"""Holds one sample's inputs against development's periods, in an audit and in monitoring alike."""

import numpy as np

from xaudit.checks.fairness.groups import column_of
from xaudit.checks.screening import faults
from xaudit.checks.screening.over_time import ColumnOverTime
from xaudit.checks.screening.records import Shift
from xaudit.checks.screening.seasons import Season
from xaudit.checks.screening.stability import ColumnSummary
from xaudit.data.records import DataSummary, Feature
from xaudit.data.rows import Rows


def in_season(
    shift: Shift, feature: Feature, later: ColumnSummary, over_time: ColumnOverTime, season: Season
) -> Shift:
    """Return an input's shift with its precedent in development, and with its cause if broken."""
    precedent = season.precedent(feature, over_time, later.distribution, later.size)
    shift = shift.model_copy(update={"precedent": precedent})
    return faults.with_cause(shift, feature, later, over_time, season)


def times_of(data: DataSummary, rows: Rows) -> np.ndarray | None:
    """Return each row's time in days since 1970, or None if the rows have no dates."""
    if data.date_column not in data.features | data.extras:
        return None
    feature, times = column_of(data, rows, str(data.date_column))
    return times if feature.kind == "date" and not np.isnan(times).all() else None


def span_of_later_test(data: DataSummary, test: Rows) -> tuple[float, float] | None:
    """Return the earliest and the latest time of a test that has seasons of its own, or None.

    A random test has the seasons of the training rows.
    """
    times = times_of(data, test)
    if times is None or data.split_method not in ("time", "given") or "train" not in data.parts:
        return None
    return np.nanmin(times), np.nanmax(times)

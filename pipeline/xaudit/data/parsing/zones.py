"""Handles the time zones of a column of dates.

A time is days since 1970, as shown on a local clock. Its offset is how many days that clock is
ahead of UTC, or NaN if the time was written without a zone. `audited` is the record of how the
audit's file wrote the column, and is None while that file itself is being read.
"""

import numpy as np

from xaudit.core.errors import DataError
from xaudit.data.records import Notation

SEVERAL = "several"
MINUTES_A_DAY = 1440
_MILLISECONDS_A_DAY = 86_400e3


def name_of(offsets: np.ndarray) -> str:
    """Return the column's one offset, such as +01:00, or SEVERAL, or "" if it has no zone."""
    if np.isnan(offsets).all():
        return ""
    if np.isnan(offsets).any():
        return "UTC"  # The times without an offset are taken to be in UTC.
    distinct_minutes = np.unique(np.round(offsets * MINUTES_A_DAY).astype(int))
    if len(distinct_minutes) > 1:
        return SEVERAL
    sign = "-" if distinct_minutes[0] < 0 else "+"
    hours, minutes = divmod(abs(distinct_minutes[0]), 60)
    return f"{sign}{hours:02}:{minutes:02}"


def as_written(times: np.ndarray, offsets: np.ndarray, audited: Notation | None) -> np.ndarray:
    """Return the local times, by which rows are put into periods.

    Warehouses store every time in UTC, so a column that is all in UTC is converted back to the zone
    that the audit's file had.
    """
    zone = audited.zone if audited else None
    all_in_utc = (offsets[~np.isnan(times)] == 0).all()
    if zone and zone != SEVERAL and all_in_utc:
        return _converted(times, "UTC", zone)
    return times


def as_feature(
    times: np.ndarray, offsets: np.ndarray, audited: Notation | None, where: str
) -> np.ndarray:
    """Return the times as a model gets them: in UTC, or unchanged if the audit's had no zone.

    A time without an offset is taken to be in the zone of the audit's file. `where` names the file
    and the column, for an error message.
    """
    zone = audited.zone if audited else None
    audit_had_no_zone = zone == ""  # None, by contrast, means that the audit's zone is not known.
    if audit_had_no_zone or not len(times):
        return times
    utc = times.copy()
    is_shifted = np.abs(offsets) > 0
    if is_shifted.any():
        # Rounding to milliseconds keeps a time equal, whichever file format it came in.
        milliseconds = np.round((times - offsets)[is_shifted] * _MILLISECONDS_A_DAY)
        utc[is_shifted] = milliseconds / _MILLISECONDS_A_DAY
    lacks_offset = np.isnan(offsets) & ~np.isnan(times)
    if zone and lacks_offset.any():
        if zone == SEVERAL:
            raise DataError(
                f"{where}: these times have no zone, and the audit's had several offsets from "
                "UTC. Write them with their offsets."
            )
        utc[lacks_offset] = _converted(times[lacks_offset], zone, "UTC")
    return utc


def _converted(times: np.ndarray, from_zone: str, to_zone: str) -> np.ndarray:
    """Return the times as a clock in another zone shows them.

    Where a clock shows an hour twice, as summer time ends, the first of the two is taken.
    """
    import pandas as pd  # It is slow to load, and few files have zones.

    milliseconds = np.round(times * _MILLISECONDS_A_DAY)
    moments = pd.DatetimeIndex(milliseconds.astype("datetime64[ms]")).tz_localize(
        from_zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
    )
    local = moments.tz_convert(to_zone).tz_localize(None).to_numpy()
    return (local - np.datetime64(0, "ms")) / np.timedelta64(1, "D")

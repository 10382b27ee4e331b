"""Times with a zone. A time is days since 1970, and an offset is days ahead of UTC, or NaN."""

import numpy as np

from xaudit.core.errors import DataError
from xaudit.data.records import Notation

SEVERAL = "several"
_MILLISECONDS_A_DAY = 86_400e3


def name_of(offsets: np.ndarray) -> str:
    """Return the one offset as text such as +01:00, or SEVERAL, or no text if there is none."""
    if np.isnan(offsets).all():
        return ""
    if np.isnan(offsets).any():
        return "UTC"  # The times without an offset are taken to be in UTC.
    minutes = np.unique(np.round(offsets * 1440).astype(int))
    if len(minutes) > 1:
        return SEVERAL
    hours, rest = divmod(abs(minutes[0]), 60)
    return f"{'-' if minutes[0] < 0 else '+'}{hours:02}:{rest:02}"


def as_written(times: np.ndarray, offsets: np.ndarray, audited: Notation | None) -> np.ndarray:
    """Return the time on the clock of the place, which decides a row's period.

    Warehouses store every time in UTC, so such a column goes back to the zone that the audit saw.
    """
    zone = audited.zone if audited else None
    if zone and zone != SEVERAL and (offsets[~np.isnan(times)] == 0).all():
        return _converted(times, "UTC", zone)
    return times


def as_feature(
    times: np.ndarray, offsets: np.ndarray, audited: Notation | None, where: str
) -> np.ndarray:
    """Return the times in UTC, or as written if the audit's had no zone.

    A time without an offset is in the zone that the audit saw. `where` names the file and column.
    """
    zone = audited.zone if audited else None
    if zone == "" or not len(times):
        return times
    utc = times.copy()
    if (shifted := np.abs(offsets) > 0).any():  # Rounding keeps a time equal in every format.
        utc[shifted] = (
            np.round((times - offsets)[shifted] * _MILLISECONDS_A_DAY) / _MILLISECONDS_A_DAY
        )
    lacks_offset = np.isnan(offsets) & ~np.isnan(times)
    if zone and lacks_offset.any():
        if zone == SEVERAL:
            raise DataError(
                f"{where}: these times have no zone, and the audit's had several offsets from "
                "UTC. Write them with their offsets."
            )
        utc[lacks_offset] = _converted(times[lacks_offset], zone, "UTC")
    return utc


def _converted(times: np.ndarray, source: str, target: str) -> np.ndarray:
    import pandas as pd

    ticks = np.round(times * _MILLISECONDS_A_DAY)
    moments = pd.DatetimeIndex(ticks.astype("datetime64[ms]")).tz_localize(
        source, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
    )
    local = moments.tz_convert(target).tz_localize(None).to_numpy()
    return (local - np.datetime64(0, "ms")) / np.timedelta64(1, "D")

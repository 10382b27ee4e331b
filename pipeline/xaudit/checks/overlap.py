"""Overlap: external-test rows that were also trained on."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check, Context, Draft, above, found
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import Screening
from xaudit.config.fields import Share
from xaudit.schema.config import Limits
from xaudit.wording import count, percent


class OverlapLimits(Limits):
    overlap: Share = Field(0.05, description="External-test rows that also occur in training.")


def judge(c: Context, limits: OverlapLimits) -> Iterator[Draft]:
    if (screening := c.find(Screening)) is None or not c.knows_training:
        yield NO_TRAINING_ROWS if screening else NOT_MEASURED
        return
    share, limit, ids = screening.repeated, limits.overlap, screening.shared_ids
    summary = (
        f"{percent(share.value)} of the external test ({count(screening.repeated_rows, 'row')}) "
        f"repeats a training row in every feature; the limit is {percent(limit)}."
    )
    if ids:
        summary = (
            f"The external test shares {count(ids, 'id')} with the training rows; none may be."
        )
        yield found("fail", summary, "ids", value=ids, limit=0)
    else:
        yield found(above(share.value, share.low, limit), summary, "rows", (), share.value, limit)


_WHY = "A test that repeats training rows rewards memory."
OVERLAP = Check("overlap", "Overlap", _WHY, judge, OverlapLimits, (SCREENING,), "screening")

"""Data quality: gaps, new levels, constants, rare classes and rows left out."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.checks.base import Check, Context, Draft, found
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import Screening
from xaudit.config.fields import Share
from xaudit.schema.config import Limits
from xaudit.wording import count, percent


class QualityLimits(Limits):
    missing: Share = Field(0.2, description="Missing values in a feature.")
    rare_class: Share = Field(0.02, description="Least share of a class.")
    unseen: Share = Field(0.05, description="External-test rows with a level new to the model.")
    left_out: Share = Field(0.02, description="Rows left out of the audit.")


def judge(c: Context, limits: QualityLimits) -> Iterator[Draft]:
    data, screening = c.data, c.find(Screening)
    gaps = {
        name: data.features[name].missing / data.rows for name in data.names if name in c.inputs
    }
    unseen = screening.unseen if screening and c.knows_training else {}
    for kind, shares, limit, what in (
        ("missing", gaps, limits.missing, "Values are missing in"),
        ("unseen", unseen, limits.unseen, "The external test has levels that training lacks in"),
    ):
        if names := sorted((n for n in shares if shares[n] > limit), key=lambda n: -shares[n]):
            summary = (
                f"{what} {c.named(names)}: {'up to ' * (len(names) > 1)}"
                f"{percent(shares[names[0]])} of rows, limit {percent(limit)}."
            )
            yield found("warn", summary, kind, names, shares[names[0]], limit)
    if (
        screening
        and "train" in data.parts
        and (constant := [n for n in screening.constant if n in c.inputs])
    ):
        yield found(
            "warn", f"Training has one value only in {c.named(constant)}.", "constant", constant
        )
    by_class = [
        sum(rows) for rows in zip(*(p.class_rows for p in data.parts.values() if p.class_rows))
    ]
    if by_class and (share := min(by_class) / data.rows) < limits.rare_class:
        summary = (
            f"The class {data.classes[by_class.index(min(by_class))]} has only {percent(share)} of "
            f"the rows; the limit is {percent(limits.rare_class)}."
        )
        yield found("warn", summary, "rare_class", value=share, limit=limits.rare_class)
    lost = sum(len(entry.lines) for entry in data.left_out)
    if (share := lost / (lost + data.rows)) > limits.left_out:
        summary = (
            f"The audit left out {count(lost, 'row')} ({percent(share)}); the limit is "
            f"{percent(limits.left_out)}."
        )
        yield found("warn", summary, "left_out", value=share, limit=limits.left_out)
    yield found("pass", "Missing values, classes, levels and rows left out are within limits.")


_WHY = "The model has little to go on there."
DATA_QUALITY = Check(
    "data_quality", "Data quality", _WHY, judge, QualityLimits, (SCREENING,), "data"
)

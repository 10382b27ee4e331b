"""Judges an input whose feed looks broken. `screening/faults.py` has found how it looks so."""

from xaudit.analysis.schema.findings import Finding
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.drift.records import REPAIR_THE_FEED
from xaudit.checks.screening.faults import FAILING_FACTOR
from xaudit.checks.screening.records import Shift
from xaudit.core.wording import number, percent
from xaudit.data.records import DataSummary

# An input fails once it has lost this share of the values that development's worst period had left.
FAILING_LOSS = 0.5
_CALENDAR_FACTOR = 50  # No counter of days grows by this much in the life of a model.


def is_broken(data: DataSummary, name: str, shift: Shift) -> bool:
    """Return whether an input's shift looks like a fault in its feed.

    A calendar feature grows by design, and one such as the month is constant within a period. So it
    is broken only by missing values, or by a factor that no passing of time explains.
    """
    if name not in data.calendar or shift.size is None:
        return bool(shift.cause)
    if shift.cause == "unit":
        return not 1 / _CALENDAR_FACTOR < shift.size.value < _CALENDAR_FACTOR
    return shift.cause in ("empty", "gaps")


def judge(context: CheckContext, name: str, shift: Shift, kind: str) -> Finding:
    """Return the warning or the failure on a broken input."""
    size = shift.size
    allowed = shift.allowed
    assert size is not None and allowed is not None
    label = context.label_of(name)
    advice = REPAIR_THE_FEED.replace("{features}", label)
    # A period's sentence opens with the period's name, so it need not say where.
    where = "" if context.is_period else " in the test set"
    if shift.cause == "unit":
        summary = (
            f"{label} is about {number(size.value, 2)} times what it was in development, as if its "
            f"unit had changed. The limit is {_times(allowed)}."
        )
        if size.value > 1:
            bound = Bound(allowed, ideal=1, fails_at=max(allowed, FAILING_FACTOR))
        else:
            bound = Bound(allowed, direction=-1, ideal=1, fails_at=min(allowed, 1 / FAILING_FACTOR))
        finding = bound.judge(size, summary, kind, [name])
        quantity = "Typical value, as a multiple of development's"
        return finding.with_chart(quantity, label).with_advice(advice)

    is_total = size.value == 1
    if shift.cause == "empty":
        summary = f"{label} is empty{where}."
    elif shift.cause == "gaps":
        summary = (
            f"{label} is missing far more often{where} than in development. It is missing in "
            f"{percent(size.value)} of the rows, and the limit is {percent(allowed)}."
        )
    elif is_total:
        summary = f"{label} has collapsed to one value{where}."
    else:
        summary = (
            f"{label} is stuck at one value in {percent(size.value)} of the rows{where}. The "
            f"limit is {percent(allowed)}."
        )
    fails_at = allowed if is_total else allowed + FAILING_LOSS * (1 - allowed)
    finding = Bound(allowed, fails_at=fails_at).judge(size, summary, kind, [name])
    quantity = "Rows with the same value" if shift.cause == "constant" else "Missing values"
    return finding.with_percent_chart(quantity, label).with_advice(advice)


def _times(factor: float) -> str:
    return f"{number(factor, 2)} times"

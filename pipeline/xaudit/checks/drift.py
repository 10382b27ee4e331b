"""Drift: features or scores that differ between training and the external test."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.checks.base import NO_TRAINING_ROWS, NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.screening import SCREENING
from xaudit.checks.screening.records import Screening, Shift
from xaudit.checks.weak_segment import SEGMENTS
from xaudit.checks.weak_segment.records import Segments
from xaudit.config.fields import Positive
from xaudit.report.blocks import Block, Table, Text
from xaudit.report.page import Page
from xaudit.schema.config import Limits
from xaudit.wording import listing, number

_SHOWN = 8


class DriftLimits(Limits):
    drift: Positive = Field(0.1, description="Population stability index that warns.")
    drift_fail: Positive = Field(0.25, description="Population stability index that fails.")


def judge(c: Context, limits: DriftLimits) -> Iterator[Draft]:
    if (screening := c.find(Screening)) is None or not (
        c.knows_training or c.data.split_method == "given"
    ):
        yield NO_TRAINING_ROWS if screening else NOT_MEASURED
        return
    shifts = {name: shift for name, shift in screening.drift.items() if name in c.inputs}
    moved = sorted(
        (name for name in shifts if _beyond_noise(shifts[name]) > limits.drift),
        key=lambda name: -shifts[name].psi,
    )
    score = segments.score_drift if (segments := c.find(Segments)) else None
    worst = [shifts[name] for name in moved]
    score_moved = score is not None and _beyond_noise(score) > limits.drift
    if score and score_moved:
        worst.append(score)
    if worst:
        fails = max(map(_beyond_noise, worst)) > limits.drift_fail
        limit, psi = limits.drift_fail if fails else limits.drift, max(s.psi for s in worst)
        what = listing(filter(None, [c.named(moved), "the model's score" * score_moved]), "and in")
        summary = (
            f"The external test differs from the training rows in {what}: stability index up to "
            f"{number(psi)}, limit {limit:g}."
        )
        yield found("fail" if fails else "warn", summary, "", moved, psi, limit)
    psi = max((shift.psi for shift in [*shifts.values(), *filter(None, [score])]), default=0)
    summary = f"The largest stability index is {number(psi)}"
    if psi > limits.drift:
        yield found("too_little_data", f"{summary}, which sampling alone may account for.")
    yield found("pass", f"{summary}.", value=psi, limit=limits.drift)


def _beyond_noise(shift: Shift) -> float:
    return shift.psi - shift.noise if shift.psi > shift.noise_ceiling else 0


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.absent("screening")
    if "train" not in page.data.parts:
        yield Text("Every row is tested, so there are no earlier ones to compare with.", "note")
    elif found := page.find(Screening):
        shifts = [(page.label(name), shift) for name, shift in found.drift.items()]
        shifts = sorted(shifts, key=lambda entry: -entry[1].psi)[:_SHOWN]
        if segments := page.find(Segments):
            shifts.insert(0, ("The model's score", segments.score_drift))
        yield Text(
            "The population stability index compares the external test with the earlier parts, "
            "in up to ten bins; 0 is no change."
        )
        rows = [(name, f"{shift.psi:.3f}", f"{shift.noise_ceiling:.3f}") for name, shift in shifts]
        yield Table(("Largest shifts", "Stability index", "Sampling alone rarely exceeds"), rows, 1)


_WHY, _MEASURED = "The model is used on data unlike what it learned from.", (SCREENING, SEGMENTS)
DRIFT = Check(
    "drift", "Drift", _WHY, judge, DriftLimits, _MEASURED, "drift", shown=("Drift", _blocks)
)

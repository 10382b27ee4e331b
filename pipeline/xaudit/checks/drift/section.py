"""The shifts of the inputs and of the score in the report."""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Figure, Key, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart
from xaudit.analysis.display.colours import BLUE, GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.checks.drift.records import ScoreDrift, ShiftEffects
from xaudit.checks.screening.records import Screening
from xaudit.core.wording import number

_MOST_BARS = 6
_MOST_DETAILED = 3
_BOX_WIDTH = 0.36


def blocks(page: Page) -> Iterator[Block]:
    """Yield the figure of the shifts, or why there is none."""
    for stage in ("screening", "score_drift", "shifts"):
        yield from page.why_absent(stage)
    if "train" not in page.data.parts:
        yield Text("Every row is tested, so there are no earlier ones to compare with.", "note")
    elif screening := page.find(Screening):
        yield _figure(page, screening)


def _figure(page: Page, screening: Screening) -> Figure:
    """Return the largest shifts, and the first few that are raised bin by bin."""
    raised = [
        name
        for finding in page.model.findings
        if finding.check == "drift" and finding.raised
        for name in finding.features
    ]
    detailed = [name for name in raised if name not in page.data.calendar][:_MOST_DETAILED]
    details = [
        shares_chart(page.label(name), screening.drift[name].shares)
        for name in detailed
        if screening.drift[name].shares
    ]
    caption = (
        "The population stability index compares the external test with the earlier parts; 0 is "
        "no change."
    )
    if (effects := page.find(ShiftEffects)) and detailed:
        moves = (f"{page.label(name)} {number(effects.moves[name], 2)}" for name in detailed)
        caption += f" Undoing a shift moves predictions, in their SDs, by: {', '.join(moves)}."
    keys = [Key("earlier", GREY, "box"), Key("external test", BLUE, "box")] if details else []
    return Figure([_largest_shifts(page, screening, raised), *details], caption, keys)


def _largest_shifts(page: Page, screening: Screening, raised: list[str]) -> Chart:
    """Return bars for the score, the inputs that are raised, and the largest other shifts."""
    drift = screening.drift
    names = sorted(drift, key=lambda name: (name not in raised, -drift[name].psi))[:_MOST_BARS]
    labels = [page.label(name) for name in names]
    shifts = [drift[name] for name in names]
    if (score := page.find(ScoreDrift)) and not score.memorised:
        labels.insert(0, "The model's score")
        shifts.insert(0, score.shift)
    values = [shift.psi for shift in shifts]
    intervals = [(shift.estimate.low, shift.estimate.high) for shift in shifts]
    return bars("The largest shifts", labels, values, "Stability index", intervals)


def shares_chart(name: str, shares: dict[str, tuple[float, float]]) -> Chart:
    """Return a pair of boxes for each bin: its share of the earlier rows, and of the later."""
    earlier = []
    later = []
    for position, (share_then, share_now) in enumerate(shares.values()):
        earlier.append((position - _BOX_WIDTH, float(position), 0.0, share_then))
        later.append((float(position), position + _BOX_WIDTH, 0.0, share_now))
    marks = [Boxes(earlier, GREY), Boxes(later, BLUE)]
    levels = Axis(kind="levels", levels=list(shares))
    return Chart(f"Shares of rows by {name}", levels, Axis("Share of rows"), marks, title=name)

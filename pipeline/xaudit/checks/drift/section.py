"""The report's section on drift: how the external test differs from the earlier rows.

The change in the distribution of one input, or of the score, is called a *shift*.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Figure, Key, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart
from xaudit.analysis.display.colours import BLUE, GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.checks.drift.records import ScoreDrift, ShiftEffects
from xaudit.checks.screening.records import Screening
from xaudit.core.wording import interval, number

_MOST_BARS = 6
_MOST_DETAILED_INPUTS = 3
_BOX_WIDTH = 0.36  # Neighbouring bins are 1 apart.


def blocks(page: Page) -> Iterator[Block]:
    """Yield the figure of the shifts, or why there is none."""
    for stage in ("screening", "score_drift", "shifts"):
        yield from page.why_absent(stage)
    if "train" not in page.data.parts:
        yield Text("Every row is tested, so there are no earlier ones to compare with.", "note")
    elif screening := page.find(Screening):
        score_drift = page.find(ScoreDrift)
        if score_drift and not score_drift.memorised:
            index = interval(score_drift.shift.estimate, 2)
            yield Text(f"The stability index of the model's score is {index}.")
        yield _figure(page, screening)


def _figure(page: Page, screening: Screening) -> Figure:
    """Return a figure of the largest shifts, with the first few flagged inputs bin by bin."""
    flagged = _flagged_inputs(page)
    # Calendar features, such as the month, shift by design, so their bins are of no interest.
    detailed = [name for name in flagged if name not in page.data.calendar]
    detailed = detailed[:_MOST_DETAILED_INPUTS]
    bin_charts = [
        shares_chart(page.label(name), screening.drift[name].shares)
        for name in detailed
        if screening.drift[name].shares
    ]
    caption = (
        "The population stability index compares the external test with the earlier parts; 0 is "
        "no change."
    )
    effects = page.find(ShiftEffects)
    if effects and detailed:
        moves = [f"{page.label(name)} {number(effects.moves[name], 2)}" for name in detailed]
        caption += f" Undoing a shift moves predictions, in their SDs, by: {', '.join(moves)}."
    keys = [Key("earlier", GREY, "box"), Key("external test", BLUE, "box")] if bin_charts else []
    return Figure([_largest_shifts(page, screening, flagged), *bin_charts], caption, keys)


def _flagged_inputs(page: Page) -> list[str]:
    """Return the inputs that the drift check's warnings and failures name, the worst first."""
    names = []
    for finding in page.model.findings:
        if finding.check == "drift" and finding.raised:
            names += finding.features
    return names


def _largest_shifts(page: Page, screening: Screening, flagged: list[str]) -> Chart:
    """Return bars for the score, then for the `flagged` inputs, then for the largest others."""
    shift_of = screening.drift
    ranked = sorted(shift_of, key=lambda name: (name not in flagged, -shift_of[name].psi))
    names = ranked[:_MOST_BARS]
    labels = [page.label(name) for name in names]
    shifts = [shift_of[name] for name in names]
    score_drift = page.find(ScoreDrift)
    if score_drift and not score_drift.memorised:
        labels.insert(0, "The model's score")
        shifts.insert(0, score_drift.shift)
    indices = [shift.psi for shift in shifts]
    intervals = [(shift.estimate.low, shift.estimate.high) for shift in shifts]
    return bars("The largest shifts", labels, indices, "Stability index", intervals)


def shares_chart(label: str, shares: dict[str, tuple[float, float]]) -> Chart:
    """Return a chart of one input's distribution, with a pair of boxes for each bin.

    `shares` has, by the bin's name, its share of the earlier rows and its share of the later ones.
    """
    earlier_boxes = []
    later_boxes = []
    for position, (earlier_share, later_share) in enumerate(shares.values()):
        centre = float(position)
        # A box is given by its left, right, bottom and top.
        earlier_boxes.append((centre - _BOX_WIDTH, centre, 0.0, earlier_share))
        later_boxes.append((centre, centre + _BOX_WIDTH, 0.0, later_share))
    marks = [Boxes(earlier_boxes, GREY), Boxes(later_boxes, BLUE)]
    bins = Axis(kind="levels", levels=list(shares))
    return Chart(f"Shares of rows by {label}", bins, Axis("Share of rows"), marks, title=label)

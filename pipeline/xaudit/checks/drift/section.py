"""The report's section on drift: how the test set differs from the earlier rows.

The change in the distribution of one input, or of the score, is called a *shift*.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Figure, Key, Text
from xaudit.analysis.display.chart import Axis, Boxes, Chart
from xaudit.analysis.display.colours import BLUE, GREY
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.findings import Finding
from xaudit.checks import limit_chart
from xaudit.checks.drift.records import (
    INDEX_AXIS,
    SCORE_LABEL,
    DriftLimits,
    ScoreDrift,
    ShiftEffects,
)
from xaudit.checks.screening.records import Screening
from xaudit.core.wording import interval, listing, number

_MOST_BARS = 6
_MOST_DETAILED_INPUTS = 3
_BOX_WIDTH = 0.36  # Neighbouring bins are 1 apart.


def blocks(page: Page) -> Iterator[Block]:
    """Yield each finding's shifts against their limits and then the other shifts, or why not."""
    for stage in ("screening", "score_drift", "shifts"):
        yield from page.why_absent(stage)
    if "train" not in page.data.parts:
        yield Text("Every row is tested, so there are no earlier ones to compare with.", "note")
        return
    screening = page.find(Screening)
    if screening is None:
        return
    yield from limit_chart.figures(page, "drift")
    findings = [
        finding for finding in page.model.findings if finding.check == "drift" and finding.raised
    ]
    yield from _distributions(page, screening, findings)
    yield from _other_shifts(page, screening, findings)
    note = (
        "The population stability index is 0 if the test set is distributed like the earlier rows."
    )
    if any(shift.precedent for shift in screening.drift.values()):
        note += (
            " Each input is compared with the most similar of the earlier periods. Its limit is "
            "higher the more those periods differed from each other."
        )
    yield Text(note, "note")


def _distributions(page: Page, screening: Screening, findings: list[Finding]) -> Iterator[Figure]:
    """Yield a figure that shows the first few inputs of these findings bin by bin."""
    # Calendar features, such as the month, shift by design, so their bins are of no interest.
    names = [
        name
        for finding in findings
        for name in finding.features
        if name not in page.data.calendar and screening.drift[name].shares
    ]
    names = names[:_MOST_DETAILED_INPUTS]
    if not names:
        return
    caption = f"These are the values of {page.labels(names)} whose shares of the rows moved most."
    effects = page.find(ShiftEffects)
    moves = effects.moves if effects else {}
    sizes = [f"{number(moves[name], 2)} for {page.label(name)}" for name in names if name in moves]
    if sizes:
        caption += f" In standard deviations, the shift moves the predictions by {listing(sizes)}."
    charts = [shares_chart(page.label(name), screening.drift[name].shares) for name in names]
    yield Figure(charts, caption, [Key("earlier rows", GREY, "box"), Key("test set", BLUE, "box")])


def _other_shifts(page: Page, screening: Screening, findings: list[Finding]) -> Iterator[Figure]:
    """Yield a figure of the score and the most shifted inputs that these findings do not show."""
    limits = page.config.checks.limits.narrowed_to(DriftLimits)
    inputs = set(page.model.input_features)
    inputs -= {name for finding in findings for name in finding.features}
    readings = [
        limits.reading_of(page.label(name), shift)
        for name, shift in screening.drift.items()
        if name in inputs
    ]
    readings.sort(key=lambda reading: -reading.estimate.value / reading.limit)
    readings = readings[:_MOST_BARS]
    sentences = []
    shown = {reading.subject for finding in findings for reading in finding.readings}
    score_drift = page.find(ScoreDrift)
    if score_drift and not score_drift.memorised and SCORE_LABEL not in shown:
        index = interval(score_drift.shift.judged, 2)
        sentences.append(f"The stability index of the model's score is {index}.")
        readings.insert(0, limits.reading_of(SCORE_LABEL, score_drift.shift))
    if not readings:
        return
    if inputs:
        others = "other inputs" if findings else "inputs"
        sentences.append(f"The chart shows the {others} that come nearest to their limits.")
    if any(reading.estimate.value > reading.limit for reading in readings):
        sentences.append(
            "A shift past its limit has no finding of its own if chance, the season or a broken "
            "input may explain it."
        )
    chart = limit_chart.chart("The largest shifts", INDEX_AXIS, readings)
    yield Figure([chart], " ".join(sentences), [limit_chart.LIMIT_KEY])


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

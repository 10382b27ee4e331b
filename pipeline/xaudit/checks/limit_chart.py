"""Draws findings against their limits, from the readings that each finding carries.

A judge words a finding and fills its readings in one step, so the chart and the summary agree.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from xaudit.analysis.display.blocks import Figure, Key
from xaudit.analysis.display.chart import Chart, Guide, Line, join_lines
from xaudit.analysis.display.colours import ORANGE
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.findings import Finding, Reading

LIMIT_KEY = Key("limit", ORANGE, "dashes")
# This is the caption where the summary already stands at the top of the section.
HOW_TO_READ = "The dashed line is the limit, and the thin line on a bar is its 95% interval."
_HEIGHT = 80  # A chart with many bars grows beyond this.
MOST_BARS = 12
_HALF_LENGTH_OF_LIMIT = 0.48  # Neighbouring bars are 1 apart.
_MOST_SUMMARIES_IN_CAPTION = 2
_MOST_FEATURES_IN_LABEL = 2


def figures(page: Page, check: str, kinds: Collection[str] = ("",)) -> Iterator[Figure]:
    """Yield a figure for each of a check's warnings and failures that is of one of these kinds."""
    for finding in page.model.findings:
        is_drawable = finding.value is not None and finding.limit is not None
        if finding.check == check and finding.raised and finding.kind in kinds and is_drawable:
            yield figure(page, [finding])


def figure(page: Page, findings: Sequence[Finding]) -> Figure:
    """Return the figure of findings that measure one quantity, and have a value and a limit."""
    readings = [reading for finding in findings for reading in _readings_of(page, finding)]
    quantity = findings[0].quantity or "Measured value"
    caption = " ".join(finding.summary for finding in findings[:_MOST_SUMMARIES_IN_CAPTION])
    return Figure([chart(findings[0].summary, quantity, readings)], caption, [LIMIT_KEY])


def chart(alt: str, quantity: str, readings: Sequence[Reading]) -> Chart:
    """Return a bar for each reading, with its limit as a dashed line."""
    shown = readings[:MOST_BARS]
    limits = [reading.limit for reading in shown]
    drawn = bars(
        alt,
        [reading.subject for reading in shown],
        [reading.estimate.value for reading in shown],
        quantity,
        [(reading.estimate.low, reading.estimate.high) for reading in shown],
        limit=max(limits, key=abs),  # The axis then has room for every limit.
    )
    marks = list(drawn.marks)
    if len(set(limits)) > 1:  # Each bar gets a short line of its own, in place of the long one.
        marks = [mark for mark in marks if not (isinstance(mark, Guide) and mark.dashed)]
        across = [
            (position - _HALF_LENGTH_OF_LIMIT, position + _HALF_LENGTH_OF_LIMIT)
            for position in range(len(shown))
        ]
        x, y = join_lines(across, [(limit, limit) for limit in limits])
        marks.append(Line(x, y, ORANGE, dashed=True))
    return replace(drawn, marks=marks, height=_HEIGHT)


def _readings_of(page: Page, finding: Finding) -> list[Reading]:
    """Return a finding's readings. One that has none gets a bar for its stored value."""
    subject = page.labels(finding.features, _MOST_FEATURES_IN_LABEL) or "This model"
    return finding.readings or finding.with_chart("", subject).readings

"""The report's section on segments: parts of the rows on which the model may do badly.

Each candidate segment is found on one part of the rows. It is *confirmed* if it shows the same
weakness on held-out rows.
"""

import math
from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks import limit_chart
from xaudit.checks.weak_segment.records import FixedSegments, Segments
from xaudit.checks.weak_segment.words import scale_of
from xaudit.core.wording import count, interval, number, percent, unless_negligible
from xaudit.metrics.catalog import metric_title

_NOTE_ON_ERRORS = (
    "A segment is weak if Predicted and Observed differ, or if another model does better there. A "
    "large error alone is no weakness, since some rows are harder to predict. The candidates were "
    "picked for looking weak, so one is confirmed only if other rows clearly show the same."
)


def blocks(page: Page) -> Iterator[Block]:
    """Yield the chart of the search's finding, the named segments, and the search's candidates."""
    yield from limit_chart.figures(page, "weak_segment")
    yield from page.why_absent("named_segments")
    if named := page.find_as_judged(FixedSegments, "weak_segment"):
        yield table_of_named(page, named.segments)
    yield from _searched(page)
    if page.find_as_judged(Segments, "weak_segment") is not page.find(Segments):
        yield Text(page.further_rows_in_words(), "note")


def table_of_named(page: Page, segments: list[FixedSegment]) -> Table:
    """Return a table of each named segment's rows, predictions, outcomes and ranking."""
    data = page.data
    metric = metric_title(data.rules.headline[0])
    bias_heading = "Bias (percentage points)" if data.classes else "Bias"
    head = ("Segment", "Rows", "Predicted", "Observed", bias_heading, metric)
    as_text = percent if data.classes else number
    rows = []
    for segment in segments:
        name = segment.in_words(page.label)
        if len(data.outputs) > 1:
            name += f": {page.class_name(data.outputs[segment.output])}"
        figures = ["", "", "too few rows", ""]
        if segment.bias:
            means = [as_text(segment.predicted), as_text(segment.observed)]
            score = interval(segment.lead.metric) if segment.lead else ""
            figures = [*means, _bias_cell(page, segment), score]
        rows.append([name, f"{segment.rows:,}", *figures])
    caption = (
        "The named segments. The bias is observed minus predicted, once the model's overall "
        "calibration is corrected."
    )
    return Table(head, rows, figures_from=1, caption=caption)


def _bias_cell(page: Page, segment: FixedSegment) -> str:
    """Return a named segment's bias with its interval, in the unit of the predictions."""
    scale = scale_of(segment) * (100 if page.data.classes else 1)
    if segment.bias is None or math.isnan(scale):
        return "0"
    return interval(segment.bias.transformed(lambda bias: scale * bias), 2)


def _searched(page: Page) -> Iterator[Block]:
    """Yield what the search has found, and a table of its candidates."""
    yield from page.why_absent("segments")
    searches = [
        finding
        for finding in page.model.findings
        if finding.check == "weak_segment" and not finding.kind
    ]
    segments = page.find_as_judged(Segments, "weak_segment")
    if searches and not searches[0].on_all_rows:  # Only a named segment may have used all rows.
        segments = page.find(Segments)
    if segments is None:
        return
    text = f"The search covered {count(segments.searched, 'segment')}."
    if any(segment.weakness and segment.weakness.confirmed for segment in segments.worst):
        text += (
            " A candidate is confirmed if further rows show the same weakness. Of those whose "
            "weakness is also past the limit, only the surest raises a finding."
        )
    elif any(segment.weakness for segment in segments.worst):
        text += " No candidate's weakness was confirmed on further rows."
    yield Text(text)
    if segments.worst:
        yield Fold("The candidates", [_table(page, segments), Text(_NOTE_ON_ERRORS, "note")])


def _table(page: Page, segments: Segments) -> Table:
    """Return a table of each candidate's rows, predictions, outcomes and error."""
    data = page.data
    as_text = percent if data.classes else number
    error_headings = (metric_title(segments.metric), "Ratio to that of all rows")
    head = ("Segment", "Confirmed", "Rows", "Predicted", "Observed", *error_headings)
    rows = []
    for segment in segments.worst:
        name = segment.in_words(page.label)
        confirmed = ""
        means = ["", ""]
        if weakness := segment.weakness:  # The first runs of format 1 have none.
            confirmed = "yes" if weakness.confirmed else "no"
            means = [as_text(weakness.predicted), as_text(weakness.observed)]
            if len(data.outputs) > 1:
                name += f": {page.class_name(data.outputs[weakness.output])}"
        error = unless_negligible(segment.error, segments.error)
        errors = [number(error), interval(segment.ratio) if error else "0"]
        rows.append([name, confirmed, f"{segment.rows:,}", *means, *errors])
    return Table(head, rows, figures_from=2)

"""The report's section on segments: parts of the rows on which the model may do badly.

Each candidate segment is found on one part of the rows. It is *confirmed* if it shows the same
weakness on held-out rows.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Figure, Fold, Table, Text
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks.weak_segment.records import FixedSegments, Segments, unit_of_bias
from xaudit.core.wording import count, interval, number, percent
from xaudit.metrics.catalog import metric_title


def blocks(page: Page) -> Iterator[Block]:
    """Yield the segments that the user names, and then those that the search has found."""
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
    head = ("Segment", "Rows", "Predicted", "Observed", f"Bias ({unit_of_bias(data)})", metric)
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
            figures = [*means, interval(segment.bias, 2), score]
        rows.append([name, f"{segment.rows:,}", *figures])
    caption = "The named segments. A bias is what a wrong overall level or slope does not explain."
    return Table(head, rows, figures_from=1, caption=caption)


def _searched(page: Page) -> Iterator[Block]:
    """Yield a chart of the confirmed segments, and a table of all the candidates."""
    yield from page.why_absent("segments")
    segments = page.find_as_judged(Segments, "weak_segment")
    if segments is None:
        return
    text = f"The search covered {count(segments.searched, 'segment')}."
    if chart := _confirmed_weaknesses(page, segments):
        yield Figure([chart], f"{text} These stood out again on rows that did not pick them.")
        yield Fold("Their rows and errors", [_table(page, segments)])
        return
    if any(segment.weakness for segment in segments.worst):
        text += " No segment stood out again on rows that did not pick it."
    yield Text(text)
    if segments.worst:
        yield Fold("The nearest candidates", [_table(page, segments)])


def _confirmed_weaknesses(page: Page, segments: Segments) -> Chart | None:
    """Return a bar for the size of each confirmed weakness, or None if none is confirmed."""
    names = []
    sizes = []
    for segment in segments.worst:
        if segment.weakness and segment.weakness.confirmed:
            names.append(segment.in_words(page.label))
            sizes.append(segment.weakness.size)
    if not names:
        return None
    values = [size.value for size in sizes]
    intervals = [(size.low, size.high) for size in sizes]
    axis_label = f"Bias ({unit_of_bias(page.data)}), or error saved"
    return bars("The weakest segments", names, values, axis_label, intervals)


def _table(page: Page, segments: Segments) -> Table:
    """Return a table of each candidate's rows and error."""
    head = ("Segment", "Rows", metric_title(segments.metric), "Times the whole")
    rows = [
        (
            segment.in_words(page.label),
            f"{segment.rows:,}",
            number(segment.error),
            interval(segment.ratio),
        )
        for segment in segments.worst
    ]
    return Table(head, rows, figures_from=1)

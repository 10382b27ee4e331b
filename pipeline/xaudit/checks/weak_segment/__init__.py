"""Weak segment: a level or quartile of one feature in which the model errs far more."""

from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import Subject
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.weak_segment.records import Segments
from xaudit.config.fields import Positive
from xaudit.metrics.catalog import metric_title
from xaudit.report.blocks import Block, Table, Text
from xaudit.report.page import Page
from xaudit.schema.config import Limits
from xaudit.wording import count, interval, number, percent


class SegmentLimits(Limits):
    weak_segment: Positive = Field(0.2, description="A segment's error above the whole's.")


def _measure(subject: Subject) -> Segments:
    from xaudit.checks.weak_segment.measure import search

    return search(subject.data, *subject.scored, subject.threshold)


def judge(c: Context, limits: SegmentLimits) -> Iterator[Draft]:
    segments, limit = c.find(Segments), limits.weak_segment
    if segments is None:
        yield NOT_MEASURED
    elif not segments.error:
        yield found("pass", "The model makes no error on the external test.")
    else:
        searched = count(segments.searched, "segment")
        weak = [segment for segment in segments.worst if segment.ratio.low - 1 > limit]
        if weak:
            worst = weak[0]
            summary = (
                f"Where {c.named([worst.feature])} is {worst.text} ({count(worst.rows, 'row')}), "
                f"the error is {percent(worst.ratio.value - 1)} above the whole's; the limit is "
                f"{percent(limit)}."
            )
            features = dict.fromkeys(segment.feature for segment in weak)
            yield found("warn", summary, "", features, worst.ratio.value - 1, limit)
        if segments.searched < len(c.data.features):
            summary = f"The external test has {searched} large enough to judge."
            yield found("too_little_data", summary, "small")
        summary = f"Of {searched}, none is clearly over {percent(limit)} worse than the whole."
        yield found("pass", summary, limit=limit)


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.absent("segments")
    if found := page.find(Segments):
        metric = metric_title(found.metric)
        yield Text(
            f"The search covered {count(found.searched, 'segment')}, each one level or quartile "
            f"of one feature. {metric} on the whole test is {number(found.error)}. The intervals "
            "allow for the size of the search."
        )
        rows = [
            (
                f"{page.label(s.feature)}: {s.text}",
                f"{s.rows:,}",
                number(s.error),
                interval(s.ratio),
            )
            for s in found.worst
        ]
        if rows:
            yield Table(("Most surely weak", "Rows", metric, "Times the whole"), rows, 1)


SEGMENTS = Analysis("segments", Segments, _measure)
WEAK_SEGMENT = Check(
    "weak_segment",
    "Weak segment",
    "The overall score does not hold for these rows.",
    judge,
    SegmentLimits,
    (SEGMENTS,),
    "segments",
    shown=("Segments", _blocks),
)

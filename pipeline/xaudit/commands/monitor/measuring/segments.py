"""Measures a period's segments: those that the user names, and those that development has."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks.development import Development
from xaudit.checks.weak_segment import fixed
from xaudit.checks.weak_segment.named import columns_of
from xaudit.commands.monitor.audited import AuditedModel
from xaudit.commands.monitor.reading.gathering import GatheredRows
from xaudit.commands.monitor.reading.period_rows import PeriodRows
from xaudit.commands.monitor.reading.row_values import RowValues
from xaudit.data.summaries.bins import MIN_ROWS


class SegmentMeasurer:
    """Measures the segments of each period of one monitoring run."""

    def __init__(
        self, audit: AuditedModel, gathered: GatheredRows, development: Development
    ) -> None:
        self._audit = audit
        self._gathered = gathered
        self._development = development
        self._named_columns = [
            name for name in columns_of(audit.named_segments) if name in audit.columns
        ]
        self._inputs = [
            name
            for name in gathered.job.inputs
            if name in development.segment_cuts and name not in audit.named_segments
        ]

    @property
    def columns(self) -> list[str]:
        """Return the columns whose true values the segments need."""
        return [*self._named_columns, *self._inputs]

    def named(self, period: PeriodRows) -> Iterator[FixedSegment]:
        """Yield the named segments, measured on all the labelled rows."""
        if not self._named_columns:
            return
        values = period.with_true_values(self._named_columns).values
        values = values.take(values.is_labelled)
        measurer = self._measurer_of(values)
        if measurer is None:
            return
        columns = {
            name: (self._gathered.columns[name], values.columns[name])
            for name in self._named_columns
            if name in values.columns
        }
        cuts = self._development.segment_cuts
        for division in fixed.named_divisions(self._audit.named_segments, columns, cuts):
            yield from measurer.measure(division)

    def of_inputs(self, period: PeriodRows) -> Iterator[FixedSegment]:
        """Yield each input's levels or quarters, measured on the labelled rows of the sample."""
        period = period.with_true_values(self._inputs)
        sampled = period.values.outcomes_only().take(period.sample.positions)
        is_labelled = sampled.is_labelled
        measurer = self._measurer_of(sampled.take(is_labelled)) if self._inputs else None
        if measurer is None:
            return
        for name in self._inputs:
            column = period.sample.X[is_labelled, self._audit.data.names.index(name)]
            cuts = self._development.segment_cuts[name]
            yield from measurer.measure(fixed.by_cuts(self._gathered.columns[name], column, cuts))

    def _measurer_of(self, labelled: RowValues) -> fixed.FixedSegmentMeasurer | None:
        """Return the measurer of some labelled rows, or None if they are too few or all alike."""
        scored = labelled.labelled() if len(labelled) >= MIN_ROWS else None
        if scored is None or np.ptp(scored.rows.y) == 0:
            return None
        audit = self._audit
        bands = self._development.bands
        return fixed.FixedSegmentMeasurer(audit.data, scored, bands, audit.setup.seed)

"""What an audit keeps of development, for monitoring to hold each period against.

Development is all the audited rows. The record has sums by slice of time and by segment, and no
row. What it says about outcomes comes only from *honest* predictions, made without knowledge of the
row: those for the test set, and those of any refits.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.periods import Lead
from xaudit.analysis.schema.segments import FixedSegment
from xaudit.checks.decay.development import measure_lead
from xaudit.checks.decay.lead import ScoreBands
from xaudit.checks.drift.score import is_memorised, scores_over_time
from xaudit.checks.screening.inputs import times_of
from xaudit.checks.screening.over_time import MOST_SUMMED_ROWS, ColumnOverTime, InputsOverTime
from xaudit.checks.screening.seasons import Season
from xaudit.checks.weak_segment import fixed
from xaudit.checks.weak_segment.measure import columns_for_segments, cuts_of_numbers
from xaudit.checks.weak_segment.named import NamedSegments
from xaudit.core import arrays, seeds
from xaudit.core.records import Array, Record
from xaudit.data.records import DataSummary
from xaudit.metrics.by_period import probability_of, watched_classes
from xaudit.metrics.clusters import Z95
from xaudit.metrics.performance import Scored

_FEWEST_PERIODS = 4  # With fewer, development says nothing about how its levels vary.
_CHANCE_OF_FALSE_SPREAD = 0.01


class Development(Record):
    """One model's summary of development. What an older audit did not keep is empty."""

    inputs: InputsOverTime
    scores: list[ColumnOverTime] = []  # by output, in the slices of `inputs`
    # By the outcome of a level, [slice, 3]: the weighted sums of the residuals, of what the level
    # divides them by, and of the squares of the weighted residuals.
    residual_sums: dict[str, Array] = {}
    bands: ScoreBands | None = None
    lead: Lead | None = None
    segment_cuts: dict[str, Array] = {}  # by column: the cuts of the `Bins` that are its segments
    segments: list[FixedSegment] = []

    def level_half_width(self, outcome: str, season: Season) -> float:
        """Return how far the levels of development's periods strayed beyond what sampling explains.

        That is half the width of a 95% range, by DerSimonian and Laird's method. It is 0 unless
        Cochran's test shows that the periods differ.
        """
        if outcome not in self.residual_sums:
            return 0
        by_period = season.by_period(self.residual_sums[outcome])
        residuals, denominators, squares = by_period[(by_period[:, 1:] > 0).all(axis=1)].T
        if len(residuals) < _FEWEST_PERIODS:
            return 0
        levels = residuals / denominators
        # A period's own squares are small just where it had few events, so all periods' are used.
        precisions = denominators / (squares.sum() / denominators.sum())
        cochran_q = precisions @ (levels - np.average(levels, weights=precisions)) ** 2
        if cochran_q <= chdtri(len(levels) - 1, _CHANCE_OF_FALSE_SPREAD):
            return 0
        scale = precisions.sum() - precisions @ precisions / precisions.sum()
        return float(Z95 * np.sqrt((cochran_q - len(levels) + 1) / scale))


def file_of(stem: str) -> str:
    """Return the path within a run of the summary for the model whose files have this stem."""
    return f"development/{stem}.json"


def summarise_inputs_and_scores(
    data: DataSummary, all_rows: Scored, has_usable_score: np.ndarray, seed: int
) -> Development:
    """Return the part of the summary that needs no outcomes.

    `has_usable_score` marks the rows whose scores are like those of new rows.
    """
    sampled = seeds.sample(len(all_rows.rows), MOST_SUMMED_ROWS, seed, "over time")
    rows = all_rows.rows.take(sampled).without_exposure(data)
    times = times_of(data, rows)
    inputs = InputsOverTime.of(data.columns, rows.X, rows.weights, times)
    is_usable = has_usable_score[sampled]
    if not is_usable.any():
        return Development(inputs=inputs)
    scored = Scored(rows, all_rows.predictions[sampled]).take(is_usable)
    slice_of_row = inputs.slices.of_rows(times, len(rows))[is_usable]
    return Development(inputs=inputs, scores=scores_over_time(scored, inputs.slices, slice_of_row))


def _measure(subject: ModelUnderAudit, named_segments: list[str]) -> Development:
    """Return the summary of all the audited rows."""
    data = subject.data
    seed = subject.seed
    test, training = subject.scored
    all_rows = test
    has_usable_score = np.ones(len(test.rows), bool)
    if training.rows is not test.rows:
        all_rows = test.followed_by(training)
        is_like_new_rows = np.full(len(training.rows), not is_memorised(training, test))
        has_usable_score = np.concatenate([has_usable_score, is_like_new_rows])
    summary = summarise_inputs_and_scores(data, all_rows, has_usable_score, seed)

    honest = test
    if subject.further and subject.further_is_refitted:
        honest = test.followed_by(subject.further)
    honest = honest.take(seeds.sample(len(honest.rows), MOST_SUMMED_ROWS, seed, "development"))
    slices = summary.inputs.slices
    slice_of_row = slices.of_rows(times_of(data, honest.rows), len(honest.rows))
    bands = ScoreBands.of(honest)
    cuts, segments = _segments(subject, honest, bands, named_segments)
    return summary.model_copy(
        update={
            "residual_sums": {
                outcome: slices.sums(slice_of_row, terms)
                for outcome, terms in _residual_terms(data, honest).items()
            },
            "bands": bands,
            "lead": measure_lead(data, honest, bands, seed),
            "segment_cuts": cuts,
            "segments": segments,
        }
    )


def _residual_terms(data: DataSummary, scored: Scored) -> dict[str, list[np.ndarray]]:
    """Return what each row adds to `Development.residual_sums`, by outcome."""
    y = scored.rows.y
    weights = scored.rows.weights / scored.rows.weights.mean()

    def terms(observed: np.ndarray, predicted: np.ndarray, denominator: np.ndarray) -> list:
        residuals = weights * (observed - predicted)
        return [residuals, weights * denominator, residuals**2]

    if not data.probabilities:
        return {}
    if data.classes:
        by_class = {
            code: probability_of(scored.predictions, code) for code in watched_classes(data)
        }
        return {
            data.classes[code]: terms(y == code, probabilities, probabilities)
            for code, probabilities in by_class.items()
        }
    predicted = scored.predictions[:, 0]
    denominator = predicted if data.amounts else arrays.weighted_sd(y, weights)
    return {data.target: terms(y, predicted, denominator)}


class _Segments(NamedTuple):
    cuts: dict[str, np.ndarray]
    segments: list[FixedSegment]


def _segments(
    subject: ModelUnderAudit, honest: Scored, bands: ScoreBands, named_segments: list[str]
) -> _Segments:
    """Return the segments of every feature but the calendar's, and those that the user names."""
    data = subject.data
    columns = columns_for_segments(data, honest.rows, [*data.names, *named_segments])
    cuts = cuts_of_numbers(subject, named_segments)
    divisions = list(fixed.named_divisions(named_segments, columns, cuts))
    for name in data.names:
        if name not in data.calendar and name not in named_segments:
            cuts[name] = fixed.learn_cuts(*columns[name], honest.rows.weights)
            divisions.append(fixed.by_cuts(*columns[name], cuts[name]))
    measurer = fixed.FixedSegmentMeasurer(data, honest, bands, subject.seed)
    return _Segments(cuts, [segment for part in divisions for segment in measurer.measure(part)])


def _arguments(planning: PlanningContext[NamedSegments]) -> tuple:
    return (planning.settings.segments,)


DEVELOPMENT = Analysis(
    name="development",
    record=Development,
    compute=_measure,
    arguments=_arguments,
    settings=NamedSegments,
    settings_at=("checks",),
    uses_further_rows=True,
)

"""Prediction intervals for a regression, with their coverage as it is measured on the test.

They are conformal, and follow the noise. A small model learns the usual size of an error from a
row's features and prediction. The errors of *calibration rows*, in units of that size, then give
the interval's two ends as their 5% and 95% quantiles. Calibration rows must have been predicted
without knowledge of their outcomes, and so by another fit than the audited one if that has learnt
them. That voids the method's guarantee, as does a split by time. Only the measured coverage counts.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Section, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core import arrays, seeds
from xaudit.core.records import Estimate, Record
from xaudit.core.wording import count, number, percent
from xaudit.data.preparing.split import halves
from xaudit.data.summaries.bins import Bins
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.performance import Scored
from xaudit.models.fits import Fitted
from xaudit.models.production.served import open_stored

LEVEL = 0.9
_FEWEST_ROWS = 40  # With fewer calibration rows, a 5% quantile would be the most extreme of them.
_MOST_ROWS = 20_000
_LEAST_SIZE = 0.1  # An error's usual size counts as at least this share of the mean one.
_SIZE_MODEL = {
    "num_leaves": 4,
    "min_data_in_leaf": 25,
    "learning_rate": 0.1,
    "objective": "poisson",
}
_SIZE_MODEL_ROUNDS = 40
_SEGMENTS_PER_FEATURE = 4
_FEWEST_SEGMENT_ROWS = 50
_LEAST_SEGMENT_SHARE = 0.05

Source = Literal["refits", "validation", "test"]
_SOURCE_IN_WORDS = {
    "refits": "that refits predicted without having seen them",
    "validation": "of the validation part, as a fit on the train part alone predicted them",
    "test": "of the other half of the test set, which favours the coverage",
}


class SegmentCoverage(Record):
    """The coverage among the rows with one level or quarter of a feature."""

    feature: str
    text: str
    rows: int
    coverage: Estimate


class PredictionIntervals(Record):
    """How often the intervals hold the outcomes of the test set, and how wide they are."""

    level: float
    coverage: Estimate
    worst: SegmentCoverage | None  # None if no segment has enough rows
    segments: int  # how many it is the worst of
    widths: tuple[float, float, float]  # the 10%, 50% and 90% quantiles of the intervals' widths
    source: Source  # where the calibration rows come from
    rows: int  # how many of those there are
    by_case: dict[int, tuple[float, float]]  # the interval of each explained row


class _Calibration(NamedTuple):
    scored: Scored
    source: Source


def measure(subject: ModelUnderAudit, train_only: Fitted | None) -> PredictionIntervals:
    """Return the intervals' coverage. The fit `train_only` has not seen the validation rows."""
    test = Scored(subject.test, subject.predictions)
    calibration = _calibration_rows(subject, train_only)
    if calibration:
        ends = intervals(calibration.scored, test, subject.seed)
    else:  # Each half of the test calibrates the other.
        in_half = halves(test.rows, subject.seed)
        calibration = _Calibration(test.take(in_half), "test")
        ends = np.empty((len(test.rows), 2))
        for is_inside in (in_half, ~in_half):
            ends[is_inside] = intervals(test.take(~is_inside), test.take(is_inside), subject.seed)
    is_covered = (ends[:, 0] <= test.rows.y) & (test.rows.y <= ends[:, 1])
    segments = list(_by_segment(subject, is_covered))
    widths = arrays.quantiles(ends[:, 1] - ends[:, 0], test.rows.weights, np.array([0.1, 0.5, 0.9]))
    return PredictionIntervals(
        level=LEVEL,
        coverage=Clusters(test.rows).mean(is_covered).share(),
        worst=min(segments, key=lambda segment: segment.coverage.value, default=None),
        segments=len(segments),
        widths=tuple(widths),
        source=calibration.source,
        rows=len(calibration.scored.rows),
        by_case={row: tuple(ends[row]) for row in subject.cases},
    )


def intervals(calibration: Scored, new: Scored, seed: int) -> np.ndarray:
    """Return the interval [row, 2] of each of the `new` rows, whose outcomes are not looked at."""
    import lightgbm  # Reading a run does not need it.

    def inputs(scored: Scored) -> np.ndarray:
        return np.column_stack([scored.rows.X, scored.predictions])

    rows = calibration.rows
    errors = rows.y - calibration.predictions[:, 0]
    mean_size = np.average(np.abs(errors), weights=rows.weights)
    if not mean_size:
        return np.tile(new.predictions, 2)
    # Each half of the rows gets its sizes from a model of the other half, and new rows from both.
    sizes = np.empty(len(rows))
    new_sizes = np.zeros(len(new.rows))
    in_half = halves(rows, seed)
    settings = _SIZE_MODEL | {"verbose": -1, "num_threads": 1, "deterministic": True}
    for is_fitting in (in_half, ~in_half):
        relative_sizes = np.abs(errors[is_fitting]) / mean_size + np.finfo(float).eps
        fitting = lightgbm.Dataset(
            inputs(calibration)[is_fitting], relative_sizes, weight=rows.weights[is_fitting]
        )
        model = lightgbm.train(settings, fitting, _SIZE_MODEL_ROUNDS)
        sizes[~is_fitting] = model.predict(inputs(calibration)[~is_fitting], num_threads=1)
        new_sizes += np.asarray(model.predict(inputs(new), num_threads=1)) / 2
    # This is the usual correction for a finite sample, at each end.
    upper_share = min((1 + LEVEL) / 2 * (len(rows) + 1) / len(rows), 1)
    scaled = errors / np.maximum(sizes, _LEAST_SIZE)
    low, high = (
        sign * arrays.quantiles(sign * scaled, rows.weights, np.array([upper_share]))[0]
        for sign in (-1, 1)
    )
    return new.predictions + np.maximum(new_sizes, _LEAST_SIZE)[:, None] * [low, high]


def _calibration_rows(subject: ModelUnderAudit, train_only: Fitted | None) -> _Calibration | None:
    """Return rows outside the test that were predicted without their outcomes, if any were."""
    calibration = None
    if subject.further and subject.further_is_refitted:
        calibration = _Calibration(subject.further, "refits")
    elif train_only and subject.validation and len(rows := subject.validation()):
        model = open_stored(
            subject.data, train_only.fit.card, train_only.content, train_only.control
        )
        rows = rows.take(seeds.sample(len(rows), _MOST_ROWS, subject.seed, "intervals"))
        calibration = _Calibration(Scored(rows, model.predict(rows.X)), "validation")
    return calibration if calibration and len(calibration.scored.rows) >= _FEWEST_ROWS else None


def _by_segment(subject: ModelUnderAudit, is_covered: np.ndarray) -> Iterator[SegmentCoverage]:
    """Yield the coverage in each feature's quarters or commonest levels that have enough rows."""
    test = subject.test
    clusters = Clusters(test)
    fewest_rows = max(_FEWEST_SEGMENT_ROWS, _LEAST_SEGMENT_SHARE * len(test))
    for column, feature in enumerate(subject.data.columns):
        bins = Bins.learn(feature, test.distribution(column), _SEGMENTS_PER_FEATURE)
        bin_of_row = bins.of(test.X[:, column])
        for position, rows in enumerate(np.bincount(bin_of_row)):
            if fewest_rows <= rows < len(test):
                yield SegmentCoverage(
                    feature=feature.name,
                    text=bins.text(position),
                    rows=rows,
                    coverage=clusters.mean(is_covered, bin_of_row == position).share(),
                )


def _arguments(context: PlanningContext) -> tuple | None:
    """Return the fit on the train part alone, or None unless this is a large enough regression."""
    data = context.data
    if data.classes or data.amounts or data.parts["test"].rows < 2 * _FEWEST_ROWS:
        return None
    return (context.train_only,)


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a subsection on the intervals, if there are any."""
    measured = page.find(PredictionIntervals)
    if measured is None:
        yield from page.why_absent("intervals")
        return
    narrow, usual, wide = map(number, measured.widths)
    sentences = [
        f"The {percent(measured.level)} prediction intervals hold {_share(measured.coverage)} of "
        f"the test set's outcomes. They are typically {usual} wide, and from {narrow} to "
        f"{wide} for most rows."
    ]
    worst = measured.worst
    if worst and worst.feature not in page.withheld:
        sentences.append(
            f"Of {count(measured.segments, 'segment')}, they do worst where "
            f"{page.label(worst.feature)} is {worst.text}: {_share(worst.coverage)} of "
            f"{count(worst.rows, 'row')}."
        )
    note = (
        f"They are conformal, from the errors of {count(measured.rows, 'row')} "
        f"{_SOURCE_IN_WORDS[measured.source]}. Their coverage is measured, and not guaranteed."
    )
    yield Section(
        "intervals", "Prediction intervals", [Text(" ".join(sentences)), Text(note, "note")]
    )


def _share(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"


INTERVALS = Analysis(
    name="intervals",
    record=PredictionIntervals,
    compute=measure,
    arguments=_arguments,
    local=True,
    compares_models=True,  # Only such an analysis is told of the fit `train_only`.
    uses_further_rows=True,
    section=ReportSection("performance", "", _blocks),
)

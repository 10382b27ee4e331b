"""The grade table of a binary model: how the rows in each band of scores turned out.

A *grade* is a band of scores, as on a bank's rating scale, and an *event* is a row of the positive
class. Each grade's observed rate of events is compared with its mean prediction by Jeffreys' test,
whose p-value is small if the model understates the rate.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from pydantic import Field, field_validator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Sheet, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core import arrays, wording
from xaudit.core.config.fields import ConfigSection, Many
from xaudit.core.config.source import Problem
from xaudit.core.records import Number, Record
from xaudit.core.wording import count, number, percent
from xaudit.data.records import if_set
from xaudit.metrics.backtesting import concentration_index, jeffreys_p_value
from xaudit.metrics.clusters import effective_count

_LEAST_SHOWN_PROBABILITY = 1e-5
_SIGNIFICANCE_LEVEL = 0.05


class GradeSettings(ConfigSection):
    """The key `grades`, at the top level of the config."""

    grades: Many[float] = Field(
        [],
        max_length=100,
        description="The edges between the grades, in rising order: probabilities, or a "
        "scorecard's points. By default the grades are deciles.",
    )

    @field_validator("grades")
    @classmethod
    def _require_rising(cls, edges: list[float]) -> list[float]:
        for lower, upper in pairwise(edges):
            if upper <= lower:
                raise ValueError(f"the edges must rise, and {upper:g} comes after {lower:g}.")
        return edges


class Grade(Record):
    """One grade of the test set. `rows` and `events` are counts; all else is weighted.

    A grade without rows has NaN for its rates.
    """

    up_to: float | None  # its highest score, or None for the last grade
    rows: int
    events: int
    share: float  # of all rows
    predicted: Number  # the mean score
    observed: Number  # the rate of events
    p_value: Number  # of Jeffreys' test; NaN if the scores are not probabilities
    lift: Number  # its rate of events over that of all rows
    gain: float  # the share of all events that is in this grade or a higher one


class Grading(Record):
    """The whole grade table."""

    edges: list[float]  # the scores that divide the grades
    grades: list[Grade]  # from the lowest scores up
    concentration: float  # Herfindahl's index: the sum of the grades' squared shares
    # Whether the config's edges are for another scale than this model's, so that it has deciles.
    ignores_configured: bool = if_set(False)


def grade_of(edges: list[float], scores: np.ndarray) -> np.ndarray:
    """Return each score's grade, counted from 0. A score on an edge is in the lower grade."""
    return np.searchsorted(edges, scores)


def measure(subject: ModelUnderAudit, configured_edges: list[float]) -> Grading:
    """Return the grade table of the test set. Without configured edges, it has deciles."""
    scores = subject.predictions[:, 0]
    own_edges = _on_the_models_scale(subject, configured_edges) if configured_edges else None
    edges = own_edges
    if edges is None:
        decile_edges, _ = arrays.quantile_bands(scores, subject.test.weights, 10)
        edges = decile_edges.tolist()

    grade_of_row = grade_of(edges, scores)
    grades = [
        _measure_grade(subject, grade_of_row, index, upper_edge)
        for index, upper_edge in enumerate([*edges, None])
    ]
    concentration = sum(grade.share**2 for grade in grades)
    return Grading(
        edges=edges,
        grades=grades,
        concentration=concentration,
        ignores_configured=bool(configured_edges) and own_edges is None,
    )


def _on_the_models_scale(subject: ModelUnderAudit, edges: list[float]) -> list[float] | None:
    """Return the config's edges as predictions, or None if they are for another kind of score."""
    are_probabilities = all(0 < edge <= 1 for edge in edges)
    if subject.data.probabilities and are_probabilities:
        # No probability exceeds 1, so an edge there would only add an empty grade.
        return [edge for edge in edges if edge < 1]
    card = subject.model.card if subject.model else None
    if card and card.scaling and not card.recalibrator:
        return sorted(map(card.cut_at, edges))
    scores = subject.predictions[:, 0]
    signed = sorted(map(subject.data.with_own_sign, edges))
    divides_rows = any(scores.min() <= edge < scores.max() for edge in signed)
    return signed if divides_rows and not subject.data.probabilities else None


def _measure_grade(
    subject: ModelUnderAudit, grade_of_row: np.ndarray, index: int, upper_edge: float | None
) -> Grade:
    """Return the record of the grade with this index."""
    test = subject.test
    is_member = grade_of_row == index
    weights = test.weights[is_member]
    grade_weight = weights.sum() or np.nan  # An empty grade gets NaN for its rates.
    predicted = weights @ subject.predictions[is_member, 0] / grade_weight
    observed = weights @ test.y[is_member] / grade_weight
    p_value = np.nan
    if subject.data.probabilities:
        p_value = jeffreys_p_value(predicted, observed, effective_count(weights))

    weighted_events = test.weights * test.y
    return Grade(
        up_to=upper_edge,
        rows=is_member.sum(),
        events=test.y[is_member].sum(),
        share=weights.sum() / test.weights.sum(),
        predicted=predicted,
        observed=observed,
        p_value=p_value,
        lift=observed * test.weights.sum() / weighted_events.sum(),
        gain=weighted_events[grade_of_row >= index].sum() / weighted_events.sum(),
    )


def _problems(context: PlanningContext[GradeSettings]) -> Iterator[Problem]:
    """Yield a problem if grades are configured but the target or the scores do not suit them."""
    edges = context.settings.grades
    if not edges:
        return
    if not context.data.rules.has_threshold:
        yield context.unsuited_problem("grades")
    elif context.setup.trains_every_model:  # Only a loaded model can have scores on another scale.
        improbable = [edge for edge in edges if not 0 < edge <= 1]
        if improbable:
            yield ("grades",), f"expected probabilities such as 0.05, not {improbable[0]:g}."


def _blocks(page: Page) -> Iterator[Block]:
    """Yield the table and a note on it. They are folded unless the user configured the grades."""
    yield from page.why_absent("grading")
    grading = page.find(Grading)
    if grading is None:
        return
    grades = grading.grades
    title = f"The table of {count(len(grades), 'grade')}"
    note = (
        f"An event is a row of {page.quoted(page.data.classes[1])}. The Herfindahl index is "
        f"{number(grading.concentration)}; even grades would give {number(1 / len(grades))}."
    )
    if has_own_grades(page):
        index = concentration_index(np.array([grade.share for grade in grades]))
        note += f" On the scale from 0 for even grades to 1, the concentration is {index:.2f}."
    if grading.ignores_configured:
        yield Text(
            "The edges under `grades` are not on the scale of this model's scores, so its grades "
            "are deciles. A scorecard takes edges in points, or with `scaling` probabilities too.",
            "caution",
        )
    if page.data.probabilities:
        # Jeffreys' test can be significant for a grade without events, if it predicts next to none.
        significant_count = sum(
            grade.p_value < _SIGNIFICANCE_LEVEL for grade in grades if grade.events
        )
        title += f": {significant_count or 'none'} with p under {_SIGNIFICANCE_LEVEL:g}"
        note += (
            " A small p-value means that the model predicts too few events there. By chance, "
            f"one grade in {1 / _SIGNIFICANCE_LEVEL:g} would be under {_SIGNIFICANCE_LEVEL:g}."
        )

    content: list[Block] = [_table(page, grades), Text(note, "note")]
    if has_own_grades(page):
        yield from content
    else:
        yield Fold(title, content)


def has_own_grades(page: Page) -> bool:
    """Return whether the config gives the grades' edges."""
    return bool(GRADING.settings_in(page.config).grades)


def _table(page: Page, grades: list[Grade]) -> Table:
    """Return a table with a row for each grade. An empty grade has only its edge and counts."""
    assert page.model.fit is not None
    card = page.model.fit.card
    has_p_values = page.data.probabilities
    # Where more points mean fewer events, a grade's highest prediction is its lowest score.
    has_points = card.class_order == [1, 0] and card.points_at(0.5) is not None
    edge_title = "Points from" if has_points else "From" if page.data.is_negated else "Up to"
    head = ["Grade", edge_title, "Rows", "Events"]
    if has_p_values:
        head += ["Predicted", "Observed", "Jeffreys p"]
    else:
        head += ["Mean score", "Observed"]
    head += ["Lift", "Events from here up"]

    rows = []
    for grade_number, grade in enumerate(grades, start=1):
        upper_edge = ""
        if grade.up_to is not None:
            upper_edge = (
                f"{card.points_at(grade.up_to):g}" if has_points else _score(page, grade.up_to)
            )
        row = [str(grade_number), upper_edge, f"{grade.rows:,}", f"{grade.events:,}"]
        if grade.rows:
            row += [_score(page, grade.predicted), number(grade.observed)]
            if has_p_values:
                is_false_alarm = not grade.events and grade.p_value < _SIGNIFICANCE_LEVEL
                row.append("no events" if is_false_alarm else wording.p_value(grade.p_value))
            row += [number(grade.lift, 2), percent(grade.gain)]
        else:
            row += [""] * (len(head) - len(row))
        rows.append(row)
    return Table(head, rows, figures_from=1, caption="The grades" if has_own_grades(page) else "")


def _score(page: Page, score: float) -> str:
    """Return a score. A probability too small to matter is not spelt out."""
    is_tiny = page.data.probabilities and 0 < score < _LEAST_SHOWN_PROBABILITY
    return f"under {_LEAST_SHOWN_PROBABILITY:.5f}" if is_tiny else number(score)


def _sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet, with a row for each grade."""
    if grading := page.find(Grading):
        rows = [
            {"grade": grade_number, **dict(grade)}
            for grade_number, grade in enumerate(grading.grades, start=1)
        ]
        yield Sheet("Grades", rows)


def _arguments(context: PlanningContext[GradeSettings]) -> tuple | None:
    """Return the arguments of `measure`, or None if the target is not binary."""
    return (context.settings.grades,) if context.data.rules.has_threshold else None


GRADING: Analysis[GradeSettings] = Analysis(
    name="grading",
    record=Grading,
    compute=measure,
    arguments=_arguments,
    section=ReportSection(
        id="calibration", title="", blocks=_blocks, sheets=_sheets, stays_open=has_own_grades
    ),
    settings=GradeSettings,
    problems=_problems,
)

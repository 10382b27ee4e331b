"""The grade table: how each band of scores turned out, and how the rows spread over the bands."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field, field_validator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Sheet, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core import arrays
from xaudit.core.config.fields import ConfigSection, Many
from xaudit.core.config.source import Problem
from xaudit.core.records import Number, Record
from xaudit.core.wording import count, number, percent
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import effective_count

_LEVEL = 0.05


class Grade(Record):
    """Counts are of rows, and everything else is weighted."""

    up_to: float | None
    rows: int
    events: int
    share: float
    predicted: Number
    observed: Number
    p_value: Number
    lift: Number
    gain: float  # the share of all events that is in this grade or a higher one


class Grading(Record):
    edges: list[float]
    grades: list[Grade]
    concentration: float  # Herfindahl's index


def grade_of(edges: list[float], scores: np.ndarray) -> np.ndarray:
    """From 0. A score on an edge is in the lower grade."""
    return np.searchsorted(edges, scores)


def measure(subject: ModelUnderAudit, stated: list[float]) -> Grading:
    test, scores, probabilities = (
        subject.test,
        subject.predictions[:, 0],
        subject.data.probabilities,
    )
    if stated:
        edges = [edge for edge in stated if edge < 1 or not probabilities]
    else:
        deciles, _ = arrays.quantile_bands(scores, test.weights, 10)
        edges = deciles.tolist()
    member = grade_of(edges, scores)
    grades = [
        _grade(test, scores, member, at, edge, probabilities)
        for at, edge in enumerate([*edges, None])
    ]
    return Grading(edges=edges, grades=grades, concentration=sum(one.share**2 for one in grades))


def _grade(
    test: Rows, scores: np.ndarray, member: np.ndarray, at: int, edge: float | None, tested: bool
) -> Grade:
    from scipy.special import betainc

    own, events = member == at, test.weights * test.y
    weights = test.weights[own]
    predicted, observed = (weights @ v[own] / (weights.sum() or np.nan) for v in (scores, test.y))
    rows = effective_count(weights)
    jeffreys = betainc(rows * observed + 0.5, rows * (1 - observed) + 0.5, predicted)
    return Grade(
        up_to=edge,
        rows=own.sum(),
        events=test.y[own].sum(),
        share=weights.sum() / test.weights.sum(),
        predicted=predicted,
        observed=observed,
        p_value=jeffreys if tested else np.nan,
        lift=observed * test.weights.sum() / events.sum(),
        gain=events[member >= at].sum() / events.sum(),
    )


class GradeSettings(ConfigSection):
    grades: Many[float] = Field(
        [], max_length=100, description="The grades' upper edges, rising; by default deciles."
    )

    @field_validator("grades")
    @classmethod
    def _rising(cls, edges: list[float]) -> list[float]:
        for lower, upper in zip(edges, edges[1:]):
            if upper <= lower:
                raise ValueError(f"the edges must rise, and {upper:g} comes after {lower:g}.")
        return edges


def _problems(s: PlanningContext[GradeSettings]) -> Iterator[Problem]:
    edges = s.settings.grades
    if edges and not s.data.rules.has_threshold:
        yield s.unsuited_problem("grades")
    elif edges and s.setup.trains_every_model:
        for edge in edges:
            if not 0 < edge <= 1:
                yield ("grades",), f"expected probabilities such as 0.05, not {edge:g}."
                break


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("grading")
    if not (found := page.find(Grading)):
        return
    tested, grades = page.data.probabilities, found.grades
    rows = [
        [str(at), "" if g.up_to is None else number(g.up_to), f"{g.rows:,}", f"{g.events:,}"]
        + (
            [number(g.predicted), number(g.observed), *[_p(g.p_value)] * tested]
            + [number(g.lift, 2), percent(g.gain)]
            if g.rows
            else [""] * (4 + tested)
        )
        for at, g in enumerate(grades, 1)
    ]
    head = ["Grade", "Up to", "Rows", "Events", "Predicted" if tested else "Mean score", "Observed"]
    head += [*["Jeffreys p"] * tested, "Lift", "Events from here up"]
    filled, low = sum(g.rows > 0 for g in grades), sum(g.p_value < _LEVEL for g in grades)
    title = f"The table of {count(len(grades), 'grade')}"
    note = (
        f"An event is a row of {page.quoted(page.data.classes[1])}. The Herfindahl index is "
        f"{number(found.concentration)}; even grades would give {number(1 / len(grades))}."
    )
    if tested:
        title += f": {low or 'none'} with p under {_LEVEL:g}"
        note += (
            " A small p means that a grade's rate is understated. By chance, "
            f"{number(_LEVEL * filled, 1)} of these grades would be under {_LEVEL:g}."
        )
    table: list[Block] = [Table(head, rows, 1), Text(note, "note")]
    yield from table if GRADING.settings_in(page.config).grades else [Fold(title, table)]


def _p(value: float) -> str:
    return "" if math.isnan(value) else "under 0.001" if value < 0.001 else f"{value:.3f}"


def _sheets(page: Page) -> Iterator[Sheet]:
    if found := page.find(Grading):
        yield Sheet("Grades", [{"grade": at, **dict(g)} for at, g in enumerate(found.grades, 1)])


GRADING: Analysis[GradeSettings] = Analysis(
    "grading",
    Grading,
    measure,
    lambda s: (s.settings.grades,) if s.data.rules.has_threshold else None,
    section=ReportSection("calibration", "", _blocks, _sheets),
    settings=GradeSettings,
    problems=_problems,
)

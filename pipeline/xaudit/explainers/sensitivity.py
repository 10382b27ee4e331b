"""Sensitivity: how many of a classifier's decisions flip under a small error in one input.

A number is moved down and up by a *step*, which is a small share of its standard deviation. A
feature that has no small step, such as one with levels, is given another row's value instead, in
the same small share of the rows.
"""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays, seeds
from xaudit.core.records import Record
from xaudit.core.wording import number, percent
from xaudit.data.rows import Rows
from xaudit.explainers.base import STRESS, Explainer
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import Edit

_ERRORS_PER_ROW = 2  # A row is moved down and up, or gets the values of two other rows.
_MAX_TABLED_FEATURES = 100
# A forest's vote can sit exactly on the threshold, where the last bit of a sum would decide it.
# Predictions and the threshold are therefore rounded to this many decimals.
_DECISION_DECIMALS = 12


class SensitivitySettings(Method):
    """The config's section `explain.sensitivity`."""

    error: float = Field(
        0.05,
        gt=0,
        le=1,
        description="The size of a number's error, in standard deviations. For a feature with "
        "levels, it is the share of the rows that get a wrong level.",
    )
    budget: Budget = 1_500_000


class Flips(Record):
    """What a small error in one feature does to the decisions."""

    step: float | None  # the error in the feature's units, or None if rows get another row's value
    share: float  # the weighted share of the decisions that flip


class Sensitivity(Explanation):
    """The flipped decisions for every feature."""

    error: float  # the setting of this name
    rows: int  # how many test rows were used
    features: dict[str, Flips]


def explain(subject: ModelUnderAudit, settings: SensitivitySettings) -> Sensitivity:
    """Return for each feature the share of the decisions that a small error in it flips."""
    data = subject.data
    test = subject.test
    predictor = subject.predictor
    predictions_per_row = _ERRORS_PER_ROW * len(data.free)
    max_rows = predictor.affordable_rows(len(test), predictions_per_row, settings.budget)
    rows = subject.sampled_test(max_rows, "sensitivity")
    steps = {column: _step(subject, column, settings.error) for column in data.free}
    generator = seeds.generator(subject.seed, "sensitivity")
    donor_rows = generator.integers(len(test), size=(_ERRORS_PER_ROW, len(rows)))

    def erroneous_values(column: int) -> Edit:
        step = steps[column]
        if step is None:
            return Edit([column], test.X[:, [column]], donor_rows)
        return _moved_down_and_up(subject, rows, column, step)

    decisions = _decide(predictor.predict(rows.X), subject.threshold)
    predictions_by_column = predictor.what_if(rows.X, map(erroneous_values, steps))
    features = {}
    for (column, step), predictions in zip(steps.items(), predictions_by_column):
        is_flipped = _decide(predictions, subject.threshold) != decisions  # [error, row]
        share = np.average(is_flipped.mean(axis=0), weights=rows.weights)
        if step is None:
            # Every row was given another row's value, though only this share is meant to have one.
            share *= settings.error
        features[data.names[column]] = Flips(step=step, share=share)
    return Sensitivity(path=predictor.path, error=settings.error, rows=len(rows), features=features)


def _step(subject: ModelUnderAudit, column: int, error: float) -> float | None:
    """Return `error` standard deviations of the feature, rounded to two digits.

    Return None for levels, for a constant, and for whole numbers if the step would round to 0.
    """
    feature = subject.data.columns[column]
    distribution = subject.fitted.distribution(column)
    if feature.has_levels or len(distribution.values) < 2:
        return None
    exact_step = error * arrays.weighted_sd(distribution.values, distribution.weights)
    step = float(f"{exact_step:.2g}")
    if feature.integer or feature.kind == "date":
        step = round(step)
    return step or None


def _moved_down_and_up(subject: ModelUnderAudit, rows: Rows, column: int, step: float) -> Edit:
    """Return an edit with two variants, in which each row's value is a step lower or higher.

    No value is moved out of the training range, or further out than it already is.
    """
    values, index_of_row = np.unique(rows.X[:, column], return_inverse=True)
    minimum, maximum = subject.fitted.distribution(column).values[[0, -1]]
    lower = np.maximum(values - step, np.minimum(values, minimum))
    higher = np.minimum(values + step, np.maximum(values, maximum))
    new_values = np.concatenate([lower, higher])
    return Edit([column], new_values[:, None], np.array([index_of_row, index_of_row + len(values)]))


def _decide(predictions: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return the decided classes [..., row] for predictions [..., row, output], once rounded."""
    if threshold is not None:
        threshold = round(threshold, _DECISION_DECIMALS)
    return decide(predictions.round(_DECISION_DECIMALS), threshold)


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a folded table of the features, under a title that names the most sensitive one."""
    yield from page.why_absent("sensitivity")
    sensitivity = page.find(Sensitivity)
    if sensitivity is None:
        return
    flips = sensitivity.features
    names = sorted(flips, key=lambda name: -flips[name].share)[:_MAX_TABLED_FEATURES]

    most_sensitive = names[0]
    if flips[most_sensitive].share:
        title = (
            f"Small errors in one input flip at most {percent(flips[most_sensitive].share)} of "
            f"decisions: {page.label(most_sensitive)}, "
            f"{_describe_error(page, sensitivity, most_sensitive)}"
        )
    else:
        title = "No small error in one input flips a decision"
    rows = [
        (page.label(name), _describe_error(page, sensitivity, name), percent(flips[name].share))
        for name in names
    ]
    table = Table(("Input", "Error", "Decisions flipped"), rows, figures_from=2)
    note = (
        f"A number moves up or down by {percent(sensitivity.error)} of its standard deviation, "
        f"within the training range. {page.basis(sensitivity, sensitivity.rows)}"
    )
    yield Fold(title, [table, Text(note, "note")])


def _describe_error(page: Page, sensitivity: Sensitivity, name: str) -> str:
    """Return the error that the named feature was given, such as "±30 days"."""
    step = sensitivity.features[name].step
    if step is None:
        return f"another row's value in {percent(sensitivity.error)} of rows"
    size = f"{step:,.0f}" if step.is_integer() else number(step, 2)
    if page.data.features[name].kind == "date":
        return f"±{size} days"
    return f"±{size}"


def _arguments(context: PlanningContext[SensitivitySettings]) -> tuple | None:
    """Return the arguments of `explain`, or None for a regression, which makes no decisions."""
    return (context.settings,) if context.data.classes else None


SENSITIVITY = Explainer(
    name="sensitivity",
    record=Sensitivity,
    compute=explain,
    arguments=_arguments,
    settings=SensitivitySettings,
    section=ReportSection(STRESS.id, STRESS.title, _blocks),
)

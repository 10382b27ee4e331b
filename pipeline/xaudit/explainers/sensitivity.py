"""Sensitivity: how many decisions flip under a small error in one input."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.config import Budget, Method
from xaudit.analysis.schema.results import Explanation
from xaudit.core import arrays, seeds
from xaudit.core.records import Record
from xaudit.core.wording import number, percent
from xaudit.explainers.base import STRESS, Explainer
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import Edit

_LISTED = 100
_DIGITS = 12  # a kernel's sum may miss a vote that sits on the threshold by its last bit


class SensitivitySettings(Method):
    error: float = Field(
        0.05,
        gt=0,
        le=1,
        description="A number's error in standard deviations; for levels, the share of wrong rows.",
    )
    budget: Budget = 1_500_000


class Flips(Record):
    step: float | None  # None where rows get another row's value
    share: float


class Sensitivity(Explanation):
    error: float
    rows: int
    features: dict[str, Flips]


def explain(subject: ModelUnderAudit, settings: SensitivitySettings) -> Sensitivity:
    data, test, predictor = subject.data, subject.test, subject.predictor
    most = predictor.affordable_rows(len(test), 2 * len(data.free), settings.budget)
    rows = subject.sampled_test(most, "sensitivity")
    steps = {at: _step(subject, at, settings.error) for at in data.free}
    donors = seeds.generator(subject.seed, "sensitivity").integers(len(test), size=(2, len(rows)))

    def edit(at: int) -> Edit:
        if (step := steps[at]) is None:
            return Edit([at], test.X[:, [at]], donors)
        values, place = np.unique(rows.X[:, at], return_inverse=True)
        seen = subject.fitted.distribution(at).values
        down = np.maximum(values - step, np.minimum(values, seen[0]))
        up = np.minimum(values + step, np.maximum(values, seen[-1]))
        return Edit([at], np.r_[down, up][:, None], np.array([place, place + len(values)]))

    def decided(predictions: np.ndarray) -> np.ndarray:
        cut = subject.threshold and round(subject.threshold, _DIGITS)
        return decide(predictions.round(_DIGITS), cut)

    before, found = decided(predictor.predict(rows.X)), {}
    for (at, step), after in zip(steps.items(), predictor.what_if(rows.X, map(edit, steps))):
        share = np.average((decided(after) != before).mean(axis=0), weights=rows.weights)
        found[data.names[at]] = Flips(step=step, share=share * (1 if step else settings.error))
    return Sensitivity(path=predictor.path, error=settings.error, rows=len(rows), features=found)


def _step(subject: ModelUnderAudit, at: int, error: float) -> float | None:
    """None for levels, and for whole numbers to which 1 is no small error."""
    feature, seen = subject.data.columns[at], subject.fitted.distribution(at)
    if feature.has_levels or len(seen.values) < 2:
        return None
    step = float(f"{error * arrays.weighted_sd(seen.values, seen.weights):.2g}")
    return (round(step) if feature.integer or feature.kind == "date" else step) or None


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("sensitivity")
    if not (found := page.find(Sensitivity)):
        return
    ranked = sorted(found.features.items(), key=lambda item: -item[1].share)[:_LISTED]

    def error(name: str, step: float | None) -> str:
        if step is None:
            return f"another row's value in {percent(found.error)} of rows"
        days = " days" * (page.data.features[name].kind == "date")
        return f"±{number(step, 2) if step % 1 else f'{step:,.0f}'}{days}"

    name, worst = ranked[0]
    title = "No small error in one input flips a decision"
    if worst.share:
        title = (
            f"Small errors in one input flip at most {percent(worst.share)} of decisions: "
            f"{page.label(name)}, {error(name, worst.step)}"
        )
    rows = [(page.label(name), error(name, one.step), percent(one.share)) for name, one in ranked]
    note = (
        f"A number moves up or down by {percent(found.error)} of its standard deviation, within "
        f"the training range. {page.basis(found, found.rows)}"
    )
    yield Fold(title, [Table(("Input", "Error", "Decisions flipped"), rows, 2), Text(note, "note")])


SENSITIVITY = Explainer(
    "sensitivity",
    Sensitivity,
    explain,
    lambda s: (s.settings,) if s.data.classes else None,
    settings=SensitivitySettings,
    section=ReportSection(*STRESS, _blocks),
)

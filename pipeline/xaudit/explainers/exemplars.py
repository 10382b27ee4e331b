"""Training rows that the model treats most like the explained one, on both sides of its decision.

Two rows are alike if giving the explained row the other's value, one feature at a time, moves the
prediction little. So features that the model ignores do not count, except to break ties.
"""

from typing import Self

import numpy as np
from pydantic import Field

from xaudit.analysis.display.blocks import Block, Table
from xaudit.analysis.display.fact_sheet import LocalSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.config import Method
from xaudit.analysis.schema.masking import Mask, RowRecord
from xaudit.analysis.schema.results import Explanation
from xaudit.core import seeds
from xaudit.core.records import Record, Value
from xaudit.core.wording import count, number
from xaudit.data.rows import Rows
from xaudit.explainers.base import CaseContribution, Explainer, settings_only
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import Edit


class ExemplarSettings(Method):
    count: int = Field(2, ge=1, le=10, description="Training rows on each side of the decision.")


class Exemplar(RowRecord):
    values: dict[str, Value]
    actual: Value
    prediction: float
    distance: float

    def masked(self, mask: Mask) -> Self:
        """Return the exemplar without its hidden id, values and outcome."""
        update = {"values": mask.row(self.values), "actual": mask.outcome(self.actual)}
        return super().masked(mask).model_copy(update=update)


class ExemplarCase(Record):
    row: int
    sides: dict[str, list[Exemplar]]


class Exemplars(Explanation):
    searched: int
    cases: list[ExemplarCase]


_MOST_ROWS = 5000
_BUDGET = 200_000
_TIE_BREAK = 0.01  # of the predictions' spread, per unit of plain distance
_SHOWN_FEATURES = 6
_SHEET = LocalSheet(
    name="exemplars",
    form="similar training rows",
    caveats="Alike to the model need not mean alike to a person. A few rows are not a rate.",
)


def explain(subject: ModelUnderAudit, settings: ExemplarSettings) -> Exemplars:
    free, predictor = subject.data.free, subject.predictor
    most = predictor.affordable_rows(min(_MOST_ROWS, 2**19 // len(free)), len(free), _BUDGET)
    pool = subject.fitted.take(seeds.sample(len(subject.fitted), most, subject.seed, "exemplars"))
    predicted, rows = predictor.predict(pool.X), list(subject.cases)
    X = subject.test.X[rows]
    distinct = [np.unique(pool.X[:, at], return_inverse=True) for at in free]
    edits = (Edit.grid([at], values) for at, (values, _) in zip(free, distinct))
    apart = np.zeros((len(pool), len(rows)))
    for (_, value_of), swapped in zip(distinct, predictor.what_if(X, edits) if rows else []):
        apart += np.abs(swapped - subject.predictions[rows]).mean(axis=2)[value_of]
    apart /= subject.spread or 1

    cases = []
    for index, row in enumerate(rows):
        distance = apart[:, index] + _TIE_BREAK * subject.distance.between(X[index], pool.X)
        order = np.argsort(distance, kind="stable")
        if subject.data.classes:
            same = decide(predicted, subject.threshold) == subject.decisions[row]
            sides = {"Same decision": same, "Other decision": ~same}
        else:
            lower = predicted[:, 0] <= subject.predictions[row, 0]
            sides = {"Predicted no higher": lower, "Predicted higher": ~lower}
        nearest = {side: order[member[order]][: settings.count] for side, member in sides.items()}
        found = {s: records(subject, row, pool.take(at), distance[at]) for s, at in nearest.items()}
        cases.append(ExemplarCase(row=row, sides=found))
    return Exemplars(path=predictor.path, searched=len(pool), cases=cases)


def records(
    subject: ModelUnderAudit, row: int, others: Rows, distances: np.ndarray
) -> list[Exemplar]:
    predicted = subject.predictor.predict_exactly(others.X)[:, subject.output_of(row)]
    return [
        Exemplar(
            id=others.label(at),
            line=others.lines[at],
            values=subject.values(others.X[at]),
            actual=subject.actual(others.y[at]),
            prediction=predicted[at],
            distance=distances[at],
        )
        for at in range(len(others))
    ]


def beside_case(page: Page, case: Case, others: list[tuple[str, Exemplar]], caption: str) -> Table:
    """The row and others, each of which has a word for what it is."""
    columns: list[Case | Exemplar] = [case, *(one for _, one in others)]
    predictions = [case.prediction[case.output], *(one.prediction for _, one in others)]
    actual = ["" if c.actual is None else page.cell(page.data.target, c.actual) for c in columns]
    rows = [
        [page.label(name), *(page.cell(name, column.values[name]) for column in columns)]
        for name in page.ranked_features[:_SHOWN_FEATURES]
    ]
    rows += [["Prediction", *map(number, predictions)], ["Actual", *actual]]
    head = ["", "This row", *(f"{side} ({page.row_name(one)})" for side, one in others)]
    return Table(head, rows, 1, caption)


def _details(page: Page, case: Case) -> list[Block]:
    found = page.record(Exemplars)
    sides = next(one.sides for one in found.cases if one.row == case.row)
    others = [(side, one) for side, alike in sides.items() for one in alike]
    caption = (
        f"What the model treats most alike, of {count(found.searched, 'training row')} searched"
    )
    return [beside_case(page, case, others, caption)]


EXEMPLARS = Explainer(
    "exemplars",
    Exemplars,
    explain,
    settings_only,
    local=True,
    settings=ExemplarSettings,
    in_cases=CaseContribution("exemplars", _SHEET, details=_details),
)

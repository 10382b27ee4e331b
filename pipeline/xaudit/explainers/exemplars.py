"""Exemplars: the training rows that the model treats most like an explained row.

Two rows are alike if the prediction moves little when the explained row is given the other row's
values, one feature at a time. Features that the model ignores therefore only break ties.

Exemplars are picked from two *sides*: the rows with the same decision and those with another, or,
in a regression, the rows with a lower prediction and those with a higher one.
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
from xaudit.explainers.reasons.records import Reasons
from xaudit.metrics.by_row import decide
from xaudit.models.predictor import Edit

# The training rows that are searched, called candidates, are a sample within the next three
# limits.
_MAX_CANDIDATES = 5000
_MAX_CANDIDATE_CELLS = 2**19
_PREDICTION_BUDGET = 200_000
_TIE_BREAK_WEIGHT = 0.01  # the weight of the plain distance between two rows' values
_SHOWN_FEATURES = 6

_SHEET = LocalSheet(
    name="exemplars",
    form="similar training rows",
    caveats="Alike to the model need not mean alike to a person. A few rows are not a rate.",
)


class ExemplarSettings(Method):
    """The config's section `explain.exemplars`."""

    count: int = Field(
        2, ge=1, le=10, description="How many training rows are shown on each side of the decision."
    )


class Exemplar(RowRecord):
    """A training row that resembles an explained row."""

    values: dict[str, Value]  # by feature
    actual: Value  # its target
    prediction: float  # for the output that the explained row's figures show
    distance: float  # from the explained row

    def masked(self, mask: Mask) -> Self:
        """Return the exemplar without its hidden id, values and outcome."""
        update = {"values": mask.row(self.values), "actual": mask.outcome(self.actual)}
        return super().masked(mask).model_copy(update=update)


class ExemplarCase(Record):
    """The exemplars of one explained row."""

    row: int  # its position in the test set
    sides: dict[str, list[Exemplar]]  # by a title such as "Same decision", with the nearest first


class Exemplars(Explanation):
    """The exemplars of all the explained rows."""

    searched: int  # how many training rows they were picked from
    cases: list[ExemplarCase]


def explain(subject: ModelUnderAudit, settings: ExemplarSettings) -> Exemplars:
    """Return the nearest training rows on both sides of each explained row."""
    candidates = _sample_candidates(subject)
    candidate_predictions = subject.predictor.predict(candidates.X)
    distances_by_row = _distances(subject, candidates)
    cases = []
    for row, distances in zip(subject.cases, distances_by_row):
        nearest_first = np.argsort(distances, kind="stable")
        sides = {}
        for title, is_on_side in _sides(subject, row, candidate_predictions).items():
            picked = nearest_first[is_on_side[nearest_first]][: settings.count]
            sides[title] = as_exemplars(subject, row, candidates.take(picked), distances[picked])
        cases.append(ExemplarCase(row=row, sides=sides))
    return Exemplars(path=subject.predictor.path, searched=len(candidates), cases=cases)


def _sample_candidates(subject: ModelUnderAudit) -> Rows:
    """Return as many of the training rows as can be searched."""
    feature_count = len(subject.data.free)
    wanted = min(_MAX_CANDIDATES, _MAX_CANDIDATE_CELLS // feature_count)
    affordable = subject.predictor.affordable_rows(wanted, feature_count, _PREDICTION_BUDGET)
    positions = seeds.sample(len(subject.fitted), affordable, subject.seed, "exemplars")
    return subject.fitted.take(positions)


def _distances(subject: ModelUnderAudit, candidates: Rows) -> np.ndarray:
    """Return the distances [explained row, candidate], in standard deviations of the prediction."""
    rows = list(subject.cases)
    if not rows:
        return np.empty((0, len(candidates)))
    X = subject.test.X[rows]
    # Each distinct value of a feature is tried once, however many candidates have it.
    edits = []
    value_indices = []
    for column in subject.data.free:
        values, value_of_candidate = np.unique(candidates.X[:, column], return_inverse=True)
        edits.append(Edit.grid([column], values))
        value_indices.append(value_of_candidate)

    total_change = np.zeros((len(candidates), len(rows)))
    for value_of_candidate, predictions in zip(value_indices, subject.predictor.what_if(X, edits)):
        change_by_value = np.abs(predictions - subject.predictions[rows]).mean(axis=2)
        total_change += change_by_value[value_of_candidate]
    model_distances = total_change.T / (subject.spread or 1)
    plain_distances = np.array([subject.distance.between(x, candidates.X) for x in X])
    return model_distances + _TIE_BREAK_WEIGHT * plain_distances


def _sides(
    subject: ModelUnderAudit, row: int, candidate_predictions: np.ndarray
) -> dict[str, np.ndarray]:
    """Return which candidates lie on each side of an explained row, by the side's title."""
    if subject.data.classes:
        is_same = decide(candidate_predictions, subject.threshold) == subject.decisions[row]
        return {"Same decision": is_same, "Other decision": ~is_same}
    is_no_higher = candidate_predictions[:, 0] <= subject.predictions[row, 0]
    return {"Predicted no higher": is_no_higher, "Predicted higher": ~is_no_higher}


def as_exemplars(
    subject: ModelUnderAudit, row: int, similar_rows: Rows, distances: np.ndarray
) -> list[Exemplar]:
    """Return records of `similar_rows`, which lie at these distances from the test row `row`."""
    predictions = subject.predictor.predict_exactly(similar_rows.X)[:, subject.output_of(row)]
    return [
        Exemplar(
            id=similar_rows.label(index),
            line=similar_rows.lines[index],
            values=subject.values(similar_rows.X[index]),
            actual=subject.actual(similar_rows.y[index]),
            prediction=predictions[index],
            distance=distances[index],
        )
        for index in range(len(similar_rows))
    ]


def comparison_table(
    page: Page, case: Case, exemplars_by_title: dict[str, list[Exemplar]], caption: str
) -> Table:
    """Return a table with a column for the explained row and for each exemplar.

    Its lines are the features that matter most, the prediction and the actual outcome.
    """
    head = ["", "This row"]
    compared: list[Case | Exemplar] = [case]
    predictions = [case.prediction[case.output]]
    for title, exemplars in exemplars_by_title.items():
        for exemplar in exemplars:
            head.append(f"{title} ({page.row_name(exemplar)})")
            compared.append(exemplar)
            predictions.append(exemplar.prediction)

    lines = []
    for name in _shown_features(page, case):
        cells = [page.cell(name, record.values[name]) for record in compared]
        lines.append([page.label(name), *cells])
    lines.append(["Prediction", *map(number, predictions)])
    target = page.data.target
    outcomes = ["" if row.actual is None else page.cell(target, row.actual) for row in compared]
    lines.append(["Actual", *outcomes])
    return Table(head, lines, figures_from=1, caption=caption)


def _shown_features(page: Page, case: Case) -> list[str]:
    """Return the model's most important features, and any others that this row's reasons name."""
    reasons = page.find(Reasons)
    of_row = reasons.of_row(case.row) if reasons else None
    named = [reason.feature for reason in of_row.weighty] if of_row else []
    return list(dict.fromkeys([*page.ranked_features[:_SHOWN_FEATURES], *named]))


def _details(page: Page, case: Case) -> list[Block]:
    """Return the table of one explained row's exemplars."""
    exemplars = page.record(Exemplars)
    sides = next(stored.sides for stored in exemplars.cases if stored.row == case.row)
    searched = count(exemplars.searched, "training row")
    caption = f"The rows that the model treats most like this one, among {searched}"
    return [comparison_table(page, case, sides, caption)]


EXEMPLARS = Explainer(
    name="exemplars",
    record=Exemplars,
    compute=explain,
    arguments=settings_only,
    local=True,
    settings=ExemplarSettings,
    in_cases=CaseContribution("exemplars", _SHEET, details=_details),
)

"""Stores the cases: the rows of the test set that the local explainers explain.

The records of those explainers refer to a case only by its position in the test. Its values, its
prediction and its actual outcome are stored once, here.
"""

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.explainers.base import CaseContribution, Explainer


def explain(subject: ModelUnderAudit) -> Cases:
    """Return a record of each row that was picked to be explained."""
    cases = [_describe_row(subject, row, reasons) for row, reasons in subject.cases.items()]
    return Cases(cases=cases)


def _describe_row(subject: ModelUnderAudit, row: int, reasons: list[str]) -> Case:
    """Return the record of one test row. `reasons` say why the row was picked."""
    test = subject.test
    classes = subject.data.classes
    return Case(
        row=row,
        id=test.label(row),
        line=test.lines[row],
        reasons=reasons,
        values=subject.values(test.X[row]),
        prediction=subject.predictions[row],
        decision=classes[subject.decisions[row]] if classes else None,
        actual=subject.actual(test.y[row]),
        output=subject.output_of(row),
    )


CASES = Explainer(
    name="cases",
    record=Cases,
    compute=explain,
    local=True,
    asks_model=False,
    # The contribution is empty, but having one makes "Single cases" report this stage's failure.
    in_cases=CaseContribution(),
)

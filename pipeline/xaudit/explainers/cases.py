"""The explained rows themselves."""

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.schema.cases import Case, Cases
from xaudit.explainers.base import CaseContribution, Explainer


def explain(subject: ModelUnderAudit) -> Cases:
    classes, test = subject.data.classes, subject.test
    return Cases(
        cases=[
            Case(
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
            for row, reasons in subject.cases.items()
        ]
    )


CASES = Explainer(
    "cases", Cases, explain, local=True, asks_model=False, in_cases=CaseContribution()
)

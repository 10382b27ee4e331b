"""One row's SHAP values in the report, as a waterfall chart.

The chart starts at the base value. Each feature is a step of the size of its SHAP value, from the
largest to the smallest, and the last step ends at the row's prediction.
"""

from typing import NamedTuple

import numpy as np

from xaudit.analysis.display.chart import Axis, Boxes, Chart, Guide, Mark
from xaudit.analysis.display.colours import BLUE, ORANGE
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import side_notes
from xaudit.analysis.schema.cases import Case
from xaudit.core.wording import count, number, signed
from xaudit.explainers.shap.records import Shap, ShapCase

_MAX_STEPS = 9  # With more features than this, the last step sums up all that are left.
_BAR_HALF_WIDTH = 0.34  # Neighbouring bars are 1 apart.
_SAME_VALUE = 1e-6  # An end of the waterfall this close to its prediction is printed only once.


class _Step(NamedTuple):
    """One bar of the waterfall."""

    label: str
    size: float
    size_text: str


def waterfall(page: Page, case: Case, output: int) -> tuple[Chart, str]:
    """Return the chart for one row and one output of the model, and a sentence for its caption."""
    shap = page.record(Shap)
    shap_case = next(shap_case for shap_case in shap.cases if shap_case.row == case.row)
    base = shap.base[output]
    total = shap_case.total[output]
    steps = _steps(page, shap, shap_case, case, output)

    sizes = [step.size for step in steps]
    ends = base + np.cumsum([0, *sizes])
    corners = [
        (position - _BAR_HALF_WIDTH, position + _BAR_HALF_WIDTH, ends[position], ends[position + 1])
        for position in range(len(steps))
    ]
    colours = [ORANGE if size > 0 else BLUE for size in sizes]
    axis_label = f"From base value (dashed) to prediction, in {page.scale_name(shap.unit)}"
    value_axis, notes = side_notes(axis_label, [step.size_text for step in steps], ends)
    step_axis = Axis(kind="levels", levels=[step.label for step in steps])
    marks: list[Mark] = [Guide(base, dashed=True), Guide(total), Boxes(corners, colours), *notes]
    chart = Chart("SHAP waterfall", step_axis, value_axis, marks, title="SHAP")

    start = _describe_end(page, base, shap.base_prediction[output])
    end = _describe_end(page, total, case.prediction[output])
    text = f"The SHAP chart leads from the base value of {start} to this row's {end}"
    if shap_case.contributions[:, output].any():
        verb = "raises" if sizes[0] > 0 else "lowers"
        text += f". Its largest step is {steps[0].label}, which {verb} it"
        if sizes[0] * (total - base) < 0:
            text += ", but the other features outweigh that"
    return chart, f"{text}."


def _steps(page: Page, shap: Shap, shap_case: ShapCase, case: Case, output: int) -> list[_Step]:
    """Return the waterfall's steps, with the largest first."""
    contributions = shap_case.contributions[:, output]
    largest_first = np.argsort(-np.abs(contributions), kind="stable")
    named_count = len(contributions) if len(contributions) <= _MAX_STEPS else _MAX_STEPS - 1

    steps = []
    for position in largest_first[:named_count]:
        name = shap.features[position]
        label = f"{page.label(name)} = {page.cell(name, case.values[name])}"
        size_text = signed(contributions[position], 2)
        if shap_case.standard_errors is not None:
            size_text += f" ±{number(shap_case.standard_errors[position, output], 1)}"
        steps.append(_Step(label, contributions[position], size_text))

    others = largest_first[named_count:]
    if len(others):
        size = contributions[others].sum()
        steps.append(_Step(count(len(others), "other feature"), size, signed(size, 2)))
    return steps


def _describe_end(page: Page, value: float, prediction: float) -> str:
    """Return one end of the waterfall, with its prediction if that is on another scale."""
    if abs(value - prediction) < _SAME_VALUE * (1 + abs(value)):
        return number(value)
    quantity = page.data.score_name if page.data.classes else "prediction"
    return f"{number(value)} ({quantity} {number(prediction)})"

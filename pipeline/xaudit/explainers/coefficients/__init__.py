"""The coefficients of a linear model, in the user's units and per standard deviation."""

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Method
from xaudit.explainers.base import STRUCTURE, Explainer
from xaudit.explainers.coefficients import compute, section
from xaudit.explainers.coefficients.compute import Coefficients


def _arguments(context: PlanningContext) -> tuple | None:
    """Return the arguments of `explain`, or None if the model is not a sum of terms."""
    fast_path = context.model.fast_path
    if fast_path and fast_path.path == "closed form":
        return (context.model.knows_training,)
    return None


COEFFICIENTS = Explainer(
    name="coefficients",
    record=Coefficients,
    compute=compute.explain,
    arguments=_arguments,
    needs=(FAST_PATH,),
    settings=Method,  # Its only key is `enabled`.
    section=ReportSection(
        STRUCTURE.id, STRUCTURE.title, section.blocks, stays_open=section.is_tariff
    ),
)

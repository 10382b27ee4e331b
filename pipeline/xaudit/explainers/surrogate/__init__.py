"""Surrogates: a linear model and a small tree that are fitted to copy the audited model.

They are easy to read, but a conclusion rests on one only if it copies the model well enough.
"""

from xaudit.analysis.declaration import ReportSection
from xaudit.explainers.base import Explainer, settings_only
from xaudit.explainers.surrogate import compute, section
from xaudit.explainers.surrogate.compute import Surrogates, SurrogateSettings

SURROGATE = Explainer(
    name="surrogate",
    record=Surrogates,
    compute=compute.explain,
    arguments=settings_only,
    asks_model=False,  # The stored predictions are enough, so a column of scores can be copied too.
    needs_probabilities=True,
    settings=SurrogateSettings,
    section=ReportSection("surrogates", "Simple stand-ins for the model", section.blocks),
)

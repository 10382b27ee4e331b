"""The table of an explanation method's properties and caveats, with which its section ends.

The properties follow Sokol and Flach's "Explainability fact sheets". The report shows each under
a heading in plain words.
"""

from dataclasses import dataclass
from functools import partial

from xaudit.analysis.display.blocks import Fold, Table
from xaudit.core.wording import sentence

_HEADINGS = {
    "relation": "How it relates to the model",
    "compatibility": "Models that it suits",
    "modelling": "Tasks that it suits",
    "scope": "Scope",
    "target": "What it explains",
    "data": "Data",
    "features": "Features",
    "form": "What it gives",
    "caveats": "When it misleads",
}


@dataclass(frozen=True, kw_only=True)
class FactSheet:
    """An explanation method's properties. The defaults describe a global one for any model."""

    name: str
    relation: str = "applied to the finished model"  # Or else it is part of the model.
    compatibility: str = "any model"  # The models that it works for.
    # The kinds of task that it works for.
    modelling: str = "regression, and classification with or without probabilities"
    scope: str = "global"  # Whether it is about all rows, or is local to one.
    target: str = "model"  # What it explains.
    data: str = "tabular"
    features: str = "numeric, categorical, boolean and date"
    form: str  # What the explanation looks like.
    caveats: str  # When it misleads.


# This makes the sheet of a method that explains one prediction.
LocalSheet = partial(FactSheet, scope="local", target="prediction")


def fact_sheets(*sheets: FactSheet) -> Fold:
    """Return a fold with a table for each sheet."""
    tables = []
    for sheet in sheets:
        rows = [(heading, getattr(sheet, field)) for field, heading in _HEADINGS.items()]
        tables.append(Table((), rows, caption=sentence(sheet.name)))
    return Fold("Fact sheets and caveats" if len(sheets) > 1 else "Fact sheet and caveats", tables)

"""A method's fact sheet, after Sokol's explanation properties."""

from dataclasses import dataclass
from functools import partial

from xaudit.analysis.display.blocks import Fold, Table
from xaudit.core.wording import sentence


@dataclass(frozen=True, kw_only=True)
class FactSheet:
    """The properties of an explanation method. The defaults describe a global, agnostic one."""

    name: str
    relation: str = "post-hoc"
    compatibility: str = "any model"
    modelling: str = "regression, and crisp or probabilistic classification"
    scope: str = "global"
    target: str = "model"
    data: str = "tabular"
    features: str = "numeric, categorical, boolean and date"
    form: str
    caveats: str


LocalSheet = partial(FactSheet, scope="local", target="prediction")


def fact_sheets(*sheets: FactSheet) -> Fold:
    """Return a fold with a table for each sheet."""
    tables = []
    for sheet in sheets:
        rows = [(sentence(field), text) for field, text in vars(sheet).items() if field != "name"]
        tables.append(Table((), rows, caption=sentence(sheet.name)))
    return Fold("Fact sheets and caveats" if len(sheets) > 1 else "Fact sheet and caveats", tables)

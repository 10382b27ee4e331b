"""A method's fact sheet, after Sokol's explanation properties."""

from dataclasses import dataclass
from functools import partial

from xaudit.report.blocks import Fold, Table
from xaudit.wording import sentence


@dataclass(frozen=True, kw_only=True)
class FactSheet:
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
    tables = []
    for sheet in sheets:
        (_, name), *facts = vars(sheet).items()
        tables.append(Table((), [(sentence(k), text) for k, text in facts], caption=sentence(name)))
    return Fold(f"Fact sheet{'s' * (len(sheets) > 1)} and caveats", tables)

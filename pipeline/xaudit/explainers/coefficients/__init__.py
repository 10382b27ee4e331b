"""A linear model's coefficients, in the user's units and standardised."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Table, Text, long_table
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.performance import FAST_PATH
from xaudit.analysis.schema.config import Method
from xaudit.core.wording import number, signed
from xaudit.explainers.base import STRUCTURE, Explainer
from xaudit.explainers.coefficients import compute
from xaudit.explainers.coefficients.compute import Coefficients, Term
from xaudit.explainers.shap.records import Shap

_BARS, _MOST_TERMS = 12, 500
_TIED = 0.9
SHEET = FactSheet(
    name="coefficients",
    relation="ante-hoc",
    compatibility="linear, logistic and other generalised linear models",
    form="one weight per input",
    caveats="Each holds the other inputs fixed. With correlated features, sizes and even signs are "
    "unstable. A penalty shrinks them towards zero.",
)


def blocks(page: Page) -> list[Block]:
    found = page.find(Coefficients)
    return (
        [*describe(page, found), fact_sheets(SHEET)] if found else page.why_absent("coefficients")
    )


def describe(page: Page, found: Coefficients) -> Iterator[Block]:
    if not found.terms:
        return
    used = {term.feature for term in found.terms}
    tied = [p for p in page.data.associations if p.strength >= _TIED and used >= set(p.features)]
    if tied:
        yield Text(
            f"Some inputs go together closely, such as {page.labels(tied[0].features)}. The sizes "
            "and even the signs of their coefficients mean little on their own.",
            "caution",
        )
    shap, usual = page.find(Shap), "log-odds" if page.data.classes else page.data.target
    unit = found.unit or (shap.unit if shap and not page.data.classes else usual)
    for output in page.plotted_outputs:
        of = page.scale_name(unit).removesuffix(" before softmax")
        if page.data.classes:
            of += f" of {page.class_name(page.data.outputs[output])}"
        terms = sorted(found.terms, key=lambda term: -abs(term.standardised[output]))[:_MOST_TERMS]
        names = [
            page.label(t.feature)
            + (f": {t.text.split(', against ')[0]}" if ", against " in t.text else "")
            for t in terms[:_BARS]
        ]
        first = terms[0]
        sizes, along = (
            [t.standardised[output] for t in terms[:_BARS]],
            f"Change in {of} per standard deviation",
        )
        effect = f"{signed(first.coefficient[output])} in {of}"
        caption = f"The intercept is {number(found.intercept[output], 4)}"
        ratios = ["Odds ratio"] * (first.odds_ratio is not None)
        if first.factor is not None:
            effect = f"it multiplies the prediction by {_ratio(first, output)}"
            caption += f", so the factors multiply a base of {number(np.exp(found.intercept[0]))}"
            ratios = ["Factor"]
        yield Figure(
            [bars("Standardised coefficients", names, sizes, along, signed=True)],
            f"The largest term is {page.label(first.feature)}: {effect} ({first.text}), with the "
            "other inputs held fixed.",
        )
        rows = [
            [page.label(t.feature), t.text, signed(t.coefficient[output])]
            + [*[_ratio(t, output)] * len(ratios), signed(t.standardised[output], 2)]
            for t in terms
        ]
        head = ["Feature", "Term", "Coefficient", *ratios, "Standardised"]
        yield from long_table(Table(head, rows, 2, caption), _BARS, "terms")


def _ratio(term: Term, output: int) -> str:
    """With enough digits to differ from 1."""
    ratios = term.odds_ratio if term.factor is None else term.factor
    ratio = np.nan if ratios is None else ratios[output]
    near_one = int(np.clip(-np.log10(abs(ratio - 1) + 1e-9), 0, 6)) if np.isfinite(ratio) else 0
    return number(ratio, 3 + near_one)


COEFFICIENTS = Explainer(
    "coefficients",
    Coefficients,
    compute.explain,
    lambda s: () if s.model.fast_path and s.model.fast_path.path == "closed form" else None,
    needs=(FAST_PATH,),
    settings=Method,
    section=ReportSection(*STRUCTURE, blocks),
)

"""Models that explain themselves, and surrogates that stand in for those that do not."""

from collections.abc import Iterator

import numpy as np

from xaudit.report.document import Block, Figure, Fold, Section, Table, Text, long_table
from xaudit.report.fact_sheets import fact_sheets
from xaudit.report.page import Page
from xaudit.report.plots import bars
from xaudit.report.sections import tree
from xaudit.results.explanations import Coefficients, Surrogates
from xaudit.results.models import METRIC_NAMES
from xaudit.wording import count, number, percent, signed

_BARS, _MOST_TERMS = 12, 500
_TIED = 0.9


def own_section(page: Page) -> Section | None:
    methods, blocks = page.methods, [*page.absent("coefficients"), *page.absent("tree")]
    if methods.coefficients:
        blocks += [*_coefficients(page, methods.coefficients), fact_sheets("coefficients")]
    if methods.tree:
        blocks += [*tree.blocks(page, methods.tree.tree), fact_sheets("tree")]
    return Section("structure", "The model's own structure", blocks) if blocks else None


def surrogate_section(page: Page) -> Section:
    found = page.methods.surrogate
    return Section(
        "surrogates",
        "Simple stand-ins for the model",
        list(_surrogates(page, found)) if found else page.absent("surrogate"),
    )


def _surrogates(page: Page, found: Surrogates) -> Iterator[Block]:
    yield Text(
        f"Each surrogate was fitted to the model's predictions for {found.trained_on} "
        f"({count(found.training_rows, 'row')}), and judged on {found.judged_rows:,} other rows. "
        "Fidelity is how well it copies the model, not how right it is."
    )
    classes = bool(page.data.classes)
    rows = [
        [
            f"{fit.kind.capitalize()} surrogate",
            number(fit.r2),
            *[percent(fit.agreement or 0)] * classes,
            number(fit.score),
            "usable" if fit.usable else "unusable",
        ]
        for fit in found.fits
    ]
    rows.append(["The model itself", "", *[""] * classes, number(found.model_score), ""])
    yield Table(
        [
            "",
            "Fidelity R²",
            *["Same decision"] * classes,
            f"{METRIC_NAMES[found.metric]} on the true target",
            "Gate",
        ],
        rows,
        1,
    )
    for fit in found.fits:
        inside = (
            list(_coefficients(page, fit.coefficients))
            if fit.coefficients
            else list(tree.blocks(page, fit.tree))
            if fit.tree
            else []
        )
        if fit.usable:
            yield Text(f"The {fit.kind} surrogate is usable: {fit.reason}.")
        else:
            yield Text(
                f"The {fit.kind} surrogate is unusable, and no conclusion rests on it: "
                f"{fit.reason}.",
                "caution",
            )
        if fit.usable and not (page.methods.coefficients or page.methods.tree):
            yield Section(f"surrogate-{fit.kind}", f"The {fit.kind} surrogate", inside)
        else:
            yield Fold(f"The {'' if fit.usable else 'unusable '}{fit.kind} surrogate", inside)
    yield fact_sheets("surrogate", "coefficients", "tree")


def _coefficients(page: Page, found: Coefficients) -> Iterator[Block]:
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
    unit = (
        "log-odds"
        if page.data.classes
        else "the linear score"
        if page.methods.shap and page.methods.shap.unit.startswith("log of")
        else page.label(page.data.target)
    )
    for output in page.outputs:
        of = (
            f"{unit} of {page.class_name(page.data.outputs[output])}" if page.data.classes else unit
        )
        terms = sorted(found.terms, key=lambda term: -abs(term.standardised[output]))[:_MOST_TERMS]
        names = [
            page.label(t.feature)
            + (f": {t.text.split(', against ')[0]}" if ", against " in t.text else "")
            for t in terms[:_BARS]
        ]
        first = terms[0]
        yield Figure(
            [
                bars(
                    "Standardised coefficients",
                    names,
                    [t.standardised[output] for t in terms[:_BARS]],
                    f"Change in {of} per standard deviation",
                    signed=True,
                )
            ],
            f"The largest term is {page.label(first.feature)}: "
            f"{signed(first.coefficient[output])} in {of} ({first.text}), with the other inputs "
            "held fixed.",
        )
        odds = first.odds_ratio is not None
        rows = [
            [
                page.label(t.feature),
                t.text,
                signed(t.coefficient[output]),
                *[_odds(t.odds_ratio, output)] * odds,
                signed(t.standardised[output], 2),
            ]
            for t in terms
        ]
        head = ["Feature", "Term", "Coefficient", *["Odds ratio"] * odds, "Standardised"]
        yield from long_table(
            Table(head, rows, 2, f"The intercept is {number(found.intercept[output], 4)}"),
            _BARS,
            "terms",
        )


def _odds(ratios: np.ndarray | None, output: int) -> str:
    """With enough digits to differ from 1."""
    ratio = np.nan if ratios is None else ratios[output]
    near_one = int(np.clip(-np.log10(abs(ratio - 1) + 1e-9), 0, 6)) if np.isfinite(ratio) else 0
    return number(ratio, 3 + near_one)

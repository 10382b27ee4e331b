"""Shows a linear model's coefficients in the report, as bars and as a table for each output."""

from collections.abc import Iterator

import numpy as np

from xaudit.analysis.display.blocks import Block, Figure, Table, Text, long_table
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.core.wording import number, p_value, signed
from xaudit.explainers.coefficients.compute import AGAINST, Coefficients, Term
from xaudit.metrics.clusters import Z95

_MAX_BARS = 12
_MAX_TABLED_TERMS = 500
_COLLINEAR_STRENGTH = 0.9  # From this association up, two inputs' coefficients get a caution.
_LARGEST_RATIO = 10_000
_MAX_EXTRA_DIGITS = 6
_MAX_UNFOLDED_TESTS = 30
_IF_PENALISED = (
    " They take the rows as independent. If the fit had a penalty, as scikit-learn's logistic "
    "regression has by default, they are only a guide, and the p-values tend to be too large."
)
_BASIS_IN_WORDS = {
    "file": "The standard errors are those in the model's own file.",
    "training rows": "The standard errors are those of an unpenalised fit on the {rows} training "
    f"rows.{_IF_PENALISED}",
    "other rows": "The model's own training rows are not known, so the standard errors are those "
    f"of an unpenalised fit on {{rows}} rows of this data.{_IF_PENALISED}",
}

SHEET = FactSheet(
    name="coefficients",
    relation="read from the model itself",
    compatibility="linear, logistic and other generalised linear models",
    form="one weight per input",
    caveats="Each holds the other inputs fixed. With correlated features, sizes and even signs are "
    "unstable. A penalty shrinks them towards zero.",
)


def blocks(page: Page) -> list[Block]:
    """Return the blocks on the audited model's coefficients, or the reason why there are none."""
    coefficients = page.find(Coefficients)
    if coefficients is None:
        return page.why_absent("coefficients")
    if page.model.fit and page.model.fit.card.is_scorecard and page.data.rules.has_threshold:
        return []  # Its own table of bins says more.
    return [*describe(page, coefficients), *_tests(page, coefficients), fact_sheets(SHEET)]


def is_tariff(page: Page) -> bool:
    """Return whether the model is a product of factors, which an actuary reads before all else."""
    coefficients = page.find(Coefficients)
    return coefficients is not None and any(term.factor is not None for term in coefficients.terms)


def _tests(page: Page, coefficients: Coefficients) -> Iterator[Block]:
    """Yield the standard errors and tests of a regression that the user has chosen."""
    inference = coefficients.inference
    if inference is None or page.setup.is_default_model:
        return
    directions = page.setup.directions
    for output in page.plotted_outputs:
        head = ["Feature", "Term", "Coefficient", "Standard error", "p", "Variance inflation"]
        has_signs = bool(directions) and output == page.setup.leading_output
        rows = []
        for term in coefficients.terms[:_MAX_TABLED_TERMS]:
            assert term.standard_error is not None and term.p_value is not None
            size = term.coefficient[output]
            row = [page.label(term.feature), term.text, signed(size)]
            row += [number(term.standard_error[output], 2), p_value(term.p_value[output])]
            row.append(number(term.variance_inflation, 2))
            if has_signs:
                is_slope = AGAINST not in term.text
                expected = directions.get(term.feature, 0) if is_slope else 0
                row.append({0: "", 1: "as declared", -1: "WRONG"}[int(np.sign(size * expected))])
            rows.append(row)
        caption = "The tests of the coefficients"
        if len(page.data.outputs) > 1:
            caption += f" for {page.class_name(page.data.outputs[output])}"
        table = Table([*head, "Sign"] if has_signs else head, rows, 2, caption)
        yield from long_table(table, _MAX_UNFOLDED_TESTS, "terms")
    yield Text(_BASIS_IN_WORDS[inference.basis].format(rows=f"{inference.rows:,}"), "note")


def describe(page: Page, coefficients: Coefficients) -> Iterator[Block]:
    """Yield a figure and a table for each output, of the audited model or of a surrogate."""
    if not coefficients.terms:
        return
    if collinear := _collinear_features(page, coefficients):
        yield Text(
            f"Some inputs go together closely, such as {page.labels(collinear)}. The sizes "
            "and even the signs of their coefficients mean little on their own.",
            "caution",
        )
    for output in page.plotted_outputs:
        terms = sorted(coefficients.terms, key=lambda term: -abs(term.standardised[output]))
        yield _figure(page, terms[:_MAX_BARS], coefficients.unit, output)
        table = _table(page, terms[:_MAX_TABLED_TERMS], coefficients.intercept[output], output)
        yield from long_table(table, _MAX_BARS, "terms")


def _collinear_features(page: Page, coefficients: Coefficients) -> tuple[str, str] | None:
    """Return two features with terms that are very strongly associated, or None if no two are."""
    used_features = {term.feature for term in coefficients.terms}
    for association in page.data.associations:
        both_are_used = used_features.issuperset(association.features)
        if both_are_used and association.strength >= _COLLINEAR_STRENGTH:
            return association.features
    return None


def _figure(page: Page, terms: list[Term], unit: str, output: int) -> Figure:
    """Return bars of the standardised coefficients. The largest term must come first."""
    scale = page.scale_name(unit).removesuffix(" before softmax")
    if page.data.classes:
        scale += f" of {page.class_name(page.data.outputs[output])}"
    chart = bars(
        "Standardised coefficients",
        [_bar_label(page, term) for term in terms],
        [term.standardised[output] for term in terms],
        f"Change in {scale} per standard deviation",
        signed=True,
    )

    largest = terms[0]
    if largest.factor is None:
        effect = f"{signed(largest.coefficient[output])} in {scale}"
    else:
        effect = f"it multiplies the prediction by {_ratio_text(largest.factor[output])}"
    caption = (
        f"The largest term is {page.label(largest.feature)}: {effect} ({largest.text}), with the "
        "other inputs held fixed."
    )
    return Figure([chart], caption)


def _bar_label(page: Page, term: Term) -> str:
    """Return the feature's label, followed by the level if the term compares two values."""
    label = page.label(term.feature)
    if AGAINST not in term.text:
        return label
    level, _, _reference = term.text.partition(AGAINST)
    return f"{label}: {level}"


def _table(page: Page, terms: list[Term], intercept: float, output: int) -> Table:
    """Return a row for each term, with its odds ratio or factor if the model's link gives one."""
    head = ["Feature", "Term", "Coefficient"]
    caption = f"The intercept is {number(intercept, 4)}"
    if terms[0].factor is not None:
        head.append("Factor")
        caption += f", so the factors multiply a base of {number(np.exp(intercept))}"
    elif terms[0].odds_ratio is not None:
        head.append("Odds ratio")
    head.append("Standardised")

    rows = []
    for term in terms:
        row = [page.label(term.feature), term.text, signed(term.coefficient[output])]
        ratios = term.odds_ratio if term.factor is None else term.factor
        if ratios is not None:
            row.append(_ratio_text(ratios[output]) + _interval_of_ratio(term, output))
        row.append(signed(term.standardised[output], 2))
        rows.append(row)
    return Table(head, rows, figures_from=2, caption=caption)


def _interval_of_ratio(term: Term, output: int) -> str:
    """Return the 95% interval of a term's factor or odds ratio in brackets, or "" without one."""
    if term.standard_error is None or not np.isfinite(term.standard_error[output]):
        return ""
    margin = Z95 * term.standard_error[output]
    with np.errstate(over="ignore"):
        low, high = np.exp(term.coefficient[output] + np.array([-margin, margin]))
    return f" ({_ratio_text(low)} to {_ratio_text(high)})"


def _ratio_text(ratio: float) -> str:
    """Return a ratio with three digits, and with more if it is near 1, such as 1.00234."""
    if np.isnan(ratio):
        return number(ratio)
    # Such a ratio arises where one unit is far more than the feature's whole range.
    if not 1 / _LARGEST_RATIO <= ratio <= _LARGEST_RATIO:
        return f"over {_LARGEST_RATIO:,}" if ratio > 1 else f"under {1 / _LARGEST_RATIO:g}"
    # The small addend keeps the logarithm finite for a ratio of exactly 1.
    leading_zeros = -np.log10(abs(ratio - 1) + 1e-9)
    extra_digits = int(np.clip(leading_zeros, 0, _MAX_EXTRA_DIGITS))
    return number(ratio, 3 + extra_digits)

"""The report's section on the surrogates, the simple models that copy the audited one.

It gives each surrogate's fidelity, which is how well it copies, and then shows the surrogate.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, number, percent
from xaudit.explainers.coefficients import section as coefficients_section
from xaudit.explainers.coefficients.compute import Coefficients
from xaudit.explainers.surrogate.compute import SurrogateFit, Surrogates
from xaudit.explainers.tree import section as tree_section
from xaudit.explainers.tree.records import ModelTree
from xaudit.metrics.catalog import metric_title

_SHEET = FactSheet(
    name="surrogate models",
    form="coefficients, or a small tree",
    caveats="Describes the model only as far as its fidelity goes, and may be wrong for any one "
    "row. Equally faithful surrogates can tell different stories.",
)


def blocks(page: Page) -> Iterator[Block]:
    """Yield the section's content, or the reason why there are no surrogates."""
    surrogates = page.find(Surrogates)
    if surrogates is None:
        yield from page.why_absent("surrogate")
        return

    usable_kinds = [fit.kind for fit in surrogates.fits if fit.usable]
    if usable_kinds:
        yield Text(f"The {' and the '.join(usable_kinds)} surrogate can stand in for the model.")
    else:
        yield Text("No surrogate copies the model well enough to stand in for it.")
    yield Text(
        f"Each surrogate was fitted to the model's predictions for {surrogates.trained_on} "
        f"({count(surrogates.training_rows, 'row')}), and judged on {surrogates.judged_rows:,} "
        "other rows. Fidelity is how well it copies the model, not how right it is."
    )
    yield _fidelity_table(page, surrogates)
    for fit in surrogates.fits:
        yield from _show_fit(page, fit)
    yield fact_sheets(_SHEET, coefficients_section.SHEET, tree_section.SHEET)


def _fidelity_table(page: Page, surrogates: Surrogates) -> Table:
    """Return a row for each surrogate, and a last one with the score of the model itself."""
    fidelity_head = ["Fidelity R²"]
    if page.data.classes:
        fidelity_head.append("Same decision")
    head = ["", *fidelity_head, f"{metric_title(surrogates.metric)} on the true target", "Gate"]

    rows = []
    for fit in surrogates.fits:
        fidelity = ["explains nothing" if fit.r2 <= 0 else number(fit.r2)]
        if page.data.classes:
            fidelity.append(percent(fit.agreement or 0))
        gate = "usable" if fit.usable else "unusable"
        rows.append([f"{fit.kind.capitalize()} surrogate", *fidelity, number(fit.score), gate])
    no_fidelity = [""] * len(fidelity_head)
    rows.append(["The model itself", *no_fidelity, number(surrogates.model_score), ""])
    return Table(head, rows, figures_from=1)


def _show_fit(page: Page, fit: SurrogateFit) -> Iterator[Block]:
    """Yield whether the surrogate is usable, and then its tree or its coefficients.

    These are folded away if the surrogate is unusable, or if the report shows the audited model's
    own tree or coefficients.
    """
    content: list[Block] = []
    if fit.tree:
        content.extend(tree_section.describe(page, fit.tree))
    if fit.coefficients:
        content.extend(coefficients_section.describe(page, fit.coefficients))

    title = f"The {fit.kind} surrogate"
    if not fit.usable:
        yield Text(f"{title} is unusable, and no conclusion rests on it: {fit.reason}.", "caution")
        yield Fold(f"The unusable {fit.kind} surrogate", content)
        return
    yield Text(f"{title} is usable: {fit.reason}.")
    if page.find(Coefficients) or page.find(ModelTree):
        yield Fold(title, content)
    else:
        yield Section(f"surrogate-{fit.kind}", title, content)

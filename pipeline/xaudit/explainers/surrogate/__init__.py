"""Simple models that copy the audited one, and speak only if they copy it well."""

from collections.abc import Iterable, Iterator

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Fold, Section, Table, Text
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.core.wording import count, number, percent
from xaudit.explainers import coefficients
from xaudit.explainers.base import Explainer, settings_only
from xaudit.explainers.coefficients.compute import Coefficients
from xaudit.explainers.surrogate import compute
from xaudit.explainers.surrogate.compute import Surrogates, SurrogateSettings
from xaudit.explainers.tree import section as tree
from xaudit.explainers.tree.records import ModelTree
from xaudit.metrics.catalog import metric_title

_SHEET = FactSheet(
    name="surrogate models",
    form="coefficients, or a small tree",
    caveats="Describes the model only as far as its fidelity goes, and may be wrong for any one "
    "row. Equally faithful surrogates can tell different stories.",
)


def blocks(page: Page) -> Iterable[Block]:
    return (
        _surrogates(page, found)
        if (found := page.find(Surrogates))
        else page.why_absent("surrogate")
    )


def _surrogates(page: Page, found: Surrogates) -> Iterator[Block]:
    usable = [fit.kind for fit in found.fits if fit.usable]
    yield Text(
        f"The {' and the '.join(usable)} surrogate can stand in for the model."
        if usable
        else "No surrogate copies the model well enough to stand in for it."
    )
    yield Text(
        f"Each surrogate was fitted to the model's predictions for {found.trained_on} "
        f"({count(found.training_rows, 'row')}), and judged on {found.judged_rows:,} other rows. "
        "Fidelity is how well it copies the model, not how right it is."
    )
    classes = bool(page.data.classes)
    rows = [
        [
            f"{fit.kind.capitalize()} surrogate",
            "explains nothing" if fit.r2 <= 0 else number(fit.r2),
            *[percent(fit.agreement or 0)] * classes,
        ]
        + [number(fit.score), "usable" if fit.usable else "unusable"]
        for fit in found.fits
    ]
    rows.append(["The model itself", "", *[""] * classes, number(found.model_score), ""])
    score = f"{metric_title(found.metric)} on the true target"
    yield Table(["", "Fidelity R²", *["Same decision"] * classes, score, "Gate"], rows, 1)
    for fit in found.fits:
        inside = list(tree.describe(page, fit.tree)) if fit.tree else []
        inside += coefficients.describe(page, fit.coefficients) if fit.coefficients else []
        if fit.usable:
            yield Text(f"The {fit.kind} surrogate is usable: {fit.reason}.")
        else:
            yield Text(
                f"The {fit.kind} surrogate is unusable, and no conclusion rests on it: "
                f"{fit.reason}.",
                "caution",
            )
        if fit.usable and not (page.find(Coefficients) or page.find(ModelTree)):
            yield Section(f"surrogate-{fit.kind}", f"The {fit.kind} surrogate", inside)
        else:
            yield Fold(f"The {'' if fit.usable else 'unusable '}{fit.kind} surrogate", inside)
    yield fact_sheets(_SHEET, coefficients.SHEET, tree.SHEET)


SURROGATE = Explainer(
    "surrogate",
    Surrogates,
    compute.explain,
    settings_only,
    asks_model=False,
    needs_probabilities=True,
    settings=SurrogateSettings,
    section=ReportSection("surrogates", "Simple stand-ins for the model", blocks),
)

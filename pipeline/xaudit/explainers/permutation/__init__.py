"""Permutation importance: how much the loss grows when a column is shuffled."""

from collections.abc import Iterator

from xaudit.analysis.declaration import ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Fold, Section, Table, Text
from xaudit.analysis.display.fact_sheet import FactSheet, fact_sheets
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core.config.source import Problem
from xaudit.core.wording import count, from_to, interval
from xaudit.explainers.base import IMPORTANCE, Explainer, settings_only
from xaudit.explainers.permutation import compute
from xaudit.explainers.permutation.compute import Permutation, PermutationSettings
from xaudit.metrics.catalog import METRICS, metric_phrase

_BARS = 12
_SHEET = FactSheet(
    name="permutation importance",
    form="rise in loss per feature or group",
    caveats="Measures what this model relies on, not what the data could tell. Correlated features "
    "hide each other, and shuffling them makes unreal rows.",
)


def blocks(page: Page) -> list[Block]:
    found = page.find(Permutation)
    inside = list(_permutation(page, found)) if found else page.why_absent("permutation")
    return [Section("permutation", "Permutation importance", inside)]


def _permutation(page: Page, found: Permutation) -> Iterator[Block]:
    names, loss = (
        [name for name in page.ranked_features if name in found.single],
        metric_phrase(found.loss),
    )
    rises = found.importances()
    first, *others = sorted(names, key=lambda name: -rises[name])[:_BARS]
    plotted = [name for name in names if name in (first, *others)]
    shown = [found.single[name].difference for name in plotted]
    clear = sum(r.difference.low > 1e-9 * abs(rises[first]) for r in found.single.values())
    alt, along = "Rise in loss when a feature is shuffled", f"Rise in {loss}, with 95% interval"
    labels, ends = list(map(page.label, plotted)), [(d.low, d.high) for d in shown]
    yield Figure(
        [bars(alt, labels, [d.value for d in shown], along, ends)],
        f"Shuffling {page.label(first)} matters most: it takes the {loss} "
        f"{from_to(found.original, found.original + rises[first])}. The rise is clearly "
        f"above zero for {clear} of {count(len(names), 'feature')}.",
    )
    head = ("Shuffled", "Rise in loss", "Permuted ÷ original")
    rows = [
        (page.labels(r.features), interval(r.difference, 2), interval(r.ratio))
        for r in (*found.groups, *(found.single[n] for n in names))
    ]
    if found.groups:
        yield Table(
            head, rows[: len(found.groups)], 1, "Features that go together, shuffled as one"
        )
    yield Fold("Every feature's rise and ratio", [Table(head, rows[len(found.groups) :], 1)])
    yield Text(
        f"The mean of {len(found.single[first].repeats)} shuffles. {page.basis(found, found.rows)}",
        "note",
    )
    yield fact_sheets(_SHEET)


def _problems(s: PlanningContext[PermutationSettings]) -> Iterator[Problem]:
    loss = s.settings.loss
    if loss in ("log_loss", "brier", "deviance") and not METRICS[loss].suits(s.data.rules):
        yield s.unsuited_problem("explain", "permutation", "loss")


PERMUTATION = Explainer(
    "permutation",
    Permutation,
    compute.explain,
    settings_only,
    needs_probabilities=True,
    settings=PermutationSettings,
    problems=_problems,
    section=ReportSection(*IMPORTANCE, blocks),
)

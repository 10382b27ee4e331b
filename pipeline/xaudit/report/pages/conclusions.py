"""Opens each section with its conclusion, and folds what needs no attention."""

import re
from collections.abc import Callable
from dataclasses import replace

from xaudit.analysis.display.blocks import Block, Figure, Fold, Section, Text, walk
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.cases import Cases
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.catalog import CHECKS
from xaudit.core.wording import count, from_to, interval, listing
from xaudit.explainers.effects.records import PartialDependence
from xaudit.explainers.tables.grades import GRADING
from xaudit.explainers.tables.stress import Scenarios
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import findings, page_one

_OPEN = (
    "changes",
    "findings",
    "performance",
    "periods",
    "shap",
    "stress",
    "feature-0",
    "feature-1",
)
_END = re.compile(r"(?<=\.) ")


def drawn(page: Page, section: Section) -> Section:
    if section.id == "about" or section.id.startswith("text-"):
        return section
    blocks = [drawn(page, one) if isinstance(one, Section) else one for one in section.blocks]
    linked = [f for f in page.model.findings if findings.evidence(f) == f"#{section.id}"]
    lead = section.lead or (_LEADS[section.id](page) if section.id in _LEADS else "")
    has_detail = any(not isinstance(one, Text | Fold) for one in blocks)
    if counted := [f for f in linked if f.counts and section.id != "findings"]:
        lead = f"{_tally(counted)} {lead or counted[0].summary}"
    elif has_detail and not lead and (passed := [f for f in linked if f.status == "pass"]):
        lead = passed[0].summary
    if not lead:
        lead, blocks = _first_sentence(blocks)
    texts = [one for one in walk(blocks) if isinstance(one, Text)]
    failed = any("failed:" in one.text for one in texts) or bool(
        page.results.monitoring and any(one.tone == "caution" for one in texts)
    )
    holds_others = any(isinstance(one, Section) for one in blocks)
    asked = section.id == "calibration" and (
        GRADING.settings_in(page.config).grades or page.data.amounts
    )
    shown = section.id in _OPEN or asked or counted or failed or holds_others or not has_detail
    return replace(section, blocks=blocks, lead=lead, folded=not shown)


def _first_sentence(blocks: list[Block]) -> tuple[str, list[Block]]:
    """A section's first text or caption says what it found."""
    for at, block in enumerate(blocks):
        if isinstance(block, Text) and block.tone == "plain":
            return block.text, [*blocks[:at], *blocks[at + 1 :]]
        if isinstance(block, Figure):
            first, *rest = _END.split(block.caption, 1)
            return first, [*blocks[:at], replace(block, caption="".join(rest)), *blocks[at + 1 :]]
    return "", blocks


def _tally(counted: list[Finding]) -> str:
    amounts = [
        (sum(f.status == s for f in counted), n)
        for s, n in (("fail", "failure"), ("warn", "warning"))
    ]
    return f"{listing(count(*one) for one in amounts if one[0])}."


def _findings(page: Page) -> str:
    titles = dict.fromkeys(findings.title(f.check).lower() for f in page.model.findings if f.counts)
    if not titles:
        return "No finding counts against this model."
    return f"What counts against this model: {listing(titles, most=20)}."


def _evidence(page: Page) -> str:
    own = [f for f in page.model.findings if f.check in CHECKS and CHECKS[f.check].section]
    titles = dict.fromkeys(findings.title(f.check).lower() for f in own if f.counts)
    return (
        f"Of these, {listing(titles, most=20) or 'none'} count{'s' * (len(titles) < 2)} against it."
    )


def _stress(page: Page) -> str:
    if not (found := page.find(Scenarios)):
        return ""
    name, most = max(
        found.by_name.items(), key=lambda one: abs(one[1].mean_after - one[1].mean_before)
    )
    moved = from_to(most.mean_before, most.mean_after)
    return f"The scenario “{name}” moves the mean {page.quantity(found.output)} most: {moved}."


def _performance(page: Page) -> str:
    metric, measured = page.data.rules.headline[0], page.model.performance
    if not measured:
        return ""
    return (
        f"{metric_title(metric)} is {interval(measured.metrics[metric])} on the external test, "
        f"where always predicting the average gives {measured.baseline[metric].value:z.2f}."
    )


def _selection(page: Page) -> str:
    role = page_one.role(page)
    if role == "challenger" and page.results.champion:
        return f"This model is a challenger; the champion is “{page.results.champion}”."
    return f"This model is {'the champion' if role == 'champion' else role}."


def _leading(page: Page) -> str:
    if not page.model.importance:
        return ""
    names = page.ranked_features[:3]
    return f"{page.labels(names)} matter{'s' * (len(names) == 1)} most."


def _effects(page: Page) -> str:
    curves = found.effects if (found := page.find(PartialDependence)) else {}
    if not curves:
        return ""
    name = max(curves, key=lambda one: curves[one].importance)
    flat = sum(set(one.shapes) == {"flat"} for one in curves.values())
    return (
        f"On average, {page.label(name)} moves the prediction most. Of "
        f"{count(len(curves), 'curve')}, {flat or 'none'} {'are' if flat > 1 else 'is'} flat."
    )


def _cases(page: Page) -> str:
    if not (found := page.find(Cases)):
        return ""
    wrong = sum(one.decision not in (None, one.actual) for one in found.cases)
    decided = ""
    if page.data.classes and not page.is_masked(page.data.target):
        decided = f"; the model decides {wrong or 'none'} of them wrongly"
    return f"The report explains {count(len(found.cases), 'row')} of the external test{decided}."


_LEADS: dict[str, Callable[[Page], str]] = {
    "findings": _findings,
    "evidence": _evidence,
    "performance": _performance,
    "selection": _selection,
    "importance": _leading,
    "effects": _effects,
    "stress": _stress,
    "cases": _cases,
}

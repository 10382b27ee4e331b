"""Page one: what a reviewer needs before signing."""

from dataclasses import dataclass
from typing import Any

from xaudit.analysis.display.blocks import Table
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import bars
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.parity import PARITY
from xaudit.checks.threshold.measure import CutOffs
from xaudit.core.wording import count, interval, listing, number, percent
from xaudit.explainers.effects import effect_words
from xaudit.explainers.effects.records import PartialDependence
from xaudit.explainers.shap.records import Shap
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import changes, findings

_FINDINGS, _DRIVERS, _BARS = 5, 3, 6
_MOST_CHARACTERS = 220  # so that page one stays one page


@dataclass(frozen=True)
class Summary:
    facts: list[tuple[str, str]]
    verdict: str
    tally: str
    findings: list[Finding]
    performance: Table | None
    drivers: list[str]
    chart: Chart | None
    changes: str
    untested: str
    tested: str = "the external test"
    chart_title: str = "What drives the model"


def summarise(page: Page) -> Summary:
    return Summary(
        facts=[(name, shorten(text)) for name, text in _facts(page) if text],
        **of_findings(page),
        performance=_performance(page),
        drivers=[shorten(text) for text in _drivers(page)],
        chart=_chart(page),
        changes=shorten(changes.in_brief(page), 330),
        untested=shorten(_untested(page), 420),
    )


def of_findings(page: Page) -> dict[str, Any]:
    """A summary's `verdict`, `tally` and `findings`."""
    raised = [finding for finding in page.model.findings if finding.raised]
    shown = [
        f.model_copy(update={"summary": shorten(f.summary, 260) + _also(f, raised)})
        for f in _worst(_leading(raised))
    ]
    return {"verdict": page.model.verdict, "tally": _tally(page, raised), "findings": shown}


def shorten(text: str, most: int = _MOST_CHARACTERS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def role(page: Page) -> str:
    if page.model.type == "loaded":
        return "audited as supplied"
    return "champion" if page.name == page.results.champion else "challenger"


def _leading(raised: list[Finding]) -> list[Finding]:
    """One for each cause, and no advisory one."""
    return [f for f in raised if not (f.advisory or f.follows)]


def _also(finding: Finding, raised: list[Finding]) -> str:
    ids = {finding.id}
    while more := {f.id for f in raised if f.follows in ids} - ids:
        ids |= more
    others = (f.check for f in raised if f.follows in ids and f.check != finding.check)
    titles = dict.fromkeys(findings.title(check).lower() for check in others)
    return f" It also shows as {listing(titles)}." * bool(titles)


def _worst(raised: list[Finding]) -> list[Finding]:
    """Worst first; within a status, the checks that have said least come first."""
    turn = [sum(other.check == f.check for other in raised[:at]) for at, f in enumerate(raised)]
    ranked = sorted(
        range(len(raised)),
        key=lambda at: (not raised[at].counts, raised[at].status != "fail", turn[at]),
    )
    return [raised[at] for at in sorted(ranked[:_FINDINGS])]


def _facts(page: Page) -> list[tuple[str, str]]:
    about, data, fit = page.config.about, page.data, page.model.fit
    first, last = next(iter(data.parts.values())).first, data.parts["test"].last
    dates = f", from {first} to {last}" if isinstance(first, str) else ""
    return [
        ("Model", f"{page.name} ({fit.card.estimator if fit else page.model.type}), {role(page)}"),
        ("Parity", "".join(f.summary for f in page.model.findings if f.check == PARITY.name)),
        ("Overdue", findings.overdue(page)),
        ("Version", about.version),
        ("Owner", about.owner),
        (
            "Predicts",
            f"the {page.quantity()}" if data.task == "binary" else page.with_unit(data.target),
        ),
        _decisions(page),
        ("Purpose", about.purpose),
        ("Limits of use", about.limits),
        (
            "Data",
            f"{listing(dict.fromkeys(data.files))}: {count(data.rows, 'row')}{dates}; "
            f"{data.parts['test'].rows:,} in the external test",
        ),
    ]


def _decisions(page: Page) -> tuple[str, str]:
    """Return the fact on the adverse class, or where none is stated, on the positive decision."""
    position = page.setup.adverse_or_positive
    if position is None:
        return "Adverse class", ""
    name = page.class_name(page.data.classes[position])
    decided = ""
    if cut_offs := page.find(CutOffs):
        share = cut_offs.in_use.flagged if position == 1 else 1 - cut_offs.in_use.flagged
        decided = f"decided for {percent(round(share, 12))} of the external test"
    if page.setup.adverse is not None:
        return "Adverse class", f"{name}; {decided}" if decided else name
    if decided:
        return "Adverse class", f"not stated under `adverse`; “{name}” is {decided}"
    return "Adverse class", "not stated under `adverse`"


def _tally(page: Page, raised: list[Finding]) -> str:
    leading = _leading(raised)
    parts = [
        count(amount, noun)
        for amount, noun in (
            (sum(f.standing == "fail" for f in leading), "failure"),
            (sum(f.standing == "warn" for f in leading), "warning"),
            (sum(f.waived for f in leading), "waived finding"),
        )
        if amount
    ]
    advisory = sum(f.advisory for f in raised)
    text = (
        f"{listing(parts)}."
        if parts
        else f"No check raised a finding{' that counts' * bool(advisory)}."
    )
    if len(leading) > _FINDINGS:
        text += f" The {_FINDINGS} worst are below."
    if advisory:
        text += f" Further on: {count(advisory, 'advisory note')}."
    if failed := page.model.failures:
        text = f"These stages failed, so the audit is not complete: {listing(failed)}. {text}"
    return text


def _performance(page: Page) -> Table | None:
    own = page.model.performance
    if own is None:
        return None
    rivals = {
        n: m.fit.card.complexity
        for n, m in page.results.models.items()
        if m.fit and m.performance and n != page.name
    }
    shown = [(f"{shorten(page.name, 40)} (this model)", own.metrics)]
    if rivals:
        simplest = min(rivals, key=rivals.__getitem__)
        title = f"{shorten(simplest, 40)} (simplest other model)"
        shown.append((title, page.results.models[simplest].metrics))
    metrics = [name for name in page.data.rules.headline if name in own.metrics]
    rows = [
        [name, *(interval(scores[metric]) if metric in scores else "" for metric in metrics)]
        for name, scores in shown
    ]
    rows.append(
        ["Always the training average", *(number(own.baseline[metric].value) for metric in metrics)]
    )
    return Table(["With 95% intervals", *(metric_title(metric) for metric in metrics)], rows, 1)


def _drivers(page: Page) -> list[str]:
    curves = pdp.effects if (pdp := page.find(PartialDependence)) else {}
    moving = [
        name
        for name in page.ranked_features
        if name in curves and set(curves[name].shapes) != {"flat"}
    ]
    return [
        effect_words.describe_average(page, name, page.most_moved(curves[name].mean)[0])
        for name in moving[:_DRIVERS]
    ]


def _chart(page: Page) -> Chart | None:
    for method, own in page.model.importance.items():
        scores = page.data.importance_by_input(own)
        names, shap = (
            [name for name in page.ranked_features if name in scores][:_BARS],
            page.find(Shap),
        )
        label = (
            f"Mean absolute SHAP value ({page.scale_name(shap.unit)})"
            if shap
            else f"Importance by {page.explanations.rankings()[method].title}"
        )
        label += ", derived features credited to their inputs" * (len(scores) < len(own))
        alt = f"The leading features: {page.labels(names)}."
        labels = [shorten(page.label(name), 28) for name in names]
        return bars(alt, labels, [scores[name] for name in names], label)
    return None


def _untested(page: Page) -> str:
    parts = [f"Switched off: {listing(page.model.left_out)}."] * bool(page.model.left_out)
    for reason in dict.fromkeys(page.model.impossible.values()):
        stages = [stage for stage, why in page.model.impossible.items() if why == reason]
        parts.append(f"No {listing(stages, 'or', 12)}: {reason}.")
    for check in findings.checks_in(page.model.findings):
        own = [f for f in page.model.findings if f.check == check != PARITY.name]
        if gaps := [f.summary for f in own if f.status == "not_applicable" or f.kind == "small"]:
            parts.append(f"{findings.title(check)}: {' '.join(gaps)}")
    unsettled = [
        f for f in page.model.findings if f.status == "too_little_data" and f.kind != "small"
    ]
    if unsettled:
        titles = dict.fromkeys(findings.title(finding.check).lower() for finding in unsettled)
        parts.insert(0, f"Too close to call: {listing(titles)}.")
    return " ".join(parts) or "Every check could be run."

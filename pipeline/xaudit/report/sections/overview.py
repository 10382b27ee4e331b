"""The index: all models side by side."""

from xaudit.report.chart import BLUE, INK, Axis, Chart, Dots, Line, Mark, broken
from xaudit.report.document import (
    Badge,
    Block,
    Cell,
    Figure,
    Link,
    Section,
    Table,
    Text,
    long_table,
)
from xaudit.report.page import Page
from xaudit.report.sections import findings, summary
from xaudit.results.models import HEADLINE, METRIC_NAMES
from xaudit.wording import interval, number, percent


def sections(pages: list[Page]) -> list[Section]:
    lead = next(page for page in pages if page.name == page.results.decisive[0])
    return [
        Section("models", "Models", _models(pages)),
        Section("checks", "Checks", [_checks(pages)]),
        Section("importance", "Which features matter", _importance(lead, pages)),
    ]


def _models(pages: list[Page]) -> list[Block]:
    results, metrics = pages[0].results, HEADLINE[pages[0].data.task]
    chosen_by = next(
        (METRIC_NAMES[p.model.selection.metric] for p in pages if p.model.selection), None
    )
    rows: list[list[Cell]] = [
        [
            Link(page.name, f"{page.model.file}.html"),
            summary.role(page),
            Badge(page.model.verdict),
            *[number(page.model.selection.winner.score, 4) if page.model.selection else ""]
            * bool(chosen_by),
            *(
                interval(page.model.metrics[metric]) if page.model.metrics else ""
                for metric in metrics
            ),
        ]
        for page in pages
    ]
    head = [
        "Report",
        "Role",
        "Result",
        *[f"Held-out {chosen_by}"] * bool(chosen_by),
        *(f"Test {METRIC_NAMES[m]}" for m in metrics),
    ]
    blocks: list[Block] = [Table(head, rows, 3)]
    if chosen_by and results.champion:
        blocks.append(
            Text(
                f"The champion, {results.champion}, was chosen by its held-out score before "
                "retraining, without the external test.",
                "note",
            )
        )
    for page in pages:
        blocks += [
            Text(f"{page.name}: the stage {stage} failed: {error}", "caution")
            for stage, error in page.model.failures.items()
        ]
    scored = {page.name: page.model.metrics[metrics[0]] for page in pages if page.model.metrics}
    if len(scored) > 1:
        name, places = METRIC_NAMES[metrics[0]], range(len(scored))
        marks: list[Mark] = [
            Line(
                *broken([[at, at] for at in places], [[s.low, s.high] for s in scored.values()]),
                INK,
                1.2,
            ),
            Dots(list(places), [s.value for s in scored.values()], BLUE, 8),
        ]
        best = max(scored, key=lambda model: scored[model].value)
        chart = Chart(
            f"{name} of each model",
            Axis(kind="levels", levels=list(scored)),
            Axis(f"{name} on the external test, with 95% interval"),
            marks,
        )
        blocks.append(
            Figure(
                [chart],
                f"On the external test, {best} has the highest {name}: {interval(scored[best])}.",
            )
        )
    return blocks


def _checks(pages: list[Page]) -> Table:
    def worst(page: Page, check: str) -> Badge:
        finding = next(finding for finding in page.model.findings if finding.check == check)
        return Badge("waived" if finding.raised and not finding.counts else finding.status)

    rows: list[list[Cell]] = [
        [title, *(worst(page, check) for page in pages)] for check, title in findings.TITLES.items()
    ]
    return Table(["Check", *(page.name for page in pages)], rows)


def _importance(lead: Page, pages: list[Page]) -> list[Block]:
    shares = {}
    for page in pages:
        if total := sum((scores := page.model.importance.get("shap", {})).values()):
            shares[page.name] = {name: score / total for name, score in scores.items()}
    if not shares:
        return [Text("No model has SHAP values to compare.", "note")]
    rows = [
        [lead.label(name), *(percent(own[name]) if name in own else "" for own in shares.values())]
        for name in lead.order
    ]
    return long_table(
        Table(
            ["Feature", *shares],
            rows,
            1,
            "Each feature's share of the model's mean absolute SHAP values",
        ),
        12,
        "features",
    )

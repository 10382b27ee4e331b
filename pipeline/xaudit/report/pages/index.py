"""The index: all models side by side."""

from xaudit.analysis.display.blocks import (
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
from xaudit.analysis.display.chart import Axis, Chart, Dots, Line, Mark, join_lines
from xaudit.analysis.display.colours import BLUE, INK
from xaudit.analysis.display.page import Page
from xaudit.checks.verdict import SEVERITY
from xaudit.core.wording import interval, listing, number, percent
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import findings, page_one


def sections(pages: list[Page]) -> list[Section]:
    lead = next(page for page in pages if page.name == page.results.decisive[0])
    return [
        Section("models", "Models", _models(pages), _headline(pages)),
        Section("checks", "Checks", [_checks(pages)]),
        Section("importance", "Which features matter", _importance(lead, pages)),
    ]


def _headline(pages: list[Page]) -> str:
    """By verdict first. The external test's scores choose nothing."""
    results, ranks = pages[0].results, {p.name: SEVERITY.index(p.model.verdict) for p in pages}
    lead, best = results.decisive[0], min(ranks.values())

    def faults(name: str) -> str:
        own = [f for f in results.models[name].findings if f.counts]
        own = [f for f in own if f.status == own[0].status]
        return listing(dict.fromkeys(findings.title(f.check).lower() for f in own))

    def standing(name: str) -> str:
        said = {"pass": "passes", "incomplete": "has no complete audit"}
        said |= {"warn": f"has warnings on {faults(name)}", "fail": f"fails on {faults(name)}"}
        return said[results.models[name].verdict]

    def held_out(name: str) -> float:
        chosen = results.models[name].selection
        return chosen.gain * chosen.winner.score if chosen else float("-inf")

    role = "the supplied model" if results.models[lead].type == "loaded" else "the champion"
    if best >= SEVERITY.index("fail"):
        return f"Take none as it is: {role}, “{lead}”, {standing(lead)}. Try `xaudit remedy`."
    if ranks[lead] == best:
        why = ", and none has a better result" * (len(pages) > 1)
        return f"Take “{lead}”: it is {role} and {standing(lead)}{why}."
    name = max((name for name in ranks if ranks[name] == best), key=held_out)
    return f"Take “{name}”, which {standing(name)}: {role}, “{lead}”, {standing(lead)}."


def _models(pages: list[Page]) -> list[Block]:
    results, metrics = pages[0].results, pages[0].data.rules.headline
    chosen_by = next(
        (metric_title(p.model.selection.metric) for p in pages if p.model.selection), None
    )
    rows: list[list[Cell]] = []
    for page in pages:
        model, link = page.model, Link(page.name, f"{page.model.file}.html")
        held_out = [number(model.selection.winner.score, 4) if model.selection else ""]
        tested = [
            interval(model.metrics[metric]) if metric in model.metrics else "" for metric in metrics
        ]
        rows.append(
            [
                link,
                page_one.role(page),
                Badge(model.verdict, f"{model.file}.html#findings"),
                *held_out * bool(chosen_by),
                *tested,
            ]
        )
    head = ["Report", "Role", "Result", *[f"Held-out {chosen_by}"] * bool(chosen_by)]
    head += [f"Test {metric_title(metric)}" for metric in metrics]
    blocks: list[Block] = [Table(head, rows, 3)]
    if chosen_by and results.champion:
        note = "was chosen by its held-out score before retraining, without the external test."
        if pages[0].config.selection.prefer == "simplest":
            note = f"is the simplest within noise of the best. It {note}"
        blocks.append(Text(f"The champion, {results.champion}, {note}", "note"))
    for page in pages:
        blocks += [
            Text(f"{page.name}: the stage {stage} failed: {error}", "caution")
            for stage, error in page.model.failures.items()
        ]
    scored = {page.name: page.model.metrics[metrics[0]] for page in pages if page.model.metrics}
    if len(scored) > 1:
        name, places = metric_title(metrics[0]), range(len(scored))
        ends = join_lines([[at, at] for at in places], [[s.low, s.high] for s in scored.values()])
        marks: list[Mark] = [
            Line(*ends, INK, 1.2),
            Dots(list(places), [s.value for s in scored.values()], BLUE, 8),
        ]
        best = max(scored, key=lambda model: scored[model].value)
        along = Axis(f"{name} on the external test, with 95% interval")
        chart = Chart(
            f"{name} of each model", Axis(kind="levels", levels=list(scored)), along, marks
        )
        caption = f"On the external test, {best} has the highest {name}: {interval(scored[best])}."
        blocks.append(Figure([chart], caption))
    return blocks


def _checks(pages: list[Page]) -> Table:
    def worst(page: Page, check: str) -> Badge:
        finding = next((one for one in page.model.findings if one.check == check), None)
        if finding is None:
            return Badge("not_applicable")
        return Badge(finding.standing, f"{page.model.file}.html#findings")

    rows: list[list[Cell]] = [
        [findings.title(check), *(worst(page, check) for page in pages)]
        for check in findings.checks_in([f for page in pages for f in page.model.findings])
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
        for name in lead.ranked_features
    ]
    caption = "Each feature's share of the model's mean absolute SHAP values"
    return long_table(Table(["Feature", *shares], rows, 1, caption), 12, "features")

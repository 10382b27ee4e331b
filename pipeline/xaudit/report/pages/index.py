"""index.html of an audit: all its models side by side, and which one to pick.

The functions take a `Page` for each model. The main model is the one that the run is chiefly about:
the first that the user supplied, or else the champion, which is the best of the trained ones.
"""

from xaudit.analysis.display.blocks import (
    Badge,
    Block,
    Cell,
    Figure,
    Link,
    Section,
    Table,
    Text,
    failure,
    long_table,
)
from xaudit.analysis.display.chart import Axis, Chart, Dots, Line, Mark, join_lines
from xaudit.analysis.display.colours import BLUE, INK
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.results import ModelResults
from xaudit.core.records import Estimate
from xaudit.core.wording import interval, number, percent
from xaudit.metrics.catalog import metric_phrase, metric_title
from xaudit.report.pages import findings, in_practice, page_one, recommendation

_SHOWN_FEATURES = 12


def sections(pages: list[Page]) -> list[Section]:
    """Return the sections that compare the models' scores, findings and leading features."""
    main = next(page for page in pages if page.name == page.results.decisive[0])
    return [
        recommendation.section(main, pages),
        Section("models", "Models", _compare_scores(pages)),
        Section("checks", "Checks", [_table_of_checks(pages)]),
        Section("importance", "Which features matter", _compare_importances(main, pages)),
    ]


def _compare_scores(pages: list[Page]) -> list[Block]:
    """Return the table of the models' scores, any failed stages, and a chart of the main metric."""
    selections = [page.model.selection for page in pages if page.model.selection]
    selection_metric = selections[0].metric if selections else None
    blocks: list[Block] = [_table_of_models(pages, selection_metric)]

    champion = pages[0].results.champion
    if selection_metric and champion:
        how = "was chosen by its score on rows that it had not been trained on. The test set "
        how += "played no part in that."
        if pages[0].config.selection.prefer == "simplest":
            how = f"is the simplest model that is not clearly worse than the best. It {how}"
        role = "champion" if champion in pages[0].results.decisive else "best challenger"
        blocks.append(Text(f"The {role}, {champion}, {how}", "note"))

    for page in pages:
        for stage, error in page.model.failures.items():
            blocks.append(failure(f"{page.name}: the stage {stage} failed: {error}"))

    metric = pages[0].data.rules.headline[0]
    scores = {page.name: page.model.metrics[metric] for page in pages if page.model.metrics}
    if len(scores) > 1:
        blocks.append(_figure_of_scores(metric_title(metric), scores))
    surer_scores = in_practice.on_all_rows(pages[0], list(scores))
    if surer_scores and not any(map(page_one.has_flattering_split, pages)):
        blocks.append(Text(surer_scores))
    return blocks


def _table_of_models(pages: list[Page], selection_metric: str | None) -> Table:
    """Return a row for each model. `selection_metric` is None if no model was trained."""
    test_metrics = in_practice.main_metrics(pages[0])
    head = ["Report", "Role", "Result"]
    if selection_metric:
        head.append(f"{metric_title(selection_metric)} in the selection")
    head += [f"Test {metric_phrase(metric)}" for metric in test_metrics]

    rows = []
    for page in pages:
        model = page.model
        row: list[Cell] = [
            Link(page.name, f"{model.file}.html"),
            page_one.role(page),
            Badge(model.verdict, _link_to_findings(model)),
        ]
        if selection_metric:
            row.append(number(model.selection.winner.score, 4) if model.selection else "")
        row += page_one.metric_cells(model.metrics, test_metrics)
        rows.append(row)
    return Table(head, rows, figures_from=3)


def _figure_of_scores(metric: str, scores: dict[str, Estimate]) -> Figure:
    """Return a figure of each model's test score and its interval. `metric` is a title."""
    positions = list(range(len(scores)))
    intervals = join_lines(
        [[position, position] for position in positions],
        [[score.low, score.high] for score in scores.values()],
    )
    marks: list[Mark] = [
        Line(*intervals, colour=INK, width=1.2),
        Dots(positions, [score.value for score in scores.values()], BLUE, size=8),
    ]
    chart = Chart(
        alt=f"{metric} of each model",
        x=Axis(kind="levels", levels=list(scores)),
        y=Axis(f"{metric} on the test set, with 95% interval"),
        marks=marks,
    )
    best = max(scores, key=lambda model: scores[model].value)
    caption = f"On the test set, {best} has the highest {metric}: {interval(scores[best])}."
    return Figure([chart], caption)


def _table_of_checks(pages: list[Page]) -> Table:
    """Return a table of each check's worst result for each model."""
    all_findings = [finding for page in pages for finding in page.model.findings]
    rows: list[list[Cell]] = []
    for check in findings.checks_in(all_findings):
        badges = [_worst_result(page.model, check) for page in pages]
        rows.append([findings.title(check), *badges])
    return Table(["Check", *(page.name for page in pages)], rows)


def _worst_result(model: ModelResults, check: str) -> Badge:
    """Return the badge of a check's first finding, which is its worst."""
    for finding in model.findings:
        if finding.check == check:
            return Badge(finding.standing, f"{model.file}.html#{findings.anchor(model, finding)}")
    return Badge("not_applicable")


def _link_to_findings(model: ModelResults) -> str:
    return f"{model.file}.html#{findings.SECTION_ID}"


def _compare_importances(main: Page, pages: list[Page]) -> list[Block]:
    """Return a table of each feature's share of each model's SHAP importance."""
    shares_by_model = {}
    for page in pages:
        importances = page.model.importance.get("shap", {})
        total = sum(importances.values())
        if total:
            shares_by_model[page.name] = {name: size / total for name, size in importances.items()}
    if not shares_by_model:
        return [Text("No model has SHAP values to compare.", "note")]

    rows = []
    for name in main.ranked_features:
        row = [main.label(name)]
        for shares in shares_by_model.values():
            row.append(percent(shares[name]) if name in shares else "")
        rows.append(row)
    caption = "Each feature's share of the model's mean absolute SHAP values"
    table = Table(["Feature", *shares_by_model], rows, figures_from=1, caption=caption)
    return long_table(table, _SHOWN_FEATURES, "features")

"""The opening of an audit's index: which model to pick, what that costs, and what to do next.

The verdict decides, and among equal verdicts the score from model selection. The test set's scores
choose nothing, since the test would then stop being independent.
"""

from collections.abc import Iterator

from xaudit.analysis.display.blocks import Badge, Block, Cell, Link, Section, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.schema.results import ModelResults
from xaudit.checks.threshold.measure import CutOffs
from xaudit.checks.verdict import SEVERITY
from xaudit.core.wording import apart, listing, percent
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import findings, page_one


def section(main: Page, pages: list[Page]) -> Section:
    """Return the section. `main` is the page of the supplied model, or else of the champion."""
    if main.model.verdict == "warn" and page_one.has_flattering_split(main):
        return _without_a_fair_test(main)
    pick = _pick(main, pages)
    subject = pick or main
    blocks: list[Block] = []
    if pick is None:
        lead = f"No model can be used as it is. {_describe(main)}."
    else:
        lead = f"The pick is “{pick.name}”, which {_describe_verdict(pick.model)}."
        if pick is not main:
            lead += f" {_describe(main)}."
        blocks += [Text(sentence) for sentence in _cost(pick, pages)]
    blocks += _obstacles(subject)
    blocks.append(Text(page_one.next_step(subject)))
    return Section("recommendation", "Recommendation", blocks, lead)


def _without_a_fair_test(main: Page) -> Section:
    """Return the section for an audit whose split flatters its model, which no other one cures."""
    lead = (
        "This audit cannot pick a model. Its rows have dates and were split at random, which makes "
        f"“{main.name}” look better than it will be on later rows. The split "
        "may flatter the other models less, or not at all, so the ranking below cannot be trusted."
    )
    blocks = [*_obstacles(main), Text(page_one.SPLIT_BY_TIME)]
    return Section("recommendation", "Recommendation", blocks, lead)


def _pick(main: Page, pages: list[Page]) -> Page | None:
    """Return the model with the best verdict, or None if each fails or may rest on a leak."""
    usable = [
        page
        for page in pages
        if page.model.verdict in ("pass", "warn")
        and not any(each.counts and each.check == "leakage" for each in page.model.findings)
    ]

    def rank(page: Page) -> tuple[int, bool, float]:
        return SEVERITY.index(page.model.verdict), page is not main, -_selection_score(page.model)

    return min(usable, key=rank, default=None)


def _selection_score(model: ModelResults) -> float:
    """Return a model's score in the selection, signed so that higher is better."""
    if model.selection is None:  # A supplied model has no such score, and so comes last.
        return float("-inf")
    return model.selection.gain * model.selection.winner.score


def _describe(main: Page) -> str:
    role = "supplied model" if main.model.is_loaded else "champion of the model selection"
    return f"The {role}, “{main.name}”, {_describe_verdict(main.model)}"


def _describe_verdict(model: ModelResults) -> str:
    """Return the words that follow a model's name, such as "fails on fairness"."""
    if model.verdict == "pass":
        return "passes"
    if model.verdict == "incomplete":
        return "has no complete audit"
    # A finding counts if it bears on the verdict. Findings are stored with the worst first.
    counting = [finding for finding in model.findings if finding.counts]
    worst = [finding for finding in counting if finding.status == counting[0].status]
    verb = "fails on" if model.verdict == "fail" else "has warnings on"
    return f"{verb} {listing(findings.check_titles(worst))}"


def _cost(pick: Page, pages: list[Page]) -> Iterator[str]:
    """Yield a paragraph on what the pick gives up against the model with the best test score."""
    metric = pick.data.rules.headline[0]
    scored = [page for page in pages if metric in page.model.metrics]
    if len(scored) < 2 or pick not in scored:
        return
    best = max(scored, key=lambda page: page.model.metrics[metric].value)
    if best.model.metrics[metric].value <= pick.model.metrics[metric].value:
        yield f"No model has a higher {metric_title(metric)} on the test set than the pick."
        return
    own, highest = apart(pick.model.metrics[metric].value, best.model.metrics[metric].value)
    is_clear = best.model.metrics[metric].value > pick.model.metrics[metric].high
    cost = (
        "costs some performance"
        if is_clear
        else "scores a little lower than another model, which may be chance"
    )
    text = (
        f"The pick {cost}. Its {metric_title(metric)} on the test set is {own}, "
        f"against {highest} for “{best.name}”, which {_describe_verdict(best.model)}."
    )
    own_cuts, best_cuts = pick.find(CutOffs), best.find(CutOffs)
    if own_cuts and best_cuts:
        event = pick.quoted(pick.data.classes[1])
        text += (
            f" It decides {event} for {percent(own_cuts.in_use.flagged)} of the rows, and catches "
            f"{percent(own_cuts.in_use.recall)} of those that are {event}. For “{best.name}”, "
            f"those figures are {percent(best_cuts.in_use.flagged)} and "
            f"{percent(best_cuts.in_use.recall)}."
        )
    yield text


def _obstacles(page: Page) -> Iterator[Block]:
    """Yield what stands between a model and its use: its findings, and any missing sign-off."""
    rows: list[list[Cell]] = []
    for finding in page.model.findings:
        if finding.counts and not finding.follows:
            link = f"{page.model.file}.html#{findings.anchor(page.model, finding)}"
            check = Link(findings.title_of(finding), link)
            rows.append([Badge(finding.status), check, finding.summary])
    if rows:
        caption = f"What stands between “{page.name}” and its use"
        yield Table(("Result", "Check", "Finding"), rows, caption=caption)
    for line in page.signoffs or ("Nobody had signed this audit when this page was written.",):
        yield Text(line)

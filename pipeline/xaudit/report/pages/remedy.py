"""The page of `xaudit remedy`: what is recommended, what it cures, and all that was tried.

The command tries changed versions of an audited model, called candidates, and audits the one that
it recommends. Below, `old` is the model's results in the original audit, and `new` is those of the
recommended candidate, or None if nothing is recommended.

A candidate is known by its position in `search.tried`, where position 0 is the unchanged model. Its
steps are its changes, such as dropping a feature. A finding counts if it bears on the verdict.
"""

import difflib
import re
from collections.abc import Iterator

from xaudit.analysis.display.blocks import (
    Badge,
    Block,
    Cell,
    Code,
    Figure,
    Key,
    Link,
    Section,
    Table,
    Text,
)
from xaudit.analysis.display.chart import Axis, Chart, Dots, span
from xaudit.analysis.display.colours import BLUE, GREEN, GREY, ORANGE
from xaudit.analysis.schema.comparison import ModelChange
from xaudit.analysis.schema.remedy import RemedySearch, TriedCandidate
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.core.wording import count, from_to, interval, listing, number
from xaudit.metrics.catalog import metric_phrase, metric_title
from xaudit.report.pages import changes, findings
from xaudit.report.pages.html import Site
from xaudit.runs import finding_changes

_CAUTION_ON_LEAKS = (
    "Only its owner knows whether a column is known when the decision is made. If it is, keep it, "
    "and waive the finding."
)
_NOTE_ON_METHOD = (
    "The search used the train and validation rows only. The test set was scored once, on the "
    "recommendation, and that counts as a use of it. No limit, check or waiver was changed."
)
_NOTE_ON_CHOICE = (
    "The search recommends the smallest set of changes that removes the findings. So a candidate "
    "with further changes may score a little higher, and still not be recommended. Where a "
    "further change names a parameter again, its value replaces the recommended one."
)
_STEP_WITHOUT_A_REMEDY = (
    "The findings that remain need other data or another kind of model. Whoever accepts one "
    "instead can waive it under `checks.waivers`."
)
_RATIO_IN_WORDS = (
    "The selection ratio compares two groups' rates of the favourable decision, the lowest with "
    "the highest, so 1 is equal."
)
_MAX_FINDINGS_PER_CANDIDATE = 12
_DIFF_HEADER_LINES = 3  # A unified diff opens with two file names and its first hunk's position.


def difference(before: str, after: str) -> str:
    """Return the lines that differ between two configs, with two lines of context."""
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2)
    lines = list(diff)[_DIFF_HEADER_LINES:]
    return "\n".join("…" if line.startswith("@@") else line for line in lines)


def page(site: Site, search: RemedySearch, after: Results | None, config_diff: str) -> bytes:
    """Return the page as an HTML file.

    `site` is that of the original audit. `after` is the audit of the recommended candidate, or
    None if there is none.
    """
    old = site.results.models[search.model]
    new = after.models[search.model] if after else None
    sections = [
        Section("recommendation", "Recommendation", list(_recommendation(search, old, after))),
        Section("findings", "The main findings, before and after", list(_findings(old, new))),
    ]
    if config_diff:
        sections.append(
            Section("config", "The difference from the old config", [Code(config_diff)])
        )
    if any(candidate.lowest_ratio is not None for candidate in search.tried):
        figure = _fairness_figure(search)
        sections.append(Section("alternatives", "Less discriminatory alternatives", [figure]))
    if search.tried:
        blocks: list[Block] = [_table_of_candidates(search), Text(_NOTE_ON_CHOICE, "note")]
        sections.append(Section("tried", "All that was tried", blocks))
    not_empty = [section for section in sections if section.blocks]
    return site.plain(search.model, f"remedies for {search.model}", not_empty)


def _recommendation(
    search: RemedySearch, old: ModelResults, after: Results | None
) -> Iterator[Block]:
    """Yield what is recommended, if anything, and the search's cautions."""
    if after and search.recommended is not None:
        new = after.models[search.model]
        steps = search.tried[search.recommended].steps
        subject = "This change takes" if len(steps) == 1 else f"These {len(steps)} changes take"
        yield Text(f"{subject} the result from {old.verdict} to {new.verdict}.")
        yield Table((), [[f"Change {place}", step] for place, step in enumerate(steps, 1)])
        change = after.comparison.models.get(search.model) if after.comparison else None
        yield from _consequences(search, old, new, change)
    elif len(search.tried) > 1:
        candidates = count(len(search.tried) - 1, "candidate")
        yield Text(f"Nothing is recommended. Of {candidates}, none was clearly better.")
        yield Text(_STEP_WITHOUT_A_REMEDY)
    else:
        yield Text("Nothing is recommended.")
    for note in search.notes:
        yield Text(note, "caution")


def _consequences(
    search: RemedySearch, old: ModelResults, new: ModelResults, change: ModelChange | None
) -> Iterator[Block]:
    """Yield what the recommendation costs, what to beware of, and links to its files."""
    if old.type == "loaded":
        relation = "a recalibration of" if new.type == "loaded" else "a trained challenger to"
        yield Text(f"This is {relation} the supplied model, which is not changed.", "caution")
    metric = search.metric
    if search.change and metric in old.metrics and metric in new.metrics:
        yield Text(
            f"On the test set, {metric_phrase(metric)} goes "
            f"{from_to(old.metrics[metric].value, new.metrics[metric].value)}. That is a change of "
            f"{interval(search.change, 2)}."
        )
    yield from map(Text, loss_in_cross_validation(search))
    if change:
        yield Text(" ".join(changes.cost_in_decisions(change)))
    if any(finding.counts and finding.check == "leakage" for finding in old.findings):
        yield Text(_CAUTION_ON_LEAKS, "caution")
    files: list[list[Cell]] = [
        [Link("remedied.yaml", "remedied.yaml"), "The config, with this one model in it"],
        [Link(f"{new.file}.html", f"{new.file}.html"), "Its whole audit"],
    ]
    yield Table((), files)
    yield Text(_next_step(new))
    yield Text(_NOTE_ON_METHOD, "note")


def _next_step(new: ModelResults) -> str:
    if new.verdict in ("fail", "incomplete"):
        return f"Even with these changes the model cannot be used. {_STEP_WITHOUT_A_REMEDY}"
    return (
        "To adopt this, read its audit, and sign it with `xaudit sign RUN`, where RUN is this "
        "page's folder. For later audits, use the new config: `xaudit run remedied.yaml`."
    )


def _findings(old: ModelResults, new: ModelResults | None) -> Iterator[Block]:
    """Yield how the findings that count have changed, and a subsection with those that remain."""
    if new:
        changed = [
            change
            for change in finding_changes.between(old, new)
            if changes.counts(change) or (change.after and change.after.on_page_one)
        ]
        if rows_of_changes := [changes.row_of_finding(change) for change in changed]:
            yield Table(changes.HEAD_OF_FINDINGS, rows_of_changes)
    remaining = [finding for finding in (new or old).findings if finding.counts]
    if remaining:
        rows: list[list[Cell]] = [
            [Badge(finding.status), f"{finding.summary} {finding.advice}"] for finding in remaining
        ]
        table = Table(("Result", "Finding"), rows)
        yield Section("uncured", "Findings that remain", [table])


def _candidate_name(search: RemedySearch, position: int) -> str:
    """Return a candidate's steps. Those that it shares with the recommendation are abridged."""
    steps = search.tried[position].steps
    if search.recommended is not None:
        recommended_steps = search.tried[search.recommended].steps
        shared = len(recommended_steps)
        if 0 < shared < len(steps) and steps[:shared] == recommended_steps:
            return f"As recommended, plus: {_as_sentences(steps[shared:])}"
    return _as_sentences(steps) or "The model as it was."


def _as_sentences(steps: list[str]) -> str:
    return " ".join(f"{step}." for step in steps)


def _fairness_figure(search: RemedySearch) -> Figure:
    """Return each candidate's score against its lowest ratio of favourable decisions by group."""
    ratios = {
        position: candidate.lowest_ratio
        for position, candidate in enumerate(search.tried)
        if candidate.lowest_ratio is not None
    }
    scores = {position: search.tried[position].score for position in ratios}
    marks = [Dots(list(ratios.values()), list(scores.values()), GREY, size=6)]
    legend = [Key("a candidate", GREY, "dot")]

    def highlight(position: int | None, label: str, colour: str, size: float) -> None:
        if position is not None and position in ratios:
            marks.append(Dots([ratios[position]], [scores[position]], colour, size))
            legend.append(Key(label, colour, "dot"))

    # Each dot is smaller than the one before, so that all show if they are the same candidate.
    highlight(0, "as it was", ORANGE, size=11)
    highlight(search.recommended, "recommended", BLUE, size=9)
    highlight(search.fairest, "fairest", GREEN, size=6)

    metric = metric_title(search.metric)
    chart = Chart(
        alt=f"{metric} against the lowest selection ratio",
        x=Axis("Lowest selection ratio (1 is equal)", span(list(ratios.values()))),
        y=Axis(f"{metric} in cross-validation", span(list(scores.values()))),
        marks=marks,
        height=260,
    )
    eligible_count = sum(search.tried[position].eligible for position in ratios)
    return Figure([chart], _describe_fairest(search, eligible_count), legend)


def _describe_fairest(search: RemedySearch, eligible_count: int) -> str:
    """Return a caption on the fairest eligible candidate that scores within noise of the best.

    A candidate is eligible if it uses no protected column and has no leak.
    """
    original = search.tried[0]
    if search.fairest is None:
        return (
            f"{_RATIO_IN_WORDS} The model as it was has {number(original.lowest_ratio)}. Of the "
            f"{count(eligible_count, 'candidate')} without a protected input, none is both clearly "
            "fairer and about as accurate as the best."
        )
    fairest = search.tried[search.fairest]
    return (
        f"{_RATIO_IN_WORDS} Leaving out candidates that use a protected input or are clearly less "
        f"accurate than the best, the fairest is number {search.fairest} below. Its ratio is "
        f"{number(fairest.lowest_ratio)}, against {number(original.lowest_ratio)} for the model "
        f"as it was. {_why_not_fairest(search)}"
    ).rstrip()


def _why_not_fairest(search: RemedySearch) -> str:
    """Return sentences on why the fairest candidate is not recommended, or "" if it is."""
    if search.fairest is None or search.fairest == search.recommended:
        return ""
    fairest = search.tried[search.fairest]
    chosen = search.tried[search.recommended or 0]
    if fairest.burden > chosen.burden:
        return (
            f"It is not recommended, since its findings ({listing(_folds_by_check(fairest))}) are "
            f"graver than those of number {search.recommended or 0}."
        )
    return (
        f"The recommended one has {number(chosen.lowest_ratio)}, and makes only the changes that "
        f"the findings call for. You may still prefer number {search.fairest}."
    )


def loss_in_cross_validation(search: RemedySearch) -> list[str]:
    """Return a sentence if the recommendation clearly scored worse in the search, or else none.

    A small test set may be unable to tell such a loss from chance.
    """
    original = search.tried[0]
    chosen = search.tried[search.recommended or 0]
    if not (chosen.behind and original.behind and chosen.behind.low > original.behind.high):
        return []
    return [
        f"In cross-validation on the training rows, {metric_phrase(search.metric)} goes "
        f"{from_to(original.score, chosen.score)}. That loss is not chance."
    ]


def _table_of_candidates(search: RemedySearch) -> Table:
    """Return a numbered row for each candidate, with its findings and its score."""
    shows_fairness = search.tried[0].lowest_ratio is not None
    head = [
        "",
        "Candidate",
        "Findings",
        f"{metric_title(search.metric)} in cross-validation",
        "Behind the best",
    ]
    if shows_fairness:
        head.append("Lowest selection ratio")

    rows = []
    for position, candidate in enumerate(search.tried):
        name = _candidate_name(search, position)
        if position == search.recommended:
            name = f"Recommended: {name}"
        row = [str(position), name, _describe_findings(candidate, search.folds)]
        if candidate.behind:
            row += [number(candidate.score), interval(candidate.behind, 2)]
        else:  # It could not be fitted, so it has no figures.
            row += ["", ""]
        if shows_fairness:
            row.append(number(candidate.lowest_ratio) if candidate.behind else "")
        rows.append(row)
    caption = "These figures are from the search's own folds, so compare them only with each other"
    return Table(head, rows, figures_from=3, caption=caption)


def _describe_findings(candidate: TriedCandidate, all_folds: int) -> str:
    """Return the checks with a finding on a candidate, and say so if only some folds showed it."""
    if candidate.error:
        return f"Not possible: {candidate.error}"
    checks_by_folds: dict[int, list[str]] = {}
    for check, folds in _folds_by_check(candidate).items():
        checks_by_folds.setdefault(folds, []).append(check)
    clauses = [
        listing(checks, most=_MAX_FINDINGS_PER_CANDIDATE)
        + ("" if folds == all_folds else f" (in {folds} of {all_folds} folds)")
        for folds, checks in sorted(checks_by_folds.items(), reverse=True)
    ]
    return "; ".join(clauses) or "none"


def _folds_by_check(candidate: TriedCandidate) -> dict[str, int]:
    """Return, by the title of each check with a finding, the most folds in which one was raised."""
    folds_by_check: dict[str, int] = {}
    for finding_id, folds in candidate.findings.items():
        name = re.split("[.:]", finding_id)[0]  # An id opens with its check.
        check = findings.title(name).lower()
        folds_by_check[check] = max(folds, folds_by_check.get(check, 0))
    return folds_by_check

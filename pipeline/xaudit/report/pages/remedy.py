"""The page of `xaudit remedy`."""

import difflib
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
from xaudit.analysis.display.chart import Axis, Chart, Dots, Mark, span
from xaudit.analysis.display.colours import BLUE, GREEN, GREY, ORANGE
from xaudit.analysis.schema.remedy import RemedySearch, TriedCandidate
from xaudit.analysis.schema.results import ModelResults, Results
from xaudit.core.wording import count, interval, listing, number
from xaudit.metrics.catalog import metric_title
from xaudit.report.pages import findings
from xaudit.report.pages.html import Site
from xaudit.runs import finding_changes

_STATES = {("unchanged", "pass"): "within noise of before"}
_LEAK = (
    "Only its owner knows whether a column is known when the decision is made. If it is, keep it, "
    "and waive the finding."
)


def difference(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2)
    return "\n".join("…" if line.startswith("@@") else line for line in list(lines)[3:])


def page(site: Site, search: RemedySearch, after: Results | None, changed: str) -> bytes:
    """`site` is the original run's, and `after` the audit of the recommendation."""
    old = site.results.models[search.model]
    new = after.models[search.model] if after else None
    sections = [
        Section("recommendation", "Recommendation", list(_recommendation(search, old, new))),
        Section("findings", "Each finding, before and after", list(_findings(old, new))),
        Section("config", "The difference from the old config", [Code(changed)] * bool(changed)),
        Section("alternatives", "Less discriminatory alternatives", list(_alternatives(search))),
        Section("tried", "All that was tried", list(_tried(search))),
    ]
    return site.plain(
        search.model, f"remedies for {search.model}", [s for s in sections if s.blocks]
    )


def _recommendation(
    search: RemedySearch, old: ModelResults, new: ModelResults | None
) -> Iterator[Block]:
    if new is None or search.recommended is None:
        tried = f" Of {count(len(search.tried) - 1, 'candidate')}, none was clearly better."
        yield Text("Nothing is recommended." + tried * (len(search.tried) > 1))
    else:
        steps = search.tried[search.recommended].steps
        yield Text(
            f"{'. '.join(steps)}. That takes the result from {old.verdict} to {new.verdict}."
        )
        if old.type == "loaded":
            kind = "a recalibration of" if new.type == "loaded" else "a trained challenger to"
            yield Text(f"This is {kind} the supplied model, which is not changed.", "caution")
        if search.change and search.metric in old.metrics.keys() & new.metrics.keys():
            was, now = (number(model.metrics[search.metric].value) for model in (old, new))
            yield Text(
                f"On the external test, {metric_title(search.metric)} was {was} and is {now}: on "
                f"the same rows, a change of {interval(search.change, 2)}."
            )
        if any(f.counts and f.check == "leakage" for f in old.findings):
            yield Text(_LEAK, "caution")
        files: list[list[Cell]] = [
            [Link("remedied.yaml", "remedied.yaml"), "The config, with this one model in it"],
            [Link(f"{new.file}.html", f"{new.file}.html"), "Its whole audit"],
        ]
        yield Table((), files)
        yield Text(
            "The search used the train and validation rows only. The external test was scored "
            "once, on the recommendation, and that counts as a use of it. No limit, check or "
            "waiver was changed.",
            "note",
        )
    yield from (Text(note, "caution") for note in search.notes)


def _findings(old: ModelResults, new: ModelResults | None) -> Iterator[Block]:
    changes = [
        one
        for one in finding_changes.between(old, new or old)
        if any(f and f.counts for f in (one.before, one.after))
    ]
    rows: list[list[Cell]] = []
    for one in changes:
        shown = one.after if one.after and one.after.raised else one.before
        assert shown is not None
        after = (
            one.after.standing
            if one.after
            else "pass"
            if one.state == "resolved"
            else "not_applicable"
        )
        text = f"{findings.title(shown.check)}. {shown.summary}"
        rows.append(
            [
                Badge(one.before.standing) if one.before else "",
                Badge(after),
                _STATES.get((one.state, after), one.state),
                text,
            ]
        )
    if rows and new:
        yield Table(("Before", "After", "It is", "Finding, as last raised"), rows)
    if left := [f for f in (new or old).findings if f.counts]:
        cells: list[list[Cell]] = [[Badge(f.status), f"{f.summary} {f.advice}"] for f in left]
        yield Section(
            "uncured", "What nothing cured", [Table(("Result", "Finding and advice"), cells)]
        )


def _name(search: RemedySearch, at: int) -> str:
    steps, chosen = search.tried[at].steps, search.tried[search.recommended or 0].steps
    if chosen and steps[: len(chosen)] == chosen != steps:
        steps = ["The recommendation", *steps[len(chosen) :]]
    return "; ".join(steps) or "The model as it was"


def _alternatives(search: RemedySearch) -> Iterator[Block]:
    placed = {at: one for at, one in enumerate(search.tried) if one.lowest_ratio is not None}
    if not placed:
        return
    title, first = metric_title(search.metric), search.tried[0]
    roles = {"a candidate": (list(placed), GREY, 6), "as it was": ([0], ORANGE, 11)}
    for role, at, colour, size in (
        ("recommended", search.recommended, BLUE, 9),
        ("fairest", search.fairest, GREEN, 6),
    ):
        roles |= {role: ([at], colour, size)} if at in placed and at is not None else {}
    marks: list[Mark] = [
        Dots(
            [placed[at].lowest_ratio or 0 for at in own],
            [placed[at].score for at in own],
            colour,
            size,
        )
        for own, colour, size in roles.values()
    ]
    ratios, scores = zip(*((one.lowest_ratio or 0, one.score) for one in placed.values()))
    chart = Chart(
        f"{title} against the lowest selection ratio",
        Axis("Lowest selection ratio (1 is equal)", span(ratios)),
        Axis(title, span(scores)),
        marks,
        height=260,
    )
    among = count(sum(one.eligible for one in placed.values()), "candidate")
    caption = (
        f"Among {among} without a protected input, none within noise of the best {title} is fairer "
        f"than the model as it was, whose lowest ratio is {number(first.lowest_ratio)}."
    )
    if search.fairest is not None:
        fairest = search.tried[search.fairest]
        caption = (
            f"Of {among} without a protected input, the fairest within noise of the best is number "
            f"{search.fairest}: {_name(search, search.fairest)}. Its lowest ratio is "
            f"{number(fairest.lowest_ratio)} against {number(first.lowest_ratio)}, and its {title} "
            f"{number(fairest.score)} against {number(first.score)}."
        )
    yield Figure(
        [chart], caption, [Key(role, colour, "dot") for role, (_, colour, _) in roles.items()]
    )


def _tried(search: RemedySearch) -> Iterator[Block]:
    def outcome(one: TriedCandidate) -> str:
        found = listing((f"{key} ({folds})" for key, folds in one.findings.items()), most=12)
        return f"Not possible: {one.error}" if one.error else found or "None"

    if not search.tried:
        return
    fair = search.tried[0].lowest_ratio is not None
    rows = [
        [str(at), _name(search, at) + " (recommended)" * (at == search.recommended), outcome(one)]
        + ([number(one.score), interval(one.behind, 2)] if one.behind else ["", ""])
        + [number(one.lowest_ratio) * bool(one.behind)] * fair
        for at, one in enumerate(search.tried)
    ]
    head = ["", "Candidate", f"Findings, in how many of {search.folds} folds"]
    head += [metric_title(search.metric), "Behind the best", *["Lowest ratio"] * fair]
    yield Table(head, rows, 3)

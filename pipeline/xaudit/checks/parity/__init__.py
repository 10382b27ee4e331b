"""Parity: whether the audited model gives the scores that production logged."""

from collections.abc import Callable, Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.parity.measure import measure_audit
from xaudit.config.source import Problem
from xaudit.report.blocks import Block, Table, Text
from xaudit.report.page import Page
from xaudit.schema.config import Limits
from xaudit.schema.parity import Parity
from xaudit.wording import count, number, percent


def judge(c: Context, limits: Limits) -> Iterator[Draft]:
    if (parity := c.find(Parity)) is None:
        if c.model.type == "loaded" and (c.model.fit is None or c.model.fit.card.can_predict):
            absent = found(
                "not_applicable",
                "Not shown: no column of production's scores is named under `logged`.",
            )
            yield NOT_MEASURED if "parity" in c.model.failures else absent
    elif parity.differing:
        draft = mismatch_finding(parity, lambda feature: c.named([feature]))
        yield draft | {"summary": f"Failed: {draft['summary']}"}
    elif not parity.rows:
        yield found("too_little_data", "Not shown by the logged scores: there are none.")
    elif parity.coarse:
        decimals = count(parity.decimals, "decimal")
        yield found(
            "too_little_data", f"Not shown by the logged scores: they have only {decimals}."
        )
    else:
        summary = f"Shown: the model gives all {count(parity.rows, 'logged score')}."
        yield found("pass", summary, value=0, limit=0)


def mismatch_finding(parity: Parity, label_of: Callable[[str], str]) -> Draft:
    """Return the failure for logged scores that differ from the model's."""
    logged = count(parity.rows, "logged score")
    summary = f"{parity.differing:,} of {logged} differ from the model's"
    if parity.suspects:
        leading = parity.suspects[0]
        summary += f", above all where {label_of(leading.feature)} is {leading.text}"
    features = [suspect.feature for suspect in parity.suspects]
    return found("fail", f"{summary}.", "", features, parity.differing / parity.rows, 0)


def _section(page: Page) -> Iterator[Block]:
    if parity := page.find(Parity):
        yield from evidence(page, parity)
    else:
        yield from page.absent("parity") or [Text("No column is named under `logged`.", "note")]


def evidence(page: Page, parity: Parity) -> Iterator[Block]:
    """Yield the comparison in words, the rows that differ most, and what sets them apart."""
    yield Text(
        f"Of {count(parity.rows, 'row')} with a logged score, {parity.differing:,} differ by more "
        f"than writing it with {count(parity.decimals, 'decimal')} explains."
    )
    if parity.worst:
        rows = [
            (page.row_name(one), number(one.logged, 6), number(one.ours, 6)) for one in parity.worst
        ]
        yield Table(("Largest differences", "Logged", "This model"), rows, 1)
    if parity.suspects:
        rows = [
            (f"{page.label(s.feature)}: {s.text}", percent(s.share), percent(s.elsewhere))
            for s in parity.suspects
        ]
        yield Table(("What sets them apart", "Differ there", "Elsewhere"), rows, 1)


def _arguments(s: Situation) -> tuple | None:
    return (logged,) if (logged := s.setup.logged) else None


def _problems(s: Situation) -> Iterator[Problem]:
    logged = s.setup.logged
    if logged and len(logged) not in (len(s.data.outputs), len(s.data.classes)):
        yield ("models", s.name, "logged"), "name one column, or one for each class."


PARITY = Check(
    "parity",
    "Parity",
    "The audit would be of another model than the one that runs.",
    judge,
    measurements=(Analysis("parity", Parity, measure_audit, _arguments),),
    evidence="parity",
    advice={"": "Compare the model's version, and how production prepares the rows that differ."},
    section=ReportSection("parity", "Parity with production", _section),
    problems=_problems,
)

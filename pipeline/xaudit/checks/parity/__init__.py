"""Parity: whether the audited model gives the scores that production logged."""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.parity import Parity
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, not_applicable, not_run
from xaudit.checks.context import CheckContext, Sample
from xaudit.checks.parity.measure import measure_audit
from xaudit.core.config.source import Problem
from xaudit.core.wording import count, number, percent
from xaudit.data.summaries.bins import MIN_ROWS

_CHECK_THE_LOG = "Check the job that logs production's scores."


def judge(context: CheckContext, _: Limits) -> Iterator[Finding]:
    """Yield a failure if a logged score differs, and otherwise what the log shows."""
    parity = context.find(Parity)
    if parity is None:
        yield from _unmeasured(context)
    elif parity.differing:
        yield _mismatch(context, parity)
    elif context.reference and (fault := _fault_of_the_log(parity, context.reference)):
        yield fault
        yield not_run("")  # Such a log cannot clear an earlier mismatch.
    elif not parity.rows:
        summary = "Not shown by the logged scores: there are none."
        yield Finding(status="too_little_data", summary=summary)
    elif parity.coarse and not _was_enough_before(parity, context.reference):
        decimals = count(parity.decimals, "decimal")
        summary = f"Not shown by the logged scores: they have only {decimals}."
        yield Finding(status="too_little_data", summary=summary)
    else:
        summary = f"Shown: the model gives all {count(parity.rows, 'logged score')}."
        yield Finding(status="pass", summary=summary, value=0, limit=0)


def _unmeasured(context: CheckContext) -> Iterator[Finding]:
    """Yield why parity is not shown, for a loaded model that could have had it."""
    model = context.model
    if model.type != "loaded" or (model.fit and not model.fit.card.can_predict):
        return
    if "parity" in model.failures:
        yield NOT_MEASURED
    else:
        yield not_applicable("Not shown: no column of production's scores is named under `logged`.")


def _mismatch(context: CheckContext, parity: Parity) -> Finding:
    """Return the failure for logged scores that differ from the model's."""
    logged = count(parity.rows, "logged score")
    summary = f"Failed: {parity.differing:,} of {logged} differ from the model's"
    if parity.suspects:
        leading = parity.suspects[0]
        summary += f", above all where {context.named([leading.feature])} is {leading.text}"
    return Finding(
        status="fail",
        summary=f"{summary}.",
        features=[suspect.feature for suspect in parity.suspects],
        value=parity.differing / parity.rows,
        limit=0,
    )


def _fault_of_the_log(parity: Parity, reference: Sample) -> Finding | None:
    """Return a warning if the log is empty, or has lost the decimals that it had in the audit."""
    if not parity.rows:
        return Finding(status="warn", summary="No row has a logged score.", kind="unlogged")
    audited = reference.find(Parity)
    lost_decimals = audited is not None and parity.decimals < audited.decimals
    if parity.coarse and lost_decimals and parity.rows >= MIN_ROWS:
        decimals = count(parity.decimals, "decimal")
        summary = f"The logged scores have only {decimals}, too few to show whose they are."
        return Finding(status="warn", summary=summary, kind="coarse")
    return None


def _was_enough_before(parity: Parity, reference: Sample | None) -> bool:
    """Return whether as many decimals showed parity in the audit, whose scores varied more."""
    audited = reference.find(Parity) if reference else None
    return audited is not None and not audited.coarse and parity.decimals >= audited.decimals


def _section(page: Page) -> Iterator[Block]:
    """Yield an audit's evidence, or why it has none."""
    if parity := page.find(Parity):
        yield from evidence(page, parity)
    else:
        yield from page.why_absent("parity") or [Text("No column is named under `logged`.", "note")]


def evidence(page: Page, parity: Parity) -> Iterator[Block]:
    """Yield the comparison in words, the rows that differ most, and what sets them apart."""
    yield Text(
        f"Of {count(parity.rows, 'row')} with a logged score, {parity.differing:,} differ by more "
        f"than writing it with {count(parity.decimals, 'decimal')} explains."
    )
    if parity.worst:
        rows = [
            (page.row_name(row), number(row.logged, 6), number(row.ours, 6)) for row in parity.worst
        ]
        yield Table(("Largest differences", "Logged", "This model"), rows, 1)
    if parity.suspects:
        rows = [
            (
                f"{page.label(suspect.feature)}: {suspect.text}",
                percent(suspect.share),
                percent(suspect.elsewhere),
            )
            for suspect in parity.suspects
        ]
        yield Table(("What sets them apart", "Differ there", "Elsewhere"), rows, 1)


def _arguments(situation: PlanningContext) -> tuple | None:
    """Return the columns of the model's logged scores, or None if it names none."""
    logged = situation.setup.logged
    return (logged,) if logged else None


def _problems(situation: PlanningContext) -> Iterator[Problem]:
    """Yield a problem if the model names the wrong number of logged columns."""
    logged = situation.setup.logged
    if logged and len(logged) not in (len(situation.data.outputs), len(situation.data.classes)):
        yield ("models", situation.name, "logged"), "name one column, or one for each class."


PARITY = Check(
    name="parity",
    title="Parity",
    why="The audit would be of another model than the one that runs.",
    judge=judge,
    measurements=(Analysis("parity", Parity, measure_audit, _arguments),),
    evidence="parity",
    advice={
        "": "Compare the model's version, and how production prepares the rows that differ.",
        "unlogged": _CHECK_THE_LOG,
        "coarse": _CHECK_THE_LOG,
    },
    # Production had the input that these rows lack, so its scores are bound to differ.
    in_periods=InPeriods(
        needs_labels=False, needs_rows=False, causes=("data_quality.lost",), is_optional=True
    ),
    section=ReportSection("parity", "Parity with production", _section),
    problems=_problems,
)

"""The parity check: whether the audited model gives the scores that production logged.

A loaded model may name the columns of production's scores under `logged`. Any score that differs
by more than rounding explains is a failure. Scores with too few decimals, which are called
*coarse*, would match other models too, and so show nothing. In monitoring, the check also warns if
the log has become empty or coarse since the audit.
"""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.parity import Parity
from xaudit.checks.base import NOT_MEASURED, Check, InPeriods, not_applicable, not_run
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.parity import section
from xaudit.checks.parity.measure import measure_audit
from xaudit.checks.parity.section import evidence
from xaudit.core.config.source import Problem
from xaudit.core.wording import count, sentence
from xaudit.data.summaries.bins import MIN_ROWS

__all__ = ["PARITY", "evidence"]

_CHECK_THE_LOG = "Have the job that logs production's scores checked."
_SHOWN = "This is the production model"
_DIFFERS = "This may not be the production model"
_NOT_SHOWN = "The logged scores cannot show that this is the production model"


def judge(context: CheckContext, _: Limits) -> Iterator[Finding]:
    """Yield a failure if a logged score differs, and otherwise what the log shows."""
    parity = context.find(Parity)
    audited = context.reference.find(Parity) if context.reference else None
    if parity is None:
        yield from _unmeasured(context)
    elif parity.differing:
        yield _mismatch(context, parity)
    elif context.is_period and (not parity.rows or _has_become_coarse(parity, audited)):
        yield _fault_of_the_log(parity)
        # Such a log cannot show that an earlier mismatch, whose kind is empty, is resolved.
        yield not_run("")
    elif not parity.rows:
        yield Finding(status="too_little_data", summary=f"{_NOT_SHOWN}: there are none.")
    elif parity.coarse and not _sufficed_in_the_audit(parity, audited):
        decimals = count(parity.decimals, "decimal")
        if context.is_period:
            summary = f"The logged scores have only {decimals}."
        else:
            summary = f"{_NOT_SHOWN}: they have only {decimals}."
        yield Finding(status="too_little_data", summary=summary)
    else:
        clause = f"the model gives all {count(parity.rows, 'logged score')}"
        yield Finding(status="pass", summary=_summary(context, _SHOWN, clause), value=0, limit=0)


def _summary(context: CheckContext, outcome: str, clause: str) -> str:
    """Return a clause as a sentence, which in an audit opens with what follows from it.

    The first page of an audit prints it as the answer to "Parity". A period's sentence opens with
    the period's name instead.
    """
    if context.is_period:
        return f"{sentence(clause)}."
    return f"{outcome}: {clause}."


def _unmeasured(context: CheckContext) -> Iterator[Finding]:
    """Yield why parity is not shown. A trained model or a column of scores yields nothing."""
    model = context.model
    is_column_of_scores = model.fit is not None and not model.fit.card.can_predict
    if not model.is_loaded or is_column_of_scores:
        return
    if "parity" in model.failures:
        yield NOT_MEASURED
    else:
        yield not_applicable("Not shown: the config names no column of production's scores.")


def _mismatch(context: CheckContext, parity: Parity) -> Finding:
    """Return the failure for logged scores that differ from the model's."""
    logged_scores = count(parity.rows, "logged score")
    verb = "differs" if parity.differing == 1 else "differ"
    clause = f"{parity.differing:,} of {logged_scores} {verb} from the model's"
    if parity.suspects:
        likeliest = parity.suspects[0]
        clause += f", above all where {context.label_of(likeliest.feature)} is {likeliest.text}"
    return Finding(
        status="fail",
        summary=_summary(context, _DIFFERS, clause),
        features=[suspect.feature for suspect in parity.suspects],
        value=parity.differing / parity.rows,
        limit=0,
    ).with_percent_chart("Scores that differ from the model's", "Logged scores")


def _has_become_coarse(parity: Parity, audited: Parity | None) -> bool:
    """Return whether a period's log is coarse because it has fewer decimals than the audit's."""
    # A few scores can all end in zeros by chance, and then seem to have fewer decimals.
    if audited is None or parity.rows < MIN_ROWS:
        return False
    return parity.coarse and parity.decimals < audited.decimals


def _fault_of_the_log(parity: Parity) -> Finding:
    """Return the warning on a period's log that is empty, or else has become coarse."""
    if not parity.rows:
        return Finding(status="warn", summary="No row has a logged score.", kind="unlogged")
    decimals = count(parity.decimals, "decimal")
    summary = f"The logged scores have only {decimals}, too few to compare with the model's."
    return Finding(status="warn", summary=summary, kind="coarse")


def _sufficed_in_the_audit(parity: Parity, audited: Parity | None) -> bool:
    """Return whether the audit showed parity with no more decimals than a period's log has.

    The same decimals can look coarse in a period whose scores happen to vary little.
    """
    return audited is not None and not audited.coarse and parity.decimals >= audited.decimals


def _arguments(planning: PlanningContext) -> tuple | None:
    """Return the measurement's argument, the logged columns, or None if the model names none."""
    logged = planning.setup.logged
    return (logged,) if logged else None


def _problems(planning: PlanningContext) -> Iterator[Problem]:
    """Yield a problem with the config if the model names the wrong number of logged columns."""
    logged = planning.setup.logged
    if logged and len(logged) not in (len(planning.data.outputs), len(planning.data.classes)):
        yield ("models", planning.name, "logged"), "name one column, or one for each class."


_DESCRIPTION = Description(
    tests="This check tests whether a loaded model gives the scores that [production "
    "logged](production.md#parity).",
    example="Production fills a missing income with 0, and the audited model leaves it missing. "
    "The scores of those rows differ, so the check fails.",
    rules=(
        "It **fails** if a score differs from the logged one by more than rounding explains.",
        "A monitored period **warns** if its log is empty, or has lost so many decimals that "
        "it shows nothing.",
    ),
    fix="Compare the model's version with that in production, and look at how production "
    "prepares the rows that differ.",
)
PARITY = Check(
    name="parity",
    title="Parity",
    description=_DESCRIPTION,
    why="If the scores differ, the audit describes another model than the one in production.",
    judge=judge,
    measurements=(Analysis("parity", Parity, measure_audit, _arguments),),
    evidence="parity",
    advice={
        "": "Ask which version of the model runs in production, and how it prepares the rows "
        "whose scores differ.",
        "unlogged": _CHECK_THE_LOG,
        "coarse": _CHECK_THE_LOG,
    },
    in_periods=InPeriods(
        needs_labels=False,
        needs_rows=False,
        # If the monitored rows lack an input that production had, the scores are bound to differ.
        causes=("data_quality.lost",),
        is_optional=True,
    ),
    section=ReportSection("parity", "Parity with production", section.blocks),
    problems=_problems,
)

"""The decay check: whether a model's performance falls over time.

It measures which share of its lead over chance the model has lost, in the task's headline metric.
A ROC AUC that falls from 0.80 to 0.74 has lost a fifth of its lead of 0.30 over 0.5.

A monitored period, and an audit's test if that is later or given apart, are held against
development. An audit with dates also holds the latest third of its test against the earliest, and
reports the graver of the two.

`lead` measures a lead and its loss, and `development` measures an audit's two leads. `measure`
computes the figures by period, and `section` shows them.
"""

import math
from collections.abc import Iterator

from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.periods import Lead
from xaudit.checks.backtest.measure import Backtest
from xaudit.checks.base import BROKEN_FEEDS, NOT_MEASURED, Check, InPeriods, not_applicable
from xaudit.checks.bounds import Bound, gravest_first
from xaudit.checks.context import CheckContext
from xaudit.checks.decay import development, section
from xaudit.checks.decay.development import AgainstDevelopment
from xaudit.checks.decay.lead import allowed_metric, loss_of, mean_lead
from xaudit.checks.decay.measure import Timeline, measure_timeline
from xaudit.checks.decay.words import Score, change_in_words, fall_in_words, name_of_lead
from xaudit.checks.description import Description
from xaudit.checks.pooling import judge_with_earlier
from xaudit.checks.screening import SCREENING
from xaudit.core.config.fields import Positive
from xaudit.core.records import Estimate
from xaudit.explainers.tables.grades import GRADING, Grading

_TOO_FEW_ROWS = "There are too few rows or dates to show a trend."
_NO_LEAD = "The model was not clearly better than chance before, so no fall can be measured."


class DecayLimits(Limits):
    """The decay check's keys under `checks.limits`."""

    decay: Positive = Field(
        0.1, description="The share of its Gini, or of its R², that a model may lose."
    )
    decay_fail: Positive = Field(
        0.4, description="The share of its Gini or R² whose loss fails a monitored period."
    )


def judge(context: CheckContext, limits: DecayLimits) -> Iterator[Finding]:
    """Yield the finding on the headline metric. A random test without dates has none."""
    if context.reference:
        yield _against_development(
            context, limits, context.find(Lead), context.reference.find(Lead)
        )
        return
    findings = []
    if leads := context.find(AgainstDevelopment):
        finding = _against_development(context, limits, leads.test, leads.development)
        if finding.raised and not leads.is_held_out:
            finding = finding.with_sentence(
                "The first figure is from its training rows, so overfit may explain a part of that."
            )
        findings.append(finding)
    if timeline := context.find(Timeline):
        findings.append(_within_the_test(context, limits, timeline))
    elif context.data.date_column:
        findings.append(NOT_MEASURED)
    yield from gravest_first(findings)[:1]


def _against_development(
    context: CheckContext, limits: DecayLimits, now: Lead | None, then: Lead | None
) -> Finding:
    """Return the finding on a sample's lead against development's. Either is None if unknown."""
    if now is None or then is None:
        return Finding(status="too_little_data", summary=_TOO_FEW_ROWS)
    loss = loss_of(now, then)
    if loss is None:
        return not_applicable(_NO_LEAD)
    # Where the audit's test set was small, development's figure comes from further rows too.
    tested = (
        context.reference.metrics.get(context.data.rules.headline[0]) if context.reference else None
    )
    is_of_all_rows = tested is not None and not math.isclose(tested.value, then.metric.value)
    summary = change_in_words(
        context.data,
        Score(
            then.metric.value,
            "in the audit's cross-validation" if is_of_all_rows else "in development",
        ),
        Score(now.metric.value, "" if context.is_period else "on the test set"),
        loss.share.value,
        allowed_metric(context.data, then, loss),
        limits.decay,
    )
    bound = Bound(
        limits.decay,
        ideal=0,
        fails_at=limits.decay_fail if context.policy.outcomes_fail else None,
        multiplicity_factor=context.multiplicity_factor(),
    )
    leads = [now, *(sample.find(Lead) for sample in context.earlier)]
    losses = [lead and loss_of(lead, then) for lead in leads[1:]]

    def pooled(periods: int) -> Estimate | None:
        together = loss_of(mean_lead(list(filter(None, leads[: periods + 1]))), then)
        return together.share if together else None

    return judge_with_earlier(
        bound,
        loss.share,
        earlier=[earlier.share if earlier else None for earlier in losses],
        pooled=pooled,
        summary=summary,
        describe=lambda share: fall_in_words(share.value),
    ).with_percent_chart(f"Fall in {name_of_lead(context.data)}", "Since development")


def _within_the_test(context: CheckContext, limits: DecayLimits, timeline: Timeline) -> Finding:
    """Return the finding on the test's latest third against its earliest."""
    early = timeline.early
    late = timeline.late
    if early is None or late is None:
        return Finding(status="too_little_data", summary=_TOO_FEW_ROWS)
    if timeline.lost is None:
        return not_applicable(_NO_LEAD)
    summary = change_in_words(
        context.data,
        Score(early.value, "in the earliest third of the test set"),
        Score(late.value, "in the latest"),
        timeline.lost.value,
        timeline.allowed,
        limits.decay,
    )
    bound = Bound(limits.decay, ideal=0, multiplicity_factor=context.multiplicity_factor())
    if context.data.has_random_test:
        summary += " The model was trained on all these dates, so this says little of later ones."
    finding = bound.judge(timeline.lost, summary)
    return finding.with_percent_chart(
        f"Fall in {name_of_lead(context.data)}", "Within the test set"
    )


def _development_arguments(planning: PlanningContext) -> tuple | None:
    """Return the model's recipe, or None if its test or its training rows allow no comparison."""
    is_apart = planning.data.split_method in ("time", "given") and "train" in planning.data.parts
    return (planning.recipe,) if is_apart and planning.model.knows_training else None


def _timeline_arguments(context: PlanningContext) -> tuple | None:
    """Return the arguments of `measure_timeline`, or None for rows without dates."""
    if not context.data.date_column:
        return None
    screening = context.of_data.get(SCREENING.name)
    shifts = screening.drift if screening else {}
    # A feature that only tells the time, such as the month, shifts in every period by design.
    inputs = shifts.keys() - context.data.calendar
    most_shifted_first = sorted(inputs, key=lambda name: (-shifts[name].psi, name))
    setup = context.setup
    backtest = None
    if context.model.fit and (grading := context.model.find(Grading)):
        leads = context.model.find(AgainstDevelopment)
        auc = leads.development.metric if leads and leads.development else None
        backtest = Backtest(grading.edges, context.model.fit.card.probabilities, auc)
    followed = (setup.leading_output, most_shifted_first)
    return setup.periods.every, setup.costs, *followed, backtest, context.model.is_loaded


_AGAINST_DEVELOPMENT: Analysis = Analysis(
    "against_development",
    AgainstDevelopment,
    development.measure,
    _development_arguments,
    uses_further_rows=True,
)
_DESCRIPTION = Description(
    tests="This check tests whether the model's performance falls over time. It judges the "
    "Gini, which for a classifier is twice the ROC AUC less 1. For a plain regression it "
    "judges R², once the mean error is taken out.",
    example="Gini was 0.84 in development, and is 0.70 in June. That is a fall of one sixth, so "
    "the check warns.",
    rules=(
        "It **warns** if a monitored period, or a later or a given test set, has lost "
        "{decay:.0%} of development's figure (`decay`).",
        "It **warns** if as much is lost between the earliest and the latest third of a test "
        "set with dates.",
        "A monitored period **fails** if it has lost {decay_fail:.0%} (`decay_fail`).",
    ),
    fix="See which inputs have moved, and rule out a broken feed. Then refit on recent rows.",
    details=(
        "These figures depend on the rows as well. Within July the temperature hardly varies, "
        "so a model that is as right as ever has a lower R² there than over the year. xaudit "
        "sees this from the spread of the period's scores. If they are closer together than in "
        "development, it expects a lower figure, and the finding says how much lower. It never "
        "expects a higher one.",
        "In an audit, development's figure is that of a refit on held-out training rows. For "
        "a loaded model it is the one on the rows that the model has learnt, which needs "
        "`trained_on_data: true`, and includes any overfit.",
    ),
)
DECAY = Check(
    name="decay",
    title="Decay",
    description=_DESCRIPTION,
    why="A model whose performance is falling will do worse in use than its average score "
    "suggests.",
    judge=judge,
    limits=DecayLimits,
    measurements=(
        Analysis(
            "timeline",
            Timeline,
            measure_timeline,
            _timeline_arguments,
            needs=(SCREENING, GRADING, _AGAINST_DEVELOPMENT),
        ),
        _AGAINST_DEVELOPMENT,
    ),
    evidence="periods",
    charted=("",),  # The check has a single kind of finding, which is the empty string.
    advice={
        "": "Find out which inputs have changed, and rule out a broken feed. If the "
        "data is sound, have the model refitted on recent rows, and keep "
        "monitoring it.",
    },
    causes=("data_quality.target_marker", "drift", "overfit"),
    in_periods=InPeriods(
        needs_rows=False, causes=BROKEN_FEEDS, may_be_seasonal=True, known_failure_is_advisory=True
    ),
    section=ReportSection(
        "periods", "Period by period", section.blocks, section.sheets, stays_open=lambda _: True
    ),
)

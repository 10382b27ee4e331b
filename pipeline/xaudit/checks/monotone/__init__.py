"""The monotone check: whether predictions move in the directions that the config declares.

With `checks.monotone: {Income: decreasing}`, raising a row's income alone must never raise its
prediction. The check fails if that is untrue for too many rows of the test set.
"""

from collections.abc import Iterator

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.description import Description
from xaudit.checks.monotone import measure, section
from xaudit.checks.monotone.records import (
    NONE_DECLARED,
    Directions,
    Monotone,
    MonotoneLimits,
    Violation,
)
from xaudit.checks.remedies import Remedy, RemedyCase, without
from xaudit.core.config.source import Problem
from xaudit.core.wording import count, listing, number, percent, sentence


def judge(context: CheckContext, limits: MonotoneLimits) -> Iterator[Finding]:
    """Yield a finding for each declared direction, or one that says why none was tested."""
    if monotone := context.find(Monotone):
        for name, violation in monotone.features.items():
            yield _judge_feature(context, name, violation, limits.monotone)
    elif "monotone" in context.model.failures:
        yield NOT_MEASURED
    elif reason := context.model.impossible.get("monotone"):
        yield not_applicable(f"{sentence(reason)}.")
    else:
        yield not_applicable(NONE_DECLARED)


def _judge_feature(context: CheckContext, name: str, violation: Violation, limit: float) -> Finding:
    """Return the finding on the share of rows that go against one feature's direction."""
    label = context.label_of(name)
    if violation.proven:
        summary = (
            f"Every tree is {violation.direction} in {label}, which proves that the model keeps "
            "the declared direction."
        )
        return Finding(status="pass", summary=summary, features=[name], value=0, limit=limit)
    wrong_move = "lower" if violation.direction == "increasing" else "raise"
    data = context.data
    quantity = "prediction"
    if data.classes and data.probabilities:
        output = context.setup.adverse if len(data.outputs) > 1 else 0
        quantity = f"probability of “{data.class_name(data.outputs[output or 0])}”"
    effect = f"{wrong_move} the {quantity} by over {number(violation.tolerance, 2)}"
    summary = (
        f"A higher {label} must not {wrong_move} the {quantity}. Yet for {violation.rows:,} of "
        f"{count(violation.probed_rows, 'row')} ({percent(violation.share.value)}), a rise in "
        f"{label} can {wrong_move} it by over {number(violation.tolerance, 2)}. The limit is "
        f"{percent(limit)} of the rows."
    )
    if not violation.rows:
        summary = (
            f"The declared direction holds for all {count(violation.probed_rows, 'row')} that were "
            f"tried: raising {label} does not {effect}."
        )
    bound = Bound(limit, ideal=0, fails_at=limit)
    finding = bound.judge(violation.share, summary, features=[name], rows=violation.probed_rows)
    return finding.with_percent_chart("Rows against the declared direction", label)


def _problems(planning: PlanningContext[Directions]) -> Iterator[Problem]:
    """Yield a problem with the config for each direction that cannot be tested."""
    directions = planning.settings.monotone
    yield from planning.feature_problems(directions, "checks", "monotone", ordered=True)
    is_multiclass = len(planning.data.outputs) > 1
    if directions and is_multiclass and planning.setup.adverse_label is None:
        yield ("checks", "monotone"), "name the class whose probability is meant under `adverse`."


def _arguments(planning: PlanningContext[Directions]) -> tuple | None:
    """Return the measurement's directions and output, or None if no direction is declared."""
    directions = planning.settings.monotone
    if not directions:
        return None
    is_multiclass = len(planning.data.outputs) > 1
    output = planning.setup.adverse if is_multiclass else 0
    return directions, output


def _remedies(case: RemedyCase[Directions], finding: Finding) -> Iterator[Remedy]:
    """Yield remedies that constrain the model in the finding's feature, or drop that feature."""
    name = finding.features[0]
    direction = case.settings.monotone[name]
    constraint = {"monotone": {name: direction}}
    move = "rise" if direction == "increasing" else "fall"
    text = f"Constrain the prediction to {move} as {name} rises"
    yield Remedy(text, constraint)
    # A feature that is derived from this one can undo the constraint.
    derived = sorted(case.data.with_derived([name]) - {name})
    if derived:
        text = f"{text}, and remove {listing(derived)}"
        yield Remedy(text, {**constraint, "drop": derived})
    yield without([name])


_MEASUREMENT = Analysis(
    name="monotone",
    record=Monotone,
    compute=measure.measure,
    arguments=_arguments,
    asks_model=True,
    settings=Directions,
    settings_at=("checks",),
)
_DESCRIPTION = Description(
    tests="This check tests the directions that `checks.monotone` declares.",
    example="Risk must fall with income, but raising an applicant's income from 100 to 120 raises "
    "the predicted risk from 0.20 to 0.26. That row goes against the direction.",
    rules=(
        "It **fails** if the predictions of {monotone:.0%} of the rows go the other way as "
        "the feature alone rises (`monotone`). A step counts if it is over 0.01 in "
        "probability, or for other predictions over 1% of their standard deviation.",
    ),
    fix="Refit with the feature under the model's own `monotone`.",
    details=(
        "A row's predictions along one feature are its ICE curve, which the report draws for "
        "the worst rows.",
    ),
)
MONOTONE = Check(
    name="monotone",
    title="Direction",
    description=_DESCRIPTION,
    why="A model that goes against a required direction makes decisions that are hard to justify.",
    judge=judge,
    limits=MonotoneLimits,
    measurements=(_MEASUREMENT,),
    evidence="direction",
    charted=("",),
    advice={
        "": "Ask for a model that is constrained to keep the direction of "
        "{features}. In the config, add it to the model's `monotone` setting.",
    },
    in_periods=None,
    tests_only_listed="features",
    section=ReportSection("direction", "Declared directions", section.blocks),
    remedies=_remedies,
    settings=Directions,
    problems=_problems,
)

"""Direction: rows whose ICE curve goes against a declared direction."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from xaudit.analysis import grids
from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Figure, Table, Text
from xaudit.analysis.display.chart import Axis, Chart
from xaudit.analysis.display.colours import ORANGE
from xaudit.analysis.display.page import Page
from xaudit.analysis.display.plots import Scale
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Limits
from xaudit.analysis.schema.findings import Finding
from xaudit.checks.base import NOT_MEASURED, Check, not_applicable
from xaudit.checks.bounds import Bound
from xaudit.checks.context import CheckContext
from xaudit.checks.remedies import Remedy, RemedyCase, without
from xaudit.core.config import fields
from xaudit.core.config.fields import Column, Share
from xaudit.core.config.source import Problem
from xaudit.core.records import Array, Estimate, Record, Value
from xaudit.core.wording import count, listing, number, percent, sentence
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.models.predictor import Edit
from xaudit.models.settings import Direction
from xaudit.models.trees.flat import in_class_order, is_provably_monotone


class Directions(fields.ConfigSection):
    monotone: dict[Column, Direction] = Field(
        {}, description="How the prediction must move as a feature rises."
    )


class MonotoneLimits(Limits):
    monotone: Share = Field(0.01, description="Rows that go against a declared direction.")


class Violation(Record):
    direction: str
    share: Estimate
    rows: int
    probed_rows: int
    tolerance: float
    largest: float
    proven: bool = False  # each tree keeps the direction, so the model does on every input
    values: list[Value] = []
    worst: list[Array] = []  # over `values`: the curves that go furthest against the direction


class Monotone(Record):
    features: dict[str, Violation]


_GRID_POINTS = 20
_BUDGET = 1_000_000  # predictions
_MOST_CURVES = 5
_TOLERANCE = 0.01  # in probability, or in standard deviations of a regression's predictions
_NONE_DECLARED = "No direction is declared under checks.monotone."


def _problems(situation: PlanningContext[Directions]) -> Iterator[Problem]:
    """Yield a problem for each direction that cannot be tested."""
    declared = situation.settings.monotone
    yield from situation.feature_problems(declared, "checks", "monotone", ordered=True)
    if declared and len(situation.data.outputs) > 1 and situation.setup.adverse_label is None:
        yield ("checks", "monotone"), "name the class whose probability is meant under `adverse`."


def _arguments(situation: PlanningContext[Directions]) -> tuple | None:
    """Return the arguments of `measure`, or None if no direction is declared."""
    declared = situation.settings.monotone
    if not declared:
        return None
    output = situation.setup.adverse if len(situation.data.outputs) > 1 else 0
    return declared, output


def measure(subject: ModelUnderAudit, directions: Mapping[str, str], output: int) -> Monotone:
    """Return, for each feature, the rows whose ICE curve goes against its direction."""
    predictions_per_row = _GRID_POINTS * len(directions)
    most_rows = subject.predictor.affordable_rows(len(subject.test), predictions_per_row, _BUDGET)
    rows = subject.sampled_test(most_rows, "monotone")
    violations = {
        name: _violation(subject, rows, name, direction, output)
        for name, direction in directions.items()
    }
    return Monotone(features=violations)


def _violation(
    subject: ModelUnderAudit, rows: Rows, name: str, direction: str, output: int
) -> Violation:
    """Return how far these rows' curves along one feature step back."""
    data = subject.data
    position = data.names.index(name)
    feature = data.columns[position]
    points = grids.build(feature, subject.test.distribution(position), _GRID_POINTS).points
    points = points[~np.isnan(points)]
    curves = np.empty((0, len(rows)))  # [point, row]
    steps_back = np.zeros(len(rows))
    if len(points):
        what_ifs = subject.predictor.what_if(rows.X, [Edit.grid([position], points)])
        curves = next(what_ifs)[..., output]
        should_rise = curves if direction == "increasing" else -curves
        steps_back = (np.maximum.accumulate(should_rise) - should_rise).max(axis=0)
    tolerance = _TOLERANCE * (1 if data.classes and data.probabilities else subject.spread)
    violates = steps_back > max(tolerance, 1e-12)
    worst_rows = np.argsort(-steps_back, kind="stable")[: min(violates.sum(), _MOST_CURVES)]
    return Violation(
        direction=direction,
        share=Clusters(rows).mean(violates).share(),
        rows=violates.sum(),
        probed_rows=len(rows),
        tolerance=tolerance,
        largest=steps_back.max(),
        proven=not violates.any() and _is_proven(subject, name, direction),
        values=[feature.value(point) for point in points] if violates.any() else [],
        worst=list(curves.T[worst_rows]),
    )


def _is_proven(subject: ModelUnderAudit, name: str, direction: str) -> bool:
    """Return whether every tree keeps the direction, so that the model does on any input."""
    model = subject.model
    data = subject.data
    if not model or model.takes_frames or subject.predictor.path != "tree kernels":
        return False
    ensemble = model.library.trees(model.estimator)
    if not ensemble or ensemble.link not in ("identity", "sigmoid", "exp") or len(data.outputs) > 1:
        return False
    trees = in_class_order(ensemble, model.card.class_order).trees
    sign = 1 if direction == "increasing" else -1
    affected = data.with_derived([name])
    for position, spec in enumerate(model.card.inputs):
        if spec.feature not in affected or (spec.feature, spec.role) == (name, "missing"):
            continue
        if (spec.feature, spec.role) != (name, "value"):
            return False
        if not all(is_provably_monotone(tree, position, sign) for tree in trees):
            return False
    return True


def _remedies(case: RemedyCase[Directions], finding: Finding) -> Iterator[Remedy]:
    """Yield a constraint, the same without the derived features, and the feature's removal."""
    name = finding.features[0]
    direction = case.settings.monotone[name]
    constraint = {"monotone": {name: direction}}
    yield Remedy(f"Make it {direction} in {name}", constraint)
    if derived := sorted(case.data.with_derived([name]) - {name}):
        text = f"Make it {direction} in {name}, without {listing(derived)}"
        yield Remedy(text, {**constraint, "drop": derived})
    yield without([name])


def judge(context: CheckContext, limits: MonotoneLimits) -> Iterator[Finding]:
    """Yield a finding for each declared direction."""
    if monotone := context.find(Monotone):
        for name, violation in monotone.features.items():
            yield _judge_feature(context, name, violation, limits.monotone)
    elif "monotone" in context.model.failures:
        yield NOT_MEASURED
    elif reason := context.model.impossible.get("monotone"):
        yield not_applicable(f"{sentence(reason)}.")
    else:
        yield not_applicable(_NONE_DECLARED)


def _judge_feature(context: CheckContext, name: str, violation: Violation, limit: float) -> Finding:
    """Return the finding on one feature's direction."""
    label = context.named([name])
    if violation.proven:
        summary = f"Proven: every tree is {violation.direction} in {label}, so the model is."
        return Finding(status="pass", summary=summary, features=[name], value=0, limit=limit)
    wrong_way = "lower" if violation.direction == "increasing" else "raise"
    summary = (
        f"For {violation.rows:,} of {count(violation.probed_rows, 'row')} "
        f"({percent(violation.share.value)}), raising {label} can {wrong_way} the prediction by "
        f"over {number(violation.tolerance, 2)}, against the declared direction; the limit is "
        f"{percent(limit)}."
    )
    bound = Bound(limit, status="fail")
    return bound.judge(violation.share, summary, features=[name], rows=violation.probed_rows)


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a table of the directions, and the curves that go furthest against them."""
    monotone = page.find(Monotone)
    if monotone is None:
        yield from page.why_absent("monotone") or [Text(_NONE_DECLARED, "note")]
        return
    head = (
        "Feature",
        "The prediction must be",
        "Rows against it",
        "Tolerance",
        "Largest step back",
    )
    rows = [
        (
            page.label(name),
            violation.direction,
            f"{violation.rows:,} of {violation.probed_rows:,}",
            number(violation.tolerance, 2),
            number(violation.largest, 2),
        )
        for name, violation in monotone.features.items()
    ]
    yield Table(head, rows, 2)
    charts = []
    for name, violation in monotone.features.items():
        if violation.worst:
            scale = Scale.of(page, name, violation.values)
            marks = scale.curves(violation.values, violation.worst, ORANGE, 1.2)
            description = f"Curves along {page.label(name)}"
            charts.append(Chart(description, scale.axis, Axis("Prediction"), marks, height=180))
    if charts:
        yield Figure(charts, "The ICE curves of the rows that go furthest against the direction.")


_MEASUREMENT = Analysis(
    "monotone",
    Monotone,
    measure,
    _arguments,
    asks_model=True,
    settings=Directions,
    settings_at=("checks",),
)
MONOTONE = Check(
    name="monotone",
    title="Direction",
    why="The model contradicts what it is required to do.",
    judge=judge,
    limits=MonotoneLimits,
    measurements=(_MEASUREMENT,),
    evidence="direction",
    charted=("",),
    advice={"": "Refit with this feature under the model's `monotone`."},
    in_periods=None,
    tests_only_listed="features",
    section=ReportSection("direction", "Declared directions", _blocks),
    remedies=_remedies,
    settings=Directions,
    problems=_problems,
)

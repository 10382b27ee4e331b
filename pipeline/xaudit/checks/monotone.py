"""Direction: rows whose ICE curve goes against a declared direction."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from xaudit.analysis import grids
from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.model_under_audit import Subject
from xaudit.analysis.situation import Situation
from xaudit.checks.base import NOT_MEASURED, Check, Context, Draft, found
from xaudit.checks.bounds import Bound
from xaudit.checks.remedies import Case, Remedy, without
from xaudit.config import fields
from xaudit.config.fields import Column, Share
from xaudit.config.source import Problem
from xaudit.metrics.clusters import Clusters
from xaudit.models.predictor import Edit
from xaudit.models.settings import Direction
from xaudit.records import Array, Estimate, Record, Value
from xaudit.report.blocks import Block, Figure, Table, Text
from xaudit.report.chart import Axis, Chart
from xaudit.report.colours import ORANGE
from xaudit.report.page import Page
from xaudit.report.plots import Scale
from xaudit.schema.config import Limits
from xaudit.schema.findings import Finding
from xaudit.trees.flat import in_class_order, never_against
from xaudit.wording import count, listing, number, percent, sentence


class Directions(fields.Section):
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


_POINTS, _BUDGET, _CURVES = 20, 1_000_000, 5
_TOLERANCE = 0.01  # in probability, or in standard deviations of a regression's predictions


def _problems(s: Situation[Directions]) -> Iterator[Problem]:
    declared = s.settings.monotone
    yield from s.misused(declared, "checks", "monotone", ordered=True)
    if declared and len(s.data.outputs) > 1 and s.setup.adverse_label is None:
        yield ("checks", "monotone"), "name the class whose probability is meant under `adverse`."


def _arguments(s: Situation[Directions]) -> tuple | None:
    declared = s.settings.monotone
    return (declared, s.setup.adverse if len(s.data.outputs) > 1 else 0) if declared else None


def measure(subject: Subject, directions: Mapping[str, str], output: int) -> Monotone:
    data, test, found = subject.data, subject.test, {}
    most = subject.predictor.affordable_rows(len(test), _POINTS * len(directions), _BUDGET)
    rows = subject.sampled_test(most, "monotone")
    tolerance = _TOLERANCE * (1 if data.classes and data.probabilities else subject.spread)
    for name, direction in directions.items():
        at = data.names.index(name)
        points = grids.build(data.columns[at], test.distribution(at), _POINTS).points
        against, curves = np.zeros(len(rows)), np.empty((0, len(rows)))
        if len(points := points[~np.isnan(points)]):
            curves = next(subject.predictor.what_if(rows.X, [Edit.grid([at], points)]))[..., output]
            rising = curves if direction == "increasing" else -curves
            against = (np.maximum.accumulate(rising) - rising).max(axis=0)
        broken = against > max(tolerance, 1e-12)
        found[name] = Violation(
            direction=direction,
            share=Clusters(rows).mean(broken).share(),
            rows=broken.sum(),
            probed_rows=len(rows),
            tolerance=tolerance,
            largest=against.max(),
            proven=not broken.any() and _proven(subject, name, direction),
            values=[data.columns[at].value(point) for point in points] * bool(broken.any()),
            worst=list(curves.T[np.argsort(-against, kind="stable")[: min(broken.sum(), _CURVES)]]),
        )
    return Monotone(features=found)


def _proven(subject: Subject, name: str, direction: str) -> bool:
    model, data = subject.model, subject.data
    if not model or model.takes_frames or subject.predictor.path != "tree kernels":
        return False
    own = {
        at: one
        for at, one in enumerate(model.card.inputs)
        if one.feature in data.resting_on([name])
    }
    ensemble = model.library.trees(model.estimator)
    if not ensemble or ensemble.link not in ("identity", "sigmoid", "exp") or len(data.outputs) > 1:
        return False
    trees, sign = (
        in_class_order(ensemble, model.card.class_order).trees,
        1 if direction == "increasing" else -1,
    )
    return all(
        (one.feature, one.role) == (name, "missing")
        or (one.feature, one.role) == (name, "value")
        and all(never_against(t, at, sign) for t in trees)
        for at, one in own.items()
    )


def _remedies(case: Case[Directions], finding: Finding) -> Iterator[Remedy]:
    name = finding.features[0]
    way = case.settings.monotone[name]
    yield Remedy(f"Make it {way} in {name}", {"monotone": {name: way}})
    if derived := sorted(case.data.resting_on([name]) - {name}):
        yield Remedy(
            f"Make it {way} in {name}, without {listing(derived)}",
            {"monotone": {name: way}, "drop": derived},
        )
    yield without([name])


def judge(c: Context, limits: MonotoneLimits) -> Iterator[Draft]:
    if (measured := c.find(Monotone)) is None:
        absent = found("not_applicable", "No direction is declared under checks.monotone.")
        if reason := c.model.impossible.get("monotone"):
            absent = found("not_applicable", f"{sentence(reason)}.")
        yield NOT_MEASURED if "monotone" in c.model.failures else absent
        return
    limit = limits.monotone
    for name, broken in measured.features.items():
        if broken.proven:
            summary = (
                f"Proven: every tree is {broken.direction} in {c.named([name])}, so the model is."
            )
            yield found("pass", summary, "", [name], 0, limit)
            continue
        summary = (
            f"For {broken.rows:,} of {count(broken.probed_rows, 'row')} "
            f"({percent(broken.share.value)}), raising {c.named([name])} can "
            f"{'lower' if broken.direction == 'increasing' else 'raise'} the prediction by over "
            f"{number(broken.tolerance, 2)}, against the declared direction; the limit is "
            f"{percent(limit)}."
        )
        yield Bound(limit, 1, "fail").judge(broken.share, summary, "", [name], broken.probed_rows)


def _blocks(page: Page) -> Iterator[Block]:
    found = page.find(Monotone)
    if found is None:
        yield from page.absent("monotone") or [
            Text("No direction is declared under checks.monotone.", "note")
        ]
        return
    head = (
        "Feature",
        "The prediction must be",
        "Rows against it",
        "Tolerance",
        "Largest step back",
    )
    rows = [
        (page.label(name), v.direction, f"{v.rows:,} of {v.probed_rows:,}")
        + (number(v.tolerance, 2), number(v.largest, 2))
        for name, v in found.features.items()
    ]
    yield Table(head, rows, 2)
    charts = []
    for name, broken in found.features.items():
        if broken.worst:
            scale, alt = Scale.of(page, name, broken.values), f"Curves along {page.label(name)}"
            marks = scale.curves(broken.values, broken.worst, ORANGE, 1.2)
            charts.append(Chart(alt, scale.axis, Axis("Prediction"), marks, height=180))
    if charts:
        yield Figure(charts, "The ICE curves of the rows that go furthest against the direction.")


MONOTONE = Check(
    "monotone",
    "Direction",
    "The model contradicts what it is required to do.",
    judge,
    MonotoneLimits,
    (
        Analysis(
            "monotone",
            Monotone,
            measure,
            _arguments,
            asks_model=True,
            settings=Directions,
            settings_at=("checks",),
        ),
    ),
    "direction",
    charted=("",),
    advice={"": "Refit with this feature under the model's `monotone`."},
    section=ReportSection("direction", "Declared directions", _blocks),
    remedies=_remedies,
    settings=Directions,
    problems=_problems,
)

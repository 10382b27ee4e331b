"""Stress: predictions and decisions under the config's named changes of inputs."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from xaudit.analysis.declaration import Analysis, ReportSection
from xaudit.analysis.display.blocks import Block, Sheet, Table, Text
from xaudit.analysis.display.page import Page
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.analysis.planning_context import PlanningContext
from xaudit.core import arrays
from xaudit.core.config.fields import Column, ConfigSection, Label
from xaudit.core.config.source import Problem
from xaudit.core.errors import ConfigError
from xaudit.core.records import Record, Value
from xaudit.core.wording import apart, count, exact, listing, percent
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature, show
from xaudit.data.rows import Rows
from xaudit.metrics.by_row import decide

_Given = dict[str, dict[str, str]]


class Change(Record):
    kind: Literal["percent", "add", "set"]
    value: Value

    @classmethod
    def parse(cls, feature: Feature, text: str) -> Self:
        text = text.strip()
        signed = text.replace("\N{MINUS SIGN}", "-")
        if feature.has_levels or not signed.startswith(("+", "-")):
            if not feature.has_levels and text.endswith("%") and not text.startswith("="):
                raise ConfigError(f"say which way, such as +{text} or -{text}.")
            given = text if feature.has_levels else signed.removeprefix("=")
            return cls(kind="set", value=feature.value(parse_value(feature, given)))
        if (relative := text.endswith("%")) and feature.kind == "date":
            raise ConfigError("a date moves by days, such as +30.")
        amount = Feature(name=feature.name, kind="numeric")
        size = parse_value(amount, signed[1:].removesuffix("%")) * (1 if text[0] == "+" else -1)
        return cls(kind="percent" if relative else "add", value=size)

    def applied(self, feature: Feature, column: np.ndarray) -> np.ndarray:
        if self.kind == "set":
            return np.full(len(column), feature.code(self.value))
        assert isinstance(self.value, float)
        return column + self.value if self.kind == "add" else column * (1 + self.value / 100)

    @property
    def text(self) -> str:
        if self.kind == "set" or not isinstance(self.value, float):
            return f"set to {show(self.value)}"
        return f"{'+' * (self.value >= 0)}{exact(self.value)}{'%' * (self.kind == 'percent')}"


class Scenario(Record):
    changes: dict[str, Change]
    mean_before: float
    mean_after: float
    decided_before: float | None = None  # the share of rows that get the output's class
    decided_after: float | None = None
    flipped_rows: int | None = None
    outside_rows: int  # that it pushes out of the training range of some feature


class Scenarios(Record):
    output: int
    rows: int
    by_name: dict[str, Scenario]


class StressSettings(ConfigSection):
    stress: dict[str, Annotated[dict[Column, Label], Field(min_length=1)]] = Field(
        {},
        max_length=100,
        description='[Scenarios](decisions.md#stress) by name, such as `{Income: "-20%"}`.',
    )


def _problems(s: PlanningContext[StressSettings]) -> Iterator[Problem]:
    for name, changes in s.settings.stress.items():
        misused = list(s.feature_problems(list(changes), "stress", name))
        yield from misused
        for column, text in changes.items() if not misused else ():
            try:
                Change.parse(s.data.features[column], text)
            except ConfigError as error:
                yield ("stress", name, column), str(error)
    if s.settings.stress and len(s.data.outputs) > 1 and s.setup.adverse_label is None:
        yield ("stress",), "name the class whose probability is meant under `adverse`."


def _arguments(s: PlanningContext[StressSettings]) -> tuple | None:
    return (s.settings.stress, s.setup.leading_output) if s.settings.stress else None


def measure(subject: ModelUnderAudit, given: _Given, output: int) -> Scenarios:
    """Whole predictions, not differences: a forest's vote can sit exactly on the threshold."""
    data, test, predictor = subject.data, subject.test, subject.predictor
    before, found = predictor.predict(test.X), {}
    for name, texts in given.items():
        changes = {key: Change.parse(data.features[key], text) for key, text in texts.items()}
        X = test.X.copy()
        for key, change in changes.items():
            at = data.names.index(key)
            X[:, at] = change.applied(data.columns[at], X[:, at])
        X = predictor.derivations.refresh(X)
        after, decisions = predictor.predict(X), {}
        if data.classes:
            old, new = (decide(one, subject.threshold) for one in (before, after))
            code = data.classes.index(data.outputs[output])
            decisions = {
                "decided_before": np.average(old == code, weights=test.weights),
                "decided_after": np.average(new == code, weights=test.weights),
                "flipped_rows": (old != new).sum(),
            }
        found[name] = Scenario(
            changes=changes,
            mean_before=np.average(before[:, output], weights=test.weights),
            mean_after=np.average(after[:, output], weights=test.weights),
            outside_rows=_pushed_outside(subject.fitted, test.X, X).sum(),
            **decisions,
        )
    return Scenarios(output=output, rows=len(test), by_name=found)


def _pushed_outside(fitted: Rows, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    outside, moved = np.zeros(len(after), bool), ~arrays.same(before, after)
    for at in np.flatnonzero(moved.any(axis=0)).tolist():
        if len(seen := fitted.distribution(at).values):
            outside |= moved[:, at] & ((after[:, at] < seen[0]) | (after[:, at] > seen[-1]))
    return outside


def _described(page: Page, scenario: Scenario) -> str:
    return listing(f"{page.label(name)} {one.text}" for name, one in scenario.changes.items())


def _blocks(page: Page) -> Iterator[Block]:
    yield from page.why_absent("scenarios")
    if not (found := page.find(Scenarios)):
        return
    rows = []
    for name, one in found.by_name.items():
        row = [
            name,
            _described(page, one),
            " to ".join(apart(one.mean_before, one.mean_after)),
        ]
        if one.decided_before is not None and one.decided_after is not None:
            shares = f"{percent(one.decided_before)} to {percent(one.decided_after)}"
            row += [shares, f"{one.flipped_rows:,}"]
        rows.append([*row, f"{one.outside_rows:,}"])
    decided = [f"Decided {page.class_name(page.data.outputs[found.output])}", "Flipped"]
    head = ["Scenario", "Changes", f"Mean {page.quantity(found.output)}"]
    yield Table([*head, *decided * bool(page.data.classes), "Out of range"], rows, 2)
    yield Text(
        f"On all {count(found.rows, 'row')} of the external test. Beyond the training range, trees "
        "go flat and lines go on, so what a scenario does to those rows is a guess.",
        "note",
    )


def _sheets(page: Page) -> Iterator[Sheet]:
    if found := page.find(Scenarios):
        rows = [
            {"scenario": name, **dict(one), "changes": _described(page, one)}
            for name, one in found.by_name.items()
        ]
        yield Sheet("Stress", rows)


SCENARIOS = Analysis(
    "scenarios",
    Scenarios,
    measure,
    _arguments,
    asks_model=True,
    section=ReportSection("stress", "", _blocks, _sheets),
    settings=StressSettings,
    problems=_problems,
)

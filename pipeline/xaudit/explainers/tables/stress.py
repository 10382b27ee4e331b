"""Stress scenarios: how the predictions and decisions change if some inputs change for all rows.

The config names each scenario and lists its changes, as in `downturn: {Income: "-20%"}`. The whole
test set is changed like that and predicted again.
"""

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
from xaudit.core.wording import apart, count, exact, from_to, listing, percent
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature, show
from xaudit.data.rows import Rows
from xaudit.explainers.base import STRESS
from xaudit.metrics.by_row import decide


class StressSettings(ConfigSection):
    """The key `stress`, at the top level of the config."""

    stress: dict[str, Annotated[dict[Column, Label], Field(min_length=1)]] = Field(
        {},
        max_length=100,
        description='[Scenarios](decisions.md#stress) by name, such as `{Income: "-20%"}`.',
    )


class InputChange(Record):
    """What a scenario does to one feature: scale it by a percentage, add to it, or set it."""

    kind: Literal["percent", "add", "set"]
    value: Value  # the percentage, the amount to add (in days for a date), or the new value

    @classmethod
    def parse(cls, feature: Feature, text: str) -> Self:
        """Return the change that the config writes as `text`, or raise a `ConfigError`.

        A sign makes a change relative, as in "-20%" or "+500". Anything else sets the feature. To
        set a negative number, the text starts with an equals sign, as in "=-500".
        """
        text = text.strip()
        if feature.has_levels:
            return cls._set_to(feature, text)

        text = text.replace("\N{MINUS SIGN}", "-")
        is_percentage = text.endswith("%")
        if text.startswith("="):
            return cls._set_to(feature, text.removeprefix("="))
        if not text.startswith(("+", "-")):
            if is_percentage:
                raise ConfigError(f"say which way, such as +{text} or -{text}.")
            return cls._set_to(feature, text)

        if is_percentage and feature.kind == "date":
            raise ConfigError("a date moves by days, such as +30.")
        # The amount is a plain number, even if the feature is a date.
        plain_number = Feature(name=feature.name, kind="numeric")
        amount = parse_value(plain_number, text[1:].removesuffix("%"))
        if text.startswith("-"):
            amount = -amount
        return cls(kind="percent" if is_percentage else "add", value=amount)

    @classmethod
    def _set_to(cls, feature: Feature, text: str) -> Self:
        return cls(kind="set", value=feature.value(parse_value(feature, text)))

    def apply(self, feature: Feature, values: np.ndarray) -> np.ndarray:
        """Return the feature's column of the matrix after this change."""
        if self.kind == "set":
            return np.full(len(values), feature.code(self.value))
        assert isinstance(self.value, float)
        if self.kind == "add":
            return values + self.value
        return values * (1 + self.value / 100)

    @property
    def text(self) -> str:
        """Return the change as the report shows it, such as "-20%" or "set to rent"."""
        if self.kind == "set":
            return f"set to {show(self.value)}"
        assert isinstance(self.value, float)
        plus_sign = "+" if self.value >= 0 else ""
        percent_sign = "%" if self.kind == "percent" else ""
        return f"{plus_sign}{exact(self.value)}{percent_sign}"


class Scenario(Record):
    """The test set before and after one scenario. Means and shares are weighted."""

    changes: dict[str, InputChange]  # by feature
    mean_before: float  # the mean prediction for `Scenarios.output`
    mean_after: float
    # The next three are None for a regression.
    decided_before: float | None = None  # the share of the rows that get that output's class
    decided_after: float | None = None
    flipped_rows: int | None = None  # how many rows get another decision
    outside_rows: int  # how many rows have a changed value outside the training range


class Scenarios(Record):
    """The results of all the configured scenarios."""

    output: int  # the output whose predictions are reported
    rows: int  # the size of the test set
    by_name: dict[str, Scenario]


def measure(
    subject: ModelUnderAudit, configured: dict[str, dict[str, str]], output: int
) -> Scenarios:
    """Return the result of each scenario, which `configured` gives as texts by feature."""
    # Whole rows are predicted, and not only the change as in `what_if`. A forest's vote can sit
    # exactly on the threshold, where the rounding of a difference would flip the decision.
    predictions_before = subject.predictor.predict(subject.test.X)
    features = subject.data.features
    scenarios = {}
    for scenario_name, texts in configured.items():
        changes = {name: InputChange.parse(features[name], text) for name, text in texts.items()}
        scenarios[scenario_name] = _run_scenario(subject, changes, predictions_before, output)
    return Scenarios(output=output, rows=len(subject.test), by_name=scenarios)


def _run_scenario(
    subject: ModelUnderAudit, changes: dict[str, InputChange], before: np.ndarray, output: int
) -> Scenario:
    """Return what the changes do. `before` holds the unchanged predictions [row, output]."""
    data = subject.data
    test = subject.test
    changed_X = _apply_changes(subject, changes)
    after = subject.predictor.predict(changed_X)

    decided_before = None
    decided_after = None
    flipped_rows = None
    if data.classes:
        old_decisions = decide(before, subject.threshold)
        new_decisions = decide(after, subject.threshold)
        class_code = data.classes.index(data.outputs[output])
        decided_before = np.average(old_decisions == class_code, weights=test.weights)
        decided_after = np.average(new_decisions == class_code, weights=test.weights)
        flipped_rows = (old_decisions != new_decisions).sum()
    return Scenario(
        changes=changes,
        mean_before=np.average(before[:, output], weights=test.weights),
        mean_after=np.average(after[:, output], weights=test.weights),
        decided_before=decided_before,
        decided_after=decided_after,
        flipped_rows=flipped_rows,
        outside_rows=_leaves_training_range(subject.fitted, test.X, changed_X).sum(),
    )


def _apply_changes(subject: ModelUnderAudit, changes: dict[str, InputChange]) -> np.ndarray:
    """Return the test's matrix after the changes, with its derived features computed again."""
    X = subject.test.X.copy()
    for name, change in changes.items():
        column = subject.data.names.index(name)
        X[:, column] = change.apply(subject.data.features[name], X[:, column])
    return subject.predictor.derivations.refresh(X)


def _leaves_training_range(training: Rows, X: np.ndarray, changed_X: np.ndarray) -> np.ndarray:
    """Return for each row whether any of its changed values lies outside the training range."""
    is_changed = ~arrays.same(X, changed_X)
    is_outside = np.zeros(len(X), bool)
    for column in np.flatnonzero(is_changed.any(axis=0)).tolist():
        training_values = training.distribution(column).values  # distinct, in rising order
        if len(training_values) == 0:
            continue
        values = changed_X[:, column]
        is_beyond = (values < training_values[0]) | (values > training_values[-1])
        is_outside |= is_changed[:, column] & is_beyond
    return is_outside


def _problems(context: PlanningContext[StressSettings]) -> Iterator[Problem]:
    """Yield a problem for each feature or change of a scenario that does not fit the data."""
    scenarios = context.settings.stress
    for scenario_name, texts in scenarios.items():
        feature_problems = list(context.feature_problems(list(texts), "stress", scenario_name))
        if feature_problems:
            yield from feature_problems
            continue
        for name, text in texts.items():
            try:
                InputChange.parse(context.data.features[name], text)
            except ConfigError as error:
                yield ("stress", scenario_name, name), str(error)
    if scenarios and len(context.data.outputs) > 1 and context.setup.adverse_label is None:
        yield ("stress",), "name the class whose probability is meant under `adverse`."


def _blocks(page: Page) -> Iterator[Block]:
    """Yield a table with a row for each scenario, and a note on how to read it."""
    yield from page.why_absent("scenarios")
    scenarios = page.find(Scenarios)
    if scenarios is None:
        return
    head = ["Scenario", "Changes", f"Mean {page.quantity(scenarios.output)}"]
    if page.data.classes:
        head += [f"Decided {page.class_name(page.data.outputs[scenarios.output])}", "Flipped"]
    head.append("Out of range")
    rows = [_table_row(page, name, scenario) for name, scenario in scenarios.by_name.items()]
    yield Table(head, rows, figures_from=2)
    yield Text(
        f"On all {count(scenarios.rows, 'row')} of the test set. Beyond the training range, "
        "trees go flat and lines go on, so what a scenario does to those rows is a guess.",
        "note",
    )


def _lead(page: Page) -> str:
    """Return a sentence on the scenario that moves the mean prediction most."""
    scenarios = page.find(Scenarios)
    if scenarios is None:
        return ""
    by_name = scenarios.by_name
    name = max(by_name, key=lambda name: abs(by_name[name].mean_after - by_name[name].mean_before))
    quantity = page.quantity(scenarios.output)
    movement = from_to(by_name[name].mean_before, by_name[name].mean_after)
    return f"The scenario “{name}” moves the mean {quantity} most: {movement}."


def _table_row(page: Page, name: str, scenario: Scenario) -> list[str]:
    mean_before, mean_after = apart(scenario.mean_before, scenario.mean_after)
    row = [name, _describe_changes(page, scenario), f"{mean_before} to {mean_after}"]
    if scenario.decided_before is not None and scenario.decided_after is not None:
        row.append(f"{percent(scenario.decided_before)} to {percent(scenario.decided_after)}")
        row.append(f"{scenario.flipped_rows:,}")
    row.append(f"{scenario.outside_rows:,}")
    return row


def _describe_changes(page: Page, scenario: Scenario) -> str:
    """Return a scenario's changes in words, such as "Income -20% and Debt +500"."""
    return listing(f"{page.label(name)} {change.text}" for name, change in scenario.changes.items())


def _sheets(page: Page) -> Iterator[Sheet]:
    """Yield the workbook's sheet, with a row for each scenario."""
    if scenarios := page.find(Scenarios):
        rows = [
            {"scenario": name, **dict(scenario), "changes": _describe_changes(page, scenario)}
            for name, scenario in scenarios.by_name.items()
        ]
        yield Sheet("Stress", rows)


def _arguments(context: PlanningContext[StressSettings]) -> tuple | None:
    """Return the arguments of `measure`, or None if the config has no scenarios."""
    if not context.settings.stress:
        return None
    return (context.settings.stress, context.setup.leading_output)


SCENARIOS = Analysis(
    name="scenarios",
    record=Scenarios,
    compute=measure,
    arguments=_arguments,
    asks_model=True,
    section=ReportSection(
        id=STRESS.id,
        title="",
        blocks=_blocks,
        sheets=_sheets,
        lead=_lead,
        stays_open=lambda _: True,
    ),
    settings=StressSettings,
    problems=_problems,
)

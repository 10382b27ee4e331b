"""What an explainer or a check is told when its stage is planned or its settings are checked."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from xaudit.analysis.schema.results import ModelResults
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.core.config.fields import ConfigSection
from xaudit.core.config.source import Problem
from xaudit.core.errors import ConfigError, XauditError
from xaudit.data.columns.target import find_class
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import DataSummary, Feature
from xaudit.data.tasks import AMOUNTS
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.scorer import Metric
from xaudit.models.fits import AuditedFit, Fitted

# The default lets a function that reads no settings annotate a plain `PlanningContext`.
Settings_co = TypeVar("Settings_co", bound=ConfigSection, default=ConfigSection, covariant=True)


@dataclass(frozen=True)
class PlanningContext(Generic[Settings_co]):
    """One model's setup, the reader's own settings, and the records that are there so far.

    While a config is being checked, no model has been fitted, and only the first two are given.
    """

    setup: ModelSetup
    settings: Settings_co
    model: ModelResults = ModelResults(type="", file="")
    metric: Metric | None = None  # The metric by which models are selected.
    of_data: dict[str, Any] = field(default_factory=dict)  # The records that all models share.
    new_rows: int = 0  # How many rows `xaudit explain` was given.
    # The next three are given only to an analysis that compares models.
    rivals: dict[str, AuditedFit] = field(default_factory=dict)  # Every model, this one included.
    train_only: Fitted | None = None  # A fit of this model that has not seen the validation rows.
    incumbent: str | None = None  # The first loaded model, or else the champion.

    @property
    def name(self) -> str:
        """Return the model's name."""
        return self.setup.name

    @property
    def data(self) -> DataSummary:
        """Return the description of the audited data."""
        return self.setup.data

    def unsuited_problem(self, *at: str) -> Problem:
        """Return the problem that the key at `at` does not suit this kind of target."""
        return at, f"this does not suit a {self.data.task} target."

    def metric_problems(self, name: str, *at: str) -> Iterator[Problem]:
        """Yield a problem if the metric `name` cannot be measured. A plug-in's metric passes."""
        metric = METRICS.get(name)
        if metric and not metric.suits(self.data.rules):
            if metric.suits(AMOUNTS) and not self.data.classes:
                yield at, "this needs `data.distribution`."
            else:
                yield self.unsuited_problem(*at)
        elif name == "cost" and self.setup.costs is None:
            yield at, "this needs the costs of errors, under `threshold`."

    def class_problems(self, label: str | None, *at: str) -> Iterator[Problem]:
        """Yield a problem if `label` is given and names none of the target's classes."""
        if label is None or not self.data.classes:
            return
        try:
            find_class(label, self.data.classes, "")
        except XauditError as error:
            yield at, str(error).removeprefix(": ")

    def position_problems(self, section: Any, *at: str) -> Iterator[Problem]:
        """Yield a problem if a section's `positions` are set, and lie beyond the external test."""
        test_rows = self.data.parts["test"].rows
        is_default = section.positions == type(section)().positions
        if not is_default and max(section.positions, default=0) >= test_rows:
            yield (*at, "positions"), f"the external test has the rows 0 to {test_rows - 1}."

    def feature_problems(
        self, entries: Collection[str], *at: str, ordered: bool = False, settable: bool = True
    ) -> Iterator[Problem]:
        """Yield the problems of a setting that lists features, or maps them to values.

        With `ordered`, each feature's values must have an order. With `settable`, it must be one
        that an explainer can set, which a derived feature and a dropped column are not.
        """
        data = self.data
        if settable:
            allowed = {data.names[column]: data.columns[column] for column in data.free}
        else:
            allowed = data.features | data.extras
        for name in entries:
            if name not in allowed:
                why = "".join(note.text for note in data.decisions if note.column == name)
                yield (*at, name), f"{name!r} cannot be used here. {why}"
            elif ordered and allowed[name].kind == "categorical":
                yield (*at, name), f"the levels of {name!r} have no order."
            elif isinstance(entries, dict) and not isinstance(entries[name], str):
                yield from _value_problems(allowed[name], entries[name], (*at, name))


def _value_problems(feature: Feature, values: Any, at: tuple[str, ...]) -> Iterator[Problem]:
    """Yield a problem if the feature cannot take these values. A tuple is a range."""
    try:
        codes = [parse_value(feature, text) for text in values]
    except ConfigError as error:
        yield at, str(error)
        return
    if isinstance(values, tuple) and codes[0] > codes[1]:
        yield at, "expected [lowest, highest]."

"""What an explainer or a check is told before its stage runs.

It gets a `PlanningContext` twice: when the config is validated against the data, and when the
arguments of its stage are put together.

The methods that end in `problem` or `problems` help with the validation. A `Problem` is a pair:
the path to a config key, such as ("explain", "pdp", "pairs"), and a message for the user. Each
method takes that path as `*key_path`.
"""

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
from xaudit.models.refits import Recipe

# The default lets a function that reads no settings annotate a plain `PlanningContext`.
Settings_co = TypeVar("Settings_co", bound=ConfigSection, default=ConfigSection, covariant=True)


@dataclass(frozen=True)
class PlanningContext(Generic[Settings_co]):
    """One model's setup, the settings of the explainer or check, and the results so far.

    While a config is being validated no model has been fitted, so only `setup` and `settings` are
    given.
    """

    setup: ModelSetup
    settings: Settings_co
    model: ModelResults = ModelResults(type="", file="")  # The model's records so far.
    metric: Metric | None = None  # The metric by which models are selected.
    # The records about the data alone, which all models share, by the name of their analysis.
    of_data: dict[str, Any] = field(default_factory=dict)
    recipe: Recipe | None = None  # How to train the model again. A loaded model has none.
    new_rows: int = 0  # How many rows `xaudit explain` was given. In an audit it is 0.

    # The next three are given only to an analysis that compares models.
    rivals: dict[str, AuditedFit] = field(default_factory=dict)  # Every model, this one included.
    train_only: Fitted | None = None  # A fit of this model that has not seen the validation rows.
    incumbent: str | None = None  # The name of the first loaded model, or else of the champion.

    @property
    def name(self) -> str:
        """Return the model's name."""
        return self.setup.name

    @property
    def data(self) -> DataSummary:
        """Return the description of the audited data."""
        return self.setup.data

    def unsuited_problem(self, *key_path: str) -> Problem:
        """Return the problem that a key does not suit this kind of target."""
        return key_path, f"this does not suit a {self.data.task} target."

    def metric_problems(self, name: str, *key_path: str) -> Iterator[Problem]:
        """Yield a problem if the metric `name` cannot be measured. A plug-in's metric passes."""
        metric = METRICS.get(name)
        if metric and not metric.suits(self.data.rules):
            # A metric for counts and amounts suits a regression once that names its distribution.
            if metric.suits(AMOUNTS) and not self.data.classes:
                yield key_path, "this needs `data.distribution`."
            else:
                yield self.unsuited_problem(*key_path)
        elif name == "cost" and self.setup.costs is None:
            yield key_path, "this needs the costs of errors, under `threshold`."

    def class_problems(self, label: str | None, *key_path: str) -> Iterator[Problem]:
        """Yield a problem if `label` is given and names none of the target's classes."""
        if label is None or not self.data.classes:
            return
        try:
            find_class(label, self.data.classes, "")
        except XauditError as error:
            # The message opens with the name of a key, which was left empty here, and a colon.
            yield key_path, str(error).removeprefix(": ")

    def position_problems(self, settings: Any, *key_path: str) -> Iterator[Problem]:
        """Yield a problem if the user's `settings.positions` lie beyond the test set.

        The default positions are no fault of the user's, and are skipped where they do not fit.
        """
        test_rows = self.data.parts["test"].rows
        default_settings = type(settings)()
        if settings.positions == default_settings.positions:
            return
        if max(settings.positions, default=0) >= test_rows:
            yield (*key_path, "positions"), f"the test set has the rows 0 to {test_rows - 1}."

    def feature_problems(
        self, entries: Collection[str], *key_path: str, ordered: bool = False, settable: bool = True
    ) -> Iterator[Problem]:
        """Yield the problems of a setting that lists features, or maps them to their values.

        With `ordered`, each feature's values must have an order. With `settable`, it must be one
        that an explainer can set, which a derived feature and a dropped column are not.
        """
        data = self.data
        if settable:
            allowed = {data.names[column]: data.columns[column] for column in data.free}
        else:
            allowed = data.features | data.extras
        for name in entries:
            entry_path = (*key_path, name)
            if name not in allowed:
                how_read = "".join(note.text for note in data.decisions if note.column == name)
                yield entry_path, f"{name!r} cannot be used here. {how_read}"
            elif ordered and allowed[name].kind == "categorical":
                yield entry_path, f"the levels of {name!r} have no order."
            elif isinstance(entries, dict) and not isinstance(entries[name], str):
                # A lone text is a keyword, such as "increasing", and not a value of the feature.
                yield from _value_problems(allowed[name], entries[name], entry_path)


def _value_problems(
    feature: Feature, values: Collection[str], key_path: tuple[str, ...]
) -> Iterator[Problem]:
    """Yield a problem if the feature cannot take these values. A tuple is a range."""
    try:
        codes = [parse_value(feature, text) for text in values]
    except ConfigError as error:
        yield key_path, str(error)
        return
    if isinstance(values, tuple) and codes[0] > codes[1]:
        yield key_path, "expected [lowest, highest]."

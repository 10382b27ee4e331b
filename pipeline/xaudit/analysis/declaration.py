"""How an explainer or a check says what to compute, and what is wrong with its settings."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from xaudit.config.fields import Section
from xaudit.config.source import Problem
from xaudit.data.cells import parse_value
from xaudit.data.records import DataSummary
from xaudit.data.target import find_class
from xaudit.errors import ConfigError, XauditError
from xaudit.metrics.catalog import METRICS
from xaudit.metrics.scorer import Metric
from xaudit.metrics.thresholds import Costs, costs_of
from xaudit.models.fits import Audited, Fitted
from xaudit.models.records import ModelCard
from xaudit.records import Record
from xaudit.schema.config import Config
from xaudit.schema.results import ModelResults
from xaudit.tasks import AMOUNTS

Settings = TypeVar("Settings", bound=Section)


@dataclass(frozen=True)
class Situation:
    """What is known when a stage is planned. While a config is checked, there is no model yet."""

    config: Config
    data: DataSummary
    model: ModelResults = ModelResults(type="", file="")
    metric: Metric | None = None  # that selects
    name: str = ""  # of the model
    rivals: dict[str, Audited] = field(default_factory=dict)  # every model, itself included
    new_rows: int = 0  # for `xaudit explain`: how many there are
    of_data: dict[str, Any] = field(default_factory=dict)  # the records that all models share
    train_only: Fitted | None = None  # given with the rivals
    incumbent: str | None = None  # of the rivals: the first loaded one, or else the champion

    @property
    def costs(self) -> Costs | None:
        own = self.config.models.get(self.name)
        return costs_of(own.threshold if own else None, self.config.threshold)

    @property
    def adverse(self) -> int | None:
        """Return the position of the class that the config calls adverse. It is never guessed."""
        if self.config.adverse is None:
            return None
        return find_class(self.config.adverse, self.data.classes, "adverse")

    @property
    def adverse_or_positive(self) -> int | None:
        """Return the adverse class, or else the positive one of two, to tell decisions apart.

        Nothing that is computed with it may call a decision good or bad unless `adverse` is set.
        """
        if self.adverse is None and self.data.rules.has_threshold:
            return 1
        return self.adverse

    @property
    def leading_output(self) -> int:
        """Of several, the adverse class's, or else the last."""
        outputs = len(self.data.outputs)
        return outputs - 1 if outputs == 1 or self.adverse is None else self.adverse

    def settings(self, kind: type[Settings]) -> Settings:
        sections = (self.config.checks, *dict(self.config.explain).values())
        return next(section for section in sections if isinstance(section, kind))

    def unsuited(self, *at: str) -> Problem:
        return at, f"this does not suit a {self.data.task} target."

    def unmeasured(self, name: str, *at: str) -> Iterator[Problem]:
        """Of a setting that names a metric, which may be a plug-in's."""
        if (metric := METRICS.get(name)) and not metric.suits(self.data.rules):
            wanting = metric.suits(AMOUNTS) and not self.data.classes
            yield (at, "this needs `data.distribution`.") if wanting else self.unsuited(*at)
        elif name == "cost" and not costs_of(self.config.threshold):
            yield at, "this needs the costs of errors, under `threshold`."

    def unknown_class(self, label: str | None, *at: str) -> Iterator[Problem]:
        try:
            if label is not None and self.data.classes:
                find_class(label, self.data.classes, "")
        except XauditError as error:
            yield at, str(error).removeprefix(": ")

    def unknown_rows(self, section: Any, *at: str) -> Iterator[Problem]:
        tested, usual = self.data.parts["test"].rows, type(section)().positions
        if section.positions != usual and max(section.positions, default=0) >= tested:
            yield (*at, "positions"), f"the external test has the rows 0 to {tested - 1}."

    def misused(
        self, entries: Collection[str], *at: str, ordered: bool = False, settable: bool = True
    ) -> Iterator[Problem]:
        """Of a setting that names features, each perhaps with a list of its values."""
        data = self.data
        free = {data.names[column]: data.columns[column] for column in data.free}
        allowed = free if settable else data.features | data.extras
        for name in entries:
            values = entries[name] if isinstance(entries, dict) else []
            if name not in allowed:
                note = "".join(one.text for one in data.decisions if one.column == name)
                yield (*at, name), f"{name!r} cannot be used here. {note}"
            elif ordered and allowed[name].kind == "categorical":
                yield (*at, name), f"the levels of {name!r} have no order."
            elif not isinstance(values, str):
                try:
                    codes = [parse_value(allowed[name], text) for text in values]
                    if isinstance(values, tuple) and codes[0] > codes[1]:
                        raise ConfigError("expected [lowest, highest].")
                except ConfigError as error:
                    yield (*at, name), str(error)


@dataclass(frozen=True, eq=False)
class Analysis:
    """A stage per model, which stores `compute(subject, *arguments)` under `name`."""

    name: str
    record: type[Record]
    compute: Callable[..., Record]  # it must import scikit-learn and numba only when called
    arguments: Callable[[Situation], tuple | None] = lambda _: ()  # None: it does not apply
    needs: tuple["Analysis", ...] = ()  # whose records `arguments` reads
    local: bool = False  # it speaks of single rows
    compares_models: bool = False  # `arguments` reads the rivals
    of_data: bool = False  # it runs once, and gets the workspace in place of a subject
    asks_model: bool = False  # it scores rows of its own, which a column of scores cannot
    needs_probabilities: bool = False

    def cannot(self, card: ModelCard) -> str:
        """Why it cannot be computed for this model, if so."""
        if self.asks_model and not card.can_predict:
            return "there is a column of scores, and no model to ask"
        return "the model gives no probabilities" * (
            self.needs_probabilities and not card.probabilities
        )

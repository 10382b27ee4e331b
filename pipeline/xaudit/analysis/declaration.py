"""How an explainer or a check declares its settings, what it computes, and what it shows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from xaudit.analysis.display.blocks import Block, Sheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.config import Config
from xaudit.core.config.fields import ConfigSection
from xaudit.core.config.source import Problem
from xaudit.core.records import Record
from xaudit.models.records import ModelCard

# The default lets a list of declarations with different settings go without a type argument.
Settings = TypeVar("Settings", bound=ConfigSection, default=Any)


@dataclass(frozen=True)
class ReportSection:
    """What an explainer, a measure or a check adds to the report and to the workbook.

    With a title, the blocks make a section, which others with the same id and title share.
    Without one, they go at the end of the section that has this id.
    """

    id: str
    title: str
    blocks: Callable[[Page], Iterable[Block]]
    sheets: Callable[[Page], Iterable[Sheet]] = lambda _: ()
    # The section's conclusion in a sentence. Without one, its first paragraph or caption serves.
    lead: Callable[[Page], str] = lambda _: ""
    # Whether the section is shown in full even when nothing in it is wrong.
    stays_open: Callable[[Page], bool] = lambda _: False


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration(Generic[Settings]):
    """What analyses and checks have in common: settings, their problems, and a section."""

    settings: type[Settings] = cast(Any, ConfigSection)  # By default it has no keys.
    settings_at: tuple[str, ...] = ()  # The config's section that holds those keys.
    problems: Callable[[PlanningContext[Settings]], Iterable[Problem]] = lambda _: ()
    section: ReportSection | None = None

    def settings_in(self, config: Config) -> Settings:
        """Return this declaration's own keys of the config, and no others."""
        holder: ConfigSection = reduce(getattr, self.settings_at, config)
        return holder.narrowed_to(self.settings)

    def with_own_settings(
        self, situation: PlanningContext, config: Config
    ) -> PlanningContext[Settings]:
        """Return the situation with this declaration's own settings in it."""
        return cast(
            PlanningContext[Settings], replace(situation, settings=self.settings_in(config))
        )


@dataclass(frozen=True, eq=False)
class Analysis(Declaration[Settings]):
    """A stage for each model, which stores `compute(subject, *arguments)` under `name`."""

    name: str
    record: type[Record]
    compute: Callable[..., Record]  # It must import scikit-learn and numba only when called.
    # This returns None where the analysis does not apply.
    arguments: Callable[[PlanningContext[Settings]], tuple | None] = lambda _: ()
    needs: tuple["Analysis", ...] = ()  # The analyses whose records `arguments` reads.
    local: bool = False  # It speaks of single rows.
    compares_models: bool = False  # `arguments` reads the rivals.
    of_data: bool = False  # It runs once, and gets the workspace in place of a subject.
    asks_model: bool = False  # It scores rows of its own, which a column of scores cannot do.
    needs_probabilities: bool = False

    def arguments_for(self, situation: PlanningContext, config: Config) -> tuple | None:
        """Return what `compute` takes after the subject, or None if the analysis does not apply."""
        return self.arguments(self.with_own_settings(situation, config))

    def why_impossible(self, card: ModelCard) -> str:
        """Return why this cannot be computed for a model, or an empty string if it can."""
        if self.asks_model and not card.can_predict:
            return "there is a column of scores, and no model to ask"
        if self.needs_probabilities and not card.probabilities:
            return "the model gives no probabilities"
        return ""

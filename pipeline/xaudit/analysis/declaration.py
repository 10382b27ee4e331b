"""How an explainer or a check declares its settings, what it computes, and what it shows.

A declaration is plain data, listed in a catalogue. From the catalogues xaudit builds the config's
keys, the stages of an audit (the steps that are run and cached one by one), the keys of
results.json, and the report. So a new explainer or check needs no change anywhere else.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, Literal, cast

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
    """What an explainer or a check adds to a model's report and to the workbook.

    With a title, the blocks make a section, which others with the same id and title share.
    With an empty title, they go at the end of an existing section that has this id.
    """

    id: str  # The section's anchor in the HTML.
    title: str
    blocks: Callable[[Page], Iterable[Block]]
    sheets: Callable[[Page], Iterable[Sheet]] = lambda _: ()
    # The section's conclusion in a sentence. If empty, its first paragraph or caption serves.
    lead: Callable[[Page], str] = lambda _: ""
    # Whether the section is shown in full even when nothing in it is wrong.
    stays_open: Callable[[Page], bool] = lambda _: False


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration(Generic[Settings]):
    """What analyses and checks have in common: settings, their validation, and a section."""

    # The class that declares its config keys. By default it has none.
    settings: type[Settings] = cast(Any, ConfigSection)
    # The path to the config section that holds those keys, such as ("explain", "shap").
    settings_at: tuple[str, ...] = ()
    # This yields each setting that does not fit the data, before any model is fitted.
    problems: Callable[[PlanningContext[Settings]], Iterable[Problem]] = lambda _: ()
    section: ReportSection | None = None

    def settings_in(self, config: Config) -> Settings:
        """Return this declaration's own keys of the config, and no others."""
        config_section: ConfigSection = reduce(getattr, self.settings_at, config)
        return config_section.narrowed_to(self.settings)

    def with_own_settings(
        self, context: PlanningContext, config: Config
    ) -> PlanningContext[Settings]:
        """Return a copy of the context that holds this declaration's settings."""
        return cast(PlanningContext[Settings], replace(context, settings=self.settings_in(config)))


@dataclass(frozen=True, eq=False)
class Analysis(Declaration[Settings]):
    """A computation that runs as one stage for each model, and whose result is stored.

    The stage calls `compute(model_under_audit, *arguments)`, and stores the record under `name`.
    The arguments are part of the stage's cache key.
    """

    name: str
    record: type[Record]  # The class of what `compute` returns.
    # Reading a run imports this function's module, so the module must not import scikit-learn or
    # numba at the top.
    compute: Callable[..., Record]
    # This returns the further arguments of `compute`, or None where the analysis does not apply.
    arguments: Callable[[PlanningContext[Settings]], tuple | None] = lambda _: ()
    needs: tuple["Analysis", ...] = ()  # The analyses whose records `arguments` reads.
    local: bool = False  # Whether it explains single rows, and so depends on which are picked.
    compares_models: bool = False  # Whether `arguments` reads the context's `rivals`.
    # Whether it is made a second time on all rows, where the test set is small. "unlabelled"
    # says that it can also use rows whose outcomes the model may have learnt, as a loaded one may.
    on_all_rows: Literal["", "labelled", "unlabelled"] = ""
    uses_further_rows: bool = False  # Whether `compute` calls `subject.with_further_rows`.
    # Whether it is about the data alone. If so, it runs once for all models, and `compute` gets
    # the data's Workspace in the place of a model.
    of_data: bool = False
    # Whether it has the model predict made-up rows. A mere column of scores cannot do that.
    asks_model: bool = False
    needs_probabilities: bool = False

    def arguments_for(self, context: PlanningContext, config: Config) -> tuple | None:
        """Return the further arguments of `compute`, or None if the analysis does not apply."""
        return self.arguments(self.with_own_settings(context, config))

    def why_impossible(self, card: ModelCard) -> str:
        """Return why this cannot be computed for a model, or an empty string if it can."""
        if self.asks_model and not card.can_predict:
            return "there is a column of scores, and no model to ask"
        if self.needs_probabilities and not card.probabilities:
            return "the model gives no probabilities"
        return ""

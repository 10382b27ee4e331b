"""How an explainer declares itself to the pipeline and to the report.

An `Explainer` is an `Analysis` (a cached stage that stores one record for each model) which the
user can switch off. A global explainer shows its record in a section of the report. A local one
explains single rows, called cases, and adds to each case in the chapter "Single cases".
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from xaudit.analysis.declaration import Analysis, Settings
from xaudit.analysis.display.blocks import Block
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.fact_sheet import FactSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.config import Config, Method


class SharedSection(NamedTuple):
    """A section of the report that several explainers write into."""

    id: str
    title: str


IMPORTANCE = SharedSection("importance", "Which features matter")
STRESS = SharedSection("stress", "Stress")
STRUCTURE = SharedSection("structure", "The model's own structure")


@dataclass(frozen=True)
class CaseContribution:
    """What a local explainer adds to the report's chapter "Single cases".

    The functions are called only if the explainer has stored a record.

    Attributes:
        title: The method's name, as it is written within a sentence.
        sheet: The method's fact sheet, which is shown once at the end of the chapter.
        opening: Returns the blocks that come before a case's figure.
        panel: Given a case and an output, returns a chart for the case's figure, if there is one,
            and a sentence for the figure's caption.
        details: Returns the blocks that come after a case's figure.
        note: Returns a sentence on how the method was computed, for the end of the chapter.
    """

    title: str = ""
    sheet: FactSheet | None = None
    opening: Callable[[Page, Case], Iterable[Block]] = lambda page, case: ()
    panel: Callable[[Page, Case, int], tuple[Chart | None, str]] | None = None
    details: Callable[[Page, Case], Iterable[Block]] = lambda page, case: ()
    note: Callable[[Page], str] = lambda page: ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Explainer(Analysis[Settings]):
    """An analysis that describes the model, and that the user can switch off.

    If its settings class derives from `Method`, the config gets a section `explain.NAME` with
    those keys, and the option `--only` accepts the explainer's name.

    Attributes:
        asks_model: Whether it needs new predictions, which a mere column of scores cannot give.
        switch: The name of the explainer whose key `enabled` switches this one on and off. It is
            filled in for an explainer with a config section. If it is empty, it is always on.
        in_cases: What it adds to each explained row in the report, or None if it adds nothing.
        files: Returns further files for the run folder, as their contents by name.
    """

    asks_model: bool = True
    switch: str = ""
    in_cases: CaseContribution | None = None
    files: Callable[[Page], dict[str, bytes]] = lambda page: {}

    def __post_init__(self) -> None:
        if self.has_config_section:
            # The dataclass is frozen, so its fields cannot be assigned in the usual manner.
            object.__setattr__(self, "settings_at", ("explain", self.name))
            object.__setattr__(self, "switch", self.name)

    @property
    def has_config_section(self) -> bool:
        """Return whether the config has a section `explain.NAME` for this explainer."""
        return issubclass(self.settings, Method)

    def is_on(self, config: Config, only: Collection[str] = ()) -> bool:
        """Return whether the explainer is to run.

        `only` holds the names that were given to `--only`. If it is empty, the config decides.
        """
        if not self.switch:
            return True
        if only and self.switch not in only:
            return False
        method: Method = getattr(config.explain, self.switch)
        return method.enabled


def settings_only(context: PlanningContext) -> tuple:
    """Return the arguments of an explainer that needs nothing but the model and its settings."""
    return (context.settings,)

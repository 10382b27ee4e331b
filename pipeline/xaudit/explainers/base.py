"""What an explainer declares besides what every analysis does."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from xaudit.analysis.declaration import Analysis, Settings
from xaudit.analysis.display.blocks import Block
from xaudit.analysis.display.chart import Chart
from xaudit.analysis.display.fact_sheet import FactSheet
from xaudit.analysis.display.page import Page
from xaudit.analysis.planning_context import PlanningContext
from xaudit.analysis.schema.cases import Case
from xaudit.analysis.schema.config import Config, Method

# The ids and titles of the report's sections that several explainers share.
IMPORTANCE = "importance", "Which features matter"
STRESS = "stress", "Stress"
STRUCTURE = "structure", "The model's own structure"


@dataclass(frozen=True)
class CaseContribution:
    """What a local explainer adds to "Single cases". Each part is called only if it has run."""

    title: str = ""  # The method's name, as it is written within a sentence.
    sheet: FactSheet | None = None
    opening: Callable[[Page, Case], Iterable[Block]] = lambda *_: ()
    # For one output, this returns a chart for the row's figure, and words for its caption.
    panel: Callable[[Page, Case, int], tuple[Chart, str]] | None = None
    details: Callable[[Page, Case], Iterable[Block]] = lambda *_: ()
    note: Callable[[Page], str] = lambda _: ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Explainer(Analysis[Settings]):
    """An analysis that describes the model, and that the user can switch off.

    If its settings are a `Method`, they are the config's section `explain.NAME`, and `--only`
    takes its name.
    """

    asks_model: bool = True
    switch: str = ""  # If it has no section, this names the explainer whose switch it follows.
    in_cases: CaseContribution | None = None
    files: Callable[[Page], dict[str, bytes]] = lambda _: {}  # These go into the run folder.

    def __post_init__(self) -> None:
        if self.has_config_section:
            object.__setattr__(self, "settings_at", ("explain", self.name))
            object.__setattr__(self, "switch", self.name)

    @property
    def has_config_section(self) -> bool:
        """Return whether the config has a section `explain.NAME` for this explainer."""
        return issubclass(self.settings, Method)

    def is_on(self, config: Config, only: Collection[str] = ()) -> bool:
        """Return whether the config enables this explainer, and `--only` does not leave it out."""
        if not self.switch:
            return True
        if only and self.switch not in only:
            return False
        method: Method = getattr(config.explain, self.switch)
        return method.enabled


def settings_only(situation: PlanningContext) -> tuple:
    """Return the arguments of an explainer that takes its settings and nothing else."""
    return (situation.settings,)

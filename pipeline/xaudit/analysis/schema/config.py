"""The general keys of the YAML file that describes an audit.

Each class is one section of the file, and the fields' descriptions become docs/config.md. The keys
of single explainers and checks are declared beside their code, and `xaudit.runs.formats` adds them
to `Explain`, `Checks`, `Limits` and `Config`.
"""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated

from pydantic import Field

from xaudit.analysis.schema.publishing import About, Email, Notice, Report, Webhook
from xaudit.core.config.fields import (
    Column,
    ConfigSection,
    File,
    Folder,
    Label,
    Many,
    Position,
    SectionType,
    named,
)
from xaudit.data.settings import Data, Periods, Split
from xaudit.metrics.thresholds import (
    Costs,
    Probability,
    StatedThreshold,
    costs_of,
    stated_threshold,
)
from xaudit.models.settings import DEFAULT_MODELS, ModelSettings, SelectionSettings

MOST_PICKED = 100  # No key of `explain.rows` may pick more rows than this.

# The types of keys that several sections have.
_BUDGET = "Most predictions; fewer for a slow model. See [sampling](methods.md#sampling)."
_TIMEOUT = "Seconds after which a stage is stopped, and fails. By default there is no limit."
Points = Annotated[int, Field(ge=2, le=200)]  # How many points a curve has.
Timeout = Annotated[float | None, Field(gt=0, description=_TIMEOUT)]
Budget = Annotated[int, Field(ge=1000, description=_BUDGET)]


class Picking(ConfigSection):
    """`explain.rows`: the rules that pick which rows are explained singly."""

    positions: Many[Position] = Field(
        [3], max_length=MOST_PICKED, description="Test rows in file order, counted from 0."
    )
    ids: Many[Label] = Field([], max_length=MOST_PICKED, description="Values of `data.id`.")
    worst_errors: int = Field(1, ge=0, le=MOST_PICKED, description="Rows with the largest error.")
    nearest_threshold: int = Field(1, ge=0, le=MOST_PICKED, description="The closest decisions.")
    most_typical: int = Field(
        1, ge=0, le=MOST_PICKED, description="Rows nearest the data's centre."
    )

    @classmethod
    def only(cls, positions: Iterable[int]) -> "Picking":
        """Return rules that pick just these rows, however many they are."""
        no_others = cls(worst_errors=0, nearest_threshold=0, most_typical=0)
        return no_others.model_copy(update={"positions": list(positions)})


class Method(ConfigSection):
    """The base of the settings of an explainer that can be switched off."""

    enabled: bool = Field(True, description="Run this method.")


class Waiver(ConfigSection):
    """An entry of `checks.waivers`: a finding that someone has accepted, until a date."""

    check: Annotated[str, named("check")]
    id: str | None = Field(None, description="Covers only the finding with this id.")
    features: Many[Column] = Field(
        [], description="It covers a finding only if all its features are listed here."
    )
    ceiling: float | None = Field(
        None,
        description="The worst `value` that it accepts. Where lower is worse, this is a floor.",
    )
    model: str | None = Field(None, description="By default every model.")
    owner: str = Field(min_length=1, description="Who answers for it.")
    reason: str = Field(min_length=1, description="Why the finding is accepted.")
    expires: date = Field(description="Its last day, such as 2027-06-30.")


class Response(ConfigSection):
    """An entry of `checks.responses`: who deals with a finding. The finding still counts."""

    id: str = Field(min_length=1, description="A finding's id, or a check's code for all.")
    model: str | None = Field(None, description="By default every model.")
    owner: str = Field(min_length=1, description="Who answers for it.")
    response: str = Field("", description="What will be done.")
    due: date | None = Field(None, description="After this day, page one shows it as overdue.")


class Explain(ConfigSection):
    """`explain`: which rows to explain, and a section for each explainer."""

    rows: Picking = Picking()

    def section(self, kind: type[SectionType]) -> SectionType:
        """Return the explainer's section that has this type."""
        return next(section for _, section in self if isinstance(section, kind))


class Limits(ConfigSection):
    """`checks.limits`: where findings are raised. Each check subclasses it to add its keys."""


class Checks(ConfigSection):
    """`checks`: what is required of a model, and what is done about its findings."""

    protected: Many[Column] = Field([], description="Columns for fairness; features or dropped.")
    counts: Many[Annotated[str, named("check")]] = Field(
        [], description="Checks whose advisory findings count towards the verdict."
    )
    limits: Limits = Limits()
    waivers: list[Waiver] = Field([], description="Accepted findings. They stay visible.")
    responses: list[Response] = Field([], description="Who does what about a finding, by when.")


class CacheSettings(ConfigSection):
    """`cache`: the store of results that later runs reuse."""

    max_gb: float = Field(10, gt=0, description="After each run, older entries go until it fits.")


class Config(ConfigSection):
    """The whole config of an audit."""

    extends: Path | None = Field(
        None, exclude=True, description="A config whose settings this one starts from."
    )
    name: str = Field("Model audit", description="The report's title.")
    seed: int = Field(0, ge=0, lt=2**31, description="Fixes the split and every random draw.")
    plugins: Many[File] = Field([], description="Python files with your own checks and metrics.")
    data: Data
    split: Split = Split()
    periods: Periods = Periods()
    selection: SelectionSettings = SelectionSettings()
    models: dict[str, ModelSettings] = Field(
        DEFAULT_MODELS,
        min_length=1,
        max_length=100,
        description="By name. The default is LightGBM, a linear model and a small tree.",
    )
    threshold: Probability | None = Field(
        None,
        description="Probability from which the positive class is decided, or a "
        "[rule](decisions.md#the-cut-off) that picks it on held-out rows. By default a loaded "
        "model's own, or else 0.5.",
    )
    resamples: int = Field(500, ge=20, le=100_000, description="Bootstrap draws for intervals.")
    deployment_model: bool = Field(False, description="Also fit the champion on all rows.")
    adverse: Label | None = Field(
        None,
        description="The unfavourable class, for fairness, reasons and counterfactuals. Notices "
        "and the reasons file need it. It is never guessed.",
    )
    baseline: Folder | None = Field(None, description="An earlier run to compare with.")
    store_rows: bool = Field(
        True, description="Keep the training rows in the run folder, which `xaudit explain` needs."
    )
    timeout: Timeout = None
    about: About = About()
    explain: Explain = Explain()
    checks: Checks = Checks()
    report: Report = Report()
    notice: Notice = Notice()
    email: Email | None = None
    webhook: Webhook | None = None
    cache: CacheSettings = CacheSettings()

    def threshold_of(self, model: str) -> StatedThreshold | None:
        """Return the threshold that is stated for a model, or else for all, or else None."""
        return stated_threshold(self.models[model].threshold, self.threshold)

    @property
    def common_costs(self) -> Costs | None:
        """Return the costs of errors by which models are compared, or None if none are stated.

        These are the models' own if they all agree, and otherwise those of the top-level key.
        """
        first, *others = (self.costs_of(model) for model in self.models)
        if all(costs == first for costs in others):
            return first
        return costs_of(self.threshold)

    def costs_of(self, model: str) -> Costs | None:
        """Return the costs of errors that are stated for a model, or else for all, or else None."""
        return costs_of(self.models[model].threshold) or costs_of(self.threshold)

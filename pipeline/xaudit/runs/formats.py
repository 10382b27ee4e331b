"""The complete pydantic models of a config, of results.json and of explanation.json.

The classes in `analysis/schema/` hold only the general keys, since that package lies below the
explainers and the checks and cannot import them. Each explainer, validation table and check brings
its own settings and its own record. This module adds those to the general classes, so that adding
a check to its catalogue is enough to give it a place in the config and in the results.

Use the classes here to parse or to create a config or results. In type annotations, use the general
classes of the same names, which these inherit from and which mypy can see.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, Field, SerializeAsAny, WithJsonSchema, computed_field, create_model

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.performance import PERFORMANCE
from xaudit.analysis.schema import config, results
from xaudit.analysis.schema.periods import Period
from xaudit.checks.catalog import CHECKS, MEASUREMENTS
from xaudit.checks.decay.measure import Timeline
from xaudit.core.config.fields import named
from xaudit.core.records import Estimate
from xaudit.data.records import if_set
from xaudit.explainers.catalog import EXPLAINERS, SWITCHES
from xaudit.explainers.counterfactuals.records import Counterfactual, Counterfactuals
from xaudit.explainers.regions.records import Region, RegionalEffects
from xaudit.explainers.tables.catalog import VALIDATION_TABLES
from xaudit.explainers.tables.grades import Grade, Grading
from xaudit.explainers.tables.intervals import PredictionIntervals
from xaudit.explainers.tables.scorecard import BinnedFeature, ScorecardTable
from xaudit.explainers.tables.stress import Scenario, Scenarios


def _extend(
    general: type[BaseModel], mixins: Iterable[type[BaseModel]] = (), /, **fields: Any
) -> Any:
    """Return a subclass of `general`, of the same name, with the keys of `mixins` and `fields`.

    A field is given as its type, or as a pair of its type and its default.
    """
    # pydantic lists the keys of the last base first, so the bases go in reverse order.
    bases = tuple(reversed([general, *mixins]))
    return create_model(general.__name__, __base__=bases, __module__=__name__, **fields)


def _with_keys(sections: Iterable[type[BaseModel]]) -> list[type[BaseModel]]:
    """Return those classes of settings that have any key."""
    return [section for section in sections if section.model_fields]


def _record_fields(analyses: Iterable[Analysis]) -> dict[str, Any]:
    """Return a field for each analysis's record, which is None if the analysis did not run."""
    return {analysis.name: (analysis.record | None, None) for analysis in analyses}


# ---- The config ----

_CheckName = Annotated[
    str,
    named("check"),
    WithJsonSchema({"anyOf": [{"enum": list(CHECKS)}, {"type": "string"}]}),
    Field(description="The finding's check, which may be a plug-in's."),
]
Waiver = _extend(config.Waiver, check=_CheckName)
Limits = _extend(config.Limits, _with_keys(check.limits for check in CHECKS.values()))
Checks = _extend(
    config.Checks,
    _with_keys(check.settings for check in CHECKS.values()),
    limits=(Limits, Limits()),
    waivers=(list[Waiver], config.Checks.model_fields["waivers"]),  # type: ignore[valid-type]
)
_explainer_sections = {name: (settings, settings()) for name, settings in SWITCHES.items()}
Explain = _extend(config.Explain, **_explainer_sections)
Config = _extend(
    config.Config,
    _with_keys(table.settings for table in VALIDATION_TABLES.values()),
    explain=(Explain, Explain()),
    checks=(Checks, Checks()),
)


# ---- The results ----


class _Shortcuts(results.ModelResults):
    """The keys of a model in results.json that repeat a part of a deeper record, for ease of use.

    mypy does not support a decorator on a property, hence the comments that silence it.
    """

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metrics(self) -> dict[str, Estimate]:
        """The metrics by name, with the `coverage` of a regression's prediction intervals."""
        intervals = self.find(PredictionIntervals)
        return super().metrics | ({"coverage": intervals.coverage} if intervals else {})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def periods(self) -> list[SerializeAsAny[Period]]:
        """The monitored periods, or else those of the test set."""
        timeline = self.watch or self.find(Timeline)  # Only a monitoring run has a `watch`.
        return list(timeline.periods) if timeline else []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def grades(self) -> list[Grade]:
        """The rating grades, if the config has any."""
        grading = self.find(Grading)
        return grading.grades if grading else []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def scorecard(self) -> dict[str, BinnedFeature]:
        """A scorecard's bins and information value, by feature."""
        table = self.find(ScorecardTable)
        return table.features if table else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def stress(self) -> dict[str, Scenario]:
        """The outcome of each stress scenario, by its name."""
        scenarios = self.find(Scenarios)
        return scenarios.by_name if scenarios else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counterfactuals(self) -> list[Counterfactual]:
        """The counterfactuals of the explained rows."""
        explanation = self.find(Counterfactuals)
        return explanation.items if explanation else []


class _ExplanationShortcuts(results.Explanations):
    """The keys of a model's explanations that repeat a part of a deeper record."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def regions(self) -> dict[str, list[Region]]:
        """The regions of each feature for which one curve does not serve."""
        for _, record in self:
            if isinstance(record, RegionalEffects):
                return {name: found.regions for name, found in record.features.items()}
        return {}


# A measurement is what a check computes. It is about either the data alone or one model.
_data_measurements = [measurement for measurement in MEASUREMENTS.values() if measurement.of_data]
_model_measurements = [
    measurement for measurement in MEASUREMENTS.values() if not measurement.of_data
]

Explanations = _extend(
    results.Explanations, [_ExplanationShortcuts], **_record_fields(EXPLAINERS.values())
)
_measurements_on_all_rows = [
    measurement for measurement in [PERFORMANCE, *_model_measurements] if measurement.on_all_rows
]
AllRows = _extend(results.AllRows, **_record_fields(_measurements_on_all_rows))
ModelResults = _extend(
    results.ModelResults,
    [_Shortcuts],
    all_rows=(AllRows | None, if_set()),
    explanations=(Explanations, Explanations()),
    **_record_fields(VALIDATION_TABLES.values()),
    **_record_fields(_model_measurements),
)
Results = _extend(
    results.Results,
    models=dict[str, ModelResults],  # type: ignore[valid-type]
    **_record_fields(_data_measurements),
)
NewRows = _extend(results.NewRows, explanations=Explanations)

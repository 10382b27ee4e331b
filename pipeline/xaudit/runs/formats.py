"""The config and the results, with the keys that the lists of explainers and checks add."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, Field, SerializeAsAny, WithJsonSchema, computed_field, create_model

from xaudit.analysis.declaration import Analysis
from xaudit.analysis.schema import config, results
from xaudit.analysis.schema.periods import Period
from xaudit.checks.catalog import CHECKS, MEASUREMENTS
from xaudit.checks.decay.measure import Timeline
from xaudit.core.config.fields import named
from xaudit.explainers.catalog import EXPLAINERS, SWITCHES
from xaudit.explainers.counterfactuals.records import Counterfactual, Counterfactuals
from xaudit.explainers.tables.catalog import VALIDATION_TABLES
from xaudit.explainers.tables.grades import Grade, Grading
from xaudit.explainers.tables.stress import Scenario, Scenarios


def _extended(*bases: type[BaseModel], **fields: Any) -> Any:
    return create_model(bases[-1].__name__, __base__=bases, __module__=__name__, **fields)


def _optional(analyses: Iterable[Analysis]) -> dict[str, Any]:
    return {one.name: (one.record | None, None) for one in analyses}


# pydantic takes the keys of the last base first.
_checks = list(CHECKS.values())[::-1]
_check_name = Annotated[
    str,
    named("check"),
    WithJsonSchema({"anyOf": [{"enum": list(CHECKS)}, {"type": "string"}]}),
    Field(description="The finding's check, which may be a plug-in's."),
]
Waiver = _extended(config.Waiver, check=_check_name)
Limits = _extended(*(c.limits for c in _checks if c.limits is not config.Limits), config.Limits)
Checks = _extended(
    *(check.settings for check in _checks if check.settings.model_fields),
    config.Checks,
    limits=(Limits, Limits()),
    waivers=(list[Waiver], config.Checks.model_fields["waivers"]),  # type: ignore[valid-type]
)
Explain = _extended(config.Explain, **{name: (kind, kind()) for name, kind in SWITCHES.items()})
Config = _extended(
    *(
        measure.settings
        for measure in reversed(VALIDATION_TABLES.values())
        if measure.settings.model_fields
    ),
    config.Config,
    explain=(Explain, Explain()),
    checks=(Checks, Checks()),
)


class _WithShortcuts(results.ModelResults):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def periods(self) -> list[SerializeAsAny[Period]]:
        found = self.watch or self.find(Timeline)
        return list(found.periods) if found else []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def grades(self) -> list[Grade]:
        return found.grades if (found := self.find(Grading)) else []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def stress(self) -> dict[str, Scenario]:
        return found.by_name if (found := self.find(Scenarios)) else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counterfactuals(self) -> list[Counterfactual]:
        return found.items if (found := self.find(Counterfactuals)) else []


Explanations = _extended(results.Explanations, **_optional(EXPLAINERS.values()))
ModelResults = _extended(
    _WithShortcuts,
    results.ModelResults,
    explanations=(Explanations, Explanations()),
    **_optional(VALIDATION_TABLES.values()),
    **_optional(one for one in MEASUREMENTS.values() if not one.of_data),
)
Results = _extended(
    results.Results,
    models=dict[str, ModelResults],  # type: ignore[valid-type]
    **_optional(one for one in MEASUREMENTS.values() if one.of_data),
)
NewRows = _extended(results.NewRows, explanations=Explanations)

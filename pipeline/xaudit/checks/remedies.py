"""How a check offers a change to the model. A remedy never changes the checks or their limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic

from xaudit.analysis.planning_context import Settings_co
from xaudit.analysis.schema.findings import Finding
from xaudit.analysis.schema.setup import ModelSetup
from xaudit.core.wording import listing
from xaudit.data.records import DataSummary
from xaudit.models.libraries.catalog import LIBRARIES
from xaudit.models.records import ModelCard
from xaudit.models.settings import ModelSettings

BOOSTED = {
    "type": "lightgbm",
    "params": {"n_estimators": 500, "learning_rate": 0.05, "num_leaves": 7},
    "early_stopping": 30,
}


@dataclass(frozen=True)
class Remedy:
    text: str
    keys: dict[str, Any]  # for the model's entry. With a `type`, its library's settings start anew.
    missing: list[str] = field(default_factory=list)  # to add to `data.missing`


@dataclass(frozen=True)
class RemedyCase(Generic[Settings_co]):
    """The model as it stands in the search, which knows nothing of the external test."""

    setup: ModelSetup
    settings: Settings_co  # the check's own keys under `checks`
    data: DataSummary
    spec: ModelSettings
    card: ModelCard
    markers: dict[str, float]  # by column
    simpler: dict[str, dict[str, Any]]  # the entries of the run's simpler models, by name
    associated: Callable[[str], list[str]]  # the inputs that go with a column, strongest first


def without(features: list[str]) -> Remedy:
    """Return the remedy that drops these features."""
    return Remedy(f"Do without {listing(features)}", {"drop": features})


def restraints(case: RemedyCase, _: Finding | None = None) -> Iterator[Remedy]:
    """Yield the ways in which the model's library can keep it from learning noise."""
    for keys in LIBRARIES[case.card.library].regularisations(case.card.estimator):
        changes = [f"{key} {value}" for key, value in keys["params"].items()]
        if "early_stopping" in keys:
            changes.append("early stopping")
        yield Remedy(f"Set {listing(changes)}", keys)

"""How a check proposes a change to the model that might cure one of its findings.

`xaudit remedy` fits each proposed model, and recommends the best one. A remedy changes the model,
and never the checks or their limits.
"""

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

# This entry under the config's `models` is tried where a model needs to be more flexible.
BOOSTED = {
    "type": "lightgbm",
    "params": {"n_estimators": 500, "learning_rate": 0.05, "num_leaves": 7},
    "early_stopping": 30,
}


@dataclass(frozen=True)
class Remedy:
    """One change to a model's config."""

    text: str  # the change in words, such as "Remove Age from the inputs"
    # These keys are merged into the model's entry under `models`. If they include a `type`, the
    # settings of the former library are discarded.
    keys: dict[str, Any]
    missing: list[str] = field(default_factory=list)  # values to add to `data.missing`


@dataclass(frozen=True)
class RemedyCase(Generic[Settings_co]):
    """What a check knows about the model when it proposes remedies.

    It holds nothing about the test set, which must stay unseen until a remedy is chosen.
    """

    setup: ModelSetup
    settings: Settings_co  # the check's own keys under `checks`
    data: DataSummary
    spec: ModelSettings  # the model's entry in the config, with the remedies applied so far
    card: ModelCard  # the description of the model that was fitted from it
    markers: dict[str, float]  # by column: a number, such as -999, that stands for "missing"
    simpler: dict[str, dict[str, Any]]  # the config entries of the run's simpler models, by name
    # This returns the inputs that are associated with a column, the strongest first.
    associated: Callable[[str], list[str]]


def without(features: list[str]) -> Remedy:
    """Return the remedy that drops these features from the model."""
    return Remedy(f"Remove {listing(features)} from the inputs", {"drop": features})


def regularisations(case: RemedyCase, _: Finding | None = None) -> Iterator[Remedy]:
    """Yield each way in which the model's library can keep the model from learning noise.

    The finding is not used. It is accepted so that this can serve as a check's `remedies`.
    """
    library = LIBRARIES[case.card.library]
    for keys in library.regularisations(case.card.estimator):
        changes = [f"{key} = {value}" for key, value in keys["params"].items()]
        if "early_stopping" in keys:
            changes.append("early stopping")
        yield Remedy(f"Make the model less prone to overfit ({', '.join(changes)})", keys)

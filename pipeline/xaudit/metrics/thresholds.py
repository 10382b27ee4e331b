"""The config's `threshold`, and how a rule picks one."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from xaudit.config.fields import AnyCase, Section
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Ranking

DEFAULT_THRESHOLD = 0.5
# Where a threshold came from: the saved model, `models.NAME.threshold`, the config's `threshold`,
# a rule under either key, or nowhere, since nobody stated one.
ThresholdSource = Literal["model_file", "model_key", "config", "rule", "default"]
_TESTS = 3  # the cheapest cut is picked on the rows that then judge it


@dataclass(frozen=True)
class Threshold:
    """The score from which a model decides the positive class, and where that came from."""

    value: float
    source: ThresholdSource


class Costs(Section):
    false_positive: float = Field(gt=0, description="Of deciding the positive class wrongly.")
    false_negative: float = Field(gt=0, description="Of missing it.")

    @property
    def break_even(self) -> float:
        """The cheapest threshold for a calibrated model."""
        return self.false_positive / (self.false_positive + self.false_negative)

    def by_row(self, y: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        return np.where(y == 1, self.false_negative * ~flagged, self.false_positive * flagged)


class Rule(Section):
    costs: Costs | None = None
    rate: float | None = Field(
        None, gt=0, lt=1, description="In place of `costs`: the share of rows to decide positive."
    )

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.costs is None) == (self.rate is None):
            raise ValueError("give either `costs` or `rate`.")
        return self


Picked = Literal["f1", "youden"] | Rule
FORMS = ("[plain]", "[rule]")  # pydantic puts these into the place of an error


def _form(given: Any) -> str:
    return FORMS[isinstance(given, dict | Rule)]


def _probability(given: float | Picked) -> float | Picked:
    if isinstance(given, float) and not 0 < given < 1:
        raise ValueError(f"expected a probability between 0 and 1, not {given:g}.")
    return given


ThresholdSetting = Annotated[
    Annotated[float | Literal["f1", "youden"], AnyCase, Tag(FORMS[0])]
    | Annotated[Rule, Tag(FORMS[1])],
    Discriminator(_form),
]
Probability = Annotated[ThresholdSetting, AfterValidator(_probability)]


def costs_of(*thresholds: ThresholdSetting | None) -> Costs | None:
    """The first that is stated."""
    return next((one.costs for one in thresholds if isinstance(one, Rule) and one.costs), None)


def pick(rule: Picked, rows: Rows, scores: np.ndarray, probabilities: bool = True) -> float:
    """On rows that the model was not fitted on."""
    cut = best_threshold(rule, rows.y, scores, rows.weights)
    if not (probabilities and (costs := costs_of(rule))):
        return cut
    # The cheapest cut in a sample is noisy, so it has to beat the theory's clearly.
    usual, own = (costs.by_row(rows.y, scores >= one) for one in (costs.break_even, cut))
    return cut if Clusters(rows).mean(usual - own).estimate(_TESTS).low > 0 else costs.break_even


def best_threshold(rule: Picked, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The best cut for these rows, halfway between two observed scores."""
    ranking = Ranking(y, scores)
    found, mistaken = np.insert(ranking.tallies(weights).cumsum(axis=1), 0, 0, axis=1)
    if isinstance(rule, Rule) and rule.costs:
        merit = rule.costs.false_negative * found - rule.costs.false_positive * mistaken
    elif isinstance(rule, Rule) and rule.rate:
        flagged = (found + mistaken) / (found + mistaken)[-1]
        merit = np.where(flagged <= rule.rate + 1e-12, flagged, -1)
    elif rule == "f1":
        merit = 2 * found / (found + mistaken + found[-1])
    else:
        merit = np.append(-np.inf, (found / found[-1] - mistaken / mistaken[-1])[1:])
    at, levels = int(np.argmax(merit)), ranking.scores
    if at == 0:
        return float(np.nextafter(levels[0], np.inf))
    return float(levels[at - 1] + np.append(levels, min(levels[-1], 0))[at]) / 2

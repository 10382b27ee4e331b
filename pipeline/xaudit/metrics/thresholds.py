"""The config's `threshold`, how a model's threshold is resolved, and how a rule picks one."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from xaudit.core.config.fields import AnyCase, ConfigSection
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Ranking

DEFAULT_THRESHOLD = 0.5
# The cheapest cut is picked on the rows that then judge it, so its interval is widened as for this
# many tests.
_TESTS = 3


class Costs(ConfigSection):
    false_positive: float = Field(gt=0, description="Of deciding the positive class wrongly.")
    false_negative: float = Field(gt=0, description="Of missing it.")

    @property
    def break_even(self) -> float:
        """Return the cheapest threshold for a calibrated model."""
        return self.false_positive / (self.false_positive + self.false_negative)

    def by_row(self, y: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        """Return each row's cost, where `flagged` rows are decided to be of the positive class."""
        return np.where(y == 1, self.false_negative * ~flagged, self.false_positive * flagged)


class ThresholdRule(ConfigSection):
    costs: Costs | None = None
    rate: float | None = Field(
        None, gt=0, lt=1, description="In place of `costs`: the share of rows to decide positive."
    )

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if (self.costs is None) == (self.rate is None):
            raise ValueError("give either `costs` or `rate`.")
        return self


AnyRule = Literal["f1", "youden"] | ThresholdRule
# The tags of a setting's two forms. Pydantic puts them into the location of an error.
THRESHOLD_TAGS = ("[plain]", "[rule]")


def _form(given: Any) -> str:
    return THRESHOLD_TAGS[1] if isinstance(given, dict | ThresholdRule) else THRESHOLD_TAGS[0]


def _probability(given: float | AnyRule) -> float | AnyRule:
    if isinstance(given, float) and not 0 < given < 1:
        raise ValueError(f"expected a probability between 0 and 1, not {given:g}.")
    return given


ThresholdSetting = Annotated[
    Annotated[float | Literal["f1", "youden"], AnyCase, Tag(THRESHOLD_TAGS[0])]
    | Annotated[ThresholdRule, Tag(THRESHOLD_TAGS[1])],
    Discriminator(_form),
]
Probability = Annotated[ThresholdSetting, AfterValidator(_probability)]
# Where a threshold came from: the saved model, `models.NAME.threshold`, the config's `threshold`,
# a rule under either key, or nowhere, since nobody stated one.
ThresholdSource = Literal["model_file", "model_key", "config", "rule", "default"]


class StatedThreshold(NamedTuple):
    """The number or rule that a config states for one model, and the key under which it does."""

    setting: ThresholdSetting
    key: Literal["model_key", "config"]


class Threshold(NamedTuple):
    """The score from which a model decides the positive class, and where that came from."""

    value: float
    source: ThresholdSource


UNSTATED = Threshold(DEFAULT_THRESHOLD, "default")


def resolve(
    stated: StatedThreshold | None,
    of_model: Threshold | None = UNSTATED,
    *,
    is_binding: bool = False,
    pick_by: Callable[[AnyRule], float] | None = None,
) -> Threshold | None:
    """Return a model's threshold. This is the one place that says which source wins.

    `of_model` is the threshold that the model has without a config, if any. It wins where it
    `is_binding`, as one that was saved with the model is, and otherwise yields to a stated one.
    `pick_by` applies a rule. Until it can be given, a rule leaves the model's threshold in place.
    """
    if stated is None or is_binding:
        return of_model
    if isinstance(stated.setting, float):
        return Threshold(stated.setting, stated.key)
    if pick_by is None:
        return of_model
    return Threshold(pick_by(stated.setting), "rule")


def costs_of(setting: ThresholdSetting | None) -> Costs | None:
    """Return the costs of errors in a threshold's setting, if it has any."""
    return setting.costs if isinstance(setting, ThresholdRule) else None


def pick(rule: AnyRule, rows: Rows, scores: np.ndarray, probabilities: bool = True) -> float:
    """Return the threshold that a rule gives on rows that the model was not fitted on."""
    best = best_threshold(rule, rows.y, scores, rows.weights)
    costs = costs_of(rule)
    if costs is None or not probabilities:
        return best
    # The cheapest cut in a sample is noisy, so it has to beat the theoretical one clearly.
    saving = costs.by_row(rows.y, scores >= costs.break_even) - costs.by_row(rows.y, scores >= best)
    if Clusters(rows).mean(saving).estimate(_TESTS).low > 0:
        return best
    return costs.break_even


def best_threshold(rule: AnyRule, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Return the best threshold for exactly these rows, halfway between two of their scores."""
    ranking = Ranking(y, scores)
    # Entry k holds the weight that is decided positive if the k highest distinct scores are.
    true_positive, false_positive = np.insert(ranking.tallies(weights).cumsum(axis=1), 0, 0, axis=1)
    flagged_scores = int(np.argmax(_merit(rule, true_positive, false_positive)))
    descending = ranking.scores
    if flagged_scores == 0:
        return float(np.nextafter(descending[0], np.inf))
    descending = np.append(descending, min(descending[-1], 0))
    return float(descending[flagged_scores - 1] + descending[flagged_scores]) / 2


def _merit(rule: AnyRule, true_positive: np.ndarray, false_positive: np.ndarray) -> np.ndarray:
    """Return how good each cut is by a rule, where the cuts flag ever more of the rows."""
    flagged = true_positive + false_positive
    if isinstance(rule, ThresholdRule) and rule.costs:
        costs = rule.costs
        return costs.false_negative * true_positive - costs.false_positive * false_positive
    if isinstance(rule, ThresholdRule) and rule.rate:
        share = flagged / flagged[-1]
        return np.where(share <= rule.rate + 1e-12, share, -1)
    if rule == "f1":
        return 2 * true_positive / (flagged + true_positive[-1])
    youden = true_positive / true_positive[-1] - false_positive / false_positive[-1]
    youden[0] = -np.inf  # Flagging no row at all is never the answer.
    return youden

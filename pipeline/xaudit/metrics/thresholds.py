"""The decision threshold of a binary model: its settings, their precedence, and the rules.

A binary model decides the positive class, or *flags* a row, where its score is at or above the
threshold. A config states a threshold as a number, or as a rule that picks one on held-out rows:
the best F1 score, the best Youden index, the lowest cost of errors, or a given rate of flags.

Of the thresholds that a model may have, the first in this list wins:

1. a binding threshold, which is one that was saved in the model's own file;
2. the number or rule under `models.NAME.threshold`;
3. the number or rule under the config's `threshold`;
4. a threshold that the model's own decisions imply;
5. the default, which is 0.5 for probabilities.

`stated_threshold` and `resolve` apply this order, and nothing else does. The result is a
`Threshold` that knows its source, so a stated 0.5 is never taken for an unset one.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from xaudit.core.config.fields import AnyCase, ConfigSection
from xaudit.data.rows import Rows
from xaudit.metrics.clusters import Clusters
from xaudit.metrics.ranking import Ranking

DEFAULT_THRESHOLD = 0.5
# The cheapest threshold is picked on the same rows that then test its saving. To allow for that,
# the saving's interval is widened as if this many tests had been made.
_EFFECTIVE_TESTS = 3
_RATE_TOLERANCE = 1e-12  # A sum of weights may exceed the exact rate by a rounding error.


class Costs(ConfigSection):
    """The cost of each kind of wrong decision, in any one unit."""

    false_positive: float = Field(gt=0, description="Of deciding the positive class wrongly.")
    false_negative: float = Field(gt=0, description="Of missing it.")

    @property
    def break_even(self) -> float:
        """Return the cheapest threshold for a calibrated model."""
        return self.false_positive / (self.false_positive + self.false_negative)

    def by_row(self, y: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        """Return each row's cost, where `flagged` rows are decided to be of the positive class."""
        cost_if_positive = np.where(flagged, 0.0, self.false_negative)
        cost_if_negative = np.where(flagged, self.false_positive, 0.0)
        return np.where(y == 1, cost_if_positive, cost_if_negative)


class ThresholdRule(ConfigSection):
    """A rule that picks the cheapest threshold, or the one that flags a given share of rows."""

    costs: Costs | None = None
    rate: float | None = Field(
        None, gt=0, lt=1, description="In place of `costs`: the share of rows to decide positive."
    )

    @model_validator(mode="after")
    def _check_one_key(self) -> Self:
        if (self.costs is None) == (self.rate is None):
            raise ValueError("give either `costs` or `rate`.")
        return self


AnyRule = Literal["f1", "youden"] | ThresholdRule

# A setting is either a plain number or word, or a mapping that holds a rule. Pydantic tells the
# two apart by these tags, and also puts the tag into the location of an error.
_PLAIN_TAG = "[plain]"
_RULE_TAG = "[rule]"
THRESHOLD_TAGS = (_PLAIN_TAG, _RULE_TAG)


def _tag_of(setting: Any) -> str:
    return _RULE_TAG if isinstance(setting, dict | ThresholdRule) else _PLAIN_TAG


def _check_probability(setting: float | AnyRule) -> float | AnyRule:
    if isinstance(setting, float) and not 0 < setting < 1:
        raise ValueError(f"expected a probability between 0 and 1, not {setting:g}.")
    return setting


ThresholdSetting = Annotated[
    Annotated[float | Literal["f1", "youden"], AnyCase, Tag(_PLAIN_TAG)]
    | Annotated[ThresholdRule, Tag(_RULE_TAG)],
    Discriminator(_tag_of),
]
# A threshold setting whose number, if it has one, must lie between 0 and 1.
Probability = Annotated[ThresholdSetting, AfterValidator(_check_probability)]

ThresholdSource = Literal[
    "model_file",  # the model itself
    "model_key",  # a number under `models.NAME.threshold`
    "config",  # a number under the config's `threshold`
    "rule",  # a rule under either of those keys
    "default",  # nobody stated a threshold
]


class StatedThreshold(NamedTuple):
    """The number or rule that a config states for one model, and the key under which it does."""

    setting: ThresholdSetting
    key: Literal["model_key", "config"]


class Threshold(NamedTuple):
    """The score from which a model decides the positive class, and where that came from."""

    value: float
    source: ThresholdSource


UNSTATED = Threshold(DEFAULT_THRESHOLD, "default")


def stated_threshold(
    for_model: ThresholdSetting | None, for_all_models: ThresholdSetting | None
) -> StatedThreshold | None:
    """Return the config's setting that applies to a model, or None if neither key is set."""
    if for_model is not None:
        return StatedThreshold(for_model, "model_key")
    if for_all_models is not None:
        return StatedThreshold(for_all_models, "config")
    return None


def resolve(
    stated: StatedThreshold | None,
    of_model: Threshold | None = UNSTATED,
    *,
    is_binding: bool = False,
    pick_by: Callable[[AnyRule], float] | None = None,
) -> Threshold | None:
    """Return the threshold that a model is audited with, or None if no source gives one.

    `of_model` is the threshold that the model has without a config. It is None for scores that
    have no natural threshold, such as points. It wins over the `stated` one only if it
    `is_binding`, as a threshold that was saved with the model is.

    `pick_by` returns the threshold that a rule picks. A caller that cannot score rows yet leaves
    it out, and a rule then leaves `of_model` in place.
    """
    if stated is None or (is_binding and of_model is not None):
        return of_model
    if isinstance(stated.setting, float):
        return Threshold(stated.setting, stated.key)
    if pick_by is None:
        return of_model
    return Threshold(pick_by(stated.setting), "rule")


def costs_of(setting: ThresholdSetting | None) -> Costs | None:
    """Return the costs of errors in a threshold's setting, or None if it has none."""
    return setting.costs if isinstance(setting, ThresholdRule) else None


def pick(rule: AnyRule, rows: Rows, scores: np.ndarray, probabilities: bool = True) -> float:
    """Return the threshold that a rule gives on rows that the model was not fitted on.

    `probabilities` says whether the `scores` [row] are probabilities. For those, costs imply a
    break-even threshold. The cheapest threshold in a sample is noisy, so it replaces the
    break-even one only if it is significantly cheaper.
    """
    best = best_threshold(rule, rows.y, scores, rows.weights)
    costs = costs_of(rule)
    if costs is None or not probabilities:
        return best
    cost_at_break_even = costs.by_row(rows.y, scores >= costs.break_even)
    cost_at_best = costs.by_row(rows.y, scores >= best)
    saving = Clusters(rows).mean(cost_at_break_even - cost_at_best).estimate(_EFFECTIVE_TESTS)
    return best if saving.low > 0 else costs.break_even


def best_threshold(rule: AnyRule, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Return the best threshold for exactly these rows, halfway between two of their scores."""
    ranking = Ranking(y, scores)
    # Entry k holds the weight that is decided positive if the k highest distinct scores are.
    flagged_weights = np.insert(ranking.tallies(weights).cumsum(axis=1), 0, 0, axis=1)
    true_positive, false_positive = flagged_weights
    flagged_count = int(np.argmax(_merit(rule, true_positive, false_positive)))
    if flagged_count == 0:
        return float(np.nextafter(ranking.scores[0], np.inf))
    # If every row is flagged, the threshold is half the lowest score, or that score if negative.
    descending = np.append(ranking.scores, min(ranking.scores[-1], 0))
    return float(descending[flagged_count - 1] + descending[flagged_count]) / 2


def _merit(rule: AnyRule, true_positive: np.ndarray, false_positive: np.ndarray) -> np.ndarray:
    """Return how good each candidate threshold is by a rule. Higher is better.

    The candidates flag ever more rows, so the last entries are the totals of the two classes.
    """
    flagged = true_positive + false_positive
    if isinstance(rule, ThresholdRule) and rule.costs:
        costs = rule.costs
        return costs.false_negative * true_positive - costs.false_positive * false_positive
    if isinstance(rule, ThresholdRule) and rule.rate:
        share = flagged / flagged[-1]
        # The largest share that does not exceed the rate wins, so any above it gets a merit of -1.
        return np.where(share <= rule.rate + _RATE_TOLERANCE, share, -1)
    if rule == "f1":
        return 2 * true_positive / (flagged + true_positive[-1])
    youden = true_positive / true_positive[-1] - false_positive / false_positive[-1]
    youden[0] = -np.inf  # Flagging no row at all is never the answer.
    return youden

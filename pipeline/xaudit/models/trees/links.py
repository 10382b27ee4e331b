"""Link functions, which turn a model's margin into its prediction, and their inverses.

The margin is a model's raw score, such as the sum of a booster's leaves. For a binary classifier
it is usually the log-odds, and the link is then the sigmoid. (In the terms of generalised linear
models, what is called a link here is the inverse link.)
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logit, softmax

NamedLink = Literal["identity", "sigmoid", "softmax", "exp", "softplus", "signed_square"]

# A MonotoneLink is inverted by a search, which starts from margins of these sizes and either sign.
_FIRST_MAGNITUDES = np.geomspace(1e-12, 1e18, 300)
# Each refinement narrows the interval 127 times, so eight of them reach the precision of a float64.
_REFINEMENTS = 8
_POINTS_PER_REFINEMENT = 128


@dataclass(frozen=True)
class MonotoneLink:
    """A link that is any function of one margin that never falls, such as a calibrator."""

    function: Callable[[np.ndarray], np.ndarray]  # from margins [..., 1] to predictions [..., 1]
    inner: "Link"  # the link of the model inside the calibrator, which gives the margin its unit


Link = NamedLink | MonotoneLink


def apply_link(link: Link, margin: np.ndarray) -> np.ndarray:
    """Return the predictions for margins [..., output]."""
    match link:
        case MonotoneLink():
            return link.function(margin)
        case "sigmoid":
            return _sigmoid(margin)
        case "softmax":
            return softmax(margin, axis=-1)
        case "exp":
            return np.exp(margin)
        case "softplus":
            return np.logaddexp(0, margin)
        case "signed_square":
            return margin * np.abs(margin)
    return margin


def invert_link(link: Link, prediction: float) -> float:
    """Return the margin at which a model with one output makes this prediction.

    The result is infinite for a prediction that is beyond the link's range.
    """
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        match link:
            case MonotoneLink():
                return _least_margin(link, prediction)
            case "sigmoid":
                return float(logit(np.clip(prediction, 0, 1)))
            case "exp":
                return float(np.log(max(prediction, 0)))
            case "softplus":
                # This is log(exp(x) - 1), in a form that does not overflow.
                positive = max(prediction, 0)
                return float(positive + np.log(-np.expm1(-positive)))
            case "signed_square":
                return float(np.sign(prediction) * np.sqrt(abs(prediction)))
    return prediction


def margin_interval(link: Link, low: float, high: float) -> tuple[float, float]:
    """Return the ends of the margins at which a model with one output predicts `low` to `high`."""
    if isinstance(link, MonotoneLink) and np.isfinite(high):
        # Such a link may stay at `high` for a while. The interval ends only where it rises above.
        high = np.nextafter(high, np.inf)
    return invert_link(link, low), invert_link(link, high)


def _sigmoid(margin: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(-margin)).

    Every what-if ends in this, and scipy's `expit` takes more than twice as long.
    """
    with np.errstate(over="ignore"):
        result = np.exp(-margin)
    result += 1
    return np.reciprocal(result, out=result)


def _least_margin(link: MonotoneLink, prediction: float) -> float:
    """Return the least margin at which the link reaches the prediction.

    The function may be flat or jump, so a grid is refined around the place where it gets there.
    """
    if not np.isfinite(prediction):
        return prediction
    grid = np.r_[-_FIRST_MAGNITUDES[::-1], _FIRST_MAGNITUDES]
    for _ in range(_REFINEMENTS):
        predictions = link.function(grid[:, None])[:, 0]
        too_low = np.flatnonzero(predictions < prediction)
        if not len(too_low):
            return -np.inf
        last_too_low = too_low[-1]
        if last_too_low == len(grid) - 1:
            return np.inf
        grid = np.linspace(grid[last_too_low], grid[last_too_low + 1], _POINTS_PER_REFINEMENT)
    return float(grid[-1])

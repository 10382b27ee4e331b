"""From a model's margin, or raw score, to its prediction, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit, softmax

NamedLink = Literal["identity", "sigmoid", "softmax", "exp", "softplus", "signed_square"]


@dataclass(frozen=True)
class MonotoneLink:
    """A link that is any function of one margin that never falls, such as a calibrator."""

    function: Callable[[np.ndarray], np.ndarray]
    inner: "Link"  # the link of the model that it wraps


Link = NamedLink | MonotoneLink


def apply_link(link: Link, margin: np.ndarray) -> np.ndarray:
    """Return the predictions for margins [..., output]."""
    match link:
        case MonotoneLink():
            return link.function(margin)
        case "sigmoid":
            return expit(margin)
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
    """Return the margin for a prediction of one output. It is infinite for one out of range."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        match link:
            case MonotoneLink():
                return _least_margin(link, prediction)
            case "sigmoid":
                return float(logit(np.clip(prediction, 0, 1)))
            case "exp":
                return float(np.log(max(prediction, 0)))
            case "softplus":
                positive = max(prediction, 0)
                return float(positive + np.log(-np.expm1(-positive)))
            case "signed_square":
                return float(np.sign(prediction) * np.sqrt(abs(prediction)))
    return prediction


def _least_margin(link: MonotoneLink, prediction: float) -> float:
    """Return the least margin at which the link reaches the prediction.

    The function may be flat or jump, so a grid is refined around the place where it gets there.
    """
    if not np.isfinite(prediction):
        return prediction
    magnitudes = np.geomspace(1e-12, 1e18, 300)
    grid = np.r_[-magnitudes[::-1], magnitudes]
    for _ in range(8):
        too_low = np.flatnonzero(link.function(grid[:, None])[:, 0] < prediction)
        if not len(too_low):
            return -np.inf
        last = too_low[-1]
        if last == len(grid) - 1:
            return np.inf
        grid = np.linspace(grid[last], grid[last + 1], 128)
    return float(grid[-1])

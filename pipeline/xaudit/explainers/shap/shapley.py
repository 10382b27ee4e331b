"""Interventional Shapley values of any model, from its predictions alone.

The value of a set of features is the mean prediction when they come from the explained row and
the rest from a background row. Derived features are no players: they follow their inputs.
"""

import itertools
import math

import numpy as np

from xaudit.core import arrays
from xaudit.data.rows import Rows
from xaudit.models.predictor import Predictor

EXACT_UP_TO = 8
_CELLS_PER_BATCH = 2**22


def predictions_per_row(players: int, background: int) -> int:
    return background * (2**players if players <= EXACT_UP_TO else 2 * (players + 1))


def exact(predictor: Predictor, x: np.ndarray, background: Rows) -> np.ndarray:
    """[player, output], from every coalition."""
    players = len(predictor.schema.free)
    coalition = np.arange(2**players)
    member = (coalition[:, None] >> np.arange(players) & 1).astype(bool)
    taken = np.broadcast_to(member, (len(background), *member.shape))
    worth = np.average(
        _hybrids(predictor, x, background, taken), axis=0, weights=background.weights
    )
    weight = np.array([1 / (players * math.comb(players - 1, size)) for size in range(players)])
    phi = np.empty((players, worth.shape[1]))
    for player in range(players):
        without = coalition[~member[:, player]]
        gains = worth[without | 1 << player] - worth[without]
        phi[player] = weight[member[without].sum(axis=1)] @ gains
    return phi


def sampled(
    predictor: Predictor, x: np.ndarray, background: Rows, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Values and standard errors, from one random order and its reverse per background row.

    Each order's gains add up to the prediction minus that background row's, so additivity is exact.
    """
    players = len(predictor.schema.free)
    rank = generator.permuted(np.tile(np.arange(players), (len(background), 1)), axis=1)
    draws = np.zeros((len(background), players, len(predictor.schema.outputs)))
    for position in (rank, players - 1 - rank):
        taken = position[:, None, :] < np.arange(players + 1)[:, None]
        gains = np.diff(_hybrids(predictor, x, background, taken), axis=1)
        draws += np.take_along_axis(gains, position[..., None], axis=1) / 2
    shares = (background.weights / background.weights.sum())[:, None, None]
    phi = (shares * draws).sum(axis=0)
    variance = ((shares * (draws - phi)) ** 2).sum(axis=0) * len(draws) / max(len(draws) - 1, 1)
    return phi, np.sqrt(variance)


def sampled_interactions(
    predictor: Predictor,
    x: np.ndarray,
    background: Rows,
    among: list[int],
    generator: np.random.Generator,
) -> np.ndarray:
    """[player, player, output] for the players `among`, with an empty diagonal.

    Joining with a uniform random probability gives coalitions their Shapley weights.
    """
    pairs = list(itertools.combinations(range(len(among)), 2))
    players, count = len(predictor.schema.free), len(background)
    inside = generator.random((count, players)) < generator.random((count, 1))
    toggles = np.zeros((1 + len(among) + len(pairs), players), bool)
    for at, chosen in enumerate([*([one] for one in range(len(among))), *pairs], 1):
        toggles[at, [among[one] for one in chosen]] = True
    worth = _hybrids(predictor, x, background, inside[:, None] ^ toggles)
    result = np.zeros((len(among), len(among), worth.shape[2]))
    for at, (first, second) in enumerate(pairs, 1 + len(among)):
        sign = np.where(inside[:, among[first]] == inside[:, among[second]], 0.5, -0.5)[:, None]
        joint = sign * (worth[:, at] - worth[:, 1 + first] - worth[:, 1 + second] + worth[:, 0])
        result[first, second] = result[second, first] = np.average(joint, 0, background.weights)
    return result


def _hybrids(
    predictor: Predictor, x: np.ndarray, background: Rows, taken: np.ndarray
) -> np.ndarray:
    """Predictions [background row, coalition, output]; `taken` marks the players from `x`."""
    free, parts = predictor.schema.free, []
    for rows in arrays.blocks(len(background), _CELLS_PER_BATCH // (taken.shape[1] * len(x))):
        mixed = np.repeat(background.X[rows, None], taken.shape[1], axis=1)
        mixed[..., free] = np.where(taken[rows], x[free], mixed[..., free])
        parts.append(predictor.predict_made_up(mixed.reshape(-1, len(x))))
    return np.concatenate(parts).reshape(*taken.shape[:2], -1)

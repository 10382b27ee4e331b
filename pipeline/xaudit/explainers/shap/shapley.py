"""Interventional Shapley values of any model, from its predictions alone.

The features are the players of a game, and a coalition is a set of them. A hybrid takes the
coalition's features from the explained row `x`, and all others from a background row. The worth of
the coalition is the weighted mean prediction for its hybrids. A player's Shapley value is what it
adds to the worth when it joins, averaged over all orders in which the players can join.

Derived features are not players. They are recomputed from their inputs in every hybrid.
"""

import itertools
import math

import numpy as np

from xaudit.core import arrays
from xaudit.data.rows import Rows
from xaudit.models.predictor import Predictor

MAX_EXACT_PLAYERS = 8  # Exact values take every coalition, and 8 players have 256 of them.
_CELLS_PER_BATCH = 2**22  # One batch of hybrids then takes 32 MiB.


def predictions_per_row(player_count: int, background_size: int) -> int:
    """Return how many predictions one row's values take: exact ones if possible, else sampled."""
    if player_count <= MAX_EXACT_PLAYERS:
        return background_size * 2**player_count
    return background_size * 2 * (player_count + 1)


def exact_values(predictor: Predictor, x: np.ndarray, background: Rows) -> np.ndarray:
    """Return the Shapley values [player, output] of the row `x`, from every coalition."""
    player_count = len(predictor.schema.free)
    # A coalition's number has bit p set if player p is a member.
    coalitions = np.arange(2**player_count)
    is_member = ((coalitions[:, None] >> np.arange(player_count)) & 1).astype(bool)
    for_each_background_row = np.broadcast_to(is_member, (len(background), *is_member.shape))
    predictions = _predict_hybrids(predictor, x, background, for_each_background_row)
    worth = np.average(predictions, axis=0, weights=background.weights)  # [coalition, output]

    # This is the share of all orders in which a player joins one given coalition of each size.
    weight_by_size = np.array(
        [1 / (player_count * math.comb(player_count - 1, size)) for size in range(player_count)]
    )
    values = np.empty((player_count, worth.shape[1]))
    for player in range(player_count):
        without_player = coalitions[~is_member[:, player]]
        with_player = without_player | (1 << player)
        sizes = is_member[without_player].sum(axis=1)
        values[player] = weight_by_size[sizes] @ (worth[with_player] - worth[without_player])
    return values


def sampled_values(
    predictor: Predictor, x: np.ndarray, background: Rows, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return estimates of the Shapley values [player, output] of `x`, and their standard errors.

    Each background row gives one draw, from a random order of the players and its reverse. An
    order's gains sum to the prediction for `x` less that for the background row, so the estimates
    add up to the prediction exactly.
    """
    player_count = len(predictor.schema.free)
    draw_count = len(background)
    # A rank [background row, player] is the player's place in the order.
    ranks = generator.permuted(np.tile(np.arange(player_count), (draw_count, 1)), axis=1)
    reversed_ranks = player_count - 1 - ranks
    coalition_sizes = np.arange(player_count + 1)
    draws = np.zeros((draw_count, player_count, len(predictor.schema.outputs)))
    for order in (ranks, reversed_ranks):
        is_member = order[:, None, :] < coalition_sizes[:, None]
        gains_by_rank = np.diff(_predict_hybrids(predictor, x, background, is_member), axis=1)
        gains_by_player = np.take_along_axis(gains_by_rank, order[..., None], axis=1)
        draws += gains_by_player / 2

    shares = (background.weights / background.weights.sum())[:, None, None]
    values = (shares * draws).sum(axis=0)
    weighted_squares = ((shares * (draws - values)) ** 2).sum(axis=0)
    variance = weighted_squares * draw_count / max(draw_count - 1, 1)
    return values, np.sqrt(variance)


def sampled_interactions(
    predictor: Predictor,
    x: np.ndarray,
    background: Rows,
    among: list[int],
    generator: np.random.Generator,
) -> np.ndarray:
    """Return estimated interaction values [player, player, output] for the players `among`.

    A pair's interaction is what the two add together beyond what each adds alone. It is split
    equally between the pair's two cells, and the diagonal is 0.
    """
    player_count = len(predictor.schema.free)
    draw_count = len(background)
    # Each background row gets one random coalition. Letting every player join with one probability,
    # which is itself uniform, draws each coalition as often as its Shapley weight says.
    player_draws = generator.random((draw_count, player_count))
    joining_probability = generator.random((draw_count, 1))
    is_member = player_draws < joining_probability

    # That coalition is scored as it is, with each player switched in or out, and with each pair.
    pairs = list(itertools.combinations(range(len(among)), 2))
    first_single = 1  # Index 0 is the coalition as it is.
    first_pair = first_single + len(among)
    is_switched = np.zeros((first_pair + len(pairs), player_count), bool)
    for position, player in enumerate(among):
        is_switched[first_single + position, player] = True
    for pair, (first, second) in enumerate(pairs):
        is_switched[first_pair + pair, [among[first], among[second]]] = True
    worth = _predict_hybrids(predictor, x, background, is_member[:, None] ^ is_switched)

    interactions = np.zeros((len(among), len(among), worth.shape[2]))
    for pair, (first, second) in enumerate(pairs):
        second_difference = (
            worth[:, first_pair + pair]
            - worth[:, first_single + first]
            - worth[:, first_single + second]
            + worth[:, 0]
        )
        # If one player was switched in and the other out, the difference has the opposite sign.
        switched_alike = is_member[:, among[first]] == is_member[:, among[second]]
        halves = np.where(switched_alike, 0.5, -0.5)[:, None] * second_difference
        interactions[first, second] = np.average(halves, axis=0, weights=background.weights)
        interactions[second, first] = interactions[first, second]
    return interactions


def _predict_hybrids(
    predictor: Predictor, x: np.ndarray, background: Rows, is_member: np.ndarray
) -> np.ndarray:
    """Return the predictions [background row, coalition, output] for hybrids with `x`.

    `is_member` [background row, coalition, player] marks the features that are taken from `x`.
    """
    players = predictor.schema.free
    coalition_count = is_member.shape[1]
    rows_per_batch = _CELLS_PER_BATCH // (coalition_count * len(x))
    predictions = []
    for rows in arrays.blocks(len(background), rows_per_batch):
        hybrids = np.repeat(background.X[rows, None], coalition_count, axis=1)
        hybrids[..., players] = np.where(is_member[rows], x[players], hybrids[..., players])
        predictions.append(predictor.predict_made_up(hybrids.reshape(-1, len(x))))
    return np.concatenate(predictions).reshape(len(background), coalition_count, -1)

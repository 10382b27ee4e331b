"""The methods that divide rows: into train, validation and test, into halves, and into folds.

A part is one of the values TRAIN, VALIDATION and TEST. A cluster is a set of rows that must stay
together, such as those of one customer or one date.
"""

from typing import NamedTuple

import numpy as np

from xaudit.core import seeds
from xaudit.core.errors import DataError
from xaudit.data.records import DataSummary
from xaudit.data.rows import TEST, TRAIN, VALIDATION, Rows
from xaudit.data.settings import Split

_LOWER_THE_FOLDS = "lower selection.folds"


class FoldMasks(NamedTuple):
    """The rows of one round of cross-validation."""

    fitting: np.ndarray
    scoring: np.ndarray


def by_key(keys: list[str], split: Split, seed: int) -> np.ndarray:
    """Return a part for each key, such as an id or a group, from a hash of the key.

    It depends on no other key, so a key stays in its part when the file grows.
    """
    uniform_draws = np.array([seeds.derive(seed, "split", key) / 2**64 for key in keys])
    return _parts_by_share(uniform_draws, split)


def at_random(strata: np.ndarray, test: float, validation: float, seed: int) -> np.ndarray:
    """Return a random part for each row. Each stratum, such as a class, gets these shares."""
    shuffled_rows = seeds.generator(seed, "split").permutation(len(strata))
    part = np.full(len(strata), TRAIN, np.int8)
    for stratum in np.unique(strata):
        members = shuffled_rows[strata[shuffled_rows] == stratum]
        test_count = _row_count(test, len(members))
        validation_count = _row_count(validation, len(members))
        part[members[:test_count]] = TEST
        part[members[test_count : test_count + validation_count]] = VALIDATION
    return part


def by_time(times: np.ndarray, split: Split) -> np.ndarray:
    """Return a part for each row: the latest are the test, and those before them the validation.

    The rows of one time stay together, and go where the middle one of them falls.
    """
    _, time_of_row, row_counts = np.unique(times, return_inverse=True, return_counts=True)
    share_of_later_rows = 1 - (np.cumsum(row_counts) - row_counts / 2) / len(times)
    return _parts_by_share(share_of_later_rows, split)[time_of_row]


def halves(rows: Rows, seed: int) -> np.ndarray:
    """Return a mask of the rows in a random half of the clusters."""
    cluster_count = rows.cluster_codes.max() + 1
    is_in_half = seeds.generator(seed, "halves").permutation(cluster_count) % 2 == 0
    return is_in_half[rows.cluster_codes]


def class_folds(
    data: DataSummary, rows: Rows, count: int, seed: int, advice: str = _LOWER_THE_FOLDS
) -> list[FoldMasks]:
    """Return `count` folds of the kind that suits how the data was split.

    Raises DataError, which ends with `advice`, unless every fold has each class to fit on.
    """
    masks = folds(
        rows,
        count,
        ordered=data.split_method == "time",
        stratified=bool(data.classes),
        seed=seed,
        advice=advice,
    )
    for fold in masks:
        for position, name in enumerate(data.classes):
            if position not in rows.y[fold.fitting]:
                raise DataError(f"The class {name!r} is missing from a fold; {advice}.")
    return masks


def folds(
    rows: Rows,
    count: int,
    ordered: bool,
    stratified: bool,
    seed: int,
    advice: str = _LOWER_THE_FOLDS,
) -> list[FoldMasks]:
    """Return `count` folds for cross-validation, which keep each cluster whole.

    In `ordered` folds the clusters are times, and each fold is fitted on all that precede the rows
    that it scores. `stratified` folds get equal shares of each class, where a cluster has the class
    of its first row. With too few clusters this raises DataError, which ends with `advice`.
    """
    _, first_rows, cluster_of_row = np.unique(rows.clusters, return_index=True, return_inverse=True)
    cluster_count = len(first_rows)
    block_count = count + 1 if ordered else count  # The earliest block is never scored.
    if cluster_count < block_count:
        raise DataError(f"{cluster_count} groups or dates cannot make {count} folds; {advice}.")
    if ordered:
        block_of_row = (np.arange(cluster_count) * block_count // cluster_count)[cluster_of_row]
        return [
            FoldMasks(block_of_row < block, block_of_row == block)
            for block in range(1, block_count)
        ]

    # The clusters are shuffled, perhaps sorted by class, and then dealt to the folds in turn.
    order = seeds.generator(seed, "folds").permutation(cluster_count)
    if stratified:
        order = order[np.argsort(rows.y[first_rows][order], kind="stable")]
    fold_of_row = (np.argsort(order) % count)[cluster_of_row]
    return [FoldMasks(fold_of_row != fold, fold_of_row == fold) for fold in range(count)]


def _row_count(share: float, stratum_size: int) -> int:
    """Return a share of a stratum in rows: at least one, if each of three parts can get one."""
    count = round(share * stratum_size)
    if share > 0 and stratum_size >= 3:
        return max(count, 1)
    return count


def _parts_by_share(positions: np.ndarray, split: Split) -> np.ndarray:
    """Return the part of each position from 0 to 1: first the test, then validation, then train."""
    conditions = [positions < split.test, positions < split.test + split.validation]
    return np.select(conditions, [TEST, VALIDATION], TRAIN).astype(np.int8)

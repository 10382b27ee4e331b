"""Assigns rows to train, validation and external test, and to cross-validation folds."""

import numpy as np

from xaudit.core import seeds
from xaudit.core.errors import DataError
from xaudit.data.records import DataSummary
from xaudit.data.rows import TEST, TRAIN, VALIDATION, Rows
from xaudit.data.settings import Split

_FEWER_FOLDS = "lower selection.folds"


def by_key(keys: list[str], split: Split, seed: int) -> np.ndarray:
    """A part for each key that depends on no other key, so it survives a growing file."""
    draws = np.array([seeds.derive(seed, "split", key) / 2**64 for key in keys])
    return _cut(draws, split.test, split.validation)


def at_random(strata: np.ndarray, test: float, validation: float, seed: int) -> np.ndarray:
    """Each stratum gets the asked shares, and at least one row per part if it can spare them."""
    order = seeds.generator(seed, "split").permutation(len(strata))
    part = np.full(len(strata), TRAIN, np.int8)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        tested, validated = (
            max(round(share * len(members)), share > 0 and len(members) > 2)
            for share in (test, validation)
        )
        part[members[:tested]] = TEST
        part[members[tested : tested + validated]] = VALIDATION
    return part


def by_time(times: np.ndarray, split: Split) -> np.ndarray:
    """The latest rows are the external test; a timestamp goes where its middle row falls."""
    _, inverse, counts = np.unique(times, return_inverse=True, return_counts=True)
    share_after = 1 - (np.cumsum(counts) - counts / 2) / len(times)
    return _cut(share_after, split.test, split.validation)[inverse]


def halves(rows: Rows, seed: int) -> np.ndarray:
    """Marks the rows of half of the units."""
    order = seeds.generator(seed, "halves").permutation(rows.cluster_codes.max() + 1)
    return (order % 2 == 0)[rows.cluster_codes]


def _cut(position: np.ndarray, test: float, validation: float) -> np.ndarray:
    limits = [position < test, position < test + validation]
    return np.select(limits, [TEST, VALIDATION], TRAIN).astype(np.int8)


def class_folds(
    data: DataSummary, rows: Rows, count: int, seed: int, advice: str = _FEWER_FOLDS
) -> list[tuple[np.ndarray, np.ndarray]]:
    """As the data was split, and with every class among the rows to fit on."""
    found = folds(rows, count, data.split_method == "time", bool(data.classes), seed, advice)
    for fitting, _ in found:
        for code, name in enumerate(data.classes):
            if code not in rows.y[fitting]:
                raise DataError(f"The class {name!r} is missing from a fold; {advice}.")
    return found


def folds(
    rows: Rows, count: int, ordered: bool, stratified: bool, seed: int, advice: str = _FEWER_FOLDS
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(fit, score) masks that keep units whole. Ordered folds only ever score later units."""
    _, first, inverse = np.unique(rows.clusters, return_index=True, return_inverse=True)
    if len(first) < count + ordered:
        raise DataError(f"{len(first)} groups or dates cannot make {count} folds; {advice}.")
    if ordered:
        block = (np.arange(len(first)) * (count + 1) // len(first))[inverse]
        return [(block < fold, block == fold) for fold in range(1, count + 1)]
    order = seeds.generator(seed, "folds").permutation(len(first))
    if stratified:
        order = order[np.argsort(rows.y[first][order], kind="stable")]
    fold_of = (np.argsort(order) % count)[inverse]
    return [(fold_of != fold, fold_of == fold) for fold in range(count)]

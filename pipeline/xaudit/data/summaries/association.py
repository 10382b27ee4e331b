"""How strongly each pair of features goes together, from 0 to 1."""

import numpy as np

from xaudit.data.records import Association, Feature

_MOST_LEVELS = 30
_REPORTED_FROM = 0.5
_MOST_REPORTED = 5000
_MEASURES = ("rank correlation", "correlation ratio", "Cramér's V")


def strongest(X: np.ndarray, features: list[Feature]) -> list[Association]:
    strength = matrix(X, features)
    first, second = np.nonzero(np.triu(strength, 1) >= _REPORTED_FROM)
    order = np.argsort(-strength[first, second], kind="stable")[:_MOST_REPORTED]
    return [
        Association(
            features=(features[a].name, features[b].name),
            strength=min(strength[a, b], 1.0),
            measure=_MEASURES[features[a].has_levels + features[b].has_levels],
        )
        for a, b in zip(first[order], second[order])
    ]


def matrix(X: np.ndarray, features: list[Feature]) -> np.ndarray:
    """Spearman's rho, the correlation ratio on ranks, or Cramér's V, by the pair's kinds."""
    import pandas as pd

    ordered = [at for at, feature in enumerate(features) if not feature.has_levels]
    levelled = [at for at, feature in enumerate(features) if feature.has_levels]
    ranks = pd.DataFrame(X[:, ordered]).rank(pct=True).to_numpy()
    known = (~np.isnan(ranks)).astype(float)
    ranks = np.nan_to_num(ranks - 0.5)
    codes = {at: common_codes(X[:, at], _MOST_LEVELS) for at in levelled}
    strength = np.zeros((len(features), len(features)))
    with np.errstate(all="ignore"):
        strength[np.ix_(ordered, ordered)] = _correlation(ranks, known)
        for index, at in enumerate(levelled):
            strength[at, ordered] = strength[ordered, at] = _ratio(codes[at], ranks, known)
            for other in levelled[:index]:
                strength[at, other] = strength[other, at] = _cramer(codes[at], codes[other])
    return np.nan_to_num(strength, posinf=0)


def common_codes(column: np.ndarray, most: int) -> np.ndarray:
    """Levels renumbered from the commonest, missing included; the rare ones share a code."""
    _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most)[inverse]


def _correlation(ranks: np.ndarray, known: np.ndarray) -> np.ndarray:
    rows, sums = known.T @ known, ranks.T @ known
    squares = (ranks**2).T @ known - sums**2 / rows
    rho = np.abs(ranks.T @ ranks - sums * sums.T / rows) / np.sqrt(squares * squares.T)
    return np.where((rows >= 10) & (np.minimum(squares, squares.T) > 1e-9), rho, 0)


def _ratio(codes: np.ndarray, ranks: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Adjusted for the number of levels, so that many small levels are not a strong link."""
    members = np.eye(codes.max() + 1)[:, codes]
    sums, sizes = members @ ranks, members @ known
    rows, squares = sizes.sum(axis=0), (ranks**2).sum(axis=0)
    total = squares - sums.sum(axis=0) ** 2 / rows
    within = squares - (sums**2 / np.maximum(sizes, 1)).sum(axis=0)
    explained = 1 - within / total * (rows - 1) / (rows - (sizes > 0).sum(axis=0))
    return np.where(total > 1e-9, np.sqrt(np.clip(explained, 0, 1)), 0)


def _cramer(first: np.ndarray, second: np.ndarray) -> float:
    """With Bergsma's bias correction."""
    rows, height, width = len(first), first.max() + 1, second.max() + 1
    if min(height, width) < 2:
        return 0.0
    seen = np.bincount(first * width + second, minlength=height * width).reshape(height, width)
    phi = (seen**2 / np.outer(seen.sum(axis=1), seen.sum(axis=0))).sum() - 1
    phi -= (height - 1) * (width - 1) / (rows - 1)
    size = min(side - (side - 1) ** 2 / (rows - 1) for side in (height, width)) - 1
    return float(np.sqrt(max(phi, 0) / size))

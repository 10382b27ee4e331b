"""Finds the terms of any model from its scores alone, and screens every feature for interactions.

The screening gives each row a random *partner*. If a feature interacts with no other, then giving
the row its partner's value moves the score by just as much as the reverse swap moves the partner's
back. What is left over measures the interaction. Pairs are screened in the same way, among the
features that interact at all. Only those features and pairs need an average over many rows.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from xaudit.analysis.link_scale import LinkScale
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import arrays, seeds
from xaudit.data.rows import Rows
from xaudit.data.summaries.bins import Bins
from xaudit.models.predictor import USUAL_BUDGET, Edit

_BUDGET = USUAL_BUDGET // 4
_SCREENING_ROWS = 1000
_PAIR_SCREENING_ROWS = 400
_MOST_SCREENED_FEATURES = 20  # These make 190 pairs.
_MOST_PAIRS = 12
_NO_INTERACTION = 1e-9  # A smaller share of the variance is a rounding error.
_LEAST_PAIR_STRENGTH = 0.001  # as a share of the strongest pair's
_MOST_ROWS = 3000
_FEWEST_BACKGROUND_ROWS = 16
_MOST_BACKGROUND_ROWS = 200
_BALANCED_BINS = 16


class Terms(NamedTuple):
    """The terms at each of some rows, each up to a constant."""

    rows: Rows
    singles: np.ndarray  # [feature, row, output], for the features that are not derived
    pairs: list[tuple[int, int]]
    of_pairs: np.ndarray  # [pair, row, output]
    has_every_pair: bool


def interaction_by_feature(subject: ModelUnderAudit, scale: LinkScale) -> np.ndarray:
    """Return the variance of the scores in which each feature acts together with any others."""
    columns = subject.data.free
    row_count = subject.predictor.affordable_rows(_SCREENING_ROWS, 2 * len(columns), _BUDGET // 4)
    swaps = _Swaps(subject, scale, row_count)
    changes = swaps.changes([[column] for column in columns])
    # Row i's partner is row i + half, and that row's partner is row i.
    left_over = changes + np.roll(changes, swaps.half, axis=1)
    return swaps.mean_squares(left_over) / 4


def terms(subject: ModelUnderAudit, scale: LinkScale, interaction: np.ndarray) -> Terms:
    """Return the terms of every feature and of the strongest pairs.

    `interaction` is each feature's share of the variance in interactions.
    """
    columns = subject.data.free
    strongest_first = np.argsort(-interaction, kind="stable")
    interacting = [columns[at] for at in strongest_first if interaction[at] > _NO_INTERACTION]
    pairs, has_every_pair = _strongest_pairs(subject, scale, interacting)
    averaged: list[tuple[int, ...]] = [*zip(interacting), *pairs]
    least_per_row = len(columns) + _FEWEST_BACKGROUND_ROWS * len(averaged)
    rows = subject.sampled_test(
        subject.predictor.affordable_rows(_MOST_ROWS, least_per_row, _BUDGET), "decomposition"
    )
    distinct = {term: arrays.distinct_rows(rows.X[:, term]) for term in [*zip(columns), *pairs]}

    def dependence(terms: list[tuple[int, ...]], background: np.ndarray) -> dict:
        """Return each term's partial dependence [row, output], averaged over the `background`."""
        edits = (Edit.grid(term, distinct[term][0]) for term in terms)
        return {
            term: scores.mean(axis=1)[distinct[term][1]]
            for term, scores in zip(terms, scale.what_if(background, edits))
        }

    # The curve of a feature that interacts with none is the same for every row.
    by_term = dependence([(column,) for column in columns if column not in interacting], rows.X[:1])
    if averaged:
        points = sum(len(distinct[term][0]) for term in averaged)
        affordable = subject.predictor.scaled(_BUDGET) // points
        size = min(max(affordable, _FEWEST_BACKGROUND_ROWS), _MOST_BACKGROUND_ROWS)
        by_term |= dependence(averaged, _background(subject, rows, interacting, size))
    singles = np.array([by_term[column,] for column in columns])
    of_pairs = [by_term[pair] - by_term[pair[0],] - by_term[pair[1],] for pair in pairs]
    stacked = np.reshape(of_pairs, (len(pairs), *singles.shape[1:]))
    return Terms(rows, singles, pairs, stacked, has_every_pair)


class _Swaps:
    """Measures how the scores of some rows change if they get values from their partners."""

    def __init__(self, subject: ModelUnderAudit, scale: LinkScale, most_rows: int) -> None:
        rows = subject.sampled_test(most_rows, "interactions")
        self.half = max(len(rows) // 2, 1)
        order = seeds.generator(subject.seed, "partners").permutation(len(rows))
        self._rows = rows.take(np.resize(order, 2 * self.half))
        self._scale = scale
        self._partners = np.roll(np.arange(2 * self.half), self.half)
        self._scores = scale.scores(self._rows.X)

    def changes(self, column_sets: list[list[int]]) -> np.ndarray:
        """Return the changes [set, row, output] if each set of columns comes from the partner."""
        X = self._rows.X
        edits = (Edit(columns, X[:, columns], self._partners[None]) for columns in column_sets)
        return np.concatenate(list(self._scale.what_if(X, edits))) - self._scores

    def mean_squares(self, values: np.ndarray) -> np.ndarray:
        """Return the mean square of each of `values` [..., row, output], summed over outputs."""
        weights = self._rows.weights * self._rows.weights[self._partners]
        return np.sum(values**2, axis=-1) @ weights / (weights.sum() or 1)


def _strongest_pairs(
    subject: ModelUnderAudit, scale: LinkScale, interacting: list[int]
) -> tuple[list[tuple[int, int]], bool]:
    """Return the pairs that interact most, and whether no others do. The strongest comes first."""
    screened = sorted(interacting[:_MOST_SCREENED_FEATURES])
    pairs = list(combinations(screened, 2))
    if not pairs:
        return [], True
    row_count = subject.predictor.affordable_rows(_PAIR_SCREENING_ROWS, len(pairs), _BUDGET // 4)
    swaps = _Swaps(subject, scale, row_count)
    alone = dict(zip(screened, swaps.changes([[column] for column in screened])))
    left_over = swaps.changes([list(pair) for pair in pairs])
    left_over -= [alone[first] + alone[second] for first, second in pairs]
    strengths = swaps.mean_squares(left_over)
    strongest_first = np.argsort(-strengths, kind="stable")
    least = _LEAST_PAIR_STRENGTH * strengths.max()
    notable = [pairs[at] for at in strongest_first if strengths[at] > least]
    has_all = len(notable) <= _MOST_PAIRS and len(screened) == len(interacting)
    return notable[:_MOST_PAIRS], has_all


def _background(subject: ModelUnderAudit, rows: Rows, columns: list[int], size: int) -> np.ndarray:
    """Return `size` of the rows, chosen so that these columns have the distributions of all rows.

    Each next row is the one whose bins the rows so far lack most (kernel herding). A random sample
    of this size would be lopsided enough to give a pure interaction false effects of its own.
    """
    shares = rows.weights / rows.weights.sum()
    bins_by_column = []
    bin_count = 0
    for column in columns:
        bins = Bins.learn(subject.data.columns[column], rows.distribution(column), _BALANCED_BINS)
        bins_by_column.append(bin_count + bins.of(rows.X[:, column]))
        bin_count += bins.size
    bins_of_row = np.column_stack(bins_by_column)
    wanted = np.bincount(bins_of_row.ravel(), np.repeat(shares, len(columns)), bin_count)
    lacking = np.zeros(bin_count)
    times_chosen = np.zeros(len(rows))
    for count in range(1, size + 1):
        lacking += wanted
        # A row is not taken more often than its weight warrants.
        is_free = times_chosen < count * shares
        row = np.where(is_free, lacking[bins_of_row].sum(axis=1), -np.inf).argmax()
        lacking[bins_of_row[row]] -= 1
        times_chosen[row] += 1
    return np.repeat(rows.X, times_chosen.astype(int), axis=0)

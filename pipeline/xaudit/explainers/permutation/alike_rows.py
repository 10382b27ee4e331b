"""Shuffles a feature only among rows that are alike in the features that it goes together with.

The plain shuffle takes all of a feature's information away, and makes unreal rows. This one takes
only what the other features do not tell, so the rise in loss is what the feature adds to them. The
groups are the leaves of a tree that predicts the feature from those others (Molnar and others,
2023).
"""

import numpy as np

from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.core import seeds
from xaudit.data.summaries.bins import Bins

_LEAST_ASSOCIATION = 0.5
_MOST_PARTNERS = 4
_MOST_FEATURES = 50  # Of more, only those with the strongest associations get such a shuffle.
_MOST_FITTED_ROWS = 3000
_ROWS_PER_GROUP = 10
_BINS = 10


def partners_by_column(subject: ModelUnderAudit) -> dict[int, list[int]]:
    """Return for each column that goes together with others the few that it does so most with."""
    data = subject.data
    column_of = {data.names[column]: column for column in data.free}
    strengths = {}
    partners = {}
    for name, column in column_of.items():
        correlated = [
            pair for pair in data.correlated_with(name, _LEAST_ASSOCIATION) if pair[0] in column_of
        ]
        correlated.sort(key=lambda pair: -pair[1])
        if correlated:
            strengths[column] = correlated[0][1]
            partners[column] = [column_of[other] for other, _ in correlated[:_MOST_PARTNERS]]
    strongest = sorted(strengths, key=lambda column: -strengths[column])[:_MOST_FEATURES]
    return {column: partners[column] for column in sorted(strongest)}


def shuffles_among_alike(
    subject: ModelUnderAudit, column: int, partners: list[int], shuffles: np.ndarray
) -> np.ndarray:
    """Return donors [repeat, row] like `shuffles`, but from each test row's own group."""
    groups = _groups(subject, column, partners)
    sizes = np.bincount(groups)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Each group's rows stand in a shuffled ring, and take the next one's value. A plain shuffle
    # would leave a row its own value too often, since the groups are small.
    next_in_ring = starts + (np.arange(len(groups)) - starts + 1) % np.repeat(sizes, sizes)
    donors = np.empty_like(shuffles)
    for shuffle, of_repeat in zip(shuffles, donors):
        rings = shuffle[np.argsort(groups[shuffle], kind="stable")]
        of_repeat[rings] = rings[next_in_ring]
    return donors


def _groups(subject: ModelUnderAudit, column: int, partners: list[int]) -> np.ndarray:
    """Return each test row's leaf in a tree that predicts a column from its partners.

    The tree is grown on training rows. On the test's own, it would find groups that are alike in
    the column by chance, and a shuffle within those would take too little away.
    """
    from sklearn.tree import DecisionTreeRegressor  # Reading a run does not need it.

    training = subject.fitted
    count = min(_MOST_FITTED_ROWS, len(subject.test))
    X = training.X[seeds.sample(len(training), count, subject.seed, "alike rows")]
    feature = subject.data.columns[column]
    bins = Bins.learn(feature, training.distribution(column), _BINS)
    bin_of_row = bins.of(X[:, column])
    if feature.has_levels:
        targets = np.eye(bins.size)[bin_of_row]
    else:
        ranks = np.searchsorted(np.sort(X[:, column]), X[:, column]) / len(X)
        targets = np.column_stack([ranks, bin_of_row == 0])

    def inputs(rows: np.ndarray) -> np.ndarray:
        """Return the partners as ranks, which keep their order in the tree's float32."""
        ranks = [np.searchsorted(np.unique(X[:, other]), rows[:, other]) for other in partners]
        return np.column_stack(ranks)

    tree = DecisionTreeRegressor(min_samples_leaf=_ROWS_PER_GROUP, random_state=0)
    leaves: np.ndarray = tree.fit(inputs(X), targets).apply(inputs(subject.test.X))
    return leaves.astype(np.uint16)  # A stable sort of such small numbers is several times faster.

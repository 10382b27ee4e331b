"""Divides the variance of a model's scores among single features, pairs and the rest.

A feature's *term* is its partial dependence at each row's own value. A pair's is its two-way
partial dependence, less the terms of its two features. `main` is the share of the variance that the
features' terms reproduce together, and `pairs` is what the pairs' terms add.

With independent features the terms are uncorrelated, and each one's share is its own variance, as
in the functional ANOVA (Hooker 2004). Otherwise they overlap, and each overlap is split equally
between its two terms. That is each term's Shapley value, and it can be negative.
"""

import numpy as np

from xaudit.analysis.link_scale import LinkScale
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.data.rows import Rows
from xaudit.explainers.decomposition import by_prediction
from xaudit.explainers.decomposition.by_prediction import Terms
from xaudit.explainers.decomposition.records import Decomposition, Term

_MOST_ROWS = 5000
# The trees' own algorithm gets as many rows as these limits allow, unless those are too few.
_MOST_TREE_STEPS = 400_000_000
_MOST_TREE_CELLS = 2**24
_FEWEST_TREE_ROWS = 500
_MOST_STORED_PAIRS = 50
_LEAST_STORED_SHARE = 0.001
_ROUNDING_ERROR = 1e-10  # Scores that vary by less than this share of their size are constant.
_DECIMALS = 12


def explain(subject: ModelUnderAudit) -> Decomposition:
    """Return the shares of the variance over the test set, or over a sample of it."""
    scale = LinkScale(subject)
    rows = subject.sampled_test(_MOST_ROWS, "decomposition")
    scores = scale.scores(rows.X)
    variance = _Covariances(rows.weights).variance(scores)
    if variance <= (_ROUNDING_ERROR * np.abs(scores).max()) ** 2:
        variance = np.inf  # Then nothing has any share.
    interaction = by_prediction.interaction_by_feature(subject, scale) / variance
    terms = _from_trees(subject, scale) or by_prediction.terms(subject, scale, interaction)

    covariances = _Covariances(terms.rows.weights)
    scores = scale.scores(terms.rows.X)
    if np.isfinite(variance):
        variance = covariances.variance(scores) or np.inf
    single_shares = covariances.explained_by(terms.singles, scores) / variance
    unexplained = scores - terms.singles.sum(axis=0)
    pair_shares = covariances.explained_by(terms.of_pairs, unexplained) / variance

    def stored(columns: tuple[int, ...], share: float, values: np.ndarray) -> Term:
        names = [subject.data.names[column] for column in columns]
        size = covariances.variance(values) / variance
        return Term(features=names, share=round(share, _DECIMALS), size=round(size, _DECIMALS))

    singles = list(map(stored, zip(subject.data.free), single_shares, terms.singles))
    pairs = sorted(map(stored, terms.pairs, pair_shares, terms.of_pairs), key=lambda t: -t.weight)
    pairs = [term for term in pairs[:_MOST_STORED_PAIRS] if term.weight >= _LEAST_STORED_SHARE]
    main = round(single_shares.sum(), _DECIMALS) if np.isfinite(variance) else 1.0
    of_pairs = round(pair_shares.sum(), _DECIMALS)
    return Decomposition(
        path=subject.predictor.path,
        main=main,
        pairs=of_pairs,
        rest=round(1 - main - of_pairs, _DECIMALS),
        terms=sorted([*singles, *pairs], key=lambda term: -term.share),
        interaction={
            term.features[0]: round(share, _DECIMALS) for term, share in zip(singles, interaction)
        },
        unit=scale.unit,
        rows=len(terms.rows),
        has_every_pair=terms.has_every_pair,
    )


class _Covariances:
    """Weighted covariances over rows of values [..., row, output], summed over the outputs."""

    def __init__(self, weights: np.ndarray) -> None:
        self._shares = weights / weights.sum()

    def between(self, terms: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the covariance of each of `terms` with `values` [row, output]."""
        weighted = self._shares[:, None] * (values - self._shares @ values)
        return np.einsum("...ro,ro->...", terms, weighted)

    def variance(self, values: np.ndarray) -> float:
        """Return the variance of values [row, output]."""
        return float(self.between(values - self._shares @ values, values))

    def explained_by(self, terms: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return each term's part of the variance that the sum of all `terms` takes out of scores.

        With a sum g and scores f, that is Var(f) - Var(f - g), which equals Cov(g, 2f - g).
        """
        return self.between(terms, 2 * scores - terms.sum(axis=0))


def _from_trees(subject: ModelUnderAudit, scale: LinkScale) -> Terms | None:
    """Return the exact terms of all features and pairs, or None unless trees allow that cheaply."""
    # These load numba, which reading a run does not need.
    from xaudit.models.tree_predictor import TreePredictor
    from xaudit.models.trees import pair_terms

    predictor = scale.margins
    data = subject.data
    has_derived_features = len(data.free) < len(data.names)  # Those cannot be set on their own.
    if not isinstance(predictor, TreePredictor) or has_derived_features:
        return None
    forest = predictor.forest
    affordable_rows = _MOST_TREE_STEPS // pair_terms.steps_per_row(forest)
    fewest_rows = min(_FEWEST_TREE_ROWS, len(subject.test))
    if affordable_rows < fewest_rows:
        return None
    pairs = pair_terms.pairs_on_a_path(forest)
    cells_per_row = (len(data.names) + len(pairs)) * forest.outputs
    row_count = min(_MOST_ROWS, affordable_rows, _MOST_TREE_CELLS // cells_per_row)
    if row_count < fewest_rows:
        return None
    rows: Rows = subject.sampled_test(row_count, "decomposition")
    singles, of_pairs = pair_terms.terms(forest, rows.X, rows.weights, pairs)
    return Terms(rows, scale.centred(singles), pairs, scale.centred(of_pairs), has_every_pair=True)

"""Divides the rows into regions within which their ICE curves along a feature agree.

The method is that of REPID and GADGET (Herbinger and others, 2022 and 2023). Each row's curve is
centred, and the rows are split on other features, at most twice, so that the curves within each
region differ least. Half of the rows choose each split, and the other half must confirm it.
"""

from typing import NamedTuple

import numpy as np

from xaudit.analysis import grids
from xaudit.analysis.grids import Grid
from xaudit.analysis.link_scale import LinkScale
from xaudit.analysis.model_under_audit import ModelUnderAudit
from xaudit.data.preparing.split import halves
from xaudit.data.rows import Rows
from xaudit.data.summaries.distribution import Distribution
from xaudit.explainers.regions.records import FeatureRegions, Region, RegionalEffects
from xaudit.explainers.regions.splits import FEWEST_ROWS, SplitFinder, without_repeats
from xaudit.explainers.tree import clauses
from xaudit.explainers.tree.records import Clause
from xaudit.models.predictor import USUAL_BUDGET, Edit

_MOST_ROWS = 4000
_MOST_POINTS = 25
_BUDGET = USUAL_BUDGET // 8
# A split must remove these shares of the disagreement: of the rows that it divides, and of all.
_LEAST_GAIN_IN_NODE = 0.1
_LEAST_GAIN_OVERALL = 0.005
_LEAST_EXPLAINED = 0.2  # Regions that explain less of the disagreement are not worth showing.
_ROUNDING_ERROR = 1e-12  # Curves that disagree in less of their variance are equal.
_OWN_RANGE = np.array([0.01, 0.99])  # A region's curve covers these quantiles of its own rows.


def explain(
    subject: ModelUnderAudit, names: list[str], most_rows: int = _MOST_ROWS
) -> RegionalEffects:
    """Return the regions of those of the named features that have any."""
    data = subject.data
    columns = [data.names.index(name) for name in names]
    all_grids = [
        grids.build(data.columns[column], subject.test.distribution(column), _MOST_POINTS)
        for column in columns
    ]
    points = sum(len(grid.points) for grid in all_grids)
    rows = subject.sampled_test(
        subject.predictor.affordable_rows(most_rows, points, _BUDGET), "regions"
    )
    features = {}
    if names and len(rows) >= 4 * FEWEST_ROWS:
        scale = LinkScale(subject)
        finder = SplitFinder(data, rows)
        is_choosing = halves(rows, subject.seed)
        edits = [Edit.grid([column], grid.points) for column, grid in zip(columns, all_grids)]
        for column, grid, scores in zip(columns, all_grids, scale.what_if(rows.X, edits)):
            curves = _Curves(subject, rows, column, grid, scores, scale)
            if regions := curves.regions(finder, is_choosing):
                features[grid.feature.name] = regions
    return RegionalEffects(path=subject.predictor.path, features=features, rows=len(rows))


class _Node(NamedTuple):
    """Some of the sampled rows, with the conditions that they meet."""

    clauses: list[Clause]
    is_inside: np.ndarray


class _Curves:
    """The sampled rows' ICE curves along one feature. `scores` is [point, row, output]."""

    def __init__(
        self,
        subject: ModelUnderAudit,
        rows: Rows,
        column: int,
        grid: Grid,
        scores: np.ndarray,
        scale: LinkScale,
    ) -> None:
        self._subject = subject
        self._rows = rows
        self._column = column
        self._grid = grid
        self._predictions = scale.predictions(scores)
        centred = scores - np.average(scores, axis=0, weights=grid.shares)
        # Each row's curves become one vector, whose squared length is their variance over the grid.
        weighted = centred * np.sqrt(grid.shares)[:, None, None]
        self._vectors = weighted.swapaxes(0, 1).reshape(len(rows), -1)

    def regions(self, finder: SplitFinder, is_choosing: np.ndarray) -> FeatureRegions | None:
        """Return the regions, or None if no split is confirmed or they explain too little."""
        root = _Node([], np.ones(len(self._rows), bool))
        whole = self._disagreement([root], is_choosing)
        if whole <= _ROUNDING_ERROR * (self._rows.weights @ self._vectors**2).sum():
            return None

        def divided(node: _Node) -> list[_Node]:
            """Return the two sides of a node's best split if that is confirmed, or the node."""
            sides = finder.best(self._vectors, node.is_inside & is_choosing, self._column)
            children = [
                _Node([*node.clauses, side], node.is_inside & self._meets(side, self._rows))
                for side in sides
            ]
            if not children or not all(
                (child.is_inside & ~is_choosing).any() for child in children
            ):
                return [node]
            before = self._disagreement([node], is_choosing)
            gain = before - self._disagreement(children, is_choosing)
            is_confirmed = gain > max(_LEAST_GAIN_IN_NODE * before, _LEAST_GAIN_OVERALL * whole)
            return children if is_confirmed else [node]

        first_sides = divided(root)
        if len(first_sides) == 1:
            return None
        leaves = [leaf for side in first_sides for leaf in divided(side)]
        explained = 1 - self._disagreement(leaves, is_choosing) / whole
        if explained < _LEAST_EXPLAINED:
            return None
        return FeatureRegions(
            regions=[self._region(leaf) for leaf in leaves],
            explained=explained,
            halves=[self._region(side) for side in first_sides],
            explained_by_halves=1 - self._disagreement(first_sides, is_choosing) / whole,
        )

    def _disagreement(self, nodes: list[_Node], is_choosing: np.ndarray) -> float:
        """Return how far the confirming rows' curves lie from their nodes' mean choosing curves."""
        weights = self._rows.weights
        total = 0.0
        for node in nodes:
            choosing = weights * (node.is_inside & is_choosing)
            mean = choosing @ self._vectors / (choosing.sum() or 1)
            is_confirming = node.is_inside & ~is_choosing
            deviations = self._vectors[is_confirming] - mean
            total += weights[is_confirming] @ np.einsum("rp,rp->r", deviations, deviations)
        return total

    def _meets(self, clause: Clause, rows: Rows) -> np.ndarray:
        data = self._subject.data
        values = rows.X[:, data.names.index(clause.feature)]
        return clauses.holds(clause, data.features[clause.feature], values)

    def _region(self, node: _Node) -> Region:
        """Return a node's rows with their mean curve, over the values that those rows have."""
        weights = self._rows.weights * node.is_inside
        curve = weights @ self._predictions / weights.sum()
        inside = node.is_inside
        own = Distribution.of(self._rows.X[inside, self._column], weights[inside])
        is_kept = _is_within(self._grid, own)
        points = self._grid.points[is_kept]
        grid = grids.over(self._grid.feature, points[~np.isnan(points)], own)
        curve = curve[is_kept]
        test = self._subject.test
        is_in_test = np.all([self._meets(clause, test) for clause in node.clauses], axis=0)
        conditions = without_repeats(node.clauses, self._subject.data)
        return Region(
            features=list(dict.fromkeys(clause.feature for clause in conditions)),
            text=" and ".join(clause.text for clause in conditions),
            clauses=conditions,
            rows=is_in_test.sum(),
            values=grid.values,
            mean=curve,
            mass=grid.shares,
            shapes=grid.shapes(curve, self._subject.spread),
        )


def _is_within(grid: Grid, own: Distribution) -> np.ndarray:
    """Return which points of a grid some rows' values cover. If that is too few, all do."""
    points = grid.points
    if grid.feature.has_levels or not len(own.values):
        is_covered = np.isin(points, own.values)
    else:
        # The points next to the range's ends are kept, so that the curve reaches both ends.
        low, high = own.quantiles(_OWN_RANGE)
        first = points[points <= low].max(initial=-np.inf)
        last = points[points >= high].min(initial=np.inf)
        is_covered = (first <= points) & (points <= last)
    if is_covered.sum() < 2:
        is_covered = ~np.isnan(points)
    return is_covered | (np.isnan(points) & (own.missing > 0))

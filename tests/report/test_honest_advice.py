"""Suggested changes and shaded regions must not mislead the person who reads them."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import fitted, known, rows_of, schema_of
from xaudit.analysis.schema.config import Picking
from xaudit.explainers.counterfactuals import robust, search
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.tree import figures as tree_figures
from xaudit.explainers.tree.describe import view_of_model
from xaudit.explainers.tree.partition import partition


def test_a_change_that_leans_on_a_narrow_dip_is_not_suggested():
    def risk(X):
        x = X[:, 0]
        return np.select([x > 80, abs(x - 30) < 1.5], [0.1, 0.45], default=0.9)

    X = np.arange(101.0)[:, None]
    picking = Picking(positions=[20], worst_errors=0, nearest_threshold=0, most_typical=0)
    subject = known(risk, X, schema=schema_of(1, "ab"), threshold=0.5, picking=picking)
    options = robust.find_changes(subject, CounterfactualSettings(), 1)[20]
    assert options
    assert all(option.changes["x0"] > 80 for option in options)


def test_rounding_moves_a_suggested_value_by_a_tenth_at_most():
    X = np.random.default_rng(0).integers(0, 20_000, (4000, 1)).astype(float)
    X[3] = 400  # This row is explained by default.
    rows = rows_of(X, X[:, 0] > 195)
    subject = fitted(schema_of(1, "ab"), rows, rows, "tree")
    counterfactual = search.explain(subject, CounterfactualSettings(min_step=0)).items[0]
    assert counterfactual.rounded["x0"] == pytest.approx(counterfactual.changes["x0"], rel=0.1)


def test_a_region_is_shaded_as_its_rows_are_and_as_the_legend_says():
    X = np.random.default_rng(0).integers(0, 2, (4000, 3)).astype(float)
    X[:, 2] = np.arange(4000) % 5 < 2
    # In the larger branch of x2 the risk falls with x0, but on the whole it rises.
    rows = rows_of(X, np.where(X[:, 2], 0.4 + 0.6 * X[:, 0], 0.1 - 0.05 * X[:, 0]))
    subject = fitted(schema_of(3), rows, rows, "tree")
    view = view_of_model(subject)
    plane = partition(view, set(view.splits), {"x0": 2, "x1": 1, "x2": 0}, 0)
    mean_risks = [rows.y[X[:, 0] == (cell.x[0] >= 0.5)].mean() for cell in plane.cells]
    assert [cell.tone for cell in plane.cells] == pytest.approx(mean_risks, abs=0.02)

    page = SimpleNamespace(data=subject.data, quantity=str)
    tree = SimpleNamespace(tone_range=(0, 1))
    (key,) = tree_figures.legend(page)
    assert tree_figures.tone_colours(page, tree, [0, 1]) == [key.colours[0], key.colours[-1]]

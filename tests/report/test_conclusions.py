"""The sentences that pages open with, and pictures that must not mislead."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import xaudit
from tests.helpers import (
    NO_EXPLAINER,
    cli,
    config_file,
    fitted,
    mixed,
    read_json,
    rows_of,
    schema_of,
)
from xaudit.analysis.display.blocks import Figure, walk
from xaudit.analysis.display.chart import Line
from xaudit.analysis.display.colours import BLUE
from xaudit.commands.shared.stored_site import site_of
from xaudit.core import wording
from xaudit.explainers.counterfactuals import search
from xaudit.explainers.counterfactuals.records import CounterfactualSettings
from xaudit.explainers.effects import section as effects
from xaudit.explainers.tree import section as tree_section
from xaudit.explainers.tree.describe import view_of_model
from xaudit.explainers.tree.partition import partition
from xaudit.report.pages import glossary
from xaudit.runs.folder import RunFolder


def plain(path):
    return re.sub("<[^>]*>", "", path.read_text())


def test_digits_show_the_difference_and_no_more():
    assert wording.from_to(0.3612, 0.3581, 2) == "from 0.361 to 0.358"
    assert wording.from_to(0.5, 0.5, 2) == "from 0.50 to 0.50"
    assert (wording.exact(20.310000000000002), wording.exact(1 / 3)) == ("20.31", repr(1 / 3))
    assert "explains nothing" in wording.fit(-55.6)


def test_a_term_is_linked_and_the_rest_stays_text():
    linked = glossary.linked("<b>Gini</b> and Gini, not Ginis")
    assert linked.count("<a ") == 1 and linked.startswith("&lt;b&gt;<a ")


def test_the_index_says_which_model_to_take(credit):
    assert re.search(
        "Take “tree”, which has warnings on .*“logistic”, fails on fairness",
        plain(credit.folder / "index.html"),
    )
    assert (
        'href="boosted.html#findings"><span class="badge fail"'
        in (credit.folder / "index.html").read_text()
    )


@pytest.mark.parametrize(
    ("model", "word"),
    [({"type": "tree"}, "Worse"), ({"type": "linear", "params": {"C": 0.3}}, "Within noise")],
)
def test_a_comparison_opens_with_its_paired_verdict(tmp_path, model, word):
    frame, runs = mixed(rows=2000), []
    for name, spec in (("a", {"type": "linear"}), ("b", model)):
        config = config_file(tmp_path, frame, models={"m": spec})
        runs.append(xaudit.run(config, out=tmp_path / name, only=NO_EXPLAINER).folder)
    assert f"  {word}: ROC AUC went from" in cli("compare", *runs, "--out", tmp_path / "c").stdout
    moved = read_json(tmp_path / "c/comparison.json")["models"]["m"]["metrics"]["roc_auc"]
    old, new = (np.load(run / "models/m.test.npz") for run in runs)
    generator = np.random.default_rng(0)
    gaps = [
        np.subtract(*(roc_auc_score(own["y"][at], own["predictions"][at, 0]) for own in (new, old)))
        for at in generator.integers(len(new["y"]), size=(300, len(new["y"])))
    ]
    seen = moved["difference"]
    assert seen["value"] == pytest.approx(moved["after"]["value"] - moved["before"]["value"])
    assert seen["high"] - seen["low"] == pytest.approx(2 * 1.96 * np.std(gaps), rel=0.25)


def test_a_single_trees_curve_steps_at_its_own_cuts(credit):
    page = site_of(RunFolder(credit.folder)).page("tree")
    chart = next(
        chart
        for block in walk(list(effects.blocks(page)))
        if isinstance(block, Figure)
        for chart in block.charts
        if chart.alt == "Partial dependence and ALE for Seniority"
    )
    line = next(mark for mark in chart.marks if isinstance(mark, Line) and mark.colour == BLUE)
    x, y = line.x[:-1], line.y[:-1]
    moving = np.abs(np.diff(y)) > 1e-12
    assert moving.any() and not np.diff(x)[moving].any()
    assert set(x[1:][moving]) <= set(page.explanations.tree.tree.cuts["Seniority"])


def test_a_declined_case_gives_every_constraint(credit):
    page = plain(credit.reports["boosted"])
    assert "Records, Marital and Age may not change; Seniority may only increase" in page
    assert (
        "0.02 beyond the threshold of 0.5" in page and "The SHAP chart can rank otherwise" in page
    )


def test_rounding_moves_a_value_by_a_tenth_at_most():
    X = np.random.default_rng(0).integers(0, 20_000, (4000, 1)).astype(float)
    X[3] = 400
    rows = rows_of(X, X[:, 0] > 195)
    (item, *_) = search.explain(
        fitted(schema_of(1, "ab"), rows, rows, "tree"), CounterfactualSettings()
    ).items
    assert item.rounded["x0"] == pytest.approx(item.changes["x0"], rel=0.1)


def test_a_region_is_shaded_as_its_rows_are_and_as_the_legend_says():
    """The larger branch of x2 falls with x0, but on the whole the risk rises."""
    X = np.random.default_rng(0).integers(0, 2, (4000, 3)).astype(float)
    X[:, 2] = np.arange(4000) % 5 < 2
    rows = rows_of(X, np.where(X[:, 2], 0.4 + 0.6 * X[:, 0], 0.1 - 0.05 * X[:, 0]))
    subject = fitted(schema_of(3), rows, rows, "tree")
    view = view_of_model(subject)
    plane = partition(view, set(view.splits), {"x0": 2, "x1": 1, "x2": 0}, 0)
    cells = sorted(plane.cells, key=lambda cell: cell.x)
    assert [cell.tone for cell in cells] == pytest.approx(
        [rows.y[X[:, 0] == (cell.x[0] >= 0.5)].mean() for cell in cells], abs=0.02
    )
    page, tree = (
        SimpleNamespace(data=subject.data, quantity=str),
        SimpleNamespace(tone_range=(0, 1)),
    )
    (key,) = tree_section._keys(page, tree)
    assert tree_section._colours(page, tree, [0, 1]) == [key.colours[0], key.colours[-1]]

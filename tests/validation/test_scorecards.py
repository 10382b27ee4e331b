"""A scorecard's scaling, its sign, its grades and its table of bins."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xaudit
from tests.helpers import ROOT, compute, saved
from xaudit.analysis.display.blocks import Figure, walk
from xaudit.commands.shared.stored_site import site_of
from xaudit.explainers.tables.scorecard import ScorecardTable
from xaudit.report.pages import model_report
from xaudit.runs.folder import RunFolder

CARD = (
    'feature,bin,points\nbase,,600\na,"[-inf,-1)",40\na,"[-1,0)",20\na,"[0,1)",0\na,"[1,inf)",-30\n'
    "b,x,10\nb,y,-10\n"
)
SCALING = {"points": 600, "odds": 2, "double": 20}


def applicants(rows=1500):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"a": generator.normal(size=rows).round(2)})
    frame["b"] = generator.choice(["x", "y"], rows)
    points = 600 + np.array([40, 20, 0, -30])[np.digitize(frame.a, [-1, 0, 1])]
    points += np.where(frame.b == "x", 10, -10)
    chance_of_bad = 1 / (1 + 2 * 2 ** ((points - 600) / 20))
    frame["y"] = np.where(generator.random(rows) < chance_of_bad, "bad", "good")
    return frame, points, chance_of_bad


def audited(tmp_path, model, frame=None, **config):
    card = {"scorecard": saved(CARD, tmp_path, "card.csv")} | model
    config = {"split": {"test": 1}, "models": {"m": card}} | config
    return compute(applicants()[0] if frame is None else frame, ["shap"], **config).models["m"]


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_scaling_gives_probabilities_and_keeps_the_cut_off_and_grades(positive, tmp_path):
    frame, points, chance_of_bad = applicants()
    model = {"scaling": SCALING, "threshold": 610, "classes": ["bad", "good"]}
    results = audited(tmp_path, model, data={"positive": positive}, grades=[590, 610])
    by_grade = [points < 590, points == 590, points >= 610]
    if positive == "bad":
        by_grade.reverse()
    chance = chance_of_bad if positive == "bad" else 1 - chance_of_bad
    assert [grade.rows for grade in results.grades] == [rows.sum() for rows in by_grade]
    assert_allclose([g.predicted for g in results.grades], [chance[r].mean() for r in by_grade])
    is_right = (points >= 610) == (frame.y == "good")
    assert results.metrics["accuracy"].value == pytest.approx(is_right.mean())
    assert "log_loss" in results.metrics


def test_a_scaled_scorecard_is_refused_if_its_points_run_the_other_way(tmp_path):
    with pytest.raises(xaudit.ConfigError, match=r"classes: \[bad, good\]"):
        audited(tmp_path, {"scaling": SCALING}, data={"positive": "good"})


@pytest.mark.parametrize(("error", "status"), [(0, "pass"), (1, "fail")])
def test_production_may_log_a_scaled_scorecards_points(error, status, tmp_path):
    frame, points, _ = applicants()
    results = audited(tmp_path, {"scaling": SCALING, "logged": "p"}, frame.assign(p=points + error))
    assert [f.status for f in results.findings if f.check == "parity"] == [status]


def test_grades_for_probabilities_are_not_applied_to_points(tmp_path):
    model = {"threshold": 610, "classes": ["bad", "good"]}
    assert audited(tmp_path, model, grades=[0.1, 0.3]).grading.ignores_configured
    _, points, _ = applicants()
    in_points = audited(tmp_path, model, grades=[610]).grades
    assert [grade.rows for grade in in_points] == [(points >= 610).sum(), (points < 610).sum()]


def test_points_keep_their_sign_in_every_text_and_chart(tmp_path):
    card = {"scorecard": saved(CARD, tmp_path, "card.csv"), "classes": ["bad", "good"]}
    config = {
        "data": {"target": "y"},
        "adverse": "bad",
        "models": {"m": card | {"threshold": 610}},
        "stress": {"up": {"a": "+1"}},
    }
    run = xaudit.run(config, data=applicants()[0], out=tmp_path / "run")
    text = html.unescape(re.sub(r"<[^>]*>", " ", run.reports["m"].read_text()))
    assert re.findall(r".{40}(?<![\w-])[-−][56]\d\d\b.{20}", text) == []
    assert "“bad” below a score of 610" in text
    assert re.search(r"The average score is about 64\d where .*?, falls to 57\d at", text)
    page = site_of(RunFolder(run.folder)).page("m")
    for figure in walk(model_report.sections(page)):
        for chart in figure.charts if isinstance(figure, Figure) else ():
            ends = [*(chart.x.limits or ()), *(chart.y.limits or ())]
            assert min(ends, default=0) > -300, chart.alt


def test_the_bins_figures_equal_optbinnings():
    """The expected figures are those of optbinning 1.0.0's `BinningTable` for the same rows."""
    card = {"scorecard": ROOT / "configs/data/points.csv", "classes": ["bad", "good"]}
    results = compute(
        ROOT / "configs/data/applications.csv",
        ["shap"],
        data={"target": "Status"},
        split={"method": "time", "column": "Applied", "test": 0.5},
        models={"m": card | {"threshold": 545}},
    )
    income = results.models["m"].scorecard["Income"]
    evidence = [-0.85868525, -0.28794587, 0.39875259, 0.69252316, -1.0264787]
    assert_allclose([entry.weight_of_evidence for entry in income.bins], evidence, atol=1e-8)
    assert income.information_value == pytest.approx(0.3867785085384844)

    loans = pd.read_csv(ROOT / "configs/data/applications.csv")
    bins = pd.cut(loans.Income, [-np.inf, 70, 100, 150, np.inf], right=False).cat.codes
    shares = pd.crosstab(
        bins, loans.Applied >= results.data.parts["test"].first, normalize="columns"
    )
    stability = ((shares[True] - shares[False]) * np.log(shares[True] / shares[False])).sum()
    assert income.stability == pytest.approx(stability)


def test_only_points_that_contradict_the_outcomes_are_marked(tmp_path):
    frame, *_ = applicants()
    frame["b"] = frame.b.map({"x": "y", "y": "x"})
    table = audited(tmp_path, {"scaling": SCALING}, frame).find(ScorecardTable)
    bins = [entry for feature in table.features.values() for entry in feature.bins]
    assert [entry.bin for entry in bins if entry.is_reversed] == ["x"]

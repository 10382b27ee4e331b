"""Where the external test is small, refits on folds lend the checks the other rows."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier

from tests.checks.worlds import audit, clean, counted, finding, results
from tests.helpers import NO_EXPLAINER, saved
from xaudit.commands.run import opening, reading
from xaudit.core.config.source import Source
from xaudit.core.engine.scheduler import Engine
from xaudit.models import refits
from xaudit.models.settings import Shaping

NUMBERS = ["a", "b", "c"]


def workspace(frame, folder, split=None):
    config = {"data": {"path": saved(frame, folder), "target": "y"}, "split": split or {}}
    inputs = opening.open_inputs(Source.open(config), Engine(), NO_EXPLAINER)
    return reading.read(inputs, Engine())[0]


def test_each_row_is_predicted_by_a_fit_that_has_seen_neither_it_nor_the_test(tmp_path):
    space = workspace(clean(rows=600)[[*NUMBERS, "y"]], tmp_path)
    recipe = refits.Recipe("tree", {"max_depth": 2}, None, Shaping())
    record, arrays = refits.predict_by_folds(space, recipe)
    rows = space.background
    assert sorted(arrays["positions"]) == list(range(480)) and record.folds == 5
    assert set(rows.lines).isdisjoint(space.rows.of("test").lines)
    expected = np.empty(len(rows))
    for fold in refits.folds_of(space):
        assert not (fold.fitting & fold.scoring).any()
        tree = DecisionTreeClassifier(max_depth=2).fit(rows.X[fold.fitting], rows.y[fold.fitting])
        expected[fold.scoring] = tree.predict_proba(rows.X[fold.scoring])[:, 1]
    assert arrays["predictions"][:, 0] == pytest.approx(expected[arrays["positions"]])


def test_the_folds_keep_groups_together(tmp_path):
    frame = clean(rows=900).assign(customer=lambda rows: rows.index // 3)
    space = workspace(frame, tmp_path, {"method": "group", "column": "customer"})
    customers = frame.customer.to_numpy()[space.background.lines - 2]
    folds = refits.folds_of(space)
    assert len(folds) == 5
    for fold in folds:
        assert set(customers[fold.fitting]).isdisjoint(customers[fold.scoring])


def test_the_folds_of_a_split_by_time_learn_only_from_earlier_rows(tmp_path):
    frame = clean(rows=900).assign(day=pd.date_range("2020-01-01", periods=900))
    space = workspace(frame, tmp_path, {"method": "time", "column": "day"})
    lines = space.background.lines
    folds = refits.folds_of(space)
    assert folds and all(lines[fold.fitting].max() < lines[fold.scoring].min() for fold in folds)


def test_the_headline_metrics_stay_on_the_test_alone():
    run = results(clean(rows=1000))
    model = run.models["m"]
    assert sum(map(sum, model.performance.confusion)) == run.data.parts["test"].rows == 200
    assert finding(model, "baseline.naive").on_all_rows


@pytest.mark.parametrize("seed", range(4))
def test_a_group_that_is_approved_far_less_often_is_found_in_a_small_table(seed):
    frame = clean(seed, rows=600)
    frame["a"] += 1.2 * (frame.sex == "f")
    frame["y"] = (np.random.default_rng(seed).random(600) < expit(1.5 * frame.a - 1)).astype(int)
    disparity = finding(audit(frame, seed=seed), "fairness.selection:sex")
    assert disparity.counts and disparity.on_all_rows


@pytest.mark.parametrize("seed", range(4))
def test_a_segment_that_is_far_from_its_predictions_is_found_in_a_small_table(seed):
    frame = clean(seed, rows=2000)
    frame.loc[(frame.shop == "p") & (frame.c > 0), "y"] = 0
    raised = counted(audit(frame, seed=seed))
    assert any(name.startswith("weak_segment") for name in raised)


def test_a_large_test_needs_no_refits():
    model = audit(clean(rows=21_000))
    assert not any(candidate.on_all_rows for candidate in model.findings)


def test_a_loaded_model_is_not_judged_on_the_outcomes_that_it_has_learnt(tmp_path):
    frame = clean(rows=1000)
    tree = DecisionTreeClassifier().fit(frame[NUMBERS][:800], frame.y[:800])
    joblib.dump(tree, tmp_path / "tree.joblib")
    models = {"m": {"path": tmp_path / "tree.joblib", "trained_on_data": True}}
    model = audit(frame[:800], frame[800:], models=models)
    assert not any(candidate.on_all_rows for candidate in model.findings)

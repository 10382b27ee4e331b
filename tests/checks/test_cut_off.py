"""Thresholds, what they do and swap sets, against exhaustive search."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.checks.worlds import F, audit, clean, counted, finding, results
from tests.explainers.test_ranking_and_grades import BINARY, drawn
from tests.helpers import known, schema_of
from xaudit.checks.threshold.measure import measure
from xaudit.data.records import Feature
from xaudit.explainers.tables import swaps
from xaudit.metrics.thresholds import Costs, ThresholdRule, best_threshold

PRICES = {"false_positive": 1, "false_negative": 5}
COSTS = Costs(**PRICES)


def cost(y, flagged, weights):
    return np.average(np.where(y == 1, 5 * ~flagged, flagged), weights=weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_best_cut_is_that_of_an_exhaustive_search(seed, weighted):
    scores, y, weights = drawn(seed, weighted)
    every = [scores >= cut for cut in [*np.unique(scores), np.inf]]
    cheapest = scores >= best_threshold(ThresholdRule(costs=COSTS), y, scores, weights)
    assert cost(y, cheapest, weights) == pytest.approx(min(cost(y, f, weights) for f in every))
    shares = [np.average(flagged, weights=weights) for flagged in every]
    budgeted = scores >= best_threshold(ThresholdRule(rate=0.2), y, scores, weights)
    assert np.average(budgeted, weights=weights) == max(s for s in shares if s <= 0.2)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_table_of_thresholds(weighted):
    scores, y, weights = drawn(1, weighted)
    group = np.arange(len(y)) % 2
    features = [BINARY.columns[0], Feature(name="g", kind="categorical", levels=["p", "q"])]
    schema = schema_of(features, BINARY.classes)
    subject = known(lambda X: X[:, :1], np.c_[scores, group], y, weights, schema, threshold=0.3)
    found = measure(subject, COSTS, ["g"], {})
    assert found.own.threshold == 0.3 and len(found.cuts) > 15

    def mean(values, among):
        return np.average(values[among], weights=weights[among]) if among.any() else np.nan

    for at, cut in enumerate(found.cuts):
        flagged = scores >= cut.threshold
        by_hand = mean(flagged, y >= 0), mean(y, flagged), mean(flagged, y == 1), mean(y, ~flagged)
        assert (cut.flagged, cut.precision, cut.recall, cut.rest) == pytest.approx(
            by_hand, nan_ok=True
        )
        assert cut.cost == pytest.approx(cost(y, flagged, weights))
        assert found.by_group["g"]["q"][at] == pytest.approx(mean(flagged, group == 1))


@pytest.mark.parametrize("seed", range(3))
def test_costs_of_1_and_5_give_a_sixth_and_nearly_the_least_cost(seed):
    model = audit(clean(seed, 8000), threshold={"costs": PRICES})
    assert model.threshold == pytest.approx(1 / 6, abs=0.02)
    assert model.metrics["cost"].low < min(cut.cost for cut in model.cut_offs.cuts)
    assert finding(model, "threshold.cost").status == "pass"


def test_costs_follow_a_model_whose_probabilities_are_off():
    skewed = {"m": {"type": "linear", "params": {"class_weight": {"0": 1, "1": 5}}}}
    model = audit(clean(0, 20_000), models=skewed, threshold={"costs": PRICES})
    assert model.threshold == pytest.approx(0.5, abs=0.1)
    assert finding(model, "threshold.cost").status == "pass"


def test_a_threshold_that_costs_clearly_more_is_found():
    model = audit(
        F, models={"m": {"type": "linear", "threshold": 0.5}}, threshold={"costs": PRICES}
    )
    assert counted(model) == {"threshold.cost": "warn"}
    least = min(cut.cost for cut in model.cut_offs.cuts)
    saving = finding(model, "threshold.cost")
    assert saving.low < 1 - least / model.metrics["cost"].value < saving.high


def test_each_model_has_its_own_rule_and_the_test_does_not_pick():
    models = {"m": {"type": "linear"}, "alerts": {"type": "linear", "threshold": {"rate": 0.1}}}
    test = clean(9, 2000)
    found = results(F, test, models=models, threshold={"costs": PRICES}).models
    assert found["alerts"].cut_offs.flagged.value == pytest.approx(0.1, abs=0.025)
    other = results(F, test.assign(a=test.a + 1, y=1 - test.y), models=models,
                    threshold={"costs": PRICES}).models  # fmt: skip
    assert [one.threshold for one in found.values()] == [one.threshold for one in other.values()]


def test_a_threshold_that_flags_nobody_counts_once_it_is_stated():
    rare = F.assign(y=1 * (np.random.default_rng(0).random(len(F)) < expit(0.8 * F.a - 3)))
    seen = finding(audit(rare), "threshold.one_sided")
    assert (seen.status, seen.advisory) == ("warn", True) and "for 0 of" in seen.summary
    assert counted(audit(rare, threshold=0.6))["threshold.one_sided"] == "warn"
    assert "threshold.one_sided" not in counted(audit(rare, threshold={"rate": 0.002}))
    assert "threshold.one_sided" in counted(audit(F, threshold=0.02))


@pytest.mark.parametrize("weighted", [False, True])
def test_swap_sets(weighted):
    _, y, weights = drawn(1, weighted)
    theirs, ours = np.random.default_rng(0).random((2, len(y)))
    incumbent = SimpleNamespace(threshold=0.7, fitted=SimpleNamespace(predictions=theirs[:, None]))
    found = swaps.measure(known(lambda X: X, ours[:, None], y, weights, BINARY), "live", incumbent)
    frame = pd.DataFrame({"y": y, "w": weights, "old": theirs >= 0.7}).iloc[np.argsort(-ours)]
    taken = np.abs(frame.w.cumsum() - frame.w[frame.old].sum()).argmin() + 1
    new = np.arange(len(frame)) < taken
    for side, own in (
        (found.only_this, new & ~frame.old),
        (found.only_incumbent, ~new & frame.old),
    ):
        assert (side.rows, side.events) == (own.sum(), frame.y[own].sum())
        assert side.observed.value == pytest.approx(np.average(frame.y[own], weights=frame.w[own]))
    assert weighted or found.only_this.rows == found.only_incumbent.rows


def test_a_column_of_scores_is_the_incumbent_and_takes_a_rate():
    models = {"m": {"type": "linear"}, "live": {"scores": "points", "threshold": {"rate": 0.25}}}
    found = results(F.assign(points=600 + 40 * F.a), models=models).models
    assert found["live"].threshold == pytest.approx(600 + 40 * 0.674, abs=3)
    assert found["live"].swaps is None and found["m"].swaps.against == "live"
    assert (
        found["m"].swaps.only_this.observed.value > found["m"].swaps.only_incumbent.observed.value
    )
    assert all(np.isnan(grade.p_value) for grade in found["live"].grades)

"""Thresholds, what they do, and swap sets, against exhaustive search and sums by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.checks.worlds import LATER, F, audit, clean, counted, finding, results
from tests.helpers import known, schema_of
from xaudit.checks.threshold.measure import measure_cut_offs
from xaudit.data.records import Feature
from xaudit.explainers.tables import swaps
from xaudit.metrics.thresholds import Costs, ThresholdRule, best_threshold

BINARY = schema_of(1, ["good", "bad"])
PRICES = {"false_positive": 1, "false_negative": 5}
COSTS = Costs(**PRICES)
BY_COSTS = {"costs": PRICES}


def scored_rows(seed, weighted, rows=900):
    """Return scores with ties, labels and weights. With an even seed, the scores point wrongly."""
    generator = np.random.default_rng(seed)
    scores = expit(generator.normal(-1, 1, rows)).round(2)
    risk = scores if seed % 2 else 1 - scores
    y = (generator.random(rows) < risk).astype(float)
    weights = generator.integers(1, 4 if weighted else 2, rows)
    return scores, y, weights


def mean_cost(y, flagged, weights):
    """Return the mean cost of these decisions at `PRICES`."""
    return np.average(np.where(y == 1, 5 * ~flagged, flagged), weights=weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_best_threshold_is_that_of_an_exhaustive_search(seed, weighted):
    scores, y, weights = scored_rows(seed, weighted)
    all_decisions = [scores >= threshold for threshold in [*np.unique(scores), np.inf]]

    cheapest = scores >= best_threshold(ThresholdRule(costs=COSTS), y, scores, weights)
    least_cost = min(mean_cost(y, flagged, weights) for flagged in all_decisions)
    assert mean_cost(y, cheapest, weights) == pytest.approx(least_cost)

    budgeted = scores >= best_threshold(ThresholdRule(rate=0.2), y, scores, weights)
    shares = [np.average(flagged, weights=weights) for flagged in all_decisions]
    assert np.average(budgeted, weights=weights) == max(share for share in shares if share <= 0.2)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_table_of_thresholds(weighted):
    scores, y, weights = scored_rows(1, weighted)
    group = np.arange(len(y)) % 2
    features = [BINARY.columns[0], Feature(name="g", kind="categorical", levels=["p", "q"])]
    schema = schema_of(features, BINARY.classes)
    subject = known(lambda X: X[:, :1], np.c_[scores, group], y, weights, schema, threshold=0.3)
    cut_offs = measure_cut_offs(subject, COSTS, protected=["g"], bands={})
    assert cut_offs.in_use.threshold == 0.3
    assert len(cut_offs.cuts) > 15

    def mean(values, among):
        """Return what equals the weighted mean over some rows, which is NaN over none."""
        expected = np.average(values[among], weights=weights[among]) if among.any() else np.nan
        return pytest.approx(expected, nan_ok=True)

    for position, cut in enumerate(cut_offs.cuts):
        flagged = scores >= cut.threshold
        assert cut.flagged == mean(flagged, among=y >= 0)
        assert cut.precision == mean(y, among=flagged)
        assert cut.recall == mean(flagged, among=y == 1)
        assert cut.rest == mean(y, among=~flagged)
        assert cut.cost == pytest.approx(mean_cost(y, flagged, weights))
        assert cut_offs.by_group["g"]["q"][position] == mean(flagged, among=group == 1)


@pytest.mark.parametrize("weighted", [False, True])
def test_swap_sets_are_the_rows_that_only_one_model_flags_at_the_same_rate(weighted):
    _, y, weights = scored_rows(1, weighted)
    incumbents_scores, scores = np.random.default_rng(0).random((2, len(y)))
    incumbents_fit = SimpleNamespace(predictions=incumbents_scores[:, None])
    incumbent = SimpleNamespace(threshold=0.7, fitted=incumbents_fit)
    subject = known(lambda X: X, scores[:, None], y, weights, BINARY)
    swapped = swaps.measure(subject, "live", incumbent)

    frame = pd.DataFrame({"y": y, "weight": weights, "old": incumbents_scores >= 0.7})
    frame = frame.iloc[np.argsort(-scores)]
    flagged_rows = np.abs(frame.weight.cumsum() - frame.weight[frame.old].sum()).argmin() + 1
    frame["new"] = np.arange(len(frame)) < flagged_rows
    for swap_set, rows in (
        (swapped.only_this, frame[frame.new & ~frame.old]),
        (swapped.only_incumbent, frame[frame.old & ~frame.new]),
    ):
        assert (swap_set.rows, swap_set.events) == (len(rows), rows.y.sum())
        assert swap_set.observed.value == pytest.approx(np.average(rows.y, weights=rows.weight))
    if not weighted:
        assert swapped.only_this.rows == swapped.only_incumbent.rows


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_costs_of_1_and_5_give_a_sixth_and_nearly_the_least_cost(seed):
    model = audit(clean(seed, 8000), threshold=BY_COSTS)
    assert model.threshold == pytest.approx(1 / 6, abs=0.02)
    assert model.metrics["cost"].low < min(cut.cost for cut in model.cut_offs.cuts)
    assert finding(model, "threshold.cost").status == "pass"


@pytest.mark.slow
def test_costs_follow_a_model_whose_probabilities_are_off():
    skewed = {"m": {"type": "linear", "params": {"class_weight": {"0": 1, "1": 5}}}}
    model = audit(clean(0, 20_000), models=skewed, threshold=BY_COSTS)
    assert model.threshold == pytest.approx(0.5, abs=0.1)
    assert finding(model, "threshold.cost").status == "pass"


@pytest.mark.slow
def test_a_threshold_that_costs_clearly_more_is_found():
    model = audit(F, models={"m": {"type": "linear", "threshold": 0.5}}, threshold=BY_COSTS)
    assert counted(model) == {"threshold.cost": "warn"}
    least_cost = min(cut.cost for cut in model.cut_offs.cuts)
    saving = finding(model, "threshold.cost")
    assert saving.low < 1 - least_cost / model.metrics["cost"].value < saving.high


@pytest.mark.slow
def test_each_model_has_its_own_rule_and_the_test_does_not_pick():
    models = {"m": {"type": "linear"}, "alerts": {"type": "linear", "threshold": {"rate": 0.1}}}
    usual = results(F, LATER, models=models, threshold=BY_COSTS).models
    assert usual["alerts"].cut_offs.flagged.value == pytest.approx(0.1, abs=0.025)
    another_test = LATER.assign(a=LATER.a + 1, y=1 - LATER.y)
    changed = results(F, another_test, models=models, threshold=BY_COSTS).models
    for name in models:
        assert changed[name].threshold == usual[name].threshold


@pytest.mark.slow
def test_a_threshold_that_flags_nobody_counts_once_it_is_stated():
    is_event = np.random.default_rng(0).random(len(F)) < expit(0.8 * F.a - 3)
    rare = F.assign(y=is_event.astype(int))
    by_default = finding(audit(rare), "threshold.one_sided")
    assert (by_default.status, by_default.advisory) == ("warn", True)
    assert "for 0 of" in by_default.summary
    assert counted(audit(rare, threshold=0.6))["threshold.one_sided"] == "warn"
    assert "threshold.one_sided" not in counted(audit(rare, threshold={"rate": 0.002}))
    assert "threshold.one_sided" in counted(audit(F, threshold=0.02))


@pytest.mark.slow
def test_a_column_of_scores_is_the_incumbent_and_takes_a_rate():
    models = {"m": {"type": "linear"}, "live": {"scores": "points", "threshold": {"rate": 0.25}}}
    audited = results(F.assign(points=600 + 40 * F.a), models=models).models
    live = audited["live"]
    assert live.threshold == pytest.approx(600 + 40 * 0.674, abs=3)  # the normal's upper quartile
    assert live.swaps is None
    assert all(np.isnan(grade.p_value) for grade in live.grades)
    swapped = audited["m"].swaps
    assert swapped.against == "live"
    assert swapped.only_this.observed.value > swapped.only_incumbent.observed.value

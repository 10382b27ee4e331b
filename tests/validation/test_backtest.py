"""The backtest's statistics, and how audits and monitoring store them by period."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xaudit
from tests.helpers import NO_EXPLAINER
from xaudit.metrics import backtesting

EDGES = [0.2, 0.5]


@pytest.mark.parametrize("rows", [3, 20, 150, 5000])
@pytest.mark.parametrize("rate", [0.0005, 0.01, 0.3, 0.9])
def test_a_calibrated_grade_shows_a_light_no_more_often_than_its_level(rows, rate):
    events = np.arange(rows + 1)
    lights = np.array([backtesting.traffic_light(rate, count / rows, rows) for count in events])
    chances = stats.binom.pmf(events, rows, rate)
    assert chances[lights == "red"].sum() <= 0.01 + 1e-12
    assert chances[lights != "green"].sum() <= 0.05 + 1e-12
    assert (lights == "red").tolist() == (stats.binom.sf(events - 1, rows, rate) <= 0.01).tolist()


def test_that_holds_where_the_rows_of_a_grade_have_different_rates():
    generator = np.random.default_rng(0)
    rates = generator.uniform(0.01, 0.3, 200)
    observed = (generator.random((5000, 200)) < rates).mean(axis=1)
    lights = [backtesting.traffic_light(rates.mean(), rate, 200) for rate in observed]
    assert 0 < lights.count("red") <= 50


def test_delongs_error_equals_a_count_over_all_pairs():
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=80)
    scores = (y + generator.normal(size=80)).round(1)  # Some scores tie.
    wins = (np.sign(scores[y == 1][:, None] - scores[y == 0]) + 1) / 2
    variance = sum(means.var(ddof=1) / len(means) for means in (wins.mean(0), wins.mean(1)))
    ours = backtesting.auc_with_error(y, scores, np.ones(80))
    assert ours == pytest.approx((wins.mean(), np.sqrt(variance)))


def test_concentration_and_bandwidths_as_worked_by_hand():
    assert backtesting.concentration_index(np.full(5, 0.2)) == pytest.approx(0)
    assert backtesting.concentration_index(np.array([0, 1, 0])) == pytest.approx(1)
    assert backtesting.concentration_index(np.array([0.5, 0.5, 0, 0])) == pytest.approx(0.5)
    counts = np.array([[5, 2, 1], [3, 6, 4], [1, 1, 9]])
    assert backtesting.upper_bandwidth(counts) == pytest.approx((2 + 2 + 4) / (2 * 3 + 1 * 4))
    assert backtesting.upper_bandwidth(counts[::-1, ::-1]) == pytest.approx(6 / (1 * 3 + 2 * 2))


def month(number, customers=400):
    generator = np.random.default_rng(number)
    chance = generator.uniform(0.02, 0.7, customers).round(3)
    columns = {"id": np.arange(customers), "day": f"2026-{number:02}-15", "p": chance}
    y = (generator.random(customers) < chance).astype(int)
    return pd.DataFrame(columns | {"x": generator.normal(size=customers), "y": y})


def assert_is_backtest_of(period, before, rows):
    grades = np.searchsorted(EDGES, rows.p)
    for stored, (_, members) in zip(period["grades"], rows.groupby(grades), strict=True):
        events = members.y.sum()
        assert (stored["rows"], stored["events"]) == (len(members), events)
        jeffreys = stats.beta.cdf(members.p.mean(), events + 0.5, len(members) - events + 0.5)
        assert stored["p_value"] == pytest.approx(jeffreys)
    moves = pd.crosstab(np.searchsorted(EDGES, before.p), grades)
    assert period["migration"]["counts"] == moves.to_numpy().tolist()


@pytest.mark.parametrize("audited_months", [[1], [1, 2]], ids=["ids of rows", "ids of customers"])
def test_audits_and_monitoring_backtest_each_period_and_follow_ids(audited_months, tmp_path):
    config = {
        "data": {"target": "y", "positive": "1", "id": "id", "date": "day"},
        "split": {"test": 1},
        "periods": {"every": "month"},
        "models": {"m": {"scores": "p"}},
        "grades": EDGES,
    }
    rows = pd.concat(map(month, audited_months))
    audit = xaudit.run(config, data=rows, out=tmp_path / "audit", only=NO_EXPLAINER)
    if len(audited_months) > 1:
        assert_is_backtest_of(audit.results["models"]["m"]["periods"][1], month(1), month(2))
    for number in (3, 4):
        shuffled = month(number).sample(frac=1, random_state=0)
        run = xaudit.monitor(audit.folder, data=shuffled, out=tmp_path / f"months/{number}")
    april = run.results["models"]["m"]["periods"][-1]
    assert_is_backtest_of(april, month(3), month(4))

    then = audit.results["models"]["m"]["metrics"]["roc_auc"]["value"]
    now, error = backtesting.auc_with_error(month(4).y.values, month(4).p.values, np.ones(400))
    assert april["ranking"]["p_value"] == pytest.approx(stats.norm.sf((then - now) / error))
    assert abs(april["ranking"]["p_value_of_both"] - 0.5) < abs(april["ranking"]["p_value"] - 0.5)
    assert "Traffic lights by period and grade" in run.reports["m"].read_text()

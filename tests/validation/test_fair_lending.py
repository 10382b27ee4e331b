"""The gaps between groups, before and after legitimate factors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import xaudit
from tests.helpers import NO_EXPLAINER, compute, rows_of, saved
from xaudit.checks.fairness import adjusting
from xaudit.data.records import Feature

DEBT = Feature(name="debt", kind="numeric")


def lending(seed, effect, noise, rows=1500):
    """Return applicants of whom a group has more debt, with each one's true gap."""
    generator = np.random.default_rng(seed)
    in_group = generator.random(rows) < 0.4
    debt = generator.normal(0.6 * in_group)
    chance = stats.norm(0.5, noise).cdf
    is_adverse = generator.random(rows) < chance(debt + effect * in_group)
    sample = (rows_of(debt[:, None]), is_adverse, in_group, [(DEBT, debt)])
    return sample, chance(debt + effect) - chance(debt)


@pytest.mark.parametrize(("effect", "noise"), [(0, 1), (0.4, 1), (0, 1e-9), (0.3, 0.3)])
def test_the_adjusted_gaps_interval_covers_the_truth(effect, noise):
    truth = lending(0, effect, noise, rows=200_000)[1].mean()
    gaps = [adjusting.adjusted_difference(*lending(seed, effect, noise)[0]) for seed in range(400)]
    assert 0.92 <= np.mean([gap.low <= truth <= gap.high for gap in gaps]) <= 0.98


def test_the_gap_and_the_odds_ratio_equal_statsmodels():
    sample, _ = lending(0, 0.4, 1, rows=50)  # So few rows get no bends.
    _, is_adverse, in_group, [(_, debt)] = sample
    design = sm.add_constant(np.column_stack([in_group, debt]))
    linear = sm.OLS(is_adverse * 1.0, design).fit()
    assert adjusting.adjusted_difference(*sample).value == pytest.approx(linear.params[1])
    logistic = sm.Logit(is_adverse * 1.0, design).fit(disp=0, cov_type="HC0")
    ratio = adjusting.adjusted_odds_ratio(*sample)
    assert np.log(ratio.value) == pytest.approx(logistic.params[1])
    critical = stats.t.ppf(0.975, 49) * np.sqrt(50 / 49)
    assert np.log(ratio.high / ratio.value) == pytest.approx(critical * logistic.bse[1], rel=1e-5)


def test_nothing_is_invented_where_a_control_separates_decisions_or_groups():
    (rows, is_adverse, in_group, controls), _ = lending(0, 0, 1e-9)
    assert adjusting.adjusted_odds_ratio(rows, is_adverse, in_group, controls) is None
    assert (
        adjusting.adjusted_difference(rows, is_adverse, in_group, [(DEBT, in_group * 1.0)]) is None
    )


def applicants(rows=4000):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({name: generator.choice(list("ab"), rows) for name in ("sex", "age")})
    frame["debt"] = generator.normal(1.5 * (frame.sex == "b")).round(2)
    frame["other"] = generator.normal(size=rows).round(2)
    frame["p"] = 1 / (1 + np.exp(1 - frame.debt - frame.other / 2))
    return frame.assign(y=np.where(generator.random(rows) < frame.p, "bad", "good"))


def audited(frame, folder, formula, **checks):
    code = f"import numpy as np\ndef score(r):\n    return 1 / (1 + np.exp(-({formula})))\n"
    model = {"function": f"{saved(code, folder, 'model.py')}:score", "classes": ["good", "bad"]}
    config = {"data": {"positive": "bad", "drop": ["p"]}, "adverse": "bad", "split": {"test": 1}}
    checks = {"protected": ["sex", "age"]} | checks
    return compute(frame, NO_EXPLAINER, models={"m": model}, checks=checks, **config).models["m"]


def test_an_audit_has_each_figure_of_the_review(tmp_path):
    frame = applicants()
    model = audited(frame, tmp_path, "r.debt + r.other / 2 - 1", controls=["debt"])
    column = model.fairness.columns["sex"]
    a, b = frame[frame.sex == "a"], frame[frame.sex == "b"]
    group = column.groups[1]
    assert group.difference.value == pytest.approx((b.p >= 0.5).mean() - (a.p >= 0.5).mean())
    assert (
        group.p_value < 1e-50 and group.adjusted_difference.low < 0 < group.adjusted_difference.high
    )
    spread = np.sqrt((a.p.var(ddof=0) + b.p.var(ddof=0)) / 2)
    assert group.score_difference.value == pytest.approx((b.p.mean() - a.p.mean()) / spread)
    assert group.calibration.value == pytest.approx((b.y == "bad").mean() / b.p.mean())
    assert column.sources.by_feature["debt"] == pytest.approx(
        b.debt.mean() - a.debt.mean(), abs=0.01
    )
    assert column.predictability.value == pytest.approx(stats.norm.cdf(1.5 / 2**0.5), abs=0.03)
    assert model.fairness.columns["age"].predictability.value < 0.55

    (by_age,) = [group for group in model.fairness.columns["age"].groups if group.difference]
    welch = stats.ttest_ind(
        *(1.0 * (rows.p >= 0.5) for _, rows in frame.groupby("age")), equal_var=False
    )
    assert by_age.p_value == pytest.approx(welch.pvalue, rel=0.01)
    raised = {finding.id for finding in model.findings if finding.raised}
    assert {"fairness.selection:sex", "fairness.proxies:sex"} <= raised


def test_a_disparity_that_only_two_columns_together_show_is_found(tmp_path):
    frame = applicants().assign(debt=lambda rows: 1.0 * (rows.sex == rows.age))
    model = audited(frame, tmp_path, "r.debt + r.other - 1")
    raised = {f.kind: f for f in model.findings if f.raised and f.check == "fairness"}
    assert "selection" not in raised and raised["intersection"].features == ["sex", "age"]
    rates = (frame.debt + frame.other < 1).groupby([frame.sex, frame.age]).mean()
    assert raised["intersection"].value == pytest.approx(rates.min() / rates.max())


def test_a_protected_column_is_no_control(tmp_path):
    with pytest.raises(xaudit.ConfigError, match="no legitimate factor"):
        audited(applicants(), tmp_path, "r.debt", controls=["sex"])

"""For each check: what looks like a fault and is none, beside what is one."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.checks.worlds import LATER, NOISE, F, audit, clean, counted, finding, raised, results
from xaudit.checks.screening.markers import find_marker

AMOUNTS, LATER_AMOUNTS = (
    frame.assign(y=(50 + 3 * frame.a - 3 * frame.b + 4 * NOISE[: len(frame)]).round(2))
    for frame in (F, LATER)
)
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(F.index % 730, "D")
BY_DAY = {"method": "time", "column": "day"}


def drawn(log_odds):
    return 1 * (np.random.default_rng(2).random(len(log_odds)) < expit(log_odds))


SOUND = {
    "noise that grows with the target": (F.assign(y=F.a - F.b + NOISE * np.exp(F.a / 2)), None, {}),
    "a forest's close fit": (
        AMOUNTS,
        None,
        {
            "models": {"m": {"type": "random_forest", "params": {"min_samples_leaf": 5}}},
            "checks": {},
        },
    ),
    "a month in a time split": (F.assign(day=DAYS, month=DAYS.month), None, {"split": BY_DAY}),
    "fewer decimals": (F.assign(a=F.a * 2), LATER.assign(a=(LATER.a * 2).round()), {}),
    "decimals cut off": (F.assign(a=F.a * 2), LATER.assign(a=np.floor(LATER.a * 2)), {}),
    "a shift in an unused feature": (F.assign(k=NOISE), LATER.assign(k=NOISE[:2000] + 1), {}),
    "coarse features that repeat": (F.round(), None, {}),
    "gaps as in training": (F.assign(c=F.c.mask(NOISE > 0)), None, {}),
    "twin features": (F.assign(twin=F.b + NOISE / 9), None, {}),
    "many one-off levels": (
        F.assign(town=[f"t{n}" for n in np.random.default_rng(0).zipf(1.4, len(F)) % 900]),
        None,
        {"models": {"m": {"type": "linear", "params": {"C": 0.05}}}},
    ),
}


@pytest.mark.parametrize("case", SOUND)
def test_no_false_alarm(case):
    train, test, config = SOUND[case]
    model = audit(train, test, **config)
    assert counted(model) == {} and model.verdict == "pass"


BALANCED = {"m": {"type": "linear", "params": {"class_weight": "balanced"}}}
FAULTY = {
    "calibration.level": (F.assign(y=drawn(1.5 * F.a - 3.9)), None, {"models": BALANCED}),
    "calibration.level, of amounts": (AMOUNTS, LATER_AMOUNTS.assign(y=lambda f: f.y + 2), {}),
    "calibration.shape": (AMOUNTS.assign(y=lambda f: f.y + (f.a - f.b) ** 2), None, {}),
    "drift:a": (F, LATER.assign(a=LATER.a + 1), {}),
    "drift:b, in another unit": (F, LATER.assign(b=LATER.b * 100), {}),
    "drift:b, collapsed": (F, LATER.assign(b=0), {}),
    "drift:b, empty": (F, LATER.assign(b=np.nan), {}),
    "drift, of the score alone": (
        clean(rows=20_000),
        clean(3, 20_000).pipe(lambda f: f[(f.a - f.b / 2 + f.c / 4).abs() > 0.25][:2000]),
        {},
    ),
    "leakage.feature:leak": (
        AMOUNTS.assign(leak=lambda f: f.y + NOISE[::-1] / 9, y=lambda f: np.exp(f.y / 2)),
        None,
        {},
    ),
    "leakage.formula:a,b": (F.assign(y=np.exp(F.a + F.b)), None, {}),
    "leakage.giveaway:paid": (F.assign(paid=F.c.where((F.y == 1) & (NOISE > 0.5))), None, {}),
    "data_quality.marker:c": (F.assign(c=F.c.mask(NOISE > 2, -999)), None, {}),
    "data_quality.target_marker:y": (AMOUNTS.assign(y=AMOUNTS.y.mask(F.c > 2.5, -200)), None, {}),
    "weak_segment": (F.assign(y=F.a + NOISE + 2 * ((F.b > 0) == (F.c > 0))), None, {}),
    "fairness.adverse": (
        F.assign(sex=np.where(F.a + NOISE > 0, "f", "m"), y=drawn(2 * F.a - 4)),
        None,
        {"adverse": None},
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_no_miss(case):
    train, test, config = FAULTY[case]
    model = audit(train, test, **config)
    assert case.partition(", ")[0] in counted(model)
    assert all(f.advice for f in model.findings if f.raised)


def test_a_broken_input_is_told_by_its_cause():
    said = {
        "unit had changed": LATER.b * 100,
        "collapsed": 0,
        "is empty": np.nan,
        "missing far more": LATER.b.mask(NOISE[:2000] > 1),
    }
    for words, column in said.items():
        assert words in finding(audit(F, LATER.assign(b=column)), "drift:b").summary


def test_a_rival_that_wins_in_one_segment_is_named():
    frame = F.assign(y=F.a + NOISE / 2 + (F.shop == "q") * np.sin(9 * F.b.abs()))
    models = {"m": {"type": "linear"}, "trees": {"type": "lightgbm"}}
    weak = finding(audit(frame, models=models), "weak_segment")
    assert "shop is q" in weak.summary and "“trees” saves" in weak.summary


@pytest.mark.parametrize(
    ("column", "found"),
    [
        (np.r_[NOISE, [-999] * 5], -999),
        (np.r_[1000 + 200 * np.abs(NOISE), [-200] * 5], -200),
        (np.r_[(500 * NOISE).round(), [-200] * 300], -200),
        (np.r_[NOISE, [365_243] * 9], 365_243),
        (np.r_[(500 * NOISE).round()], None),
        (np.r_[np.arange(0, 5000), [999] * 300], None),  # a popular price
        (np.r_[np.arange(100).repeat(9)], None),
        (np.r_[np.exp(3 * NOISE), np.zeros(900)], None),
    ],
)
def test_markers(column, found):
    assert getattr(find_marker(column), "value", None) == found


def test_every_group_is_judged_and_an_unsettled_ratio_is_not_green():
    region = np.repeat([f"r{n:02}" for n in range(20)], [150] * 12 + [120] * 8)
    train, test = (
        clean(seed, len(region)).assign(
            sex=region, a=lambda f: f.a + 2 * (region == "r19"), y=lambda f: drawn(2 * f.a - 3)
        )
        for seed in (0, 1)
    )
    assert "r19" in finding(audit(train, test), "fairness.selection:sex").summary
    tilted = F.assign(sex=np.where(F.a + 3.3 * NOISE > 0, "f", "m"))
    unsettled = finding(audit(tilted), "fairness.selection:sex")
    assert unsettled.low < unsettled.value < 0.8 < unsettled.high < 1
    assert unsettled.status == "warn" and "inconclusive: about" in unsettled.summary


def test_a_few_flips_are_a_fact():
    model = audit(F.assign(y=drawn(2 * F.a + 0.05 * (F.sex == "f"))), data={"drop": []})
    flips = finding(model, "fairness.flips:sex")
    assert 0 < flips.value < 0.03 and flips.status == "fail"


@pytest.mark.parametrize("factor", [0.001, 1000])
def test_the_scale_of_the_weights_changes_nothing(factor):
    plain, scaled = (
        audit(F.assign(w=np.exp(NOISE / 2) * by), data={"weight": "w"}) for by in (1, factor)
    )
    assert [f.summary for f in scaled.findings] == [f.summary for f in plain.findings]


@pytest.mark.parametrize("lost", [0, np.nan])
def test_a_loaded_models_input_that_the_data_lacks(tmp_path, lost):
    joblib.dump(HistGradientBoostingClassifier().fit(F[["a", "b"]], F.y), tmp_path / "m.joblib")
    loaded = {"models": {"m": {"path": tmp_path / "m.joblib"}}, "checks": {}}
    alone = audit(LATER.assign(b=lost), split={"test": 1}, **loaded)
    assert "data_quality.constant:b" in counted(alone)
    assert "drift:b" in counted(audit(F, LATER.assign(b=lost), **loaded))


def test_worse_is_said_and_a_tie_is_advisory():
    def against_linear(**params):
        models = {"m": {"type": "lightgbm", "params": params}, "simple": {"type": "linear"}}
        return finding(audit(F, models=models), "baseline.simpler")

    worse, tie = against_linear(n_estimators=1, num_leaves=2), against_linear(num_leaves=2)
    assert "It is worse" in worse.summary and worse.counts
    assert "not clearly better" in tie.summary and tie.advisory


def test_complexity_is_not_read_from_a_name(tmp_path):
    piped = make_pipeline(StandardScaler(), SGDClassifier("log_loss", random_state=0))
    joblib.dump(piped.fit(F[["a", "b"]], F.y), tmp_path / "m.joblib")
    models = {
        "m": {"path": tmp_path / "m.joblib"},
        "extra": {"type": "sklearn.tree.ExtraTreeClassifier"},
        "stump": {"type": "lightgbm", "params": {"n_estimators": 1}},
        "near": {"type": "sklearn.neighbors.KNeighborsClassifier"},
    }
    fitted = results(F, models=models).models.values()
    assert [model.fit.card.complexity for model in fitted] == [0, 1, 1, 2]


def test_one_date_in_the_test_falls_back_to_rows():
    model = audit(F.assign(day=DAYS[F.index % 5]), split=BY_DAY)
    auc = model.metrics["roc_auc"]
    assert auc.high - auc.low > 0.04 and not raised(model, "calibration")

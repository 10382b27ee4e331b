"""Audits of what only looks like a fault, beside audits of faults that are subtle."""

from typing import NamedTuple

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

pytestmark = pytest.mark.slow

LATER_NOISE = NOISE[: len(LATER)]
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(F.index % 730, "D")
BY_DAY = {"method": "time", "column": "day"}


class World(NamedTuple):
    """The rows of an audit, a separate external test if it has one, and further settings."""

    frame: pd.DataFrame
    test: pd.DataFrame | None = None
    config: dict = {}


def with_numeric_target(frame):
    """Return the frame with a target that is linear in `a` and `b`, with normal noise."""
    return frame.assign(y=(50 + 3 * frame.a - 3 * frame.b + 4 * NOISE[: len(frame)]).round(2))


def drawn(log_odds):
    """Return a label of 0 or 1 for each row, drawn with these log-odds."""
    return (np.random.default_rng(2).random(len(log_odds)) < expit(log_odds)).astype(int)


def without_middle_scores(frame):
    """Return rows in which each input is distributed nearly as before, but the score is not."""
    score = frame.a - frame.b / 2 + frame.c / 4
    return frame[score.abs() > 0.25][:2000]


NUMERIC = with_numeric_target(F)
LATER_NUMERIC = with_numeric_target(LATER)
FOREST = {"m": {"type": "random_forest", "params": {"min_samples_leaf": 5}}}
TOWNS = [f"t{town}" for town in np.random.default_rng(0).zipf(1.4, len(F)) % 900]
SOUND = {
    "noise that grows with the target": World(F.assign(y=F.a - F.b + NOISE * np.exp(F.a / 2))),
    "a forest's close fit": World(NUMERIC, config={"models": FOREST, "checks": {}}),
    "a month in a time split": World(
        clean(seed=1).assign(day=DAYS, month=DAYS.month), config={"split": BY_DAY}
    ),
    "fewer decimals": World(F.assign(a=F.a * 2), LATER.assign(a=(LATER.a * 2).round())),
    "a shift in an unused feature": World(F.assign(k=NOISE), LATER.assign(k=LATER_NOISE + 1)),
    "coarse features that repeat": World(F.round()),
    "missing values as in training": World(F.assign(c=F.c.mask(NOISE > 0))),
    "twin features": World(F.assign(twin=F.b + NOISE / 9)),
    "many one-off levels": World(
        F.assign(town=TOWNS), config={"models": {"m": {"type": "linear", "params": {"C": 0.05}}}}
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_raises_no_alarm(name):
    frame, test, config = SOUND[name]
    model = audit(frame, test, **config)
    assert counted(model) == {}
    assert model.verdict == "pass"


def test_decimals_that_are_cut_off_are_no_drift_though_they_lower_the_predictions():
    model = audit(F.assign(a=F.a * 2), LATER.assign(a=np.floor(LATER.a * 2)))
    assert counted(model) == {"calibration.level": "warn"}


BALANCED = {"m": {"type": "linear", "params": {"class_weight": "balanced"}}}
# Each name starts with the id of the finding that must count.
FAULTY = {
    "calibration.level": World(F.assign(y=drawn(1.5 * F.a - 3.9)), config={"models": BALANCED}),
    "calibration.level, of a regression": World(
        NUMERIC, LATER_NUMERIC.assign(y=LATER_NUMERIC.y + 2)
    ),
    "calibration.shape": World(NUMERIC.assign(y=NUMERIC.y + (F.a - F.b) ** 2)),
    "drift:a": World(F, LATER.assign(a=LATER.a + 1)),
    "drift, of the score alone": World(clean(rows=20_000), without_middle_scores(clean(3, 20_000))),
    "leakage.feature:leak": World(
        NUMERIC.assign(leak=NUMERIC.y + NOISE[::-1] / 9, y=np.exp(NUMERIC.y / 2))
    ),
    "leakage.formula:a,b": World(F.assign(y=np.exp(F.a + F.b))),
    "leakage.giveaway:paid": World(F.assign(paid=F.c.where((F.y == 1) & (NOISE > 0.5)))),
    "data_quality.marker:c": World(F.assign(c=F.c.mask(NOISE > 2, -999))),
    "data_quality.target_marker:y": World(NUMERIC.assign(y=NUMERIC.y.mask(F.c > 2.5, -200))),
    "weak_segment": World(F.assign(y=F.a + NOISE + 2 * ((F.b > 0) == (F.c > 0)))),
    "fairness.adverse": World(
        F.assign(sex=np.where(F.a + NOISE > 0, "f", "m"), y=drawn(2 * F.a - 4)),
        config={"adverse": None},
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_subtle_fault_counts_and_has_advice(name):
    frame, test, config = FAULTY[name]
    model = audit(frame, test, **config)
    assert name.partition(", ")[0] in counted(model)
    assert all(finding.advice for finding in model.findings if finding.raised)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (LATER.b * 100, "unit had changed"),
        (0, "collapsed"),
        (np.nan, "is empty"),
        (LATER.b.mask(LATER_NOISE > 1), "missing far more"),
    ],
)
def test_a_broken_input_counts_and_is_told_by_its_cause(column, words):
    broken = finding(audit(F, LATER.assign(b=column)), "drift:b")
    assert broken.counts
    assert broken.advice
    assert words in broken.summary


def test_a_rival_that_wins_in_one_segment_is_named():
    frame = F.assign(y=F.a + NOISE / 2 + (F.shop == "q") * np.sin(9 * F.b.abs()))
    models = {"m": {"type": "linear"}, "trees": {"type": "lightgbm"}}
    summary = finding(audit(frame, models=models), "weak_segment").summary
    assert "shop is q" in summary
    assert "“trees” saves" in summary


def test_a_small_group_among_many_is_judged():
    region = np.repeat([f"r{number:02}" for number in range(20)], [150] * 12 + [120] * 8)

    def with_a_riskier_last_region(seed):
        frame = clean(seed, len(region))
        a = frame.a + 2 * (region == "r19")
        return frame.assign(sex=region, a=a, y=drawn(2 * a - 3))

    model = audit(with_a_riskier_last_region(0), with_a_riskier_last_region(1))
    assert "r19" in finding(model, "fairness.selection:sex").summary


def test_a_ratio_whose_interval_spans_the_limit_is_no_pass():
    slightly_unequal = F.assign(sex=np.where(F.a + 3.3 * NOISE > 0, "f", "m"))
    selection = finding(audit(slightly_unequal), "fairness.selection:sex")
    assert selection.low < selection.value < 0.8 < selection.high < 1
    assert selection.status == "warn"
    assert "the true value may be within it" in selection.summary


def test_even_a_few_flips_fail():
    model = audit(F.assign(y=drawn(2 * F.a + 0.05 * (F.sex == "f"))), data={"drop": []})
    flips = finding(model, "fairness.flips:sex")
    assert 0 < flips.value < 0.03
    assert flips.status == "fail"


def test_the_scale_of_the_weights_changes_nothing():
    def summaries(factor):
        model = audit(F.assign(w=np.exp(NOISE / 2) * factor), data={"weight": "w"})
        return [finding.summary for finding in model.findings]

    assert summaries(0.001) == summaries(1) == summaries(1000)


@pytest.mark.parametrize("filler", [0, np.nan])
def test_a_loaded_models_input_that_the_data_lacks_counts(tmp_path, filler):
    joblib.dump(HistGradientBoostingClassifier().fit(F[["a", "b"]], F.y), tmp_path / "m.joblib")
    loaded = {"models": {"m": {"path": tmp_path / "m.joblib"}}, "checks": {}}
    without_training_rows = audit(LATER.assign(b=filler), split={"test": 1}, **loaded)
    with_training_rows = audit(F, LATER.assign(b=filler), **loaded)
    assert "data_quality.constant:b" in counted(without_training_rows)
    assert "drift:b" in counted(with_training_rows)


def test_losing_to_a_simpler_model_counts_and_a_tie_is_advisory():
    def against_linear(**params):
        models = {"m": {"type": "lightgbm", "params": params}, "simple": {"type": "linear"}}
        return finding(audit(F, models=models), "baseline.simpler")

    loss = against_linear(n_estimators=1, num_leaves=2)
    assert "The model is worse" in loss.summary
    assert loss.counts
    tie = against_linear(num_leaves=2)
    assert tie.raised
    assert tie.advisory


def test_complexity_is_not_read_from_a_name(tmp_path):
    pipeline = make_pipeline(StandardScaler(), SGDClassifier("log_loss", random_state=0))
    joblib.dump(pipeline.fit(F[["a", "b"]], F.y), tmp_path / "m.joblib")
    models = {
        "m": {"path": tmp_path / "m.joblib"},
        "extra": {"type": "sklearn.tree.ExtraTreeClassifier"},
        "stump": {"type": "lightgbm", "params": {"n_estimators": 1}},
        "near": {"type": "sklearn.neighbors.KNeighborsClassifier"},
    }
    fitted = results(F, models=models).models.values()
    assert [model.fit.card.complexity for model in fitted] == [0, 1, 1, 2]


def test_with_one_date_in_the_test_the_intervals_go_by_rows():
    model = audit(F.assign(day=DAYS[F.index % 5]), split=BY_DAY)
    roc_auc = model.metrics["roc_auc"]
    assert roc_auc.high - roc_auc.low > 0.04
    assert raised(model, "calibration") == []
